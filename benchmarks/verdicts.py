"""How often `scan` flags clean and stego G.729 streams that the detector has never met. Every key is new.

python -m benchmarks.verdicts [--model MODEL] [TABLE...]

Hold music is read from Debian's asterisk-moh-opsound-wav, where that is installed.
"""

import argparse
import functools
import math
from pathlib import Path

import numpy as np

import stegvox
from benchmarks.speakers import DATA, heading, row, share, speakers
from stegvox.core.arrays import grouped
from stegvox.core.audio import read_mono
from stegvox.core.frames import Kind
from stegvox.data import signals, varied
from stegvox.data.clips import Clips, join
from stegvox.embedding.cover import Cover
from stegvox.embedding.embedder import find_embedder
from stegvox.embedding.g729 import METHODS
from stegvox.embedding.method import random_change
from stegvox.g729.analysis import analyse
from stegvox.g729.encoder import encode_samples
from stegvox.g729.frames import P0, P1, PITCH_PARITY, Stream, unpack
from stegvox.scanning.analysers import all_analysers
from stegvox.scanning.judging import judge_track
from stegvox.scanning.windows import DEFAULT_FALSE_ALARM_RATE
from stegvox.streams.track import Track
from tests import bcg729

RANDOM, LOOSE_RATE, SAMPLES = np.random.default_rng(0), 0.01, 80_000


def scan(stream):
    return judge_track(Track("", frames=stream), analysers, LOOSE_RATE)


def hits(results, rate=LOOSE_RATE):
    return [result.verdict == "stego" and result.surprise > -math.log(rate) for result in results]


def at_both_rates(streams):
    """Such as "1 / 0 of 555"."""
    results = [scan(stream) for stream in streams]
    counts = (sum(hits(results, rate)) for rate in (LOOSE_RATE, DEFAULT_FALSE_ALARM_RATE))
    return f"{' / '.join(map(str, counts))} of {len(results):,}" if results else ""


def percentages(results):
    return " / ".join(
        f"{100 * np.mean(hits(results, rate)):.0f}" for rate in (LOOSE_RATE, DEFAULT_FALSE_ALARM_RATE)
    )


def joined(streams):
    return Stream.of_speech(np.concatenate([stream.fields[stream.is_speech] for stream in streams]))


def cut(streams, seconds):
    """Pieces that each hold this much speech, with their gaps."""
    pieces = []
    for stream in streams:
        rows, size = np.flatnonzero(stream.is_speech), 100 * seconds
        for first, last in zip(rows[::size], rows[size - 1 :: size], strict=False):
            part = slice(first, last + 1)
            positions = stream.positions[part] - stream.positions[first]
            pieces.append(Stream(stream.fields[part], stream.kinds[part], positions))
    return pieces


def lossy(stream):
    lost = np.repeat(RANDOM.random(len(stream.kinds)) < 0.05, 2)[: len(stream.kinds)]
    return Stream(stream.fields, np.where(lost, Kind.LOST, stream.kinds).astype(np.uint8), stream.positions)


def hidden(cover, name, rate, *, frames=None):
    method = find_embedder(name)
    change = random_change(method, cover, rate, RANDOM)
    stream = method.embed_all(cover, [change if frames is None else change._replace(carrying=frames)])
    speech = stream.is_speech
    stream.fields[speech, P0] = PITCH_PARITY[stream.fields[speech, P1]]  # or parity alone would give it away
    return stream


def read(pattern):
    tracks = (track for path in sorted(DATA.glob(pattern)) for track in stegvox.read_streams(path))
    return [track.frames for track in tracks if track.frames and track.frames.codec == "g729"]


def through_bcg729(samples):
    return Stream.of_speech(unpack(bcg729.encode(bcg729.to_pcm(samples))))


@functools.cache
def other_encoders():
    return {
        "Asterisk prompts": [joined(read("streams/asterisk-en/**/*.[gG]729"))],
        "innovaphone prompts": [joined(read("streams/innovaphone/**/*.[gG]729"))],
        "ITU-T reference encoder": read("g729/reference-encoded/*.g729"),
        "StegCoder, clean": read("g729/stegcoder/clean/*"),
        "bcg729": [through_bcg729(samples) for samples in speakers().values()],
    }


@functools.cache
def covers():
    """Ten seconds each, in a random order."""
    pieces = [Cover(analyse(piece)) for samples in speakers().values() for piece in grouped(samples, SAMPLES)]
    return [pieces[index] for index in np.random.default_rng(0).permutation(len(pieces))]


def real():
    music = sorted(Path("/usr/share/asterisk/moh").glob("*.wav"))
    sources = other_encoders() | {
        "stegvox": [encode_samples(samples) for samples in speakers().values()],
        "Hold music": [encode_samples(read_mono(path, 8000)) for path in music],
    }
    heading("Source", "10 s", "With 5% loss", "10 min", "1 h")
    for name, streams in sources.items():
        pieces, whole = cut(streams, 10), [joined(streams)] if streams else []
        row(
            name,
            *map(
                at_both_rates, (pieces, [lossy(piece) for piece in pieces], cut(whole, 600), cut(whole, 3600))
            ),
        )
    print()
    heading("Whole streams", "Flagged")
    patterns = {
        "Prompt files": ["streams/**/*.[gG]729"],
        "Calls": ["captures/*.pcap*", "calls/*.pcap*"],
        "Speech with a mains buzz": ["cases/clean/*.g729"],
    }
    for name, own in patterns.items():
        row(
            name,
            at_both_rates(
                stream for pattern in own for stream in read(pattern) if stream.speech_frames >= 100
            ),
        )


