"""From what each analyser saw in a stream, or in each part of a long one, to one verdict."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from stegvox.scanning.analyser import Analyser, Finding, score_of
from stegvox.scanning.result import CLEAN, INCONCLUSIVE, STEGO, UNSUPPORTED, ScanResult
from stegvox.scanning.windows import DEFAULT_FALSE_ALARM_RATE
from stegvox.streams.codecs import SCHEMAS
from stegvox.streams.track import Track

_MAX_UNEXAMINED_SECONDS = 1
_REPLACING_METHODS = ("late", "replace")
_MAX_SEGMENTS, _MAX_NOTES, _MAX_STRETCHES, _MAX_RECOVERED_BYTES = 1000, 20, 240, 1 << 20


@dataclass(frozen=True)
class Evidence:
    """What is known of a stream so far. Its surprises allow for the analysers, but not yet for the parts.

    Attributes:
        result: all but the verdict and what follows from it.
        was_read: whether an analyser reads inside its payload.
        is_enough: whether such an analyser had enough of it to call it clean.
    """

    result: ScanResult
    was_read: bool
    is_enough: bool
    unexamined_seconds: float
    parts: int = 1

    def verdict(self, false_alarm_rate: float) -> ScanResult:
        cost = math.log(self.parts)  # the parts share the false-alarm rate
        findings = [replace(found, surprise=found.surprise - cost) for found in self.result.findings]
        findings = [
            found for found in findings if self.parts == 1 or found.surprise > -math.log(false_alarm_rate)
        ]
        surprise = self.result.surprise - cost
        is_scored = math.isfinite(surprise) and (self.was_read or findings)
        result = replace(
            self.result,
            findings=tuple(sorted(findings, key=lambda found: -found.surprise)),
            surprise=surprise,
            score=score_of(surprise) if is_scored else None,
        )
        if result.findings:
            best = next((found for found in result.findings if found.method), result.findings[0])
            return replace(
                result, verdict=STEGO, method=best.method, rate=best.rate, segments=best.segments, reason=None
            )
        result = replace(result, timelines={key: one for key, one in result.timelines.items() if not key[1]})
        if not self.was_read or not self.is_enough:
            return replace(result, verdict=INCONCLUSIVE if self.was_read else UNSUPPORTED)
        if self.unexamined_seconds > _MAX_UNEXAMINED_SECONDS:
            reason = f"{self.unexamined_seconds:.1f} s of it could not be examined"
            return replace(result, verdict=INCONCLUSIVE, reason=reason)
        return replace(result, verdict=CLEAN, reason=None)

    def since(self, start: float) -> "Evidence":
        """Of a stream's last seconds, with times counted from the `start` of the whole."""
        result, offset = self.result, max((self.result.start or start) - start, 0)
        findings = tuple(_shifted(found, offset) for found in result.findings)
        moved = replace(
            result, start=start, seconds=round(offset + result.seconds, 2), findings=findings, timelines={}
        )
        return replace(self, result=moved)

    def followed_by(self, later: "Evidence") -> "Evidence":
        one, two = self.result, later.result
        offset = max((two.start or 0) - (one.start or 0), one.seconds)
        timelines = dict(one.timelines)
        for key, stretches in two.timelines.items():
            timelines[key] = _joined(timelines.get(key), _later(stretches, offset))
        result = replace(
            one,
            frames=one.frames + two.frames,
            lost_packets=one.lost_packets + two.lost_packets,
            packets=one.packets + two.packets,
            seconds=round(offset + two.seconds, 2),
            examined_seconds=one.examined_seconds + two.examined_seconds,
            end=two.end,
            sip=one.sip or two.sip,
            notes=tuple(dict.fromkeys([*one.notes, *two.notes]))[:_MAX_NOTES],
            examined=tuple(dict.fromkeys([*one.examined, *two.examined])),
            findings=_merged([*one.findings, *(_shifted(found, offset) for found in two.findings)]),
            surprise=max(one.surprise, two.surprise),
            timelines=timelines,
        )
        unexamined = sum(
            part.unexamined_seconds if part.was_read else part.result.seconds for part in (self, later)
        )
        was_read, is_enough = self.was_read or later.was_read, self.is_enough or later.is_enough
        return Evidence(result, was_read, is_enough, unexamined, self.parts + later.parts)


def judge_track(
    track: Track, analysers: Sequence[Analyser], false_alarm_rate: float = DEFAULT_FALSE_ALARM_RATE
) -> ScanResult:
    return gather_evidence(track, analysers, false_alarm_rate).verdict(false_alarm_rate)


