"""The decoder beside ffmpeg and libbcg729: SNR on the standard's test vectors, then speed on one core.

python -m benchmarks.decoder
"""

import resource
import subprocess
import tempfile
from pathlib import Path

import numba
import numpy as np

from benchmarks.speakers import DATA
from benchmarks.timing import cpu_seconds
from stegvox.core.frames import Kind
from stegvox.g729.decoder import decode
from stegvox.g729.frames import SID_FIELD_BITS, pack
from stegvox.streams.reader import read_stream
from tests import bcg729

SPEECH, SID = Kind.SPEECH.value, Kind.SID.value


@numba.njit
def drive(decode_frame, channel, source, kinds, target):
    """Call the library from compiled code, so that Python adds nothing to its time."""
    for frame, kind in enumerate(kinds):
        size = 10 if kind == SPEECH else 2 * (kind == SID)
        decode_frame(channel, source + 10 * frame, size, kind > SID, kind == SID, 0, target + 160 * frame)


def to_packets(stream):
    packed, sids = pack(stream.fields), stream.kinds == SID
    packed[sids, :2] = pack(stream.fields[sids, :4], SID_FIELD_BITS)
    return packed


def with_bcg729(packed, kinds):
    library, pcm = bcg729.library(), np.zeros(80 * len(packed), np.int16)
    channel = library.initBcg729DecoderChannel()
    drive(library.bcg729Decoder, channel, packed.ctypes.data, kinds, pcm.ctypes.data)
    library.closeBcg729DecoderChannel(channel)
    return pcm


def with_ffmpeg(content):
    """Its output and CPU time. It takes a frame of zeros as erased, and has no comfort noise."""
    with tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_bytes(content)
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        pcm = subprocess.check_output(
            ["ffmpeg", "-v", "fatal", "-f", "g729", "-i", file.name, "-f", "s16le", "-"]
        )
        return np.frombuffer(pcm, "<i2"), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def snr(expected, decoded):
    return 10 * np.log10((expected**2).sum() / ((expected - decoded) ** 2).sum())


def compare_vectors():
    print("SNR in dB; in brackets, over the received speech frames alone\n")
    print("| Vector | stegvox | bcg729 | ffmpeg |\n|---|---|---|---|")
    for path in sorted(DATA.glob("g729/vectors/*/*.[bB][iI][tT]")):
        outputs = path.parent.glob(path.stem.rstrip("a") + "*")
        expected = np.fromfile(next(p for p in outputs if p.suffix.lower() in (".pst", ".out")), "<i2") * 1.0
        stream = read_stream(path)
        packed, speech = to_packets(stream), np.repeat(stream.is_speech, 80)
        erased = packed * stream.is_speech[:, None]
        cells = [
            f"{snr(expected, pcm):.1f}"
            + ("" if speech.all() else f" ({snr(expected[speech], pcm[speech]):.1f})")
            for pcm in (decode(stream), with_bcg729(packed, stream.kinds), with_ffmpeg(erased.tobytes())[0])
        ]
        print(f"| {path.stem} | {' | '.join(cells)} |")


def compare_speed():
    stream = read_stream(DATA / "g729/reference-encoded/en-1867.g729")
    packed = to_packets(stream)
    start_up = with_ffmpeg(packed[:10].tobytes())[1]
    rounds = [
        [
            cpu_seconds(decode, stream),
            cpu_seconds(with_bcg729, packed, stream.kinds),
            with_ffmpeg(packed.tobytes())[1] - start_up,
        ]
        for _ in range(5)
    ]
    ours, *peers = np.min(rounds, axis=0)
    print(f"\nstegvox: {stream.seconds / ours:,.0f}x real time")
    for name, seconds in zip(["libbcg729", "ffmpeg, less its start-up"], peers, strict=True):
        print(
            f"{name}: {stream.seconds / seconds:,.0f}x real time, so stegvox is {seconds / ours:.1f}x as fast"
        )


if __name__ == "__main__":
    compare_vectors()
    compare_speed()
