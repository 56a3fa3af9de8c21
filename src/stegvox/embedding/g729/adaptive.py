"""After Filler, Judas and Fridrich: a syndrome-trellis code over CNV's colours, at the quantiser's costs.

An index gives way to the best codeword of the other colour, most often where the two were nearly tied.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from stegvox.core.frames import Mask
from stegvox.core.keys import Key
from stegvox.core.simd import Floats
from stegvox.embedding.coders import Costs, Trellis
from stegvox.embedding.cover import Cover
from stegvox.embedding.embedder import Bits
from stegvox.embedding.g729.partition import PartitionReader, colours
from stegvox.g729.frames import L0, L1, L3, Stream
from stegvox.g729.lsf import MEMORY_FRAMES, initial_memory
from stegvox.g729.lsf_search import CODEWORDS, STARTS, error_weights
from stegvox.g729.tables import LSF_PREDICTOR, LSF_RESIDUAL_WEIGHT

_BLOCK_FRAMES = 10_000
_LEAST_COST = np.float32(1e-5)


class Adaptive(PartitionReader):
    coder = Trellis()

    def costs(self, cover: Cover, key: Key) -> Costs:
        return np.maximum(self._alternatives(cover, key)[1], 0) + _LEAST_COST

    def embed(self, cover: Cover, carrying: Mask, bits: Bits, key: Key) -> Stream:
        fields, speech = cover.stream.fields.copy(), cover.stream.is_speech
        wrong = carrying[:, None] & (self.read(fields[speech], key) != bits)
        own = fields[speech, L1 : L3 + 1]
        fields[speech, L1 : L3 + 1] = np.where(wrong, self._alternatives(cover, key)[0], own)
        return replace(cover.stream, fields=fields)

    def _alternatives(self, cover: Cover, key: Key) -> tuple[NDArray[np.int16], Costs]:
        """(frames, 3): each index's best replacement, and how much it adds to the frame's weighted error."""
        indices = cover.stream.fields[cover.stream.is_speech, L1 : L3 + 1]
        (errors, weights), best, costs = _errors(cover), indices.copy(), np.empty(indices.shape, np.float32)
        for stage, name in enumerate(self.fields):
            codebook, colour = CODEWORDS[STARTS[stage] : STARTS[stage + 1]], colours(name, key)
            for start in range(0, len(indices), _BLOCK_FRAMES):
                block = slice(start, start + _BLOCK_FRAMES)
                own, weight = indices[block, stage], weights[block]
                targets = errors[block] + codebook[own]
                scores = weight @ np.square(codebook).T - 2 * (weight * targets) @ codebook.T
                others = np.where(colour == colour[own, None], np.inf, scores)
                best[block, stage] = others.argmin(axis=1)
                costs[block, stage] = others.min(axis=1) - scores[np.arange(len(own)), own]
        return best, costs


def _errors(cover: Cover) -> tuple[Floats, Floats]:
    """What the quantiser left of each frame's target, and its weights. A finished stream tells of neither."""
    fields = cover.stream.fields[cover.stream.is_speech]
    residuals = CODEWORDS[fields[:, L1 : L3 + 1] + STARTS[:3]].sum(axis=1)
    if isinstance(cover.source, Stream):
        return np.zeros_like(residuals), np.ones_like(residuals)
    history, targets = np.concatenate([initial_memory(), residuals]), cover.source.lsf.copy()
    for back in range(MEMORY_FRAMES):
        targets -= LSF_PREDICTOR[fields[:, L0], back] * history[MEMORY_FRAMES - 1 - back :][: len(fields)]
    return targets / LSF_RESIDUAL_WEIGHT[fields[:, L0]] - residuals, error_weights(cover.source.lsf)
