"""Payloads replaced outright, at their own length."""

import numpy as np

from stegvox.core.errors import StegvoxError
from stegvox.core.frames import Mask
from stegvox.core.keys import Key
from stegvox.embedding.coders import Bits
from stegvox.embedding.packets.method import PacketMethod, as_symbols
from stegvox.embedding.packets.stream import Draft, PacketStream

_WIDTHS = (160, 80, 40, 20, 10, 4)  # far apart, so that lost packets do not change the choice
_LATE_SECONDS = 0.4


class Replace(PacketMethod):
    """The message takes the bytes that most payloads have, and noise the rest."""

    fields: tuple[str, ...] = ("payload",)

    def read(self, stego: PacketStream) -> Bits:
        width = next((width for width in _WIDTHS if (stego.sizes >= width).mean() > 0.6), _WIDTHS[-1])
        return as_symbols(stego.bytes_at(stego.starts, width), stego.sizes >= width)

    def change(self, draft: Draft, cover: PacketStream, carrying: Mask, bits: Bits, key: Key) -> None:
        contents = np.packbits(bits[carrying] > 0, axis=1)
        random = np.random.default_rng(key.stream(b"filler", 16).tolist() + contents[:1].ravel().tolist())
        for unit, content in zip(np.flatnonzero(carrying), contents, strict=True):
            packet = draft.packets[unit]
            packet.payload = content.tobytes() + random.bytes(len(packet.payload) - len(content))


class Late(Replace):
    """After Mazurczyk and Lubacz's LACK: they also come too late to be played."""

    fields = ("payload", "time")

    def may_be_in(self, stego: PacketStream) -> bool:
        return bool(np.diff(stego.packets["time"]).min(initial=0) < 0)

    def change(self, draft: Draft, cover: PacketStream, carrying: Mask, bits: Bits, key: Key) -> None:
        if carrying.mean() > 0.9:
            raise StegvoxError(f"{cover.track}: nearly all its packets would be late; use replace")
        super().change(draft, cover, carrying, bits, key)
        for unit in np.flatnonzero(carrying):
            draft.packets[unit].time += _LATE_SECONDS
