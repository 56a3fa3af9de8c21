"""Make the shipped `waveform` weights: python scripts/train_waveform.py OUT NOISE SPEECH..."""

import logging
import sys
from dataclasses import replace

import numpy as np

from stegvox.core.audio import read_opening
from stegvox.data.clips import join
from stegvox.data.splits import split_validation
from stegvox.data.varied import Corpus
from stegvox.detect.calibration import TAIL_SHARE, Tally
from stegvox.detect.training import train
from stegvox.hiding.covers import RATE, varied_cover
from stegvox.hiding.dataset import METHODS, build_pcm_dataset, read_backgrounds
from stegvox.scanning.analysers.audio import held_to_short_windows

FILES, FILE_SAMPLES, ENOUGH_BEYOND = 4000, 4 * RATE, 3


def calibrated(detector, speakers, noise):
    """On whole clean files of the held-out speakers. Their clips are too few to show one in a thousand."""
    voices, backgrounds = [read_opening(path, 120, RATE) for path in speakers], read_backgrounds(noise)
    tally, random = Tally.empty(detector.shape.channels, METHODS), np.random.default_rng(0)
    files = []
    for number in range(FILES):
        voice = voices[number % len(voices)]
        stretch = np.resize(voice[random.integers(max(len(voice) - FILE_SAMPLES, 1)) :], FILE_SAMPLES)
        cover, _ = varied_cover(stretch, Corpus([voice], backgrounds), random)
        clips = cover[: len(cover) // RATE * RATE].reshape(-1, RATE)
        if len(clips := clips[clips.min(1) < clips.max(1)]):
            files.append(detector.evidence(clips).mean(axis=1))
            tally.add_clean(files[-1], 1.0)
    calibration = held_to_short_windows(detector.calibration.refitted(tally))
    # Most covers lie at the floor, so each tail is moved out until it bounds the worst hundredth of them too.
    for scale, length in enumerate(calibration.seconds.astype(int)):
        means = [
            file[at : at + length].mean(0)
            for file in files
            for at in range(0, len(file) - length + 1, length)
        ]
        ranks = np.arange(ENOUGH_BEYOND, len(means) // 100)
        logs = np.log(ranks / len(means) / TAIL_SHARE)[:, None]
        needed = (np.sort(means, axis=0)[-ranks] + calibration.tail[scale] * logs).max(0)
        calibration.shoulder[scale] = np.maximum(calibration.shoulder[scale], needed)
    return replace(detector, calibration=calibration)


def main(out, noise, *speech):
    # The network runs out of covers long before it runs out of speech, so each stretch is varied twice.
    parts = [build_pcm_dataset(speech, methods=METHODS, noise=noise, seed=seed) for seed in (0, 1)]
    clips = replace(join(parts), recipe=parts[0].recipe)
    held_out = sorted(set(split_validation(clips, seed=0)[1].sources))
    calibrated(train(clips, model="waveform-2", epochs=20), held_out, noise).save(out)


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    main(*sys.argv[1:])
