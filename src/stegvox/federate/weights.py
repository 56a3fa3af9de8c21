"""A network's weights as the one vector that a federation averages."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from stegvox.detect.detector import Detector
from stegvox.detect.export import export_detector
from stegvox.detect.models.network import Network, build_network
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
    """Each party builds the model file itself: a graph from the coordinator would be its code."""
    return export_detector(to_network(plan, vector), plan.model, facts).calibrated(tally)
