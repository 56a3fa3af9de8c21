"""The container of every stored format: a safetensors file whose header names the format and its version."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy
from numpy.typing import NDArray

from stegvox.core.errors import StegvoxError
from stegvox.core.files import PathLike, write_bytes

Arrays = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Format:
    """One kind of stored file, at the version that this release writes."""

    name: str
    version: int

    def write(self, path: PathLike, arrays: Arrays, facts: Mapping[str, Any], *, force: bool) -> None:
        """Write arrays and JSON `facts` atomically."""
        header = {"stegvox": json.dumps({"format": self.name, "version": self.version, **facts})}
        contiguous = {name: np.require(array, requirements="C") for name, array in arrays.items()}
        write_bytes(path, safetensors.numpy.save(contiguous, header), force=force)

    @contextmanager
    def read(self, path: PathLike) -> Iterator[tuple[Arrays, dict[str, Any]]]:
        """Yield the arrays and facts. Whatever the block finds missing or malformed is reported as damage."""
        Path(path).open("rb").close()  # for the operating system's own error, which names the file
        try:
            with safetensors.safe_open(path, "np") as file:
                facts = json.loads((file.metadata() or {})["stegvox"])
                if facts.pop("format") != self.name:
                    raise StegvoxError(f"{path}: is a stegvox file, but not a {self.name}")
                if (version := facts.pop("version")) > self.version:
                    raise StegvoxError(f"{path}: is a {self.name} of version {version}; upgrade stegvox")
                arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            yield arrays, facts
        except (safetensors.SafetensorError, LookupError, TypeError, ValueError, AttributeError) as error:
            raise StegvoxError(f"{path}: is not a stegvox {self.name}, or is damaged") from error


def prefixed(prefix: str, arrays: Arrays) -> Arrays:
    return {f"{prefix}/{name}": array for name, array in arrays.items()}


def below(prefix: str, arrays: Arrays, separator: str = "/") -> Arrays:
    """The inverse of `prefixed`."""
    start = prefix + separator
    return {name.removeprefix(start): array for name, array in arrays.items() if name.startswith(start)}
