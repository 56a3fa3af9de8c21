"""How often `scan` flags audio files, without the hiders' open headers: clean ones, and carriers.

Run as `python -m benchmarks.waveform [--model MODEL] [--seeds N] [SPEECH...]`; the default is the test
speakers. It needs ffmpeg and steghide.
"""

import argparse
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
import soundfile

from benchmarks.speakers import DATA, heading, row, share
from stegvox.core.audio import measure_audio, read_mono, to_pcm16
from stegvox.data.varied import Corpus
from stegvox.detect.detector import load_detector
from stegvox.hiding.covers import varied_cover
from stegvox.hiding.dataset import METHODS, examples, read_backgrounds
from stegvox.hiding.lsb import hide_lsb, replace_low_bits
from stegvox.hiding.recordings import audio_files
from stegvox.scanning.analysers import all_analysers
from stegvox.scanning.judging import judge_track
from stegvox.streams.track import Track

RATE, LENGTH, LONG = 16_000, 80_000, 600 * 16_000
SENTENCE = b"Meet me by the old bridge at nine."
# ffmpeg's encoders. None of them made a training cover, and the last five codecs are not among those.
CODED = {
    "gsm.wav": "-ar 8000 -c:a libgsm_ms",
    "ima.wav": "-c:a adpcm_ima_wav",
    "ms.wav": "-c:a adpcm_ms",
    "alaw.wav": "-c:a pcm_alaw",
    "u8.wav": "-c:a pcm_u8",
    "a.mp3": "-b:a 64k",
    "a.opus": "-b:a 32k",
    "yamaha.wav": "-c:a adpcm_yamaha",
    "g722.wav": "-c:a g722",
    "a.m4a": "-b:a 48k",
    "a.spx": "-c:a libspeex",
    "a.wma": "-b:a 32k",
}


class Tally:
    def __init__(self, model, folder):
        self.analysers = [one for one in all_analysers(load_detector(model)) if one.name != "header"]
        self.folder, self.file, self.rows = folder, folder / "file.wav", defaultdict(list)

    def count(self, name, samples, rate=RATE, method=None):
        soundfile.write(self.file, samples, rate)
        self.count_file(name, self.file, method)

    def count_file(self, name, path, method=None):
        result = judge_track(Track(str(path), codec="pcm", audio=measure_audio(path)), self.analysers)
        by_network = any(found.analyser == "waveform" for found in result.findings)
        self.rows[name].append(
            (result.verdict == "stego", result.surprise > np.log(100), by_network, result.method == method)
        )

    def count_coded(self, name, samples, coded):
        soundfile.write(self.file, samples, RATE)
        outputs = [part for file in coded for part in (*CODED[file].split(), file)]
        subprocess.run(
            ["ffmpeg", "-v", "error", "-y", "-i", self.file, *outputs], cwd=self.folder, check=True
        )
        for path in (self.folder / file for file in coded):
            self.count_file(f"Clean: {name}through {len(coded)} of ffmpeg's codecs", path)
            rate = measure_audio(path).rate
            self.count(f"Clean: {name}the same, saved as PCM", to_pcm16(read_mono(path, rate)), rate)


def with_text(values, text):
    bits = np.unpackbits(np.frombuffer(text, np.uint8))
    return np.concatenate([values[: len(bits)] & ~values.dtype.type(1) | bits, values[len(bits) :]])


def count_tools(tally, opening, random):
    octets = opening.view(np.uint8)
    tally.count("A sentence in the lowest bit of each sample", with_text(opening, SENTENCE), method="lsb")
    for name, text in [("A sentence", SENTENCE), ("2 kB of random bytes", random.bytes(2000))]:
        carrier = with_text(octets, text).view(np.int16)
        tally.count(f"{name} in the lowest bit of each byte", carrier, method="byte-lsb")
    noise = random.integers(2, size=len(opening))
    tally.count(
        "Random bits in the lowest bit of each sample", replace_low_bits(opening, noise, 1), method="lsb"
    )
    soundfile.write(tally.file, opening, RATE)
    (message := tally.folder / "message").write_bytes(random.bytes(len(opening) // 18))  # 90% of its capacity
    subprocess.run(
        ["steghide", "embed", "-q", "-cf", tally.file, "-ef", message, "-p", "k", "-Z"], check=True
    )
    tally.count_file("steghide, at 90% of its capacity", tally.file)


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("speech", nargs="*", default=[DATA / "speech/en/test", DATA / "speech/zh/test"])
    parser.add_argument("--model", default="waveform")
    parser.add_argument("--seeds", type=int, default=8, help="rounds of the methods for each speaker")
    arguments = parser.parse_args()
    backgrounds, random = read_backgrounds(DATA / "noise"), np.random.default_rng(0)
    voices = [read_mono(path, RATE) for path in audio_files(arguments.speech)]

    with tempfile.TemporaryDirectory() as folder:
        tally = Tally(arguments.model, Path(folder))
        for number, speech in enumerate(voices):
            for seed in range(1, arguments.seeds + 1):
                method = METHODS[(number + seed) % len(METHODS)]
                key = "k" if method == "robust" else None  # only its open pilot would be easier to find
                stretch = np.resize(np.roll(speech, -seed * LENGTH), LENGTH)
                for one in examples(stretch, [method], LENGTH, backgrounds, seed, key):
                    tally.count("Clean: varied covers", one.cover, one.rate)
                    tally.count(f"`{method}` in varied covers", one.carrier, one.rate, method)
                tally.count(
                    "Clean: varied covers", *varied_cover(stretch, Corpus([speech], backgrounds), random)
                )
            opening = to_pcm16(speech[:LENGTH])
            tally.count("Clean: as recorded", opening)
            if number % 2:
                count_tools(tally, opening, random)
            else:
                tally.count_coded("", opening, CODED)
        everyone = to_pcm16(np.concatenate(voices))
        for long in everyone[: len(everyone) // LONG * LONG].reshape(-1, LONG):
            tally.count("Clean: 10 minutes, as recorded", long)
            tally.count_coded("10 minutes, ", long, ["gsm.wav", "ms.wav"])
            at = random.integers(LONG - LENGTH)
            long[at : at + LENGTH] = hide_lsb(long[at : at + LENGTH], everyone[:LENGTH] / 32768, 4)
            tally.count("5 s of speech in the lowest 4 bits, in 10 minutes", long, method="lsb")

    heading("Files", "Flagged", "At 1%", "By the network", "Named rightly")
    for name, outcomes in sorted(tally.rows.items()):
        flagged, loosely, by_network, named = zip(*outcomes, strict=True)
        naming = "" if name.startswith(("Clean", "steghide")) else f"{np.mean(named):.0%}"
        row(name, share(flagged), f"{np.mean(loosely):.1%}", f"{np.mean(by_network):.1%}", naming)


if __name__ == "__main__":
    main()
