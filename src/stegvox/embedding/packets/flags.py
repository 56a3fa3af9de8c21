"""Low bits and flags that nothing checks."""

import numpy as np

from stegvox.core.frames import Mask
from stegvox.core.keys import Key
from stegvox.embedding.coders import NO_SYMBOL, Bits
from stegvox.embedding.packets.method import PacketMethod
from stegvox.embedding.packets.stream import Draft, PacketStream
from stegvox.g729.frames import FRAME_BYTES

_PARITY_BYTE, _PARITY_BIT = 3, 0x20


class Timestamp(PacketMethod):
    """Its lowest two bits."""

    fields = ("timestamp",)

    def may_be_in(self, stego: PacketStream) -> bool:
        return bool(np.ptp(stego.packets["timestamp"] & 3))

    def read(self, stego: PacketStream) -> Bits:
        return (stego.packets["timestamp"][:, None] >> [1, 0] & 1).astype(np.int8)  # type: ignore[no-any-return]

    def change(self, draft: Draft, cover: PacketStream, carrying: Mask, bits: Bits, key: Key) -> None:
        for unit, (high, low) in zip(np.flatnonzero(carrying), bits[carrying].tolist(), strict=True):
            draft.packets[unit].timestamp = draft.packets[unit].timestamp & ~3 | high << 1 | low


class Marker(PacketMethod):
    fields = ("marker",)

    def read(self, stego: PacketStream) -> Bits:
        return stego.packets["marker"][:, None].astype(np.int8)

    def change(self, draft: Draft, cover: PacketStream, carrying: Mask, bits: Bits, key: Key) -> None:
        for unit in np.flatnonzero(carrying):
            draft.packets[unit].marker = bool(bits[unit, 0])


class Parity(PacketMethod):
    """G.729's P0, in packets with the usual number of frames. A decoder conceals a wrong one."""

    fields, codec = ("payload",), "g729"

    def read(self, stego: PacketStream) -> Bits:
        counts = stego.sizes // FRAME_BYTES * self.suits(stego)
        frames = max(int(np.bincount(counts).argmax()), 1)
        places = stego.starts[:, None] + _PARITY_BYTE + FRAME_BYTES * np.arange(frames)
        bits = stego.flow.octets.number(places) & _PARITY_BIT > 0
        return np.where(counts[:, None] >= frames, bits, NO_SYMBOL).astype(np.int8)

    def change(self, draft: Draft, cover: PacketStream, carrying: Mask, bits: Bits, key: Key) -> None:
        for unit, own in zip(np.flatnonzero(carrying), bits[carrying].tolist(), strict=True):
            payload = bytearray(draft.packets[unit].payload)
            for frame, bit in enumerate(own):
                at = _PARITY_BYTE + FRAME_BYTES * frame
                payload[at] = payload[at] & ~_PARITY_BIT | _PARITY_BIT * bit
            draft.packets[unit].payload = bytes(payload)
