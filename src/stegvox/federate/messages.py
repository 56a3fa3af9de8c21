"""All that passes between the coordinator and a site: a request, a reply, and a site's standing notice."""

import hashlib
import json
import re
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, Self

import numpy as np
import safetensors
import safetensors.numpy
from numpy.typing import NDArray

from stegvox.core.archive import Arrays
from stegvox.core.errors import StegvoxError
from stegvox.federate.errors import RefusalError
from stegvox.federate.plan import Plan
from stegvox.federate.roster import Group

VERSION = 3
CENSUS, UPDATE, CENTRE, VALIDATE, FINISH = STEP_NAMES = "census", "update", "centre", "validate", "finish"

Vector = NDArray[np.float32]

_RUN = re.compile(r"[0-9a-z][0-9a-z-]{0,63}")  # it names a folder at each site
_MALFORMED = (StegvoxError, ValueError, LookupError, TypeError, AttributeError, RecursionError)
_MAX_HEADER_BYTES = 2**15  # of a reply or a notice


@dataclass(frozen=True, eq=False)
class Request:
    """One step of a run. Every site gets the same one.

    Attributes:
        sequence: it rises with each step of a run.
        excluded: the sites that are left out of their groups' sums.
        weights: the global model.
        facts, arrays: what else the step needs.
    """

    run: str
    sequence: int
    groups: tuple[Group, ...]
    excluded: tuple[str, ...]
    plan: Plan
    step: str
    round: int
    weights: Vector
    facts: dict[str, Any] = field(default_factory=dict)
    arrays: Arrays = field(default_factory=dict)

    @cached_property
    def model_hash(self) -> str:
        return hashlib.sha256(self.weights.astype("<f4", copy=False).data).hexdigest()

    @cached_property
    def tag(self) -> bytes:
        """Covers the whole request, so shares add up only if every site was sent the same one."""
        return hashlib.sha256(self.to_bytes()).digest()

    def to_bytes(self) -> bytes:
        values = {item.name: getattr(self, item.name) for item in fields(self)}
        arrays = values.pop("arrays") | {"weights": values.pop("weights")}
        header = json.dumps(values | {"version": VERSION, "plan": self.plan.to_json()})
        return header.encode() + b"\n" + safetensors.numpy.save(arrays)

    @classmethod
    def from_bytes(cls, message: bytes) -> Self:
        header, _, body = message.partition(b"\n")
        try:
            values = json.loads(header)
            if values.pop("version") != VERSION:
                raise RefusalError("it runs another version of stegvox than the coordinator")
            arrays = safetensors.numpy.load(body)
            parsed = {
                "plan": Plan.from_json(values["plan"]),
                "groups": tuple(map(tuple, values["groups"])),
                "excluded": tuple(map(str, values["excluded"])),
                "weights": arrays.pop("weights").astype(np.float32, copy=False).ravel(),
                "facts": {**values["facts"]},
                "arrays": arrays,
            }
            request = cls(**values | parsed)
            counts = request.round, request.sequence
            if (
                _RUN.fullmatch(request.run)
                and request.step in STEP_NAMES
                and all(type(count) is int and 0 <= count < 2**31 for count in counts)
            ):
                return request
        except RefusalError:
            raise
        except (*_MALFORMED, safetensors.SafetensorError):
            pass
        raise RefusalError("the request is malformed")


@dataclass(frozen=True)
class Reply:
    """A site's encrypted `share`, if it is in the sum, and its open `vote`; or why there is neither."""

    share: bytes = b""
    vote: bool | None = None
    refusal: str | None = None

    def to_bytes(self) -> bytes:
        return json.dumps({"vote": self.vote, "refusal": self.refusal}).encode() + b"\n" + self.share

    @classmethod
    def from_bytes(cls, message: bytes) -> Self:
        header, _, share = message.partition(b"\n")
        try:
            values = json.loads(header[:_MAX_HEADER_BYTES])
            if values["refusal"] is not None:
                return cls(refusal="".join(filter(str.isprintable, values["refusal"][:400])) or "it refused")
            return cls(share, None if values["vote"] is None else bool(values["vote"]))
        except _MALFORMED:
            return cls(refusal="its reply is damaged")


def write_notice(consents: list[str]) -> bytes:
    """`consents` names the sites that this one's operator agrees to go on without."""
    return json.dumps({"consents": consents}).encode()


def read_notice(notice: bytes) -> list[str]:
    try:
        return [str(site) for site in json.loads(notice[:_MAX_HEADER_BYTES])["consents"]]
    except _MALFORMED:
        return []
