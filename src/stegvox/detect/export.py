"""From a trained network to a `Detector`, which runs without PyTorch."""

import copy
from collections.abc import Mapping
from importlib import metadata
from typing import Any

import numpy as np
import torch

from stegvox.core.inference import trace
from stegvox.data.clips import PCM
from stegvox.detect.detector import Detector
from stegvox.detect.front_ends import find_front_end
from stegvox.detect.models.network import Network
from stegvox.detect.shape import Shape


def export_detector(network: Network, model: str, training: Mapping[str, Any]) -> Detector:
    """Freeze `network`, which is called `model`. `training` is JSON that says how it was trained."""
    frame = () if network.codec == PCM else (len(network.schema.field_names),)
    example = find_front_end(network.front_end)(np.zeros((2, network.clip_length, *frame), np.int16))
    inputs = {f"input{place}": torch.from_numpy(array) for place, array in enumerate(example)}
    axes = {0: "clips", 1: "frames"} if network.per_frame else {0: "clips"}
    graph = trace(
        copy.deepcopy(network).cpu().eval(), inputs, "evidence", dict.fromkeys([*inputs, "evidence"], axes)
    )
    shape = Shape(
        network.codec,
        network.clip_length,
        network.fields,
        network.front_end,
        network.per_frame,
        network.context_frames,
        network.methods,
        network.channels(),
        model.lower(),
        network.schema.frames_per_second,
    )
    facts = {**training, "stegvox": metadata.version("stegvox")}
    return Detector(network.family or model.lower(), shape, graph, network.weights(), facts)
