"""Reading what release 0.2.0 stored of a run. The protocol itself knows nothing of earlier versions."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from stegvox.core.archive import Arrays, below, prefixed
from stegvox.core.checkpoint import fingerprint
from stegvox.federate.messages import CENSUS, FINISH
from stegvox.federate.plan import Plan

_PLAN_FIELDS = (
    "model",
    "clip_length",
    "rounds",
    "local_epochs",
    "momentum",
    "seed",
    "frame_labels",
    "precision",
)


def upgrade_checkpoint(arrays: Arrays, facts: dict[str, Any]) -> tuple[Arrays, dict[str, Any]]:
    """A run of version 1 or 2 goes on with a census, and repeats the round that it was in.

    Its tags all differ from those of the old protocol, so none is used twice.
    """
    if "sequence" in facts:
        return arrays, facts
    from stegvox.detect.calibration import VERSION_1_METHODS
    from stegvox.detect.models.network import find_network

    plan, step = facts["plan"], facts["step"]
    is_calibrated = step in (FINISH, "done")
    arrays = arrays | {"kept": arrays["weights"], "tally": arrays["tally"] if is_calibrated else np.zeros(0)}
    return arrays | {"start_tally": np.zeros(0)}, {
        "id": facts["id"],
        "plan": plan | {"methods": VERSION_1_METHODS[find_network(plan["model"]).codec]},
        "schedule": facts["schedule"],
        "step": step if is_calibrated else CENSUS,
        "round": facts["round"],
        "objectors": [[] for _ in facts["schedule"]["losses"]],
        "facts": facts["facts"] | {"training_clips": facts["samples"]},
    }


def upgrade_record(
    arrays: Arrays, facts: dict[str, Any], data: str, plan: Plan
) -> tuple[Arrays, dict[str, Any]]:
    """A site's record of version 1 comes before every step of today's protocol, and keeps Adam's moments."""
    if "sequence" in facts:
        return arrays, facts
    old_plan = {name: getattr(plan, name) for name in _PLAN_FIELDS} | (
        {} if plan.centring else {"centring": False}
    )
    is_unchanged = facts["terms"] == fingerprint([], data, old_plan)
    inputs = fingerprint([], data, plan.to_json()) if is_unchanged else ""
    moments = prefixed("state/adam", below("state/adam", arrays))
    return {"reply": np.zeros(0, np.uint8), **moments}, {"sequence": 0, "tag": "", "inputs": inputs}


def simulated_parties(folder: Path) -> list[dict[str, Any]] | None:
    """The keys in a simulation's checkpoint of version 1 or 2. Its sites' records check the data."""
    try:
        return list(json.loads((folder / "parties.json").read_bytes())["parties"])
    except (OSError, ValueError, LookupError, TypeError):
        return None
