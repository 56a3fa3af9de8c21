"""Narrow-band PESQ of the encoder and of each embedder, all through libbcg729's decoder.

python -m benchmarks.quality
"""

import numpy as np
from pesq import pesq

from benchmarks.speakers import heading, row, speakers
from stegvox.data.varied import embed_at_random
from stegvox.embedding.cover import Cover
from stegvox.embedding.embedder import find_embedder
from stegvox.g729.analysis import analyse
from stegvox.g729.frames import pack
from tests import bcg729

SAMPLES = 6 * 8000  # of each test speaker


def scores(streams, originals):
    return np.array(
        [pesq(8000, pcm, bcg729.decode(packed), "nb") for packed, pcm in zip(streams, originals, strict=True)]
    )


def mean(values):
    return f"{values.mean():.3f} ± {1.96 * values.std(ddof=1) / len(values) ** 0.5:.3f}"


if __name__ == "__main__":
    excerpts = [samples[:SAMPLES] for samples in speakers().values()]
    originals, covers = (
        [bcg729.to_pcm(part) for part in excerpts],
        [Cover(analyse(part)) for part in excerpts],
    )
    ours = scores([pack(cover.stream.fields) for cover in covers], originals)
    theirs = scores(map(bcg729.encode, originals), originals)
    print(f"stegvox {mean(ours)}, bcg729 {mean(theirs)}, difference {mean(ours - theirs)}\n")
    heading("Method", "Bits a frame", "Bit/s at 100%", "PESQ cost at 20%", "PESQ cost at 100%")
    random = np.random.default_rng(0)
    for method in ("cnv", "cnv-substitute", "pms", "pulse-lsb"):
        bits, costs = find_embedder(method).bits_per_frame, []
        for rate in (0.2, 1):
            stegos = [
                embed_at_random(cover, method, random.random(cover.speech_frames) < rate, random)
                for cover in covers
            ]
            costs.append(mean(ours - scores(map(pack, stegos), originals)))
        row(f"`{method}`", bits, 100 * bits, *costs)
