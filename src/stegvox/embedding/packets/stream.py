"""One RTP stream of a capture as a cover, and its packets taken apart so that they can be changed."""

import struct
import tempfile
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from stegvox.capture.flow import Flow
from stegvox.capture.octets import Integers, Table
from stegvox.capture.rtp import CSRC_COUNT, EXTENDED, FIXED_BYTES, PADDED
from stegvox.core.errors import StegvoxError
from stegvox.core.files import PathLike
from stegvox.core.frames import Bytes
from stegvox.streams.reader import read_streams
from stegvox.streams.rewriting import Sent, rewrite_packets
from stegvox.streams.track import Track

_HEADER = struct.Struct(">BBHII")
_VERSION = 0x80


@dataclass
class Packet:
    """`extension` has its own header, and `padding` its count."""

    time: float
    marker: bool
    type: int
    sequence: int
    timestamp: int
    ssrc: int
    csrcs: bytes
    extension: bytes
    payload: bytes
    padding: bytes

    @classmethod
    def of(cls, flow: Flow, row: int) -> Self:
        content, (time, header, size) = flow.packet(row), flow.packets[["time", "header", "size"]][row].item()
        flags, kind, *numbers = _HEADER.unpack_from(content)
        sources = FIXED_BYTES + 4 * (flags & CSRC_COUNT)
        parts = content[FIXED_BYTES:sources], content[sources:header], content[header:][:size]
        sequence, timestamp, ssrc = numbers
        return cls(time, kind > 127, kind & 127, sequence, timestamp, ssrc, *parts, content[header + size :])

    def __bytes__(self) -> bytes:
        flags = (
            _VERSION | PADDED * bool(self.padding) | EXTENDED * bool(self.extension) | len(self.csrcs) // 4
        )
        header = _HEADER.pack(flags, self.marker << 7 | self.type, self.sequence, self.timestamp, self.ssrc)
        return header + self.csrcs + self.extension + self.payload + self.padding


@dataclass
class Draft:
    """A stream's voice packets while methods change them, and the RTCP that they add."""

    packets: list[Packet]
    control: list[Sent] = field(default_factory=list)


@dataclass(frozen=True, eq=False)
class PacketStream:
    """Its units are the packets of its most common payload type, each once, in the order that they were sent.

    Attributes:
        sent: if it was embedded in, what takes the place of the cover's packets.
    """

    path: PathLike
    track: Track
    sent: tuple[Sent, ...] = field(default=(), repr=False)
    codec = "packets"

    @property
    def flow(self) -> Flow:
        assert self.track.flow is not None
        return self.track.flow

    @cached_property
    def _units(self) -> Integers:
        """Among the track's payloads, where a packet with redundancy may have several."""
        rows, packets = self.track.payloads["packet"], self.flow.packets
        is_voice = (packets["type"] == np.bincount(packets["type"]).argmax()) & ~packets["cut"]
        is_own = packets["sequence"][rows] == self.track.payloads["sequence"]
        _, firsts = np.unique(np.where(is_own, rows, -1), return_index=True)
        return np.sort(firsts[(is_voice[rows] & is_own)[firsts]])

    @cached_property
    def rows(self) -> Integers:
        """In the flow."""
        return self.track.payloads["packet"][self._units].astype(np.int64)

    @cached_property
    def packets(self) -> Table:
        return self.flow.packets.take(self.rows)

    @cached_property
    def positions(self) -> Integers:
        return np.cumsum(1 + self.track.payloads["lost"], dtype=np.int64)[self._units]

    @property
    def sizes(self) -> Integers:
        return self.packets["size"].astype(np.int64)

    @property
    def starts(self) -> Integers:
        """Of the payloads."""
        return self.flow.payload_starts[self.rows]

    def bytes_at(self, places: Integers, width: int) -> Bytes:
        """(units, width), with whatever lies there for a packet that is too short."""
        octets = self.flow.octets
        inside = places.clip(0, max(len(octets.content) - width, 0))
        return (
            octets.rows(inside, width)
            if len(octets.content) >= width
            else np.zeros((len(places), width), np.uint8)
        )

    def draft(self) -> Draft:
        return Draft([Packet.of(self.flow, row) for row in self.rows.tolist()])

    def changed(self, draft: Draft) -> "PacketStream":
        """As a reader finds it in the written capture. Copies of a packet change with it."""
        flow, sent = self.flow, list(draft.control)
        times = flow.packets["time"].tolist()
        changes = {
            flow.packet(row): (packet.time - times[row], bytes(packet))
            for row, packet in zip(self.rows.tolist(), draft.packets, strict=True)
        }
        for row, time in enumerate(times):
            delay, content = changes.get(flow.packet(row), (0, flow.packet(row)))
            sent.append(Sent(time + delay, content))
        with tempfile.TemporaryDirectory() as folder:
            rewrite_packets(self.path, flow, sent, trial := Path(folder, "trial.pcapng"))
            found = (track for track in read_streams(trial) if track.rtp == flow.rtp)
            track = min(found, key=lambda one: abs((one.start or 0) - times[0]), default=None)
        if track is None:
            raise StegvoxError(f"{self.track}: would no longer be taken for RTP; use a lower rate")
        return PacketStream(self.path, track, tuple(sent))
