"""Clean G.711 as varied as real equipment makes it.

Much that is honest looks like a message in the lowest bit: a gain or a change of law after companding, an
idle pattern, a line's signalling, a coarser codec upstream.
"""

import io

import numpy as np
import soundfile

from stegvox.core.frames import Fields
from stegvox.data import signals, varied
from stegvox.data.signals import Random, Signal
from stegvox.data.varied import Corpus
from stegvox.g711.companding import SAMPLE_OF, compress
from stegvox.g711.levels import OFFSETS, SAMPLE_RATE

PACKET = 160
_ZERO = 128
_UPSTREAM = (
    ("AU", "G721_32"), ("AU", "G721_32"), ("AU", "G723_24"), ("AU", "G723_40"), ("WAV", "GSM610"),
    ("WAV", "GSM610"), ("WAV", "IMA_ADPCM"), ("WAV", "MS_ADPCM"), ("WAV", "PCM_U8"), ("OGG", "OPUS"),
)  # fmt: skip
_IDLE_PATTERNS = (
    (0,),
    (0,),
    (0,),
    (0,),
    (-1,),
    (1,),
    (-2,),
    (0, -1),
    (0, -1),
    (1, 0),
    (0, 0, -1, -1),
    (1, -2),
)


def varied_g711(corpus: Corpus, samples: int, random: Random) -> Fields:
    """The fields of a clean call. `samples` should be a multiple of 160 that suits an FFT."""
    return carried(talker(corpus, samples, random), random)


def carried(sound: Signal, random: Random) -> Fields:
    """`sound` as it arrives over some chain of equipment."""
    law = str(random.choice(list(OFFSETS)))
    sound = sound * np.float32(10 ** random.uniform(-0.2, 0.2))
    for _ in range(random.choice([0, 1, 2, 3], p=[0.72, 0.2, 0.06, 0.02])):
        sound = _relayed(sound, random)
    fields = _encoded(sound, law, random)
    if random.random() < 0.15:
        _idle(fields, law, random)
    if random.random() < 0.04:
        _rob_bits(fields, random)
    if random.random() < 0.1:
        _lose_packets(fields.reshape(-1, PACKET), random)
    return fields


def talker(corpus: Corpus, samples: int, random: Random) -> Signal:
    """What enters the first G.711 encoder, in 16-bit steps."""
    draw = random.random()
    if draw < 0.06:  # someone listening: a faint floor, down to less than the finest step
        floor = varied.background(corpus, samples, random) if draw < 0.04 else random.normal(size=samples)
        sound = floor * 10 ** random.uniform(-0.5, 2.3)
    elif draw < 0.3:  # a prompt or a softphone, with no telephone's filters
        sound = signals.normalised(varied.content(corpus, samples, random)) * 10 ** random.uniform(2.3, 3.9)
    else:
        sound = varied.varied_sound(corpus, samples, random) * 32768
    if random.random() < 0.15:  # an echo canceller or a gate, with or without comfort noise
        fill = signals.noise(samples, random) * 10 ** random.uniform(-0.5, 1.7) * random.integers(2)
        sound = np.where(_stretches(samples, random), fill, sound)
    if random.random() < 0.1:
        sound = _through_codec(sound, random)
    offset = random.choice([0, 0, 0, 0, 0, 2, 8, 60]) * random.normal()
    return np.asarray(sound + offset, np.float32)


def _stretches(samples: int, random: Random) -> np.ndarray:
    """Whole packets, in runs of about a second, that cover a random share of the time."""
    packets = samples // PACKET
    run = np.cumsum(random.random(packets) < 10 ** random.uniform(-2.3, -1.2))
    return np.repeat((random.random(run[-1] + 1) < random.uniform(0.1, 1))[run], PACKET)


def _pcm(sound: Signal) -> Fields:
    return np.rint(sound).clip(-32768, 32767).astype(np.int16)


def _through_codec(sound: Signal, random: Random) -> Signal:
    container, codec = _UPSTREAM[random.integers(len(_UPSTREAM))]
    coded = io.BytesIO()
    soundfile.write(coded, _pcm(sound), SAMPLE_RATE, codec, format=container)
    coded.seek(0)
    decoded: Signal = soundfile.read(coded, len(sound), dtype="float32", fill_value=0)[0] * 32768
    return decoded


