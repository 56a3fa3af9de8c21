"""What the G.711 detector finds, and how often it flags clean calls.

python -m benchmarks.g711 [detection] [alarms] [calls] [bursts] [--model FILE]

It needs ffmpeg, sox and steghide. Hold music is read from Debian's asterisk-moh-opsound-wav, where that is
installed.
"""

import argparse
import functools
import math
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import soundfile

import stegvox
from benchmarks.g711_baselines import sample_pairs, weighted_stego
from benchmarks.speakers import DATA, heading, row, share, speakers
from stegvox.core.arrays import grouped
from stegvox.core.audio import read_mono, to_pcm16
from stegvox.data.g711_covers import varied_g711
from stegvox.data.varied import Corpus
from stegvox.embedding.method import random_change
from stegvox.embedding.registry import find_method
from stegvox.g711.companding import CODE_OF, fields_of, to_stream
from stegvox.g711.files import LAW_NAMES, wrapped
from stegvox.scanning.analysers.g711 import G711Analyser
from stegvox.streams.track import Track

PIECE = 80_000
FORMATS = {"pcmu": "mulaw", "pcma": "alaw"}
RANDOM = np.random.default_rng(0)
CASES = [
    *(("g711-lsb", rate) for rate in (0.02, 0.05, 0.1, 0.2, 1)),
    *(("g711-matching", rate) for rate in (0.1, 0.2, 0.5, 1)),
    *(("g711-adaptive", rate) for rate in (0.2, 0.49)),
    ("zero-sign", 1),
    *(("steghide", rate) for rate in (0.2, 0.49)),
]
# What ffmpeg is told to write on the way, and the filter that follows. Training met none of these programs.
CHAINS = {
    "Straight": ([], "anull"),
    "µ-law first": (["-c:a", "pcm_mulaw", "-ar", "8000"], "anull"),
    "A-law first": (["-c:a", "pcm_alaw", "-ar", "8000"], "anull"),
    "µ-law, then -3 dB": (["-c:a", "pcm_mulaw", "-ar", "8000"], "volume=-3dB"),
    "A-law, then +5 dB": (["-c:a", "pcm_alaw", "-ar", "8000"], "volume=5dB"),
    "A-law, then 300 to 3,400 Hz": (["-c:a", "pcm_alaw", "-ar", "8000"], "highpass=300,lowpass=3400"),
    "G.722": (["-c:a", "g722"], "anull"),
    "G.726 at 32 kbit/s": (["-c:a", "g726", "-ar", "8000"], "anull"),
    "GSM": (["-c:a", "libgsm_ms", "-ar", "8000"], "anull"),
    "Speex": (["-c:a", "libspeex", "-ar", "8000", "-compression_level", "0", "-f", "ogg"], "anull"),
}


def ffmpeg(content, *options):
    return subprocess.run(
        ["ffmpeg", "-v", "error", *options, "-"], input=content, capture_output=True, check=True
    ).stdout


@functools.cache
def speech():
    """The first 10 s of each test speaker and then the next 10, as 16-bit samples at 16 kHz."""
    pieces = [
        grouped(read_mono(path, 16_000), 2 * PIECE)[:2] for path in sorted(DATA.glob("speech/*/test/*.ogg"))
    ]
    return to_pcm16(np.concatenate([each[turn : turn + 1] for turn in range(2) for each in pieces]))


def companded(pieces, law, chain="Straight", rate=16_000):
    """Through ffmpeg's resampler and encoder."""
    (upstream, effect), source, content = (
        CHAINS[chain],
        ["-f", "s16le", "-ar", str(rate), "-i", "-"],
        pieces.tobytes(),
    )
    if upstream:
        content, source = ffmpeg(content, *source, "-f", "wav", *upstream), ["-i", "-"]
    codes = ffmpeg(content, *source, "-af", effect, "-ar", "8000", "-f", FORMATS[law])
    return grouped(fields_of(np.frombuffer(codes, np.uint8), law), PIECE)


