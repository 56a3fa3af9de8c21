"""Frame labels for a data set that has none: its covers, altered at frames that are then known.

No key, no pairing of clips and no audio is used, only which clips are covers.
"""

import numpy as np

from stegvox.core.frames import Fields, Mask
from stegvox.core.keys import Key
from stegvox.data.clips import MISSING
from stegvox.detect.geometry_features import rebuilt_lsf
from stegvox.embedding.g729.cnv import Cnv
from stegvox.g729.frames import L1
from stegvox.g729.lsf_search import error_weights, quantise_lsf
from stegvox.g729.neighbours import FORESTS
from stegvox.g729.restriction import to_limits

_MAX_RATE = 0.5
_SMOOTHING = 0.2  # takes out about as much noise as quantising a second time puts in


def swap_codewords(covers: Fields, random: np.random.Generator) -> tuple[Fields, Mask]:
    """Replace some LSF codewords by their nearest neighbours, as `cnv-substitute` does."""
    swaps = _choose(covers, random)[..., None] & (random.random((*covers.shape[:2], len(FORESTS))) < 0.5)
    swapped = covers.copy()
    for column, forest in enumerate(FORESTS.values()):
        indices = swapped[..., L1 + column]
        np.copyto(indices, forest.nearest[indices], where=swaps[..., column])
    return swapped, np.asarray(swaps.any(axis=2))


def requantise(covers: Fields, random: np.random.Generator) -> tuple[Fields, Mask]:
    """Quantise the decoded LSF track again, with half of the codebooks in some frames, as `cnv` does."""
    chosen, fields = _choose(covers, random), covers.copy()
    track = rebuilt_lsf(covers)
    track[:, 1:-1] += _SMOOTHING * ((track[:, :-2] + track[:, 2:]) / 2 - track[:, 1:-1])
    lsf = track.reshape(chosen.size, -1)
    bits = random.integers(2, size=(chosen.size, Cnv.bits_per_frame), dtype=np.int8)
    restriction = Cnv().restriction(chosen.ravel(), bits, Key(random.bytes(32)))
    quantise_lsf(lsf, error_weights(lsf), to_limits(restriction, len(lsf)), fields.reshape(len(lsf), -1))
    return np.where(covers == MISSING, covers, fields), chosen


def _choose(covers: Fields, random: np.random.Generator) -> Mask:
    chosen = random.random(covers.shape[:2]) < random.uniform(0, _MAX_RATE, (len(covers), 1))
    return np.asarray(chosen & (covers[..., L1] != MISSING))
