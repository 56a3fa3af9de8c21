"""G.711 against random bytes, by the segment of each sample: the octave that it lies in.

Random bytes visit all eight evenly and in no order. Sound keeps to a few, or moves between them gradually.
"""

import numpy as np

from stegvox.capture.octets import Integers
from stegvox.core.frames import Mask
from stegvox.g711.levels import LEVELS
from stegvox.scanning.clues import Floats
from stegvox.scanning.voice import Voice

_SEGMENTS, _PROBE_BYTES, _WINDOW_BYTES = 8, 16, 80
_TOP_OF_SEGMENTS = np.uint64(0x4040404040404040)
_TO_SEGMENTS = {"pcmu": np.uint64(2**64 - 1), "pcma": np.uint64(0x5555555555555555)}
_LEAST_BYTES, _MOST_FROM_FEW = 32, 2.0  # a click may look as random
_CALM, _HOPELESS = -20.0, -4.0
_EVEN = np.log(1 / _SEGMENTS)
_SEGMENT_OF = {
    law: (np.abs(2 * levels.astype(np.int16) - 255) >> 5).astype(np.int8) for law, levels in LEVELS.items()
}


def _amplitude_models() -> Floats:
    """(segments, models): the log chance of each under a bell or a Laplacian, at every loudness."""
    edges, scales = np.r_[0, 2.0 ** np.arange(_SEGMENTS - 1), np.inf], 2 ** np.arange(-2, 9, 0.5)[:, None]
    beyond = np.vstack([np.exp(-((edges / scales) ** power)) for power in (1, 1.5, 2)])
    return np.log(0.995 * -np.diff(beyond) + 0.005 / _SEGMENTS).T


def _step_model() -> Floats:
    """(segments * segments): the log chance of each after each, where the level moves gradually."""
    chances = np.exp(-np.abs(np.subtract.outer(*[np.arange(_SEGMENTS)] * 2)) / 1.5)
    return np.log(chances / chances.sum(axis=1, keepdims=True)).ravel()  # type: ignore[no-any-return]


_AMPLITUDES, _STEPS = _amplitude_models(), _step_model()


def evidence(voice: Voice) -> Floats:
    """The greater of that for the start and for the end of each payload, since a part may be replaced."""
    found, sizes = np.full(len(voice), _CALM), voice.own_sizes
    for places, towards in ((voice.starts, 1), (voice.starts + (sizes - _PROBE_BYTES).clip(0), -1)):
        rows = np.flatnonzero(_is_rough(voice, places) & voice.is_whole & (sizes >= _LEAST_BYTES))
        for size in np.unique(np.minimum(sizes[rows], 2 * _WINDOW_BYTES)).tolist():
            own = rows[np.minimum(sizes[rows], 2 * _WINDOW_BYTES) == size]
            starts = voice.starts[own] + (towards < 0) * (sizes[own] - size)
            table = voice.flow.octets.rows(starts, size)[:, ::towards]
            may_be = _against_sound(_SEGMENT_OF[voice.codec][table[:, :_LEAST_BYTES]]) > _HOPELESS
            own, table = own[may_be], table[may_be]
            for width in {_LEAST_BYTES, min(size, _WINDOW_BYTES), size} if len(own) else ():
                # A sender may name the wrong law.
                by_law = [_against_sound(segments[table[:, :width]]) for segments in _SEGMENT_OF.values()]
                most = _MOST_FROM_FEW if width == _LEAST_BYTES else np.inf
                found[own] = np.maximum(found[own], np.min(by_law, axis=0).clip(max=most))
    return found


def _is_rough(voice: Voice, places: Integers) -> Mask:
    """Whether a probe visits the two loudest and the two quietest segments, as 98% of random ones do."""
    words = voice.flow.octets.gather(places, f"V{_PROBE_BYTES}").view("<u8") ^ _TO_SEGMENTS[voice.codec]
    loud, quiet = (bits & bits << 1 & _TOP_OF_SEGMENTS for bits in (words, ~words))
    is_rough: Mask = ((loud[::2] | loud[1::2]) > 0) & ((quiet[::2] | quiet[1::2]) > 0)
    return is_rough


def _against_sound(segments: np.ndarray) -> Floats:
    rows, width = segments.shape
    places = segments + _SEGMENTS * np.arange(rows)[:, None]
    counts = np.bincount(places.ravel(), minlength=rows * _SEGMENTS).reshape(rows, _SEGMENTS)
    steady = (counts @ _AMPLITUDES).max(axis=1)
    moving = _STEPS[segments[:, :-1] * _SEGMENTS + segments[:, 1:]].sum(axis=1) + _EVEN
    # A tone or an idle pattern of a few codes is neither.
    few = (counts * np.log(np.maximum(counts, 1) / width)).sum(axis=1) - 0.3 * width
    return width * _EVEN - np.max([steady, moving, few], axis=0)  # type: ignore[no-any-return]
