"""How each AMR subframe's pulses lie against one another, and against the excitation so far.

An encoder puts its pulses where the repeated past falls short, so they line up with that past and with the
spectrum. The excitation is rebuilt as a decoder would (TS 26.090 and 26.190, 6.1), with shorter filters.
"""

import functools
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stegvox.amr.lags import Lags, lag_code
from stegvox.amr.pulses import Amplitudes, pulse_code
from stegvox.amr.subframes import NARROW_12_2, SUBFRAMES
from stegvox.core.frames import Mask
from stegvox.core.jit import kernel, step
from stegvox.core.simd import Floats, Vector, clipped, load, logarithms, signs, store, total, zeros

# Where each group of a subframe's features starts. Those before _COUNTS come from its indices.
_SETTLING, _COUNTS, _ECHOES, _CLUSTERS, _TIMING, _DOUBLES, _RATIOS, FEATURES = 2, 16, 20, 30, 34, 43, 48, 56
TRACK_ROWS = 512
_RATIO_SCALES = np.array([0.3, 0.7, 0.7, 0.7, 1.5, 1.5, 2.5, 0.7], np.float32)

_WIDTH, _MARGIN, _TAPS, _BLOCK = 64, 16, 16, 8  # a narrow subframe fills 40 of the 64 lanes
_HISTORY, _SPAN = 256, 4096
_QUIET, _FULL_SCALE, _SETTLING_SUBFRAMES = np.float32(0.01), 32767.0, 12
_EXCITATION, _FIXED, _PULSES, _SIZES, _PAST, _POWER, _CODE, _GAIN_MEMORY, _SCRATCH_ROWS = range(9)


class _Band(NamedTuple):
    length: int
    steps: int
    below: int
    pulses: NDArray[np.int64]
    labels: NDArray[np.uint8]
    filters: Floats  # (fractions, taps)
    prediction: Floats  # of the fixed gain's logarithm, from the last four corrections
    mean_gain: float
    ramps: Floats  # over the subframe: ones, a slope, and a curve that stresses its ends


@functools.cache
def _band(codec: str) -> _Band:
    lags, pulses, is_narrow = lag_code(codec), pulse_code(codec), codec == NARROW_12_2
    length, cutoff, decibels = (40, 0.9, 36) if is_narrow else (64, 0.94, 30)
    times = np.arange(_TAPS) - _TAPS // 2 + np.arange(lags.steps)[:, None] / lags.steps
    filters = cutoff * np.sinc(cutoff * times) * (0.54 + 0.46 * np.cos(np.pi * times / 9))
    slope = np.linspace(-1, 1, length)
    ramps = np.pad([np.ones(length), slope, slope**8], ((0, 0), (0, _WIDTH - length)))
    prediction = (0.68, 0.58, 0.34, 0.19) if is_narrow else (0.5, 0.4, 0.3, 0.2)
    return _Band(
        length, lags.steps, lags.below, np.array(pulses.pulses), pulses.labels, filters.astype(np.float32),
        np.array(prediction, np.float32), 10 ** (decibels / 20), ramps.astype(np.float32),
    )  # fmt: skip


def describe(
    codec: str,
    present: Mask,
    pulses: Amplitudes,
    followed: Amplitudes,
    lags: Lags,
    gains: Floats,
    features: Floats,
    rows: NDArray[np.int32],
) -> None:
    """Fill in `features` for `pulses`, beside the excitation that the `followed` pulses, lags and gains give.

    A track of more than two pulses also gets a table row for its pattern, added to the last of `rows`.
    """
    scratch = np.zeros((_SCRATCH_ROWS, _HISTORY + _SPAN + 2 * _WIDTH), np.float32)
    arrays = present.repeat(SUBFRAMES), pulses, followed, lags, gains, features, rows
    flat: list[Any] = [
        np.ascontiguousarray(array).reshape(SUBFRAMES * present.size, *array.shape[3:]) for array in arrays
    ]
    _describe(_band(codec), SUBFRAMES * present.shape[1], *flat, scratch=scratch)  # type: ignore[misc]


