"""`dataset` beside libbcg729 encoding as much audio twice, on as many cores.

python -m benchmarks.dataset [--pairs 25000]

The command also decodes and resamples the Ogg files, and writes its result. libbcg729 is handed samples.
"""

import argparse
import os
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from benchmarks.encoder import with_bcg729
from benchmarks.speakers import DATA, speakers
from benchmarks.timing import STEGVOX, Run, cpu_seconds, measure
from tests import bcg729


def run_peer(pairs):
    speech = bcg729.to_pcm(np.concatenate(list(speakers().values())))
    minutes = np.array_split(np.resize(speech, 8000 * pairs), max(pairs // 60, 1))
    with_bcg729(minutes[0])
    began = time.perf_counter()
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        cpu = cpu_seconds(lambda: list(pool.map(with_bcg729, 2 * minutes)))
    return Run(time.perf_counter() - began, cpu)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=25_000)
    pairs = parser.parse_args().pairs
    peer = run_peer(pairs)
    print(f"libbcg729, {pairs:,} s twice: {peer}")
    folders = [DATA / "speech" / language / part for language in ("en", "zh") for part in ("train", "test")]
    with tempfile.TemporaryDirectory() as out:
        for method in ("cnv-substitute", "cnv", "pulse-lsb"):
            options = ["--method", method, "--rate", "0.2", "--pairs", str(pairs), "--out", out, "--force"]
            ours = measure(STEGVOX, "dataset", *folders, *options)
            print(f"dataset, {method}: {ours}; {ours.beside(peer)}")
