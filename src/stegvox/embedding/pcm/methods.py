"""The samples of all channels are units, in the order in which a file holds them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from stegvox.core.frames import Mask
from stegvox.core.keys import Key
from stegvox.embedding import samples
from stegvox.embedding.coders import Bits, Costs, Trellis
from stegvox.embedding.method import Method


@dataclass(frozen=True, eq=False)
class PcmAudio:
    """`samples` is (frames, channels), in whole steps of a depth of `bits`."""

    samples: NDArray[np.int32]
    rate: int
    bits: int = 16
    codec = "pcm"

    def with_samples(self, flat: NDArray[np.int32]) -> Self:
        return replace(self, samples=flat.reshape(self.samples.shape))


class Replacement(Method[PcmAudio, PcmAudio]):
    """The lowest bit is overwritten."""

    medium = "pcm"
    fields = ("samples",)
    salts = True

    def symbols(self, stego: PcmAudio, key: Key) -> Bits:
        return samples.lowest_bits(stego.samples)

    def embed(self, cover: PcmAudio, carrying: Mask, bits: Bits, key: Key) -> PcmAudio:
        return cover.with_samples(samples.replaced(cover.samples.ravel(), carrying, bits))


class SequentialReplacement(Replacement):
    """In every sample from the start."""

    in_order = True


class Matching(Replacement):
    """A sample whose lowest bit is wrong moves one step up or down."""

    def embed(self, cover: PcmAudio, carrying: Mask, bits: Bits, key: Key) -> PcmAudio:
        full = 2 ** (cover.bits - 1)
        return cover.with_samples(
            samples.matched(cover.samples.ravel(), carrying, bits, key, least=-full, most=full - 1)
        )


class Adaptive(Matching):
    """Matching where the sound's own noise covers it best."""

    coder = Trellis()

    def costs(self, cover: PcmAudio, key: Key) -> Costs:
        return np.stack([samples.step_costs(channel, 1) for channel in cover.samples.T], axis=1).reshape(
            -1, 1
        )
