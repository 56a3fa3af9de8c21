"""The shipped AMR detectors beside Fast-SPP and DRCM, on real recordings, and beside tshark.

python -m benchmarks.amr [outside own verdicts real speed] [--codec amr-12.2] [--cache DIR]
"""

import argparse
import functools
import itertools
import json
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

import stegvox
from benchmarks import amr_baselines, captures
from benchmarks.amr_baselines import SECOND
from benchmarks.speakers import DATA
from benchmarks.timing import STEGVOX, measure
from stegvox.amr.encoder import encode
from stegvox.amr.frames import MODES, of_speech
from stegvox.core.arrays import grouped
from stegvox.core.audio import read_opening, to_pcm16
from stegvox.data.varied import Corpus
from stegvox.detect.amr_pretraining import training_pool
from stegvox.detect.detector import DEFAULT_MODELS, load_detector
from stegvox.detect.steps import examine
from stegvox.embedding.method import random_change
from stegvox.embedding.registry import find_method
from stegvox.scanning.analysers.model import weigh
from stegvox.scanning.windows import DEFAULT_FALSE_ALARM_RATE
from stegvox.streams.reader import read_fields

METHODS = ("pulse-xor", "pulse-sum", "lag-parity", "cnv-substitute")
FALSE_ALARM_RATE, RATE = 0.01, 0.2
DEFAULT_SHARE = DEFAULT_FALSE_ALARM_RATE / 1.1  # the network's, in a file


