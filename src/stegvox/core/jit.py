"""The one way that stegvox compiles a kernel with Numba."""

import functools
import hashlib
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from llvmlite import binding
from numba.core import caching, event, runtime

from stegvox.core.progress import log

Function = TypeVar("Function", bound=Callable[..., Any])

THREADS: int = numba.config.NUMBA_NUM_THREADS  # one for each core that this process may use
_OPTIONS = {"nogil": True, "fastmath": True, "error_model": "numpy"}
_SOURCE_ROOT = Path(__file__).parents[2]
_IMPORT = re.compile(rb"^from (stegvox[.\w]*) import (\([^)]*\)|.*)", re.MULTILINE)


def compiles_for(feature: str) -> bool:
    """Whether kernels are compiled for a processor with this LLVM feature.

    Numba files cached kernels under these features, which NUMBA_CPU_NAME=generic sets apart from the host's.
    """
    features = numba.config.CPU_FEATURES
    return f"+{feature}" in features.split(",") if features is not None else host_has(feature)


def host_has(feature: str) -> bool:
    return bool(binding.get_host_cpu_features().get(feature))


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
        sources = sorted(_with_imports(Path(function.__code__.co_filename)))
        self._cache_file._source_stamp = [_read(source)[0] for source in sources]

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Without first importing all of Numba's compiler, which would be half of a short command's time."""
        runtime.rtsys.initialize(context)
        return self._load_overload(signature, context)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):  # a full disk costs only the next run's time
            super().save_overload(signature, compiled)


@functools.cache
def _with_imports(module: Path) -> set[Path]:
    """A module's file, and those of the package that it imports at its top, however indirectly."""
    found, waiting = set(), [module]
    while waiting:
        if (source := waiting.pop()) not in found:
            found.add(source)
            waiting += _read(source)[1]
    return found


@functools.cache
def _read(source: Path) -> tuple[bytes, list[Path]]:
    """A file's digest, and the files that it draws on: modules, and the table that is named after it."""
    text, paths = source.read_bytes(), [source.with_suffix(".json")]
    for package, names in _IMPORT.findall(text):
        path = _SOURCE_ROOT.joinpath(*package.decode().split("."))
        modules = [path / name for name in re.findall(r"\w+", names.decode())] if path.is_dir() else [path]
        paths += [module.with_suffix(".py") for module in modules]
    return hashlib.sha256(text).digest(), [path for path in paths if path.is_file()]


class _CompilingNotice(event.Listener):  # type: ignore[misc]
    said = False

    def on_start(self, started: Any) -> None:
        if not self.said and started.data["dispatcher"].py_func.__module__.startswith("stegvox."):
            self.said = True
            log.info("Compiling for this machine; later runs skip this.")

    def on_end(self, ended: Any) -> None:
        """Required by Numba's listener interface."""


event.register("numba:compile", _CompilingNotice())
