"""From a trained network to a `Detector`, which runs without PyTorch."""

import copy
import dataclasses
from collections.abc import Mapping
from importlib import metadata
from typing import Any

import numpy as np
import torch

from stegvox.core.inference import trace
from stegvox.data.clips import G729
from stegvox.detect.detector import Detector, Shape
from stegvox.detect.front_ends import find_front_end
from stegvox.detect.models.network import Network
from stegvox.g729.frames import FIELD_NAMES


def export_detector(network: Network, model: str, training: Mapping[str, Any]) -> Detector:
    """Freeze `network`, which is called `model`. `training` is JSON that says how it was trained."""
    frame = (len(FIELD_NAMES),) if network.codec == G729 else ()
    example = find_front_end(network.front_end)(np.zeros((2, network.clip_length, *frame), np.int16))
    inputs = {f"input{place}": torch.from_numpy(array) for place, array in enumerate(example)}
    axes = {0: "clips", 1: "frames"} if network.per_frame else {0: "clips"}
    graph = trace(
        copy.deepcopy(network).cpu().eval(), inputs, "evidence", dict.fromkeys([*inputs, "evidence"], axes)
    )
    shape = Shape(**{field.name: getattr(network, field.name) for field in dataclasses.fields(Shape)})
    facts = {**training, "stegvox": metadata.version("stegvox")}
    return Detector(model.lower(), shape, graph, network.weights(), facts)
