"""Standard input and pipes, for readers that seek or that read twice."""

import os
import stat
import sys
import tempfile
import weakref
from collections.abc import Callable
from pathlib import Path

from stegvox.core.errors import StegvoxError
from stegvox.core.files import PathLike

MAX_PIPED_GB = 4
_BLOCK_BYTES = 1 << 20


class Spooled(os.PathLike[str]):
    """A pipe's bytes in a private file that lasts as long as this object. It prints as the pipe's name."""

    def __init__(self, name: str, read: Callable[[int], bytes]) -> None:
        descriptor, self._path = tempfile.mkstemp(prefix="stegvox-")
        self._name = name
        weakref.finalize(self, os.unlink, self._path)
        with os.fdopen(descriptor, "wb") as file:
            while block := read(_BLOCK_BYTES):
                if file.tell() + len(block) > MAX_PIPED_GB << 30:
                    raise StegvoxError(f"{name}: gives more than {MAX_PIPED_GB} GB; save it to a file first")
                file.write(block)

    def __fspath__(self) -> str:
        return self._path

    def __str__(self) -> str:
        return self._name


def rereadable(path: PathLike, read: Callable[[int], bytes] | None = None) -> PathLike:
    """`path` itself if it is a file; for "-" or a pipe, a private copy of all that it gives.

    Where the pipe's head was already taken, pass a `read` that gives the head again, such as `Source.read`.
    """
    name = os.fspath(path)
    if name == "-":
        if read is None and sys.stdin.isatty():
            raise StegvoxError("-: standard input is a terminal; pipe a recording in, or name a file")
        return Spooled(name, read or sys.stdin.buffer.read)
    if not stat.S_ISFIFO(Path(path).stat().st_mode):
        return path
    if read:
        return Spooled(name, read)
    with Path(path).open("rb") as pipe:
        return Spooled(name, pipe.read)
