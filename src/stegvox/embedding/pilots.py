"""Finding where each part of a received stream stood when it was sent, by bits that the key predicts."""

import numpy as np
from numpy.typing import NDArray

from stegvox.core.jit import kernel, step
from stegvox.embedding.coders import NO_SYMBOL, Bits

Places = NDArray[np.int64]

MOST_UNITS_CUT = 2**18  # at one place: 32 s of G.711, or 43 minutes of G.729
LEAST_PILOTS = 8  # that show a stream to be in step, where nothing was searched for

_CONVINCING = 48
_NOWHERE = 2**40
_LONGEST_LOOK = 1500  # in pilots, since most may be missing
_FIRST_TRIES = 4  # at least, along the stream, before giving it up


def align(received: Bits, width: int, places: Places, values: Bits, most_cut: int) -> Bits | None:
    """The flat symbols at the places where they were sent, with NO_SYMBOL wherever that is in doubt.

    The pilots have these `values` at these flat `places`. The result is None if they fit nowhere.
    """
    inside = int(np.searchsorted(places, len(received)))
    sent = np.full(len(received) + reach(len(received) // width) * width, NO_SYMBOL, np.int8)
    found = _align(received, width, places, values, reach(len(received) // width), most_cut, inside, sent)
    return sent if found else None


def reach(units: int) -> int:
    """How many units may have been cut out of a stream of which this many remain."""
    return min(units, MOST_UNITS_CUT) + units // 4


@step
def _run(
    received: Bits, places: Places, values: Bits, start: int, stop: int, shift: int, most: int
) -> tuple[int, int]:
    """How many pilots agree from `start` towards `stop`, up to `most`, and the pilot at which that ends."""
    agreed, direction, pilot = 0, 1 if stop >= start else -1, start
    while pilot != stop and agreed < most:
        at = places[pilot] - shift
        if 0 <= at < len(received) and received[at] != NO_SYMBOL:
            if received[at] != values[pilot]:
                break
            agreed += 1
        pilot += direction
    return agreed, pilot


@step
def _search(
    received: Bits, width: int, places: Places, values: Bits, pilot: int, shift: int, farthest: int
) -> int:
    """The units cut before this pilot, or inserted if negative, nearest first. _NOWHERE if no number fits."""
    stop, most, best = min(pilot + _LONGEST_LOOK, len(places)), 0, _NOWHERE
    for turn in range(2 * farthest + 1):
        cut = (turn + 1) // 2 * (1 if turn % 2 else -1)
        if 0 <= places[pilot] - shift - cut * width < len(received):
            agreed, _ = _run(received, places, values, pilot, stop, shift + cut * width, _CONVINCING)
            if agreed > most and agreed >= LEAST_PILOTS + 1.5 * np.log2(turn + 1.0):
                most, best = agreed, cut
                if agreed == _CONVINCING or not turn:
                    break
    return best


@step
def _copy(received: Bits, start: int, stop: int, shift: int, sent: Bits) -> None:
    for at in range(max(start, 0, -shift), min(stop, len(received), len(sent) - shift)):
        sent[at + shift] = received[at]


@kernel
def _align(
    received: Bits,
    width: int,
    places: Places,
    values: Bits,
    reach: int,
    most_cut: int,
    inside: int,
    sent: Bits,
) -> bool:
    margin, last = (
        4 + int(np.log2(inside + 1)),
        len(places) - 1,
    )  # pilots that may agree by chance beyond a cut
    pilot, shift, stride = 0, 0, 0
    failed_at, stop = (
        -1,
        0,
    )  # of the last run in `received`: its first wrong pilot, and where it was trusted to
    while pilot <= last and places[pilot] - shift < len(received):
        cut = _search(received, width, places, values, pilot, shift, min(reach - shift // width, most_cut))
        if cut == _NOWHERE:
            first_stride = min(3 * pilot + _CONVINCING, inside // _FIRST_TRIES + 1)
            stride = first_stride if failed_at < 0 else max(2 * stride, margin)
            pilot += stride
            continue
        shift, stride, start = shift + cut * width, 0, 0
        _, after = _run(received, places, values, pilot, last + 1, shift, last + 1)
        _, before = _run(received, places, values, pilot, -1, shift, last + 1)
        if (
            before >= 0 and cut and places[before] - shift < failed_at
        ):  # the runs overlap, and the cut lies there
            _copy(received, stop, places[before] - shift, shift - cut * width, sent)
            start = failed_at
        elif before >= 0:
            start = (
                places[min(_run(received, places, values, before + 1, after, shift, margin)[1], last)] - shift
            )
        failed_at = stop = len(received)
        if after <= last:
            failed_at = places[after] - shift
            stop = places[max(_run(received, places, values, after - 1, before, shift, margin)[1], 0)] - shift
        _copy(received, start, stop, shift, sent)
        pilot, stop = after + 1, max(start, stop)
    return failed_at >= 0
