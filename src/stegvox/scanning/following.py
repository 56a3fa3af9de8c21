"""Following the rotating files of a folder, and going on after a kill.

The state names the files that nothing open depends on, and the results already written from the others. A new
run reads those others again, so it loses no call, and leaves out what was written.
"""

import functools
import hashlib
import json
import os
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from stegvox.capture.container import SECOND
from stegvox.capture.table import Limits
from stegvox.core.errors import StegvoxError
from stegvox.core.files import PathLike, Paths, as_paths, write_bytes
from stegvox.core.progress import log
from stegvox.scanning.inputs import Event, Watch, as_ours, finish
from stegvox.scanning.result import ScanResult
from stegvox.streams.captures import Capture, CaptureFile
from stegvox.streams.reader import open_input
from stegvox.streams.rotation import Opening, by_number, read_opening

_FORMAT, _VERSION = "follow state", 1
_EMPTY_CAPTURE_BYTES = 2000
_POLL_SECONDS, _SETTLED_SECONDS, _MAX_TAILS = 0.25, 60, 8

Written = tuple[str, float]  # a stream's endpoints, and the time of its last packet


class State:
    """A line of JSON with the finished files, then a line for each result."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.finished: set[Opening] = set()
        self.written: set[Written] = set()
        if path.exists():
            self._load()
        self.rewrite()

    def _load(self) -> None:
        try:
            first, *lines = self._path.read_bytes().split(b"\n")
            header = json.loads(first)
            if header["format"] != _FORMAT:
                raise ValueError("another format")
            if header["version"] > _VERSION:
                raise StegvoxError(
                    f"{self._path}: is a {_FORMAT} of version {header['version']}; upgrade stegvox"
                )
            self.finished = {Opening(*opening) for opening in header["finished"]}
            self.written = {
                (ends, end) for ends, end in map(json.loads, lines[:-1])
            }  # a kill may cut the last
        except (ValueError, LookupError, TypeError) as error:
            raise StegvoxError(
                f"{self._path}: is not a stegvox {_FORMAT}, or is damaged; name another with --state"
            ) from error

    def rewrite(self) -> None:
        lines = [
            {"format": _FORMAT, "version": _VERSION, "finished": sorted(self.finished)},
            *sorted(self.written),
        ]
        write_bytes(
            self._path, "".join(f"{json.dumps(line)}\n" for line in lines).encode(), force=True, private=True
        )

    def add(self, written: Written) -> None:
        self.written.add(written)
        with self._path.open("a") as file:
            file.write(f"{json.dumps(written)}\n")


@dataclass
class _Tail:
    """`last_number` is that of the last packet read from it, and `file` is None once it is closed."""

    path: Path
    opening: Opening
    file: CaptureFile | None
    closer: ExitStack
    grew: float
    last_number: int = 0


class Follower:
    def __init__(self, paths: Paths, state: PathLike | None) -> None:
        self._folder, *others = as_paths(paths)
        if others or not self._folder.is_dir():
            raise StegvoxError(f"{others[0] if others else self._folder}: --follow takes one folder")
        self._state = State(Path(state) if state else _default_state(self._folder))
        self._capture = Capture(str(self._folder), Limits())
        self._tails: list[_Tail] = []  # of the files that are not finished, in order
        self._mentioned: set[Path] = set()
        self._taken = set(self._state.finished)
        self._openings: dict[tuple[str, int, int], Opening | None] = {}

    def unwritten(self, results: Iterator[ScanResult]) -> Iterator[ScanResult]:
        """A result counts as written once the caller asks for the next."""
        earlier = set(self._state.written)
        for result in results:
            assert result.stream is not None and result.end is not None
            if (written := (f"{result.stream.src} {result.stream.dst}", result.end)) not in earlier:
                yield result
                if not result.ongoing:
                    self._state.add(written)

    def events(self, stop: threading.Event) -> Iterator[Event]:
        watch = Watch(self._capture)
        try:
            while not stop.is_set():
                # Listed first, so that what a writer added to its old file before it began a new one is read.
                present = self._list()
                waiting = [(opening, path) for opening, path in present.items() if opening not in self._taken]
                for tail in self._tails:
                    yield from self._read(tail, watch, stop)
                for opening, path in waiting:
                    if not stop.is_set() and (opened := self._open(path, opening)):
                        yield from self._read(opened, watch, stop)
                        yield from self._retire(set(present))
                if not stop.is_set():
                    yield from watch.events(is_caught_up=not waiting)
                    yield from self._retire(set(present))
                stop.wait(_POLL_SECONDS)
            yield from finish(self._capture, [])
        finally:
            for tail in self._tails:
                tail.closer.close()

    def _list(self) -> dict[Opening, Path]:
        """The captures by their first packet, in order.

        While one is being compressed, the plain one serves.
        """
        known, self._openings, found = self._openings, {}, []
        for path in self._folder.iterdir():
            with suppress(FileNotFoundError):
                if not path.name.startswith(".") and path.is_file():
                    key = (path.name, (facts := path.stat()).st_size, facts.st_mtime_ns)
                    self._openings[key] = known[key] if key in known else read_opening(path)
                    if opening := self._openings[key]:
                        found.append((opening.nanoseconds, by_number(path), opening, path))
                    elif key not in known:
                        self._mention(path, facts.st_size)
        present: dict[Opening, Path] = {}
        for *_, opening, path in sorted(found):
            present.setdefault(opening, path)
        return present

    def _mention(self, path: Path, size: int) -> None:
        """A small file may be a capture that has no packet yet."""
        if size > _EMPTY_CAPTURE_BYTES and path not in self._mentioned:
            self._mentioned.add(path)
            log.warning("Skipped %s: it is not a capture that can be read", path)

    def _open(self, path: Path, opening: Opening) -> _Tail | None:
        closer = ExitStack()
        with suppress(FileNotFoundError):  # it was renamed, and the next listing has it
            changed = path.stat().st_mtime
            if read_opening(path) == opening:
                self._tails.append(
                    _Tail(path, opening, CaptureFile(closer.enter_context(open_input(path))), closer, changed)
                )
                self._taken.add(opening)
                return self._tails[-1]
        return None

    def _read(self, tail: _Tail, watch: Watch, stop: threading.Event) -> Iterator[Event]:
        """As far as the file goes now."""
        try:
            if (
                tail.file
                and tail.file.bytes_read
                and tail.path.exists()
                and read_opening(tail.path) != tail.opening
            ):
                _close(tail)  # a ring of files came round to its name
            for packets in tail.file.blocks() if tail.file else ():
                if len(packets.starts):
                    tail.grew = time.time() if tail.last_number else tail.grew
                    self._capture.begin_file(str(tail.path))
                    self._capture.add(packets)
                    tail.last_number = self._capture.census.packets
                    yield from watch.events(is_caught_up=False)
                if stop.is_set():
                    return
        except (StegvoxError, OSError) as error:
            _close(tail)
            yield as_ours(error, tail.path)

    def _retire(self, present: set[Opening]) -> Iterator[Event]:
        for place, tail in enumerate(self._tails[:-1]):
            if time.time() - tail.grew > _SETTLED_SECONDS or place < len(self._tails) - _MAX_TAILS:
                _close(tail)
        if all(tail.file for tail in self._tails):
            return
        oldest = self._capture.table.oldest_number()
        if done := [tail for tail in self._tails if tail.file is None and tail.last_number <= oldest]:
            self._tails = [tail for tail in self._tails if tail not in done]
            self._taken &= present | {tail.opening for tail in self._tails}
            since = min(tail.opening.nanoseconds for tail in self._tails) / SECOND if self._tails else 0
            yield functools.partial(self._save, {tail.opening for tail in done}, present, since)

    def _save(self, done: set[Opening], present: set[Opening], since: float) -> None:
        self._state.finished = (self._state.finished | done) & present
        self._state.written = {written for written in self._state.written if written[1] >= since - 1}
        self._state.rewrite()


def _close(tail: _Tail) -> None:
    tail.closer.close()
    tail.file = None


def _default_state(folder: Path) -> Path:
    home = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state")
    return home / "stegvox" / f"follow-{hashlib.sha256(os.fsencode(folder.resolve())).hexdigest()[:16]}.jsonl"
