"""Results as lines for other programs: CSV, and events of the Elastic Common Schema."""

import csv
import io
import re
import time
from typing import Any

from stegvox.capture.census import Census
from stegvox.core.progress import printable
from stegvox.scanning.result import STEGO, ScanResult, iso_time, version

CSV_COLUMNS = (
    *("start", "verdict", "score", "method", "rate", "from", "to", "call_id", "src", "dst", "ssrc", "codec"),
    *(
        "seconds",
        "packets",
        "frames",
        "lost_packets",
        "encrypted",
        "ongoing",
        "examined",
        "why",
        "reason",
        "notes",
        "file",
    ),
)
_ECS_VERSION = "8.11.0"
# A spreadsheet that splits at another separator would start a cell there too.
_FORMULA = re.compile(r"(^|[;,])(?=[\s\"]*[=+\-@\uff1d\uff0b\uff0d\uff20])")


def csv_line(result: ScanResult | None) -> str:
    """None gives the header. An apostrophe goes before text that a spreadsheet would take for a formula."""
    cells: list[Any] = list(CSV_COLUMNS)
    if result:
        facts = result.to_json()
        facts |= (
            (facts["stream"] or {}) | (facts["sip"] or {}) | {"why": [found.why for found in result.findings]}
        )
        cells = [
            " | ".join(value) if isinstance(value, list) else value for value in map(facts.get, CSV_COLUMNS)
        ]
    line = io.StringIO()
    csv.writer(line, lineterminator="").writerow(
        _FORMULA.sub(r"\1'", printable(cell)) if isinstance(cell, str) else cell for cell in cells
    )
    return line.getvalue()


def ecs_result(result: ScanResult) -> dict[str, Any]:
    facts, is_flagged = result.to_json(), result.verdict == STEGO
    why = "; ".join(found.why for found in result.findings) or result.reason
    event = {
        "kind": "alert" if is_flagged else "event",
        "category": ["network" if result.stream else "file", *["intrusion_detection"] * is_flagged],
        "type": ["info"],
        "start": facts["start"],
        "end": None if result.end is None else iso_time(result.end),
        "duration": round(result.seconds * 1e9),
        "reason": why,
        "risk_score": None if result.score is None else 100 * result.score,
    }
    document = _document(f"{result.verdict}: {result.stream or result.file}", event, result.start)
    document |= {"file": {"path": result.file}, "stegvox": facts}
    if result.stream:
        ends = {"source": _endpoint(result.stream.src), "destination": _endpoint(result.stream.dst)}
        document |= ends | {"network": {"protocol": "rtp", "packets": result.packets}}
        document["related"] = {"ip": [end["ip"] for end in ends.values()]}
    if is_flagged:
        document["rule"] = {"name": result.method or result.findings[0].analyser}
    return document


def ecs_error(message: str) -> dict[str, Any]:
    """An error's message starts with its file."""
    event = {"kind": "pipeline_error", "category": ["file"], "type": ["info"], "outcome": "failure"}
    return _document(message, event) | {
        "error": {"message": message},
        "file": {"path": message.partition(": ")[0]},
    }


def ecs_census(census: Census) -> dict[str, Any]:
    counts = {"packets": census.packets, "in_streams": census.in_streams}
    counts |= {
        "explained": census.explained.total(),
        "unread": census.unread.total(),
        "unseen": census.unseen_count,
    }
    document = _document(
        "; ".join(census.remarks()), {"kind": "metric", "category": ["network"], "type": ["info"]}
    )
    return document | {"file": {"path": census.file}, "stegvox": {"census": counts}}


def _document(message: str, event: dict[str, Any], when: float | None = None) -> dict[str, Any]:
    return {
        "@timestamp": iso_time(time.time() if when is None else when),
        "message": message,
        "ecs": {"version": _ECS_VERSION},
        "event": {"module": "stegvox", "dataset": "stegvox.scan"}
        | {key: value for key, value in event.items() if value is not None},
        "observer": {"type": "ids", "product": "stegvox", "version": version()},
    }


def _endpoint(spelled: str) -> dict[str, Any]:
    host, _, port = spelled.rpartition(":")
    return {"ip": host.strip("[]"), "port": int(port)}
