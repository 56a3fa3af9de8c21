"""The pcap and pcapng containers (the IETF OPSAWG drafts of those names), and rtptools' rtpdump.

Each takes bytes as they come. Only the hop from one record to the next is a loop.
"""

import functools
import ipaddress
import re
import struct
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from stegvox.capture.octets import Integers, Octets
from stegvox.capture.wire import RAW_IP_LINK, udp_packet

MAGIC_BYTES = 13
SECOND = 10**9
_PCAP = re.compile(rb"(\xd4\xc3|\x4d\x3c|\x34\xcd)\xb2\xa1\x02\0|\xa1\xb2(\xc3\xd4|\x3c\x4d|\xcd\x34)\0\x02")
_PCAPNG = re.compile(rb"\n\r\r\n....(\x4d\x3c\x2b\x1a|\x1a\x2b\x3c\x4d)", re.DOTALL)
_RTPDUMP = re.compile(rb"#!rtpplay1\.0 ")
_NANOSECOND_MAGIC, _LONG_HEADER_MAGIC = 0xA1B23C4D, 0xA1B2CD34
_SECTION, _INTERFACE, _OLD_PACKET, _SIMPLE_PACKET, _PACKET = 0x0A0D0D0A, 1, 2, 3, 6
_TIME_RESOLUTION, _TIME_OFFSET = 9, 14
_MAX_PACKET_BYTES, _MAX_BLOCK_BYTES, _MAX_INTERFACES = 1 << 20, 1 << 24, 1 << 16
_LARGE_BYTES = 4_000_000  # a smaller block is hopped through in less time than a compiler takes to load
_LATEST_SECOND = 2**32  # a later time is damage, and must not overflow


class Packets(NamedTuple):
    """Captured packets, as places in a block. `lengths` are those on the wire."""

    octets: Octets
    starts: Integers
    ends: Integers
    lengths: Integers
    link_types: Integers
    nanoseconds: Integers  # since 1970


_NONE = Packets(Octets(), *[np.zeros(0, np.int64)] * 5)


class Container:
    """Attributes:
    damaged: whether it cannot be followed past `offset`. The packets before that were good.
    rest: the bytes of a record that is not yet whole.
    """

    def __init__(self) -> None:
        self.damaged, self.offset, self.rest = False, 0, b""

    def feed(self, content: bytes) -> Packets:
        """The packets that `content` completes."""
        octets = Octets(self.rest, content)
        packets, end = self._split(octets)
        self.rest, self.offset = octets.content[end : octets.size], self.offset + end
        return packets

    def _split(self, octets: Octets) -> tuple[Packets, int]:
        """The whole packets of a block, and where they end."""
        raise NotImplementedError


def open_container(head: bytes) -> Container | None:
    """A reader for a capture that starts with these `MAGIC_BYTES`, if it is one."""
    formats = {_PCAP: _Pcap, _PCAPNG: _Pcapng, _RTPDUMP: _Rtpdump}
    return next((container() for magic, container in formats.items() if magic.match(head)), None)


def _hop(block: bytes, position: int, end: int, header: int, is_big_endian: bool, bounds: Integers) -> int:
    """Fill `bounds` with where each pcap record starts, and the last one ends. Returns how many there are."""
    count, lowest, step = 0, 11 if is_big_endian else 8, -1 if is_big_endian else 1
    while position + header <= end:
        bounds[count], count, at = position, count + 1, position + lowest
        size = block[at] + 256 * (
            block[at + step] + 256 * (block[at + 2 * step] + 256 * block[at + 3 * step])
        )
        position += header + size
    bounds[count] = position
    return count + 1


@functools.cache
def _compiled_hop() -> Callable[..., int]:
    from stegvox.core.jit import kernel

    return kernel(_hop)


