"""Fast-SPP and DRCM on AMR. Each is trained for one method, and gives a score for each clip."""

import numpy as np

from stegvox.amr.pulses import pulse_code
from stegvox.data.amr_tampering import METHODS, tamper
from stegvox.data.clips import COVER, MISSING, Clips, join
from stegvox.detect.learner import Learner
from stegvox.detect.models.network import build_network

SECOND = 50  # frames


def lesson(pool, codec, method, frames, count, random):
    """Covers from the pool that amrnet learned on, and as many under `method`, in both of its forms."""
    clips = pool[:, : pool.shape[1] // frames * frames].reshape(-1, frames, pool.shape[2])
    clips = clips[(clips[..., 0] != MISSING).mean(axis=1) > 0.9]
    covers = clips[random.integers(len(clips), size=count)]
    stegos = covers.copy()
    for clip in stegos:
        as_encoder = method in METHODS and random.random() < 0.5
        tamper(clip, codec, method, 0.15 + 0.85 * random.random() ** 2, random, as_encoder=as_encoder)
    return covers, stegos


def fast_spp(pool, codec, method, frames, random):
    """Ren et al. (2015): how often two pulses share each place, into an SVM with a quadratic kernel."""

    def shares(clips):
        return np.array(
            [(abs(pulse_code(codec).amplitudes(clip.clip(0))) > 1).mean(axis=(0, 1, 2)) for clip in clips]
        )

    def expanded(values):
        values = np.c_[(values - centre) / spread, np.ones(len(values))]
        return np.einsum("ci,cj->cij", values, values)[:, *np.triu_indices(values.shape[1])]

    seen = shares(np.concatenate(lesson(pool, codec, method, frames, 3000, random)))
    centre, spread, sides = seen.mean(axis=0), seen.std(axis=0), np.repeat([-1.0, 1.0], len(seen) // 2)
    features, active = expanded(seen), np.ones(len(seen), bool)
    for _ in range(20):  # Newton's method on the squared hinge loss
        own = features[active]
        weights = np.linalg.solve(own.T @ own + 10 * np.eye(own.shape[1]), own.T @ sides[active])
        active = sides * (features @ weights) < 1
    return lambda clips: expanded(shares(clips)) @ weights


def drcm(pool, codec, method, random, rounds):
    """On 4,000 fresh clips of a second in each round. A longer clip scores the mean of its seconds."""
    learner = Learner(build_network(f"drcm@{codec}", SECOND, seed=0))

    def labelled(inputs, name):
        return Clips.alike(inputs, source="", method=name, codec=codec)

    for done in range(rounds):
        clips = join(list(map(labelled, lesson(pool, codec, method, SECOND, 2000, random), (COVER, method))))
        learner.train_epoch(clips, seed=done, learning_rate=3e-3 * min(2 * (1 - done / rounds), 1))

    def scores(clips):
        seconds = labelled(clips.reshape(-1, SECOND, clips.shape[2]), COVER)
        return learner.log_odds(seconds).numpy().reshape(len(clips), -1).mean(axis=1)

    return scores
