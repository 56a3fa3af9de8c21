"""A site's record of what it has sent, which keeps it from ever encrypting two vectors under one tag."""

import hashlib
import json
import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np

from stegvox.core.archive import Arrays, Format, below, prefixed
from stegvox.core.checkpoint import fingerprint
from stegvox.core.errors import StegvoxError
from stegvox.core.files import write_bytes
from stegvox.federate.errors import RefusalError
from stegvox.federate.messages import Reply, Request
from stegvox.federate.migration import upgrade_record

RECORD = Format("site record", 2)
# In the folder of a finished run: the model to use, the federated one if that is not it, and why.
MODEL, DECLINED, COMPARISON = "model.safetensors", "declined.safetensors", "comparison.json"


@dataclass(frozen=True)
class Record:
    """The last step that a site answered in a run, and the `state` that it needs for the next."""

    tag: str
    reply: bytes
    state: Arrays


class Ledger:
    """Steps only move forward, so the last one's record stands for every tag of its run."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._log, self._consents = folder / "sent.jsonl", folder / "excluded.json"

    def run_folder(self, run: str) -> Path:
        return self._folder / "runs" / run

    def knows(self, run: str) -> bool:
        return (self.run_folder(run) / "record.safetensors").exists()

    def check(self, request: Request, data: str) -> Record | None:
        """The run's last record, if the site may answer `request` as a new step or by repeating the last.

        `data` is a fingerprint of the site's data.
        """
        if not self.knows(request.run):
            return None
        with RECORD.read(self.run_folder(request.run) / "record.safetensors") as stored:
            arrays, facts = upgrade_record(*stored, data, request.plan)
            last = Record(facts["tag"], arrays["reply"].tobytes(), below("state", arrays))
            inputs, sequence = facts["inputs"], int(facts["sequence"])
        if inputs != _inputs(request, data):
            raise RefusalError("its data or the run's settings changed during the run")
        if request.sequence <= sequence and request.tag.hex() != last.tag:
            raise RefusalError(f"round {request.round} is a replay: it has answered that round already")
        return last

    def record(self, request: Request, data: str, reply: Reply, state: Arrays) -> None:
        """Put the tag on disk for good. Only then may the share leave."""
        folder = self.run_folder(request.run)
        arrays = {"reply": np.frombuffer(reply.to_bytes(), np.uint8), **prefixed("state", state)}
        facts = {"sequence": request.sequence, "tag": request.tag.hex(), "inputs": _inputs(request, data)}
        RECORD.write(folder / "record.safetensors", arrays, facts, force=True)
        sync_folder(folder)

    def log(self, request: Request, members: Sequence[str], reply: Reply) -> None:
        entry = {
            "time": datetime.now(UTC).isoformat(timespec="seconds"),
            "run": request.run,
            "round": request.round,
            "step": request.step,
            "model_hash": request.model_hash,
            "tag": request.tag.hex(),
            "bytes": len(reply.share),
            "share_hash": hashlib.sha256(reply.share).hexdigest(),
            "summed_with": list(members) if reply.share else [],
            "vote": reply.vote,
        }
        with self._log.open("a") as log:
            log.write(json.dumps(entry) + "\n")

    def consents(self) -> list[str]:
        """The sites that this one's operator agrees to go on without."""
        try:
            return [str(site) for site in json.loads(self._consents.read_bytes())]
        except FileNotFoundError:
            return []
        except (ValueError, TypeError):
            raise StegvoxError(f"{self._consents}: is damaged; delete it") from None

    def set_consents(self, sites: Collection[str]) -> None:
        write_bytes(self._consents, json.dumps(sorted(sites)).encode(), force=True)

    def comparison(self, run: str) -> dict[str, Any]:
        """How a finished run's model compares with the one before it, on the site's held-back calls."""
        return dict(json.loads((self.run_folder(run) / COMPARISON).read_bytes()))

    def sent(self) -> list[dict[str, Any]]:
        """The log's entries, less any that a power cut left unfinished."""
        lines = self._log.read_text().splitlines() if self._log.exists() else []
        return [json.loads(line[line.rindex("{") :]) for line in lines if line.endswith("}")]


def _inputs(request: Request, data: str) -> str:
    return fingerprint([], data, request.plan.to_json())


def comparison_lines(comparison: dict[str, Any]) -> list[str]:
    start, end = comparison["start"], comparison["federated"]
    changes = (f"{name} {start[name]:.4f} -> {end[name]:.4f}" for name in ("accuracy", "fpr", "fnr", "auc"))
    lines = [f"On this site's {end['clips']} validation clips, start -> federated: {', '.join(changes)}"]
    if flagged := comparison.get("flagged"):
        width = max(map(len, flagged))
        lines.append(
            "Flagged by `scan`, of held-back streams with thin to full embedding, before -> federated:"
        )
        for kind, row in flagged.items():
            before = "     -" if row["before"] is None else f"{row['before']:6.1%}"
            lines.append(f"  {kind:{width}}  {before} -> {row['federated']:6.1%}  of {row['streams']}")
    if worse := ", ".join(comparison.get("worse", ())):
        lines.append(
            f"This site keeps its model: counting near misses in part, the new one is worse on {worse}."
        )
    elif comparison.get("adopted", True) is None:
        lines.append("This site keeps its model: it holds back too few calls to test the new one.")
    elif "adopted" in comparison:
        lines.append("This site adopted the federated model.")
    return lines


def sync_folder(folder: Path) -> None:
    """Make a renaming survive a power cut."""
    if os.name == "posix":  # Windows, where only a simulation runs, cannot open a folder
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
