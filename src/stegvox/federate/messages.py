"""All that passes between the coordinator and a site: a request, and a share or a refusal in reply."""

import hashlib
import json
import re
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from stegvox.core.errors import StegvoxError
from stegvox.federate.errors import RefusalError
from stegvox.federate.plan import Plan
from stegvox.federate.secure.encoding import PAPER_WEIGHTS, STATISTICS, UPDATES, FixedPoint

# A run takes the census in round 0, repeats the next three steps in each round, and ends with the last two.
CENSUS, UPDATE, CENTRE, VALIDATE = "census", "update", "centre", "validate"
CALIBRATE, FINISH = "calibrate", "finish"
# Each step's place in a round, and the later steps' versions of the protocol. Sites' records depend on both.
_PLACES = {CENSUS: 0, UPDATE: 1, CENTRE: 1.5, VALIDATE: 2, CALIBRATE: 3, FINISH: 4}
_VERSIONS = {CENTRE: 2}

Vector = NDArray[np.float32]

_RUN = re.compile(r"[0-9a-z][0-9a-z-]{0,63}")  # it names a folder at each site
_SHARE, _REFUSAL = b"S", b"R"


@dataclass(frozen=True, eq=False)
class Request:
    """One step of a run. Every site gets the same one.

    Attributes:
        weights: the global model.
        samples, proof: the sums of the census.
        result: at the finish, the summed calibration tally and the facts for the model file.
    """

    run: str
    roster: tuple[str, ...]
    plan: Plan
    step: str
    round: int
    weights: Vector
    learning_rate: float
    samples: int
    proof: int
    result: dict[str, Any] = field(default_factory=dict)

    @property
    def position(self) -> tuple[int, float]:
        """It rises with each step of a run."""
        return self.round, _PLACES[self.step]

    @property
    def encoding(self) -> FixedPoint:
        if self.step != UPDATE:
            return STATISTICS
        return PAPER_WEIGHTS if self.plan.precision == "paper" else UPDATES

    @property
    def origin(self) -> NDArray[np.float64]:
        """What an update is measured from. The paper sends whole weights; their changes are far smaller."""
        return self.weights.astype(np.float64) * (self.plan.precision != "paper")

    @cached_property
    def model_hash(self) -> str:
        return hashlib.sha256(self.weights.astype("<f4", copy=False).data).hexdigest()

    @cached_property
    def tag(self) -> bytes:
        """Covers the whole request, so shares add up only if every site was sent the same one."""
        return hashlib.sha256(self._header() + self.model_hash.encode()).digest()

    def to_bytes(self) -> bytes:
        return self._header() + b"\n" + self.weights.astype("<f4", copy=False).tobytes()

    @classmethod
    def from_bytes(cls, message: bytes) -> Self:
        header, _, body = message.partition(b"\n")
        try:
            values = json.loads(header)
            if values.pop("version") not in (1, *_VERSIONS.values()):
                raise RefusalError("it runs another version of stegvox than the coordinator")
            parsed = {
                "plan": Plan(**values["plan"]),
                "roster": tuple(values["roster"]),
                "weights": np.frombuffer(body, "<f4"),
            }
            request = cls(**values | parsed)
            counts = request.round, request.samples, request.proof
            if (
                _RUN.fullmatch(request.run)
                and request.step in _PLACES
                and all(type(count) is int and 0 <= count < 2**63 for count in counts)
                and 0 <= request.learning_rate <= 1
            ):
                return request
        except RefusalError:
            raise
        except (StegvoxError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
            pass
        raise RefusalError("the request is malformed")

    def _header(self) -> bytes:
        values = {item.name: getattr(self, item.name) for item in fields(self) if item.name != "weights"}
        return json.dumps(
            values | {"version": _VERSIONS.get(self.step, 1), "plan": self.plan.to_json()}
        ).encode()


def share_reply(share: bytes) -> bytes:
    return _SHARE + share


def refusal_reply(reason: str) -> bytes:
    return _REFUSAL + reason.encode()


def read_reply(site: str, reply: bytes) -> bytes:
    """The share in a site's reply. A refusal is raised, with the site's name."""
    if reply[:1] == _SHARE:
        return reply[1:]
    reason = "".join(filter(str.isprintable, reply[1:400].decode(errors="replace")))
    raise StegvoxError(f"site {site}: {reason if reply[:1] == _REFUSAL else 'its reply is damaged'}")
