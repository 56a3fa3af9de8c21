"""What silence descriptors hold: comfort noise (RFC 3389) and G.729's own (Annex B).

They describe a room, so each is like the last.
"""

import math
from collections.abc import Iterator

import numpy as np

from stegvox.capture.octets import Integers
from stegvox.g729.frames import FRAME_BYTES, SID_BYTES
from stegvox.scanning.analysers.packets.spare import spare_clue
from stegvox.scanning.analysers.packets.surplus import side_payloads
from stegvox.scanning.clues import Clue, counted, densest, strongest_stretch
from stegvox.scanning.content import find_text
from stegvox.scanning.voice import Voice
from stegvox.streams.recognition import COMFORT_NOISE

_MAX_NOISE_BYTES = 1 + 16  # a level and reflection coefficients
_LEAST_DESCRIPTORS = 4
_HONEST_JUMPS, _HONEST_NEEDLESS = 0.15, 0.05


def clues(voice: Voice) -> Iterator[Clue]:
    if COMFORT_NOISE in voice.track.codecs.values():
        yield from _comfort_noise(voice)
    if voice.codec == "g729" and not voice.track.is_encrypted:
        yield from _annex_b(voice)


def _comfort_noise(voice: Voice) -> Iterator[Clue]:
    octets, own = voice.flow.octets, side_payloads(voice, COMFORT_NOISE)
    starts, sizes, times = own["start"], own["size"].astype(np.int64), own["time"]
    recovered, field = octets.join(starts, sizes).tobytes(), "comfort noise"
    if len(voice) > 1 and voice.usual_ticks:
        is_needless = (voice.ticks == voice.usual_ticks) & np.isin(
            voice.rows["sequence"][:-1] + 1, own["sequence"]
        )
        surprise, chosen = densest(is_needless, _HONEST_NEEDLESS / 5)
        why = f"comfort noise is sent {chosen.sum():,} times where the speech does not pause"
        yield Clue(
            surprise * (len(set(recovered)) > 4), why, "trailer", field, voice.times[1:][chosen], recovered
        )
    if voice.has_ciphertext:
        return
    is_long = sizes > _MAX_NOISE_BYTES
    why = f"{counted(int(is_long.sum()))} of comfort noise are too long, and hold {{}}"
    if found := list(
        spare_clue(octets, starts[is_long], sizes[is_long], times[is_long], why, "trailer", field)
    ):
        yield from found
    elif len(own) >= _LEAST_DESCRIPTORS:
        evidence = _jumps(octets.number(starts), 256, 12)
        for column in range(1, min(int(sizes.min()), _MAX_NOISE_BYTES)):
            evidence += _jumps(octets.number(starts + column), 256, 64)
        surprise, stretch = strongest_stretch(evidence)
        if sizes.min() > 4 and find_text(recovered):
            surprise, stretch = float(len(recovered)), slice(None)
        why = f"{counted(len(times[1:][stretch]))} of comfort noise describe no steady background"
        yield Clue(surprise, why, "trailer", field, times[1:][stretch], recovered)


def _annex_b(voice: Voice) -> Iterator[Clue]:
    """The last bit is unused, and the five before it are the energy in steps of 2 dB (B.4.2.1)."""
    rows = np.flatnonzero((voice.own_sizes % FRAME_BYTES == SID_BYTES) & voice.is_whole)
    if len(rows) < _LEAST_DESCRIPTORS:
        return
    places = voice.starts[rows] + voice.own_sizes[rows] - SID_BYTES
    words = voice.flow.octets.number(places, 2)
    evidence = _jumps(words >> 1 & 31, 32, 4) + _jumps(words & 1, 2, 0)
    surprise, stretch = strongest_stretch(evidence)
    times, recovered = voice.times[rows[1:]][stretch], voice.flow.octets.rows(places, SID_BYTES).tobytes()
    why = f"{counted(len(times), 'silence descriptor')} describe no steady background"
    yield Clue(surprise, why, "trailer", "silence descriptor", times, recovered)


def _jumps(values: Integers, span: int, near: int) -> np.ndarray:
    """For each value but the first: the evidence that it was drawn at random, and not `near` the last."""
    by_chance = (1 - (near + 0.5) / span) ** 2 if span > 2 else 0.5
    honest = _HONEST_JUMPS if span > 2 else 0.02
    far, close = math.log(by_chance / honest), math.log((1 - by_chance) / (1 - honest))
    return np.where(np.abs(np.diff(values)) > near, far, close)
