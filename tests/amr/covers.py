import soxr

from stegvox.amr.encoder import encode
from stegvox.amr.frames import MODES
from stegvox.core.audio import to_pcm16


def encoded(speech, codec, seconds=6, **options):
    samples = soxr.resample(speech[: 8000 * seconds], 8000, MODES[codec].schema.sample_rate)
    return encode(to_pcm16(samples), codec, **options)
