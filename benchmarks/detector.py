"""The shipped detector beside DRCM in eager PyTorch on one core.

python -m benchmarks.detector
"""

import numpy as np
import torch

import stegvox
from benchmarks.speakers import DATA
from benchmarks.timing import cpu_seconds
from stegvox.detect import detector as detector_module
from stegvox.detect.models.network import build_network

DRCM_BATCH = 64  # larger ones are slower


@torch.inference_mode()
def with_drcm(drcm, clips):
    for batch in torch.from_numpy(clips).split(DRCM_BATCH):
        drcm(batch)


if __name__ == "__main__":
    torch.set_num_threads(1)
    detector_module.THREADS = 1
    detector, drcm = stegvox.load_detector("codecnet"), build_network("drcm", 100, seed=0).eval()
    fields = stegvox.read_stream(DATA / "g729/reference-encoded/en-1867.g729").fields
    for count in (1, 64, 1024):
        clips = np.resize(fields, (count, 100, 15))
        times = [
            [cpu_seconds(detector.log_odds, clips), cpu_seconds(with_drcm, drcm, clips)] for _ in range(20)
        ]
        ours, theirs = np.min(times, axis=0) * 1000 / count
        print(f"{count} at a time: codecnet {ours:.3f} ms a clip, DRCM {theirs:.3f}; {theirs / ours:.2f}x")
