"""From a trained network to a `Detector`, which runs without PyTorch."""

import copy
import dataclasses
import io
import warnings
from collections.abc import Mapping
from importlib import metadata
from typing import Any

import numpy as np
import onnx
import torch

from stegvox.data.clips import G729
from stegvox.detect.detector import Detector, Shape
from stegvox.detect.front_ends import find_front_end
from stegvox.detect.models.network import Network
from stegvox.g729.frames import FIELD_NAMES


def export_detector(network: Network, model: str, training: Mapping[str, Any]) -> Detector:
    """Freeze `network`, which is called `model`. `training` is JSON that says how it was trained."""
    frame = (len(FIELD_NAMES),) if network.medium == G729 else ()
    example = find_front_end(network.front_end)(np.zeros((2, network.clip_length, *frame), np.int16))
    names = [f"input{place}" for place in range(len(example))]
    axes = {0: "clips", 1: "frames"} if network.per_frame else {0: "clips"}
    exported = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):  # of the tracer's deprecation; its successor is far slower
        torch.onnx.export(
            copy.deepcopy(network).cpu().eval(),
            tuple(map(torch.from_numpy, example)),
            exported,  # type: ignore[arg-type]
            input_names=names,
            output_names=["evidence"],
            dynamic_axes=dict.fromkeys([*names, "evidence"], axes),
            opset_version=18,
            dynamo=False,
        )
    graph = onnx.load_from_string(exported.getvalue())
    for node in graph.graph.node:
        node.ClearField("doc_string")  # it can hold source paths of the training machine
    shape = Shape(**{field.name: getattr(network, field.name) for field in dataclasses.fields(Shape)})
    facts = {**training, "stegvox": metadata.version("stegvox")}
    return Detector(model.lower(), shape, graph.SerializeToString(), network.weights(), facts)
