"""Endless training calls, as varied as real equipment makes them.

A detector trained on one clean corpus and one encoder takes every other difference for hidden data.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import soxr
from numpy.typing import NDArray

from stegvox.core.audio import Samples
from stegvox.core.errors import StegvoxError
from stegvox.core.files import Paths
from stegvox.core.frames import Fields, Mask
from stegvox.core.keys import Key
from stegvox.data import signals
from stegvox.data.clips import MISSING
from stegvox.data.corpus import find_recordings, map_recordings
from stegvox.data.signals import Random, Signal
from stegvox.embedding.cover import Cover, decoded_samples, read_speech
from stegvox.embedding.embedder import find_embedder
from stegvox.g729.analysis import analyse
from stegvox.g729.encoder import Style, encode_samples
from stegvox.g729.frames import FRAME_SAMPLES, SAMPLE_RATE
from stegvox.g729.lsf_search import error_weights


@dataclass(frozen=True)
class Corpus:
    """Recordings at 8 kHz to draw from."""

    speech: Sequence[Samples]
    noise: Sequence[Samples]

    @classmethod
    def read(cls, speech: Paths, noise: Paths = (), sample_rate: int = SAMPLE_RATE) -> Self:
        """One recording for each speaker."""
        return cls(_read_speakers(speech, sample_rate), _read_speakers(noise, sample_rate))

    def split(self, seed: int) -> tuple[Self, Self]:
        """Nine tenths of the speakers, and the rest."""
        if len(self.speech) < 2:
            raise StegvoxError("pretraining needs recordings of at least two speakers")
        order = np.random.default_rng(seed).permutation(len(self.speech))
        held_out, trained = np.split(order, [-(-len(order) // 10)])
        return self._of(trained), self._of(held_out)

    def _of(self, speakers: Iterable[int]) -> Self:
        return replace(self, speech=[self.speech[speaker] for speaker in speakers])


def _read_speakers(paths: Paths, sample_rate: int) -> list[Samples]:
    recordings, speakers = find_recordings(paths), dict[str, list[Samples]]()
    if recordings:
        read = map_recordings(
            lambda recording: [read_speech(recording.path, sample_rate=sample_rate)], recordings, "Reading"
        )
        for recording, samples in zip(recordings, read, strict=True):
            speakers.setdefault(recording.speaker, []).extend(samples)
    return [np.concatenate(parts) for parts in speakers.values() if parts]


def varied_sound(corpus: Corpus, samples: int, random: Random) -> Samples:
    """Speech or another sound through a random room and line, at 8 kHz with full scale at 1.

    `samples` should be a multiple of 160 that suits an FFT.
    """
    sound = acoustics(content(corpus, samples, random), random)
    return line(with_noise(sound, corpus, random), random)


def varied_cover(corpus: Corpus, frames: int, random: Random) -> Cover:
    """A varied sound, as some maker's G.729 encoder sees it."""
    return as_some_encoder_sees(varied_sound(corpus, frames * FRAME_SAMPLES, random), random)


def muted_cover(corpus: Corpus, frames: int, random: Random) -> Cover:
    """A line with only its last bits moving, where pulses can be replaced unheard. Speech may leak in."""
    sound = random.normal(0, 2 ** random.uniform(-17, -13), frames * FRAME_SAMPLES)
    if random.random() < 0.3:
        sound += excerpt(corpus.speech, len(sound), random) * 2 ** random.uniform(-16, -11)
    return as_some_encoder_sees(sound.astype(np.float32), random)


def excerpt(recordings: Sequence[Samples], samples: int, random: Random) -> Signal:
    """A random stretch, played a little faster or slower, which also makes another voice of it."""
    lengths = np.array([len(recording) for recording in recordings])
    recording = recordings[random.choice(len(recordings), p=lengths / lengths.sum())]
    speed = random.choice([1, 1, 1, 0.85, 0.9, 0.95, 1.05, 1.1, 1.15, 1.25])
    needed = int(samples * speed) + 16
    if random.random() < 0.05:  # a short prompt, looped
        recording = recording[random.integers(len(recording)) :][: random.integers(2, 10) * SAMPLE_RATE]
    stretch = np.resize(recording[random.integers(max(len(recording) - needed, 1)) :][:needed], needed)
    played: Signal = stretch if speed == 1 else soxr.resample(stretch, SAMPLE_RATE * speed, SAMPLE_RATE)
    return signals.normalised(played[:samples])


def content(corpus: Corpus, samples: int, random: Random) -> Signal:
    draw = random.random()
    if draw < 0.05:
        return signals.music(samples, random)
    if draw < 0.12:
        sounds = (
            signals.tones,
            signals.tones,
            signals.dtmf,
            signals.modem,
            signals.modem,
            signals.hum,
            signals.hum,
        )
        return sounds[random.integers(len(sounds))](samples, random)
    if draw < 0.15:
        return background(corpus, samples, random)
    speech = excerpt(corpus.speech, samples, random)
    if random.random() < 0.3:  # a gate or an expander, as in studio prompts and noise suppressors
        level = np.sqrt(np.square(speech.reshape(-1, 2 * FRAME_SAMPLES)).mean(axis=1))
        gain = np.minimum(level / 10 ** random.uniform(-1.5, -0.5), 1) ** random.uniform(0.5, 3)
        gain /= np.maximum(level, 0.3) ** random.uniform(0, 0.6)  # and a compressor
        speech = speech * np.interp(
            np.arange(samples) / (2 * FRAME_SAMPLES) - 0.5, np.arange(len(gain)), gain
        )
    if random.random() < 0.2:  # the other party's turn
        start = random.integers(samples)
        speech[start : start + random.integers(samples)] = 0
    if draw < 0.18:
        speech = speech + 0.3 * random.random() * signals.music(samples, random)
    return speech


