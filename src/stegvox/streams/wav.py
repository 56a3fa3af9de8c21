"""WAV files that hold G.729 frames, which libsndfile does not open."""

import struct

from stegvox.core.source import Source
from stegvox.g729.frames import FRAME_BYTES, Stream
from stegvox.streams import payload, raw
from stegvox.streams.track import NotG729Error

_G729_TAGS = (0x0133, 0x0083, 0x2222)  # the last two are other vendors' tags for the same frames
_EXTENSIBLE_TAG, _SUBFORMAT_AT = 0xFFFE, 24
_UNKNOWN_SIZE = 0x7FFF_0000  # recorders leave a size of 0, or one above this, until they close the file
_CHUNK = struct.Struct("<4sI")


def resembles(head: bytes) -> bool:
    return head[:4] == b"RIFF" and head[8:12] == b"WAVE"


def read_wav(source: Source) -> list[Stream]:
    """Read a stream for each channel."""
    chunks = _chunks(source.head)
    format_at, _ = chunks.get(b"fmt ", (len(source.head), 0))
    description = source.head[format_at:].ljust(_SUBFORMAT_AT + 2, b"\0")
    tag, channels = struct.unpack_from("<HH", description)
    if tag == _EXTENSIBLE_TAG:
        (tag,) = struct.unpack_from("<H", description, _SUBFORMAT_AT)
    if tag not in _G729_TAGS:
        raise NotG729Error(f"{source.name}: is WAV audio, not G.729; `stegvox encode` converts it")
    if b"data" not in chunks or channels not in (1, 2):
        raise source.error("the WAV header is damaged or cut off")
    start, size = chunks[b"data"]
    source.read(start)
    known = 0 < size < _UNKNOWN_SIZE
    packed = raw.read_frames(source, size if known else None)
    if len(packed) < channels:
        raise source.error("holds no whole frame")
    if known and len(packed) < size // FRAME_BYTES:
        source.notes.append(f"the file is cut off: it has {len(packed)} of {size // FRAME_BYTES} frames")
    return [payload.to_stream(packed[channel::channels]) for channel in range(channels)]


def _chunks(head: bytes) -> dict[bytes, tuple[int, int]]:
    """The start and size of each chunk, up to the frames."""
    chunks: dict[bytes, tuple[int, int]] = {}
    position = len(b"RIFFsizeWAVE")
    while position + _CHUNK.size <= len(head) and b"data" not in chunks:
        name, size = _CHUNK.unpack_from(head, position)
        chunks[name] = (position + _CHUNK.size, size)
        position += _CHUNK.size + size + size % 2
    return chunks
