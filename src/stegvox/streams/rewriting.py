"""Copying a capture with the packets of one flow changed, and every other packet kept."""

import heapq
import struct
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from stegvox.capture import writing
from stegvox.capture.container import SECOND
from stegvox.capture.flow import Flow
from stegvox.capture.layers import peel_all
from stegvox.capture.octets import Integers, Octets
from stegvox.capture.walk import LINK, Walk
from stegvox.capture.wire import checksum
from stegvox.capture.writing import Record
from stegvox.core.errors import StegvoxError
from stegvox.core.files import PathLike, atomic_output
from stegvox.core.frames import Bytes, FrameStream
from stegvox.streams.captures import CaptureFile
from stegvox.streams.codecs import codec_of
from stegvox.streams.reader import open_input
from stegvox.streams.track import Track

_UDP_BYTES = 8


class Sent(NamedTuple):
    """A whole RTP packet, or with `is_control` one of RTCP, and its time in seconds since 1970."""

    time: float
    content: bytes
    trailer: bytes = b""  # after the datagram, within its IP packet
    is_control: bool = False


def rewrite_frames(
    path: PathLike, track: Track, stream: FrameStream, out: PathLike, *, force: bool = False
) -> None:
    """Put the speech frames of `stream` where those of `track` stand, in copies of a packet too."""
    flow, codec = track.flow, codec_of(stream.codec)
    assert flow is not None
    if track.frame_places is None or (flow.packets["offset"] < 0).any():
        raise StegvoxError(
            f"{track}: its frames are divided between packets, so they cannot be changed in place"
        )
    content = np.frombuffer(flow.octets.content, np.uint8).copy()
    assert track.frames is not None
    _flip(content, track.frame_places, codec.speech_bytes(stream) ^ codec.speech_bytes(track.frames))
    changed, first_copies = {}, dict[bytes, bytes]()
    for row, (number, offset, length) in enumerate(flow.packets[["number", "offset", "length"]].tolist()):
        start = flow.starts[row]
        changed[number] = (
            offset,
            first_copies.setdefault(flow.packet(row), content[start : start + length].tobytes()),
        )

    def patched() -> Iterator[Record]:
        for number, record in enumerate(_records(path)):
            if number in changed:
                record = record._replace(frame=_overwritten(record, *changed[number]))
            yield record

    _write(patched(), out, force)


def _flip(content: Bytes, places: Integers, changes: Bytes) -> None:
    """Invert the bits that are set in `changes`, each row of which starts at the bit that `places` gives."""
    rows, columns = np.nonzero(changes)
    words, at = (
        changes[rows, columns].astype(np.int64) << 8 - (places[rows] & 7),
        (places[rows] >> 3) + columns,
    )
    np.bitwise_xor.at(content, at, (words >> 8).astype(np.uint8))
    np.bitwise_xor.at(content, at + 1, words.astype(np.uint8))


def rewrite_packets(
    path: PathLike, flow: Flow, sent: Sequence[Sent], out: PathLike, *, force: bool = False
) -> None:
    """Put `sent` in place of the flow's RTP packets.

    Its own RTCP stays, and new RTCP goes to the next port.
    """
    if not flow.packets["plain"].all():
        raise StegvoxError(
            f"{path} ({flow.rtp}): lies in a tunnel or in TCP, where packets cannot be added or resized"
        )
    numbers = set(flow.packets["number"].tolist())
    first = int(flow.packets["number"][0])
    model = next(record for number, record in enumerate(_records(path)) if number == first)
    headers = _Headers.of(model)
    ours = [headers.around(packet, model) for packet in sorted(sent, key=lambda packet: packet.time)]
    others = (record for number, record in enumerate(_records(path)) if number not in numbers)
    _write(heapq.merge(others, ours, key=lambda record: record.nanoseconds), out, force)


def _records(path: PathLike) -> Iterator[Record]:
    with open_input(path) as source:
        for packets in CaptureFile(source).blocks():
            yield from writing.records(packets)


def _write(records: Iterable[Record], out: PathLike, force: bool) -> None:
    if Path(out).suffix.lower() not in writing.SUFFIXES:
        raise StegvoxError(f"{out}: name a .pcap or .pcapng file")
    writer = writing.CaptureWriter(out)
    with atomic_output(out, force=force) as partial, partial.open("wb") as file:
        for record in records:
            writer.write(file, record)


def _overwritten(record: Record, offset: int, content: bytes) -> bytes:
    """A UDP checksum just before the content follows the change (RFC 1624)."""
    frame = bytearray(record.frame)
    old, frame[offset : offset + len(content)] = bytes(frame[offset : offset + len(content)]), content
    length, total = struct.unpack_from(">HH", frame, offset - 4)
    if total and length == _UDP_BYTES + len(content):
        change = int.from_bytes(checksum(content)) - int.from_bytes(checksum(old))
        frame[offset - 2 : offset] = ((total + change) % 0xFFFF or 0xFFFF).to_bytes(2)
    return bytes(frame)


class _Headers(NamedTuple):
    """Where the IP and UDP headers of a plain datagram start."""

    ip: int
    udp: int
    host_bytes: int

    @classmethod
    def of(cls, record: Record) -> "_Headers":
        at, layer, end = (np.array([value]) for value in (0, LINK + record.link_type, len(record.frame)))
        peel_all(walk := Walk(Octets(record.frame), at, layer, end, end.copy()))
        host_bytes = int(walk.host_bytes[0])
        return cls(int(walk.hosts[0, 0]) - (12 if host_bytes == 4 else 8), int(walk.ports[0, 0]), host_bytes)

    def around(self, packet: Sent, model: Record) -> Record:
        link, ip = model.frame[: self.ip], bytearray(model.frame[self.ip : self.udp])
        *ports, _, had_checksum = struct.unpack_from(">4H", model.frame, self.udp)
        length = _UDP_BYTES + len(packet.content)
        udp = struct.pack(">3H", *(port | packet.is_control for port in ports), length)
        hosts = bytes(ip[12:20] if self.host_bytes == 4 else ip[8:40])
        total = checksum(hosts + struct.pack(">HH", 17, length) + udp + packet.content).replace(
            b"\0\0", b"\xff\xff"
        )
        body = udp + (total if had_checksum else bytes(2)) + packet.content + packet.trailer
        if self.host_bytes == 4:
            ip[2:4], ip[10:12] = (len(ip) + len(body)).to_bytes(2), bytes(2)
            ip[10:12] = checksum(bytes(ip))
        else:
            ip[4:6] = (len(ip) - 40 + len(body)).to_bytes(2)
        frame = link + ip + body
        return Record(model.link_type, round(packet.time * 10**6) * (SECOND // 10**6), frame, len(frame))
