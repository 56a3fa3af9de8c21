"""Putting a stream's payloads in the order that they were sent. Only exact copies are dropped.

A sender may begin its numbers anew, and two may share them. Each such take is kept whole, and none is spliced
into another.
"""

from dataclasses import dataclass, field

import numpy as np

from stegvox.capture.octets import Integers, Octets, Table
from stegvox.capture.rtp import sequence_steps, timestamp_steps

_MAX_DROPOUT, _MAX_MISORDER = 3000, 100  # RFC 3550, A.1
_TICKS_PER_PACKET = (40, 6400)  # what a timestamp may move by for each number, across a long step
_MAX_LIVE_TAKES = 8


def put_in_order(payloads: Table, octets: Octets) -> Table:
    """Fill in `take` and `lost` too."""
    steps = sequence_steps(payloads)
    if (steps == 1).all():
        return payloads
    if (steps > 0).all() and (steps <= _MAX_DROPOUT).all() and not np.diff(payloads["ssrc"]).any():
        payloads["lost"][1:] = steps - 1
        return payloads
    payloads = payloads.take(_distinct(payloads, octets))
    steps, takes = sequence_steps(payloads), np.zeros(len(payloads), np.int64)
    counts = np.r_[0, np.cumsum(steps)]
    is_usual = (
        (steps >= -_MAX_MISORDER) & (steps <= _MAX_DROPOUT) & ((steps > 0) | (timestamp_steps(payloads) <= 0))
    )
    if not is_usual.all() or np.diff(payloads["ssrc"]).any() or not np.diff(np.sort(counts)).all():
        takes, counts = _follow_takes(payloads)
    order = np.lexsort((counts, takes))
    payloads, counts = payloads.take(order), counts[order]
    payloads["take"] = takes[order]
    payloads["lost"][1:] = (np.diff(counts) - 1) * (np.diff(payloads["take"]) == 0)
    return payloads


def count_lost(payloads: Table) -> int:
    """A number that another take holds is not lost."""
    gaps = np.flatnonzero(payloads["lost"])
    if not len(gaps) or not payloads["take"][-1]:
        return int(payloads["lost"].sum())
    is_absent = np.bincount(payloads["sequence"], minlength=2**16) == 0
    absent_before = np.r_[0, np.cumsum(np.tile(is_absent, 2))]
    ends = payloads["sequence"][gaps].astype(np.int64) + 2**16
    return int((absent_before[ends] - absent_before[ends - payloads["lost"][gaps]]).sum())


def _distinct(payloads: Table, octets: Octets) -> Integers:
    """The first of each set that agrees in number, timestamp, type and every byte."""
    marks = (
        payloads["timestamp"].astype(np.int64) << 24
        | payloads["sequence"].astype(np.int64) << 8
        | payloads["type"]
    )
    _, labels, copies = np.unique(marks, return_inverse=True, return_counts=True)
    kept, seen = copies[labels] == 1, set[tuple[int, bytes]]()
    rows = np.flatnonzero(~kept)
    rows = rows[np.argsort(payloads["cut"][rows], kind="stable")]  # a whole copy before a cut one
    whole_marks = set(marks[rows[~payloads["cut"][rows]]].tolist())
    columns = (rows, marks[rows], payloads["start"][rows], payloads["size"][rows], payloads["cut"][rows])
    for row, mark, start, size, cut in zip(*(column.tolist() for column in columns), strict=True):
        content = b"" if cut else octets.content[start : start + size]
        kept[row] = (mark, content) not in seen and not (cut and mark in whole_marks)
        seen.add((mark, content))
    return np.flatnonzero(kept)


@dataclass
class _Take:
    """`count`, `sequence`, `timestamp` and `ssrc` are those of its highest number so far."""

    index: int
    sequence: int
    timestamp: int
    ssrc: int
    row: int
    count: int = 0
    counts: set[int] = field(default_factory=set)

    def step_to(self, sequence: int, timestamp: int, ssrc: int) -> int | None:
        """None if a packet with these numbers cannot be its own."""
        step = (sequence - self.sequence + 2**15) % 2**16 - 2**15
        ticks = (timestamp - self.timestamp + 2**31) % 2**32 - 2**31
        if (
            self.count + step in self.counts
            or (step < 0 < ticks)
            or (ssrc != self.ssrc and abs(step) > _MAX_MISORDER)
        ):
            return None
        is_near = -_MAX_MISORDER <= step <= _MAX_DROPOUT
        return step if is_near or _TICKS_PER_PACKET[0] <= ticks / step <= _TICKS_PER_PACKET[1] else None


def _follow_takes(payloads: Table) -> tuple[Integers, Integers]:
    """Each payload's take, and its count within that. It goes to the take that it continues best."""
    live: list[_Take] = []  # the latest to get a packet comes last
    takes, counts, begun = [], [], 0
    numbers = zip(*(payloads[name].tolist() for name in ("sequence", "timestamp", "ssrc")), strict=True)
    for row, (sequence, timestamp, ssrc) in enumerate(numbers):
        fits = []
        for place, take in enumerate(live):
            if (step := take.step_to(sequence, timestamp, ssrc)) is not None:
                # Senders that share their numbers take turns, so of two that fit, it is the earlier's.
                waited = row - take.row
                fits.append((abs(step - 1), -waited if waited <= 2 * len(live) else waited, place, step))
        if fits:
            *_, place, step = min(fits)
            take = live.pop(place)
        else:
            take, step, begun = _Take(begun, sequence, timestamp, ssrc, row), 0, begun + 1
        takes.append(take.index)
        counts.append(take.count + step)
        take.counts.add(take.count + step)
        if step > 0:
            take.count, take.sequence, take.timestamp, take.ssrc = (
                take.count + step,
                sequence,
                timestamp,
                ssrc,
            )
        take.row = row
        live = [*live[1 - _MAX_LIVE_TAKES :], take]
    return np.array(takes), np.array(counts)


def side_by_side(payloads: Table) -> list[Table]:
    """Divide ordered payloads so that the takes of each part came one after another. The largest is first."""
    if payloads["take"][0] == payloads["take"][-1]:
        return [payloads]
    starts = np.flatnonzero(np.diff(payloads["take"], prepend=-1))
    firsts, lasts = (
        bound.reduceat(payloads["packet"], starts).tolist() for bound in (np.minimum, np.maximum)
    )
    ends: list[int] = []
    parts = []
    for first, last in zip(firsts, lasts, strict=True):
        part = next((part for part, end in enumerate(ends) if end < first), min(len(ends), _MAX_LIVE_TAKES))
        ends[part : part + 1] = [last]
        parts.append(part)
    by_row = np.repeat(parts, np.diff(starts, append=len(payloads)))
    return sorted((payloads[by_row == part] for part in range(len(ends))), key=len, reverse=True)
