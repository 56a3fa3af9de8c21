"""What `scan` says of one stream."""

import math
from dataclasses import dataclass, field
from typing import Any

from stegvox.scanning.analyser import Segment
from stegvox.streams.track import RtpId

CLEAN, STEGO, INCONCLUSIVE, UNSUPPORTED = "clean", "stego", "inconclusive", "unsupported"
BY_CONCERN = (STEGO, INCONCLUSIVE, UNSUPPORTED, CLEAN)


@dataclass(frozen=True)
class ScanResult:
    """docs/scan.md describes each field.

    Attributes:
        surprise: -log of the chance that a clean stream looks this suspicious. It ranks where `score` is 1.
        timeline: stretches as start, end and surprise, for drawing.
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
    call: str | None = None
    notes: tuple[str, ...] = ()
    surprise: float = field(default=-math.inf, repr=False)
    timeline: list[tuple[float, float, float]] = field(default_factory=list, repr=False)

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
        }


def most_suspicious_first(results: list[ScanResult]) -> list[ScanResult]:
    return sorted(results, key=lambda result: (BY_CONCERN.index(result.verdict), -result.surprise))
