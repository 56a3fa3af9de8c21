"""What an analyser must provide, and what it gives back.

Any number run on one stream. Each gets a part of the stream's false-alarm rate, and must keep within it.
"""

import math
from dataclasses import dataclass, field
from typing import Protocol

from stegvox.streams.track import Track

_EVEN_SCORE_RATE = 0.01


def score_of(surprise: float) -> float:
    """From 0 to 1, and 0.5 where one clean stream in a hundred looks as suspicious."""
    return 0.5 + 0.5 * math.tanh((surprise + math.log(_EVEN_SCORE_RATE)) / 4)


@dataclass(frozen=True)
class Segment:
    """A stretch that seems to carry bits, in seconds from the start of the stream."""

    start: float
    end: float
    score: float


@dataclass(frozen=True)
class Finding:
    """One reason to flag a stream.

    Attributes:
        surprise: -log of the chance that this analyser finds as much in a clean stream. It is finite.
        why: one plain sentence without a full stop. Bytes from the stream are escaped in it.
        method: named only when the evidence fits it.
        rate: the share of the frames, samples or packets that carry, within `segments`.
        fields: those that gave the evidence, strongest first.
        recovered: what the channel holds, where that can be read without a key.
    """

    surprise: float
    why: str
    method: str | None = None
    rate: float | None = None
    segments: tuple[Segment, ...] = ()
    fields: tuple[str, ...] = ()
    recovered: bytes = field(default=b"", repr=False)
    analyser: str = ""  # filled in by the scan


Timeline = list[tuple[float, float, float]]  # stretches as start, end and surprise


@dataclass(frozen=True)
class Examination:
    """What one analyser saw in one stream.

    Attributes:
        surprise: as a finding's, of the strongest evidence, whether or not that is enough to flag.
        findings: empty unless `surprise` passes the analyser's part of the false-alarm rate.
        shortfall: why this examination cannot call the stream clean, such as too little speech.
        unexamined_seconds: of speech that could hide something and was not looked at.
        timelines: for drawing, by field or channel. The one named "" is of all together.
    """

    surprise: float = -math.inf
    findings: tuple[Finding, ...] = ()
    shortfall: str | None = None
    unexamined_seconds: float = 0.0
    notes: tuple[str, ...] = ()
    timelines: dict[str, Timeline] = field(default_factory=dict)


class Analyser(Protocol):
    """A rule, a statistic or a network. It is shared between threads, so `examine` keeps no state."""

    @property
    def name(self) -> str:
        """As `examined` and `findings` show it."""

    @property
    def reads_payload(self) -> bool:
        """Whether it looks inside the frames or samples. Only such an analyser can call a stream clean."""

    @property
    def weight(self) -> float:
        """Its claim on the false-alarm rate, against the others that apply: 1 for a network."""

    def applies(self, track: Track) -> bool: ...

    def examine(self, track: Track, false_alarm_rate: float) -> Examination: ...
