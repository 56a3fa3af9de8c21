"""The payload analyser on varied clean sound from outside encoders, and with one second of it replaced.

python -m benchmarks.payloads SPEECH... [--sounds 100] [--only CODEC,CODEC]
"""

import argparse
import subprocess
import tempfile
from pathlib import Path

import av
import numpy as np

from stegvox.data.varied import Corpus, varied_sound
from stegvox.scanning.analysers.payload import PayloadAnalyser
from stegvox.streams.reader import read_streams
from tests import bcg729
from tests.scanning.channels import Message, Packet, capture, replaced
from tests.streams import builder

SECONDS, FALSE_ALARM_RATE = 10, 0.001 * 0.1 / 1.4
# name: (RTP's name, ffmpeg's options, a payload's bytes or 0 for the encoder's own packets, its ticks)
CODECS = {
    "pcmu": ("PCMU", "-f mulaw", 160, 160),
    "pcma": ("PCMA", "-f alaw", 160, 160),
    "pcmu, 10 ms, overdriven": ("PCMU", "-af volume=20 -f mulaw", 80, 80),
    "g729": ("G729", None, 20, 160),
    "g722": ("G722", "-ar 16000 -f g722", 160, 160),
    "g723": ("G723", "-f g723_1 -b:a 6300", 24, 240),
    "g726-16": ("G726-16", "-f g726le -b:a 16k", 40, 160),
    "g726-32": ("G726-32", "-f g726le -b:a 32k", 80, 160),
    "gsm": ("GSM", "-f gsm", 33, 160),
    "l16": ("L16", "-f s16be", 320, 160),
    "l8": ("L8", "-f u8", 160, 160),
    "speex": ("speex", "-f spx -c:a libspeex", 0, 160),
    "opus, SILK": ("opus", "-f opus -application voip -b:a 12k -compression_level 1", 0, 960),
    "opus, SILK with FEC": (
        "opus",
        "-f opus -application voip -b:a 24k -fec 1 -packet_loss 10 -compression_level 1",
        0,
        960,
    ),
    "opus, CELT": ("opus", "-f opus -application lowdelay -b:a 32k -vbr off -compression_level 1", 0, 960),
}


def encoded(pcm, options, size, folder):
    if options is None:
        content = bytes(bcg729.encode(pcm))
    else:
        command = [
            "ffmpeg",
            "-v",
            "error",
            "-y",
            *["-f", "s16le", "-ar", "8000", "-i", "-"],
            *options.split(),
            folder / "coded",
        ]
        subprocess.run(command, input=pcm.tobytes(), check=True)
        content = (folder / "coded").read_bytes()
    if size:
        return [content[at : at + size] for at in range(0, len(content) - size + 1, size)]
    with av.open(folder / "coded") as container:
        return [bytes(packet) for packet in container.demux() if packet.size]


def is_flagged(payloads, name, ticks, folder, change=None):
    period = ticks / (48_000 if name == "opus" else 8000)
    packets = [
        Packet(at * period, builder.rtp(at, at * ticks, one, kind=96)) for at, one in enumerate(payloads)
    ]
    if change:
        change(packets[200 : 200 + round(1 / period)], Message(random, is_text=False))
    (folder / "call.pcap").write_bytes(capture(packets, builder.invite(builder.B, {96: name})))
    (track,) = read_streams(folder / "call.pcap")
    return PayloadAnalyser().examine(track, FALSE_ALARM_RATE).findings


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("speech", nargs="+")
parser.add_argument("--sounds", type=int, default=100)
parser.add_argument("--only", default="")
options = parser.parse_args()
corpus, random = Corpus.read(options.speech), np.random.default_rng(0)
pcm = np.concatenate(
    [bcg729.to_pcm(varied_sound(corpus, 8000 * SECONDS, random)) for _ in range(options.sounds)]
)
with tempfile.TemporaryDirectory() as scratch:
    for title, (name, arguments, size, ticks) in CODECS.items():
        if options.only and not title.startswith(tuple(options.only.split(","))):
            continue
        payloads = encoded(pcm, arguments, size, Path(scratch))
        each = len(payloads) // options.sounds
        calls = [payloads[at * each :][:each] for at in range(options.sounds)]
        clean = [found[0].why for call in calls if (found := is_flagged(call, name, ticks, Path(scratch)))]
        found = sum(bool(is_flagged(call, name, ticks, Path(scratch), replaced())) for call in calls[:40])
        print(
            f"{title:24} clean: {len(clean)} of {len(calls)} flagged; replaced: {found} of {len(calls[:40])}"
        )
        print(*(f"    {why}\n" for why in clean[:3]), end="", flush=True)
