"""Writing captured packets as pcap or pcapng."""

import struct
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

from stegvox.capture.container import SECOND, Packets
from stegvox.core.errors import StegvoxError
from stegvox.core.files import PathLike

SUFFIXES = (".pcap", ".pcapng", ".cap")
_SNAP_LENGTH = 262_144


class Record(NamedTuple):
    """`length` is that on the wire."""

    link_type: int
    nanoseconds: int
    frame: bytes
    length: int


def records(packets: Packets, rows: slice | list[int] = slice(None)) -> Iterator[Record]:
    columns = (packets.link_types, packets.nanoseconds, packets.starts, packets.ends, packets.lengths)
    for link_type, nanoseconds, start, end, length in zip(
        *(column[rows].tolist() for column in columns), strict=True
    ):
        yield Record(link_type, nanoseconds, packets.octets.content[start:end], max(length, end - start))


class CaptureWriter:
    """Writes pcapng if `name` ends so, or else pcap, with its one link type and microseconds."""

    def __init__(self, name: PathLike) -> None:
        self._name, self._is_pcapng = name, Path(name).suffix.lower() == ".pcapng"
        self._links: list[int] = []

    def write(self, file: BinaryIO, record: Record) -> None:
        if record.link_type not in self._links:
            file.write(self._header(record.link_type))
            self._links.append(record.link_type)
        sizes = len(record.frame), record.length
        if self._is_pcapng:
            place = self._links.index(record.link_type), *divmod(record.nanoseconds, 2**32)
            file.write(_block(6, struct.pack("<5I", *place, *sizes) + record.frame))
        else:
            seconds, nanoseconds = divmod(record.nanoseconds, SECOND)
            file.write(struct.pack("<4I", seconds % 2**32, nanoseconds // 1000, *sizes) + record.frame)

    def _header(self, link_type: int) -> bytes:
        if self._is_pcapng:
            section = b"" if self._links else _block(0x0A0D0D0A, struct.pack("<IHHq", 0x1A2B3C4D, 1, 0, -1))
            return section + _block(1, struct.pack("<HHIHHB3xI", link_type, 0, 0, 9, 1, 9, 0))
        if self._links:
            raise StegvoxError(f"{self._name}: a .pcap cannot hold several kinds of link; name a .pcapng")
        return struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, _SNAP_LENGTH, link_type)


def _block(kind: int, body: bytes) -> bytes:
    body += bytes(-len(body) % 4)
    return struct.pack("<II", kind, len(body) + 12) + body + struct.pack("<I", len(body) + 12)
