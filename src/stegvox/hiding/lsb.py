"""The classical baseline: the secret's highest bits replace the lowest bits of the cover's 16-bit samples."""

import numpy as np
from numpy.typing import NDArray

from stegvox.core.audio import Samples, to_pcm16


def bits_for(cover: NDArray[np.int16], snr_db: float = 32) -> int:
    """How many bits, and at least 2, can be replaced at this carrier SNR: b random ones add 4**b / 6."""
    return max(int(np.log2(6 * cover.var() * 10 ** (-snr_db / 10) + 1) / 2), 2)


def replace_low_bits(cover: NDArray[np.int16], payload: NDArray[np.integer], bits: int) -> NDArray[np.int16]:
    """`cover` with each sample's lowest `bits` bits set to a number of `payload`."""
    return (cover >> bits << bits | payload).astype(np.int16)


def hide_lsb(cover: NDArray[np.int16], secret: Samples, bits: int) -> NDArray[np.int16]:
    """Put a sample of `secret`, within -1 and 1, in the low `bits` (2 or more) of each cover sample."""
    middle = 1 << bits - 1
    return replace_low_bits(cover, np.rint(secret * (middle - 1)).astype(np.int16) + middle, bits)


def reveal_lsb(carrier: Samples, bits: int) -> Samples:
    middle = 1 << bits - 1
    return ((to_pcm16(carrier) % (2 * middle) - middle) / (middle - 1)).astype(np.float32)
