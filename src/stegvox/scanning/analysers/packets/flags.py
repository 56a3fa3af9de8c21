"""Header fields that flip without a cause: the marker, the other flags, the type and the numbering."""

from collections.abc import Iterator

import numpy as np

from stegvox.capture.rtp import CSRC_COUNT, EXTENDED, PADDED
from stegvox.core.frames import Mask
from stegvox.scanning.clues import Clue, counted, densest
from stegvox.scanning.content import bits_of, is_regular
from stegvox.scanning.voice import Voice

# Of packets. A voice detector may mark a talkspurt, or add an extension, once a second without any pause.
_HONEST_RISES, _LEAST_RISES = 0.025, 8


def clues(voice: Voice) -> Iterator[Clue]:
    if voice.is_video:
        return
    packets, own = voice.flow.packets, voice.rows["packet"]
    if np.count_nonzero(packets["marker"]) >= _LEAST_RISES:
        marked = packets["marker"][own]
        rises = marked[1:] & ~marked[:-1] & _goes_on(voice)
        yield from _erratic(
            voice, marked, rises, "the marker is set in the middle of speech", "marker", "marker"
        )
    if (packets["flags"] != packets["flags"][0]).any():
        flags, is_alike = packets["flags"][own], np.diff(voice.sizes) == 0
        for bits, name in ((PADDED, "padding"), (EXTENDED, "extension"), (CSRC_COUNT, "csrc")):
            is_set = flags & bits > 0
            rises = is_set[1:] & ~is_set[:-1] & (is_alike | (bits != PADDED))
            yield from _erratic(
                voice, is_set, rises, f"the {name} flag is raised at random", name, f"{name} flag"
            )
    if len(voice.track.codecs) > 1:
        is_other = voice.rows["type"] != voice.rows["type"][0]
        rises = is_other[1:] & ~is_other[:-1]
        yield from _erratic(voice, is_other, rises, "one codec's payload type changes", None, "payload type")
    if voice.track.lost_packets >= _LEAST_RISES:
        skips = (voice.rows["lost"][1:] > 0) & (voice.ticks == voice.usual_ticks)
        why = "sequence numbers are skipped where no speech is missing"
        yield from _erratic(voice, np.r_[False, skips], skips, why, None, "sequence")
    if packets["ssrc"][0] != packets["ssrc"][-1]:
        sources = voice.rows["ssrc"]
        changes = sources[1:] != sources[:-1]
        surprise, chosen = densest(changes, _HONEST_RISES)
        why, recovered = (
            f"its SSRC changes {chosen.sum():,} times",
            sources[1:][chosen].astype(">u4").tobytes(),
        )
        yield Clue(surprise, why, None, "ssrc", voice.times[1:][chosen], recovered)


def _goes_on(voice: Voice) -> Mask:
    """Whether a packet follows speech at once, and not a pause, a loss or a short silence descriptor."""
    after_speech = 2 * voice.sizes[:-1] > voice.sizes[1:]
    return voice.follows & (voice.ticks < 1.5 * voice.usual_ticks) & after_speech


def _erratic(
    voice: Voice, bits: Mask, rises: Mask, why: str, method: str | None, field: str
) -> Iterator[Clue]:
    if np.count_nonzero(rises) < _LEAST_RISES:
        return
    surprise, chosen = densest(rises, _HONEST_RISES)
    first, last = np.flatnonzero(chosen)[[0, -1]]
    if not is_regular(rises[first : last + 1]):
        times = voice.times[first + 1 : last + 2]
        yield Clue(surprise, f"{why} in {counted(int(chosen.sum()))}", method, field, times, bits_of(bits))
