"""What `scan` says of one stream."""

import functools
import math
from dataclasses import dataclass, field
from datetime import UTC, datetime
from importlib import metadata
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stegvox.capture.flow import RtpId
from stegvox.capture.sip import Parties
from stegvox.scanning.analyser import Finding, Segment, score_of

CLEAN, STEGO, INCONCLUSIVE, UNSUPPORTED = "clean", "stego", "inconclusive", "unsupported"
BY_CONCERN = (STEGO, INCONCLUSIVE, UNSUPPORTED, CLEAN)


@dataclass(frozen=True)
class ScanResult:
    """docs/scan.md describes each field.

    Attributes:
        start, end: when its first and last packets were captured, in seconds since 1970.
        surprise: -log of the chance that a clean stream looks this suspicious. It ranks where `score` is 1.
        examined_seconds: of `seconds`, those whose payload was examined.
        timelines: (stretches, 3) of start, end and surprise, by analyser and field, for drawing.
        origin: the capture, or the first of its rotating files, and the stream's serial number in it.
    """

    file: str
    stream: RtpId | None
    codec: str
    frames: int
    lost_packets: int
    seconds: float
    verdict: str
    score: float | None = None
    method: str | None = None
    rate: float | None = None
    segments: tuple[Segment, ...] = ()
    reason: str | None = None
    notes: tuple[str, ...] = ()
    start: float | None = None
    sip: Parties | None = None
    packets: int = 0
    encrypted: bool = False
    examined: tuple[str, ...] = ()
    findings: tuple[Finding, ...] = ()
    ongoing: bool = False
    end: float | None = field(default=None, repr=False)
    surprise: float = field(default=-math.inf, repr=False)
    examined_seconds: float = field(default=0, repr=False)
    timelines: dict[tuple[str, str], NDArray[np.float32]] = field(
        default_factory=dict, repr=False, compare=False
    )
    origin: tuple[str, int] = field(default=("", 0), repr=False, compare=False)

    @property
    def call(self) -> str | None:
        return str(self.sip) if self.sip else None

    def to_json(self) -> dict[str, Any]:
        rtp = self.stream
        return {
            "file": self.file,
            "stream": rtp and {"ssrc": f"{rtp.ssrc:#010x}", "src": rtp.src, "dst": rtp.dst},
            "codec": self.codec,
            "frames": self.frames,
            "lost_packets": self.lost_packets,
            "seconds": self.seconds,
            "verdict": self.verdict,
            "score": self.score,
            "method": self.method,
            "rate": self.rate,
            "segments": [vars(segment) for segment in self.segments],
            "reason": self.reason,
            "call": self.call,
            "notes": list(self.notes),
            "start": None if self.start is None else iso_time(self.start),
            "sip": self.sip and self.sip.to_json(),
            "packets": self.packets,
            "encrypted": self.encrypted,
            "examined": list(self.examined),
            "findings": [
                {
                    "analyser": found.analyser,
                    "method": found.method,
                    "score": score_of(found.surprise),
                    "why": found.why,
                    "fields": list(found.fields),
                }
                for found in self.findings
            ],
            "ongoing": self.ongoing,
            "version": version(),
        }


@functools.cache
def version() -> str:
    return metadata.version("stegvox")


def iso_time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def concern(result: ScanResult) -> tuple[int, float]:
    """A sort key: the most suspicious first."""
    return BY_CONCERN.index(result.verdict), -result.surprise