@kernel
def _describe(
    band: _Band,
    clip_subframes: int,
    present: Mask,
    pulses: Amplitudes,
    followed: Amplitudes,
    lags: Lags,
    gains: Floats,
    features: Floats,
    rows: NDArray[np.int32],
    scratch: Floats,
) -> None:
    excitation, fixed_past, memory = scratch[_EXCITATION], scratch[_FIXED], scratch[_GAIN_MEMORY]
    start, age, tilt, last_energy, last_added = _HISTORY, 0, np.float32(0), _QUIET, _QUIET
    for at in range(len(present)):
        age = age + 1 if at % clip_subframes and present[at - 1] else 0
        if not present[at]:
            continue
        if age == 0:
            store(excitation, start - _HISTORY, zeros(_HISTORY))
            store(fixed_past, start - _HISTORY, zeros(_HISTORY))
            store(memory, 0, zeros(4) + gains[at, 1])
            tilt = np.float32(0)
        out, whole = features[at], (lags[at] + band.steps // 2 - 1) // band.steps
        _count(band, pulses[at], scratch[_PULSES], out, rows[at])
        code = _fixed_vector(
            band, followed[at], whole, tilt, gains[at, 0], scratch[_CODE], fixed_past[start:]
        )
        adaptive = _adaptive_vector(band, excitation, start, lags[at], gains[at, 2] > 0)

        log_gain = gains[at, 1] + total(load(memory, 0, 4) * load(band.prediction, 0, 4))
        memory[3], memory[2], memory[1], memory[0] = memory[2], memory[1], memory[0], gains[at, 1]
        fixed = code * (band.mean_gain * math.exp(log_gain) / math.sqrt(_power(band, code)))
        # The tiny constant keeps a decaying signal clear of denormal numbers, which are slow.
        signal = clipped(adaptive * gains[at, 0] + fixed, _FULL_SCALE) + 1e-6
        store(excitation, start, signal)

        past, added, energy = _power(band, adaptive), _power(band, fixed), _power(band, signal)
        _align(band, adaptive * (1 / math.sqrt(past)), fixed_past[start - whole - 1 :], scratch, out)
        out[_SETTLING] = max(_SETTLING_SUBFRAMES - age, 0) / 6
        out[_RATIOS], out[_RATIOS + 4] = energy / 2000, added / energy
        out[_RATIOS + 1], out[_RATIOS + 2] = (added / past, past / last_energy) if age else (1, 1)
        out[_RATIOS + 3], out[_RATIOS + 5] = (added / last_added, energy / last_energy) if age else (1, 1)
        repeated = past * gains[at, 0] ** 2
        tilt, last_energy, last_added = np.float32(0.5) * repeated / (repeated + added), energy, added
        start += band.length
        if start > _HISTORY + _SPAN:
            store(excitation, 0, load(excitation, start - _HISTORY, _HISTORY))
            store(fixed_past, 0, load(fixed_past, start - _HISTORY, _HISTORY))
            start = _HISTORY
    for at in range(len(present)):
        if present[at]:
            ratios = logarithms(load(features[at], _RATIOS, 8)) * load(_RATIO_SCALES, 0, 8)
            store(features[at], _RATIOS, clipped(ratios, 5.0))


@step
def _power(band: _Band, signal: Vector) -> np.float32:
    return total(signal * signal) / np.float32(band.length) + _QUIET


@step
def _count(band: _Band, tracks: Amplitudes, dense: Floats, out: Floats, rows: NDArray[np.int32]) -> None:
    """Lay the pulses out in `dense`, and count those that coincide and the tracks of each class."""
    doubles = cancelled = multiples = even = np.int64(0)
    for track in range(len(tracks)):
        combined = size = squares = np.int64(0)
        for place in range(tracks.shape[1]):
            amplitude = np.int64(tracks[track, place])
            dense[_MARGIN + place * len(tracks) + track] = amplitude
            combined ^= np.int64(band.labels[place]) & -(amplitude & 1)
            size, squares = size + abs(amplitude), squares + amplitude * amplitude
        doubles, cancelled = doubles + (squares - size) // 2, cancelled + band.pulses[track] - size
        multiples, even = multiples + (combined & 3 == 0), even + (combined & 1 == 0)
        if band.pulses[track] > 2:
            pattern = 2 * min(int(squares - size) // 2, 15) + (size < band.pulses[track])
            rows[len(rows) - len(tracks) + track] += 16 * pattern + combined
    out[_COUNTS], out[_COUNTS + 1] = min(int(doubles), 8) * 2 / band.pulses[0], cancelled
    out[_COUNTS + 2], out[_COUNTS + 3] = multiples - len(tracks) / 4, even - len(tracks) / 2


@step
def _fixed_vector(
    band: _Band,
    tracks: Amplitudes,
    lag: int,
    tilt: np.float32,
    pitch_gain: np.float32,
    code: Floats,
    bare: Floats,
) -> Vector:
    """The pulses, tilted in the wide band and sharpened at the lag. They also go into `bare` as they are."""
    for track in range(len(tracks)):
        for place in range(tracks.shape[1]):
            code[_MARGIN + place * len(tracks) + track] = tracks[track, place]
    pulses, sharpening = load(code, _MARGIN, _WIDTH), min(pitch_gain, np.float32(1))
    store(bare, 0, pulses)
    if band.length == _WIDTH:
        store(code, _MARGIN, pulses - load(code, _MARGIN - 1, _WIDTH) * tilt)
        sharpening = np.float32(0.85)
    for sample in range(_MARGIN + lag, _MARGIN + band.length):
        code[sample] += sharpening * code[sample - lag]
    return load(code, _MARGIN, _WIDTH)


@step
def _adaptive_vector(band: _Band, excitation: Floats, start: int, lag: int, is_smoothed: bool) -> Vector:
    """A few samples at a time, since a short lag repeats the vector's own beginning."""
    taps, source = band.filters[lag % band.steps], start - lag // band.steps - _TAPS // 2
    for offset in range(0, band.length + _BLOCK * is_smoothed, _BLOCK):
        block = zeros(_BLOCK)
        for tap in range(_TAPS):
            block += load(excitation, source + offset + tap, _BLOCK) * taps[tap]
        store(excitation, start + offset, block)
    adaptive = load(excitation, start, _WIDTH)
    if is_smoothed:
        adaptive = (
            adaptive * 0.64
            + (load(excitation, start - 1, _WIDTH) + load(excitation, start + 1, _WIDTH)) * 0.18
        )
    return adaptive * load(band.ramps, 0, _WIDTH)


@step
def _align(band: _Band, past: Vector, period_ago: Floats, scratch: Floats, out: Floats) -> None:
    """`past` has unit power. `period_ago` holds the bare pulses from a sample before one lag ago."""
    dense, sizes, padded, power = scratch[_PULSES], scratch[_SIZES], scratch[_PAST], scratch[_POWER]
    pulses = load(dense, _MARGIN, _WIDTH)
    size = pulses * signs(pulses)
    store(sizes, _MARGIN, size)
    store(padded, _MARGIN, past)
    store(power, _MARGIN, past * past)
    count = total(size) + np.float32(0.5)
    scale = 1 / math.sqrt(count)
    for distance in range(1, 1 + _CLUSTERS - _ECHOES):
        out[_ECHOES + distance - 1] = total(pulses * load(dense, _MARGIN + distance, _WIDTH)) * (6 / count)
    near, far = _around(sizes, 1) + _around(sizes, 2), _around(sizes, 3) + _around(sizes, 4)
    usual = 4 * count / np.float32(band.length)
    out[_CLUSTERS] = (total(size * near) / count - usual) * 2
    out[_CLUSTERS + 1] = (total(size * far) / count - usual) * 2
    out[_CLUSTERS + 2] = total(size * load(band.ramps, _WIDTH, _WIDTH)) * (1.5 * scale)
    out[_CLUSTERS + 3] = total(size * load(band.ramps, 2 * _WIDTH, _WIDTH)) * (3 * scale) - 1
    for shift in range(7):
        out[_TIMING + shift] = total(pulses * load(padded, _MARGIN + shift - 3, _WIDTH)) * (0.7 * scale)
    out[_TIMING + 7] = total(pulses * load(period_ago, 1, _WIDTH)) * (5 / count)
    out[_TIMING + 8] = total(pulses * (load(period_ago, 0, _WIDTH) + load(period_ago, 2, _WIDTH))) * (
        4 / count
    )

    envelope = (past * past + _around(power, 1)) * 0.25 + _around(power, 2) * 0.125
    doubled = pulses - clipped(pulses, 1.0)
    surplus, rarity = doubled * signs(doubled), 4 * scale / band.pulses[0]
    out[_DOUBLES] = total(doubled * past) * rarity
    out[_DOUBLES + 1] = total(surplus * near) * rarity
    out[_DOUBLES + 2] = total(doubled * _around(dense, 1)) * (2 * rarity)
    out[_DOUBLES + 3] = total(past * load(padded, _MARGIN + 1, _WIDTH)) * (3 / np.float32(band.length))
    out[_DOUBLES + 4] = total(envelope * envelope) / np.float32(band.length) - 1.5
    out[_RATIOS + 6] = total(size * envelope) / count + np.float32(0.05)
    out[_RATIOS + 7] = (total(surplus * envelope) + np.float32(0.2)) / (total(surplus) + np.float32(0.2))


@step
def _around(padded: Floats, distance: int) -> Vector:
    return load(padded, _MARGIN - distance, _WIDTH) + load(padded, _MARGIN + distance, _WIDTH)
