"""Contributing sources (RFC 3550, 7.3). A mixer names the same few, each for as long as it speaks."""

from collections.abc import Iterator

import numpy as np

from stegvox.capture.octets import spans
from stegvox.capture.rtp import CSRC_COUNT, FIXED_BYTES
from stegvox.scanning.clues import Clue, counted, rule_surprise
from stegvox.scanning.content import find_text
from stegvox.scanning.voice import Voice

_LEAST_SOURCES, _LEAST_TO_CROWD = 6, 16
_SOURCES_PER_SECOND = 0.5  # that join a conference, at most
_LEAST_CHANGES, _HONEST_CHANGES = 50, 0.4  # the loudest few may be chosen anew for each packet


def clues(voice: Voice) -> Iterator[Clue]:
    flow = voice.flow
    if not len(rows := np.flatnonzero(flow.packets["flags"] & CSRC_COUNT)):
        return
    packets = flow.packets.take(rows)
    counts = np.minimum(packets["flags"] & CSRC_COUNT, (packets["header"] - FIXED_BYTES) // 4).astype(
        np.int64
    )
    places = spans(flow.starts[rows] + FIXED_BYTES, counts, 4)
    if not len(places) or (voice.is_opaque and _is_encrypted(voice, rows)):
        return
    owners, times = np.repeat(np.arange(len(rows)), counts), packets["time"]
    _, firsts, labels, uses = np.unique(
        flow.octets.number(places, 4), return_index=True, return_inverse=True, return_counts=True
    )
    marks = np.unique(labels * (len(rows) + 1) + owners)
    entries = np.count_nonzero(np.diff(marks) != 1) + 1 - counts[0]  # of a source that the last list lacked
    first_times = np.sort(times[owners[firsts]])[counts[0] - 1 :]
    crowd_seconds = first_times[_LEAST_TO_CROWD:] - first_times[:-_LEAST_TO_CROWD]
    recovered = flow.octets.rows(places, 4).tobytes()
    if (
        (len(uses) >= _LEAST_SOURCES and np.median(uses) <= 2)
        or ((crowd_seconds < _LEAST_TO_CROWD / _SOURCES_PER_SECOND).any() and entries < 1.5 * len(uses))
        or entries > max(_LEAST_CHANGES, _HONEST_CHANGES * len(places))
        or (len(uses) > 2 and find_text(recovered))
    ):
        why = f"{counted(len(rows))} name {len(uses):,} contributing sources that no mixer would"
        yield Clue(rule_surprise(32 * len(uses)), why, "csrc", "csrc", times, recovered)


def _is_encrypted(voice: Voice, rows: np.ndarray) -> bool:
    """RFC 9335 encrypts them, and says so in the extension's profile."""
    counts = (voice.flow.packets["flags"][rows] & CSRC_COUNT).astype(np.int64)
    profiles = voice.flow.octets.number(voice.flow.starts[rows] + FIXED_BYTES + 4 * counts, 2)
    return bool((profiles & 0xFDFF == 0xC0DE).all())
