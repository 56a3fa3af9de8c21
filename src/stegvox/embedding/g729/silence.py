"""After Huang, Tang and Yuan: the pulses and signs of a finished stream's quiet frames are replaced."""

from dataclasses import replace

import numpy as np

from stegvox.core.frames import Fields, Mask
from stegvox.core.keys import Key
from stegvox.embedding.coders import NO_SYMBOL
from stegvox.embedding.cover import Cover
from stegvox.embedding.embedder import Bits, G729Method
from stegvox.g729.frames import C1, C2, FIELD_BITS, GA1, GA2, GB1, GB2, S1, S2, Stream
from stegvox.g729.gain_search import CORRECTION_DECIBELS
from stegvox.g729.tables import GAIN_PREDICTOR

_QUIET_DECIBELS = 25  # of the fixed codebook's part, over one step of 16-bit audio; speech is 20 dB louder
_COLUMNS, _SHIFTS = np.array(
    [(at, bit) for at in (C1, S1, C2, S2) for bit in range(FIELD_BITS[at])], np.int16
).T


class Silence(G729Method):
    """The gains stay, so the receiver finds the same frames quiet."""

    bits_per_frame = len(_COLUMNS)
    fields: tuple[str, ...] = ("C1", "S1", "GA1", "GB1", "C2", "S2", "GA2", "GB2")
    selective = True

    def embed(self, cover: Cover, carrying: Mask, bits: Bits, key: Key) -> Stream:
        fields, speech = cover.stream.fields.copy(), np.flatnonzero(cover.stream.is_speech)
        changing = carrying & _is_quiet(fields[speech])
        for column in np.unique(_COLUMNS):
            own = np.equal(_COLUMNS, column)
            fields[speech[changing], column] = bits[changing][:, own].clip(0) @ (1 << _SHIFTS[own])
        return replace(cover.stream, fields=fields)

    def read(self, fields: Fields, key: Key) -> Bits:
        bits: Bits = (fields[:, _COLUMNS] >> _SHIFTS & 1).astype(np.int8)
        bits[~_is_quiet(fields)] = NO_SYMBOL
        return bits


def _is_quiet(fields: Fields) -> Mask:
    """Equation 69, in whole numbers so that every machine finds the same frames."""
    corrections = np.rint(16 * CORRECTION_DECIBELS).astype(int)[
        16 * fields[:, [GA1, GA2]] + fields[:, [GB1, GB2]]
    ]
    taps = np.rint(100 * np.append(1, GAIN_PREDICTOR)).astype(int)
    levels = np.convolve(np.append(corrections, 0), taps)[: corrections.size].reshape(-1, 2)
    return np.asarray(levels.max(axis=1) < 1600 * (_QUIET_DECIBELS - 30))
