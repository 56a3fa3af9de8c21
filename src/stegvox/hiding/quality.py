"""How close one recording is to another."""

import math
from collections.abc import Iterable

import numpy as np

from stegvox.core.audio import Samples
from stegvox.hiding.recordings import Tape


def snr_db(truth: Iterable[Samples], estimate: Iterable[Samples]) -> float:
    """Waveform SNR over the length of `truth`, with no alignment and no rescaling."""
    tape, start, signal, error = Tape(block.ravel() for block in estimate), 0, 0.0, 0.0
    for block in map(np.ravel, truth):
        difference = block - tape.read(start, start + len(block))
        signal, error = signal + float(block @ block), error + float(difference @ difference)
        start += len(block)
    return 10 * math.log10((signal + 1e-30) / (error + 1e-30))
