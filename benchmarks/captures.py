"""Start-up, and `scan` of a capture of concurrent calls beside tshark only extracting the RTP payloads.

python -m benchmarks.captures [--hours 5] [--calls 300]
"""

import argparse
import json
import struct
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.speakers import DATA
from benchmarks.timing import STEGVOX, measure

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


def write_capture(path, hours, calls):
    """Write one-way calls that all run at once, in 20 ms packets, and return the number of frames.

    Each call plays the reference encoder's speech from its own starting point.
    """
    random, files = np.random.default_rng(0), sorted(DATA.glob("g729/reference-encoded/*"))
    packed = np.concatenate([np.fromfile(file, np.uint8) for file in files]).reshape(-1, 10)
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


def run_tshark(path, frames):
    """tshark only extracting the payloads."""
    options = ["-n", "-o", "rtp.heuristic_rtp:TRUE", "-T", "fields", "-e", "rtp.ssrc", "-e", "rtp.payload"]
    run = measure("tshark", "-r", path, *options)
    assert run.output.count(b"0x") > 0.95 * frames / 2  # it takes a few ports for other protocols'
    return run


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hours", type=float, default=5)
    parser.add_argument("--calls", type=int, default=300)
    options = parser.parse_args()
    short = DATA / "captures/wireshark-sip-rtp-g729a.pcap"
    for name, arguments in {"--help": ["--help"], "scan of one short call": ["scan", short]}.items():
        print(f"{name}: {min(measure(STEGVOX, *arguments).seconds for _ in range(4)):.2f} s")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "calls.pcap")
        frames = write_capture(path, options.hours, options.calls)
        ours = measure(STEGVOX, "scan", path, "--json")
        assert sum(json.loads(line)["frames"] for line in ours.output.splitlines()) == frames
        print(f"scan of {options.hours:g} hours in {options.calls} calls: {ours}")
        peer = run_tshark(path, frames)
        print(f"tshark: {peer}; {ours.beside(peer)}")


if __name__ == "__main__":
    main()
