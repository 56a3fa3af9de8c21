"""Start-up, and `scan` of a capture of concurrent calls beside tshark only extracting the RTP payloads.

python -m benchmarks.captures [--hours 5] [--calls 300] [--codec g729|pcmu]
"""

import argparse
import json
import struct
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.speakers import DATA
from benchmarks.timing import STEGVOX, measure
from stegvox.core.arrays import grouped
from stegvox.core.audio import read_mono, to_pcm16
from stegvox.g711.companding import CODE_OF, compress

PCAP_HEADER = struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 65_535, 1)
PAYLOAD_TYPES = {"g729": 18, "pcmu": 0}


def record_type(payload_bytes):
    """A pcap record of RTP over UDP, IPv4 and Ethernet."""
    return np.dtype(
        [
            ("time", "<u4", 2),
            ("sizes", "<u4", 2),
            ("ethernet_and_ip", "u1", 34),
            ("udp", ">u2", 4),
            ("type", ">u2"),
            ("sequence", ">u2"),
            ("timestamp", ">u4"),
            ("ssrc", ">u4"),
            ("frames", "u1", payload_bytes),
        ]
    )


def new_records(count, payload_bytes, payload_type):
    records = np.zeros(count, record_type(payload_bytes))
    records["sizes"], records["type"] = records.itemsize - 16, 0x8000 + payload_type
    headers = (
        f"00005e005302 00005e005301 0800 4500{40 + payload_bytes:04x} 00004000 40110000 c0000201 c0000202"
    )
    records["ethernet_and_ip"], records["udp"][:, 2] = list(bytes.fromhex(headers)), 20 + payload_bytes
    return records


def speech_payloads(codec):
    """The test speakers in packets of 20 ms: from the reference encoder, or companded here."""
    if codec == "g729":
        packed = np.concatenate(
            [np.fromfile(file, np.uint8) for file in sorted(DATA.glob("g729/reference-encoded/*"))]
        )
        return grouped(packed, 20)
    files = sorted(DATA.glob("speech/*/test/*"))[::3]
    return grouped(
        np.concatenate([CODE_OF[compress(to_pcm16(read_mono(file, 8000)), codec)] for file in files]), 160
    )


def write_capture(path, hours, calls, codec="g729"):
    """Returns the number of frames."""
    return 2 * write_calls(path, hours, calls, speech_payloads(codec), PAYLOAD_TYPES[codec])


def write_calls(path, hours, calls, payloads, payload_type, samples=160):
    """Write one-way calls that all run at once, in 20 ms packets, and return the number of packets.

    Each call plays the speech from its own starting point.
    """
    random = np.random.default_rng(0)
    starts, ticks = random.integers(2**32, size=calls), round(hours * 3600 * 50 / calls)
    records = new_records(calls, payloads.shape[1], payload_type)
    records["udp"][:, :2], records["ssrc"] = 20_000 + 2 * np.arange(calls)[:, None], starts
    offsets = np.arange(calls) * 20_000 // calls
    with path.open("wb") as file:
        file.write(PCAP_HEADER)
        for tick in range(ticks):
            records["time"][:, 0], records["time"][:, 1] = tick // 50, tick % 50 * 20_000 + offsets
            records["sequence"], records["timestamp"] = starts + tick, starts + samples * tick
            records["frames"] = payloads[(starts + tick) % len(payloads)]
            file.write(records.tobytes())
    return ticks * calls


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
    parser.add_argument("--codec", choices=PAYLOAD_TYPES, action="append")
    options = parser.parse_args()
    short = DATA / "captures/wireshark-sip-rtp-g729a.pcap"
    for name, arguments in {"--help": ["--help"], "scan of one short call": ["scan", short]}.items():
        print(f"{name}: {min(measure(STEGVOX, *arguments).seconds for _ in range(4)):.2f} s")
    for codec in options.codec or PAYLOAD_TYPES:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "calls.pcap")
            frames = write_capture(path, options.hours, options.calls, codec)
            ours = measure(STEGVOX, "scan", path, "--json")
            assert sum(json.loads(line)["frames"] for line in ours.output.splitlines()) == frames
            print(f"scan of {options.hours:g} hours of {codec} in {options.calls} calls: {ours}")
            peer = run_tshark(path, frames)
            print(f"tshark: {peer}; {ours.beside(peer)}")


if __name__ == "__main__":
    main()
