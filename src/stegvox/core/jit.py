"""The one way that stegvox compiles a kernel with Numba."""

import functools
import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import caching, event, runtime

from stegvox.core.progress import log

Function = TypeVar("Function", bound=Callable[..., Any])

THREADS: int = numba.config.NUMBA_NUM_THREADS  # one for each core that this process may use
_OPTIONS = {"nogil": True, "fastmath": True, "error_model": "numpy"}
# Any kernel may use these.
_SHARED_FOLDERS = [Path(__file__).with_name("simd.py"), Path(__file__).parents[1] / "g729"]


def kernel(function: Function) -> Function:
    """Compile `function` on first use and cache it on disk. It releases the GIL, so threads scale."""
    compiled = numba.njit(**_OPTIONS)(function)
    with suppress(RuntimeError):  # neither the install nor the user's cache folder can be written
        compiled._cache = _Cache(function)
    return cast(Function, compiled)


def step(function: Function) -> Function:
    """Compile `function` as a part of other kernels. It cannot allocate arrays or be called from Python.

    That frees it from reference counting, which otherwise dominates loops over short arrays.
    """
    options = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True, "forceinline": True}
    return cast(Function, numba.njit(**options, **_OPTIONS)(function))


class _Cache(caching.FunctionCache):  # type: ignore[misc]
    """Numba's cache watches only a kernel's own file, so an upgrade could leave old steps or tables in it."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        folders = [*_SHARED_FOLDERS, Path(function.__code__.co_filename).parent]
        self._cache_file._source_stamp = [*map(_digest, folders)]

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Without first importing all of Numba's compiler, which would be half of a short command's time."""
        runtime.rtsys.initialize(context)
        return self._load_overload(signature, context)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):  # a full disk costs only the next run's time
            super().save_overload(signature, compiled)


@functools.cache
def _digest(folder: Path) -> bytes:
    sources = sorted([*folder.glob("*.py"), *folder.glob("*.json")]) if folder.is_dir() else [folder]
    return hashlib.sha256(b"".join(map(Path.read_bytes, sources))).digest()


class _CompilingNotice(event.Listener):  # type: ignore[misc]
    said = False

    def on_start(self, started: Any) -> None:
        if not self.said and started.data["dispatcher"].py_func.__module__.startswith("stegvox."):
            self.said = True
            log.info("Compiling for this machine; later runs skip this.")

    def on_end(self, ended: Any) -> None:
        """Required by Numba's listener interface."""


event.register("numba:compile", _CompilingNotice())
