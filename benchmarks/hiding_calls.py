"""`robust` carriers sent through G.711 calls: how many `scan` finds, and what `reveal` brings back.

Run as `python -m benchmarks.hiding_calls [--calls CAPTURE...] [SPEECH...]`. The captures are of clean calls.
"""

import argparse
import math
import tempfile
import time
from pathlib import Path

import numpy as np
import pystoi
import soundfile
import soxr

from benchmarks.speakers import DATA, heading, row, share
from stegvox.core.audio import read_mono, read_opening, to_pcm16
from stegvox.core.errors import StegvoxError
from stegvox.data import varied
from stegvox.hiding.receiver import reveal
from stegvox.hiding.recordings import audio_files
from stegvox.hiding.sender import hide
from stegvox.scanning.analysers.carrier import CarrierAnalyser
from stegvox.streams.reader import read_streams

RATE, SECONDS = 16_000, 10
ANALYSER = CarrierAnalyser()
THRESHOLD = -math.log(0.001 * ANALYSER.weight / 3)  # about its share of the default false-alarm rate


def on_a_line(samples, path):
    soundfile.write(path, to_pcm16(samples), 8000, "ULAW")
    return next(read_streams(path))


def is_flagged(track):
    return ANALYSER.examine(track, 1e-9).surprise >= THRESHOLD


def carriers(voices, folder):
    cover, secret, sent, line, back = (folder / f"{name}.wav" for name in "abcde")
    heading(f"A carrier of {SECONDS} s in µ-law", "Found", "Secret's STOI")
    for name, rate, key, loss in [
        ("8 kHz cover, keyed", 8_000, "k", 0),
        ("8 kHz cover, open", 8_000, None, 0),
        ("8 kHz cover, keyed, 3% of packets lost", 8_000, "k", 0.03),
        ("16 kHz cover, keyed", 16_000, "k", 0),
        ("16 kHz cover, open", 16_000, None, 0),
    ]:
        found, scores, random = [], [], np.random.default_rng(0)
        for sound, hidden in zip(voices, np.roll(voices, 1, 0), strict=True):
            soundfile.write(cover, to_pcm16(soxr.resample(sound, RATE, rate)), rate)
            soundfile.write(secret, to_pcm16(hidden), RATE)
            hide(cover, secret, sent, model="robust", key=key, no_key=not key, force=True)
            samples = np.pad(0.8 * read_mono(sent, 8000), (random.integers(8000), 0))
            samples *= np.repeat(random.random(len(samples)) >= loss, 160)[: len(samples)]
            found.append(is_flagged(on_a_line(samples, line)))
            try:
                if rate == 8_000:  # half of the wide band does not pass the line
                    reveal(line, back, key=key, force=True)
                    scores.append(pystoi.stoi(hidden, soundfile.read(back)[0], RATE))
            except StegvoxError:
                scores.append(0)
        row(name, share(found), f"{np.mean(scores):.2f}" if scores else "not revealed")


def clean(speech, calls, folder, count=2000):
    corpus, random = varied.Corpus.read(speech, DATA / "noise"), np.random.default_rng(0)
    flagged, spent = [], 0.0
    for _ in range(count):
        track = on_a_line(varied.varied_sound(corpus, 102_400, random), folder / "line.wav")
        start = time.process_time()
        flagged.append(is_flagged(track))
        spent += time.process_time() - start
    print(f"\nVaried clean streams flagged: {share(flagged)}, at {count * 12.8 / spent:.0f}x real time")
    real = [is_flagged(track) for call in calls for track in read_streams(call) if ANALYSER.applies(track)]
    print(f"Real calls flagged: {share(real)}")


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("speech", nargs="*", default=[DATA / "speech/en/test", DATA / "speech/zh/test"])
    parser.add_argument("--calls", nargs="+", default=sorted(DATA.glob("calls/*.pcap")))
    arguments = parser.parse_args()
    openings = (read_opening(file, SECONDS, RATE) for file in audio_files(arguments.speech)[::2])
    voices = [voice.clip(-1, 1) for voice in openings if len(voice) == SECONDS * RATE]
    with tempfile.TemporaryDirectory() as folder:
        carriers(np.array(voices), Path(folder))
        clean(arguments.speech, arguments.calls, Path(folder))


if __name__ == "__main__":
    main()
