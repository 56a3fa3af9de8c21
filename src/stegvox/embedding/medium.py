"""How the covers of one folder of methods get from files and back."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any, Protocol

from stegvox.core.errors import StegvoxError
from stegvox.core.files import PathLike

CAPTURE_SUFFIXES = (".pcap", ".pcapng", ".cap")


def suffix_of(path: PathLike) -> str:
    return PurePath(str(path)).suffix.lower()


def check_suffix(out: PathLike | None, suffixes: Sequence[str], what: str) -> None:
    if out is not None and suffix_of(out) not in suffixes:
        raise StegvoxError(
            f"{out}: {what} cannot be written as that kind of file; choose from {' '.join(suffixes)}"
        )


@dataclass(frozen=True)
class Choice:
    """Which stream of a file: the one with this SSRC, or this number, counted from 1."""

    ssrc: int | None = None
    number: int | None = None


class Medium(Protocol):
    """A folder names its own in `MEDIUM`. Each instance serves one cover."""

    def cover(self, path: PathLike, out: PathLike | None, choice: Choice) -> Any:
        """What its methods embed in. It first refuses an `out` whose extension it could not write."""

    def stegos(self, path: PathLike, choice: Choice) -> Iterator[Any]:
        """Each stream of the file that its methods could read. Another kind of file gives none."""

    def write(self, stego: Any, cover: Any, out: PathLike, *, force: bool) -> None:
        """Write what a method made of `cover`, in the format of `out`'s extension."""
