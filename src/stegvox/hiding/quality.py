"""How close one recording is to another."""

import math
from collections.abc import Iterable

import numpy as np

from stegvox.core.audio import Samples
from stegvox.hiding.buffer import BlockBuffer


def compare(truth: Iterable[Samples], estimate: Iterable[Samples]) -> tuple[float, float]:
    """The waveform SNR and the estimate's relative level, in decibels, with no alignment and no rescaling."""
    buffer, start, energies = BlockBuffer(block.ravel() for block in estimate), 0, np.full(4, 1e-30)
    for block in map(np.ravel, truth):
        found = buffer.read(start, start + len(block))
        energies += [signal @ signal for signal in (block, block - found, *map(_centred, (found, block)))]
        start += len(block)
    return 10 * math.log10(energies[0] / energies[1]), 10 * math.log10(energies[2] / energies[3])


def _centred(block: Samples) -> Samples:
    """A constant offset is no part of a level, and Opus drops it."""
    return block - float(block.sum()) / max(len(block), 1)


def snr_db(truth: Iterable[Samples], estimate: Iterable[Samples]) -> float:
    return compare(truth, estimate)[0]


def share_above(blocks: Iterable[Samples], rate: int, hertz: float) -> float:
    """The share of the energy of (samples, channels) blocks that lies above a frequency."""
    above, total = 0.0, 1e-30
    for block in filter(len, blocks):
        power = np.square(np.abs(np.fft.rfft(block, axis=0)))
        above, total = above + power[math.ceil(hertz / rate * len(block)) :].sum(), total + power.sum()
    return float(above / total)
