"""Count the tables by which the payload analyser tells G.729 from random bytes.

python scripts/fit_payload_tables.py SPEECH_FOLDER... (the shipped ones: LibriSpeech and Common Voice)
"""

import sys

import numpy as np
from safetensors.numpy import save_file

from stegvox.data.varied import Corpus, varied_cover
from stegvox.g729.frames import pack
from stegvox.scanning.analysers.payload.g729 import STEPS_PER_NAT, TABLES, contexts

COVERS, FRAMES = 1200, 300
EVEN_SHARE = 0.1  # for encoders and sounds unlike these, and it bounds what one field can say
PRIOR_COUNT = 60

corpus, random = Corpus.read(sys.argv[1:]), np.random.default_rng(0)
frames = pack(np.concatenate([varied_cover(corpus, FRAMES, random).stream.fields for _ in range(COVERS)]))
tables = {}
for name, (rows, columns) in contexts(frames).items():
    counts = np.zeros((rows.max() + 1, 1 << int(columns.max()).bit_length()))
    np.add.at(counts, (rows, columns), 1)
    counts += PRIOR_COUNT * counts.sum(axis=0) / counts.sum()
    over_even = counts.shape[1] * counts / counts.sum(axis=1, keepdims=True)
    evidence = -np.log((1 - EVEN_SHARE) * over_even + EVEN_SHARE)
    tables[name] = np.rint(STEPS_PER_NAT * evidence).astype(np.int8)
    print(f"{name}: {evidence[rows, columns].mean():.2f} in speech, {evidence.mean():.2f} in noise")
save_file(tables, TABLES)
