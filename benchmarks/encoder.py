"""The encoder beside libbcg729 on one core.

python -m benchmarks.encoder
"""

import numba
import numpy as np

from benchmarks.speakers import DATA
from benchmarks.timing import cpu_seconds
from stegvox.core.audio import read_mono
from stegvox.g729.encoder import encode_samples
from stegvox.g729.frames import pack
from tests import bcg729


@numba.njit(nogil=True)
def drive(encode_frame, channel, source, frames, target):
    """Call the library from compiled code, so that Python adds nothing to its time."""
    for frame in range(frames):
        encode_frame(channel, source + 160 * frame, target + 10 * frame, target + 10 * frames)


def with_bcg729(pcm):
    library, frames = bcg729.library(), len(pcm) // 80
    channel, packed = library.initBcg729EncoderChannel(0), np.zeros(10 * frames + 1, np.uint8)
    drive(library.bcg729Encoder, channel, pcm.ctypes.data, frames, packed.ctypes.data)
    library.closeBcg729EncoderChannel(channel)


def with_stegvox(samples):
    pack(encode_samples(samples).fields)


if __name__ == "__main__":
    speech = read_mono(DATA / "speech/en/test/1867.ogg", 8000)
    for seconds in (1, 60):
        samples = np.resize(speech, 8000 * seconds)
        pcm = bcg729.to_pcm(samples)
        ours, theirs = np.min(
            [[cpu_seconds(with_stegvox, samples), cpu_seconds(with_bcg729, pcm)] for _ in range(6)], axis=0
        )
        print(
            f"{seconds} s: {seconds / ours:,.0f}x real time, which is {theirs / ours:.1f}x libbcg729's speed"
        )