def gather_evidence(track: Track, analysers: Sequence[Analyser], false_alarm_rate: float) -> Evidence:
    """Run each analyser that applies, with its part of the false-alarm rate.

    Those that read payloads also run on each of the stream's other passages.
    """
    runs = [
        (analyser, passage)
        for passage in track.passages
        for analyser in analysers
        if (passage is track or analyser.reads_payload) and analyser.applies(passage)
    ]
    weights = sum(analyser.weight for analyser, _ in runs)
    surprise, findings, notes = -math.inf, list[Finding](), list(track.notes)
    timelines: dict[tuple[str, str], NDArray[np.float32]] = {}
    unexamined, shortfall, examined = track.unexamined_seconds, None, set[str]()
    for analyser, passage in runs:
        share = analyser.weight / weights
        seen = analyser.examine(passage, false_alarm_rate * share)
        offset = passage.offset if analyser.reads_payload else 0
        surprise = max(surprise, seen.surprise + math.log(share))
        findings += [
            replace(
                _shifted(found, offset), analyser=analyser.name, surprise=found.surprise + math.log(share)
            )
            for found in seen.findings
        ]
        notes += seen.notes
        examined.add(analyser.name)
        unexamined += seen.unexamined_seconds
        if seen.shortfall and analyser.reads_payload and passage is track:
            shortfall = shortfall or seen.shortfall
        elif seen.shortfall and passage is not track and passage.frames:
            unexamined += min(
                passage.frame_count / passage.frames.schema.frames_per_second, _MAX_UNEXAMINED_SECONDS
            )
        for name, stretches in seen.timelines.items():
            drawn = _later(np.array(stretches, np.float32).reshape(-1, 3), offset)
            timelines[analyser.name, name] = _joined(timelines.get((analyser.name, name)), drawn)
    read = [passage for analyser, passage in runs if analyser.reads_payload]
    for passage in track.passages:
        if passage.frames and passage.frames.speech_frames and not any(passage is one for one in read):
            unexamined += passage.frames.speech_frames / passage.frames.schema.frames_per_second
            notes += [f"no analyser reads its frames of {passage.frames.codec}"] * bool(read)
            shortfall = shortfall or (
                f"no analyser reads {passage.frames.codec}" if passage is track else None
            )
    was_read, seconds, flow = any(analyser.reads_payload for analyser, _ in runs), track.seconds, track.flow
    result = ScanResult(
        track.file,
        track.rtp,
        track.codec,
        track.frame_count,
        track.lost_packets,
        round(seconds, 6),
        UNSUPPORTED,
        reason=shortfall or track.reason or (None if was_read else f"no analyser reads {track.codec}"),
        notes=tuple(dict.fromkeys(notes)),
        start=track.start,
        end=float(flow.packets["time"][-1]) if flow else None,
        sip=flow.sip if flow else None,
        packets=len(flow.packets) if flow else 0,
        encrypted=track.is_encrypted,
        examined=tuple(sorted(examined, key=lambda name: (name not in ("packets", "payload"), name))),
        findings=_merged(_beside_replacements(findings)),
        surprise=surprise,
        examined_seconds=max(seconds - unexamined, 0) if was_read else 0,
        timelines=timelines,
    )
    return Evidence(result, was_read, was_read and shortfall is None, unexamined)


def _beside_replacements(findings: list[Finding]) -> list[Finding]:
    """Replaced payloads make odd frames, so a network's name for the same stretch is not to be trusted."""
    replaced = [one for found in findings if found.method in _REPLACING_METHODS for one in found.segments]

    def is_explained(found: Finding) -> bool:
        shared = sum(
            max(min(one.end, other.end) - max(one.start, other.start), 0)
            for one in found.segments
            for other in replaced
        )
        return (
            found.analyser in SCHEMAS and 2 * shared > sum(one.end - one.start for one in found.segments) > 0
        )

    why = "its frames are odd where payloads were replaced"
    return [
        replace(found, method=None, rate=None, why=why) if is_explained(found) else found
        for found in findings
    ]


def _shifted(finding: Finding, seconds: float) -> Finding:
    moved = (
        replace(one, start=round(one.start + seconds, 3), end=round(one.end + seconds, 3))
        for one in finding.segments
    )
    return replace(finding, segments=tuple(moved)) if seconds else finding


def _merged(findings: list[Finding]) -> tuple[Finding, ...]:
    """One for each analyser, method and set of fields: the strongest, with the others' segments and bytes."""
    merged: dict[object, Finding] = {}
    for found in findings:
        if earlier := merged.get(key := (found.analyser, found.method, frozenset(found.fields))):
            found = replace(
                max(earlier, found, key=lambda one: one.surprise),
                segments=(*earlier.segments, *found.segments)[:_MAX_SEGMENTS],
                recovered=(earlier.recovered + found.recovered)[:_MAX_RECOVERED_BYTES],
            )
        merged[key] = found
    return tuple(merged.values())


def _later(stretches: NDArray[np.float32], seconds: float) -> NDArray[np.float32]:
    return stretches + np.array([seconds, seconds, 0], np.float32)


def _joined(first: NDArray[np.float32] | None, second: NDArray[np.float32]) -> NDArray[np.float32]:
    """Where there are too many stretches to draw, neighbours become one with the greater surprise."""
    joined = second if first is None else np.concatenate([first, second])
    if len(joined) <= _MAX_STRETCHES:
        return joined
    joined = joined[joined[:, 0].argsort(kind="stable")]
    places = (joined[:, 0] * (_MAX_STRETCHES / 2 / (joined[-1, 0] + 1))).astype(int)
    starts = np.flatnonzero(np.diff(places, prepend=-1))
    return np.column_stack([joined[starts, 0], np.maximum.reduceat(joined[:, 1:], starts)])
