"""What the packet methods share."""

from abc import abstractmethod
from collections.abc import Sequence

import numpy as np

from stegvox.core.errors import StegvoxError
from stegvox.core.frames import Bytes, Mask
from stegvox.core.keys import Key
from stegvox.core.progress import log
from stegvox.embedding.coders import NO_SYMBOL, Bits
from stegvox.embedding.method import Change, Method, Positions
from stegvox.embedding.packets.stream import Draft, Packet, PacketStream


class PacketMethod(Method[PacketStream, PacketStream]):
    """A subclass gives `read` and `change`."""

    medium = "packets"
    codec: str | None = None  # the only one that it suits
    breaks_tags = True  # whether it changes bytes that SRTP authenticates

    @abstractmethod
    def read(self, stego: PacketStream) -> Bits:
        """As `symbols`, and of a cover too."""

    def may_be_in(self, stego: PacketStream) -> bool:
        """Whether the stream shows the least trace of it. This spares a search by the key alone."""
        return self.codec in (None, stego.track.codec)

    def symbols(self, stego: PacketStream, key: Key) -> Bits:
        return self.read(stego) if self.may_be_in(stego) else np.zeros((0, 1), np.int8)

    def cover_symbols(self, cover: PacketStream, key: Key) -> Bits:
        return self.read(cover)

    @abstractmethod
    def change(self, draft: Draft, cover: PacketStream, carrying: Mask, bits: Bits, key: Key) -> None:
        """As `embed`, in place."""

    def prepare(self, cover: PacketStream, name: object) -> PacketStream:
        if self.codec and not self.suits(cover):
            held = "is encrypted" if cover.track.is_encrypted else f"holds {cover.track.codec}"
            raise StegvoxError(f"{cover.track}: {held}, and {self.name} needs plain {self.codec}")
        if cover.track.is_encrypted and self.breaks_tags:
            log.warning("%s: is SRTP, so a receiver would drop the packets that %s changes", name, self.name)
        return cover

    def suits(self, stream: PacketStream) -> bool:
        return stream.track.codec == self.codec and not stream.track.is_encrypted

    def positions(self, stego: PacketStream) -> Positions:
        return stego.positions

    def embed(self, cover: PacketStream, carrying: Mask, bits: Bits, key: Key) -> PacketStream:
        return self.embed_all(cover, [Change(self, carrying, bits, key)])

    @classmethod
    def embed_all(cls, cover: PacketStream, changes: Sequence[Change]) -> PacketStream:
        draft = cover.draft()
        for method, carrying, bits, key in changes:
            assert isinstance(method, PacketMethod)
            has_room = method.cover_symbols(cover, key)[:, 0] != NO_SYMBOL
            method.change(draft, cover, carrying & has_room, bits, key)
        return cover.changed(draft)


class ByteMethod(PacketMethod):
    """It puts `width` bytes into each packet that carries."""

    @abstractmethod
    def put(self, packet: Packet, content: bytes) -> None: ...

    def change(self, draft: Draft, cover: PacketStream, carrying: Mask, bits: Bits, key: Key) -> None:
        for unit, content in zip(
            np.flatnonzero(carrying), np.packbits(bits[carrying] > 0, axis=1), strict=True
        ):
            self.put(draft.packets[unit], content.tobytes())


def as_symbols(table: Bytes, has_room: Mask | None = None) -> Bits:
    """From (units, bytes)."""
    bits = np.unpackbits(table, axis=1).view(np.int8)
    if has_room is not None:
        bits[~has_room] = NO_SYMBOL
    return bits
