"""Opus packets, as far as their first bytes say how long they last (RFC 6716, 3.1)."""

import numpy as np

from stegvox.capture.octets import Integers, Octets, Table
from stegvox.capture.rtp import sequence_steps, timestamp_steps

CLOCK = 48_000
_FRAME_TICKS = np.array([480, 960, 1920, 2880] * 3 + [480, 960] * 2 + [120, 240, 480, 960] * 4)


def ticks(octets: Octets, payloads: Table) -> Integers:
    first, second = (octets.number(payloads["start"] + at) for at in (0, 1))
    frames = np.choose(first & 3, [1, 2, 2, second & 0x3F])
    lengths: Integers = _FRAME_TICKS[first >> 3] * frames
    return lengths


def resembles(octets: Octets, payloads: Table) -> bool:
    """Whether nearly all last as long as their timestamps say, and have few kinds of first byte."""
    follows = sequence_steps(payloads) == 1
    agrees = (ticks(octets, payloads)[:-1] == timestamp_steps(payloads))[follows]
    return (
        len(agrees) >= 10 and agrees.mean() > 0.8 and len(set(octets.number(payloads["start"]).tolist())) <= 8
    )
