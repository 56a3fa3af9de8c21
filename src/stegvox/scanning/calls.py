"""Results gathered into calls, and counted."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from stegvox.scanning.result import BY_CONCERN, CLEAN, STEGO, UNSUPPORTED, ScanResult, concern

_PAUSE_SECONDS = 30  # between streams on the same ports, beyond which they are two calls

Call = list[ScanResult]


def gather_calls(results: Iterable[ScanResult]) -> list[Call]:
    """By Call-ID or else by their two endpoints.

    The most suspicious comes first, of calls and within each.
    """
    calls, alike = list[Call](), defaultdict[object, list[ScanResult]](list)
    for result in results:
        if result.stream is None:
            calls.append([result])
        else:
            ends = frozenset([result.stream.src, result.stream.dst])
            alike[result.origin[0] or result.file, (result.sip and result.sip.call_id) or ends].append(result)
    for streams in alike.values():
        until = None
        for result in sorted(streams, key=lambda result: result.start or 0):
            if until is None or (not result.sip and (result.start or 0) > until + _PAUSE_SECONDS):
                calls.append([])
            calls[-1].append(result)
            until = max(until or 0, result.end or 0)
    ranked = [sorted(call, key=_rank) for call in calls]
    return sorted(ranked, key=lambda call: _rank(call[0]))


def _rank(result: ScanResult) -> tuple[bool, int, float]:
    return result.verdict == UNSUPPORTED, *concern(result)


@dataclass
class Summary:
    """Counts that take the same room however many streams there were."""

    false_alarm_rate: float | None = None
    unread_packets: int = 0
    verdicts: Counter[str] = field(default_factory=Counter)
    unsupported: Counter[str] = field(default_factory=Counter)
    examined: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))
    unexamined: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))

    def add(self, result: ScanResult) -> None:
        if result.ongoing:
            return
        codec = f"encrypted {result.codec}" if result.encrypted else result.codec
        self.verdicts[result.verdict] += 1
        self.unsupported[codec] += result.verdict == UNSUPPORTED
        self.examined[codec] += result.examined_seconds
        self.unexamined[codec] += result.seconds - result.examined_seconds

    @property
    def has_judged(self) -> bool:
        return bool(self.verdicts[CLEAN] or self.verdicts[STEGO])

    @property
    def headline(self) -> str:
        parts = ", ".join(
            f"{self.verdicts[verdict]} {verdict}" for verdict in BY_CONCERN if self.verdicts[verdict]
        )
        total = self.verdicts.total()
        return f"{total} stream{'s' * (total != 1)}{': ' * bool(parts)}{parts}"

    def lines(self) -> list[str]:
        """All that follows the headline."""
        lines = []
        for title, seconds in {"Examined": self.examined, "Not examined": self.unexamined}.items():
            ranked = sorted(
                ((value, codec) for codec, value in seconds.items() if value >= 0.05), reverse=True
            )
            if ranked:
                lines.append(
                    f"{title}: {', '.join(f'{_minutes(value)} of {codec}' for value, codec in ranked)}"
                )
        if counts := (+self.unsupported).most_common():
            lines.append(f"Unsupported streams: {', '.join(f'{count} {codec}' for codec, count in counts)}")
        if self.unread_packets:
            lines.append(f"Packets not read: {self.unread_packets}")
        if self.false_alarm_rate and (total := self.verdicts.total()):
            by_chance = np.format_float_positional(
                total * self.false_alarm_rate, 2, fractional=False, trim="-"
            )
            lines.append(
                f"Chance alone would flag up to {by_chance} ({100 * self.false_alarm_rate:g}% of streams)"
            )
        return lines


def summarise(results: Iterable[ScanResult], false_alarm_rate: float | None = None) -> Summary:
    summary = Summary(false_alarm_rate)
    for result in results:
        summary.add(result)
    return summary


def _minutes(seconds: float) -> str:
    return f"{seconds / 60:,.1f} min" if seconds >= 6 else f"{seconds:.1f} s"
