"""Hidden data in speech: make it, find it, and learn to find it together."""

import importlib
import sys
from types import ModuleType
from typing import Any

# Loaded on first use, so that importing stegvox costs neither Numba nor PyTorch.
_PUBLIC = {
    "StegvoxError": "errors",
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
