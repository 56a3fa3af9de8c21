"""A model as the numbers that travel: a vector of weights, and at a run's two ends its calibration too."""

import functools
import json
from dataclasses import asdict, replace
from typing import Any

import numpy as np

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


def to_detector(plan: Plan, vector: Vector, facts: dict[str, Any]) -> Detector:
    """Each party builds the model file itself: a graph from the coordinator would be its code."""
    return replace(_exported(plan, vector.tobytes()), training=facts)


@functools.lru_cache(2)
def _exported(plan: Plan, vector: bytes) -> Detector:
    """Tracing is slow, and the sites of a simulation all need the same two models."""
    return export_detector(to_network(plan, np.frombuffer(vector, np.float32)), plan.model, {})


def pack(detector: Detector) -> Arrays:
    """All of a model but its network, as arrays of numbers."""
    fitted = {} if detector.calibration is None else asdict(detector.calibration)
    names = {name: fitted.pop(name).tolist() for name in list(fitted) if fitted[name].dtype.kind == "U"}
    facts = json.dumps({"training": detector.training, "names": names}).encode()
    numbers = {name: np.ascontiguousarray(array) for name, array in fitted.items()}
    return {"facts": np.frombuffer(facts, np.uint8), **prefixed("calibration", numbers)}


def unpack(plan: Plan, packed: Arrays) -> Detector:
    """The inverse of `pack`, once the vector has been added as "weights"."""
    facts = json.loads(packed["facts"].tobytes())
    names = {name: np.array(values, str) for name, values in facts["names"].items()}
    fitted = below("calibration", packed) | names
    detector = to_detector(plan, packed["weights"], facts["training"])
    return replace(detector, calibration=Calibration(**fitted) if fitted else None)


def empty_tally(plan: Plan) -> Tally:
    return Tally.empty(len(find_network(plan.model).channels()), plan.methods)


def length_of_a_second(model: str) -> int:
    """What a network's `clip_length` counts in a second: frames, or samples of PCM."""
    network = find_network(model)
    if network.codec != PCM:
        return network.schema.frames_per_second
    from stegvox.hiding.covers import RATE

    return RATE
