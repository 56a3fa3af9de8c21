"""RTP and RTCP headers (RFC 3550), and telling streams from traffic that only starts like them."""

import numpy as np

from stegvox.capture.datagrams import Block
from stegvox.capture.octets import Integers, Table
from stegvox.core.frames import Mask

PACKET = np.dtype(
    [
        ("number", "i8"),  # in the capture, counted from 0
        ("time", "f8"),  # in seconds since 1970
        ("timestamp", "u4"),
        ("ssrc", "u4"),
        ("offset", "i4"),  # of the RTP header in its captured packet, or -1 if it was joined from several
        ("sequence", "u2"),
        ("length", "u2"),  # of all that was captured: header, payload and padding
        ("header", "u2"),  # bytes before the payload, CSRCs and extension included
        (
            "size",
            "u2",
        ),  # of the payload as it was sent; 0 if the header or padding is too long for the packet
        ("trailer", "u2"),  # bytes that follow the datagram in its IP packet
        ("weight", "u2"),  # the captured packets that it stands for
        ("flags", "u1"),  # the first byte: version, PADDED, EXTENDED and the count of CSRCs
        ("type", "u1"),
        ("padding", "u1"),  # as its last byte says; under SRTP that byte is the tag's
        ("marker", "?"),
        ("cut", "?"),  # by the snap length
        ("malformed", "?"),  # its CSRCs or extension do not fit
        ("control", "?"),  # it is RTCP, and only its number, time, offset and length mean anything
        ("plain", "?"),  # it lies directly in UDP, in its packet's only IP header
    ]
)
FIXED_BYTES, PADDED, EXTENDED, CSRC_COUNT = 12, 0x20, 0x10, 0x0F
FIRST_DYNAMIC_TYPE = 35  # RFC 3551 assigns none from here on
_FIRST_CONTROL_TYPE, _LAST_CONTROL_TYPE = 192, 223  # RFC 5761, 4
_MAX_USUAL_STEP, _CONVINCING_STEPS = 200, 16


def classify(block: Block) -> tuple[Mask, Mask]:
    """Which datagrams may be RTP, and which RTCP."""
    found = block.datagrams
    first = block.octets.number(found.starts, 4)
    room, kind = found.captured_ends - found.starts, first >> 16 & 255
    has_version = (first >> 30 == 2) & ~found.is_segment
    is_control = (kind >= _FIRST_CONTROL_TYPE) & (kind <= _LAST_CONTROL_TYPE)
    is_control &= (room >= 8) & (4 + 4 * (first & 0xFFFF) <= found.ends - found.starts)
    return has_version & ~is_control & (room >= FIXED_BYTES), has_version & is_control


def parse(block: Block, rows: Integers, is_control: Mask) -> Table:
    """A `PACKET` for each of these datagrams."""
    octets, found = block.octets, block.datagrams
    starts, ends, captured_ends = found.starts[rows], found.ends[rows], found.captured_ends[rows]
    first, timestamps, ssrcs = octets.gather(starts, "V12").view(">u4").reshape(-1, 3).T.astype(np.int64)
    flags, cut = first >> 24, ends > captured_ends
    header = FIXED_BYTES + 4 * (flags & CSRC_COUNT)
    header += (flags & EXTENDED > 0) * (4 + 4 * octets.number(starts + header + 2, 2))
    padding = ((flags & PADDED > 0) & ~cut) * octets.number(ends - 1)
    lengths = np.minimum(captured_ends - starts, 0xFFFF)
    packets = np.empty(len(rows), PACKET)
    packets["number"], packets["time"], packets["offset"] = (
        found.numbers[rows],
        block.times[rows],
        found.offsets[rows],
    )
    packets["timestamp"], packets["sequence"] = timestamps, first & 0xFFFF
    packets["ssrc"] = np.where(is_control, timestamps, ssrcs)
    packets["length"], packets["header"] = lengths, np.minimum(header, lengths)
    packets["size"] = np.clip(np.where(cut, ends - starts, lengths) - header - padding, 0, 0xFFFF)
    packets["trailer"], packets["weight"] = found.trailers[rows], found.weights[rows]
    packets["flags"], packets["type"], packets["marker"] = flags, first >> 16 & 0x7F, first >> 23 & 1
    packets["padding"], packets["cut"], packets["malformed"] = padding, cut, header > ends - starts
    packets["control"], packets["plain"] = is_control, found.is_plain[rows]
    return packets


def sequence_steps(packets: Table) -> Integers:
    """From each sequence number to the next, by the shorter way round."""
    return np.diff(packets["sequence"]).astype(np.int16).astype(np.int64)


def timestamp_steps(packets: Table) -> Integers:
    return np.diff(packets["timestamp"]).astype(np.int32).astype(np.int64)


def counts_like_rtp(packets: Table, *, strictly: bool) -> bool:
    """Whether sequence numbers and timestamps rise together, as no other protocol's bytes there do.

    A stream of a few packets must be flawless. `strictly`, as on another service's port, it cannot pass at
    all.
    """
    if 2 * np.count_nonzero(packets["malformed"]) > len(packets):
        return False
    if not _is_rising(packets):  # two senders may take turns
        packets = packets[np.argsort(packets["sequence"], kind="stable")]
    steps, ticks = sequence_steps(packets), timestamp_steps(packets)
    near = (steps > 0) & (steps <= _MAX_USUAL_STEP)
    if not near.any() or 2 * np.count_nonzero(near) < np.count_nonzero(steps):
        return False
    ticks, sizes = ticks[near], packets["size"][1:][near]
    if len(ticks) < _CONVINCING_STEPS:
        is_steady = (ticks >= 0).all() and ticks.max() >= 40 and np.median(ticks / steps[near]) <= 10_000
        return bool(not strictly and is_steady and sizes.any() and not packets["malformed"].any())
    is_forward = np.count_nonzero(ticks > 0) > max(1.5 * np.count_nonzero(ticks < 0), len(ticks) / 200)
    is_uniform = not strictly and sizes[0] > 0 and (sizes == sizes[0]).all() and (steps == 1).mean() > 0.9
    return bool((is_forward and (not strictly or (ticks > 0).mean() > 0.9)) or is_uniform)


def _is_rising(packets: Table) -> bool:
    steps = sequence_steps(packets)
    return bool(np.count_nonzero((steps > 0) & (steps <= _MAX_USUAL_STEP)) > 0.9 * np.count_nonzero(steps))
