"""What a codec provides, so that its frames can be examined. `streams.codecs` lists them."""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from stegvox.core.arrays import at_every_byte, spans
from stegvox.core.frames import Bytes, FrameStream, Kind, Mask, Schema
from stegvox.core.source import Source

Pcm = NDArray[np.int16]


class Payloads(NamedTuple):
    """Stretches of `content`, which has 80 spare bytes at its end."""

    content: bytes
    starts: NDArray[np.int64]
    sizes: NDArray[np.int64]


class Split(NamedTuple):
    """The frames of some payloads. `counts` and `spare_bytes` have a row per payload, and the rest per frame.

    Attributes:
        packed: (frames, bytes), in a form of the codec's own.
        places: where each frame's first bit stands in the content, counted in bits.
    """

    counts: NDArray[np.int64]
    packed: Bytes
    kinds: NDArray[np.uint8]
    places: NDArray[np.int64]
    spare_bytes: NDArray[np.int64]


def split_evenly(payloads: Payloads, frame_bytes: int, sid_bytes: int = 0) -> Split:
    """Frames of one size, and perhaps a silence descriptor after them (RFC 3551, 4.5)."""
    counts, spare = np.divmod(payloads.sizes, frame_bytes)
    has_sid = (spare == sid_bytes) & (spare > 0)
    counts += has_sid
    places = spans(payloads.starts, counts, frame_bytes)
    packed = (
        at_every_byte(payloads.content, f"V{frame_bytes}")[places]
        if len(places)
        else np.zeros(0, f"V{frame_bytes}")
    )
    rows, kinds = packed.view(np.uint8).reshape(-1, frame_bytes), np.zeros(len(places), np.uint8)
    sids = np.cumsum(counts)[has_sid] - 1
    kinds[sids], rows[sids, sid_bytes:] = Kind.SID, 0
    return Split(counts, rows, kinds, 8 * places, spare * ~has_sid)


class Codec(Protocol):
    """A codec has a schema for each of its modes, which share a clock and a frame's length.

    Attributes:
        payload_types: its RTP encoding names, in lower case, with the type that each is written with.
        packet_frames, sdp_options: how a capture of it is written.
        is_divisible: whether a payload may end in the middle of a frame. Its samples are then a byte each.
        is_self_evident: whether `recognise` is proof, and so overrules a static payload type.
        suffixes, keeps_gaps: of the files that `file_bytes` writes, and whether they hold more than speech.
    """

    name: str
    title: str
    schemas: tuple[Schema, ...]
    payload_types: dict[str, int]
    packet_frames: int
    sdp_options: str
    is_divisible: bool
    is_self_evident: bool
    suffixes: tuple[str, ...]
    keeps_gaps: bool

    def recognise(self, payloads: Payloads) -> str | None:
        """Its encoding name, if these can hardly be anything else."""

    def split(self, payloads: Payloads, options: str) -> Split:
        """`options` is the fmtp line of their SDP."""

    def join(self, frames: list[bytes]) -> bytes:
        """A payload of some `sent_frames`."""
        return b"".join(frames)

    def foreign(self, packed: Bytes) -> Mask:
        """The stretches of a stream's speech frames that are not this codec's after all."""

    def to_streams(
        self, packed: Bytes, kinds: NDArray[np.uint8], positions: NDArray[np.int64], name: str
    ) -> list[FrameStream]:
        """A stream of these same rows for each mode, the most common first."""

    def sent_frames(self, stream: FrameStream) -> list[bytes]:
        """For each row what is sent, if anything."""

    def speech_bytes(self, stream: FrameStream) -> Bytes:
        """(speech frames, bytes): the bits of each as a payload holds them."""

    def encoding_name(self, stream: FrameStream) -> str: ...

    def decode_blocks(self, stream: FrameStream) -> Iterator[Pcm]:
        """16-bit samples of all modes, with gaps at their true length."""

    def read_file(self, source: Source) -> list[list[FrameStream]] | None:
        """The streams of each channel.

        None, with nothing but looks taken at it, for a file of another kind.
        """

    def file_bytes(self, stream: FrameStream, suffix: str) -> bytes: ...
