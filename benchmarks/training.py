"""How much sooner codecnet reaches DRCM's best validation accuracy, at the paper's size on one core.

python -m benchmarks.training
"""

import tempfile
from pathlib import Path

import numpy as np
import torch

import stegvox
from benchmarks.speakers import DATA
from benchmarks.timing import cpu_seconds
from stegvox.data.splits import split_validation
from stegvox.detect.models.network import build_network
from stegvox.detect.training import fit


def epochs_of(model, clips):
    """Yield the CPU seconds so far and the validation accuracy, after each epoch until training stops."""
    training, validation = split_validation(clips, seed=0)
    fit(build_network(model, 100, seed=0), training[::200], validation[::20], epochs=1)  # compiles
    with tempfile.TemporaryDirectory() as folder:
        seconds, schedules = 0, []

        def one_more():
            network, epochs = build_network(model, 100, seed=0), len(schedules) + 1
            schedules.append(
                fit(network, training, validation, epochs=epochs, checkpoint=Path(folder, "run"))
            )

        while not schedules or schedules[-1].epochs == len(schedules):
            seconds += cpu_seconds(one_more)
            yield seconds, schedules[-1].accuracies[-1]


if __name__ == "__main__":
    torch.set_num_threads(1)
    speech = [DATA / "speech" / language / "train" for language in ("en", "zh")]
    clips = stegvox.build_dataset(speech, methods=["cnv-substitute"], rates=[0.2], pairs=20_000, key="bench")
    times, accuracies = zip(*epochs_of("drcm", clips), strict=True)
    best = int(np.argmax(accuracies))
    print(f"DRCM: {accuracies[best]:.2%} after {best + 1} epochs, {times[best]:.0f} s")
    for name, own in (("frame labels", clips), ("clip labels only", clips.without_frame_labels())):
        for epoch, (seconds, accuracy) in enumerate(epochs_of("codecnet", own), 1):
            if accuracy >= accuracies[best]:
                ratio = times[best] / seconds
                print(f"codecnet, {name}: {accuracy:.2%} after {epoch}, {seconds:.0f} s; {ratio:.1f}x sooner")
                break
        else:
            print(f"codecnet, {name}: never reached it")
