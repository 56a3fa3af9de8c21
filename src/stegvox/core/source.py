"""An input that is read once from start to end, so that a pipe serves as well as a file."""

import gzip
import io
import zlib
from typing import Any, Self, cast

from stegvox.core.errors import StegvoxError

HEAD_BYTES = 32_000
BLOCK_BYTES = 4_000_000
GZIP_MAGIC = b"\x1f\x8b\x08"


class Source:
    """A named byte stream whose first bytes can be looked at before it is read.

    Attributes:
        head: the first `HEAD_BYTES` bytes, or all of a shorter input.
        notes: what readers found wrong with the input as a whole.
    """

    def __init__(self, name: str, file: io.BufferedIOBase) -> None:
        self.name = name
        self.notes: list[str] = []
        self._file: io.BufferedIOBase | None = file
        self._unread = b""
        self.head = self._unread = self.read(HEAD_BYTES)

    def read(self, size: int = BLOCK_BYTES) -> bytes:
        """Read `size` bytes, or fewer at the end."""
        parts, self._unread = [self._unread[:size]], self._unread[size:]
        size -= len(parts[0])
        try:
            # In pieces, because a single read would drop what came before a cut in gzipped data.
            while size and self._file and (part := self._file.read1(size)):
                parts.append(part)
                size -= len(part)
        except EOFError:
            self._file = None
            self.notes.append("the gzip data is cut off")
        except (gzip.BadGzipFile, zlib.error) as error:
            raise self.error(f"the gzip data is damaged ({error})") from error
        return b"".join(parts)

    def gunzipped(self) -> Self:
        return type(self)(self.name, gzip.GzipFile(fileobj=cast(Any, self), mode="rb"))

    def error(self, cause: str) -> StegvoxError:
        return StegvoxError(f"{self.name}: {cause}")
