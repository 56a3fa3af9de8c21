"""The one way that stegvox compiles a kernel with Numba."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event

from stegvox.progress import log

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {"nogil": True, "fastmath": True, "error_model": "numpy"}


def kernel(function: Function) -> Function:
    """Compile `function` on first use and cache it on disk. It releases the GIL, so threads scale.

    The cache watches only the file that defines a kernel: after changing a `step` in another file, delete
    the callers' `__pycache__`.
    """
    return cast(Function, numba.njit(cache=True, **_OPTIONS)(function))


def step(function: Function) -> Function:
    """Compile `function` as a part of other kernels. It cannot allocate arrays or be called from Python.

    That frees it from reference counting, which otherwise dominates loops over short arrays.
    """
    options = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True, "forceinline": True}
    return cast(Function, numba.njit(**options, **_OPTIONS)(function))


class _CompilingNotice(event.Listener):  # type: ignore[misc]
    said = False

    def on_start(self, started: Any) -> None:
        if not self.said and started.data["dispatcher"].py_func.__module__.startswith("stegvox."):
            self.said = True
            log.info("Compiling for this machine; later runs skip this.")

    def on_end(self, ended: Any) -> None:
        """Required by Numba's listener interface."""


event.register("numba:compile", _CompilingNotice())
