"""Endless clean AMR calls: varied sounds, with silence suppression and changes of mode."""

from collections.abc import Sequence

import numpy as np
import soxr

from stegvox.amr.encoder import encode
from stegvox.amr.frames import MODES, NARROW, WIDE
from stegvox.core.audio import Samples, to_pcm16
from stegvox.core.frames import Fields, FrameStream
from stegvox.data import signals
from stegvox.data.clips import MISSING
from stegvox.data.signals import Random
from stegvox.data.varied import Corpus, through_g711, varied_sound

_DTX_SHARE, _ADAPTING_SHARE, _NARROW_LEG_SHARE = 0.3, 0.12, 0.2
_UNSPOKEN = (
    signals.music,
    signals.dtmf,
    signals.noise,
    *[signals.tones, signals.modem, signals.hum] * 2,
    signals.hum,
)


def varied_call(corpus: Corpus, codec: str, frames: int, random: Random) -> Fields:
    """`corpus` is at the codec's sample rate. Frames that were not sent in this mode are MISSING."""
    mode = MODES[codec]
    # At 16 kHz the same stages give the same kinds of sound, an octave higher where they are synthetic.
    sound = varied_sound(corpus, frames * mode.schema.frame_samples, random)
    is_wide = mode in WIDE.modes
    if is_wide and random.random() < _NARROW_LEG_SHARE:
        sound = _through_narrow_band(sound, random)
    types = np.full(frames, mode.frame_type)
    if random.random() < _ADAPTING_SHARE:  # a radio link that fades
        turns = np.cumsum(random.random(frames) < 10 ** random.uniform(-2.3, -1))
        others = random.integers(len((WIDE if is_wide else NARROW).modes), size=frames + 1)
        types = np.where(turns % 2 == 0, types, others[turns])
    stream = encode(to_pcm16(sound), codec, dtx=random.random() < _DTX_SHARE, frame_types=types)
    if is_wide and random.random() < 0.1:  # an encoder that runs no voice activity detector
        stream.fields[:, mode.schema.field_names.index("vad")] = 1
    return with_missing(stream)


def unspoken_call(noise: Sequence[Samples], codec: str, frames: int, random: Random) -> Fields:
    """A varied call with another sound in place of speech. Such sounds set the thresholds, yet are rare."""
    make = _UNSPOKEN[random.integers(len(_UNSPOKEN))]
    sound = make(frames * MODES[codec].schema.frame_samples * 13 // 10, random).astype(np.float32)
    return varied_call(Corpus([sound], noise), codec, frames, random)


def with_missing(stream: FrameStream) -> Fields:
    return np.where(stream.is_speech[:, None], stream.fields, np.int16(MISSING))


def _through_narrow_band(sound: Samples, random: Random) -> Samples:
    narrow = soxr.resample(sound, 2, 1)
    if random.random() < 0.6:
        narrow = through_g711(narrow, a_law=random.random() < 0.5)
    widened: Samples = soxr.resample(narrow.astype(np.float32), 1, 2, str(random.choice(["QQ", "LQ", "HQ"])))
    return widened