def sounds(count=10_000, of_a_kind=100):
    corpus = varied.Corpus(list(speakers().values()), [])

    def speech():
        return varied.excerpt(corpus.speech, SAMPLES, RANDOM)

    def with_pauses(floor):
        is_speaking = (np.arange(SAMPLES) / RANDOM.uniform(20_000, 80_000) + RANDOM.random()) % 1 < 0.4
        return speech() * is_speaking + floor(SAMPLES, RANDOM) * 10 ** RANDOM.uniform(-2.5, -0.7)

    kinds = {
        "Hums, buzzes and clicks": lambda: signals.hum(SAMPLES, RANDOM),
        "The same in long pauses": lambda: with_pauses(signals.hum),
        "Noise in long pauses": lambda: with_pauses(signals.noise),
        "Modems and TTY": lambda: signals.modem(SAMPLES, RANDOM),
        "Tones": lambda: signals.tones(SAMPLES, RANDOM),
        "DTMF": lambda: signals.dtmf(SAMPLES, RANDOM),
        "Synthetic music": lambda: signals.music(SAMPLES, RANDOM),
        "Noise": lambda: signals.noise(SAMPLES, RANDOM),
    }
    heading("Cover", "Flagged")
    row(
        "Varied, as in training",
        at_both_rates(varied.varied_cover(corpus, 1000, RANDOM).stream for _ in range(count)),
    )
    for name, sound in kinds.items():
        lines = (varied.line(sound(), RANDOM) for _ in range(of_a_kind))
        row(name, at_both_rates(varied.as_some_encoder_sees(samples, RANDOM).stream for samples in lines))
    faint = (speech() * 10 ** RANDOM.uniform(-4.7, -3) for _ in range(of_a_kind))
    row("Near silence, through bcg729", at_both_rates(map(through_bcg729, faint)))


def methods(rates=(0.05, 0.1, 0.2, 0.5, 1), count=100):
    heading("Method", *(f"{rate:.0%}" for rate in rates), "Named rightly", "Wrongly")
    for method in METHODS:
        own = covers() if method == "cnv" and len(rates) > 1 else covers()[:count]
        results = [[scan(hidden(cover, method, rate)) for cover in own] for rate in rates]
        names = [result.method for some in results for result in some if result.verdict == "stego"] or [None]
        right, none = names.count(method) / len(names), names.count(None) / len(names)
        row(f"`{method}`", *map(percentages, results), f"{right:.0%}", f"{max(1 - right - none, 0):.0%}")


def full_rate():
    methods(rates=(1,), count=100)


def overwrites(rates=(0.2, 0.5, 1)):
    heading("Lowest bit of", *(f"{rate:.0%}" for rate in rates), "Right field first", "Given a method's name")
    for name in ("L0", "L1", "L2:L3", "L3", "P1", "P2", "GA", "GB", "C", "S.0.1.2.3"):
        results = [
            [scan(hidden(cover, f"overwrite:{name}", rate)) for cover in covers()[:200]] for rate in rates
        ]
        found = [result for some in results for result in some if result.verdict == "stego"]
        first = [result.findings[0].fields[:1] for result in found]
        right = np.mean(
            [bool(field) and field[0].startswith(tuple(name.partition(".")[0].split(":"))) for field in first]
            or [0]
        )
        named = np.mean([result.method is not None for result in found] or [0])
        row(name, *map(percentages, results), f"{right:.0%}", f"{named:.0%}")


def outside():
    heading("Stego", "Flagged", "Named")
    for pattern in ("cnv-10", "pitch-20", "pitch-50", "pitch-100"):
        streams = read(f"g729/stegcoder/{pattern}/*")
        names = [str(result.method) for result in map(scan, streams) if result.verdict == "stego"]
        counts = ", ".join(f"{name} {names.count(name)}" for name in sorted(set(names)))
        row(f"StegCoder, {pattern}", at_both_rates(streams), counts)


def clips():
    heading("Covers", "AUC", "False positives", "False negatives")
    for name, streams in other_encoders().items():
        cover = Cover(joined(streams))
        sides = {"cover": cover.stream, "cnv-substitute": hidden(cover, "cnv-substitute", 0.2)}
        parts = [
            Clips.alike(grouped(side.fields, 100), source=name, method=method)
            for method, side in sides.items()
        ]
        metrics = stegvox.evaluate(detector, join(parts))
        row(name, f"{metrics.auc:.3f}", f"{metrics.fpr:.1%}", f"{metrics.fnr:.1%}")


def bursts():
    """5 s of cnv at 100% in a call of 10 minutes."""
    speech, found, placed = np.concatenate(list(speakers().values())), [], []
    for start in range(0, len(speech) - 4_800_000, 2_400_000):
        cover, at = Cover(analyse(speech[start : start + 4_800_000])), RANDOM.integers(59_500)
        result = scan(
            hidden(cover, "cnv", 1, frames=(np.arange(60_000) >= at) & (np.arange(60_000) < at + 500))
        )
        found += hits([result], DEFAULT_FALSE_ALARM_RATE)
        errors = [max(abs(one.start - at / 100), abs(one.end - at / 100 - 5)) for one in result.segments]
        placed.append(len(errors) == 1 and errors[0] <= 1)
    print(f"Bursts found: {share(found)}. Placed as one segment within 1 s: {share(placed)}.")


TABLES = {table.__name__: table for table in (real, sounds, methods, overwrites, outside, clips, bursts)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="codecnet")
    parser.add_argument("tables", nargs="*", metavar="TABLE", help=f"{', '.join(TABLES)} or full_rate")
    options = parser.parse_args()
    detector = stegvox.load_detector(options.model)
    analysers = all_analysers(detector)
    for name in options.tables or TABLES:
        (TABLES | {"full_rate": full_rate})[name]()
        print()
