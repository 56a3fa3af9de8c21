"""What `g711net` sees of G.711: how each sample sits against its prediction, and how the levels are used.

Dividing a short spectrum by its own smoothed power gives each sample's `pull`: its error against the best
prediction from both sides, over that error's variance. In clean sound the pull knows nothing of a level's
parity, however poor the prediction. Replacement pulls odd levels up and even ones down. Matching lifts the
floor of the spectrum, from the quantiser's own noise to as much as seven times that.
"""

import numpy as np
from numpy.typing import NDArray

from stegvox.core.frames import Fields
from stegvox.core.jit import kernel
from stegvox.data.clips import MISSING
from stegvox.g711.companding import SAMPLE_OF, STEP_OF
from stegvox.g711.levels import FRAME_SAMPLES, OFFSETS, SAMPLE_RATE

Floats = NDArray[np.float32]

BLOCK = 2 * FRAME_SAMPLES
BLOCKS_PER_SECOND = SAMPLE_RATE // BLOCK
_LEVELS, _A_LAW, _ZERO = 256, OFFSETS["pcma"], 128
_WINDOW = (np.sin(np.pi * (np.arange(2 * BLOCK) + 0.5) / (2 * BLOCK)) ** 1.5).astype(np.float32)
_WINDOW /= np.sqrt(np.square(_WINDOW).mean())
_SAMPLES, _STEPS = SAMPLE_OF.astype(np.float32), STEP_OF.astype(np.float32)
_SLOPE, _BIAS, _KNEE = np.array([1 / 23, 132, 368], np.float32)  # of smooth curves through each law's steps
_PLACES = np.abs(np.linspace(-1, 1, _LEVELS)) ** 0.5
_PHASES, _SIGNALLING_PERIOD = 6, 24  # a T1 line overwrites the lowest bit of every sixth sample, in a cycle

# In bins of 25 Hz. They are narrow at both ends, where the quantiser's noise is most often bare.
_EDGES = np.array([0, 2, 4, 8, 24, 64, 104, 128, 140, 148, 154, BLOCK + 1])
_BANDS = len(_EDGES) - 1
_BAND_MEANS = (np.digitize(np.arange(BLOCK + 1), _EDGES)[:, None] == np.arange(1, _BANDS + 1)) / np.diff(
    _EDGES
)
_BAND_MEANS = _BAND_MEANS.astype(np.float32)
_POWERS, _SUMS, _COUNTS = 3, 8, 12

PRESENT, AGREEMENT = 0, 1  # among a block's features
BLOCK_FEATURES = 9 + _POWERS + _BANDS + _COUNTS
LEVEL_FEATURES = 5


def describe_clips(clips: Fields) -> tuple[Floats, Floats]:
    """(clips, blocks of 20 ms, BLOCK_FEATURES) and (clips, LEVEL_FEATURES, 256), over whole seconds."""
    blocks, levels = zip(*map(_describe, clips), strict=True)
    return np.stack(blocks), np.stack(levels)


FRONT_ENDS = {"g711-1": describe_clips}


