"""A trained detector: its model file, and inference without PyTorch."""

import math
import pkgutil
import threading
from collections.abc import Callable, Sequence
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
from stegvox.core.shipped import ShippedModels
from stegvox.data.clips import COVER, G729, PCM, UNKNOWN_METHOD, Clips
from stegvox.detect.calibration import VERSION_1_METHODS, Calibration, Tally
from stegvox.detect.front_ends import FrontEnd, find_front_end
from stegvox.detect.shape import Shape

FORMAT = Format("model", 2)
SHIPPED = ShippedModels(Path(__file__).with_name("weights"))
DEFAULT_MODELS = {"g729": "codecnet", "g711": "g711net", "pcm": "waveform"}  # by codec
DEFAULT_MODELS |= {f"amr-{mode}": f"amrnet-{mode}" for mode in ("12.2", "wb-12.65", "wb-23.85")}

_RUNNERS = {"codecnet": "stegvox.detect.codecnet_runner", "amrnet": "stegvox.detect.amr_runner"}
_LONG_BATCHES = 40
_BATCH_VALUES = 30_000  # of input; larger batches leave the processor's cache
_FOUND_SECONDS, _FOUND_SURPRISE = 10, -math.log(0.01)
Evidence = NDArray[np.float32]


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
        runner: Callable[..., Evidence] | None = None
        if module := _RUNNERS.get(self.model):
            runner = pkgutil.resolve_name(module).accelerated(self.shape, self.weights)
        return runner or open_graph(self.graph)

    @cached_property
    def _front_end(self) -> FrontEnd:
        return find_front_end(self.shape.front_end)

    @property
    def shortest_run(self) -> int:
        """The fewest frames between two gaps that it can judge."""
        if not self.shape.per_frame:
            return self.shape.clip_length
        # Only pretraining meets packet loss. To other models, scraps of a few frames look like hidden data.
        met_loss = (
            self.training.get("how") == "pretrain" or self.shape.network == "codecnet-2"
        )  # rehearses it
        return 1 if met_loss else 2 * self.shape.context_frames

    def evidence(self, inputs: NDArray[np.int16]) -> Evidence:
        """(clips, steps, channels) for one or more clips, as `Clips.inputs` holds them."""
        batch = max(_BATCH_VALUES // math.prod(inputs.shape[1:]), 1)
        batches = [inputs[at : at + batch] for at in range(0, len(inputs), batch)]
        if not batches:
            return np.zeros((0, 1, self.shape.channels), np.float32)
        # In a scan each core has a stream of its own, and more threads would only contend.
        has_cores = threading.current_thread() is threading.main_thread() or len(batches) > _LONG_BATCHES
        if min(len(batches), THREADS) == 1 or not has_cores:
            return np.concatenate([self._run(one) for one in batches])
        with ThreadPoolExecutor(THREADS) as pool:
            return np.concatenate(list(pool.map(self._run, batches)))

    def _run(self, inputs: NDArray[np.int16]) -> Evidence:
        return self._network(*self._front_end(inputs))

    def log_odds(self, inputs: NDArray[np.int16]) -> Evidence:
        """For each clip, how much likelier stego is than cover."""
        means, calibration = self.evidence(inputs).mean(axis=1), self.calibration
        if calibration is not None and len(calibration.even_odds):
            seconds, offsets = calibration.even_odds.T
            offset = np.interp(
                np.log(inputs.shape[1] / self.shape.frames_per_second), np.log(seconds), offsets
            )
            means += (np.log(calibration.shares) - offset).astype(np.float32)
        log_odds: Evidence = np.logaddexp.reduce(means, axis=1)
        return log_odds

    def tally(self, clips: Clips, methods: Sequence[str]) -> NDArray[np.float64]:
        """The counts and sums from which `calibrated` works. Sites' tallies of the same `methods` add up."""
        tally = Tally.empty(self.shape.channels, methods)
        seconds = 1.0 if clips.codec == PCM else clips.clip_length / self.shape.frames_per_second
        tally.add_clips(clips, self.evidence(clips.inputs).mean(axis=1), seconds)
        return tally.vector

    def calibrated(self, tally: NDArray[np.float64], methods: Sequence[str]) -> Self:
        calibration = Calibration.fit(Tally(tally, self.shape.channels, methods))
        return replace(
            self, calibration=replace(calibration, shares=_shares(self.shape, calibration.methods))
        )

    def calibrated_on(self, clips: Clips) -> Self:
        methods = sorted(set(clips.methods) - {COVER, UNKNOWN_METHOD})
        return self.calibrated(self.tally(clips, methods), methods)

    @property
    def finds(self) -> tuple[str, ...]:
        """The methods among `lessons`."""
        watched = set(self.shape.channel_names) - set(self.shape.methods)
        return tuple(lesson for lesson in self.lessons if lesson not in watched)

    @property
    def lessons(self) -> tuple[str, ...]:
        """The kinds of stego whose typical stream of 10 s it flags, at the highest rate that was measured."""
        if (calibration := self.calibration) is None:
            return ()
        surprises = calibration.surprise(calibration.median[-1] + calibration.shifts, _FOUND_SECONDS)
        tested = calibration.responsive_channels
        found = (surprises[:, tested] + np.log(calibration.shares[tested])).max(axis=1) > _FOUND_SURPRISE
        return tuple(
            name for name in dict.fromkeys(calibration.methods[found].tolist()) if name != UNKNOWN_METHOD
        )

    def require_calibration(self) -> Calibration:
        if self.calibration is None:
            raise StegvoxError(f"this {self.model} model has no calibration, so it cannot give a verdict")
        return self.calibration

    def save(self, path: PathLike, *, force: bool = False) -> None:
        arrays: Arrays = {"graph": np.frombuffer(self.graph, np.uint8), **prefixed("weights", self.weights)}
        facts = {"model": self.model, "shape": asdict(self.shape), "training": self.training}
        if self.calibration is not None:
            fitted = asdict(self.calibration)
            facts["calibrated_methods"] = fitted.pop("methods").tolist()
            arrays |= prefixed("calibration", fitted)
        FORMAT.write(path, arrays, facts, force=force)


def _shares(shape: Shape, methods: NDArray[np.str_]) -> NDArray[np.float64]:
    """Only the channels that met stego in calibration are tested: the others were never trained to fire."""
    met = {method if method in shape.channel_names else UNKNOWN_METHOD for method in methods}
    weights = np.array([channel.weight * (channel.name in met or not met) for channel in shape.outputs])
    return np.asarray(weights / weights.sum())


def _stored_calibration(arrays: Arrays, facts: dict[str, Any], shape: Shape) -> Calibration | None:
    if not (fitted := below("calibration", arrays)):
        return None
    if "calibrated_methods" in facts:
        return Calibration(methods=np.array(facts["calibrated_methods"], str), **fitted)
    numbered = VERSION_1_METHODS[shape.codec]
    fitted["methods"] = np.array([*numbered, UNKNOWN_METHOD])[fitted["methods"]]
    # A plug-in's own methods all went under one number, so any of its channels may have been trained.
    met = fitted["methods"] if set(shape.methods) <= set(numbered) else np.array([], str)
    return Calibration(shares=_shares(shape, met), **fitted)


def open_graph(graph: bytes) -> Callable[..., Evidence]:
    session = open_session(graph)
    return lambda *arrays: session.run(None, {f"input{place}": one for place, one in enumerate(arrays)})[0]


def shipped_path(model: str) -> Path:
    return SHIPPED.path(model)


def load_detector(path: PathLike, *, model: str | None = None) -> Detector:
    """Read a model file, or a shipped model by name. It must be a `model`, if given."""
    path = SHIPPED.find(path)
    with FORMAT.read(path) as (arrays, facts):
        shape = Shape.from_json(facts["shape"], facts["model"])
        detector = Detector(
            facts["model"],
            shape,
            arrays["graph"].tobytes(),
            below("weights", arrays),
            facts["training"],
            _stored_calibration(arrays, facts, shape),
        )
        try:
            detector._network  # noqa: B018  a network that cannot load is damage too
        except Exception as error:  # ONNX Runtime's errors share no base class
            raise ValueError("the network does not load") from error
    if model is not None and model.lower() not in (detector.model, detector.shape.network):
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
