"""Make the shipped `waveform` weights: python scripts/train_waveform.py OUT NOISE SPEECH..."""

import logging
import sys
from dataclasses import replace

from stegvox.data.clips import join
from stegvox.detect.training import train
from stegvox.hiding.dataset import METHODS, build_pcm_dataset

logging.basicConfig(level=logging.INFO, format="%(message)s")
out, noise, *speech = sys.argv[1:]
# The network runs out of covers long before it runs out of speech, so each stretch is varied twice.
parts = [build_pcm_dataset(speech, methods=METHODS, noise=noise, seed=seed) for seed in (0, 1)]
train(replace(join(parts), recipe=parts[0].recipe), model="waveform-2", out=out, epochs=20)