def _describe(clip: Fields) -> tuple[Floats, Floats]:
    blocks = -(-clip.size // SAMPLE_RATE) * BLOCKS_PER_SECOND
    fields = np.full(blocks * BLOCK, MISSING, np.int16)
    fields[: clip.size] = clip.ravel()
    present = np.minimum(fields[::BLOCK], fields[FRAME_SAMPLES::BLOCK]) != MISSING
    samples, steps, windows, noise = _windowed(fields)
    spectra = np.fft.rfft(windows, norm="ortho")  # with another norm, NumPy works in double precision
    powers, floors = _whiten(spectra.view(np.float32), noise)
    pulls = np.fft.irfft(spectra, norm="ortho").astype(np.float32, copy=False)
    sums, counts, by_level = _tally(fields, samples, steps, pulls, present)

    agreement, spread, pull_power, step_power, step_spread, with_step, with_segment, zero_pull = sums.T
    scale = 1 / (pull_power * step_power + 1e-9)
    own = [
        present,
        agreement / np.sqrt(spread + 1e-6),
        np.log(spread + 1e-3) / 4,
        np.log(noise) / 4 - 1,
        np.sqrt(np.maximum(step_spread * BLOCK / step_power**2 - 1, 0)),
        np.arcsinh(3 * (with_step * BLOCK * scale - 1)),
        np.arcsinh(5 * with_segment * BLOCK * scale),
        np.arcsinh(zero_pull / np.sqrt(pull_power / BLOCK + 1e-9)) / 2,
        fields[::BLOCK] >= _A_LAW,
    ]
    shares = np.copysign(np.sqrt(np.abs(counts) / BLOCK), counts)
    parts = [
        np.stack(own, 1),
        np.log(floors + 1e-7) / 4 + 1,
        np.log(powers @ _BAND_MEANS + 0.1) / 3 - 1,
        2 * shares,
    ]
    return np.concatenate(parts, axis=1, dtype=np.float32) * present[:, None], _level_features(by_level)


def _level_features(by_level: Floats) -> Floats:
    """A gain or a change of law after companding leaves a comb in the counts, and pulls levels aside."""
    counts, pull, spread, _ = by_level.T
    before, after = np.append(counts[0], counts[:-1]), np.append(counts[1:], counts[-1])
    roughness = (counts - (before + after) / 2) / np.sqrt(1 + counts + (before + after) / 4)
    features = [
        np.log1p(counts) / 4,
        np.arcsinh(roughness) / 2,
        np.log((counts + 2) / (after + 2)),
        np.arcsinh(pull / np.sqrt(spread + 1e-3)) / 2,
        _PLACES,
    ]
    return np.array(features, np.float32)


@kernel
def _windowed(fields: Fields) -> tuple[Floats, Floats, Floats, Floats]:
    """Samples and steps with half a block of margin; a window around each block, and its quantising noise."""
    blocks = len(fields) // BLOCK
    samples, steps = np.zeros(len(fields) + BLOCK, np.float32), np.full(len(fields) + BLOCK, 8, np.float32)
    own_samples, own_steps = samples[BLOCK // 2 :], steps[BLOCK // 2 :]
    for at in range(len(fields)):
        field = np.uint16(_ZERO if fields[at] == MISSING else fields[at] & 511)
        own_samples[at], own_steps[at] = _SAMPLES[field], _STEPS[field]
    windows, noise = np.empty((blocks, 2 * BLOCK), np.float32), np.empty(blocks, np.float32)
    for block in range(blocks):
        near, sizes, total = samples[block * BLOCK :], steps[block * BLOCK :], np.float32(0)
        for at in range(2 * BLOCK):
            windows[block, at] = near[at] * _WINDOW[at]
            total += (sizes[at] * _WINDOW[at]) ** 2
        noise[block] = total / (2 * BLOCK * 12)
    return own_samples, own_steps, windows, noise


@kernel
def _whiten(spectra: Floats, noise: Floats) -> tuple[Floats, Floats]:
    """Divide each spectrum by its smoothed power. Gives the powers over the noise, and their floors."""
    powers, floors = (
        np.empty((len(spectra), BLOCK + 1), np.float32),
        np.empty((len(spectra), _POWERS), np.float32),
    )
    padded, weights = np.empty(BLOCK + 3, np.float32), np.empty(BLOCK + 1, np.float32)
    for block in range(len(spectra)):
        spectrum, inverse = spectra[block], np.float32(1) / noise[block]
        for at in range(BLOCK + 1):
            padded[at + 1] = (spectrum[2 * at] ** 2 + spectrum[2 * at + 1] ** 2) * inverse
        padded[0], padded[BLOCK + 2] = padded[2], padded[BLOCK]
        first = second = fourth = np.float32(0)
        for at in range(BLOCK + 1):
            weight = np.float32(3) / (padded[at] + padded[at + 1] + padded[at + 2] + np.float32(4.5))
            powers[block, at], weights[at] = padded[at + 1], weight * inverse
            first, second, fourth = first + weight, second + weight**2, fourth + weight**4
        for at in range(BLOCK + 1):
            spectrum[2 * at] *= weights[at]
            spectrum[2 * at + 1] *= weights[at]
        floors[block, 0], floors[block, 1], floors[block, 2] = first / BLOCK, second / BLOCK, fourth / BLOCK
    return powers, floors


@kernel
def _tally(
    fields: Fields, samples: Floats, steps: Floats, windows: Floats, present: NDArray[np.bool_]
) -> tuple[Floats, Floats, Floats]:
    """Sums over each block that involve the pull, counts over each block, and sums for each level."""
    blocks = len(windows)
    overlapped = np.zeros((blocks + 1) * BLOCK, np.float32)
    for block in range(blocks):
        part = overlapped[block * BLOCK :]
        for at in range(2 * BLOCK):
            part[at] += windows[block, at] * _WINDOW[at]
    sums, counts = np.ones((blocks, _SUMS), np.float32), np.zeros((blocks, _COUNTS), np.float32)
    by_level, free = np.zeros((_LEVELS, 4), np.float32), np.empty(BLOCK + _SIGNALLING_PERIOD, np.float32)
    for block in range(blocks):
        if not present[block]:
            continue
        start = block * BLOCK
        own, pulls = fields[start : start + BLOCK], overlapped[start + BLOCK // 2 :]
        cyclic = _mark_cyclic_phases(own, free)
        _sum_pulls(own, samples[start:], steps[start:], pulls, free, sums[block])
        _count_patterns(own, counts[block])
        counts[block, -2], counts[block, -1] = BLOCK * cyclic / _PHASES, BLOCK * (0 < cyclic < _PHASES)
        sizes = steps[start:]
        for at in range(BLOCK):
            level, pull = np.uint8(own[at]), pulls[at] * sizes[at] * free[at]
            by_level[level, 0] += np.float32(1)
            by_level[level, 1] += pull
            by_level[level, 2] += pull * pull
    return sums, counts, by_level


@kernel
def _mark_cyclic_phases(fields: Fields, free: Floats) -> int:
    """Clear `free` for each sixth of the samples whose lowest bit, as sent, only repeats, and count those."""
    for at in range(BLOCK - _SIGNALLING_PERIOD):
        change = fields[at] ^ fields[at + _SIGNALLING_PERIOD]
        free[at] = (change ^ change >> 7) & 1
    cyclic = 0
    for phase in range(_PHASES):
        changes = np.float32(0)
        for turn in range((BLOCK - _SIGNALLING_PERIOD) // _PHASES):
            changes += free[np.uint32(turn * _PHASES + phase)]
        for turn in range(BLOCK // _PHASES + 1):
            free[np.uint32(turn * _PHASES + phase)] = changes > 0
        cyclic += changes == 0
    return cyclic


@kernel
def _sum_pulls(
    fields: Fields, samples: Floats, steps: Floats, pulls: Floats, free: Floats, sums: Floats
) -> None:
    """The pull is weighed by the smooth step's square over the true step: all else errs at segment ends."""
    agreement = spread = pull_power = step_power = step_spread = with_step = with_segment = np.float32(0)
    zero_pull = np.float32(0)
    bias, knee = (np.float32(0), _KNEE) if fields[0] >= _A_LAW else (_BIAS, np.float32(0))
    for at in range(BLOCK):
        pull, square = pulls[at], steps[at] * steps[at]
        smooth = (max(abs(samples[at]) + bias, knee) * _SLOPE) ** 2
        term = pull * smooth / steps[at] * np.float32(2 * (fields[at] & 1) - 1) * free[at]
        agreement, spread = agreement + term, spread + term * term
        pull_power, step_power = pull_power + pull * pull, step_power + square
        step_spread, with_step = step_spread + square * square, with_step + pull * pull * square
        with_segment += pull * pull * (square - smooth)
        level = fields[at] & 255
        zero_pull += pull * (np.float32(level == _ZERO) - np.float32(level == _ZERO - 1))
    sums[0], sums[1], sums[2], sums[3] = agreement, spread, pull_power, step_power
    sums[4], sums[5], sums[6], sums[7] = step_spread, with_step, with_segment, zero_pull


@kernel
def _count_patterns(fields: Fields, counts: Floats) -> None:
    """What tells quiet sound and idle patterns from message bits, where there is nothing to predict."""
    minus_two = minus = plus = plus_two = same = same_but_one = in_pair = across = odd = leaning = 0
    for at in range(BLOCK - 2):
        before, level, after = fields[at] & 255, fields[at + 1] & 255, fields[at + 2] & 255
        minus_two, minus = minus_two + (level == _ZERO - 2), minus + (level == _ZERO - 1)
        plus, plus_two = plus + (level == _ZERO), plus_two + (level == _ZERO + 1)
        same, same_but_one = same + (level == after), same_but_one + (before == after)
        in_pair += level ^ after == 1
        across += (level + 1) ^ (after + 1) == 1
        odd += 2 * (level & 1) - 1
        leaning += ((level == _ZERO) - (level == _ZERO - 1)) * ((before >= _ZERO) + (after >= _ZERO) - 1)
    counts[0], counts[1], counts[2], counts[3], counts[4] = minus_two, minus, plus, plus_two, same
    counts[5], counts[6], counts[7], counts[8], counts[9] = same_but_one, in_pair, across, odd, leaning
