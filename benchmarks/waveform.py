"""How often `scan` flags 5 s PCM files: clean covers, and carriers of each method.

Run as `python -m benchmarks.waveform [--model MODEL] [SPEECH...]`; the default is the test speakers.
"""

import argparse
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
import soundfile

from benchmarks.speakers import DATA
from stegvox.core.audio import read_mono
from stegvox.detect.detector import load_detector
from stegvox.hiding.channels import CHANNELS
from stegvox.hiding.dataset import METHODS, examples, read_backgrounds
from stegvox.hiding.lsb import replace_low_bits, to_pcm16
from stegvox.hiding.recordings import audio_files
from stegvox.scanning.analysers.audio import WaveformAnalyser
from stegvox.scanning.judging import judge_track
from stegvox.scanning.scanner import scan
from stegvox.streams.track import Audio, Track

RATE, LENGTH = 16_000, 80_000


def scan_pcm(path, detector):
    return next(scan(path, model=detector))


def judge_pcm(path, detector):
    facts = soundfile.info(path)
    return judge_track(
        Track(str(path), audio=Audio(facts.frames, facts.samplerate)), [WaveformAnalyser(detector)]
    )


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("speech", nargs="*", default=[DATA / "speech/en/test", DATA / "speech/zh/test"])
    parser.add_argument("--model", default="waveform")
    arguments = parser.parse_args()
    detector, backgrounds = load_detector(arguments.model), read_backgrounds(DATA / "noise")
    random, rows = np.random.default_rng(0), defaultdict(list)

    with tempfile.TemporaryDirectory() as folder:
        plain, file = Path(folder, "plain.wav"), Path(folder, "file.wav")

        def count(row: str, method: str | None, samples=None, rate: int = RATE) -> None:
            if samples is not None:
                soundfile.write(file, samples, rate)
            alone, result = judge_pcm(file, detector), scan_pcm(file, detector)
            rows[row].append((alone.verdict == "stego", result.verdict == "stego", result.method == method))

        for path in audio_files(arguments.speech):
            speech = read_mono(path, RATE)
            for example in examples(speech, METHODS, LENGTH, backgrounds, seed=1):
                count("Clean: varied covers", None, example.cover, example.rate)
                count(f"`{example.method}` in varied covers", example.method, example.carrier, example.rate)

            opening = speech[:LENGTH]
            count("Clean: as recorded", None, to_pcm16(opening))
            soundfile.write(plain, to_pcm16(opening), RATE)
            for channel in ("MP3 64k", "Opus 64k"):
                CHANNELS[channel](plain, file, random)
                count(f"Clean: {channel} by ffmpeg", None)
            for below in (20, 32, 45):
                hiss = random.normal(0, opening.std() * 10 ** (-below / 20), len(opening))
                count(f"Clean: white noise {below} dB down", None, to_pcm16(opening + hiss))
            count(
                "Random bits in the lowest bit only",
                "lsb",
                replace_low_bits(to_pcm16(opening), random.integers(2, size=len(opening)), 1),
            )

    print(
        "| Files | Count | Flagged by the network alone | Flagged by `scan` | Named rightly |\n"
        + "|---" * 5
        + "|"
    )
    for row, outcomes in sorted(rows.items()):
        alone, flagged, named = np.mean(outcomes, axis=0)
        naming = "" if "Clean" in row else f"{named:.1%}"
        print(f"| {row} | {len(outcomes)} | {alone:.1%} | {flagged:.1%} | {naming} |")


if __name__ == "__main__":
    main()
