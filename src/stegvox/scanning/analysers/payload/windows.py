"""The first and last bytes of payloads, as tables."""

from collections.abc import Iterator

import numpy as np

from stegvox.capture.octets import Integers
from stegvox.core.frames import Bytes
from stegvox.scanning.voice import Voice

_LEAST_BYTES = 15


def heads_and_tails(voice: Voice, width: int, skipped: int = 0) -> Iterator[tuple[Integers, Bytes]]:
    """Rows, and `width` bytes of each or all that it has. The tail starts at a whole sample, of any size."""
    sizes = np.where(voice.own_sizes < 0, voice.sizes, voice.own_sizes) - skipped
    widths = np.where(voice.is_whole, np.minimum(sizes, width), 0)
    for own in np.unique(widths[widths >= _LEAST_BYTES]).tolist():
        rows = np.flatnonzero(widths == own)
        yield rows, voice.flow.octets.rows(voice.starts[rows] + skipped, own)
        if len(rows := rows[sizes[rows] >= 2 * own]):
            shifts = (sizes[rows] - own) // (2 * _LEAST_BYTES) * 2 * _LEAST_BYTES
            yield rows, voice.flow.octets.rows(voice.starts[rows] + skipped + shifts, own)
