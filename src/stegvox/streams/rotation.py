"""Telling which capture file goes on where another ends, as those of tcpdump and dumpcap do."""

import bisect
import re
import zlib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from stegvox.capture.container import MAGIC_BYTES, SECOND, open_container
from stegvox.core.errors import StegvoxError
from stegvox.streams.reader import open_input

_OPENING_BYTES = (2000, 300_000)
_OVERLAP_SECONDS, _PAUSE_SECONDS, _RIVAL_SECONDS = 0.1, 600, 2


class Opening(NamedTuple):
    """A capture's first packet. It names the file through renaming and compression."""

    nanoseconds: int
    checksum: int


def read_opening(path: Path) -> Opening | None:
    """None for a file that is no capture, or has no packet yet."""
    with suppress(OSError, StegvoxError), open_input(path) as source:
        container = open_container(source.peek(MAGIC_BYTES))
        for size in _OPENING_BYTES if container else ():
            if container and len((packets := container.feed(source.read(size))).starts):
                frame = packets.octets.content[packets.starts[0] : packets.ends[0]]
                return Opening(int(packets.nanoseconds[0]), zlib.crc32(frame))
    return None


def by_number(path: Path) -> list[str]:
    """A sort key under which trace2 comes before trace10."""
    return [part.zfill(30) if part.isdigit() else part for part in re.split(r"(\d+)", path.name)]


class Rotation:
    """Gives each file once: in the order given, but numbered captures by their time."""

    def __init__(self, files: list[Path]) -> None:
        self._files, self._given = files, set[Path]()
        openings = {file: read_opening(file) for file in files if len(files) > 1 and file.is_file()}
        timed = [
            (found.nanoseconds / SECOND, by_number(file), file) for file, found in openings.items() if found
        ]
        self._by_folder = defaultdict[Path, list[tuple[float, list[str], Path]]](list)
        self._by_pattern = defaultdict[Path, list[Path]](list)
        for entry in sorted(timed):
            self._by_folder[entry[2].parent].append(entry)
            self._by_pattern[_pattern(entry[2])].append(entry[2])

    def __iter__(self) -> Iterator[Path]:
        for file in self._files:
            for earliest in [*self._by_pattern.pop(_pattern(file), []), file]:
                if earliest not in self._given:
                    self._given.add(earliest)
                    yield earliest

    def successor(self, file: Path, last_time: float) -> Path | None:
        """The capture beside `file` that begins soonest after it ends.

        Of two probes' files, its own probe's.
        """
        timed, near = self._by_folder[file.parent], list[tuple[float, Path]]()
        for index in range(bisect.bisect(timed, (last_time - _OVERLAP_SECONDS,)), len(timed)):
            time, _, other = timed[index]
            if time > (near[0][0] + _RIVAL_SECONDS if near else last_time + _PAUSE_SECONDS):
                break
            if other not in self._given:
                near.append((time, other))
        if not near:
            return None
        found = next((other for _, other in near if _probe(other) == _probe(file)), near[0][1])
        self._given.add(found)
        return found


def _pattern(file: Path) -> Path:
    return file.parent / f"_{re.sub(r'[0-9]+', '', file.name.partition('.')[0])}"


def _probe(file: Path) -> str:
    """Such as eth0 of eth0_00012_20270115080000.pcapng."""
    return re.split(r"[_.-]", file.name)[0]