class Bench:
    def __init__(self, options):
        self.codec, self.cache, self.rounds = options.codec, options.cache, options.rounds
        self.model = load_detector(options.model or DEFAULT_MODELS[self.codec])
        self.random, self.rate = np.random.default_rng(0), MODES[self.codec].schema.sample_rate
        self.drcm = functools.cache(
            lambda method: amr_baselines.drcm(self.pool, self.codec, method, self.random, self.rounds)
        )

    def cached(self, name, make):
        if not (path := self.cache / f"{name}-{self.codec}.npy").exists():
            np.save(path, make())
        return np.load(path)

    @functools.cached_property
    def pool(self):
        """The calls that the recipe trains on."""

        def make():
            corpus = Corpus.read(sorted(DATA.glob("speech/*/train")), DATA / "noise", self.rate).split(0)[0]
            return training_pool(corpus, self.codec, self.model.training["covers"], 0)

        return self.cached("pool", make)

    def speech(self, part):
        """The first 20 s of up to 105 English and Mandarin speakers, as clips of 10 s."""

        def make():
            files = sorted(DATA.glob(f"speech/[ez]?/{part}/*"))
            sounds = (
                to_pcm16(read_opening(file, 20, self.rate))
                for file in files[:: len(files) // 105 + 1 - (part == "test")]
            )
            return np.concatenate(
                [grouped(encode(sound, self.codec).fields, 10 * SECOND) for sound in sounds]
            )

        return self.cached(part, make)

    def baselines(self, method, frames):
        spp = amr_baselines.fast_spp(self.pool, self.codec, method, min(frames, 8 * SECOND), self.random)
        return {"Fast-SPP": spp, "DRCM": self.drcm(method)}

    def outside(self):
        """The baselines' thresholds come from plain clean speech, which is kinder than the varied calls."""
        print(f"Outside stego flagged in 10 s, at a false-alarm rate of {FALSE_ALARM_RATE:.0%}")
        folders = sorted((DATA / "amr/embedded").iterdir())
        clips = {
            each.name: np.array([read_fields(file).fields for file in sorted(each.iterdir())])
            for each in folders
        }
        for folder in folders:
            results = list(stegvox.scan(folder, model=self.model, false_alarm_rate=FALSE_ALARM_RATE))
            flagged = [result for result in results if result.verdict == "stego"]
            named = dict(Counter(one.method for one in flagged))
            line = f"{folder.name}: amrnet {len(flagged)} of {len(results)} {named}"
            if folder.name != "clean" and self.rounds:
                for name, score in self.baselines(folder.name.rpartition("-")[0], 10 * SECOND).items():
                    threshold = np.quantile(score(self.speech("train")), 1 - FALSE_ALARM_RATE)
                    found, wrong = ((score(clips[side]) > threshold).sum() for side in (folder.name, "clean"))
                    line += f", {name} {found} (clean {wrong})"
            print(line, flush=True)

    def own(self):
        """Thresholds are the best on the training speakers. Only amrnet is not told the method."""
        print(f"Errors on {self.codec} at {RATE:.0%} in 1 s")
        for name in METHODS:
            method, sides = find_method(name, self.codec), {}
            for part in ("train", "test"):
                covers = [of_speech(self.codec, fields) for fields in self.speech(part)]
                stegos = [
                    method.embed(one, *random_change(method, one, RATE, self.random)[1:]) for one in covers
                ]
                sides[part] = [
                    grouped(np.concatenate([one.fields for one in side]), SECOND) for side in (covers, stegos)
                ]
            channel = self.model.shape.channel_names.index(name)
            scorers = {
                "amrnet": self.model.log_odds,
                "its output for the method": lambda clips, at=channel: self.model.evidence(clips)[
                    ..., at
                ].mean(axis=1),
            } | (self.baselines(name, SECOND) if self.rounds else {})
            errors = {
                who: _errors(*([*map(score, pair)] for pair in sides.values()))
                for who, score in scorers.items()
            }
            print(f"{name}: " + ", ".join(f"{who} {share:.1%}" for who, share in errors.items()), flush=True)

    def verdicts(self):
        covers = [of_speech(self.codec, fields) for fields in self.speech("test")]
        print(f"Of {len(covers)} streams of 10 s in {self.codec}, flagged at the default false-alarm rate")

        def flagged(streams):
            return sum(
                bool(weigh(examine(self.model, one), self.model, DEFAULT_SHARE).findings) for one in streams
            )

        print("clean:", flagged(covers))
        for method, rate in itertools.product(
            (find_method(name, self.codec) for name in METHODS), (0.2, 0.5)
        ):
            stegos = (method.embed(one, *random_change(method, one, rate, self.random)[1:]) for one in covers)
            print(f"{method.name} at {rate:.0%}: {flagged(stegos)}", flush=True)

    def real(self):
        for path in (DATA / "amr/files", DATA / "calls"):
            if path.name == "calls":
                listed = json.loads((path / "expected.json").read_text()).items()
                path = [
                    path / file
                    for file, facts in listed
                    if "amr" in str([one["codec"] for one in facts["streams"]])
                ]
            results = [result for result in stegvox.scan(path, model=self.model) if "amr" in result.codec]
            print(
                dict(Counter(result.verdict for result in results)),
                f"highest score {max(one.score or 0 for one in results):.2f}",
            )

    def speed(self, hours=5, calls=300):
        stream = of_speech(self.codec, np.concatenate(self.speech("test")))
        frames = stream.stored[:, : stream.band.sizes[MODES[self.codec].frame_type]]
        payloads = np.c_[np.full(len(frames), 0xF0, np.uint8), frames]
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "calls.pcap")
            count = captures.write_calls(path, hours, calls, payloads, 96, stream.schema.frame_samples)
            ours = measure(STEGVOX, "scan", path, "--json")
            results = [json.loads(line) for line in ours.output.splitlines()]
            assert sum(one["frames"] for one in results if self.codec in one["examined"]) == count
            print(
                f"scan of {hours} hours of {self.codec}: {ours}",
                dict(Counter(one["verdict"] for one in results)),
            )
            peer = captures.run_tshark(path, 2 * count)
            print(f"tshark: {peer}; {ours.beside(peer)}")


def _errors(training, test):
    covers, stegos = map(np.sort, training)
    threshold = covers[
        (np.searchsorted(stegos, covers) / len(stegos) - np.arange(len(covers)) / len(covers)).argmin()
    ]
    return ((test[0] > threshold).mean() + (test[1] <= threshold).mean()) / 2


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["outside", "own", "verdicts", "real", "speed"])
    parser.add_argument("--codec", default="amr-12.2")
    parser.add_argument("--model", type=Path)
    parser.add_argument(
        "--rounds", type=int, default=12, help="of DRCM's training; 0 leaves the baselines out"
    )
    parser.add_argument("--cache", type=Path, help="a folder that keeps the encoded calls")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        options.cache = options.cache or Path(scratch)
        bench = Bench(options)
        for part in options.parts:
            if part != "outside" or options.codec == "amr-12.2":
                getattr(bench, part)()


if __name__ == "__main__":
    main()
