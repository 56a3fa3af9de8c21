"""The 160 bits that tell a receiver what a carrier holds. The version and the CRC never move."""

import math
import zlib
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from stegvox.core.audio import MAX_SAMPLE_RATE, MIN_SAMPLE_RATE
from stegvox.core.errors import StegvoxError

VERSION = 1
BITS = 160
_WIDTHS = {"version": 8, "identity": 32, "rate": 20, "samples": 42, "kept": 9, "level": 16, "as_float": 1}
_LEVELS_PER_OCTAVE, _UNIT_LEVEL = 256, 1 << 15


class NewerCarrierError(StegvoxError):
    """A carrier's format is newer than this program."""


@dataclass(frozen=True)
class Header:
    identity: int  # of the model
    rate: int  # of the secret
    samples: int
    kept: int  # how many of each frame's lowest bins were sent
    level: int  # the secret's scale, on a logarithmic grid
    as_float: bool  # 16 bits would clip the secret or bury it
    version: int = VERSION

    @property
    def scale(self) -> float:
        return float(2 ** ((self.level - _UNIT_LEVEL) / _LEVELS_PER_OCTAVE))

    def samples_at(self, rate: int) -> int:
        return -(-self.samples * rate // self.rate)

    def to_bits(self) -> NDArray[np.uint8]:
        number = 0
        for name, width in _WIDTHS.items():
            number = number << width | getattr(self, name)
        body = number.to_bytes(16)
        return np.unpackbits(np.frombuffer(body + zlib.crc32(body).to_bytes(4), np.uint8))

    @classmethod
    def from_bits(cls, bits: NDArray[np.bool_]) -> "Header | None":
        """None unless the bits are a whole, sound header."""
        packed = np.packbits(bits).tobytes()
        if zlib.crc32(packed[:16]).to_bytes(4) != packed[16:]:
            return None
        if packed[0] > VERSION:
            raise NewerCarrierError("was made by a newer stegvox; upgrade to reveal it")
        number, fields = int.from_bytes(packed[:16]), {}
        for name, width in reversed(_WIDTHS.items()):
            number, fields[name] = divmod(number, 1 << width)
        header = cls(as_float=bool(fields.pop("as_float")), **fields)
        sound = MIN_SAMPLE_RATE <= header.rate <= MAX_SAMPLE_RATE and header.samples and header.kept
        return header if sound and 2**-64 < header.scale < 2**64 else None


def level_of(scale: float) -> int:
    return math.ceil(math.log2(scale) * _LEVELS_PER_OCTAVE) + _UNIT_LEVEL
