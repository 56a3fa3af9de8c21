"""Varied clean calls through another maker's encoder, for `stegvox pretrain --streams`.

python -m scripts.encode_with_bcg729 SPEECH... --noise NOISE --out DIR
"""

import argparse
from pathlib import Path

import numpy as np

from stegvox.data.varied import Corpus, varied_sound
from tests import bcg729

CALLS, SECONDS = 2500, 16

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("speech", nargs="+")
parser.add_argument("--noise", nargs="+", default=[])
parser.add_argument("--out", type=Path, required=True)
arguments = parser.parse_args()

trained, held_out = Corpus.read(arguments.speech, arguments.noise).split(seed=0)
arguments.out.mkdir(parents=True)
for call in range(CALLS):
    corpus = held_out if call < CALLS // 10 else trained  # `pretrain` holds out the first tenth
    sound = varied_sound(corpus, SECONDS * 8000, np.random.default_rng([729, call]))
    (arguments.out / f"{call:04}.g729").write_bytes(bcg729.encode(bcg729.to_pcm(sound)).tobytes())
