"""The fixed steps that turn clips into a network's inputs. A model file names the one that it needs."""

import pkgutil
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

FrontEnd = Callable[[NDArray[np.int16]], tuple[NDArray[Any], ...]]

UNCHANGED = "unchanged"
GEOMETRY = "geometry-1"
WAVEFORM = "waveform-1"
_FRONT_ENDS = {
    UNCHANGED: f"{__name__}:_unchanged",
    GEOMETRY: "stegvox.detect.geometry:describe_frames",
    WAVEFORM: "stegvox.detect.waveform_features:describe_clips",
}


def _unchanged(clips: NDArray[np.int16]) -> tuple[NDArray[np.int16]]:
    return (clips,)


def find_front_end(name: str) -> FrontEnd:
    front_end: FrontEnd = pkgutil.resolve_name(_FRONT_ENDS[name])
    return front_end
