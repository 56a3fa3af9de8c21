"""A folder of evidence for each call: its packets, its audio, its results, and their hashes."""

import json
import re
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path

import numpy as np

from stegvox.capture import writing
from stegvox.capture.octets import Integers
from stegvox.core.errors import NothingFoundError, StegvoxError
from stegvox.core.files import PathLike, Paths, as_paths, atomic_folder, check_output_folder, sha256_of
from stegvox.core.pipes import rereadable
from stegvox.detect.detector import Detector
from stegvox.scanning.calls import Call, gather_calls
from stegvox.scanning.inputs import Arrived, Event, read_inputs
from stegvox.scanning.result import STEGO, iso_time, version
from stegvox.scanning.scanner import Scanner
from stegvox.scanning.windows import DEFAULT_FALSE_ALARM_RATE
from stegvox.streams.captures import Capture, CaptureFile
from stegvox.streams.conversation import write_conversation
from stegvox.streams.reader import open_input

_FORMAT, _VERSION = "call export", 1
_PACKETS, _AUDIO, _RESULT, _MANIFEST = "call.pcapng", "call.wav", "result.json", "manifest.sha256"


def export(
    captures: Paths,
    out: PathLike,
    *,
    call: str | None = None,
    ssrc: int | None = None,
    model: PathLike | Detector | None = None,
    false_alarm_rate: float = DEFAULT_FALSE_ALARM_RATE,
    on_error: Callable[[StegvoxError], None] | None = None,
    force: bool = False,
) -> list[Path]:
    """Write a folder in `out` for each flagged call, or for those with this Call-ID or a stream of this SSRC.

    Only their owner can read them. Either all are written, or none.

    Raises:
        NothingFoundError: there is no such call.
    """
    if call is not None and ssrc is not None:
        raise StegvoxError("choose one of --call and --ssrc")
    check_output_folder(out, force=True)
    named = as_paths(captures)
    copies = {str(path): rereadable(path) for path in named if str(path) == "-" or path.is_fifo()}
    index = _Index()
    events = index.note(read_inputs(named, threading.Event(), index.add_capture, copies))
    results = [result for result in Scanner(model, false_alarm_rate, on_error).judge(events) if result.stream]
    calls = [found for found in gather_calls(results) if _is_wanted(found, call, ssrc)]
    if not calls:
        which = (
            f"with Call-ID {call}"
            if call
            else "that is flagged"
            if ssrc is None
            else f"with SSRC {ssrc:#010x}"
        )
        raise NothingFoundError(f"{', '.join(map(str, named))}: holds no call {which}")

    folders = [Path(out, name) for name in _names(calls)]
    for folder in folders:
        check_output_folder(folder, force=force, inputs=named)
    Path(out).mkdir(0o700, parents=True, exist_ok=True)
    with ExitStack() as outputs:
        partials = [
            outputs.enter_context(atomic_folder(folder, force=force, private=True)) for folder in folders
        ]
        for name, capture in index.captures.items():
            own = {
                partial: found
                for partial, found in zip(partials, calls, strict=True)
                if found[0].origin[0] == name
            }
            files = [copies.get(file, file) for file in capture.census.files] if own else []
            _copy_packets(files, {partial / _PACKETS: index.numbers(found) for partial, found in own.items()})
            sources = [{"file": str(file), "sha256": sha256_of(file)} for file in files]
            for partial, found in own.items():
                _describe(partial, found, sources, false_alarm_rate)
    return folders


class _Index:
    """Which packets belong to each stream."""

    def __init__(self) -> None:
        self.captures: dict[str, Capture] = {}
        self._numbers = defaultdict[tuple[str, int], list[Integers]](list)

    def add_capture(self, capture: Capture) -> None:
        self.captures[capture.census.file], capture.table.unwrapper.sources = capture, {}

    def note(self, events: Iterator[Event]) -> Iterator[Event]:
        for event in events:
            if isinstance(event, Arrived):
                flow = event.flow
                parts = [
                    flow.packets["number"],
                    flow.control["number"],
                    np.array(flow.signalling_numbers, np.int64),
                ]
                self._numbers[event.capture.census.file, flow.part.serial].append(np.concatenate(parts))
            yield event

    def numbers(self, call: Call) -> Integers:
        """With every fragment and segment that gave them bytes."""
        numbers = np.unique(
            np.concatenate([some for result in call for some in self._numbers[result.origin]])
        )
        sources = self.captures[call[0].origin[0]].table.unwrapper.sources or {}
        found = new = set(numbers.tolist()) if sources else set()
        while new := {earlier for number in new for earlier in sources.get(number, ())} - found:
            found = found | new
        return np.array(sorted(found)) if sources else numbers


def _is_wanted(call: Call, call_id: str | None, ssrc: int | None) -> bool:
    if call_id is not None:
        return call[0].sip is not None and call[0].sip.call_id == call_id.strip()
    if ssrc is not None:
        return any(result.stream and result.stream.ssrc == ssrc for result in call)
    return call[0].verdict == STEGO


def _names(calls: list[Call]) -> Iterator[str]:
    """Its start, then its Call-ID or SSRC in characters that any file system and shell take."""
    taken = defaultdict[str, int](int)
    for call in calls:
        first, start = call[0], min(result.start or 0 for result in call)
        label = (first.sip and first.sip.call_id) or f"{first.stream.ssrc if first.stream else 0:#010x}"
        name = f"{re.sub('[-:]', '', iso_time(start)[:19])}Z-{_plain(label)}"
        taken[name.lower()] += 1
        yield name if taken[name.lower()] == 1 else f"{name}~{taken[name.lower()]}"


def _plain(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]+", "_", text)[:60]


def _copy_packets(files: list[PathLike], wanted: dict[Path, Integers]) -> None:
    writers, first = {path: writing.CaptureWriter(path) for path in wanted}, 0
    for file in files:
        with open_input(file) as source, suppress(StegvoxError):  # damage, which the scan has reported
            for packets in CaptureFile(source).blocks():
                last = first + len(packets.starts)
                for path, numbers in wanted.items():
                    if len(rows := numbers[slice(*numbers.searchsorted([first, last]))] - first):
                        with path.open("ab") as out:
                            for record in writing.records(packets, rows.tolist()):
                                writers[path].write(out, record)
                first = last


def _describe(folder: Path, call: Call, sources: list[dict[str, str]], false_alarm_rate: float) -> None:
    write_conversation(folder / _PACKETS, folder / _AUDIO, [result.stream for result in call])
    for number, result in enumerate(call, 1):
        for place, found in enumerate(result.findings, 1):
            if found.recovered:
                (
                    folder / f"recovered-{number}-{place}-{_plain(found.method or found.analyser)}.bin"
                ).write_bytes(found.recovered)
    facts = {"format": _FORMAT, "version": _VERSION, "stegvox": version(), "verdict": call[0].verdict}
    facts |= {
        "false_alarm_rate": false_alarm_rate,
        "captures": sources,
        "streams": [result.to_json() for result in call],
    }
    (folder / _RESULT).write_text(json.dumps(facts, indent=2) + "\n")
    (folder / _MANIFEST).write_text(
        "".join([f"{sha256_of(file)}  {file.name}\n" for file in sorted(folder.iterdir())])
    )
    for file in folder.iterdir():
        file.chmod(0o600)
