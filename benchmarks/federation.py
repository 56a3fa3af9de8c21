"""What secure aggregation, the engine and more sites cost, at 200,000 parameters.

python -m benchmarks.federation [masks] [paillier] [engine] [sites] [--whole]

`--whole` has `paillier` encrypt all 200,000 values, which takes 100 s of one core, and not a sample.
"""

import argparse
import statistics
import tempfile
import time
from pathlib import Path
from unittest import mock

import numpy as np
import phe
import psutil
import torch

from benchmarks.timing import cpu_seconds
from stegvox.data.clips import Clips, join
from stegvox.detect.learner import Learner
from stegvox.detect.models.network import build_network
from stegvox.federate.control import run
from stegvox.federate.plan import Plan
from stegvox.federate.secure import masks
from stegvox.federate.secure.encoding import UPDATES
from stegvox.federate.secure.scheme import aggregate, decrypt, encrypt, generate_keys
from stegvox.federate.simulation import simulate_sites
from stegvox.federate.steps import Validate
from tests.federate.helpers import FRAMES, Deployment, tiny_clips, until

PARAMETERS = 200_000
UPDATE = np.random.default_rng(0).normal(0, 0.02, PARAMETERS)
TAG = bytes(32)


def median_seconds(work, repeats=1):
    return statistics.median(cpu_seconds(work) for _ in range(repeats))


def share_of(key, update):
    return encrypt(key, TAG, UPDATES.encode(update, weight=0.25), bits=UPDATES.bits)


def random_clips(count):
    inputs = np.random.default_rng(count).integers(0, 32, (20, count // 20, 100, 15), np.int16)
    methods = ["cover", "cnv"]
    return join(
        [Clips.alike(part, source=str(at // 2), method=methods[at % 2]) for at, part in enumerate(inputs)]
    )


def time_masks(_):
    own, *keys = generate_keys("masks", 4)
    shares = {str(key.party): share_of(key, UPDATE) for key in keys}
    shape = {"length": PARAMETERS, "bits": UPDATES.bits}
    site = median_seconds(lambda: share_of(keys[0], UPDATE), 50)
    coordinator = median_seconds(lambda: decrypt(own, TAG, aggregate(own, shares, **shape), **shape), 50)
    learner, clips = Learner(build_network("drcm", 100, seed=0)), random_clips(9_000)
    learner.train_epoch(clips[:64], seed=0, learning_rate=1e-3)
    training = median_seconds(lambda: learner.train_epoch(clips, seed=0, learning_rate=1e-3))
    print(
        f"masks: {site * 1e3:.1f} ms and {len(shares['1'])} bytes a site, {coordinator * 1e3:.1f} ms to sum"
    )
    print(
        f"  {(site + coordinator) / training:.2%} of a site's DRCM pass over 9,000 clips ({training:.1f} s)"
    )


def time_paillier(options):
    key = generate_keys("paillier", 4)[1]
    public, _ = phe.generate_paillier_keypair(n_length=3072)
    count, theirs, shares = PARAMETERS if options.whole else 109 * 80, [], []
    theirs.append(median_seconds(lambda: [public.encrypt(value) for value in UPDATE[:80]]) / 80)
    start = time.perf_counter()
    ours = median_seconds(lambda: shares.append(share_of(key, UPDATE[:count]))) / count
    cores = ours * count / (time.perf_counter() - start)
    theirs.append(median_seconds(lambda: [public.encrypt(value) for value in UPDATE[:80]]) / 80)
    peer = statistics.mean(theirs)
    print(f"paillier: {ours * 1e3:.3f} ms of CPU a value over {count} values, using {cores:.1f} cores")
    print(f"  {ours * PARAMETERS:.0f} s of CPU and {len(shares[0]) / count * PARAMETERS / 1e6:.2f} MB a site")
    print(f"  python-paillier (gmpy2: {phe.util.HAVE_GMP}): {peer * 1e3:.1f} ms, {peer / ours:.1f}x as long")


def time_engine(_):
    """Whole rounds of real processes on next to no data: an upper bound on what the engine adds."""
    shares = [tiny_clips(site, speakers=2, each=16) for site in range(4)]
    with tempfile.TemporaryDirectory() as folder, Deployment(Path(folder), shares) as federation:
        federation.start()
        until(lambda: len(federation.status()["connected"]) == 4)
        parties = [psutil.Process(process.pid) for process in federation.processes.values()]
        marks = []

        def mark(_, *rest):
            if rest and str(rest[0]).startswith("Round"):
                marks.append((time.perf_counter(), sum(sum(party.cpu_times()[:2]) for party in parties)))

        with mock.patch("stegvox.federate.control.log.info", mark):
            detector = run(federation.coordinator, model="fcem", seconds=FRAMES / 100, rounds=20)
    wall, cpu = np.subtract(marks[-1], marks[0]) / (len(marks) - 1)
    size = sum(weight.size for weight in detector.weights.values())
    alone_cpu, _, alone_wall = round_seconds(shares, Plan("fcem", FRAMES, rounds=20))
    print(f"engine: a round of 4 sites and {size} parameters takes {wall:.2f} s, and {cpu:.2f} s of CPU")
    print(f"  the same round in `simulate` takes {alone_wall:.2f} s, and {alone_cpu:.2f} s of CPU")


def round_seconds(shares, plan):
    """A simulated round after the first: its CPU time, the masks' part of that, and its wall time."""
    marks, masking = [], [0.0]
    add_masks, judge = masks._add_masks, Validate.conclude

    def timed_masks(*arguments):
        start = time.process_time()
        words = add_masks(*arguments)
        masking[0] += time.process_time() - start
        return words

    def marked(*arguments):
        judge(*arguments)
        marks.append((time.process_time(), masking[0], time.perf_counter()))

    with (
        mock.patch.object(masks, "_add_masks", timed_masks),
        mock.patch.object(Validate, "conclude", marked),
    ):
        simulate_sites(shares, plan)
    return np.median(np.diff(marks, axis=0), axis=0)


def time_sites(_):
    for sites in (4, 32):
        whole, masking, _ = round_seconds([random_clips(140)] * sites, Plan("drcm", 100, rounds=4)) / sites
        print(
            f"{sites} sites: {(whole - masking) * 1e3:.0f} ms a site and round, masks {masking * 1e3:.1f} ms"
        )


PARTS = {"masks": time_masks, "paillier": time_paillier, "engine": time_engine, "sites": time_sites}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS))
    parser.add_argument("--whole", action="store_true")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    for part in arguments.parts:
        PARTS[part](arguments)
