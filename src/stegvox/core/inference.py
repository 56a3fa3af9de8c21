"""The one way that stegvox makes an ONNX graph, and the one way that it opens one."""

import io
import warnings
from typing import Any


def open_session(graph: bytes) -> Any:
    """A quiet session on one CPU thread: the graphs are too small to gain from more."""
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


def trace(module: Any, inputs: dict[str, Any], output: str, free_axes: dict[str, dict[int, str]]) -> bytes:
    """The graph of a PyTorch `module`, traced on example `inputs`."""
    import onnx
    import torch

    exported = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):  # of the tracer's deprecation; its successor is far slower
        torch.onnx.export(
            module,
            tuple(inputs.values()),
            exported,  # type: ignore[arg-type]
            input_names=list(inputs),
            output_names=[output],
            dynamic_axes=free_axes,
            opset_version=18,
            dynamo=False,
        )
    graph = onnx.load_from_string(exported.getvalue())
    for node in graph.graph.node:
        node.ClearField("doc_string")  # it can hold source paths of the training machine
    return bytes(graph.SerializeToString())
