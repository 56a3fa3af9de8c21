"""The one way that stegvox opens an ONNX graph."""

from typing import Any


def open_session(graph: bytes) -> Any:
    """A quiet session on one CPU thread: the graphs are too small to gain from more."""
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
