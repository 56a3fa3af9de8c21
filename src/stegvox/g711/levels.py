"""G.711's codes in level order, from 0 for the most negative to 255 for the most positive.

A stream's frame is 10 ms: 80 fields, each a level plus its law's offset, so that one stream, data set or
model serves both laws. In µ-law, levels 127 and 128 are -0 and +0.
"""

import numpy as np

from stegvox.core.frames import Schema

SAMPLE_RATE, FRAME_SAMPLES = 8000, 80
FIELD_NAMES = tuple(f"X{sample}" for sample in range(FRAME_SAMPLES))
OFFSETS = {"pcmu": 0, "pcma": 256}
SCHEMA = Schema("g711", SAMPLE_RATE, FRAME_SAMPLES, FIELD_NAMES, (9,) * FRAME_SAMPLES)

_MAGNITUDES = np.r_[127:-1:-1, 0:128]
_POSITIVE = np.arange(256) >= 128
_SEGMENT, _STEP = _MAGNITUDES >> 4, _MAGNITUDES & 15

# By level, the byte that is sent: µ-law inverts the magnitude, and A-law every second bit (tables 1 and 2).
CODES = {
    "pcmu": (_POSITIVE << 7 | 127 - _MAGNITUDES).astype(np.uint8),
    "pcma": ((_POSITIVE << 7 | _MAGNITUDES) ^ 0x55).astype(np.uint8),
}
LEVELS = {law: np.argsort(codes).astype(np.int16) for law, codes in CODES.items()}  # by byte

# By level, the 16-bit sample that a decoder gives.
SAMPLES = {
    law: np.where(_POSITIVE, magnitudes, -magnitudes).astype(np.int16)
    for law, magnitudes in {
        "pcmu": (8 * _STEP + 132 << _SEGMENT) - 132,
        "pcma": np.where(_SEGMENT, 8 * _STEP + 132 << _SEGMENT, 16 * _STEP + 8),
    }.items()
}
