"""The 16 bytes that tell a receiver what a carrier holds. The version never moves."""

import math
from dataclasses import dataclass
from typing import Self

from stegvox.core.audio import MAX_SAMPLE_RATE, MIN_SAMPLE_RATE
from stegvox.core.errors import StegvoxError

VERSION = 2
BYTES = 16
_WIDTHS = {"identity": 32, "rate": 20, "stereo": 1, "samples": 41, "kept": 9, "level": 16, "as_float": 1}
_LEVELS_PER_OCTAVE, _UNIT_LEVEL = 256, 1 << 15


class NewerCarrierError(StegvoxError):
    """A carrier's format is newer than this program."""


class DamagedCarrierError(StegvoxError):
    """A file is a carrier, but too little of it is left."""

    def __init__(self, carrier: object, how: str = "edited or compressed") -> None:
        super().__init__(f"{carrier}: holds a recording, but was {how} since; reveal the original file")


@dataclass(frozen=True)
class Header:
    identity: int  # of the model
    rate: int  # of the secret
    samples: int
    kept: int  # of each frame: the lowest bins that were sent, or the bytes of an Opus packet
    level: int  # the secret's scale, on a logarithmic grid
    as_float: bool  # 16 bits would clip the secret or bury it
    stereo: bool = False

    @property
    def channels(self) -> int:
        return 1 + self.stereo

    @property
    def scale(self) -> float:
        return float(2 ** ((self.level - _UNIT_LEVEL) / _LEVELS_PER_OCTAVE))

    def samples_at(self, rate: int) -> int:
        return -(-self.samples * rate // self.rate)

    def to_bytes(self, version: int = VERSION) -> bytes:
        number = version
        for name, width in _WIDTHS.items():
            number = number << width | getattr(self, name)
        return number.to_bytes(BYTES)

    @classmethod
    def from_bytes(cls, packed: bytes) -> Self | None:
        """None unless the fields are sound."""
        if packed[0] > VERSION:
            raise NewerCarrierError("was made by a newer stegvox; upgrade to reveal it")
        number, fields = int.from_bytes(packed), {}
        for name, width in reversed(_WIDTHS.items()):
            number, fields[name] = divmod(number, 1 << width)
        header = cls(as_float=bool(fields.pop("as_float")), stereo=bool(fields.pop("stereo")), **fields)
        sound = MIN_SAMPLE_RATE <= header.rate <= MAX_SAMPLE_RATE and header.samples and header.kept
        return header if sound and 2**-64 < header.scale < 2**64 else None


def level_of(scale: float) -> int:
    return math.ceil(math.log2(scale) * _LEVELS_PER_OCTAVE) + _UNIT_LEVEL