def steghide(fields, rate):
    """It takes µ-law in AU files, and holds half a bit a sample."""
    with tempfile.TemporaryDirectory() as folder:
        cover, message = Path(folder, "cover.au"), Path(folder, "message")
        cover.write_bytes(wrapped(CODE_OF[fields][:, None], "pcmu", ".au"))
        message.write_bytes(RANDOM.bytes(int(rate * len(fields) / 8)))
        command = ["steghide", "embed", "-q", "-N", "-cf", cover, "-ef", message, "-p", "k"]
        if subprocess.run(["prlimit", "--cpu=2", *command]).returncode:  # a few covers take it many minutes
            return None
        return fields_of(np.frombuffer(cover.read_bytes()[-len(fields) :], np.uint8), "pcmu")


def embedded(fields, name, rate):
    if name == "steghide":
        return steghide(fields, rate)
    method, cover = find_method(name), to_stream(fields)
    return method.embed(cover, *random_change(method, cover, rate, RANDOM)[1:]).fields.ravel()


def examined(analyser, fields):
    return analyser.examine(Track("", frames=to_stream(fields)), 0.01)


def flagged(examinations):
    """At false-alarm rates of 1% and 0.1%."""
    return [[each.surprise > -math.log(rate) for each in examinations] for rate in (0.01, 0.001)]


def detection(analyser):
    """A baseline's threshold passes 99% of these very covers, which favours it."""
    heading(
        "Method",
        "Rate",
        "Law",
        "At 1%",
        "At 0.1%",
        "Named",
        "Estimated rate",
        "Weighted stego",
        "Sample pairs",
    )
    covers = {law: companded(speech(), law) for law in FORMATS}
    limits = {
        law: {test: np.quantile([*map(test, covers[law])], 0.99) for test in (weighted_stego, sample_pairs)}
        for law in FORMATS
    }
    print(f"{len(covers['pcmu'])} streams of 10 s in each row")
    for name, rate in CASES:
        for law in ["pcmu"] if name in ("zero-sign", "steghide") else FORMATS:
            made = (
                embedded(cover, name, rate)
                for cover in covers[law][: 40 if rate > 0.4 and name == "steghide" else None]
            )
            if len(stegos := [stego for stego in made if stego is not None]) < len(covers[law]):
                print(f"Only {len(stegos)} streams in the next row")
            results = [examined(analyser, stego) for stego in stegos]
            findings = [finding for each in results for finding in each.findings]
            rates = [finding.rate for finding in findings if finding.method == name]
            peers = [
                [test(stego) > limit for stego in stegos]
                for test, limit in limits[law].items()
                if name == "g711-lsb" or rate == 1
            ]
            named = [f"{len(rates) / len(findings):.0%}", f"{np.median(rates):.0%}"] if rates else ["", ""]
            cells = [f"{np.mean(hits):.1%}" for hits in (*flagged(results), *peers)]
            row(name, f"{rate:.0%}", LAW_NAMES[law], *cells[:2], *named, *cells[2:])
    corpus = _corpus()
    varied = [varied_g711(corpus, PIECE, np.random.default_rng([1, index])) for index in range(300)]
    for name, rate in (("g711-lsb", 0.1), ("g711-lsb", 0.2), ("g711-matching", 1)):
        stegos = [embedded(cover, name, rate) for cover in varied]
        peers = [
            np.greater([*map(test, stegos)], np.quantile([*map(test, varied)], 0.99))
            for test in (weighted_stego, sample_pairs)
        ]
        cells = [
            f"{np.mean(hits):.1%}"
            for hits in (*flagged([examined(analyser, stego) for stego in stegos]), *peers)
        ]
        row(name, f"{rate:.0%}", "300 varied calls", *cells[:2], "", "", *cells[2:])


def _corpus():
    return Corpus(list(speakers().values()), [read_mono(DATA / "noise/rooms.ogg", 8000)])


