"""What a method must provide, and the methods by name."""

from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from stegvox.core.errors import StegvoxError
from stegvox.core.frames import Fields, Mask
from stegvox.core.keys import Key
from stegvox.core.registry import look_up
from stegvox.embedding.cover import Cover
from stegvox.g729.frames import Stream

Bits = NDArray[np.int8]

_BUILT_IN = {
    "cnv": "stegvox.embedding.g729.cnv:Cnv",
    "cnv-substitute": "stegvox.embedding.g729.cnv_substitute:CnvSubstitute",
    "pms": "stegvox.embedding.g729.pms:PitchModulation",
    "pulse-lsb": "stegvox.embedding.g729.pulse_lsb:PulseLsb",
}


class Embedder(Protocol):
    """One way to put bits in a frame. Framing, encryption and the choice of frames are not its job."""

    bits_per_frame: int
    fields: tuple[str, ...]  # those that `read` needs
    encodes: bool  # whether it works inside the encoder, and so needs speech rather than a stream

    def embed(self, cover: Cover, carrying: Mask, bits: Bits, key: Key) -> Stream:
        """Hide `bits` (speech frames, bits_per_frame) in the speech frames that are `carrying`."""
        ...

    def read(self, fields: Fields, key: Key) -> Bits:
        """The (frames, bits_per_frame) that these frames hold, if they carry."""
        ...


def find_embedder(method: str) -> Embedder:
    embedder: Embedder = look_up(method, _BUILT_IN, group="stegvox.embedders", noun="method")()
    return embedder


def check_rate(rate: float) -> None:
    if not 0 < rate <= 1:
        raise StegvoxError(
            f"the rate {rate:g} is not a share above 0 and up to 1; write 0.2 or 20% for a fifth"
        )
