"""From a trained network to a `Detector`, which runs without PyTorch."""

import copy
import io
import warnings
from collections.abc import Mapping
from importlib import metadata
from typing import Any

import onnx
import torch

from stegvox.data.clips import G729
from stegvox.detect.detector import Detector, Shape
from stegvox.detect.models.network import Network
from stegvox.g729.frames import FIELD_NAMES


def export_detector(network: Network, model: str, training: Mapping[str, Any]) -> Detector:
    """Freeze `network`, which is called `model`. `training` is JSON that says how it was trained."""
    example = torch.zeros(
        2, network.clip_length, *[len(FIELD_NAMES)] * (network.medium == G729), dtype=torch.int16
    )
    axes = {0: "clips", 1: "frames"} if network.per_frame else {0: "clips"}
    exported = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):  # of the tracer's deprecation; its successor is far slower
        torch.onnx.export(
            copy.deepcopy(network).cpu().eval(),
            (example,),
            exported,  # type: ignore[arg-type]
            input_names=["inputs"],
            output_names=["evidence"],
            dynamic_axes={"inputs": axes, "evidence": axes},
            opset_version=18,
            dynamo=False,
        )
    graph = onnx.load_from_string(exported.getvalue())
    for node in graph.graph.node:
        node.ClearField("doc_string")  # it can hold source paths of the training machine
    shape = Shape(
        network.medium,
        network.clip_length,
        network.fields,
        network.per_frame,
        network.context_frames,
        network.methods,
    )
    facts = {**training, "stegvox": metadata.version("stegvox")}
    return Detector(model.lower(), shape, graph.SerializeToString(), network.weights(), facts)
