"""Sites that have only clean captures, each from another line and encoder, tune the shipped detector.

python -m benchmarks.federation_lines SPEECH FOLDER [--rounds N]

SPEECH has `train` and `test` folders with a file for each speaker. The captures are kept in FOLDER. It needs
ffmpeg and libbcg729.
"""

import argparse
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import torch

import stegvox
from stegvox.core.arrays import grouped
from stegvox.federate.run import make_plan
from stegvox.federate.simulation import Simulation
from stegvox.federate.site_data import SiteData
from stegvox.g729.encoder import encode_samples
from stegvox.g729.frames import Stream, unpack
from stegvox.streams.writer import write_stream
from tests import bcg729

CALLS, CALL_SECONDS, STREAM_SECONDS = 32, 31, 10
# The codec that a call went through first, as ffmpeg's options and format, and whose G.729 encoder follows.
LINES = {
    "gsm": ("-c:a libgsm", "gsm", "bcg729"),
    "speex": ("-c:a libspeex -cbr_quality 2", "ogg", "stegvox"),
    "buzz": ("-c:a pcm_alaw", "wav", "bcg729"),
}
ENCODERS = {
    "bcg729": lambda pcm: Stream.of_speech(unpack(bcg729.encode(pcm))),
    "stegvox": lambda pcm: encode_samples(np.divide(pcm, 32768, dtype=np.float32)),
}


def ffmpeg(options, content=None):
    return subprocess.run(
        ["ffmpeg", "-v", "error", *options], input=content, check=True, capture_output=True
    ).stdout


def with_buzz(samples):
    """The speaker listens for two seconds in every four, on a line with a 50 Hz buzz."""
    time = np.arange(len(samples)) / 8000
    buzz = sum(np.sin(2 * np.pi * 50 * harmonic * time) / harmonic**0.5 for harmonic in range(1, 60))
    noise = np.random.default_rng(len(samples)).normal(0, 2, len(samples))
    return np.clip(samples * (time % 4 < 2) + 60 * buzz + noise, -32768, 32767).astype(np.int16)


def make_calls(files, line, folder, seconds=None):
    """A capture of each file, or of each of its pieces of `seconds`."""
    codec, container, encoder = LINES[line]
    for file in files:
        if (out := folder / f"{file.stem}.pcap").exists():
            continue
        coded = ffmpeg(["-i", file, *f"-t {CALL_SECONDS} -ar 8000 {codec} -f {container} -".split()])
        samples = np.frombuffer(ffmpeg(f"-f {container} -i - -ar 8000 -f s16le -".split(), coded), np.int16)
        if line == "buzz":
            samples = with_buzz(samples)
        pieces = grouped(samples, 8000 * seconds) if seconds else [samples[: len(samples) // 80 * 80]]
        for number, piece in enumerate(pieces):
            write_stream(ENCODERS[encoder](piece), out.with_stem(f"{out.stem}-{number}") if number else out)


def flagged(paths, model, rate):
    """By the model: the other analysers are the same before and after."""
    results = list(stegvox.scan(paths, model=model, false_alarm_rate=rate))
    return f"{sum(any(found.analyser == 'g729' for found in one.findings) for one in results)}/{len(results)}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speech", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    torch.set_num_threads(1)
    train, test = (sorted((options.speech / side).iterdir()) for side in ("train", "test"))
    for number, line in enumerate(LINES):
        make_calls(train[number :: len(LINES)][:CALLS], line, options.folder / line / "train")
        make_calls(test[:CALLS], line, options.folder / line / "test", STREAM_SECONDS)
    if not options.rounds:
        return

    data = [SiteData(options.folder / line / "train") for line in LINES]
    with tempfile.TemporaryDirectory() as scratch:
        plan = make_plan(None, "codecnet", None, {"rounds": options.rounds})
        run = Simulation(data, plan, Path(scratch, "run"), start="codecnet").advance().run
        print(f"Adopted: {dict(zip(LINES, run.adopted.values(), strict=True))}; {run.schedule}")
        models = stegvox.load_detector("codecnet"), run.detector()
        models[1].save(options.folder / "federated.safetensors", force=True)

        print("Streams of test speakers flagged, shipped -> federated")
        for line in LINES:
            for rate in (0.001, 0.01):
                counts = [flagged(options.folder / line / "test", model, rate) for model in models]
                print(f"  {line}, clean, at a false-alarm rate of {rate}: {' -> '.join(counts)}")
        covers = sorted(options.folder.glob("*/test/*.pcap"))[::6]
        for method in models[0].finds:
            folder = Path(scratch, method)
            for number, cover in enumerate(covers):
                write_stream(
                    stegvox.embed(cover, method=method, rate=0.5, key="benchmark", seed=number),
                    folder / f"{number}.g729",
                )
            print(f"  {method} at 50%: {' -> '.join(flagged(folder, model, 0.001) for model in models)}")


if __name__ == "__main__":
    main()
