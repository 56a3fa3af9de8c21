"""The pcap and pcapng containers (the IETF OPSAWG drafts of those names).

Only the hop from one record to the next is a Python loop. It costs less than loading a compiler would.
"""

import re
import struct
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stegvox.core.errors import StegvoxError
from stegvox.core.source import Source
from stegvox.streams.capture.octets import Integers, Octets

_PCAP = re.compile(rb"(\xd4\xc3|\x4d\x3c|\x34\xcd)\xb2\xa1\x02\0|\xa1\xb2(\xc3\xd4|\x3c\x4d|\xcd\x34)\0\x02")
_PCAPNG = re.compile(rb"\n\r\r\n....(\x4d\x3c\x2b\x1a|\x1a\x2b\x3c\x4d)", re.DOTALL)
_NANOSECOND_MAGIC, _LONG_HEADER_MAGIC = 0xA1B23C4D, 0xA1B2CD34
_SECTION, _INTERFACE, _OLD_PACKET, _SIMPLE_PACKET, _PACKET = 0x0A0D0D0A, 1, 2, 3, 6
_TIME_RESOLUTION, _TIME_OFFSET = 9, 14
_MAX_PACKET_BYTES, _MAX_BLOCK_BYTES, _MAX_INTERFACES = 1 << 20, 1 << 24, 1 << 16


class DamagedCaptureError(StegvoxError):
    """The container cannot be followed past some point. The packets before it were good."""


class Packets(NamedTuple):
    """Captured packets, as places in a block. Times are in seconds."""

    octets: Octets
    starts: Integers
    ends: Integers
    link_types: Integers
    times: NDArray[np.float64]


def resembles(head: bytes) -> bool:
    return bool(_PCAP.match(head) or _PCAPNG.match(head))


def read_packets(source: Source) -> Iterator[Packets]:
    """Yield the packets, a few megabytes at a time."""
    container = _Pcap(source) if _PCAP.match(source.head) else _Pcapng()
    rest, offset = b"", container.header_bytes
    while block := source.read():
        block = rest + block
        packets, end, damaged = container.split(block)
        if len(packets.starts):
            yield packets
        rest, offset = block[end:], offset + end
        if damaged:
            raise DamagedCaptureError(
                f"{source.name}: the capture is damaged at byte {offset}, and nothing after it was read; "
                "`pcapfix` may mend it"
            )
    if rest:
        source.notes.append("the capture is cut off in the middle of a packet")


class _Pcap:
    header_bytes = 24

    def __init__(self, source: Source) -> None:
        header = source.read(self.header_bytes)
        if len(header) < self.header_bytes:
            raise source.error("the capture is cut off in its header")
        self._order = ">" if header[0] == 0xA1 else "<"
        magic, link = struct.unpack(f"{self._order}I16xI", header)
        self._link_type = link & 0xFFFF  # the rest describes a frame check sequence
        self._tick = 1e-9 if magic == _NANOSECOND_MAGIC else 1e-6
        self._record_bytes = 24 if magic == _LONG_HEADER_MAGIC else 16

    def split(self, block: bytes) -> tuple[Packets, int, bool]:
        """Return the whole packets of `block`, where they end, and whether damage follows."""
        captured_size = struct.Struct(f"{self._order}8xI").unpack_from
        header, position, records = self._record_bytes, 0, []
        last = len(block) - header
        while position <= last:
            records.append(position)
            position += header + captured_size(block, position)[0]
        octets, bounds = Octets(block), np.array([*records, position])
        too_long = np.diff(bounds) > _MAX_PACKET_BYTES
        count = int(np.argmax(np.r_[too_long | (bounds[1:] > len(block)), True]))
        starts = bounds[:count]
        times = octets.number(starts, 4, self._order) + self._tick * octets.number(starts + 4, 4, self._order)
        packets = Packets(
            octets, starts + header, bounds[1 : count + 1], np.full(count, self._link_type), times
        )
        return packets, int(bounds[count]), bool(too_long.any())


class _Interface(NamedTuple):
    link_type: int
    big_endian: bool
    tick: float = 1e-6
    time_offset: int = 0


class _Pcapng:
    header_bytes = 0

    def __init__(self) -> None:
        self._order = "<"
        self._interfaces: list[_Interface] = []  # of every section so far
        self._section_start = 0  # the index there of this section's interface 0

    def split(self, block: bytes) -> tuple[Packets, int, bool]:
        """Return the whole packets of `block`, where they end, and whether damage follows."""
        type_and_size = struct.Struct(f"{self._order}II").unpack_from
        position, damaged, length = 0, False, len(block)
        records: list[int] = []
        sections = [(0, self._section_start)]
        while position + 12 <= length:
            kind, size = type_and_size(block, position)
            if kind == _SECTION:
                self._order = ">" if block[position + 8] == 0x1A else "<"
                type_and_size = struct.Struct(f"{self._order}II").unpack_from
                _, size = type_and_size(block, position)
                self._section_start = len(self._interfaces)
                sections.append((position, self._section_start))
            if size < 12 or size & 3 or position + size > length:
                damaged = size < 12 or size & 3 > 0 or size > _MAX_BLOCK_BYTES
                break
            if kind in (_PACKET, _SIMPLE_PACKET, _OLD_PACKET):
                records.append(position)
            elif kind == _INTERFACE:
                if damaged := size < 20 or len(self._interfaces) == _MAX_INTERFACES:
                    break
                self._interfaces.append(self._interface(block[position + 8 : position + size - 4]))
            position += size
        if records and not self._interfaces:
            position, damaged, records = records[0], True, []
        return (
            self._packets(Octets(block), np.array(records, np.int64), np.array(sections)),
            position,
            damaged,
        )

    def _interface(self, body: bytes) -> _Interface:
        interface = _Interface(struct.unpack_from(f"{self._order}H", body)[0], self._order == ">")
        position = 8
        while position + 4 <= len(body):
            code, size = struct.unpack_from(f"{self._order}HH", body, position)
            value = body[position + 4 : position + 4 + size]
            if code == _TIME_RESOLUTION and value:
                interface = interface._replace(tick=(0.5 if value[0] & 0x80 else 0.1) ** (value[0] & 0x7F))
            elif code == _TIME_OFFSET and len(value) == 8:
                interface = interface._replace(time_offset=struct.unpack(f"{self._order}q", value)[0])
            position += 4 + size + -size % 4
        return interface

    def _packets(self, octets: Octets, records: Integers, sections: Integers) -> Packets:
        section_start = sections[np.searchsorted(sections[:, 0], records, "right") - 1, 1]
        unknown = _Interface(link_type=0xFFFF, big_endian=False)
        link_type, big_endian, tick, time_offset = np.array([*self._interfaces, unknown], float).T
        words = octets.gather(records, "V24").view("<u4").reshape(-1, 6)
        swapped = big_endian[section_start] > 0
        words[swapped] = words[swapped].byteswap()
        kind, size, interface, high, low, captured = words.astype(np.int64).T
        simple = kind == _SIMPLE_PACKET  # it has a length where the others name their interface, and no time
        captured = np.where(simple, interface, captured)
        interface = np.where(kind == _OLD_PACKET, interface >> 16 * swapped & 0xFFFF, interface * ~simple)
        interface = np.minimum(section_start + interface, len(self._interfaces))
        starts = records + np.where(simple, 12, 28)
        times = ((high * 2.0**32 + low) * tick[interface] + time_offset[interface]) * ~simple
        ends = np.minimum(starts + captured, records + size - 4)
        return Packets(octets, starts, ends, link_type[interface].astype(np.int64), times)