def alarms(analyser):
    def report(name, streams):
        row(name, *map(share, flagged([examined(analyser, fields) for fields in streams])))

    heading("Clean source", "At 1%", "At 0.1%")
    corpus = _corpus()
    for count, seconds in ((2000, 10), (1000, 2), (100, 120)):
        made = (
            varied_g711(corpus, seconds * 8000, np.random.default_rng([2, seconds, index]))
            for index in range(count)
        )
        report(f"Varied calls of {seconds} s", made)
    for chain in CHAINS:
        halves = zip((speech()[0:104:2], speech()[1:104:2]), FORMATS, strict=True)
        report(chain, [piece for pieces, law in halves for piece in companded(pieces, law, chain)])
    with tempfile.TemporaryDirectory() as folder:
        soundfile.write(source := Path(folder, "speech.wav"), speech()[:104].ravel(), 16_000)
        codes = subprocess.check_output(["sox", "-R", "-V1", source, "-r", "8000", "-t", "ul", "-"])
    report("sox, with its dither", grouped(fields_of(np.frombuffer(codes, np.uint8), "pcmu"), PIECE))
    prompts = [stegvox.decode(stegvox.read_stream(path)) for path in sorted(DATA.glob("streams/**/*.g729"))]
    music = [
        to_pcm16(read_mono(path, 8000)) for path in sorted(Path("/usr/share/asterisk/moh").glob("*.wav"))
    ]
    for name, parts in (("Real G.729 prompts", prompts), ("Hold music", music)):
        if parts:
            report(
                name, [piece for law in FORMATS for piece in companded(np.concatenate(parts), law, rate=8000)]
            )


def calls(analyser, paths=None):
    """Real calls, clean and with each method."""
    tracks = [
        track for path in paths or sorted(DATA.glob("calls/*.pcap")) for track in stegvox.read_streams(path)
    ]
    streams = [track.frames for track in tracks if track.frames and track.frames.codec == "g711"]
    whole = [stream.fields[stream.is_speech].ravel() for stream in streams if stream.speech_frames >= 100]
    print(f"{len(streams)} real streams, of which {len(whole)} last a second or more")
    heading("Real calls", "At 1%", "At 0.1%")
    row("Clean", *map(share, flagged([examined(analyser, fields) for fields in whole])))
    for name, rate in (("g711-lsb", 0.1), ("g711-lsb", 0.2), ("g711-lsb", 1), ("g711-matching", 1)):
        results = [examined(analyser, embedded(fields[:PIECE], name, rate)) for fields in whole]
        row(f"{name} at {rate:.0%}, first 10 s", *map(share, flagged(results)))


def bursts(analyser):
    """Five seconds at 100% in a call of ten minutes, at the default false-alarm rate."""
    pieces = companded(speech(), "pcmu")
    for name in ("g711-lsb", "g711-matching"):
        found, placed = [], []
        for _ in range(12):
            fields, start = RANDOM.permutation(pieces)[:60].ravel(), int(RANDOM.integers(590 * 100)) * 80
            fields[start : start + 40_000] = embedded(fields[start : start + 40_000], name, 1)
            findings = analyser.examine(Track("", frames=to_stream(fields)), 0.001).findings
            spans = [
                (each.start - start / 8000, each.end - start / 8000)
                for one in findings
                for each in one.segments
            ]
            found.append(bool(findings))
            placed.append(len(spans) == 1 and np.allclose(spans[0], (0, 5), atol=1))
        print(f"{name}: found in {sum(found)} of {len(found)}, with both ends within 1 s in {sum(placed)}")


def main():
    parts = {part.__name__: part for part in (detection, alarms, calls, bursts)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=parts)
    parser.add_argument("--model", default="g711net")
    options = parser.parse_args()
    for name in options.parts:
        parts[name](G711Analyser("g711", stegvox.load_detector(options.model)))


if __name__ == "__main__":
    main()
