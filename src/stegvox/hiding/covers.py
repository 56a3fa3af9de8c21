"""Covers as varied as real recordings, so that a detector does not take every hiss for a carrier."""

import io
from collections.abc import Sequence

import numpy as np
import soundfile
import soxr
from numpy.typing import NDArray

from stegvox.core.audio import Samples
from stegvox.data import signals
from stegvox.data.signals import Random, Signal
from stegvox.g729.frames import SAMPLE_RATE as SYNTHETIC_RATE
from stegvox.hiding.lsb import to_pcm16

RATE = 16_000  # of the speech and the backgrounds given
_RATES = {16_000: 0.7, 8_000: 0.1, 22_050: 0.04, 44_100: 0.08, 48_000: 0.08}
_CODECS = (
    ("MP3", "MPEG_LAYER_III"),
    ("OGG", "VORBIS"),
    ("OGG", "OPUS"),
    ("WAV", "ULAW"),
    ("WAV", "ALAW"),
    ("WAV", "PCM_U8"),
)
_CODEC_SHARES = (0.4, 0.15, 0.25, 0.08, 0.08, 0.04)
_OPUS_RATES = (8_000, 16_000, 48_000)


def varied_cover(
    speech: Samples, backgrounds: Sequence[Samples], random: Random
) -> tuple[NDArray[np.int16], int]:
    """At most as many samples as `speech`, and their rate. Four in ten get noise, three in ten a codec."""
    rate = int(random.choice(list(_RATES), p=list(_RATES.values())))
    sound: Signal = speech
    if random.random() < 0.05:
        synthesise = (signals.music, signals.music, signals.tones, signals.dtmf)[random.integers(4)]
        sound = soxr.resample(synthesise(len(speech) * SYNTHETIC_RATE // RATE, random), SYNTHETIC_RATE, RATE)
    sound = sound / (sound.std() + 1e-9)
    if backgrounds and random.random() < 0.2:
        recording = backgrounds[int(random.integers(len(backgrounds)))]
        room = np.resize(recording[random.integers(len(recording)) :][: len(sound)], len(sound))
        sound = sound + room / (room.std() + 1e-9) * _noise_level(random)
    if random.random() < 0.1:  # a noise gate, or an edit
        start = random.integers(len(sound))
        sound[start : start + random.integers(RATE)] = 0
    sound = soxr.resample(sound, RATE, rate)[: len(speech)]
    if random.random() < 0.25:
        white = random.random() < 0.3
        sound = sound + (
            random.standard_normal(len(sound)) if white else signals.noise(len(sound), random)
        ) * _noise_level(random)
    sound = sound * 10 ** (random.triangular(-45, -22, -12) / 20)
    if random.random() < 0.2:  # dither, or a converter's own noise
        sound = sound + random.standard_normal(len(sound)) * 2 ** random.uniform(-16, -13)
    samples = sound.clip(-1, 1).astype(np.float32)
    if random.random() < 0.3:
        samples = _through_codec(samples, rate, random)
    if random.random() < 0.04:  # turned up after it was quantised, which leaves a pattern in the low bits
        gain = random.choice([2, 4, random.uniform(1, 6)])
        return to_pcm16(np.rint(samples * 32768 / gain) * gain / 32768), rate
    return to_pcm16(samples), rate


def _noise_level(random: Random) -> float:
    return 10 ** (-random.uniform(10, 55) / 20)


def _through_codec(samples: Samples, rate: int, random: Random) -> Samples:
    container, codec = _CODECS[random.choice(len(_CODECS), p=_CODEC_SHARES)]
    if codec == "OPUS" and rate not in _OPUS_RATES:
        codec = "VORBIS"
    coded, level = io.BytesIO(), None if container == "WAV" else random.uniform(0.1, 0.95)
    soundfile.write(coded, samples, rate, codec, format=container, compression_level=level)
    coded.seek(0)
    decoded: Samples = soundfile.read(coded, len(samples), dtype="float32", fill_value=0)[0]
    return decoded
