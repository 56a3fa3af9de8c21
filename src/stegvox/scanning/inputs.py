"""From paths to what `scan` works on, one thing at a time and as early as it is known."""

import threading
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from stegvox.capture.flow import Flow
from stegvox.capture.table import Limits
from stegvox.core.audio import NotAudioError, measure_audio
from stegvox.core.errors import StegvoxError
from stegvox.core.files import PathLike, Paths, as_paths, find_files, passed_over
from stegvox.core.pipes import Spooled
from stegvox.core.progress import Meter
from stegvox.core.source import Source
from stegvox.streams.captures import Capture, CaptureFile, is_capture
from stegvox.streams.reader import open_input, read_file
from stegvox.streams.rotation import Rotation
from stegvox.streams.track import NotG729Error, Track

_SETTLING_SECONDS, _REMARK_SECONDS = 1, 600


class Arrived(NamedTuple):
    capture: Capture
    flow: Flow
    notes: tuple[str, ...] = ()


class Counted(NamedTuple):
    """The census of a capture is due: at its end, and now and then while it is live."""

    capture: Capture
    is_final: bool = True


# A callable is called once all before it has been judged and taken. None lets finished results out.
Event = Arrived | Counted | Track | StegvoxError | Callable[[], None] | None


class Watch:
    """Turns the passing of real time at a live capture into events."""

    def __init__(self, capture: Capture) -> None:
        self._capture = capture
        self._began = self._heard = self._remarked = time.monotonic()
        self._packets = self._notes = 0

    def events(self, *, is_caught_up: bool) -> Iterator[Event]:
        capture, now = self._capture, time.monotonic()
        if capture.census.packets > self._packets:
            self._packets, self._heard = capture.census.packets, now
        yield from (
            Arrived(capture, flow) for flow in capture.table.ended((now - self._heard) * is_caught_up)
        )
        if is_caught_up and now - self._began > _SETTLING_SECONDS:  # a scan that lags sheds these first
            yield from (Arrived(capture, flow) for flow in capture.table.previews())
        if now - self._remarked > _REMARK_SECONDS or len(capture.census.notes) > self._notes:
            self._remarked, self._notes = now, len(capture.census.notes)
            yield Counted(capture, is_final=False)
        yield None


def finish(capture: Capture, notes: list[str]) -> Iterator[Event]:
    yield from (Arrived(capture, flow, tuple(notes)) for flow in capture.table.finish())
    yield Counted(capture)


def read_inputs(
    paths: Paths,
    stop: threading.Event,
    on_capture: Callable[[Capture], None] | None = None,
    copies: Mapping[str, PathLike] | None = None,
) -> Iterator[Event]:
    """A fault in one file is an event, and the others are still read.

    `copies` stand in for pipes, by name.
    """
    files: dict[Path, None] = {}
    named = as_paths(paths)
    for path in named:
        try:
            files |= dict.fromkeys(find_files(path))
        except (StegvoxError, OSError) as error:
            yield as_ours(error, path)
    rotation = Rotation(list(files))
    with Meter("Scanning", sum(file.stat().st_size for file in files if file.is_file())) as meter:
        for file in rotation:
            if stop.is_set():
                break
            try:
                with open_input((copies or {}).get(str(file), file), stop) as source:
                    if is_capture(source):
                        capture = Capture(str(file), Limits())
                        if on_capture:
                            on_capture(capture)
                        yield from _read_series(capture, source, rotation, stop, meter)
                    else:
                        yield from _read_other(file, source)
                        meter.advance(source.take_progress())
            except NotG729Error as error:
                if not passed_over(file, named=file in named):
                    yield error
            except (StegvoxError, OSError) as error:
                yield as_ours(error, file)


def _read_series(
    capture: Capture, first: Source, rotation: Rotation, stop: threading.Event, meter: Meter
) -> Iterator[Event]:
    """One capture, and each file that goes on where the last ended."""
    notes: list[str] = []
    errors: list[StegvoxError] = []

    def read(source: Source) -> Iterator[Event]:
        file, watch = CaptureFile(source), Watch(capture)
        capture.begin_file(source.name)
        for packets in file.blocks():
            capture.add(packets)
            meter.advance(source.take_progress())
            yield from watch.events(is_caught_up=file.is_caught_up)
            if stop.is_set() and source.pipe is None:
                notes.append("the scan was stopped before the end of the capture")
                return
        capture.census.sha256 = source.sha256
        notes.extend([] if stop.is_set() else file.closing_notes())

    path: Path | None = Path(first.name)
    while path and not stop.is_set():
        try:
            if capture.census.files:
                with open_input(path) as source:
                    yield from read(source)
            else:
                yield from read(first)
        except (StegvoxError, OSError) as error:
            errors.append(as_ours(error, path))
            notes.append("the capture is damaged, and was read only up to there")
        path = rotation.successor(path, capture.last_time)
    capture.census.notes.update(notes * (not errors))
    yield from finish(capture, list(dict.fromkeys(notes)))
    yield from errors
    if not errors and not stop.is_set():
        yield lambda: capture.check_readable(notes)


def _read_other(path: PathLike, source: Source) -> list[Track]:
    """G.711 in a WAV or AU file is audio as well."""
    if source.pipe or source.is_decompressed or str(path) == "-":
        path = Spooled(source.name, source.read)
    try:
        with open_input(path) as again:
            tracks = read_file(again)
    except NotG729Error:
        try:
            return [Track(source.name, codec="pcm", audio=measure_audio(path))]
        except NotAudioError:
            raise NotG729Error(
                f"{source.name}: is neither a capture, a codec's frames nor audio in a known format"
            ) from None
    if tracks[0].frames and tracks[0].frames.codec == "g711" and again.head.startswith((b"RIFF", b".snd")):
        tracks[0] = replace(tracks[0], audio=measure_audio(path))
    return tracks


def as_ours(error: StegvoxError | OSError, path: PathLike) -> StegvoxError:
    if isinstance(error, StegvoxError):
        return error
    return StegvoxError(f"{error.filename or path}: {error.strerror}")
