"""Covers as varied as real audio files, so that a detector does not take every hiss for a carrier."""

import io

import numpy as np
import soundfile
import soxr
from numpy.typing import NDArray

from stegvox.core.audio import Samples, to_pcm16
from stegvox.data import signals, varied
from stegvox.data.signals import Random
from stegvox.embedding.cover import decoded_samples
from stegvox.g729.encoder import encode_samples

RATE = 16_000  # of the speech and the backgrounds given
_RATES = {16_000: 0.6, 8_000: 0.18, 22_050: 0.04, 44_100: 0.1, 48_000: 0.08}
# libsndfile's container and codec, and their share of the coded covers
_CODECS = {
    ("MP3", "MPEG_LAYER_III"): 0.22,
    ("OGG", "VORBIS"): 0.08,
    ("OGG", "OPUS"): 0.12,
    ("WAV", "ULAW"): 0.07,
    ("WAV", "ALAW"): 0.07,
    ("WAV", "PCM_U8"): 0.06,
    ("WAV", "IMA_ADPCM"): 0.09,
    ("WAV", "MS_ADPCM"): 0.09,
    ("WAV", "GSM610"): 0.08,
    ("WAV", "NMS_ADPCM_32"): 0.02,
    ("AU", "G721_32"): 0.04,
    ("AU", "G723_24"): 0.02,
    ("AU", "G723_40"): 0.02,
    ("", "G729"): 0.02,
}
_OPUS_RATES = (8_000, 16_000, 48_000)
_WHOLE = 1600  # the shared stages take multiples of this


def varied_cover(stretch: Samples, corpus: varied.Corpus, random: Random) -> tuple[NDArray[np.int16], int]:
    """At most as many samples as `stretch`, and their rate: that speech, or another sound from `corpus`."""
    rate, sound = int(random.choice(list(_RATES), p=list(_RATES.values()))), signals.normalised(stretch)
    if random.random() < 0.6:
        content = varied.content(corpus, -(-len(stretch) // _WHOLE) * _WHOLE, random)
        sound = varied.with_noise(varied.acoustics(content, random), corpus, random)
    samples = soxr.resample(sound.astype(np.float32), RATE, rate)[: len(stretch)]
    if random.random() < 0.2:
        hiss = (
            random.standard_normal(len(samples))
            if random.random() < 0.5
            else signals.noise(len(samples), random)
        )
        samples = samples + hiss * 10 ** (-random.uniform(10, 55) / 20)
    samples = samples * 10 ** (random.triangular(-50, -22, -8) / 20)
    if random.random() < 0.25:  # dither, or a converter's own noise; some dither is shaped towards the top
        dither = random.standard_normal(len(samples) + 2) * 2 ** random.uniform(-16.5, -12)
        samples = samples + np.diff(dither, int(random.choice([0, 0, 0, 1, 2])))[: len(samples)]
    if random.random() < 0.05:
        samples = samples + random.normal(0, 0.005)  # a constant offset
    samples = samples.clip(-1, 1).astype(np.float32)
    if random.random() < 0.45:
        samples = _through_codec(samples, rate, random)
    if random.random() < 0.08:  # fewer bits, or turned up after it was quantised: patterns in the low bits
        gain = random.choice(
            np.array([2 ** random.integers(1, 9), random.uniform(1, 6), random.integers(2, 12), 257])
        )
        samples = np.rint(samples * 32768 / gain) * gain / 32768
    elif random.random() < 0.08:
        samples = samples * random.uniform(0.2, 2)
    elif random.random() < 0.08 and rate < 44_100:  # saved again at a higher rate
        higher = int(random.choice([2 * rate, 44_100, 48_000]))
        samples, rate = (
            soxr.resample(samples, rate, higher, random.choice(["HQ", "QQ"]))[: len(stretch)],
            higher,
        )
    return to_pcm16(samples), rate


def _through_codec(samples: Samples, rate: int, random: Random) -> Samples:
    container, codec = list(_CODECS)[random.choice(len(_CODECS), p=list(_CODECS.values()))]
    if codec == "G729":
        return np.resize(decoded_samples(encode_samples(samples)), len(samples))
    if codec == "OPUS" and rate not in _OPUS_RATES:
        codec = "VORBIS"
    coded, level = io.BytesIO(), random.uniform(0.1, 0.95) if container in ("MP3", "OGG") else None
    given = samples if level else to_pcm16(samples)
    soundfile.write(coded, given, rate, codec, format=container, compression_level=level)
    coded.seek(0)
    decoded: Samples = soundfile.read(coded, len(samples), dtype="float32", fill_value=0)[0]
    return decoded
