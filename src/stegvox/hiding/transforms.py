"""The time-frequency transforms and the fixed pseudo-random patterns that sender and receiver share."""

import hashlib
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from stegvox.core.audio import Samples

FRAME = 256  # MDCT coefficients per frame, and samples between frames
STFT_SIZE, STFT_HOP = 512, 128


@dataclass(frozen=True)
class Transform:
    """A tight frame: `basis` is (window, coefficients), and its transpose with overlap-add inverts it."""

    basis: Samples
    hop: int

    @property
    def overlap(self) -> int:
        return len(self.basis) - self.hop

    def frame_count(self, samples: int) -> int:
        """How many frames touch a signal of this length. Frame t starts at `t * hop - overlap`."""
        return -(-(samples + self.overlap) // self.hop)

    def analyse(self, samples: Samples) -> Samples:
        """(frames, coefficients) of every whole window in `samples`."""
        windows = sliding_window_view(samples, len(self.basis))[:: self.hop]
        return np.ascontiguousarray(windows) @ self.basis

    def synthesise(self, frames: Samples) -> Samples:
        """The samples that `frames` determine fully: `overlap` fewer at each end than their windows span."""
        parts = (frames @ self.basis.T).reshape(len(frames), -1, self.hop)
        last = parts.shape[1] - 1
        total: Samples = np.sum([parts[last - k : len(frames) - k, k] for k in range(last + 1)], axis=0)
        return total.ravel()


@cache
def mdct() -> Transform:
    """The orthonormal MDCT with a sine window."""
    time = np.arange(2 * FRAME)[:, None] + 0.5
    waves = np.cos(np.pi / FRAME * (time + FRAME / 2) * (np.arange(FRAME) + 0.5))
    window = np.sqrt(2 / FRAME) * np.sin(np.pi * time / (2 * FRAME))
    return Transform((window * waves).astype(np.float32), FRAME)


@cache
def stft() -> Transform:
    """The paper's Hann-windowed STFT, as real parts followed by imaginary parts, preserving energy."""
    window = np.hanning(STFT_SIZE + 1)[:-1]
    waves = np.fft.rfft(np.diag(window), norm="ortho") * np.sqrt(STFT_HOP / np.sum(window**2))
    waves[:, 1:-1] *= np.sqrt(2)
    return Transform(np.hstack([waves.real, waves.imag]).astype(np.float32), STFT_HOP)


def pattern(name: str, count: int) -> Samples:
    """`count` numbers uniform in (-1, 1). From SHAKE-128, since NumPy's generators may change."""
    return uniform(hashlib.shake_128(f"stegvox {name}".encode()).digest(2 * count))


def uniform(random_bytes: bytes) -> Samples:
    """A number in (-1, 1) for every two bytes."""
    return (np.frombuffer(random_bytes, "<i2").astype(np.float32) + np.float32(0.5)) / np.float32(32768)


@cache
def mixing(kept: int, bins: int) -> Samples:
    """(bins, kept): rotates the lowest `kept` bins of a frame, so that every symbol has the same power."""
    index = np.arange(kept) + 0.5
    rotation = np.sqrt(2 / kept) * np.cos(np.pi / kept * np.outer(index, index))
    rotation *= np.sign(pattern("mixing", kept))[:, None]
    return np.pad(rotation, ((0, bins - kept), (0, 0))).astype(np.float32)
