"""Codecs with frames that we do not unpack: by their framing, and by whether any of their bits persist.

In every speech codec some of a frame's first bits, such as the top of its gain or spectrum, mostly equal the
last frame's. In ciphertext none do.
"""

import math

import numpy as np

from stegvox.core.frames import Mask
from stegvox.scanning.clues import Floats
from stegvox.scanning.voice import Voice, usual
from stegvox.streams import opus
from stegvox.streams.framing import BROKEN

# What a sender must keep, for its payloads to pass as frames.
HEADER_BYTES = {
    **dict.fromkeys(("ilbc", "lpc", "g728", "mpa"), 0),
    **dict.fromkeys(("gsm", "g723", "speex", "opus", "amr", "amr-wb"), 2),
}
_MISFRAMED, _FRAMED = 8.5, -0.5
_PROBE_BYTES, _BLOCK, _WINDOW_BLOCKS = 16, 16, 5
_LEAST_FORM = 3.0  # in standard deviations of ciphertext's
_FORMLESS = 0.8
_HONEST_FLAG_CHANGES, _RANDOM_FLAG_CHANGES = 0.3, 0.75


def evidence(voice: Voice) -> Floats:
    found = np.full(len(voice), _FRAMED)
    if voice.codec == "opus":
        found[1:] = _by_silk_flags(voice)
    elif voice.codec not in ("mpa", "g728"):
        found[_without_form(voice)] = _FORMLESS
    if (is_broken := _is_misframed(voice)).any():
        found[is_broken] = _MISFRAMED * _are_diverse(voice, is_broken)
    return found


def _by_silk_flags(voice: Voice) -> Floats:
    """A SILK frame starts with flags for voice activity and redundancy (RFC 6716, 4.2.3), which persist."""
    first, second = np.divmod(voice.flow.octets.number(voice.starts, 2), 256)
    is_silk = (first < opus.FIRST_CELT) & (first & 3 == 0) & (voice.sizes > 4)
    changed = math.log(_RANDOM_FLAG_CHANGES / _HONEST_FLAG_CHANGES)
    kept = math.log((1 - _RANDOM_FLAG_CHANGES) / (1 - _HONEST_FLAG_CHANGES))
    return np.where(is_silk[1:] & is_silk[:-1], np.where(np.diff(second >> 6), changed, kept), _FRAMED)


def _is_misframed(voice: Voice) -> np.ndarray:
    is_broken = (voice.own_sizes == BROKEN) | (2 * voice.own_sizes < voice.sizes)
    if voice.codec == "opus" and voice.usual_ticks:
        # A packet lasts as long as its timestamps say, and an encoder keeps to a few kinds.
        lengths, firsts = opus.ticks(voice.flow.octets, voice.starts), voice.flow.octets.number(voice.starts)
        is_other = (lengths != voice.usual_ticks) & (lengths != np.r_[voice.ticks, 0])
        is_broken |= is_other & (np.bincount(firsts, minlength=256)[firsts] < 3 + len(voice) / 50)
    return is_broken & voice.is_whole & (voice.sizes > 4)  # type: ignore[no-any-return]


def _are_diverse(voice: Voice, rows: np.ndarray) -> bool:
    """A packing that we do not know breaks the framing too, but starts each payload alike."""
    return usual(voice.flow.octets.number(voice.starts[rows]))[1] < 0.3


def _without_form(voice: Voice) -> Mask:
    """The payloads in runs where no bit persists or has a bias, not even those that do elsewhere."""
    skipped, is_formless = HEADER_BYTES[voice.codec], np.zeros(len(voice), bool)
    rows = np.flatnonzero(voice.is_whole & (voice.sizes >= skipped + _PROBE_BYTES))
    if (blocks := (len(rows) - 1) // _BLOCK) < _WINDOW_BLOCKS:
        return is_formless
    probes = voice.flow.octets.rows(voice.starts[rows[: blocks * _BLOCK + 1]] + skipped, _PROBE_BYTES)
    bits = np.unpackbits(np.hstack([probes[1:], probes[1:] ^ probes[:-1]]))
    ones = bits.view(np.uint64).reshape(blocks, _BLOCK, -1).sum(axis=1)  # eight small counts to a word
    ones = np.sum([ones[at : blocks - _WINDOW_BLOCKS + 1 + at] for at in range(_WINDOW_BLOCKS)], axis=0)
    packets = _BLOCK * _WINDOW_BLOCKS
    scores = (2 * ones.view(np.uint8).astype(np.float32) - packets) / packets**0.5
    form = (np.square(scores).mean(axis=1) - 1) * (scores.shape[1] / 2) ** 0.5
    if (is_plain := form < _LEAST_FORM).any() and (form > 2 * _LEAST_FORM).any():
        elsewhere = (scores / np.linalg.norm(scores, axis=1, keepdims=True))[form > 2 * _LEAST_FORM].mean(
            axis=0
        )
        is_plain &= scores @ elsewhere < _LEAST_FORM * np.linalg.norm(elsewhere)
    for window in np.flatnonzero(is_plain).tolist():
        is_formless[rows[window * _BLOCK : window * _BLOCK + packets + 1]] = True
    return is_formless
