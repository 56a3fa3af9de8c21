"""The fixed steps that turn clips into a network's inputs. A model file names the one that it needs.

The front end "NAME-N" is `FRONT_ENDS["NAME-N"]` in the module NAME_features of this package. Its output must
never change once a model that names it is released.
"""

import importlib
import pkgutil
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stegvox.core.errors import StegvoxError

FrontEnd = Callable[[NDArray[np.int16]], tuple[NDArray[Any], ...]]

UNCHANGED = "unchanged"
GEOMETRY = "geometry-1"
WAVEFORM = "waveform-1"


def _unchanged(clips: NDArray[np.int16]) -> tuple[NDArray[np.int16]]:
    return (clips,)


def find_front_end(name: str) -> FrontEnd:
    if name == UNCHANGED:
        return _unchanged
    modules = {found.name for found in pkgutil.iter_modules(importlib.import_module(__package__).__path__)}
    if (module := f"{name.partition('-')[0]}_features") not in modules:
        raise StegvoxError(f"the model needs the front end {name!r}; upgrade stegvox")
    features = importlib.import_module(f"{__package__}.{module}")
    front_end: FrontEnd = features.FRONT_ENDS[name]
    return front_end
