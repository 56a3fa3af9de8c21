"""Hidden data in speech: make it, find it, and learn to find it together."""

import importlib
import sys
from types import ModuleType
from typing import Any

# Loaded on first use, so that importing stegvox costs neither Numba nor PyTorch.
_PUBLIC = {
    "NothingFoundError": "errors",
    "StegvoxError": "errors",
    "Stream": "g729.frames",
    "read_stream": "streams.reader",
    "read_streams": "streams.reader",
    "write_stream": "streams.writer",
    "decode": "g729.decoder",
    "decode_file": "streams.playback",
    "format_codewords": "streams.codewords",
    "encode": "embed.payload",
    "embed": "embed.payload",
    "extract": "embed.payload",
    "Clips": "data.clips",
    "build_dataset": "data.build",
    "import_dataset": "data.build",
    "load_dataset": "data.clips",
    "save_dataset": "data.clips",
    "Detector": "detect.detector",
    "load_detector": "detect.detector",
    "train": "detect.training",
    "pretrain": "detect.pretraining",
    "evaluate": "detect.metrics",
    "ScanResult": "scan.result",
    "scan": "scan.scanner",
    "calibrate": "scan.site",
    "write_report": "scan.report",
    "simulate": "federate.simulation",
    "provision": "federate.provision",
    "serve": "federate.serving",
    "join": "federate.joining",
    "compare": "study.comparison",
    "study_fedspy": "study.fedspy.study",
    "demo": "study.demo",
    "hide": "hide.sender",
    "reveal": "hide.receiver",
    "load_hider": "hide.model",
    "export_hider": "hide.model",
    "train_hider": "hide.train.run",
    "build_pcm_dataset": "hide.dataset",
    "study_hiding": "study.hiding",
}
__all__ = list(_PUBLIC)


def __getattr__(name: str) -> Any:
    if name not in _PUBLIC:
        raise AttributeError(f"module 'stegvox' has no attribute {name!r}")
    return getattr(importlib.import_module(f"stegvox.{_PUBLIC[name]}"), name)


def __dir__() -> list[str]:
    return __all__


class _Package(ModuleType):
    def __setattr__(self, name: str, value: object) -> None:
        # Importing the package `stegvox.scan` must not hide the function `stegvox.scan`.
        if not (name in _PUBLIC and isinstance(value, ModuleType)):
            super().__setattr__(name, value)


sys.modules[__name__].__class__ = _Package
