"""ADPCM against random bytes. Its step size keeps the outer codes rare, and some codes are never sent."""

import numpy as np

from stegvox.scanning.analysers.payload.windows import heads_and_tails
from stegvox.scanning.clues import Floats
from stegvox.scanning.voice import Voice

_G726_BITS = {f"{packing}g726-{8 * bits}": bits for bits in range(2, 6) for packing in ("", "aal2-")}
CODECS = ("g722", "dvi4", *_G726_BITS)
_WINDOW_BYTES = 60  # whole codes, at every width
_UNUSED = 1e-3  # the chance of a code that is never sent


def evidence(voice: Voice) -> Floats:
    found = np.full(len(voice), -1.0)
    for rows, table in heads_and_tails(voice, _WINDOW_BYTES, skipped=4 * (voice.codec == "dvi4")):
        if voice.codec == "g722":
            # Table 11: the low band's codes 0 to 3 are not sent.
            own = _by_unused((table & 0x3F) < 4, 4 / 64)
        elif voice.codec == "dvi4":
            own = _by_spread(np.hstack([table >> 4 & 7, table & 7]), 8)
        else:  # senders disagree on the packing
            own = np.minimum(*(_g726(table, _G726_BITS[voice.codec], order) for order in ("big", "little")))
        found[rows] = np.where(found[rows] == -1, own, np.maximum(found[rows], own))
    return found


def _g726(table: np.ndarray, bits: int, order: str) -> Floats:
    group = bits // np.gcd(bits, 8)  # the bytes that hold a whole number of codes
    table = table[:, : table.shape[1] // group * group].reshape(len(table), -1, group)
    words = np.zeros(table.shape[:2], np.int64)
    for byte in range(group)[:: 1 if order == "big" else -1]:
        words = words << 8 | table[:, :, byte]
    codes = (
        np.hstack([(words >> shift).astype(np.uint8) for shift in range(0, 8 * group, bits)])
        & (1 << bits) - 1
    )
    if bits > 2:
        return _by_unused(codes == 0, 1 / 2**bits)
    return _by_spread((codes ^ codes >> 1) & 1, 2)


def _by_unused(is_unused: np.ndarray, by_chance: float) -> Floats:
    """A payload of zeros is filler, so far more of them than chance gives are no evidence."""
    count, total = np.count_nonzero(is_unused, axis=1), is_unused.shape[1]
    found = count * np.log(by_chance / _UNUSED) + (total - count) * np.log1p(-by_chance)
    return np.where(count > total * by_chance + 5 * (total * by_chance) ** 0.5, 0, found)


def _by_spread(magnitudes: np.ndarray, levels: int) -> Floats:
    """Against magnitudes that fall off at the rate that fits best, of those that a quantiser can keep up."""
    total, sums = magnitudes.shape[1], magnitudes.sum(axis=1, dtype=np.int64)
    ratios = np.array([0.05, 0.2, 0.4, 0.6] if levels == 2 else [0.2, 0.5, 0.7, 0.8])[:, None]
    fits = sums * np.log(ratios) - total * np.log((1 - ratios**levels) / (1 - ratios))
    is_even = np.abs(sums / total - (levels - 1) / 2) < 3 * np.sqrt((levels**2 - 1) / 12 / total)
    return np.minimum(-total * np.log(levels) - fits.max(axis=0), np.where(is_even, np.inf, 0))  # type: ignore[no-any-return]
