"""Liu, Tian, Huang and Lu: a finished stream's whole lags stay, and their two fractions carry three bits."""

from dataclasses import replace

import numpy as np

from stegvox.core.frames import Fields, Mask
from stegvox.core.keys import Key
from stegvox.embedding.coders import NO_SYMBOL
from stegvox.embedding.cover import Cover
from stegvox.embedding.embedder import Bits, G729Method
from stegvox.g729.frames import P0, P1, P2, PITCH_PARITY, Stream
from stegvox.g729.lags import lag_thirds

_PLACES = 1 << np.arange(3)


class Fraction(G729Method):
    bits_per_frame = 3
    fields: tuple[str, ...] = ("P1", "P2")
    selective = True

    def embed(self, cover: Cover, carrying: Mask, bits: Bits, key: Key) -> Stream:
        fields, speech = cover.stream.fields.copy(), np.flatnonzero(cover.stream.is_speech)
        held = self.read(fields[speech], key)
        changing = carrying & (held[:, 0] != NO_SYMBOL) & (held != bits).any(axis=1)
        rows, digits = speech[changing], np.stack(np.divmod(bits[changing].clip(0) @ _PLACES, 3), axis=1)
        fields[rows[:, None], [P1, P2]] += digits - _digits(fields[rows])
        fields[rows, P0] = PITCH_PARITY[fields[rows, P1]]
        return replace(cover.stream, fields=fields)

    def read(self, fields: Fields, key: Key) -> Bits:
        """Only whole lags that have all three fractions can carry."""
        has_room = (
            (fields[:, P1] >= 1) & (fields[:, P1] <= 195) & (fields[:, P2] >= 1) & (fields[:, P2] <= 30)
        )
        bits = (_digits(fields) @ np.array([3, 1]))[:, None] & _PLACES > 0
        return np.where(has_room[:, None], bits, NO_SYMBOL).astype(np.int8)


def _digits(fields: Fields) -> Fields:
    """(frames, 2): 0, 1 or 2 for a fraction of -1, 0 or 1 thirds."""
    return np.array((lag_thirds(fields) + 1) % 3, np.int16)
