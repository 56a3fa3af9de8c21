"""What a codec provides, so that its frames can be examined. `streams.codecs` lists them."""

from collections.abc import Iterator
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from stegvox.core.frames import Bytes, FrameStream, Mask, Schema
from stegvox.core.source import Source

Pcm = NDArray[np.int16]


class Codec(Protocol):
    """Packed frames are (frames, bytes), as a payload holds them.

    Attributes:
        payload_types: its RTP encoding names, in lower case, with the type that each is written with.
        sid_bytes: the size of a silence descriptor at a payload's end, or 0.
        is_divisible: whether a payload may end in the middle of a frame.
        is_self_evident: whether `recognise` is proof, and so overrules a static payload type.
        suffixes: of the files that `file_bytes` writes.
    """

    title: str
    schema: Schema
    payload_types: dict[str, int]
    frame_bytes: int
    sid_bytes: int
    is_divisible: bool
    is_self_evident: bool
    suffixes: tuple[str, ...]

    def recognise(self, packed: Bytes) -> str | None:
        """Its encoding name, if these bytes can hardly be anything else."""

    def foreign(self, packed: Bytes) -> Mask:
        """The stretches of a stream's speech frames that are not this codec's after all."""

    def to_stream(
        self, packed: Bytes, kinds: NDArray[np.uint8], positions: NDArray[np.int64], name: str
    ) -> FrameStream: ...

    def to_packed(self, stream: FrameStream) -> Bytes:
        """A row for each of the stream's."""

    def encoding_name(self, stream: FrameStream) -> str: ...

    def decode_blocks(self, stream: FrameStream) -> Iterator[Pcm]:
        """16-bit samples, with gaps at their true length."""

    def read_file(self, source: Source) -> list[FrameStream] | None:
        """A stream for each channel. None, with only its head looked at, for a file of another kind."""

    def file_bytes(self, stream: FrameStream, suffix: str) -> bytes:
        """A file of the speech frames."""
