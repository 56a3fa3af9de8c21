"""How far each received symbol can be trusted, and undoing the interleaving with that in hand.

A cell's coherence is the mean cosine of its error: 1 if it is exact, and 0 if it is drowned or missing.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from stegvox.core.audio import Samples
from stegvox.hiding.buffer import BlockBuffer
from stegvox.hiding.modems.band_lattice import Band, interleave, interleaved_spans
from stegvox.hiding.modems.modulo import Reception

_NEIGHBOURS, _CLASSES = 8, 16  # cells on each side that set a cell's loudness; half-octaves of it
_MOST_VARIANCE = 0.06  # of a symbol once it is weighed, since a drowned one is then near 0
_NOISE_OF_GAPS = 0.1  # usual in training; an exact zero would upset the frames beside a gap
_HOPELESS = 0.2  # mean coherence of a frame
_LEAST_SHARE = 1 / 3  # of an interleaved span, for it to be worth reading


def reliability(remainders: Samples, values: Samples, widths: Samples, band: Band) -> Samples:
    """(frames, symbols, 2): each symbol and its coherence.

    The bits are known, so they show how noise depends on the loudness around a cell in this chunk.
    """
    cells = np.arange(band.cells)
    around = (np.abs(cells[:, None] - cells) <= _NEIGHBOURS).astype(np.float32)
    loudness = np.log2(np.square(values) @ (around / around.sum(0)) + np.float32(1e-3))
    classes = (loudness + 4.5).clip(0, _CLASSES - 1).astype(np.intp) + (widths > 1) * (_CLASSES + 1)
    known, cosines = classes[:, band.bit_cells], np.cos(np.pi * remainders[:, band.bit_cells])
    sums, counts = (
        np.convolve(np.bincount(known.ravel(), weights, 2 * _CLASSES + 1), [0.25, 1, 0.25], "same")
        for weights in (cosines.ravel(), None)
    )
    expected = ((sums + 0.01 * cosines.mean()) / (counts + 0.01)).clip(0, 1).astype(np.float32)
    # A frame far worse than its loudness explains was lost, and filled with something else.
    kept = ((cosines.mean(1) + 0.2) / (expected[known].mean(1) + 1e-3)).clip(0, 1).astype(np.float32)
    coherence = expected[classes[:, band.symbol_cells]] * kept[:, None]
    return np.stack([remainders[:, band.symbol_cells], coherence], axis=2)


def deinterleaved(chunks: Iterable[Samples], frames: range, used: int, width: int) -> Reception:
    """The symbols in their order, from `chunks` that hold these `frames` out of the `used` ones."""

    def held(start: int, stop: int) -> int:
        return min(stop, frames.stop) - max(start, frames.start)

    nearby = interleaved_spans(used, frames)
    chosen = [(start, stop) for start, stop in nearby if held(start, stop) >= _LEAST_SHARE * (stop - start)]
    if not chosen:
        return Reception(0, 0, iter(()))

    def rows() -> Iterator[Samples]:
        buffer = BlockBuffer(chunks, row=(width, 2))
        for start, stop in chosen:
            span = interleave(buffer.read(start - frames.start, stop - frames.start), undo=True)
            symbols, coherence = span[..., 0], span[..., 1]
            variance = (np.log(coherence + np.float32(1e-9)) * np.float32(-2 / np.pi**2)).clip(
                0, _MOST_VARIANCE
            )
            noise = np.where(coherence.mean(1) > _HOPELESS, np.sqrt(variance.mean(1)), np.float32(1))
            yield np.column_stack([(symbols * np.sqrt(coherence)).ravel(), noise.repeat(width)])

    first, stop = chosen[0][0], chosen[-1][1]
    return Reception(
        first * width, stop * width, rows(), (stop - first - held(first, stop)) * width, _NOISE_OF_GAPS
    )