def background(corpus: Corpus, samples: int, random: Random) -> Signal:
    draw = random.random()
    if draw < 0.35 and corpus.noise:
        return excerpt(corpus.noise, samples, random)
    if draw < 0.42:
        return excerpt(corpus.speech, samples, random) + excerpt(corpus.speech, samples, random)
    return (signals.hum if draw < 0.62 else signals.noise)(samples, random)


def acoustics(sound: Signal, random: Random) -> Signal:
    """Reverberation and a microphone's response."""
    if random.random() < 0.3:
        return sound
    hertz = np.fft.rfftfreq(len(sound), 1 / SAMPLE_RATE)
    response = signals.ripple(hertz, random.uniform(0, 5), random) * (1 + hertz / 400) ** random.uniform(
        -0.6, 0.9
    )
    spectrum = np.fft.rfft(sound.astype(np.float32)) * response
    if random.random() < 0.15:
        echo = (
            random.normal(size=2000)
            * np.exp(-np.arange(2000) / random.uniform(40, 500))
            * random.uniform(0.01, 0.1)
        )
        spectrum *= 1 + np.fft.rfft(echo, len(sound))
    return np.fft.irfft(spectrum, len(sound))


def with_noise(sound: Signal, corpus: Corpus, random: Random) -> Signal:
    sound = signals.normalised(sound)
    if random.random() < 0.45:
        sound += background(corpus, len(sound), random) * 10 ** (-random.uniform(8, 55) / 20)
    return sound


def line(sound: Signal, random: Random) -> Samples:
    """Band limits, level, clipping, and earlier codecs on the way."""
    if random.random() < 0.55:
        hertz = np.fft.rfftfreq(len(sound), 1 / SAMPLE_RATE)
        low, high = random.uniform(50, 380), random.uniform(3000, 4000)
        rejection = (low / (hertz + 1)) ** random.uniform(2, 12) + (hertz / high) ** random.uniform(12, 120)
        sound = np.fft.irfft(np.fft.rfft(sound.astype(np.float32)) / np.sqrt(1 + rejection), len(sound))
    decibels = random.uniform(-90, -45) if random.random() < 0.05 else random.triangular(-45, -22, -10)
    sound = signals.normalised(sound) * 10 ** (decibels / 20)
    if random.random() < 0.04:  # muted for a while
        sound[random.integers(-len(sound), len(sound)).clip(0) :][: random.integers(2 * len(sound))] = 0
    if random.random() < 0.25:  # dither or an idle channel's noise
        sound = sound + random.standard_normal(len(sound), np.float32) * 2 ** random.uniform(-16.5, -12)
    samples: Samples = np.clip(sound, -1, 1).astype(np.float32)
    if random.random() < 0.3:
        samples = through_g711(samples, a_law=random.random() < 0.5)
    if random.random() < 0.08:
        samples = np.roll(decoded_samples(encode_samples(samples)), random.integers(FRAME_SAMPLES))
    return samples


def through_g711(samples: Samples, *, a_law: bool) -> Samples:
    """Segmented companding: 16 steps an octave. A-law has no code for zero."""
    bias, finest = (0, 16) if a_law else (132, 8)
    magnitude = np.abs(samples) * 32768 + bias
    size = np.maximum(np.ldexp(np.float32(1), np.frexp(magnitude)[1] - 5), finest)
    rounded: Samples = np.copysign((np.floor(magnitude / size) + 0.5) * size - bias, samples) / 32768
    return rounded


def as_some_encoder_sees(samples: Samples, random: Random) -> Cover:
    """Encoders differ in their arithmetic, in how they weigh errors and in their pitch search."""
    analysis = analyse(samples)
    thorough = random.random() < 0.25
    weighting = random.uniform(0.5, 0.85) if thorough or random.random() < 0.1 else 0.75
    style = Style(weighting, thorough, whole_numbers=random.random() < 0.5)
    if random.random() < 0.5:
        return Cover(analysis, style=style)
    spread = 10 ** random.uniform(-3, -2) * random.uniform(0.5, 1.5, analysis.lsf.shape[1])
    lsf = (analysis.lsf + spread * random.standard_normal(analysis.lsf.shape, np.float32)).astype(np.float32)
    weights = error_weights(lsf)
    if random.random() < 0.3:
        weights = (weights ** random.uniform(0, 1.3) * random.lognormal(0, 0.2, lsf.shape[1])).astype(
            np.float32
        )
    return Cover(replace(analysis, lsf=lsf), weights, style)


def scattered_or_burst(frames: int, rate: float, random: Random) -> Mask:
    """Which frames carry: mostly drawn one by one, sometimes in runs or at a fixed stride."""
    draw = random.random()
    if draw < 0.75:
        return random.random(frames) < rate
    if draw < 0.82:
        return np.diff(np.floor(random.random() + rate * np.arange(frames + 1))) > 0
    period = random.uniform(20, 100)
    return np.less((random.random() + np.arange(frames) / period) % 1, rate)


def embed_at_random(cover: Cover, method: str, carrying: Mask, random: Random) -> Fields:
    """Random bits under a fresh key."""
    embedder = find_embedder(method)
    bits = random.integers(2, size=(len(carrying), embedder.bits_per_frame), dtype=np.int8)
    return embedder.embed(cover, carrying, bits, Key(random.bytes(32))).fields


def with_loss(fields: Fields, share: float, random: Random) -> Fields:
    """Lose about `share` of the packets, each of one to four frames."""
    packet = random.choice([1, 2, 2, 2, 3, 4])
    lost: NDArray[np.bool_] = np.repeat(random.random(len(fields)) < share, packet)[: len(fields)]
    return np.where(lost[:, None], np.int16(MISSING), fields)
