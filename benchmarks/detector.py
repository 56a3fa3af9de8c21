"""The shipped detector beside DRCM in eager PyTorch on one core.

python -m benchmarks.detector
"""

import numpy as np
import torch

import stegvox
from benchmarks.speakers import DATA
from benchmarks.timing import cpu_seconds
from stegvox.detect.models.network import build_network

if __name__ == "__main__":
    torch.set_num_threads(1)
    detector, drcm = stegvox.load_detector("codecnet"), build_network("drcm", 100, seed=0).eval()
    fields = stegvox.read_stream(DATA / "g729/reference-encoded/en-1867.g729").fields
    for count in (1, 64):
        clips = np.resize(fields, (count, 100, 15))
        with torch.inference_mode():
            times = [
                [cpu_seconds(detector.log_odds, clips), cpu_seconds(drcm, torch.from_numpy(clips))]
                for _ in range(20)
            ]
        ours, theirs = np.min(times, axis=0) * 1000 / count
        print(f"{count} at a time: codecnet {ours:.3f} ms a clip, DRCM {theirs:.3f}; {theirs / ours:.1f}x")
