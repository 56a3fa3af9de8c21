"""Scanning: each stream goes to its analysers, on all cores, and its result comes out in turn."""

import functools
import math
import os
import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from typing import NamedTuple

from stegvox.capture.census import Census
from stegvox.capture.flow import Part
from stegvox.core.errors import StegvoxError
from stegvox.core.files import PathLike, Paths
from stegvox.core.jit import THREADS
from stegvox.core.progress import log
from stegvox.detect.detector import Detector, as_detector
from stegvox.scanning.analyser import Analyser
from stegvox.scanning.analysers import all_analysers
from stegvox.scanning.inputs import Arrived, Counted, Event, as_ours, read_inputs
from stegvox.scanning.judging import Evidence, gather_evidence
from stegvox.scanning.result import STEGO, ScanResult
from stegvox.scanning.windows import DEFAULT_FALSE_ALARM_RATE
from stegvox.streams.captures import Capture
from stegvox.streams.track import Track

_LONG_FRAMES = 1_000_000  # a stream this long has the memory, and the cores, to itself
_ALERT_SHARE, _PREVIEWS_IN_A_PART = 0.01, 10  # of the false-alarm rate, kept for alerts while a call goes on


def scan(
    paths: Paths,
    *,
    model: PathLike | Detector | None = None,
    false_alarm_rate: float = DEFAULT_FALSE_ALARM_RATE,
    on_error: Callable[[StegvoxError], None] | None = None,
    on_census: Callable[[Census], None] | None = None,
    follow: bool = False,
    state: PathLike | None = None,
    stop: threading.Event | None = None,
) -> Iterator[ScanResult]:
    """Yield a result for each stream of captures, codec or audio files and folders, as the stream ends.

    Args:
        paths: "-" is standard input.
        model: replaces the shipped detector of its own codec.
        false_alarm_rate: the share of clean streams that may be flagged, whatever their length.
        on_error: takes the error of a file that cannot be read, and then the others are still scanned.
        on_census: takes each capture's count of packets at its end, and now and then while it is live.
        follow: go on reading the rotating files of one folder as they grow.
        state: the file in which `follow` keeps its place. By default it is in the user's state folder.
        stop: once it is set, what is open is judged and the scan ends.
    """
    scanner, stop = Scanner(model, false_alarm_rate, on_error, on_census), stop or threading.Event()
    if not follow:
        return scanner.judge(read_inputs(paths, stop))
    from stegvox.scanning.following import Follower

    follower = Follower(paths, state)
    return follower.unwritten(scanner.judge(follower.events(stop)))


class _Judged(NamedTuple):
    """What a worker made of a flow or a file's track. Without evidence, the flow only resembled RTP."""

    evidence: Evidence | StegvoxError | None
    capture: Capture | None = None
    channel: bytes = b""
    packets: int = 0
    part: Part = Part()


