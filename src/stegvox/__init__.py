"""Hidden data in speech: make it, find it, and learn to find it together."""

import importlib
from typing import Any

# Loaded on first use, so that importing stegvox costs neither Numba nor PyTorch.
_PUBLIC = {
    "NothingFoundError": "core.errors",
    "StegvoxError": "core.errors",
    "Stream": "g729.frames",
    "Track": "streams.track",
    "Census": "capture.census",
    "read_stream": "streams.reader",
    "read_streams": "streams.reader",
    "write_stream": "streams.writer",
    "decode": "g729.decoder",
    "decode_file": "streams.playback",
    "format_codewords": "streams.codewords",
    "encode": "embedding.messaging",
    "encode_amr": "embedding.messaging",
    "embed": "embedding.messaging",
    "embed_file": "embedding.messaging",
    "PcmAudio": "embedding.pcm.methods",
    "extract": "embedding.messaging",
    "Clips": "data.clips",
    "build_dataset": "data.build",
    "import_dataset": "data.build",
    "load_dataset": "data.clips",
    "save_dataset": "data.clips",
    "Detector": "detect.detector",
    "load_detector": "detect.detector",
    "train": "detect.training",
    "pretrain": "detect.pretraining",
    "pretrain_g711": "detect.g711_pretraining",
    "pretrain_amr": "detect.amr_pretraining",
    "evaluate": "detect.metrics",
    "ScanResult": "scanning.result",
    "scan": "scanning.scanner",
    "export": "scanning.export",
    "calibrate": "scanning.calibrating",
    "write_report": "scanning.report",
    "simulate": "federate.simulation",
    "provision": "federate.provision",
    "serve": "federate.serving",
    "join": "federate.joining",
    "compare": "study.comparison",
    "study_fedspy": "study.fedspy.study",
    "demo": "study.demo",
    "hide": "hiding.sender",
    "reveal": "hiding.receiver",
    "load_hider": "hiding.model",
    "export_hider": "hiding.model",
    "train_hider": "hiding.train.run",
    "build_pcm_dataset": "hiding.dataset",
    "study_hiding": "study.hiding",
}
__all__ = list(_PUBLIC)


def __getattr__(name: str) -> Any:
    if name not in _PUBLIC:
        raise AttributeError(f"module 'stegvox' has no attribute {name!r}")
    return getattr(importlib.import_module(f"stegvox.{_PUBLIC[name]}"), name)


def __dir__() -> list[str]:
    return __all__
