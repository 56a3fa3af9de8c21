"""Payloads that repeat or protect others: redundant audio (RFC 2198) and generic FEC (RFC 5109)."""

import struct

import numpy as np

from stegvox.capture.flow import Flow
from stegvox.capture.octets import Table, join_tables
from stegvox.capture.rtp import FIRST_DYNAMIC_TYPE, FIXED_BYTES, timestamp_steps
from stegvox.core.frames import Mask
from stegvox.streams.track import PAYLOAD

FEC = "ulpfec"
_SAMPLE_PACKETS, _LEAST_TO_INFER_FROM = 20, 8
_FEC_HEADER = struct.Struct(">BxH6xH")
_Block = tuple[int, int, int, int]  # type, timestamp offset, start, size


def payloads_of(flow: Flow) -> Table:
    """A row for each packet's payload, in order of arrival, and for each redundant block that is no copy."""
    packets = flow.packets
    payloads = np.zeros(len(packets), PAYLOAD)
    payloads["packet"], payloads["start"] = np.arange(len(packets)), flow.payload_starts
    for name in ("size", "time", "timestamp", "ssrc", "sequence", "type", "cut"):
        payloads[name] = packets[name]
    dynamic = FIRST_DYNAMIC_TYPE + np.flatnonzero(np.bincount(packets["type"])[FIRST_DYNAMIC_TYPE:])
    wrappers = [kind for kind in dynamic.tolist() if _is_redundant(flow, payloads, kind)]
    return (
        _unwrapped(payloads, np.isin(payloads["type"], wrappers), flow.octets.content)
        if wrappers
        else payloads
    )


def _blocks(content: bytes, start: int, size: int) -> list[_Block]:
    """The primary comes last. There are none if they do not fit."""
    headers, at, end = [], start, start + size
    while at + 4 < end and content[at] & 0x80:
        word = int.from_bytes(content[at : at + 4])
        headers.append((word >> 24 & 0x7F, word >> 10 & 0x3FFF, word & 0x3FF))
        at += 4
    if at >= end or content[at] & 0x80:
        return []
    blocks, primary_type, at = [], content[at], at + 1
    for kind, offset, length in headers:
        blocks.append((kind, offset, at, length))
        at += length
    return [*blocks, (primary_type, 0, at, end - at)] if at <= end else []


def _is_redundant(flow: Flow, payloads: Table, kind: int) -> bool:
    """Without SDP, it is if most packets repeat a block of their own primary's type."""
    rows = np.flatnonzero((payloads["type"] == kind) & ~payloads["cut"])[:_SAMPLE_PACKETS]
    parsed = [_blocks(flow.octets.content, *place) for place in payloads[["start", "size"]][rows].tolist()]
    if kind in flow.formats and flow.formats[kind].name == "red":  # under SRTP they do not parse
        return bool(parsed) and all(parsed)
    repeats = [
        blocks[0][0]
        for blocks in parsed
        if len(blocks) > 1 and blocks[0][0] == blocks[-1][0] and blocks[0][1]
    ]
    return (
        all(parsed) and len(repeats) >= max(len(parsed) / 2, _LEAST_TO_INFER_FROM) and len(set(repeats)) == 1
    )


def _unwrapped(payloads: Table, is_wrapped: Mask, content: bytes) -> Table:
    rows, redundant = np.flatnonzero(is_wrapped & ~payloads["cut"]), []
    for row, (start, size) in zip(rows.tolist(), payloads[["start", "size"]][rows].tolist(), strict=True):
        if blocks := _blocks(content, start, size):
            payloads["type"][row], _, payloads["start"][row], payloads["size"][row] = blocks[-1]
            redundant += [(row, *block) for block in blocks[:-1] if block[3]]
    timestamps = payloads["timestamp"].tolist()
    places = zip(timestamps, payloads["start"].tolist(), payloads["size"].tolist(), strict=True)
    seen, news = {(timestamp, content[start : start + size]) for timestamp, start, size in places}, []
    for row, kind, offset, start, size in redundant:
        if (block := ((timestamps[row] - offset) % 2**32, content[start : start + size])) not in seen:
            seen.add(block)
            news.append((row, kind, offset, start, size))
    if not news:
        return payloads
    rows, kinds, offsets, starts, sizes = np.array(news).T
    steps, added = timestamp_steps(payloads), payloads[np.asarray(rows)]
    ticks_per_packet = steps[steps > 0].min(initial=offsets.max() + 1)
    added["type"], added["start"], added["size"] = kinds, starts, sizes
    added["timestamp"] -= offsets.astype(np.uint32)
    added["sequence"] -= np.rint(offsets / ticks_per_packet).astype(np.uint16)
    joined = join_tables([added, payloads])
    return joined.take(np.argsort(joined["packet"], kind="stable"))


def fec_mismatches(flow: Flow, payloads: Table) -> Mask:
    """Which of these FEC payloads are not the sum of the packets that they protect.

    One that protects a lost packet cannot be checked, and passes unless such are more common than loss
    explains.
    """
    content, sequences = flow.octets.content, flow.packets["sequence"]
    rows_of: dict[int, list[int]] = {}
    for row, sequence in enumerate(sequences.tolist()):
        rows_of.setdefault(sequence, []).append(row)
    wrong, unchecked = np.ones(len(payloads), bool), np.zeros(len(payloads), bool)
    for index, (own_row, start, size) in enumerate(payloads[["packet", "start", "size"]].tolist()):
        flags, base, length = _FEC_HEADER.unpack_from(content, start)
        mask_bytes = 6 if flags & 0x40 else 2
        sum_at = start + _FEC_HEADER.size + mask_bytes
        if not 0 <= start + size - sum_at <= (length or size):
            continue
        mask, residue = int.from_bytes(content[sum_at - mask_bytes : sum_at]), content[sum_at : start + size]
        protected = [
            (base + bit) % 2**16 for bit in range(8 * mask_bytes) if mask >> 8 * mask_bytes - 1 - bit & 1
        ]
        total = int.from_bytes(residue)
        for sequence in protected:
            if sequence not in rows_of:
                unchecked[index] = True
                break
            packet = flow.packet(min(rows_of[sequence], key=lambda row: abs(row - own_row)))
            total ^= int.from_bytes(packet[FIXED_BYTES:][: len(residue)].ljust(len(residue), b"\0"))
        wrong[index] = total != 0 and not unchecked[index]
    return wrong | unchecked if unchecked.mean() > 0.5 else wrong
