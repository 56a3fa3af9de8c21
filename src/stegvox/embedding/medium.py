"""How the covers of one folder of methods get from files and back."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Protocol

from stegvox.core.files import PathLike

CAPTURE_SUFFIXES = (".pcap", ".pcapng", ".cap")


@dataclass(frozen=True)
class Choice:
    """Which stream of a file: the one with this SSRC, or this number, counted from 1."""

    ssrc: int | None = None
    number: int | None = None


class Medium(Protocol):
    """A folder names its own in `MEDIUM`."""

    def cover(self, path: PathLike, out: PathLike | None, choice: Choice) -> Any:
        """What its methods embed in. It first refuses an `out` whose extension it could not write."""

    def stegos(self, path: PathLike, choice: Choice) -> Iterator[Any]:
        """Each stream of the file that its methods could read. Another kind of file gives none."""

    def write(self, stego: Any, cover: Any, out: PathLike, *, force: bool) -> None:
        """Write what a method made of `cover`, in the format of `out`'s extension."""
