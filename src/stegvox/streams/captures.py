"""The one path from captured bytes to flows, for a file, a pipe and a series of rotating files."""

import bisect
import math
import time
from collections.abc import Iterator
from dataclasses import replace

from stegvox.capture import services
from stegvox.capture.census import Census
from stegvox.capture.container import MAGIC_BYTES, SECOND, Container, Packets, open_container
from stegvox.capture.flow import Flow
from stegvox.capture.table import FlowTable, Limits
from stegvox.core.errors import StegvoxError
from stegvox.core.frames import MAX_HOURS
from stegvox.core.progress import log
from stegvox.core.source import BLOCK_BYTES, Source
from stegvox.streams.identify import identify
from stegvox.streams.track import Track

_GATHER_SECONDS = 0.5  # that a pipe's bytes wait for more
# A reader wants each stream whole, whatever its pauses. The bytes are those of 12 hours of G.711.
WHOLE_STREAMS = Limits(math.inf, math.inf, MAX_HOURS * 3600 * 11_000, in_order=True)


def is_capture(source: Source) -> bool:
    return open_container(source.peek(MAGIC_BYTES)) is not None


class CaptureFile:
    """The packets of one file or pipe.

    Attributes:
        is_caught_up: whether the last block was all that a pipe had to give.
    """

    def __init__(self, source: Source) -> None:
        container = open_container(source.peek(MAGIC_BYTES))
        assert container is not None
        self.source, self.is_caught_up, self.bytes_read = source, False, 0
        self._container: Container = container

    def blocks(self) -> Iterator[Packets]:
        """Until the bytes run out, which for a growing file is not the end.

        A quiet pipe gives empty blocks.
        """
        has_more = True
        while has_more:
            content, has_more = self._gather()
            self.bytes_read += len(content)
            yield self._container.feed(content)
            if self._container.damaged:
                raise self.source.error(
                    f"the capture is damaged at byte {self._container.offset}, and nothing after it was read"
                )

    def _gather(self) -> tuple[bytes, bool]:
        if self.source.pipe is None:
            content = self.source.read()
            return content, bool(content)
        parts, size, deadline = list[bytes](), 0, time.monotonic() + _GATHER_SECONDS
        self.is_caught_up = False
        while size < BLOCK_BYTES and (left := deadline - time.monotonic()) > 0:
            self.is_caught_up |= not self.source.is_ready(0)
            if self.source.is_ready(left):
                if not (part := self.source.read_some()):
                    self.is_caught_up = False
                    return b"".join(parts), False
                parts.append(part)
                size += len(part)
        return b"".join(parts), True

    def closing_notes(self) -> list[str]:
        if not self._container.offset:
            raise self.source.error("the capture is cut off in its header")
        cut = ["the capture is cut off in the middle of a packet"] if self._container.rest else []
        return [*self.source.notes, *cut]


class Capture:
    """A flow table, and the files that its packets came from.

    Attributes:
        last_time: of the latest packet, in seconds since 1970.
    """

    def __init__(self, name: str, limits: Limits) -> None:
        self.census = Census(name)
        self.table = FlowTable(self.census, limits)
        self.last_time, self.streams = -math.inf, 0
        self._firsts: list[int] = []

    def begin_file(self, name: str) -> None:
        if self.census.files[-1:] != [name]:
            self._firsts.append(self.census.packets)
            self.census.files.append(name)

    def add(self, packets: Packets) -> None:
        if len(packets.starts):
            self.table.add(packets)
            self.last_time = int(packets.nanoseconds[-1]) / SECOND

    def file_of(self, number: int) -> str:
        return self.census.files[bisect.bisect(self._firsts, number) - 1]

    def identify(self, flow: Flow) -> Track | None:
        """Safe on any thread. Pass the outcome to `count`."""
        return identify(self.file_of(int(flow.packets["number"][0])), flow)

    def count(self, channel: bytes, packets: int, *, is_stream: bool) -> None:
        if is_stream:
            self.census.in_streams += packets
            self.streams += 1
        else:
            services.count_datagrams(self.census, channel, packets)

    def check_readable(self, notes: list[str]) -> None:
        """Refuse a capture without streams if it was cut, or its link could not be read at all."""
        unread = (+self.census.unread).items()
        faults = [
            *notes,
            *(f"{count} packets are {kind}" for kind, count in unread if services.is_fault_of_capture(kind)),
        ]
        if faults and not self.streams:
            raise StegvoxError(f"{self.census.file}: no RTP stream could be read: {'; '.join(faults)}")


def read_capture(source: Source) -> Iterator[Track]:
    """Yield the RTP streams in order of appearance. Damage is raised after the streams that precede it."""
    capture, file, damage = Capture(source.name, WHOLE_STREAMS), CaptureFile(source), None
    capture.begin_file(source.name)
    try:
        for packets in file.blocks():
            capture.add(packets)
            capture.table.ended()
        notes = file.closing_notes()
    except StegvoxError as error:
        damage, notes = error, ["the capture is damaged, and was read only up to there"]
    for flow in capture.table.finish():
        track = capture.identify(flow)
        capture.count(flow.channel, flow.captured_packets, is_stream=track is not None)
        if track and not flow.part.is_last and not flow.part.place:
            reason = f"longer than {MAX_HOURS} hours; split the capture"
            yield Track(source.name, flow.rtp, track.codec, reason=reason)
        elif track and not flow.part.place:
            yield replace(track, notes=(*notes, *track.notes))
    if damage:
        raise damage
    if not capture.streams:
        capture.check_readable(notes)
        log.warning(
            "%s: %s", source.name, "; ".join(["the capture holds no RTP streams", *capture.census.remarks()])
        )
