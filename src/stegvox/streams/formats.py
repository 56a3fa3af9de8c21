"""The payload formats that FFmpeg's decoders play for us, and how a payload divides into their packets."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from stegvox.capture.sdp import Format

Split = Callable[[bytes, Format], list[bytes]]

G723_BYTES = (24, 20, 4, 1)  # by the lowest two bits (RFC 3551, 4.5.3)


def _whole(payload: bytes, _: Format) -> list[bytes]:
    return [payload]


def _frames_of(size: int) -> Split:
    return lambda payload, _: [payload[at : at + size] for at in range(0, len(payload) - size + 1, size)]


def _g723(payload: bytes, _: Format) -> list[bytes]:
    frames, at = [], 0
    while at < len(payload) and at + (size := G723_BYTES[payload[at] & 3]) <= len(payload):
        frames.append(payload[at : at + size])
        at += size
    return frames


def _ilbc(payload: bytes, form: Format) -> list[bytes]:
    """RFC 3952: frames of 20 ms have 38 bytes, and of 30 ms 50."""
    return _frames_of(38 if len(payload) % 50 else 50)(payload, form)


def _dvi4(payload: bytes, _: Format) -> list[bytes]:
    """RFC 3551, 4.5.1. A WAV block has the same header in the other byte order, and the nibbles swapped."""
    codes = np.frombuffer(payload[4:], np.uint8)
    return [payload[1::-1] + payload[2:4] + (codes << 4 | codes >> 4).tobytes()] if len(codes) else []


@dataclass(frozen=True)
class Player:
    """How FFmpeg is to play one payload format.

    Attributes:
        decoder: FFmpeg's name for it.
        rate: of its samples, where that is not the RTP clock's.
        skipped: the samples at the start of each packet's that are not the payload's.
        is_parsed: whether FFmpeg must find where its frames begin.
    """

    decoder: str
    clock: int = 8000
    split: Split = _whole
    rate: int | None = None
    bits_per_sample: int = 0
    skipped: int = 0
    is_parsed: bool = False
    has_any_clock: bool = False


PLAYERS = {
    "g722": Player("g722", rate=16_000),
    "g723": Player("g723_1", split=_g723),
    "g728": Player("g728"),
    "gsm": Player("gsm", split=_frames_of(33)),
    "ilbc": Player("ilbc", split=_ilbc),
    "speex": Player("speex", has_any_clock=True),
    "opus": Player("libopus", 48_000),
    "l16": Player("pcm_s16be", has_any_clock=True),
    "l24": Player("pcm_s24be", has_any_clock=True),
    "l8": Player("pcm_u8", has_any_clock=True),
    "dvi4": Player("adpcm_ima_wav", split=_dvi4, bits_per_sample=4, skipped=1),
    "mpa": Player("mp3", 90_000, lambda payload, _: [payload[4:]], is_parsed=True),  # RFC 2250, 3.5
    **{f"g726-{8 * bits}": Player("g726le", bits_per_sample=bits) for bits in range(2, 6)},
    **{f"aal2-g726-{8 * bits}": Player("g726", bits_per_sample=bits) for bits in range(2, 6)},
}
