"""Bytes in added RTCP. A unit is every 32nd packet, and its report names it by its sequence number."""

import struct
from abc import abstractmethod

import numpy as np

from stegvox.capture.octets import Integers
from stegvox.core.frames import Mask
from stegvox.core.keys import Key
from stegvox.embedding.coders import Bits
from stegvox.embedding.method import Positions
from stegvox.embedding.packets.method import PacketMethod, as_symbols
from stegvox.embedding.packets.stream import Draft, Packet, PacketStream
from stegvox.streams.rewriting import Sent

_EVERY = 32
_RR, _SDES, _APP = 201, 202, 204
_CNAME = b"\x01\x09localhost\0"
_DELAY_SECONDS, _SAME_WRAP_SECONDS = 0.001, 60


def _control(count: int, kind: int, ssrc: int, body: bytes) -> bytes:
    return struct.pack(">BBHI", 0x80 | count, kind, 1 + len(body) // 4, ssrc) + body


class _Reports(PacketMethod):
    breaks_tags = False
    size: int

    @abstractmethod
    def compound(self, packet: Packet, content: bytes) -> bytes: ...

    @abstractmethod
    def parts(self, compound: bytes) -> tuple[bytes, bytes]:
        """The sequence number and the content, if it is one of these."""

    def may_be_in(self, stego: PacketStream) -> bool:
        return any(self.parts(compound)[1] for compound in stego.flow.control_packets())

    def _units(self, stream: PacketStream) -> Integers:
        return np.flatnonzero(stream.packets["sequence"] % _EVERY == 0)

    def positions(self, stego: PacketStream) -> Positions:
        return np.cumsum(np.diff(stego.positions[self._units(stego)], prepend=0).clip(_EVERY) // _EVERY)

    def read(self, stego: PacketStream) -> Bits:
        anchors = stego.packets.take(self._units(stego))
        table = np.zeros((len(anchors), self.size), np.uint8)
        for time, compound in zip(stego.flow.control["time"], stego.flow.control_packets(), strict=True):
            number, content = self.parts(compound)
            if len(content) == self.size:
                is_near = np.abs(anchors["time"] - time) < _SAME_WRAP_SECONDS
                table[is_near & (anchors["sequence"] == int.from_bytes(number))] = list(content)
        return as_symbols(table)

    def change(self, draft: Draft, cover: PacketStream, carrying: Mask, bits: Bits, key: Key) -> None:
        for unit, content in zip(
            self._units(cover)[carrying], np.packbits(bits[carrying] > 0, axis=1), strict=True
        ):
            packet = draft.packets[unit]
            compound = self.compound(packet, content.tobytes())
            draft.control.append(Sent(packet.time + _DELAY_SECONDS, compound, is_control=True))


class App(_Reports):
    """RFC 3550, 6.7, after the empty report and the name that a compound packet starts with."""

    fields, size = ("rtcp app",), 62
    _NAME = b"stat"

    def compound(self, packet: Packet, content: bytes) -> bytes:
        start = _control(0, _RR, packet.ssrc, b"") + _control(1, _SDES, packet.ssrc, _CNAME)
        return start + _control(0, _APP, packet.ssrc, self._NAME + packet.sequence.to_bytes(2) + content)

    def parts(self, compound: bytes) -> tuple[bytes, bytes]:
        body = compound[-self.size - 6 :]
        return (body[4:6], body[6:]) if body.startswith(self._NAME) else (b"", b"")


class Report(_Reports):
    """The jitter, the last report's time and the delay since it, in a report block (RFC 3550, 6.4.2)."""

    fields, size = ("rtcp report",), 12

    def compound(self, packet: Packet, content: bytes) -> bytes:
        block = struct.pack(">III", packet.ssrc ^ 1, 0, packet.sequence) + content
        return _control(1, _RR, packet.ssrc, block) + _control(1, _SDES, packet.ssrc, _CNAME)

    def parts(self, compound: bytes) -> tuple[bytes, bytes]:
        is_own = compound[:2] == bytes([0x81, _RR]) and compound.endswith(_CNAME)
        return (compound[18:20], compound[20:32]) if is_own else (b"", b"")
