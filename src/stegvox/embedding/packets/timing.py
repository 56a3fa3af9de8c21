"""Bits in when packets are sent, and in their order."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from stegvox.capture.octets import Integers
from stegvox.capture.rtp import sequence_steps, timestamp_steps
from stegvox.core.frames import Mask
from stegvox.core.keys import Key
from stegvox.embedding.coders import NO_SYMBOL, Bits
from stegvox.embedding.packets.method import PacketMethod
from stegvox.embedding.packets.stream import Draft, PacketStream

_SHIFT, _KEPT_JITTER, _BREAK, _LEAST_GAP = 0.006, 0.0005, 1.0, 1e-5  # in seconds
_CLOCKS = np.array([8000, 16_000, 24_000, 32_000, 44_100, 48_000, 90_000])
_NEIGHBOURS = 16  # on each side; one of them is on time


class Delay(PacketMethod):
    """The sender keeps strict time, but sends a packet 6 ms late for a one."""

    fields, breaks_tags = ("time", "timestamp"), False

    def read(self, stego: PacketStream) -> Bits:
        delays, starts = _delays(stego)
        on_time = [
            sliding_window_view(np.pad(run, _NEIGHBOURS, "reflect"), 2 * _NEIGHBOURS + 1).min(axis=1)
            for run in np.split(delays, starts)
        ]
        is_late = delays - np.concatenate(on_time) > _SHIFT / 2 + _KEPT_JITTER
        return np.array(is_late[:, None], np.int8)

    def change(self, draft: Draft, cover: PacketStream, carrying: Mask, bits: Bits, key: Key) -> None:
        delays, _ = _delays(cover)
        jitter = (delays - np.roll(delays, 1)).clip(-_KEPT_JITTER, _KEPT_JITTER)
        moves = (
            _SHIFT * (carrying & (bits[:, 0] > 0)) + jitter + np.median(delays[: 4 * _NEIGHBOURS]) - delays
        )
        for packet, move in zip(draft.packets, moves.tolist(), strict=True):
            packet.time += move


def _delays(stream: PacketStream) -> tuple[NDArray[np.float64], Integers]:
    """Of each packet against its timestamp, without the jumps where timestamps start anew; and those."""
    gaps, ticks = np.diff(stream.packets["time"]), timestamp_steps(stream.packets)
    is_plain = (np.abs(gaps) < _BREAK) & (np.abs(ticks) < _BREAK * _CLOCKS[0])
    rate = ticks[is_plain].sum() / max(gaps[is_plain].sum(), _LEAST_GAP)
    errors = gaps - ticks / _CLOCKS[np.abs(_CLOCKS - rate).argmin()]
    is_jump = np.abs(errors) > _BREAK
    return np.r_[0, np.cumsum(errors * ~is_jump)], np.flatnonzero(is_jump) + 1


class Order(PacketMethod):
    """For a one, a packet with an even number changes places with the next."""

    fields, breaks_tags = ("time",), False

    def read(self, stego: PacketStream) -> Bits:
        packets, ticks = stego.packets, timestamp_steps(stego.packets)
        is_pair = (packets["sequence"][:-1] % 2 == 0) & (sequence_steps(packets) == 1)
        is_pair &= ticks <= 1.5 * (np.median(ticks) if len(ticks) else 0)
        bits = np.where(is_pair, np.diff(packets["time"]) < 0, NO_SYMBOL)
        return np.append(bits, NO_SYMBOL)[:, None].astype(np.int8)

    def change(self, draft: Draft, cover: PacketStream, carrying: Mask, bits: Bits, key: Key) -> None:
        for unit in np.flatnonzero(carrying):
            pair = draft.packets[unit : unit + 2]
            early, late = sorted(packet.time for packet in pair)
            first, second = pair[::-1] if bits[unit, 0] else pair
            first.time, second.time = early, max(late, early + _LEAST_GAP)
