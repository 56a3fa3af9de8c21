"""A busy day's traffic replayed into `scan -` as fast as it goes, with its pace and memory on the way.

python -m benchmarks.sensor [--calls 2000] [--minutes 20]

Calls have two directions and SIP, last 1 to 5 minutes, and are replaced as they end. The replay shares the
cores.
"""

import argparse
import json
import subprocess
import threading
import time
from collections import Counter

import numpy as np
import psutil

from benchmarks.captures import PCAP_HEADER, new_records, speech_payloads
from benchmarks.timing import STEGVOX
from tests.capture.wrappings import sip
from tests.streams import builder

# As in public captures, most calls are G.711. SRTP stands for all that only the packet checks can examine.
MIX = {"pcmu": (0.5, 0), "g729": (0.2, 18), "srtp": (0.3, 9)}
EPOCH = builder.EPOCH


class Lines:
    """The calls of one codec. Line n uses ports 2n and 2n + 1 of its range, for the two directions."""

    def __init__(self, codec, count, first_port, random):
        self.codec, self.random = codec, random
        self.payloads = (
            random.integers(256, size=(100_000, 170), dtype=np.uint8)
            if codec == "srtp"
            else speech_payloads(codec)
        )
        self.records = new_records(2 * count, self.payloads.shape[1], MIX[codec][1])
        self.ports = first_port + 2 * np.arange(2 * count)
        self.records["udp"][:, 0], self.records["udp"][:, 1] = (
            self.ports,
            self.ports.reshape(-1, 2)[:, ::-1].ravel(),
        )
        self.records["ethernet_and_ip"][1::2, [29, 33]] = 2, 1
        self.ends, self.ids, self.starts = np.zeros(count), np.zeros(count, int), np.zeros(2 * count, int)

    def signalling(self, second):
        messages = []
        for line in np.flatnonzero(self.ends <= second):
            ends = [(f"192.0.2.{1 + side}", int(self.ports[2 * line + side])) for side in (0, 1)]
            old, new = (f"{ends[0][1]}-{self.ids[line] + step}" for step in (0, 1))
            messages += [sip("BYE", old, to_tag=True)] * (second > 0)
            for message in (sip("INVITE", new, ends[0]), sip(200, new, ends[1], to_tag=True)):
                messages.append(
                    message.replace(b"RTP/AVP 18", b"RTP/SAVP 9") if self.codec == "srtp" else message
                )
            self.ids[line] += 1
            self.ends[line] = second + self.random.uniform(60 if second else 5, 300)
            self.starts[2 * line : 2 * line + 2] = self.random.integers(2**31, size=2)
        self.records["ssrc"] = self.starts
        return builder.pcap(
            builder.on_wire([(second, one) for one in messages], ("192.0.2.1", 5060), ("192.0.2.2", 5060))
        )[24:]

    def media(self, tick):
        self.records["time"] = EPOCH + tick // 50, tick % 50 * 20_000
        self.records["sequence"], self.records["timestamp"] = self.starts + tick, self.starts + 160 * tick
        self.records["frames"] = self.payloads.take((self.starts + tick) % len(self.payloads), axis=0)
        return self.records.data


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=2000)
    parser.add_argument("--minutes", type=int, default=20)
    options = parser.parse_args()
    random, verdicts = np.random.default_rng(0), Counter()
    groups = [
        Lines(codec, round(share * options.calls), 10_000 * (1 + place), random)
        for place, (codec, (share, _)) in enumerate(MIX.items())
    ]
    with subprocess.Popen(
        [STEGVOX, "scan", "-", "--json"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as scan:
        reader = threading.Thread(
            target=lambda: verdicts.update(json.loads(line)["verdict"] for line in scan.stdout)
        )
        reader.start()
        process, marks, peak = psutil.Process(scan.pid), (time.perf_counter(), 0), 0
        scan.stdin.write(PCAP_HEADER)
        interval = 60 * max(options.minutes // 10, 1)
        for second in range(60 * options.minutes):
            scan.stdin.writelines(group.signalling(second) for group in groups)
            scan.stdin.writelines(group.media(50 * second + tick) for tick in range(50) for group in groups)
            peak = max(peak, process.memory_info().rss)
            if (second + 1) % interval == 0:
                before, marks = marks, (time.perf_counter(), sum(process.cpu_times()[:2]))
                pace, cores = interval / (marks[0] - before[0]), (marks[1] - before[1]) / interval
                used = f"{cores:.2f} cores, {peak / 1e6:.0f} MB"
                print(f"to minute {(second + 1) // 60}: {pace:.1f}x real time, {used}", flush=True)
                peak = 0
        scan.stdin.close()
        reader.join()
    print(dict(verdicts))


if __name__ == "__main__":
    main()