class _Pcap(Container):
    _HEADER_BYTES, _record_bytes = 24, 16

    def _split(self, octets: Octets) -> tuple[Packets, int]:
        position, header = 0, self._record_bytes
        if not self.offset:
            if octets.size < self._HEADER_BYTES:
                return _NONE, 0
            self._read_header(octets.content)
            position, header = self._HEADER_BYTES, self._record_bytes
        bounds, hop = (
            np.empty(octets.size // header + 2, np.int64),
            _hop if octets.size < _LARGE_BYTES else _compiled_hop(),
        )
        bounds = bounds[: hop(octets.content, position, octets.size, header, self._order == ">", bounds)]
        too_long = np.diff(bounds) > _MAX_PACKET_BYTES
        count = int(np.argmax(np.r_[too_long | (bounds[1:] > octets.size), True]))
        starts, self.damaged = bounds[:count], bool(too_long.any())
        words = octets.gather(starts, "V16").view(f"{self._order}u4").reshape(-1, 4)
        seconds, ticks, _, lengths = words.T.astype(np.int64)
        times, links = seconds * SECOND + ticks * self._tick, np.full(count, self._link_type)
        return Packets(octets, starts + header, bounds[1 : count + 1], lengths, links, times), int(
            bounds[count]
        )

    def _read_header(self, header: bytes) -> None:
        self._order = ">" if header[0] == 0xA1 else "<"
        magic, link = struct.unpack_from(f"{self._order}I16xI", header)
        self._link_type = link & 0xFFFF  # the rest describes a frame check sequence
        self._tick = 1 if magic == _NANOSECOND_MAGIC else 1000
        self._record_bytes = 24 if magic == _LONG_HEADER_MAGIC else 16


class _Interface(NamedTuple):
    link_type: int
    big_endian: bool
    ticks_per_second: int = 10**6
    time_offset: int = 0


class _Pcapng(Container):
    def __init__(self) -> None:
        super().__init__()
        self._order = "<"
        self._interfaces: list[_Interface] = []  # of every section so far
        self._section_start = 0  # the index there of this section's interface 0

    def _split(self, octets: Octets) -> tuple[Packets, int]:
        type_and_size = struct.Struct(f"{self._order}II").unpack_from
        block, position, length = octets.content, 0, octets.size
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
                self.damaged = size < 12 or size & 3 > 0 or size > _MAX_BLOCK_BYTES
                break
            if kind in (_PACKET, _SIMPLE_PACKET, _OLD_PACKET):
                records.append(position)
            elif kind == _INTERFACE:
                if size < 20 or len(self._interfaces) == _MAX_INTERFACES:
                    self.damaged = True
                    break
                self._interfaces.append(self._interface(block[position + 8 : position + size - 4]))
            position += size
        if records and not self._interfaces:
            position, self.damaged, records = records[0], True, []
        return self._packets(octets, np.array(records, np.int64), np.array(sections)), position

    def _interface(self, body: bytes) -> _Interface:
        interface = _Interface(struct.unpack_from(f"{self._order}H", body)[0], self._order == ">")
        position = 8
        while position + 4 <= len(body):
            code, size = struct.unpack_from(f"{self._order}HH", body, position)
            value = body[position + 4 : position + 4 + size]
            if code == _TIME_RESOLUTION and value:
                ticks = (2 if value[0] & 0x80 else 10) ** (value[0] & 0x7F)
                interface = interface._replace(ticks_per_second=min(ticks, 2**62))
            elif code == _TIME_OFFSET and len(value) == 8:
                (offset,) = struct.unpack(f"{self._order}q", value)
                interface = interface._replace(time_offset=max(min(offset, _LATEST_SECOND), -_LATEST_SECOND))
            position += 4 + size + -size % 4
        return interface

    def _packets(self, octets: Octets, records: Integers, sections: Integers) -> Packets:
        section_start = sections[np.searchsorted(sections[:, 0], records, "right") - 1, 1]
        unknown = _Interface(link_type=0xFFFF, big_endian=False)
        link_type, big_endian, ticks_per_second, time_offset = np.array([*self._interfaces, unknown]).T
        words = octets.gather(records, "V28").view("<u4").reshape(-1, 7)
        swapped = big_endian[section_start] > 0
        words[swapped] = words[swapped].byteswap()
        kind, size, interface, high, low, captured, lengths = words.T.astype(np.int64)
        simple = kind == _SIMPLE_PACKET  # it has a length where the others name their interface, and no time
        captured, lengths = np.where(simple, interface, captured), np.where(simple, interface, lengths)
        interface = np.where(kind == _OLD_PACKET, interface >> 16 * swapped & 0xFFFF, interface * ~simple)
        interface = np.minimum(section_start + interface, len(self._interfaces))
        starts = records + np.where(simple, 12, 28)
        seconds, ticks = np.divmod((high & 2**30 - 1) << 32 | low, ticks_per_second[interface])
        seconds = np.clip(seconds + time_offset[interface], 0, _LATEST_SECOND - 1)
        times = seconds * SECOND + np.rint(ticks * (SECOND / ticks_per_second[interface])).astype(np.int64)
        ends = np.maximum(np.minimum(starts + captured, records + size - 4), starts)
        return Packets(octets, starts, ends, lengths, link_type[interface], times * ~simple)


class _Rtpdump(Container):
    """It holds bare RTP and RTCP. Each gets IP and UDP headers, to take the same path as the rest."""

    _HEADER, _RECORD = struct.Struct(">II4sH2x"), struct.Struct(">HHI")
    _MAX_LINE_BYTES = 300

    def _split(self, octets: Octets) -> tuple[Packets, int]:
        block, position, frames, lengths, times = octets.content, 0, [], [], []
        if not self.offset:
            line_end = block.find(b"\n", 0, self._MAX_LINE_BYTES)
            position = line_end + 1 + self._HEADER.size
            if line_end < 0 or position > octets.size:
                self.damaged = line_end < 0 and octets.size > self._MAX_LINE_BYTES
                return _NONE, 0
            self._read_header(block[MAGIC_BYTES:line_end], block[line_end + 1 : position])
        while position + self._RECORD.size <= octets.size:
            size, rtp_length, milliseconds = self._RECORD.unpack_from(block, position)
            self.damaged = not self._RECORD.size <= size < 65_000 or rtp_length >= 65_000
            if self.damaged or position + size > octets.size:
                break
            content = block[position + self._RECORD.size : position + size]
            frame = udp_packet(*self._ends, content.ljust(rtp_length, b"\0"))  # a dump may hold headers only
            frames.append(frame[: len(frame) - max(rtp_length - len(content), 0)])
            lengths.append(len(frame))
            times.append(self._began + milliseconds * 10**6)
            position += size
        sizes = np.array([len(frame) for frame in frames], np.int64)
        ends, links = np.cumsum(sizes), np.full(len(frames), RAW_IP_LINK)
        columns = np.array(lengths, np.int64), links, np.array(times, np.int64)
        return Packets(Octets(*frames), ends - sizes, ends, *columns), position

    def _read_header(self, line: bytes, header: bytes) -> None:
        seconds, microseconds, source, source_port = self._HEADER.unpack(header)
        destination, port = bytes(4), source_port
        with suppress(ValueError):  # some recorders write a host name
            address, _, written_port = line.decode().strip().partition("/")
            destination, port = ipaddress.IPv4Address(address).packed, int(written_port) % 2**16
        self._began, self._ends = (
            seconds * SECOND + microseconds * 1000,
            ((source, source_port), (destination, port)),
        )
