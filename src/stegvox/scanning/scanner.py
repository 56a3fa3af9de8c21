"""Scanning files and folders: each stream goes to the right detector, on all cores."""

import functools
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from stegvox.core.errors import StegvoxError
from stegvox.core.files import PathLike, Paths, as_paths, find_files, is_companion
from stegvox.core.jit import THREADS
from stegvox.core.progress import log
from stegvox.detect.detector import Detector, as_detector
from stegvox.scanning.analyser import Analyser
from stegvox.scanning.analysers import all_analysers
from stegvox.scanning.judging import judge_track
from stegvox.scanning.result import ScanResult
from stegvox.scanning.windows import DEFAULT_FALSE_ALARM_RATE
from stegvox.streams.reader import read_streams
from stegvox.streams.track import Audio, NotG729Error, Track

_LONG_FRAMES = 1_000_000  # a stream this long has the memory, and the cores, to itself


class Job(NamedTuple):
    run: Callable[[], ScanResult]
    alone: bool = False


def scan(
    paths: Paths,
    *,
    model: PathLike | Detector | None = None,
    false_alarm_rate: float = DEFAULT_FALSE_ALARM_RATE,
    on_error: Callable[[StegvoxError], None] | None = None,
) -> Iterator[ScanResult]:
    """Yield a result for each stream of captures, G.729 or audio files and folders. "-" is standard input.

    `model` replaces the shipped detector of its own codec, G.729 or PCM. `false_alarm_rate` is the share of
    clean streams that may be flagged, whatever their length. A file that cannot be read raises its error,
    unless `on_error` takes it; then the other files are still scanned.
    """
    if not 0 < false_alarm_rate <= 0.5:
        raise StegvoxError(f"the false-alarm rate must be above 0 and at most 0.5, not {false_alarm_rate:g}")
    analysers = all_analysers(None if model is None else as_detector(model))
    return _run(_jobs(paths, analysers, false_alarm_rate), on_error)


def _run(
    jobs: Iterator[Job | StegvoxError], on_error: Callable[[StegvoxError], None] | None
) -> Iterator[ScanResult]:
    """Run the jobs in order, with only a few streams in memory at a time."""
    waiting = deque[Future[ScanResult] | StegvoxError]()

    def finish(keep: int) -> Iterator[ScanResult]:
        while len(waiting) > keep:
            try:
                if isinstance(entry := waiting.popleft(), StegvoxError):
                    raise entry
                yield entry.result()
            except StegvoxError as error:
                if on_error is None:
                    raise
                on_error(error)

    with ThreadPoolExecutor(THREADS) as pool:
        for job in jobs:
            alone = isinstance(job, Job) and job.alone
            waiting.append(job if isinstance(job, StegvoxError) else pool.submit(job.run))
            del job
            yield from finish(keep=0 if alone else THREADS)
        yield from finish(keep=0)


def _jobs(paths: Paths, analysers: list[Analyser], false_alarm_rate: float) -> Iterator[Job | StegvoxError]:
    def track_job(found: Track) -> Job:
        run = functools.partial(judge_track, found, analysers, false_alarm_rate)
        return Job(run, alone=found.frames is not None and len(found.frames.fields) > _LONG_FRAMES)

    for named in as_paths(paths):
        try:
            files = find_files(named)
        except (StegvoxError, OSError) as error:
            yield _as_ours(error, named)
            continue
        for file in files:
            try:
                yield from map(track_job, read_streams(file))  # a loop's variable would keep the last stream
            except NotG729Error as error:
                if _is_audio(file):
                    from stegvox.core.audio import open_audio
                    from stegvox.hiding.recordings import true_length

                    with open_audio(file) as audio:
                        size = Audio(true_length(file), audio.samplerate)
                    yield track_job(Track(str(file), codec="pcm", audio=size))
                elif not passed_over(file, named=file == named):
                    yield error
            except (StegvoxError, OSError) as error:
                yield _as_ours(error, file)


def passed_over(file: Path, *, named: bool) -> bool:
    """Whether a file that could not be read is left out, with a warning."""
    if skipped := is_companion(file, named=named):
        log.warning("Skipped %s: it is not a capture, G.729 or audio", file)
    return skipped


def _as_ours(error: StegvoxError | OSError, path: Path) -> StegvoxError:
    return (
        error
        if isinstance(error, StegvoxError)
        else StegvoxError(f"{error.filename or path}: {error.strerror}")
    )


def _is_audio(path: Path) -> bool:
    from stegvox.core.audio import open_audio

    if not path.is_file():  # a pipe cannot be read a second time
        return False
    try:
        with open_audio(path):
            return True
    except StegvoxError:
        return False
