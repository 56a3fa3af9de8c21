"""A site's record of what it has sent, which keeps it from ever encrypting two vectors under one tag."""

import hashlib
import json
import os
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np

from stegvox.core.archive import Arrays, Format, below, prefixed
from stegvox.federate.errors import RefusalError
from stegvox.federate.messages import CENSUS, Request

RECORD = Format("site record", 1)
MODEL, COMPARISON = "model.safetensors", "comparison.json"  # in the folder of a finished run


@dataclass(frozen=True)
class Record:
    """The last step that a site answered in a run, and the `state` that it needs for the next."""

    position: tuple[float, ...]
    tag: str
    terms: str  # a fingerprint of the plan and of the site's data
    share: bytes
    state: Arrays


class Ledger:
    """Steps only move forward, so the last one's record stands for every tag of its run."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._log = folder / "sent.jsonl"

    def run_folder(self, run: str) -> Path:
        return self._folder / "runs" / run

    def check(self, request: Request, terms: str) -> Record | None:
        """The run's last record, if the site may answer `request` as a new step or by repeating the last."""
        path = self.run_folder(request.run) / "record.safetensors"
        if not path.exists():
            if request.step != CENSUS:
                raise RefusalError("it has no record of this run's earlier rounds; start a new run")
            return None
        with RECORD.read(path) as (arrays, facts):
            share, state = arrays["share"].tobytes(), below("state", arrays)
            last = Record(tuple(facts["position"]), facts["tag"], facts["terms"], share, state)
        if terms != last.terms:
            raise RefusalError("its data or the run's settings changed during the run; start a new run")
        is_new = request.position > last.position and request.step != CENSUS
        if not is_new and request.tag.hex() != last.tag:
            raise RefusalError(f"round {request.round} is a replay: it has answered that round already")
        return last

    def record(self, request: Request, terms: str, share: bytes, state: Arrays) -> None:
        """Put the tag on disk for good. Only then may the share leave."""
        folder = self.run_folder(request.run)
        arrays = {"share": np.frombuffer(share, np.uint8), **prefixed("state", state)}
        facts = {"position": request.position, "tag": request.tag.hex(), "terms": terms}
        RECORD.write(folder / "record.safetensors", arrays, facts, force=True)
        sync_folder(folder)

    def log(self, request: Request, share: bytes) -> None:
        entry = {
            "time": datetime.now(UTC).isoformat(timespec="seconds"),
            "run": request.run,
            "round": request.round,
            "step": request.step,
            "model_hash": request.model_hash,
            "tag": request.tag.hex(),
            "bytes": len(share),
            "share_hash": hashlib.sha256(share).hexdigest(),
        }
        with self._log.open("a") as log:
            log.write(json.dumps(entry) + "\n")

    def comparison(self, run: str) -> dict[str, Any]:
        """The metrics of a finished run's "start" and "federated" models on the site's validation clips."""
        return dict(json.loads((self.run_folder(run) / COMPARISON).read_bytes()))

    def sent(self) -> list[dict[str, Any]]:
        """The log's entries, less any that a power cut left unfinished."""
        lines = self._log.read_text().splitlines() if self._log.exists() else []
        return [json.loads(line[line.rindex("{") :]) for line in lines if line.endswith("}")]


def comparison_line(comparison: dict[str, Any]) -> str:
    start, end = comparison["start"], comparison["federated"]
    changes = (f"{name} {start[name]:.4f} -> {end[name]:.4f}" for name in ("accuracy", "fpr", "fnr", "auc"))
    return f"On this site's {end['clips']} validation clips, start -> federated: {', '.join(changes)}"


def sync_folder(folder: Path) -> None:
    """Make a renaming survive a power cut."""
    if os.name == "posix":  # Windows, where only a simulation runs, cannot open a folder
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
