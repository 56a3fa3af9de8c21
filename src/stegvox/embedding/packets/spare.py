"""Bytes where a receiver does not look."""

import numpy as np

from stegvox.capture.rtp import CSRC_COUNT, EXTENDED, FIXED_BYTES, PADDED
from stegvox.core.errors import StegvoxError
from stegvox.embedding.coders import Bits
from stegvox.embedding.packets.method import ByteMethod, as_symbols
from stegvox.embedding.packets.stream import Packet, PacketStream
from stegvox.g729.frames import FRAME_BYTES, SID_BYTES
from stegvox.streams import opus

_BYTES = 7  # with the byte that counts them, two words


class Padding(ByteMethod):
    """RFC 3550, 5.1. Any padding that a packet has comes first."""

    fields = ("padding",)

    def may_be_in(self, stego: PacketStream) -> bool:
        return bool((stego.packets["flags"] & PADDED).any())

    def read(self, stego: PacketStream) -> Bits:
        ends = stego.flow.starts[stego.rows] + stego.packets["length"]
        return as_symbols(stego.bytes_at(ends - 1 - _BYTES, _BYTES))

    def put(self, packet: Packet, content: bytes) -> None:
        kept = packet.padding[: 254 - _BYTES]
        packet.padding = kept + content + bytes([len(kept) + _BYTES + 1])


class Extension(ByteMethod):
    """An element after any others (RFC 8285, 4.2 and 4.3)."""

    fields = ("extension",)
    _NUMBER, _SIZE = 14, 6

    def may_be_in(self, stego: PacketStream) -> bool:
        return bool((stego.packets["flags"] & EXTENDED).any())

    def read(self, stego: PacketStream) -> Bits:
        return as_symbols(stego.bytes_at(stego.starts - self._SIZE, self._SIZE))

    def put(self, packet: Packet, content: bytes) -> None:
        profile, elements = packet.extension[:2] or b"\xbe\xde", packet.extension[4:]
        is_two_byte = profile[0] == 0x10
        elements += bytes(
            [self._NUMBER, self._SIZE] if is_two_byte else [0, self._NUMBER << 4 | self._SIZE - 1]
        )
        packet.extension = profile + (len(elements + content) // 4).to_bytes(2) + elements + content


class Csrc(ByteMethod):
    """A contributing source before any others."""

    fields = ("csrc",)

    def may_be_in(self, stego: PacketStream) -> bool:
        return bool((stego.packets["flags"] & CSRC_COUNT).any())

    def prepare(self, cover: PacketStream, name: object) -> PacketStream:
        if (cover.packets["flags"] & CSRC_COUNT == CSRC_COUNT).any():
            raise StegvoxError(f"{cover.track}: its packets have no room for another contributing source")
        return super().prepare(cover, name)

    def read(self, stego: PacketStream) -> Bits:
        return as_symbols(stego.bytes_at(stego.flow.starts[stego.rows] + FIXED_BYTES, 4))

    def put(self, packet: Packet, content: bytes) -> None:
        packet.csrcs = content + packet.csrcs


class Trailer(ByteMethod):
    """After the last frame, and too few to be taken for one."""

    fields = ("payload",)
    _SIZE = 3

    def prepare(self, cover: PacketStream, name: object) -> PacketStream:
        if cover.track.codec == "opus" and not cover.track.is_encrypted:
            raise StegvoxError(f"{cover.track}: Opus would decode a trailer as sound; use opus-padding")
        return super().prepare(cover, name)

    def read(self, stego: PacketStream) -> Bits:
        return as_symbols(
            stego.bytes_at(stego.starts + stego.sizes - self._SIZE, self._SIZE), stego.sizes > 0
        )

    def put(self, packet: Packet, content: bytes) -> None:
        packet.payload += content


class SurplusSid(ByteMethod):
    """A silence descriptor after the speech frames (RFC 3551, 4.5.6), although the speech goes on."""

    fields, codec = ("payload",), "g729"

    def read(self, stego: PacketStream) -> Bits:
        full = np.bincount(stego.sizes // FRAME_BYTES).argmax()
        has_room = (stego.sizes // FRAME_BYTES == full) & (full > 0)
        return as_symbols(stego.bytes_at(stego.starts + stego.sizes - SID_BYTES, SID_BYTES), has_room)

    def put(self, packet: Packet, content: bytes) -> None:
        packet.payload = packet.payload[: len(packet.payload) // FRAME_BYTES * FRAME_BYTES] + content


class OpusPadding(ByteMethod):
    """RFC 6716, 3.2.5, in packets of one frame."""

    fields, codec = ("payload",), "opus"

    def read(self, stego: PacketStream) -> Bits:
        first, second = stego.bytes_at(stego.starts, 2).T
        is_single = (first & 3 == 0) | (first & 3 == opus.MANY_FRAMES) & (second & 0x3F == 1)
        return as_symbols(
            stego.bytes_at(stego.starts + stego.sizes - _BYTES, _BYTES), is_single & (stego.sizes > 0)
        )

    def put(self, packet: Packet, content: bytes) -> None:
        first, frame = packet.payload[0], packet.payload[1:]
        if first & 3 == opus.MANY_FRAMES:
            flags, frame, padding = frame[0], frame[1:], 0
            while flags & opus.PADDED and frame:
                count, frame = frame[0], frame[1:]
                flags, padding = flags * (count == 255), padding + min(count, 254)
            frame = frame[: len(frame) - padding]
        packet.payload = bytes([first | opus.MANY_FRAMES, opus.PADDED | 1, len(content)]) + frame + content
