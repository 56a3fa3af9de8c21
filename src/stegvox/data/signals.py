"""Synthetic sounds that calls hold beside speech: tones, modems, hold music, hums and noise. All at 8 kHz."""

import numpy as np
from numpy.typing import NDArray

from stegvox.g729.frames import SAMPLE_RATE

Signal = NDArray[np.floating]
Random = np.random.Generator

_DTMF_ROWS, _DTMF_COLUMNS = (697, 770, 852, 941), (1209, 1336, 1477, 1633)
_PROGRESS_TONES = ((425,), (400,), (450,), (1000,), (2100,), (350, 440), (440, 480), (480, 620), (400, 450))
# Symbols a second and two frequencies: Baudot TTY, V.21 each way, Bell 103, Bell 202 and V.23.
_KEYED_TONES = (
    (45.45, 1400, 1800), (50, 1400, 1800), (300, 980, 1180), (300, 1650, 1850), (300, 1270, 1070),
    (1200, 1200, 2200), (1200, 1300, 2100),
)  # fmt: skip
_CARRIERS = ((600, 1200), (600, 2400), (1600, 1800), (2400, 1700), (2400, 1800))  # V.22, V.27, V.29, V.17
_CYCLE_POINTS = 16_384
_SCALES = ((0, 2, 4, 5, 7, 9, 11), (0, 2, 3, 5, 7, 8, 10), (0, 2, 4, 7, 9))


def _sines(hertz: NDArray[np.floating], levels: NDArray[np.floating], samples: int, random: Random) -> Signal:
    phases = np.outer(hertz * (2 * np.pi / SAMPLE_RATE), np.arange(samples)) + random.uniform(
        0, 7, (len(hertz), 1)
    )
    return levels.astype(np.float32) @ np.sin(phases.astype(np.float32))


def tones(samples: int, random: Random) -> Signal:
    """A steady or cadenced call-progress tone, or beeps of any pitch."""
    known = _PROGRESS_TONES[random.integers(len(_PROGRESS_TONES))]
    hertz = (
        np.array(known, float) if random.random() < 0.5 else random.uniform(200, 3000, random.integers(1, 4))
    )
    period, duty = random.uniform(0.2, 4) * SAMPLE_RATE, random.uniform(0.3, 1.4)
    return _sines(hertz, np.ones(len(hertz)), samples, random) * (np.arange(samples) / period % 1 < duty)


def dtmf(samples: int, random: Random) -> Signal:
    signal, start = np.zeros(samples, np.float32), 0
    on, off = (random.uniform(0.04, 0.4, 2) * SAMPLE_RATE).astype(int)
    while start < samples:
        hertz = np.array([random.choice(_DTMF_ROWS), random.choice(_DTMF_COLUMNS)], float)
        key = signal[start : start + on]
        key += _sines(hertz, np.array([1, random.uniform(0.8, 1.4)]), len(key), random)
        start += on + off
    return signal


def music(samples: int, random: Random) -> Signal:
    """A few harmonic voices in one key, plucked or sustained, sometimes with percussion."""
    signal = np.zeros(samples, np.float32)
    beat, scale = int(random.uniform(0.12, 0.5) * SAMPLE_RATE), _SCALES[random.integers(len(_SCALES))]
    root = 55 * 2 ** random.random()
    for _ in range(random.integers(1, 6)):
        length, octave = beat * random.choice([1, 1, 2, 4]), random.integers(4)
        harmonics = np.arange(1, random.integers(2, 14))
        timbre = (
            harmonics ** -random.uniform(0.4, 2.2)
            * random.uniform(0.2, 1, len(harmonics))
            * random.uniform(0.3, 1)
        )
        time = np.arange(2 * length) / SAMPLE_RATE
        envelope = np.minimum(time / random.uniform(0.002, 0.08), 1) * np.exp(-time * random.uniform(0, 9))
        envelope *= np.minimum(time[::-1] / time[length], 1)
        for start in range(0, samples, length):
            hertz = root * 2 ** (octave + random.choice(scale) / 12) * harmonics
            note = signal[start : start + 2 * length]
            audible = hertz < 0.48 * SAMPLE_RATE
            note += _sines(hertz[audible], timbre[audible], len(note), random) * envelope[: len(note)]
    if random.random() < 0.5:
        hits = np.exp(-(np.arange(samples) % beat) / random.uniform(80, 900))
        signal += noise(samples, random) * hits * signal.std() * random.uniform(0.2, 2)
    return signal