class Scanner:
    def __init__(
        self,
        model: PathLike | Detector | None,
        false_alarm_rate: float,
        on_error: Callable[[StegvoxError], None] | None = None,
        on_census: Callable[[Census], None] | None = None,
    ) -> None:
        if not 0 < false_alarm_rate <= 0.5:
            raise StegvoxError(
                f"the false-alarm rate must be above 0 and at most 0.5, not {false_alarm_rate:g}"
            )
        self._analysers: list[Analyser] = all_analysers(None if model is None else as_detector(model))
        self._rate, self._alert_rate = false_alarm_rate * (1 - _ALERT_SHARE), false_alarm_rate * _ALERT_SHARE
        self._on_error, self._on_census = on_error, on_census
        self._unfinished: dict[tuple[str, int], Evidence] = {}
        self._alerted: set[tuple[str, int]] = set()

    def judge(self, events: Iterator[Event]) -> Iterator[ScanResult]:
        """With only a few streams in memory at a time."""
        waiting = deque[Future[_Judged] | Event]()

        def take(keep: float) -> Iterator[ScanResult]:
            while waiting and (
                len(waiting) > keep or not isinstance(waiting[0], Future) or waiting[0].done()
            ):
                try:
                    yield from self._take(waiting.popleft())
                except StegvoxError as error:
                    if self._on_error is None:
                        raise
                    self._on_error(error)

        with ThreadPoolExecutor(THREADS) as pool:
            for event in events:
                is_long = (
                    isinstance(event, Track) and event.frames and len(event.frames.fields) > _LONG_FRAMES
                )
                if event is not None:
                    waiting.append(
                        pool.submit(self._work, event) if isinstance(event, Arrived | Track) else event
                    )
                del event
                yield from take(keep=0 if is_long else 2 * THREADS)
            yield from take(keep=0)

    def _work(self, event: Arrived | Track) -> _Judged:
        if isinstance(event, Track):
            return _Judged(
                self._guarded(event, functools.partial(gather_evidence, event, self._analysers, self._rate))
            )
        capture, flow, notes = event

        def examine() -> Evidence | None:
            if (track := capture.identify(flow)) is None:
                return None
            return gather_evidence(replace(track, notes=(*notes, *track.notes)), self._analysers, self._rate)

        name = f"{capture.census.file} ({flow.rtp})"
        return _Judged(self._guarded(name, examine), capture, flow.channel, flow.captured_packets, flow.part)

    def _guarded(self, name: object, work: Callable[[], Evidence | None]) -> Evidence | StegvoxError | None:
        """One stream that cannot be judged must not end a sensor."""
        try:
            return work()
        except (StegvoxError, OSError) as error:
            return as_ours(error, str(name))
        except Exception as error:
            if os.environ.get("STEGVOX_DEBUG"):
                raise
            return StegvoxError(
                f"{name}: internal error: {type(error).__name__}: {error}; set STEGVOX_DEBUG=1 to see where"
            )

    def _take(self, entry: Future[_Judged] | Event) -> Iterator[ScanResult]:
        if isinstance(entry, Future):
            yield from self._conclude(entry.result())
        elif isinstance(entry, StegvoxError):
            raise entry
        elif isinstance(entry, Counted):
            census = entry.capture.census
            is_empty = entry.is_final and not entry.capture.streams
            for remark in ["the capture holds no RTP streams"] * is_empty + census.remarks():
                log.warning("%s: %s", census.file, remark)
            if self._on_census:
                self._on_census(census)
        elif callable(entry):
            entry()

    def _conclude(self, judged: _Judged) -> Iterator[ScanResult]:
        evidence, capture, part = judged.evidence, judged.capture, judged.part
        origin = (capture.census.file, part.serial) if capture else ("", 0)
        if part.is_preview:
            if isinstance(evidence, Evidence) and origin not in self._alerted:
                yield from self._alert(evidence, origin, part)
            return
        if capture:
            capture.count(judged.channel, judged.packets, is_stream=evidence is not None)
        whole = self._unfinished.pop(origin, None)
        if isinstance(evidence, Evidence):
            whole = whole.followed_by(evidence) if whole else evidence
        elif whole:
            whole = replace(whole, unexamined_seconds=math.inf)
        if whole and not part.is_last:
            self._unfinished[origin] = whole
        elif whole:
            self._alerted.discard(origin)
            yield replace(whole.verdict(self._rate), origin=origin)
        if isinstance(evidence, StegvoxError):
            raise evidence

    def _alert(self, evidence: Evidence, origin: tuple[str, int], part: Part) -> Iterator[ScanResult]:
        """Each part's previews get less of the rate, so that the sum over any length is bounded."""
        looks = _PREVIEWS_IN_A_PART * (part.place + 1) * (part.place + 2)
        result = replace(evidence.since(part.start), parts=looks).verdict(self._alert_rate)
        if result.verdict == STEGO:
            self._alerted.add(origin)
            yield replace(result, ongoing=True, origin=origin)
