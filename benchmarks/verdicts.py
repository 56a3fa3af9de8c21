"""How often `scan` flags clean and stego streams that the detector has never met. Every key is new.

python -m benchmarks.verdicts [MODEL]

Hold music is read from Debian's asterisk-moh-opsound-wav, where that is installed.
"""

import sys
from pathlib import Path

import numpy as np

import stegvox
from benchmarks.speakers import DATA, heading, row, share, speakers
from stegvox.core.audio import read_mono
from stegvox.core.frames import Kind
from stegvox.data.varied import embed_at_random
from stegvox.embedding.cover import Cover
from stegvox.g729.analysis import analyse
from stegvox.g729.encoder import encode_samples
from stegvox.g729.frames import Stream, unpack
from stegvox.scanning.analysers import all_analysers
from stegvox.scanning.judging import judge_track
from stegvox.streams.track import Track
from tests import bcg729

DETECTOR = stegvox.load_detector(sys.argv[1] if len(sys.argv) > 1 else "codecnet")
RANDOM = np.random.default_rng(0)


def scan(stream):
    return judge_track(Track("", frames=stream), all_analysers(DETECTOR))


def flagged(streams):
    return share([scan(stream).verdict == "stego" for stream in streams]) if streams else ""


def joined(streams):
    return Stream.of_speech(np.concatenate([stream.fields for stream in streams]))


def cut(streams, seconds):
    """Pieces that each hold this much speech, with their gaps."""
    pieces = []
    for stream in streams:
        rows, size = np.flatnonzero(stream.is_speech), 100 * seconds
        for first, last in zip(rows[::size], rows[size - 1 :: size], strict=False):
            part = slice(first, last + 1)
            pieces.append(
                Stream(
                    stream.fields[part], stream.kinds[part], stream.positions[part] - stream.positions[first]
                )
            )
    return pieces


def lossy(stream):
    lost = np.repeat(RANDOM.random(len(stream.kinds)) < 0.05, 2)[: len(stream.kinds)]
    return Stream(stream.fields, np.where(lost, Kind.LOST, stream.kinds).astype(np.uint8), stream.positions)


def hidden(cover, method, rate, *, frames=None):
    carrying = RANDOM.random(cover.speech_frames) < rate if frames is None else frames
    fields = embed_at_random(cover, method, carrying, RANDOM)
    return (
        Stream(fields, cover.source.kinds, cover.source.positions)
        if isinstance(cover.source, Stream)
        else Stream.of_speech(fields)
    )


def read(pattern):
    tracks = (track for path in sorted(DATA.glob(pattern)) for track in stegvox.read_streams(path))
    return [track.frames for track in tracks if track.frames]


def sources():
    music = sorted(Path("/usr/share/asterisk/moh").glob("*.wav"))
    return {
        "Asterisk prompts": [joined(read("streams/asterisk-en/**/*.[gG]729"))],
        "innovaphone prompts": [joined(read("streams/innovaphone/**/*.[gG]729"))],
        "Captures": read("captures/*.pcap*"),
        "ITU-T reference encoder": read("g729/reference-encoded/*.g729"),
        "bcg729": [
            Stream.of_speech(unpack(bcg729.encode(bcg729.to_pcm(samples)))) for samples in speakers().values()
        ],
        "stegvox": [encode_samples(samples) for samples in speakers().values()],
        "Hold music": [encode_samples(read_mono(path, 8000)) for path in music],
    }


def by_source():
    heading(
        "Source", "Clean, 10 s", "With 5% loss", "`cnv-substitute` 10%, 10 s", "Clean, 10 min", "Clean, 1 h"
    )
    for name, streams in sources().items():
        pieces, whole = cut(streams, 10), [joined(streams)] if streams and name != "Captures" else []
        stegos = [hidden(Cover(piece), "cnv-substitute", 0.1) for piece in pieces]
        cells = pieces, [lossy(piece) for piece in pieces], stegos, cut(whole, 600), cut(whole, 3600)
        row(name, *map(flagged, cells))


def by_method():
    print()
    heading("Method", "Rate", "Found in 10 s", "Of those, named rightly", "Median estimated rate")
    covers = [Cover(analyse(samples)) for samples in speakers().values()]
    covers = [
        cover.part(start, start + 1000)
        for cover in covers
        for start in range(0, cover.speech_frames - 999, 1000)
    ]
    rates = {"cnv-substitute": (0.05, 0.1), "cnv": (0.1, 0.2, 0.5), "pms": (0.5, 1), "pulse-lsb": (0.5, 1)}
    for method in rates:
        for rate in rates[method]:
            results = [scan(hidden(cover, method, rate)) for cover in covers]
            found = [result for result in results if result.verdict == "stego"]
            named, estimate = (
                np.mean([result.method == method for result in found]),
                np.median([result.rate for result in found]),
            )
            hits = share([result.verdict == "stego" for result in results])
            row(f"`{method}`", f"{rate:.0%}", hits, f"{named:.0%}", f"{estimate:.0%}")


def bursts():
    """5 s of cnv at 100% in a call of 10 minutes."""
    speech, found, placed = np.concatenate(list(speakers().values())), [], []
    for start in range(0, len(speech) - 4_800_000, 1_200_000):
        cover, at = Cover(analyse(speech[start : start + 4_800_000])), RANDOM.integers(59_500)
        frames = (np.arange(60_000) >= at) & (np.arange(60_000) < at + 500)
        result = scan(hidden(cover, "cnv", 1, frames=frames))
        found.append(result.verdict == "stego")
        errors = [
            max(abs(segment.start - at / 100), abs(segment.end - at / 100 - 5)) for segment in result.segments
        ]
        placed.append(len(errors) == 1 and errors[0] <= 1)
    print(f"\nBursts found: {share(found)}. Placed as one segment within 1 s: {share(placed)}.")


if __name__ == "__main__":
    by_source()
    by_method()
    bursts()
