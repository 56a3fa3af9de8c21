"""Reading a capture of concurrent calls, beside tshark only extracting the RTP payloads.

python -m benchmarks.captures [--hours 5] [--calls 300] [--no-peer]
"""

import argparse
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from stegvox.g729.frames import FIELD_BITS, P0, P1, PITCH_PARITY, pack

READ = "import sys; from stegvox.streams.reader import read_streams as r; "
READ += "print(sum(track.frames.speech_frames for track in r(sys.argv[1])))"
# The measured command's parent is this small program: a child's peak memory starts from its parent's.
MEASURE = "import resource, subprocess, sys; subprocess.run(sys.argv[1:], stderr=subprocess.DEVNULL); "
MEASURE += "u = resource.getrusage(resource.RUSAGE_CHILDREN); "
MEASURE += "print(u.ru_utime + u.ru_stime, u.ru_maxrss / 1024, file=sys.stderr)"
RECORD = np.dtype(
    [
        ("time", "<u4", 2),
        ("sizes", "<u4", 2),
        ("ethernet_and_ip", "S34"),
        ("udp", ">u2", 4),
        ("type", ">u2"),
        ("sequence", ">u2"),
        ("timestamp", ">u4"),
        ("ssrc", ">u4"),
        ("frames", "u1", 20),
    ]
)


def write_capture(path, hours, calls, packed=None):
    """Write one-way calls that all run at once, in 20 ms packets, and return the number of frames.

    Each call plays `packed` (frames, 10), by default random frames, from its own starting point.
    """
    random = np.random.default_rng(0)
    if packed is None:
        fields = random.integers(2 ** np.array(FIELD_BITS), size=(100_000, 15), dtype=np.int16)
        fields[:, P0] = PITCH_PARITY[fields[:, P1]]
        packed = pack(fields)
    payloads = packed[: len(packed) // 2 * 2].reshape(-1, 20)
    starts, ticks = random.integers(2**32, size=calls), round(hours * 3600 * 50 / calls)
    records = np.zeros(calls, RECORD)
    records["sizes"], records["type"], records["ssrc"] = RECORD.itemsize - 16, 0x8012, starts
    records["ethernet_and_ip"] = bytes.fromhex(
        "00005e005302 00005e005301 0800 4500003c 00004000 4011b6ad c0000201 c0000202"
    )
    records["udp"][:, :2], records["udp"][:, 2] = 20_000 + 2 * np.arange(calls)[:, None], 40
    records["time"][:, 1] = offsets = np.arange(calls) * 20_000 // calls
    with path.open("wb") as file:
        file.write(struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 65_535, 1))
        for tick in range(ticks):
            records["time"][:, 0], records["time"][:, 1] = tick // 50, tick % 50 * 20_000 + offsets
            records["sequence"], records["timestamp"] = starts + tick, starts + 160 * tick
            records["frames"] = payloads[(starts + tick) % len(payloads)]
            file.write(records.tobytes())
    return 2 * ticks * calls


def measure(*command):
    """A command's CPU seconds with its start-up, its peak memory in MB, and its output."""
    result = subprocess.run([sys.executable, "-c", MEASURE, *command], capture_output=True, check=True)
    return *map(float, result.stderr.split()), result.stdout


def tshark_seconds(path, frames):
    """The CPU time of tshark only extracting the payloads."""
    options = ["-n", "-o", "rtp.heuristic_rtp:TRUE", "-T", "fields", "-e", "rtp.ssrc", "-e", "rtp.payload"]
    seconds, _, output = measure("tshark", "-r", path, *options)
    assert output.count(b"0x") > 0.95 * frames / 2  # it takes a few ports for other protocols'
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hours", type=float, default=5)
    parser.add_argument("--calls", type=int, default=300)
    parser.add_argument("--no-peer", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "calls.pcap")
        frames = write_capture(path, options.hours, options.calls)
        seconds, megabytes, output = measure(sys.executable, "-c", READ, path)
        assert int(output) == frames
        print(f"{options.hours:g} hours in {options.calls} calls, {path.stat().st_size / 1e6:.0f} MB")
        print(f"read_streams: {seconds:.2f} s of CPU with start-up, {megabytes:.0f} MB of memory")
        if not options.no_peer:
            peer = tshark_seconds(path, frames)
            print(f"tshark: {peer:.2f} s, so read_streams is {peer / seconds:.1f}x as fast")


if __name__ == "__main__":
    main()
