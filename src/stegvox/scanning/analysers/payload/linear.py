"""Linear PCM against random bytes, which are white noise spread evenly up to full scale."""

import numpy as np

from stegvox.scanning.analysers.payload.windows import heads_and_tails
from stegvox.scanning.clues import Floats
from stegvox.scanning.voice import Voice

SAMPLE_BYTES = {"l8": 1, "l16": 2, "l24": 3}
_WINDOW_BYTES = 120
_DOUBT = 0.15  # for each sample; random bytes give 0.35, and very loud sound a little
_SCALES = np.array([1.0, 4, 16, 32, 48])[:, None]


def evidence(voice: Voice) -> Floats:
    """Against the best of a few plain models of the highest bytes, in either byte order, mono or stereo."""
    size, found = SAMPLE_BYTES[voice.codec], np.full(len(voice), -np.inf)
    for rows, table in heads_and_tails(voice, _WINDOW_BYTES):
        fits = []
        for first in {0, size - 1}:
            highest = table[:, first::size]
            samples = (highest ^ 0x80 * (size == 1)).view(np.int8).astype(np.int16)
            now, last, earlier = samples[:, 2:], samples[:, 1:-1], samples[:, :-2]
            tones = (now + weight * last + earlier for weight in (-1, 0, 1, 2))
            for errors in (now, now - last, now - earlier, *tones):
                total = np.abs(errors).sum(axis=1, dtype=np.int32)
                fits.append((now.shape[1] * np.log(128 / _SCALES) - total / _SCALES).max(axis=0))
        found[rows] = np.maximum(found[rows], -np.max(fits, axis=0) - _DOUBT * table.shape[1] / size)
    return np.where(np.isinf(found), 0, found)
