"""The shipped detector beside DRCM in eager PyTorch on one core, and `scan` beside tshark.

python -m benchmarks.detector
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import torch

import stegvox
from benchmarks.captures import measure, tshark_seconds, write_capture
from benchmarks.decoder import cpu_seconds
from benchmarks.speakers import DATA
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

    with tempfile.TemporaryDirectory() as folder:
        path, speech = (
            Path(folder, "calls.pcap"),
            [np.fromfile(file, np.uint8) for file in DATA.glob("g729/reference-encoded/*")],
        )
        frames = write_capture(path, 5, 300, np.concatenate(speech).reshape(-1, 10))
        seconds, megabytes, _ = measure(
            sys.executable, "-c", f"import stegvox; list(stegvox.scan({str(path)!r}))"
        )
        peer = tshark_seconds(path, frames)
    print(f"5 hours: scan {seconds:.1f} s, {megabytes:.0f} MB; tshark {peer:.1f} s; {peer / seconds:.1f}x")
