"""The analysers that `scan` runs. Each module or package here offers its own through `analysers(model)`."""

import importlib
import pkgutil

from stegvox.detect.detector import Detector
from stegvox.scanning.analyser import Analyser


def all_analysers(model: Detector | None = None) -> list[Analyser]:
    """`model` replaces the shipped detector of its own codec."""
    modules = (
        importlib.import_module(f"{__name__}.{found.name}") for found in pkgutil.iter_modules(__path__)
    )
    return [analyser for module in modules for analyser in module.analysers(model)]
