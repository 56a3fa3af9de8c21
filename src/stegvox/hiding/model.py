"""Model files: a card, and the sender's and the receiver's ONNX graphs, in one safetensors file."""

import zlib
from dataclasses import asdict, dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np

from stegvox.core.archive import Format
from stegvox.core.audio import Samples
from stegvox.core.errors import StegvoxError
from stegvox.core.files import PathLike, check_output
from stegvox.core.inference import open_session
from stegvox.core.shipped import ShippedModels

FORMAT = Format("hiding model", 1)
_SHIPPED = ShippedModels(Path(__file__).with_name("weights"))

HalfName = Literal["sender", "receiver"]


@dataclass(frozen=True)
class Card:
    design: str
    identity: int  # written into every carrier, so that `reveal` knows which weights made it
    compensation: float
    training: dict[str, Any]


class Network:
    """One ONNX graph. Inputs and the output are (frames, channels)."""

    def __init__(self, graph: bytes, source: str) -> None:
        try:
            self._session = open_session(graph)
        except Exception as error:  # ONNX Runtime's errors share no narrower base
            raise StegvoxError(f"{source}: ONNX Runtime cannot load this model; upgrade it") from error

    def __call__(self, **inputs: Samples) -> Samples:
        batch = {name: value if name == "mixing" else value[None] for name, value in inputs.items()}
        output: Samples = self._session.run(None, batch)[0][0]
        return output


@dataclass(frozen=True)
class Hider:
    """A model, or one half of it. One whose design needs no networks has no graphs."""

    name: str
    card: Card
    graphs: dict[str, bytes]

    @cached_property
    def sender(self) -> Network:
        return self._network("sender")

    @cached_property
    def receiver(self) -> Network:
        return self._network("receiver")

    def has(self, half: HalfName) -> bool:
        return half in self.graphs or not self.graphs

    def require(self, half: HalfName) -> None:
        if not self.has(half):
            raise StegvoxError(f"{self.name}: lacks the {half}'s half; use that half or the whole model")

    def _network(self, half: HalfName) -> Network:
        self.require(half)
        return Network(self.graphs[half], self.name)

    def save(self, path: PathLike, *, force: bool = False) -> None:
        arrays = {half: np.frombuffer(graph, np.uint8) for half, graph in self.graphs.items()}
        checksums = {half: zlib.crc32(graph) for half, graph in self.graphs.items()}
        FORMAT.write(path, arrays, {"card": asdict(self.card), "checksums": checksums}, force=force)


def load_hider(model: PathLike | Hider) -> Hider:
    """Load `faint`, `clear`, `robust`, `paper` or a model file."""
    if isinstance(model, Hider):
        return model
    if isinstance(model, str) and model.lower() in _SHIPPED.names:
        return _shipped(model.lower())
    return _read(_SHIPPED.find(model), str(model))


def shipped_hider(identity: int) -> Hider | None:
    """The shipped model that writes this identity into its carriers, if any does."""
    return next((hider for hider in map(_shipped, _SHIPPED.names) if hider.card.identity == identity), None)


def model_files(model: PathLike | Hider | None) -> list[Path]:
    """The file that `model` names, if any, for the list of a command's inputs."""
    return [] if model is None else [Path(model.name if isinstance(model, Hider) else model)]


def export_hider(model: PathLike, out: PathLike, *, half: HalfName, force: bool = False) -> None:
    """Write only the sender's or only the receiver's half of `model`."""
    check_output(out, force=force, inputs=model_files(model))
    hider = load_hider(model)
    if not hider.graphs:
        raise StegvoxError(f"{hider.name}: has no networks, so it has no halves; every stegvox can use it")
    hider.require(half)
    Hider(str(out), hider.card, {half: hider.graphs[half]}).save(out, force=force)


@cache
def _shipped(name: str) -> Hider:
    return _read(_SHIPPED.path(name), name)


def _read(path: Path, name: str) -> Hider:
    with FORMAT.read(path) as (arrays, facts):
        card, graphs = Card(**facts["card"]), {half: array.tobytes() for half, array in arrays.items()}
        if facts["checksums"] != {half: zlib.crc32(graph) for half, graph in graphs.items()}:
            raise ValueError("a graph was changed")
        if not 0.5 < card.compensation <= 1.5 or bool(graphs) != bool(card.training):
            raise ValueError("the card is not sound")
        return Hider(name, card, graphs)
