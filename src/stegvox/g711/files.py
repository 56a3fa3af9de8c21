"""G.711 at 8 kHz in WAV, AU and raw files."""

import struct
from dataclasses import dataclass
from pathlib import Path, PurePath

import numpy as np

from stegvox.core.errors import StegvoxError
from stegvox.core.files import PathLike
from stegvox.core.frames import Bytes, FrameStream
from stegvox.core.source import HEAD_BYTES, Source
from stegvox.g711.companding import CODE_OF, SAMPLE_OF, compress, fields_of, law_of, to_stream
from stegvox.g711.levels import FRAME_SAMPLES, LEVELS, OFFSETS, SAMPLE_RATE

LAW_NAMES = {"pcmu": "µ-law", "pcma": "A-law"}
RAW_SUFFIXES = {
    **dict.fromkeys((".ul", ".ulaw", ".mulaw", ".pcmu", ".g711u"), "pcmu"),
    **dict.fromkeys((".al", ".alaw", ".pcma", ".g711a"), "pcma"),
}
SUFFIXES = (".wav", ".au", *RAW_SUFFIXES)

_WAV_TAGS, _AU_ENCODINGS = {"pcmu": 7, "pcma": 6}, {"pcmu": 1, "pcma": 27}
_EXTENSIBLE_TAG = 0xFFFE
_UNKNOWN_SIZE = 0x7FFF_0000  # recorders leave a size of 0, or one above this, until they close the file
_MAX_HOURS, _MAX_CHANNELS = 12, 8
_LEAST_RAW_BYTES, _LEAST_RAW_CODES = 4000, 16  # that can show their law


@dataclass(frozen=True)
class Layout:
    """Where a file's samples are. `size` is in bytes, and None if they run to the end."""

    law: str
    channels: int = 1
    start: int = 0
    size: int | None = None


def find_layout(head: bytes, name: str = "") -> Layout | None:
    """None unless the file is G.711. A raw one is told by its content, or failing that by its extension."""
    if head[:4] == b"RIFF" and head[8:12] == b"WAVE":
        return _wav_layout(head)
    if head[:4] == b".snd":
        return _au_layout(head)
    law = _evident_law(np.frombuffer(head, np.uint8)) or RAW_SUFFIXES.get(PurePath(name).suffix.lower())
    return Layout(law) if law and head else None


def resembles(head: bytes, name: str = "") -> bool:
    return find_layout(head, name) is not None


def is_g711_file(path: PathLike) -> bool:
    with Path(path).open("rb") as file:
        return resembles(file.read(HEAD_BYTES), str(path))


def read(source: Source) -> list[FrameStream]:
    """A stream for each channel of a file that `resembles` G.711."""
    layout, codes = read_codes(source)
    return [to_stream(fields_of(channel, layout.law)) for channel in codes.T]


def read_codes(source: Source) -> tuple[Layout, Bytes]:
    """The layout, and the bytes as (samples, channels)."""
    layout = find_layout(source.head, source.name)
    assert layout is not None
    source.read(layout.start)
    most = _MAX_HOURS * 3600 * SAMPLE_RATE * layout.channels
    content = source.read(min(layout.size or most + 1, most + 1))
    if len(content) > most:
        raise source.error(f"holds more than {_MAX_HOURS} hours of samples; split it")
    samples = len(content) // layout.channels
    if samples < FRAME_SAMPLES:
        raise source.error("holds less than 10 ms of samples")
    if layout.size and len(content) < layout.size:
        source.notes.append(f"the file is cut off: it has {len(content)} of {layout.size} bytes of samples")
    return layout, np.frombuffer(content, np.uint8, samples * layout.channels).reshape(samples, -1)


def file_bytes(stream: FrameStream, suffix: str) -> bytes:
    """A file of the stream's speech frames, for one of `SUFFIXES`."""
    fields = stream.fields[stream.is_speech].ravel()
    law = law_of(fields)
    if np.any(other := (fields >= OFFSETS["pcma"]) != (law == "pcma")):  # a file has one law
        fields = np.where(other, compress(SAMPLE_OF[fields], law), fields)
    return wrapped(CODE_OF[fields][:, None], law, suffix)


def wrapped(codes: Bytes, law: str, suffix: str) -> bytes:
    """A file of (samples, channels) bytes."""
    (samples, channels), size = codes.shape, codes.size
    if (suffix := suffix.lower()) == ".wav":
        form = (_WAV_TAGS[law], channels, SAMPLE_RATE, SAMPLE_RATE * channels, channels, 8, 0)
        chunks = struct.pack("<4sIHHIIHHH4sII4sI", b"fmt ", 18, *form, b"fact", 4, samples, b"data", size)
        body = b"WAVE" + chunks + codes.tobytes() + bytes(size % 2)
        return b"RIFF" + struct.pack("<I", len(body)) + body
    if suffix == ".au":
        header = struct.pack(">4s5I8x", b".snd", 32, size, _AU_ENCODINGS[law], SAMPLE_RATE, channels)
        return header + codes.tobytes()
    if RAW_SUFFIXES[suffix] != law or channels > 1:
        what = f"{channels} channels" if channels > 1 else LAW_NAMES[law]
        raise StegvoxError(f"a {suffix} file cannot hold {what}; write a .wav")
    return codes.tobytes()


def _wav_layout(head: bytes) -> Layout | None:
    position, form = len(b"RIFFsizeWAVE"), b""
    while position + 8 <= len(head):
        name, size = struct.unpack_from("<4sI", head, position)
        position += 8
        if name == b"fmt ":
            form = head[position : position + size]
        elif name == b"data":
            tag, channels, rate, subformat = struct.unpack_from("<HHI16xH", form.ljust(26, b"\0"))
            tag = subformat if tag == _EXTENSIBLE_TAG else tag
            return _layout(_WAV_TAGS, tag, rate, channels, position, size)
        position += size + size % 2
    return None


def _au_layout(head: bytes) -> Layout | None:
    start, size, encoding, rate, channels = struct.unpack_from(">5I", head.ljust(24, b"\0"), 4)
    return _layout(_AU_ENCODINGS, encoding, rate, channels, start, size) if 24 <= start <= len(head) else None


def _layout(tags: dict[str, int], tag: int, rate: int, channels: int, start: int, size: int) -> Layout | None:
    laws = [law for law in tags if tags[law] == tag]
    if not laws or rate != SAMPLE_RATE or not 1 <= channels <= _MAX_CHANNELS:
        return None
    return Layout(laws[0], channels, start, size if 0 < size < _UNKNOWN_SIZE else None)


def _evident_law(codes: Bytes) -> str | None:
    """The law in whose order these bytes move like a sound: in small steps, alike on both sides of zero."""
    positive = codes >= 128
    if len(codes) < _LEAST_RAW_BYTES or min(positive.mean(), 1 - positive.mean()) < 0.05:
        return None
    magnitudes = {law: np.abs(levels[codes] - 127.5) for law, levels in LEVELS.items()}
    steps = {law: float(np.abs(np.diff(each)).mean()) for law, each in magnitudes.items()}
    law, other = sorted(steps, key=steps.__getitem__)
    audible = magnitudes[law] > 2  # digital silence has one sign, and would tilt the balance
    sides = [magnitudes[law][audible & side] for side in (positive, ~positive)]
    balanced = all(map(len, sides)) and abs(sides[0].mean() - sides[1].mean()) < 12
    if np.count_nonzero(np.bincount(codes)) < _LEAST_RAW_CODES:
        return None
    return law if balanced and steps[law] < min(25, steps[other] / 1.1) else None
