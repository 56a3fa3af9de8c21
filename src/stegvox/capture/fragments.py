"""Joining IP fragments (RFC 791, 3.2; RFC 8200, 4.5)."""

import struct
from collections import OrderedDict
from dataclasses import dataclass, field
from typing import NamedTuple

from stegvox.capture.census import Census

_PATIENCE_SECONDS, _MAX_HELD_BYTES, _MAX_FRAGMENTS = 30, 32 << 20, 1024
_OVERHEAD_BYTES = 300  # of holding one fragment
_NEVER_WHOLE = "IP fragments whose packet never became whole"


class Arrival(NamedTuple):
    """When a packet came, and how many captured packets it stands for."""

    number: int
    clock: float
    weight: int


class Joined(NamedTuple):
    """What reassembly made. `numbers` are the packets that gave its bytes."""

    content: bytes
    weight: int
    numbers: list[int]


@dataclass
class _Partial:
    began: float
    pieces: dict[int, bytes] = field(default_factory=dict)  # by offset
    numbers: list[int] = field(default_factory=list)
    weight: int = 0
    held_bytes: int = 0
    length: int | None = None


class Fragments:
    def __init__(self, census: Census) -> None:
        self._census, self._held_bytes = census, 0
        self._partial = OrderedDict[bytes, _Partial]()

    def add(self, hosts: bytes, fragment: bytes, is_ipv6: bool, arrival: Arrival) -> Joined | None:
        """`fragment` starts with its IPv4 header, or IPv6's fragment header."""
        if is_ipv6:
            protocol, place, identity = struct.unpack_from(">BxH4s", fragment.ljust(8))
            offset, more, piece = place & ~7, place & 1, fragment[8:]
        else:
            first, identity, place, protocol = struct.unpack_from(">B3x2sHxB", fragment.ljust(10))
            offset, more, piece = 8 * (place & 0x1FFF), place & 0x2000, fragment[4 * (first & 15) :]
        self.expire(arrival.clock)
        key = hosts + bytes([0 if is_ipv6 else protocol]) + identity
        partial = self._partial.get(key)
        if partial and (partial.pieces.get(offset, piece) != piece or len(partial.numbers) > _MAX_FRAGMENTS):
            self._give_up(key)  # its identity is in use again
        partial = self._partial.setdefault(key, _Partial(arrival.clock))
        partial.pieces[offset] = piece
        partial.numbers.append(arrival.number)
        partial.weight += arrival.weight
        partial.held_bytes += len(piece) + _OVERHEAD_BYTES
        self._held_bytes += len(piece) + _OVERHEAD_BYTES
        if not more:
            partial.length = offset + len(piece)
        if partial.length is None or partial.held_bytes < partial.length:
            return None
        content = bytearray()
        for start in sorted(partial.pieces):
            if start > len(content):
                return None
            content += partial.pieces[start][len(content) - start :]
        self._held_bytes -= self._partial.pop(key).held_bytes
        return Joined(hosts + bytes([protocol]) + content, partial.weight, partial.numbers)

    def expire(self, clock: float) -> None:
        while self._partial:
            key, oldest = next(iter(self._partial.items()))
            if clock - oldest.began <= _PATIENCE_SECONDS and self._held_bytes <= _MAX_HELD_BYTES:
                return
            self._give_up(key)

    def _give_up(self, key: bytes) -> None:
        partial = self._partial.pop(key)
        self._held_bytes -= partial.held_bytes
        self._census.unread[_NEVER_WHOLE] += partial.weight