def modem(samples: int, random: Random) -> Signal:
    """Keyed frequencies (TTY, caller ID, fax handshakes), or keyed phases and levels of one carrier."""
    time = np.arange(samples) / SAMPLE_RATE
    if random.random() < 0.6:
        baud, *hertz = _KEYED_TONES[random.integers(len(_KEYED_TONES))]
        is_mark = random.random(int(time[-1] * baud) + 1) < random.choice([0.5, 0.5, 0.9])
        phases = np.cumsum(np.where(is_mark[(time * baud).astype(int)], *hertz)) / SAMPLE_RATE
        signal = np.sin(2 * np.pi * phases)
    else:
        baud, carrier = _CARRIERS[random.integers(len(_CARRIERS))]
        symbols = random.choice([-3, -1, 1, 3], (int(time[-1] * baud) + 2, 2)) @ np.array([1, 1j])
        baseband = np.interp(time * baud, np.arange(len(symbols)), symbols)
        signal = (baseband * np.exp(2j * np.pi * carrier * time)).real
    return np.asarray(signal * (time / random.uniform(0.5, 4) % 1 < random.uniform(0.4, 1.6)), np.float32)


def hum(samples: int, random: Random) -> Signal:
    """Something periodic, of unit power: from a mains hum to a buzz or a train of clicks at any period."""
    if random.random() < 0.5:  # the mains, or a radio's time slots
        hertz = random.choice([50, 50, 60, 60, 100, 120, 216.7, 25]) * (
            1 + random.choice([0, 0.002]) * random.normal()
        )
    else:
        hertz = (
            10 ** random.uniform(0, 2.7) if random.random() < 0.7 else SAMPLE_RATE / random.integers(16, 400)
        )
    period = SAMPLE_RATE / hertz
    harmonics = np.arange(1, min(int(0.49 * period), 400) + 1)
    levels = harmonics ** -random.choice([0, 0, 0.5, 1, 1, 2]) * ripple(
        harmonics * hertz, random.uniform(0, 8), random
    )
    levels = (
        levels * (harmonics % 2 if random.random() < 0.25 else 1) * (harmonics < random.choice([9, 999, 999]))
    )
    phases = random.choice([0, 0, 1, 7]) * random.random(len(harmonics)) + random.choice([0, np.pi / 2])
    cycle = np.fft.irfft(np.append(0, levels * np.exp(1j * phases)), _CYCLE_POINTS)
    if hertz < 10:  # clicks, too far apart for so few harmonics
        cycle = np.zeros(int(period))
        cycle[:40] = random.normal(size=40) * np.exp(-np.arange(40) / random.uniform(0.5, 12))
        return normalised(np.resize(np.roll(cycle, random.integers(len(cycle))), samples).astype(np.float32))
    places = (np.arange(samples) / period + random.random()) % 1 * _CYCLE_POINTS
    return normalised(cycle[places.astype(int) % _CYCLE_POINTS].astype(np.float32))


def noise(samples: int, random: Random) -> Signal:
    """Steady noise of unit power, white or of a random colour, sometimes with mains hum."""
    signal: Signal = random.standard_normal(samples, np.float32)
    if random.random() < 0.8:
        hertz = np.fft.rfftfreq(samples, 1 / SAMPLE_RATE)
        colour = (1 + hertz / 100) ** random.uniform(-1.3, 0.3) * ripple(hertz, random.uniform(0, 6), random)
        signal = np.fft.irfft(np.fft.rfft(signal) * colour, samples)
    if random.random() < 0.1:
        signal += hum(samples, random) * signal.std() * 10 ** random.uniform(-0.5, 1)
    return normalised(signal)


def normalised(signal: Signal) -> Signal:
    """At unit power, unless it is silent."""
    scaled: Signal = signal / (signal.std() + 1e-9)
    return scaled


def ripple(hertz: NDArray[np.floating], decibels: float, random: Random) -> Signal:
    """A smooth random gain over frequency, as of a microphone or a handset."""
    knots = np.linspace(0, SAMPLE_RATE / 2, random.integers(3, 12))
    return np.asarray(np.interp(hertz, knots, 10 ** (random.normal(0, decibels, len(knots)) / 20)))