def _relayed(sound: Signal, random: Random) -> Signal:
    """An earlier leg of the call in either law, then a pad, an automatic gain, a filter or a mixer."""
    fields = _encoded(sound, str(random.choice(list(OFFSETS))), random)
    if random.random() < 0.08:
        _rob_bits(fields, random)
    sound = SAMPLE_OF.take(fields).astype(np.float32)
    whole, slight, any_gain = random.integers(-12, 13), random.normal(0, 0.5), random.uniform(-12, 12)
    sound *= 10 ** (random.choice(np.array([0, 0, whole, whole, slight, any_gain, 6.0206, -6.0206, -3])) / 20)
    draw = random.random()
    if draw < 0.1:
        knots = 10 ** random.normal(0, 0.15, random.integers(2, 30))
        sound *= np.interp(np.linspace(0, len(knots) - 1, len(sound)), np.arange(len(knots)), knots)
    elif draw < 0.2:
        taps = np.append(1, random.normal(0, 10 ** random.uniform(-2, -0.4), random.integers(1, 9)))
        sound = np.convolve(sound, taps)[: len(sound)]
    elif draw < 0.3:
        sound += signals.noise(len(sound), random) * 10 ** random.uniform(0, 1.7)
    return sound


def _encoded(sound: Signal, law: str, random: Random) -> Fields:
    """Encoders differ in how they drop the lowest bits, take a negative sample's size, and send zero."""
    if random.random() < 0.1:  # dither
        sound = sound + (random.random(len(sound)) - random.random(len(sound))) * random.choice([1, 4, 8, 16])
    pcm, draw = _pcm(sound + random.choice([0, 0, 0, -0.5, 2, 4 * random.random()])), random.random()
    if draw < 0.4:
        pcm &= ~3 if law == "pcmu" else ~7
    if draw < 0.3 or draw > 0.75:  # negated, where the standard inverts
        pcm = np.where(pcm < 0, np.maximum(pcm, -32767) - 1, pcm).astype(np.int16)
    if random.random() < 0.1:  # to the nearest value, where the standard goes by its decision values
        values = SAMPLE_OF[OFFSETS[law] :][:256].astype(np.float32)
        fields = (np.searchsorted((values[1:] + values[:-1]) / 2, pcm, "right") + OFFSETS[law]).astype(
            np.int16
        )
    else:
        fields = compress(pcm, law)
    if law == "pcmu" and (draw := random.random()) < 0.33:
        fields[(fields == _ZERO - 1) | (fields == _ZERO)] = _ZERO if draw < 0.3 else _ZERO - 1
    return fields


def _idle(fields: Fields, law: str, random: Random) -> None:
    """A constant or a short pattern, while on hold or muted. A few senders use the other law's."""
    pattern = np.add(_IDLE_PATTERNS[random.integers(len(_IDLE_PATTERNS))], _ZERO)
    if random.random() < 0.1:
        pattern = random.choice([0, 85, 170, 213, 42, 255, int(random.integers(256))], 1)
    idle = _stretches(len(fields), random)
    fields[idle] = np.tile(pattern, len(fields) // len(pattern))[idle] + OFFSETS[law]


def _rob_bits(fields: Fields, random: Random) -> None:
    """Each T1 span on the way puts its signalling in the lowest bit of every sixth code."""
    for _ in range(random.choice([1, 1, 1, 2, 3])):
        robbed = fields[random.integers(6) :: 6]
        bits = np.tile(random.integers(2, size=random.choice([1, 1, 1, 2, 4])), len(robbed))[: len(robbed)]
        robbed[:] = robbed & ~1 | bits ^ robbed >> 7 & 1


def _lose_packets(packets: Fields, random: Random) -> None:
    """As a relay hides a loss, by sending the last packet again."""
    lost = np.flatnonzero(random.random(len(packets)) < random.uniform(0, 0.15))
    packets[lost] = packets[lost - 1]
