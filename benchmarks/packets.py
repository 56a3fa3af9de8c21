"""The packet and payload analysers on real streams: as they are, behind honest equipment, and with channels.

python -m benchmarks.packets CAPTURE... [--only PART,PART] [--misses]
"""

import argparse
import tempfile
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

from stegvox.scanning.analysers.packets import PacketAnalyser
from stegvox.scanning.analysers.payload import PayloadAnalyser
from stegvox.scanning.voice import Voice
from stegvox.streams.identify import identify
from stegvox.streams.reader import read_streams
from tests.scanning import channels
from tests.scanning.channels import Message, Packet

ANALYSERS = (PacketAnalyser(), PayloadAnalyser())
FALSE_ALARM_RATE = 0.001 * 0.1 / 1.4  # an analyser's part of the default, beside a network and others
SECONDS, LEAST_SECONDS = 20, 5
SCRATCH = tempfile.NamedTemporaryFile(suffix=".pcap")  # noqa: SIM115


def findings(track):
    examinations = (one.examine(track, FALSE_ALARM_RATE) for one in ANALYSERS if one.applies(track))
    return sorted(
        (found for seen in examinations for found in seen.findings), key=lambda found: -found.surprise
    )


def packets_of(track, seconds):
    """Each once, in the order that they were sent. A short stream is repeated, with its own jitter."""
    flow, voice = track.flow, Voice(track)
    rows = list(dict.fromkeys(track.payloads["packet"][track.payloads["take"] == 0].tolist()))
    times = flow.packets["time"][rows] - flow.packets["time"][rows].min()
    once = [Packet(time, flow.packet(row)) for time, row in zip(times.tolist(), rows, strict=True)]
    numbers = (once[-1].sequence - once[0].sequence + 1) % 2**16
    ticks = (once[-1].timestamp - once[0].timestamp + voice.usual_ticks) % 2**32
    length, packets = times.max() + voice.usual_ticks / voice.clock, []
    for turn in range(int(seconds / length) + 1):
        for packet in once:
            packets.append(later := replace(packet, time=packet.time + turn * length))
            later.put(2, ((packet.sequence + turn * numbers) % 2**16).to_bytes(2))
            later.set_timestamp(packet.timestamp + turn * ticks)
    return [packet for packet in packets if packet.time < seconds]


def judged(track, packets):
    """With the signalling and the RTCP that the real stream had."""
    times, end = track.flow.control["time"] - track.start, max(packet.time for packet in packets)
    own = zip(times.tolist(), track.flow.control_packets(), strict=True)
    control = [Packet(time + 0.001, content, is_control=True) for time, content in own if time < end]
    control *= not any(
        packet.is_control and packet.content[1] == 200 for packet in packets
    )  # one sender's reports
    Path(SCRATCH.name).write_bytes(channels.capture(packets + control))
    flow = max((one.flow for one in read_streams(SCRATCH.name)), key=lambda flow: len(flow.packets))
    return findings(
        identify("", replace(flow, media=track.flow.media, has_handshake=track.flow.has_handshake))
    )


def label(track):
    return f"{Path(track.file).stem} {track.codec}{' (SRTP)' * track.is_encrypted}"


def measure(name, method, tracks, channel, seconds=SECONDS):
    counts, missed = Counter(), []
    for number, track in enumerate(tracks):
        for is_text in (False, True):
            packets = packets_of(track, seconds)
            channel(packets, Message(np.random.default_rng(number), is_text))
            found = judged(track, packets)
            is_named = bool(found) and found[0].method == method
            counts.update(tried=1, flagged=bool(found), named=is_named)
            missed += [f"{label(track)}{' text' * is_text}{f' as {found[0].method}' if found else ''}"] * (
                not is_named
            )
    print(
        f"{name:36} {counts['flagged']:4} flagged, {counts['named']:4} named, of {counts['tried']}",
        flush=True,
    )
    if options.misses and missed:
        print("     ", dict(Counter(missed)))


def clean():
    flagged = [(label(track), found[0].why) for track in streams if (found := findings(track))]
    print(f"real streams: {len(flagged)} flagged of {len(streams)}", *flagged, sep="\n  ")


def honest():
    for name, equipment in channels.HONEST.items():
        flagged = []
        for number, track in enumerate(covers):
            for packet in (packets := packets_of(track, SECONDS)):  # two equipments' elements would collide
                packet.content = (
                    bytes([packet.content[0] & ~0x10])
                    + packet.content[1 : packet.sources_end]
                    + packet.payload
                )
            equipment(packets, np.random.default_rng(number))
            flagged += [(label(track), found.why) for found in judged(track, packets)[:1]]
        print(
            f"{name:36} {len(flagged):4} flagged of {len(covers)}",
            *flagged[: 4 * options.misses],
            sep="\n      ",
        )


def hidden():
    for name, (method, codec, channel) in channels.CHANNELS.items():
        if not name.startswith(tuple(options.channels.split(";"))):
            continue
        suited = [one for one in covers if codec is None or (one.codec == codec and not one.is_encrypted)]
        measure(name, method, suited, channel)


def jitter(track):
    """The mean difference between a gap and its timestamps' (RFC 3550, 6.4.1)."""
    voice = Voice(track)
    return np.abs(voice.gaps - voice.ticks / voice.clock)[: 50 * SECONDS].clip(max=1).mean()


def timing():
    for shift in (0.002, 0.005, 0.012):
        for least in (1, 4):
            calm = [track for track in covers if least * jitter(track) < shift]
            for kind in (channels.delayed, channels.spaced):
                measure(
                    f"{kind.__name__} {1000 * shift:g} ms, over {least}x jitter", "timing", calm, kind(shift)
                )


def payloads():
    def one_second(packets, message):
        speech = [packet for packet in packets if len(packet.payload) >= 10]
        start = message.random.integers(10, len(speech) - 50)
        channels.replaced()(speech[start : start + round(len(packets) / packets[-1].time)], message)

    plain = [track for track in covers if not track.is_encrypted]
    measure("all replaced", "replace", plain, channels.replaced())
    measure("all replaced but two bytes", "replace", plain, channels.replaced(kept=2))
    measure("1 in 50 replaced", "replace", plain, channels.replaced(50))
    measure(f"one second in {options.minutes} minutes", "replace", plain, one_second, 60 * options.minutes)


def speed():
    for track in {track.codec: track for track in covers}.values():
        Path(SCRATCH.name).write_bytes(channels.capture(packets_of(track, 60)))
        flow = next(iter(read_streams(SCRATCH.name))).flow
        minute = identify("", replace(flow, media=track.flow.media))
        findings(minute)
        start = time.process_time()
        for _ in range(40):
            findings(minute)
        print(
            f"{label(track):36} {(time.process_time() - start) * 25:.2f} ms for {len(flow.packets)} packets"
        )


PARTS = {part.__name__: part for part in (clean, honest, hidden, timing, payloads, speed)}
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("captures", nargs="+")
parser.add_argument("--only", default=",".join(PARTS))
parser.add_argument("--channels", default="", help="the starts of their names, between semicolons")
parser.add_argument("--minutes", type=int, default=10)
parser.add_argument("--misses", action="store_true", help="name the streams that went wrong")
options = parser.parse_args()
streams = [track for path in options.captures for track in read_streams(path)]
covers = [
    track
    for track in streams
    if track.own_seconds >= LEAST_SECONDS and len(track.voice) and not Voice(track).is_video
]
for part in options.only.split(","):
    PARTS[part]()
