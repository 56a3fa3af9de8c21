"""The depth-first search of the algebraic codebook (3.8.1, A.3.8.1)."""

import numpy as np

from stegvox.core.jit import step
from stegvox.core.simd import Floats, Vector, argmax, backwards, every, load, signs, store, zeros
from stegvox.g729.excitation import PULSES, TRACKS, Pulses
from stegvox.g729.restriction import BARRED
from stegvox.g729.tables import SUBFRAME

_TRACK_SIZE = SUBFRAME // TRACKS
_TRACK_SPAN = SUBFRAME - TRACKS + 1
_PAIRS = _TRACK_SIZE * _TRACK_SIZE
_DIAGONALS = 2 * SUBFRAME

# The workspace's first 40 rows hold the response's correlations. These follow.
_SIGN, _MATCH, _ENERGY, _ADDED_ENERGY, _SCORES, _REVERSED = range(SUBFRAME, SUBFRAME + 6)


def pulse_workspace() -> Floats:
    return np.zeros((_REVERSED + 1, 3 * SUBFRAME), np.float32)


@step
def search_pulses(
    backward_target: Vector, response: Floats, penalty: Floats, sign_penalty: Floats, work: Floats
) -> tuple[Pulses, int]:
    """The four allowed positions, in track order, that best match the target, and their sign bits."""
    store(work[_SIGN], 0, signs(backward_target))
    for option in range(2 * PULSES):
        if sign_penalty[option]:
            for position in range(SUBFRAME):
                if min(position % TRACKS, PULSES - 1) == option // 2:
                    work[_SIGN, position] = -1 if option & 1 else 1
    store(work[_MATCH], 0, backward_target * load(work[_SIGN], 0, SUBFRAME))
    _correlate_response(response, work)

    best, best_score = (0, 1, 2, 3), -BARRED
    for attempt in range(4):
        last_track = 3 + attempt // 2
        tracks = (last_track, 0, 1, 2) if attempt & 1 else (2, last_track, 0, 1)
        a, b, c, d, score = _descend(tracks, penalty, work)
        if score > best_score:
            best, best_score = (b, c, d, a) if attempt & 1 else (c, d, a, b), score

    sign_bits = 0
    for pulse in range(4):
        sign_bits |= int(work[_SIGN, best[pulse]] > 0) << pulse
    return best, sign_bits


@step
def pulse_index(positions: Pulses) -> int:
    """Equation 62."""
    m0, m1, m2, m3 = positions
    return m0 // TRACKS | m1 // TRACKS << 3 | m2 // TRACKS << 6 | (2 * (m3 // TRACKS) + m3 % TRACKS - 3) << 9


@step
def _correlate_response(response: Floats, work: Floats) -> None:
    """Equation 51, summed along the diagonals: phi(i, j) ends up at work[i, 39 - i + j]."""
    store(work[_REVERSED], SUBFRAME, backwards(load(response, SUBFRAME, SUBFRAME)))
    diagonals, energy = zeros(_DIAGONALS), np.float32(0)
    for m in range(SUBFRAME):
        tap = response[SUBFRAME + m]
        diagonals += load(work[_REVERSED], SUBFRAME - m, _DIAGONALS) * tap
        energy += tap * tap
        store(work[SUBFRAME - 1 - m], 0, diagonals)
        work[_ENERGY, SUBFRAME - 1 - m] = energy


@step
def _on_track(values: Floats, track: int) -> Vector:
    return every(load(values, track, _TRACK_SPAN), TRACKS)


@step
def _interaction(work: Floats, position: int) -> Vector:
    """The energy that a pulse at `position` adds in company with one at each other position."""
    phi = load(work[position], SUBFRAME - 1 - position, SUBFRAME)
    sign: np.float32 = work[_SIGN, position]
    return phi * load(work[_SIGN], 0, SUBFRAME) * (sign + sign)


@step
def _pair_scores(
    position: int,
    track: int,
    match: np.float32,
    energy: np.float32,
    added: Floats,
    penalty: Floats,
    work: Floats,
) -> Vector:
    """Equation 53 for the pulses so far, one at `position` and one at each position of `track`."""
    phi = _on_track(work[position], SUBFRAME - 1 - position + track)
    interaction = phi * _on_track(work[_SIGN], track) * (work[_SIGN, position] * np.float32(2))
    matches = _on_track(work[_MATCH], track) + (match + work[_MATCH, position])
    energies = _on_track(added, track) + interaction + (energy + added[position])
    scores: Vector = matches * matches / energies - (_on_track(penalty, track) + penalty[position])
    return scores


@step
def _descend(tracks: Pulses, penalty: Floats, work: Floats) -> tuple[int, int, int, int, np.float32]:
    """Place one pair of pulses, starting from the first track's two strongest positions, then the other."""
    scores, nothing = work[_SCORES], np.float32(0)
    store(scores, 0, _on_track(work[_MATCH], tracks[0]) - _on_track(penalty, tracks[0]))
    strongest = argmax(load(scores, 0, _TRACK_SIZE))
    scores[strongest] = -2 * BARRED
    leaders = (tracks[0] + TRACKS * strongest, tracks[0] + TRACKS * argmax(load(scores, 0, _TRACK_SIZE)))
    for row in range(2):
        pairs = _pair_scores(leaders[row], tracks[1], nothing, nothing, work[_ENERGY], penalty, work)
        store(scores, row * _TRACK_SIZE, pairs)
    pair = argmax(load(scores, 0, 16))
    a, b = leaders[pair // _TRACK_SIZE], tracks[1] + TRACKS * (pair % _TRACK_SIZE)

    added = work[_ADDED_ENERGY]
    store(added, 0, load(work[_ENERGY], 0, SUBFRAME) + _interaction(work, a))
    match, energy = work[_MATCH, a] + work[_MATCH, b], work[_ENERGY, a] + added[b]
    store(added, 0, load(added, 0, SUBFRAME) + _interaction(work, b))
    for row in range(_TRACK_SIZE):
        pairs = _pair_scores(tracks[2] + TRACKS * row, tracks[3], match, energy, added, penalty, work)
        store(scores, row * _TRACK_SIZE, pairs)
    pair = argmax(load(scores, 0, _PAIRS))
    c, d = tracks[2] + TRACKS * (pair // _TRACK_SIZE), tracks[3] + TRACKS * (pair % _TRACK_SIZE)
    return a, b, c, d, scores[pair] - penalty[a] - penalty[b]
