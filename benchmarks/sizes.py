"""CPU time and peak memory of the commands, at the usual size and at ten times that.

python -m benchmarks.sizes
"""

import os
import shutil
import tempfile
from pathlib import Path

from benchmarks.captures import write_capture
from benchmarks.hiding import write_speech
from benchmarks.speakers import DATA, heading, row
from benchmarks.timing import STEGVOX, measure


def scanning(folder, scale):
    for name, hours, calls in (("5 h in 300 calls", 5, 300 * scale), ("two calls of 71 min", 2.38, 2)):
        write_capture(folder / "calls.pcap", hours * scale, calls)
        yield f"`scan`, {name}", ["scan", folder / "calls.pcap"]


def learning(folder, scale):
    speech, clips, model = (folder / name for name in ("speech", "clips", "model"))
    for copy in range(scale):
        for language in ("en", "zh"):
            shutil.copytree(DATA / "speech" / language / "train", speech / f"{language}-{copy}")
    options = ["--method", "cnv-substitute", "--rate", "0.2", "--pairs", str(20_000 * scale)]
    yield "`dataset`, 40,000 clips", ["dataset", speech, "--speaker-per-file", *options, "--out", clips]
    yield (
        "`train`, an epoch of them",
        ["train", clips, "--model", "codecnet", "--epochs", "1", "--out", model],
    )
    yield "`evaluate` on them", ["evaluate", "codecnet", clips]


def hiding(folder, scale):
    cover, secret, carrier, revealed = (folder / f"{name}.wav" for name in ("cover", "secret", "out", "back"))
    write_speech(cover, "en", 720 * scale, 16_000, 1)
    write_speech(secret, "zh", 720 * scale, 16_000, 1)
    options = ["--key", "benchmark", "--force"]
    for model in ("faint", "clear", "robust"):
        yield f"`hide`, 12 min, `{model}`", ["hide", cover, secret, carrier, "--model", model, *options]
        yield f"`reveal`, `{model}`", ["reveal", carrier, revealed, *options]


def runs(work, scale):
    with tempfile.TemporaryDirectory() as folder:
        return {name: measure(STEGVOX, *arguments) for name, arguments in work(Path(folder), scale)}


if __name__ == "__main__":
    os.environ["OMP_NUM_THREADS"] = "1"  # its waiting threads spin, which would count as work
    heading("Usual size", "CPU time", "Memory", "CPU time at ten times the size", "Memory")
    for work in (scanning, hiding, learning):
        usual, large = runs(work, 1), runs(work, 10)
        for name in usual:
            both = (usual[name], large[name])
            row(name, *(f"{run.cpu_seconds:.1f} s | {run.megabytes:,.0f} MB" for run in both))
