"""A model as the numbers that travel: a vector of weights, and for a starting model its calibration too."""

import functools
import json
from dataclasses import asdict, replace
from importlib import metadata
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stegvox.core.archive import Arrays, below, prefixed
from stegvox.data.clips import PCM
from stegvox.detect.calibration import Calibration, Tally
from stegvox.detect.detector import Detector
from stegvox.detect.export import export_detector
from stegvox.detect.models.network import Network, build_network, find_network
from stegvox.federate.errors import RefusalError
from stegvox.federate.messages import Vector
from stegvox.federate.plan import Plan


def to_vector(network: Network) -> Vector:
    return np.concatenate([weight.ravel() for weight in network.weights().values()])


def to_network(plan: Plan, vector: Vector) -> Network:
    network = build_network(plan.model, plan.clip_length, seed=plan.seed)
    own = network.weights()
    ends = np.cumsum([weight.size for weight in own.values()])
    if ends[-1] != len(vector):
        raise RefusalError(f"the global model is not the {plan.model} of this version of stegvox")
    parts = zip(own.items(), np.split(vector, ends[:-1]), strict=True)
    network.load_weights({name: part.reshape(weight.shape) for (name, weight), part in parts})
    return network


def to_detector(plan: Plan, vector: Vector, facts: dict[str, Any], tally: NDArray[np.float64]) -> Detector:
    """Each party builds the model file itself: a graph from the coordinator would be its code.

    With an empty `tally`, the model has no calibration.
    """
    detector = replace(
        _exported(plan, vector.tobytes()), training=facts | {"stegvox": metadata.version("stegvox")}
    )
    return detector.calibrated(tally, plan.methods) if len(tally) else detector


@functools.lru_cache(2)
def _exported(plan: Plan, vector: bytes) -> Detector:
    """Tracing is slow, and the sites of a simulation all need the same two models."""
    return export_detector(to_network(plan, np.frombuffer(vector, np.float32)), plan.model, {})


def pack_start(start: Detector, vector: Vector) -> Arrays:
    """A starting model, whose weights are `vector`, as arrays of numbers."""
    fitted = {} if start.calibration is None else asdict(start.calibration)
    names = {name: fitted.pop(name).tolist() for name in list(fitted) if fitted[name].dtype.kind == "U"}
    facts = json.dumps({"training": start.training, "names": names}).encode()
    numbers = {name: np.ascontiguousarray(array) for name, array in fitted.items()}
    return {"weights": vector, "facts": np.frombuffer(facts, np.uint8), **prefixed("calibration", numbers)}


def unpack_start(plan: Plan, packed: Arrays) -> Detector:
    facts = json.loads(packed["facts"].tobytes())
    fitted = below("calibration", packed) | {
        key: np.array(names, str) for key, names in facts["names"].items()
    }
    detector = _exported(plan, packed["weights"].tobytes())
    return replace(
        detector, training=facts["training"], calibration=Calibration(**fitted) if fitted else None
    )


def empty_tally(plan: Plan) -> Tally:
    return Tally.empty(len(find_network(plan.model).channels()), plan.methods)


def length_of_a_second(model: str) -> int:
    """What a network's `clip_length` counts in a second: frames, or samples of PCM."""
    network = find_network(model)
    if network.codec != PCM:
        return network.schema.frames_per_second
    from stegvox.hiding.covers import RATE

    return RATE
