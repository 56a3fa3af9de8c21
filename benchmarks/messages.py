"""Messages through packet loss, and hiding a file in a WAV beside steghide.

python -m benchmarks.messages [loss] [wav] [speed]
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import soundfile

import stegvox
from benchmarks.speakers import DATA, heading, row, share, speakers
from benchmarks.timing import STEGVOX, measure
from stegvox.core.audio import read_opening, to_pcm16
from stegvox.embedding.messaging import embed_file

RANDOM = np.random.default_rng(0)
KEY = "benchmark"
RATES = [0.1, 0.49]  # in bits a sample; steghide holds 0.5


def capacity(cover, **options):
    try:
        stegvox.embed(cover, message=bytes(2**24), key=KEY, **options)
    except stegvox.StegvoxError as refusal:
        return int(re.search(r"is (\d+) bytes", str(refusal))[1])


def survives(capture, lost, message, method):
    """`lost` says which of the capture's equal records to drop."""
    content = np.fromfile(capture, np.uint8)
    damaged = capture.with_name("damaged.pcap")
    damaged.write_bytes(content[:24].tobytes() + content[24:].reshape(len(lost), -1)[~lost].tobytes())
    try:
        return stegvox.extract(damaged, key=KEY, method=method) == message
    except stegvox.NothingFoundError:
        return False


def loss(folder):
    """A message that fills the capacity of 20 s, in 20 ms packets."""
    heading("Method", "Rate", "Capacity, of that without correction", "5% lost", "A second lost", "Both")
    cover, out, packets = folder / "cover.wav", folder / "stego.pcap", np.arange(1000)
    pieces = [samples[:160_000] for samples in speakers().values() if len(samples) >= 160_000][::2][:30]
    for method, rate in (
        ("cnv", 0.2),
        ("cnv", 1),
        ("pms", 0.5),
        ("g711-lsb", 0.02),
        ("g711-matching", 0.2),
        ("g711-adaptive", 0.05),
    ):
        results = []
        for piece in pieces:
            soundfile.write(cover, piece, 8000)
            options = {"method": method, "rate": rate}
            message = RANDOM.bytes(capacity(cover, error_correction=True, **options))
            embed_file(cover, out, message=message, key=KEY, force=True, **options)
            scattered, second = RANDOM.random(1000) < 0.05, np.roll(packets < 50, RANDOM.integers(951))
            results.append(
                [survives(out, lost, message, method) for lost in (scattered, second, scattered | second)]
            )
        ratio = f"{len(message)} bytes, {len(message) / capacity(cover, **options):.0%}"
        row(
            method,
            f"{rate:.0%}",
            ratio,
            *(f"{sum(hits)} of {len(hits)}" for hits in zip(*results, strict=True)),
        )


def steghide(cover, message, out):
    return [
        "steghide",
        "embed",
        "-q",
        "-f",
        "-N",
        "-cf",
        cover,
        "-ef",
        message,
        "-sf",
        out,
        "-p",
        KEY,
    ]


def wav(folder):
    """Ten seconds of each test speaker at 16 kHz, through `scan` at a false-alarm rate of 1%."""
    heading("Bits a sample", "Tool", "Samples changed", "Flagged")
    covers = []
    for number, path in enumerate(sorted(DATA.glob("speech/*/test/*.ogg"))[::5]):
        if len(samples := read_opening(path, 10, 16_000)) == 160_000:
            soundfile.write(cover := folder / f"{number}.wav", to_pcm16(samples), 16_000)
            covers.append(cover)
    out, message = folder / "out.wav", folder / "message"
    for rate in RATES:
        message.write_bytes(RANDOM.bytes(int(rate * 20_000)))
        for tool in ("steghide", "pcm-adaptive", "matching"):
            changed, hits = [], []
            for cover in covers:
                if tool == "steghide":
                    if subprocess.run(["prlimit", "--cpu=3", *steghide(cover, message, out)]).returncode:
                        continue  # a few covers take it many minutes
                else:
                    embed_file(cover, out, method=tool, message=message.read_bytes(), key=KEY, force=True)
                changed.append(np.mean(soundfile.read(cover)[0] != soundfile.read(out)[0]))
                hits.append(next(stegvox.scan(out, false_alarm_rate=0.01)).verdict == "stego")
            row(rate, tool, f"{np.mean(changed):.1%}", share(hits))
    row(
        0,
        "none",
        "",
        share([next(stegvox.scan(cover, false_alarm_rate=0.01)).verdict == "stego" for cover in covers]),
    )
    print(f"Capacity of 160,000 samples: {capacity(covers[0], method='pcm-adaptive', rate=1)} bytes")


def speed(folder):
    """A file of a fifth of a bit a sample."""
    cover, out, message = folder / "cover.wav", folder / "out.wav", folder / "message"
    for seconds in (30, 300):
        soundfile.write(cover, np.concatenate(list(speakers().values()))[: seconds * 8000], 8000)
        message.write_bytes(RANDOM.bytes(seconds * 200))
        ours = measure(STEGVOX, "embed", cover, out, "--message", message, "--key", KEY, "--force")
        back = measure(STEGVOX, "extract", out, folder / "back", "--key", KEY, "--force")
        peer = measure(*steghide(cover, message, out))
        print(f"{seconds} s: embed {ours}, extract {back}; steghide embeds in {peer}; {ours.beside(peer)}")


if __name__ == "__main__":
    for part in (loss, wav, speed):
        if part.__name__ in (sys.argv[1:] or [part.__name__]):
            with tempfile.TemporaryDirectory() as temporary:
                part(Path(temporary))
