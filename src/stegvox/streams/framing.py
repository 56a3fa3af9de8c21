"""How many bytes of a payload its codec's framing accounts for."""

import functools
from collections.abc import Callable

import numpy as np

from stegvox.amr import payload as amr_payload
from stegvox.amr.frames import NARROW, WIDE, Band
from stegvox.capture.octets import Integers, Octets
from stegvox.g729.frames import FRAME_BYTES, SID_BYTES
from stegvox.streams import opus
from stegvox.streams.formats import G723_BYTES

BROKEN = -1
_GSM_BYTES, _GSM_SIGNATURE = 33, 0xD  # RFC 3551, 4.5.8
_DVI4_HEADER_BYTES, _DVI4_STEPS = 4, 89  # RFC 3551, 4.5.1
_ILBC_STARTS = {38: (20, 2, 3), 50: (40, 3, 5)}  # by a frame's bytes: the field's place, bits and last value
_MAX_FRAMES, _LEAST_TO_NAME = 12, 32
_LPC_BYTES = 7
# A Speex frame's bits by its mode, then those of each layer above (the Speex manual, tables 9.1 and 10.1).
_SPEEX_BITS, _SPEEX_LAYER_BITS = (5, 43, 119, 160, 220, 300, 364, 492, 79), (4, 36, 112, 192, 352)
_SPEEX_STEREO, _SPEEX_STEREO_BITS, _SPEEX_END = 14, 17, 15

Framing = Callable[[Octets, Integers, Integers], Integers]


def own_sizes(name: str, octets: Octets, starts: Integers, sizes: Integers) -> Integers:
    """`BROKEN` for a payload that cannot be this codec's. Without a known framing, all bytes are its own."""
    return _FRAMINGS[name](octets, starts, sizes) if name in _FRAMINGS else sizes


def amr_name(octets: Octets, starts: Integers, sizes: Integers) -> str | None:
    """Where the tables of contents account for nearly all the bytes of most payloads."""
    if len(sizes) < _LEAST_TO_NAME or np.bincount(octets.number(starts)).max() < len(sizes) / 4:
        return None
    for band in (NARROW, WIDE):
        own = _amr(band, octets, starts, sizes)
        if (3 * (sizes - own) < own).mean() > 0.7 and (own > 12).mean() > 0.2:
            return band.name
    return None


def _bits(octets: Octets, starts: Integers, at: Integers | int, count: int) -> Integers:
    found: Integers = octets.number(starts + (at >> 3), 2) >> 16 - (at & 7) - count & (1 << count) - 1
    return found


def _g729(octets: Octets, starts: Integers, sizes: Integers) -> Integers:
    spare = sizes % FRAME_BYTES
    return np.where(spare == SID_BYTES, sizes, sizes - spare)


def _gsm(octets: Octets, starts: Integers, sizes: Integers) -> Integers:
    frames = sizes // _GSM_BYTES
    is_signed = frames > 0
    for frame in range(min(int(frames.max(initial=0)), _MAX_FRAMES)):
        is_signed &= (frames <= frame) | (octets.number(starts + frame * _GSM_BYTES) >> 4 == _GSM_SIGNATURE)
    return np.where(is_signed, frames * _GSM_BYTES, BROKEN)


def _g723(octets: Octets, starts: Integers, sizes: Integers) -> Integers:
    """A silence descriptor is the last frame of its packet."""
    own, goes_on = np.zeros_like(sizes), np.ones(len(sizes), bool)
    for _ in range(_MAX_FRAMES):
        frames = np.take(G723_BYTES, octets.number(starts + own) & 3)
        goes_on &= (own + frames <= sizes) & ((frames > min(G723_BYTES[:2]) - 1) | (own + frames == sizes))
        if not goes_on.any():
            break
        own += frames * goes_on
    return np.where(own > 0, own, BROKEN)


def _ilbc(octets: Octets, starts: Integers, sizes: Integers) -> Integers:
    """A frame says which of its blocks it starts from, and its last bit marks it as empty (RFC 3951, 3.8)."""
    frame = min(_ILBC_STARTS, key=lambda size: (sizes % size).sum())
    at, bits, last = _ILBC_STARTS[frame]
    blocks = _bits(octets, starts, at, bits)
    is_frame = (
        (sizes >= frame) & (blocks > 0) & (blocks <= last) & (octets.number(starts + frame - 1) & 1 == 0)
    )
    is_other_mode = (sizes % frame > 0) & (sizes % (sum(_ILBC_STARTS) - frame) == 0)
    return np.where(is_other_mode, sizes, np.where(is_frame, sizes - sizes % frame, BROKEN))


def _dvi4(octets: Octets, starts: Integers, sizes: Integers) -> Integers:
    return np.where((octets.number(starts + 2) < _DVI4_STEPS) & (sizes > _DVI4_HEADER_BYTES), sizes, BROKEN)


def _mpa(octets: Octets, starts: Integers, sizes: Integers) -> Integers:
    """RFC 2250, 3.5: a packet that continues no frame starts with one's sync bits."""
    is_synced = (octets.number(starts + 2, 2) > 0) | (octets.number(starts + 4, 2) >> 5 == 0x7FF)
    return np.where(is_synced & (octets.number(starts + 2, 2) < 0x1000), sizes, BROKEN)


def _amr(band: Band, octets: Octets, starts: Integers, sizes: Integers) -> Integers:
    own = amr_payload.own_sizes(band, octets.content, starts, sizes)
    return np.where(own > 0, own, BROKEN)


def _speex(octets: Octets, starts: Integers, sizes: Integers) -> Integers:
    """Frames and their layers follow one another without padding, up to a terminator (RFC 5574, 3.3)."""
    by_head = np.zeros(32, np.int64)
    by_head[: len(_SPEEX_BITS)], by_head[_SPEEX_STEREO] = _SPEEX_BITS, _SPEEX_STEREO_BITS
    by_head[16 : 16 + 2 * len(_SPEEX_LAYER_BITS)] = np.repeat(_SPEEX_LAYER_BITS, 2)
    at, goes_on = np.zeros_like(sizes), _bits(octets, starts, 0, 1) == 0
    for _ in range(3 * _MAX_FRAMES):
        lengths = by_head[_bits(octets, starts, at, 5)]
        goes_on &= (lengths > 0) & (at + lengths <= 8 * sizes)
        if not goes_on.any():
            break
        at += lengths * goes_on
    is_ended = _bits(octets, starts, at, 5) == _SPEEX_END
    own = np.minimum(-(-(at + 5 * is_ended) // 8), sizes)
    return np.where((at > 0) | is_ended, own, BROKEN)


def _opus(octets: Octets, starts: Integers, sizes: Integers) -> Integers:
    return np.where(opus.is_well_formed(octets, starts, sizes), sizes, BROKEN)


_FRAMINGS: dict[str, Framing] = {
    "g729": _g729,
    "gsm": _gsm,
    "g723": _g723,
    "ilbc": _ilbc,
    "dvi4": _dvi4,
    "lpc": lambda octets, starts, sizes: sizes - sizes % _LPC_BYTES,
    "mpa": _mpa,
    "speex": _speex,
    "opus": _opus,
    **{band.name: functools.partial(_amr, band) for band in (NARROW, WIDE)},
}
