"""A trained detector: its model file, and inference without PyTorch."""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from stegvox.core.archive import Arrays, Format, below, prefixed
from stegvox.core.errors import StegvoxError
from stegvox.core.files import PathLike
from stegvox.core.inference import open_session
from stegvox.core.jit import THREADS
from stegvox.data.clips import G729, Clips
from stegvox.detect.calibration import Calibration, Tally
from stegvox.detect.front_ends import FrontEnd, find_front_end

FORMAT = Format("model", 2)
SHIPPED = ("codecnet", "waveform")

_BATCH_VALUES = 30_000  # of input; larger batches leave the processor's cache
Evidence = NDArray[np.float32]


@dataclass(frozen=True)
class Shape:
    """What a network reads and gives. See `Network` for each name."""

    codec: str
    clip_length: int
    fields: tuple[str, ...]
    front_end: str
    per_frame: bool
    context_frames: int
    methods: tuple[str, ...]

    @property
    def channels(self) -> int:
        return len(self.methods) + 1


@dataclass(frozen=True, eq=False)
class Detector:
    """The contents of a model file.

    Attributes:
        model: the network's name.
        graph: the network as ONNX, so that the file runs whatever becomes of the network's source.
        weights: the same weights by name, to train further from.
        training: how it was trained, as JSON.
        calibration: what its evidence looks like on clean streams and on each method.
    """

    model: str
    shape: Shape
    graph: bytes = field(repr=False)
    weights: Arrays = field(repr=False)
    training: dict[str, Any]
    calibration: Calibration | None = field(default=None, repr=False)

    @cached_property
    def _network(self) -> Callable[..., Evidence]:
        if self.model == "codecnet":
            from stegvox.detect.codecnet_runner import CodecNetRunner

            return CodecNetRunner(self.weights)
        return open_graph(self.graph)

    @cached_property
    def _front_end(self) -> FrontEnd:
        return find_front_end(self.shape.front_end)

    @property
    def shortest_run(self) -> int:
        """The fewest frames between two gaps that it can judge."""
        if not self.shape.per_frame:
            return self.shape.clip_length
        # Only pretraining meets packet loss. To other models, scraps of a few frames look like hidden data.
        return 1 if self.training.get("how") == "pretrain" else 2 * self.shape.context_frames

    def evidence(self, inputs: NDArray[np.int16]) -> Evidence:
        """(clips, steps, channels) for one or more clips, as `Clips.inputs` holds them."""
        batch = max(_BATCH_VALUES // math.prod(inputs.shape[1:]), 1)
        batches = [inputs[at : at + batch] for at in range(0, len(inputs), batch)]
        if not batches:
            return np.zeros((0, 1, self.shape.channels), np.float32)
        if min(len(batches), THREADS) == 1:
            return np.concatenate([self._run(one) for one in batches])
        with ThreadPoolExecutor(THREADS) as pool:
            return np.concatenate(list(pool.map(self._run, batches)))

    def _run(self, inputs: NDArray[np.int16]) -> Evidence:
        return self._network(*self._front_end(inputs))

    def log_odds(self, inputs: NDArray[np.int16]) -> Evidence:
        """For each clip, how much likelier stego is than cover."""
        log_odds: Evidence = np.logaddexp.reduce(self.evidence(inputs).mean(axis=1), axis=1)
        return log_odds

    def tally(self, clips: Clips) -> NDArray[np.float64]:
        """The counts and sums from which `calibrated` works. Several sites' tallies add up."""
        tally = Tally.empty(self.shape.channels)
        tally.add_clips(clips, self.evidence(clips.inputs).mean(axis=1))
        return tally.vector

    def calibrated(self, tally: NDArray[np.float64]) -> Self:
        return replace(self, calibration=Calibration.fit(Tally(tally, self.shape.channels)))

    def require_calibration(self) -> Calibration:
        if self.calibration is None:
            raise StegvoxError(f"this {self.model} model has no calibration, so it cannot give a verdict")
        return self.calibration

    def save(self, path: PathLike, *, force: bool = False) -> None:
        arrays: Arrays = {"graph": np.frombuffer(self.graph, np.uint8), **prefixed("weights", self.weights)}
        if self.calibration is not None:
            arrays |= prefixed("calibration", asdict(self.calibration))
        facts = {"model": self.model, "shape": asdict(self.shape), "training": self.training}
        FORMAT.write(path, arrays, facts, force=force)


def open_graph(graph: bytes) -> Callable[..., Evidence]:
    session = open_session(graph)
    return lambda *arrays: session.run(None, {f"input{place}": one for place, one in enumerate(arrays)})[0]


def shipped_path(model: str) -> Path:
    return Path(__file__).with_name("weights") / f"{model}.safetensors"


def load_detector(path: PathLike, *, model: str | None = None) -> Detector:
    """Read a model file, or the shipped weights of a network in `SHIPPED`. It must be a `model`, if given."""
    if str(path) in SHIPPED and not Path(path).exists():
        path = shipped_path(str(path))
    with FORMAT.read(path) as (arrays, facts):
        if "medium" in facts["shape"]:  # version 1
            facts["shape"]["codec"] = facts["shape"].pop("medium")
        shape = Shape(**facts["shape"])
        shape = replace(shape, fields=tuple(shape.fields), methods=tuple(shape.methods))
        fitted = below("calibration", arrays)
        detector = Detector(
            facts["model"],
            shape,
            arrays["graph"].tobytes(),
            below("weights", arrays),
            facts["training"],
            Calibration(**fitted) if fitted else None,
        )
        try:
            detector._network  # noqa: B018  a network that cannot load is damage too
        except Exception as error:  # ONNX Runtime's errors share no base class
            raise ValueError("the network does not load") from error
    if model is not None and detector.model != model.lower():
        raise StegvoxError(f"{path}: is a {detector.model} model, not {model}")
    return detector


def as_detector(model: PathLike | Detector) -> Detector:
    return model if isinstance(model, Detector) else load_detector(model)


def check_clips(clips: Clips, name: object, model: str, *, codec: str, fields: tuple[str, ...]) -> None:
    """Refuse a data set, called `name` in the error, that `model` cannot read."""
    if clips.codec != codec:
        raise StegvoxError(f"{name}: holds {clips.codec} clips, but {model} reads {codec}")
    if codec == G729 and (missing := [field for field in fields if field not in clips.known_fields]):
        raise StegvoxError(
            f"{name}: {model} needs {','.join(missing)}, but it holds only {','.join(clips.known_fields)}"
        )
