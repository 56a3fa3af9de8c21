"""Packets that others overtook: too late to be played (LACK), or swapped to spell bits.

Queues keep their order, so honest reordering is rare, or else comes with jitter as wide as a packet.
"""

import math
from collections.abc import Iterator

import numpy as np

from stegvox.scanning.analysers.payload.evidence import foreign_evidence, has_evidence
from stegvox.scanning.clues import Clue, counted, densest
from stegvox.scanning.content import bits_of, is_regular
from stegvox.scanning.voice import Voice

_HONEST_SWAPS = 0.02
_LATE_SURPRISE, _VERY_LATE_SECONDS = 3.0, 0.2
_FOREIGN_SURPRISE = 10.0  # at most, for one packet


def clues(voice: Voice) -> Iterator[Clue]:
    if not (voice.gaps < 0).any() or voice.is_video:
        return
    late = list(_late(voice))
    yield from late
    if not any(clue.surprise > _FOREIGN_SURPRISE for clue in late):
        yield from _swapped(voice)


def _late(voice: Voice) -> Iterator[Clue]:
    """A retransmission is late too, but holds speech. Where that cannot be told, their number decides."""
    rows = np.flatnonzero(voice.is_late)
    if not len(rows):
        return
    evidence = foreign_evidence(voice)[rows]
    is_foreign = evidence > 0
    if is_foreign.mean() > 0.6 or (evidence > _FOREIGN_SURPRISE / 2).mean() > 0.2:
        surprise = float(np.logaddexp(evidence.clip(max=_FOREIGN_SURPRISE), 0).sum()) - math.log(2) * len(
            rows
        )
        rows, held = rows[is_foreign], f", without {voice.title} speech"
    elif not has_evidence(voice) and _is_otherwise_calm(voice):
        surprise, held = 0, ", while the rest were on time"
    else:
        return
    delay = float(np.median(voice.overtaken_by[rows]))
    events = int(np.count_nonzero(np.diff(rows, prepend=-2) > 1))
    surprise += events * (_LATE_SURPRISE + (delay > _VERY_LATE_SECONDS))
    why = f"{counted(len(rows))} came about {1000 * delay:.0f} ms after later ones{held}"
    yield Clue(surprise, why, "late", "late", voice.times[rows], voice.contents(rows))


def _is_otherwise_calm(voice: Voice) -> bool:
    """Wide jitter would also leave many packets a little late."""
    return bool(2 * np.count_nonzero(voice.is_late) > np.count_nonzero(voice.overtaken_by))


def _swapped(voice: Voice) -> Iterator[Clue]:
    swaps = (voice.gaps < 0) & voice.follows
    surprise, chosen = densest(swaps, _HONEST_SWAPS)
    if surprise < 0 or chosen.sum() < 2:
        return
    places = np.flatnonzero(chosen)
    stretch = slice(places[0], places[-1] + 2)
    period = voice.usual_ticks / voice.clock
    keeps_pace = np.median(np.abs(np.diff(np.sort(voice.times[stretch])) - period)) < period / 6
    is_paired = (np.diff(places) % 2 == 0).mean() > 0.9
    is_exact = np.subtract(*np.percentile(voice.gaps[places], [75, 25])) < period / 10
    is_apart = np.median(voice.gaps[places]) < -period / 20  # a burst may be captured in any order
    if (keeps_pace or is_paired or (is_exact and is_apart)) and not is_regular(swaps[stretch]):
        why = f"{counted(len(places))} changed places with the next, in a way that jitter does not explain"
        yield Clue(surprise, why, "timing", "order", voice.times[places], bits_of(swaps[places[0] % 2 :: 2]))
