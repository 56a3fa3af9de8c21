"""WAV and RF64 files that hold G.729 frames, which libsndfile does not open."""

import struct

from stegvox.core.frames import Bytes, FrameStream
from stegvox.core.source import Source
from stegvox.g729 import payload
from stegvox.g729.files import raw
from stegvox.g729.frames import FRAME_BYTES, SAMPLE_RATE

_G729_TAGS = (0x0083, 0x0133, 0x0134, 0x2222, 0x729A)  # several vendors' tags for the same frames
_EXTENSIBLE_TAG, _SUBFORMAT_AT = 0xFFFE, 24
_UNKNOWN_SIZE = 0x7FFF_0000  # recorders leave a size of 0, or one above this, until they close the file
_CHUNK = struct.Struct("<4sI")
_MAX_HEADER_BYTES, _MAX_CHUNKS, _SAMPLE_BYTES = 16 << 20, 1000, 2000


def resembles(head: bytes) -> bool:
    return head[:4] in (b"RIFF", b"RF64", b"BW64") and head[8:12] == b"WAVE"


def read_wav(source: Source) -> list[FrameStream] | None:
    """A stream for each channel, or None if neither its tag nor its content says G.729."""
    chunks = _chunks(source)

    def content(name: bytes, size: int) -> bytes:
        start = chunks[name][0] if name in chunks else None
        return (b"" if start is None else source.peek(start + size)[start:]).ljust(size, b"\0")

    tag, channels, subformat = struct.unpack("<HH20xH", content(b"fmt ", _SUBFORMAT_AT + 2))
    is_tagged = (subformat if tag == _EXTENSIBLE_TAG else tag) in _G729_TAGS
    if not is_tagged and not payload.is_surely_g729(payload.split_frames(content(b"data", _SAMPLE_BYTES))):
        return None
    if b"data" not in chunks or channels not in (1, 2):
        raise source.error("the WAV header is damaged or cut off")
    start, size = chunks[b"data"]
    if b"ds64" in chunks:  # EBU Tech 3306
        (size,) = struct.unpack("<8xQ", content(b"ds64", 16))
    source.read(start)
    known = 0 < size < _UNKNOWN_SIZE
    packed = raw.read_frames(source, size if known else None)
    if len(packed) < channels:
        raise source.error("holds no whole frame")
    if known and len(packed) < size // FRAME_BYTES:
        source.notes.append(f"the file is cut off: it has {len(packed)} of {size // FRAME_BYTES} frames")
    return [payload.to_stream(packed[channel::channels]) for channel in range(channels)]


def file_bytes(packed: Bytes) -> bytes:
    form = struct.pack("<HHIIHHH", _G729_TAGS[0], 1, SAMPLE_RATE, SAMPLE_RATE // 8, FRAME_BYTES, 0, 0)
    body = (
        b"WAVE"
        + _CHUNK.pack(b"fmt ", len(form))
        + form
        + _CHUNK.pack(b"data", packed.size)
        + packed.tobytes()
    )
    return _CHUNK.pack(b"RIFF", len(body)) + body


def _chunks(source: Source) -> dict[bytes, tuple[int, int]]:
    """The start and size of each chunk, up to the frames."""
    chunks: dict[bytes, tuple[int, int]] = {}
    position = len(b"RIFFsizeWAVE")
    for _ in range(_MAX_CHUNKS):
        end = position + _CHUNK.size
        if b"data" in chunks or end > _MAX_HEADER_BYTES or len(header := source.peek(end)) < end:
            break
        name, size = _CHUNK.unpack_from(header, position)
        chunks[name] = (end, size)
        position = end + size + size % 2
    return chunks
