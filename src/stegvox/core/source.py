"""An input that is read once from start to end, so that a pipe serves as well as a file."""

import functools
import hashlib
import os
import stat
import sys
import threading
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

from stegvox.core.errors import StegvoxError
from stegvox.core.files import PathLike
from stegvox.core.live import Pipe

HEAD_BYTES = 32_000
BLOCK_BYTES = 8_000_000

Read = Callable[[int], bytes]  # gives what there is, up to this many bytes, and none only at the end
_COMPRESSIONS = {
    b"\x1f\x8b\x08": "gzip",
    b"\x28\xb5\x2f\xfd": "zstd",
    b"\x50\x2a\x4d\x18": "zstd",  # a skippable frame, which pzstd starts with
    b"\xfd7zXZ\0": "xz",
    b"BZh": "bzip2",
    b"\x04\x22\x4d\x18": "lz4",
}


class Source:
    """A named byte stream whose first bytes can be looked at before it is read.

    Attributes:
        notes: what readers found wrong with the input as a whole.
        pipe: where the bytes come from, if they may be slow to come.
    """

    def __init__(
        self, name: str, read: Read, pipe: Pipe | None = None, outer: "Source | None" = None
    ) -> None:
        self.name, self.pipe, self.is_decompressed = name, pipe, outer is not None
        self.notes: list[str] = outer.notes if outer else []
        self._read_raw, self._outer, self._unread, self._progress = read, outer, b"", 0
        self._digest = hashlib.sha256() if outer is None and (pipe or name == "-") else None

    def _read(self, size: int) -> bytes:
        part = self._read_raw(size)
        self._progress += len(part)
        if self._digest:
            self._digest.update(part)
        return part

    @property
    def sha256(self) -> str | None:
        """Of what a pipe has given so far, before any decompression."""
        return self._outer.sha256 if self._outer else self._digest.hexdigest() if self._digest else None

    def take_progress(self) -> int:
        """The bytes of the file itself that were read since this was last asked."""
        progress, self._progress = self._progress, 0
        return self._outer.take_progress() if self._outer else progress

    @functools.cached_property
    def head(self) -> bytes:
        """The first `HEAD_BYTES` bytes, or all of a shorter input. Ask for it before reading."""
        return self.peek(HEAD_BYTES)

    def peek(self, size: int) -> bytes:
        while len(self._unread) < size and (part := self._read(max(HEAD_BYTES, len(self._unread)))):
            self._unread += part
        return self._unread[:size]

    def read_some(self, size: int = BLOCK_BYTES) -> bytes:
        """Up to `size` bytes, without waiting for more than the first."""
        part, self._unread = self._unread[:size], self._unread[size:]
        return part or self._read(size)

    def read(self, size: int = BLOCK_BYTES) -> bytes:
        """Read `size` bytes, or fewer at the end."""
        parts = []
        while size and (part := self.read_some(min(size, BLOCK_BYTES))):
            parts.append(part)
            size -= len(part)
        return b"".join(parts)

    def is_ready(self, seconds: float) -> bool:
        """Whether `read_some` has something to give within this time, be it the end."""
        return bool(self._unread) or self.pipe is None or self.pipe.is_ready(seconds)

    @property
    def compression(self) -> str | None:
        return next((name for magic, name in _COMPRESSIONS.items() if self.peek(6).startswith(magic)), None)

    def decompressed(self) -> "Source":
        compression = self.compression
        assert compression is not None
        file, damage = _open_compressed(compression, cast(Any, _Unbuffered(self.read_some)))
        is_cut = False

        def read(size: int) -> bytes:
            nonlocal is_cut
            try:
                return b"" if is_cut else cast(bytes, file.read1(size))
            except EOFError:
                is_cut = True
                self.notes.append(f"the {compression} data is cut off")
                return b""
            except damage as error:
                raise self.error(f"the {compression} data is damaged ({error})") from error

        return Source(self.name, read, self.pipe, self)

    def error(self, cause: str) -> StegvoxError:
        return StegvoxError(f"{self.name}: {cause}")


class _Unbuffered:
    def __init__(self, read: Read) -> None:
        self.read = read


def _open_compressed(compression: str, file: Any) -> tuple[Any, tuple[type[Exception], ...]]:
    """A reader, and what it raises for damage."""
    match compression:
        case "gzip":
            import gzip

            return gzip.GzipFile(fileobj=file, mode="rb"), (gzip.BadGzipFile, zlib.error)
        case "zstd":
            if sys.version_info >= (3, 14):
                from compression import zstd
            else:
                from backports import zstd

            return zstd.ZstdFile(file), (zstd.ZstdError,)
        case "xz":
            import lzma

            return lzma.LZMAFile(file), (lzma.LZMAError,)
        case "bzip2":
            import bz2

            return bz2.BZ2File(file), (OSError,)
    import lz4.frame

    return lz4.frame.LZ4FrameFile(file), (RuntimeError,)


@contextmanager
def open_source(path: PathLike, stop: threading.Event | None = None) -> Iterator[Source]:
    """Open a file, or standard input for "-". A pipe ends early once `stop` is set."""
    name, is_standard_input = str(path), os.fspath(path) == "-"
    if is_standard_input and sys.stdin.isatty():
        raise StegvoxError("-: standard input is a terminal; pipe a capture in, or name a file")
    with (
        open(sys.stdin.fileno(), "rb", 0, closefd=False)
        if is_standard_input
        else Path(path).open("rb", 0) as file
    ):
        if stat.S_ISREG(os.fstat(file.fileno()).st_mode):
            yield Source(name, file.read)
        else:
            with Pipe(file.fileno(), stop or threading.Event()) as pipe:
                yield Source(name, pipe.read, pipe)
