"""Measures written apart from the product's own."""

import numpy as np
import pystoi
import soundfile


def snr(truth, estimate):
    a, b = (soundfile.read(path)[0] for path in (truth, estimate))
    assert a.shape == b.shape
    return 10 * np.log10(np.sum(a**2) / (np.sum((a - b) ** 2) + 1e-20))


def stoi(truth, estimate):
    (a, rate), (b, _) = map(soundfile.read, (truth, estimate))
    return pystoi.stoi(a, b, rate)
