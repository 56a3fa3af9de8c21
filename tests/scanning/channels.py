"""Covert channels and honest equipment, written from the specifications with no code from the product.

Each takes a list of `Packet` in the order that they were sent, and changes or extends it.
"""

import itertools
import struct
from dataclasses import dataclass, replace

import numpy as np

from tests.streams import builder

TEXT = (
    b"Meet at the north gate at 9 on Friday. Bring the 2 drives, and tell nobody else. The password for the "
    b"backup server is on page 14 of the blue book; change it when you are done, then burn this note.\n"
)
BITS_PER_SECOND = 50


@dataclass
class Packet:
    time: float
    content: bytes
    trailer: bytes = b""
    is_control: bool = False

    @property
    def sequence(self):
        return int.from_bytes(self.content[2:4])

    @property
    def timestamp(self):
        return int.from_bytes(self.content[4:8])

    @property
    def sources_end(self):
        return 12 + 4 * (self.content[0] & 15)

    @property
    def header(self):
        at = self.sources_end
        return at + (4 + 4 * int.from_bytes(self.content[at + 2 : at + 4]) if self.content[0] & 0x10 else 0)

    @property
    def payload(self):
        return self.content[self.header :]

    def put(self, at, content):
        self.content = self.content[:at] + content + self.content[at + len(content) :]

    def insert(self, at, content, flags=0):
        self.content = bytes([self.content[0] | flags]) + self.content[1:at] + content + self.content[at:]

    def set_payload(self, payload):
        self.content = self.content[: self.header] + payload

    def set_marker(self, marker):
        self.put(1, bytes([self.content[1] & 127 | bool(marker) << 7]))

    def set_timestamp(self, timestamp):
        self.put(4, (int(timestamp) % 2**32).to_bytes(4))

    def pad(self, content):
        self.insert(len(self.content), content + bytes([len(content) + 1]), 0x20)

    def extend(self, content, profile=0xBEDE):
        content += bytes(-len(content) % 4)
        at, end = self.sources_end, self.header
        if end > at:
            profile, content = int.from_bytes(self.content[at : at + 2]), self.content[at + 4 : end] + content
        self.content = self.content[:at] + self.content[end:]
        self.insert(at, struct.pack(">HH", profile, len(content) // 4) + content, 0x10)

    def add_sources(self, content):
        self.insert(12, content)
        self.put(0, bytes([self.content[0] + len(content) // 4]))


def capture(packets, signalling=()):
    frames = []
    for packet in sorted(packets, key=lambda packet: packet.time):
        ends = [(host, port + packet.is_control) for host, port in (builder.A, builder.B)]
        datagram = builder.udp_header(packet.content, *ends) + packet.content + packet.trailer
        frames.append((packet.time + 1, builder.ethernet(builder.ip(datagram, *ends))))
    return builder.pcap([*signalling, *frames])


def element(number, content):
    return bytes([number << 4 | len(content) - 1]) + content


def control(count, kind, body, ssrc):
    body = ssrc + body + bytes(-len(body) % 4)
    return struct.pack(">BBH", 0x80 | count, kind, len(body) // 4) + body


class Message:
    """Text or ciphertext, without end."""

    def __init__(self, random, is_text):
        self.random, self.is_text, self.at, self.waiting = random, is_text, int(random.integers(100)), []

    def bytes(self, count):
        self.at += count
        repeated = TEXT * (2 + count // len(TEXT))
        return repeated[(self.at - count) % len(TEXT) :][:count] if self.is_text else self.random.bytes(count)

    def bits(self, count=1):
        while len(self.waiting) < count:
            self.waiting += np.unpackbits(np.frombuffer(self.bytes(1), np.uint8)).tolist()
        taken, self.waiting = self.waiting[:count], self.waiting[count:]
        return int("".join(map(str, taken)), 2)


def paced(packets, bits):
    """The packets that each carry this many bits, for 50 bit/s."""
    due = packets[0].time
    for packet in list(packets):
        if packet.time >= due - 0.005:
            due += bits / BITS_PER_SECOND
            yield packet


def each(size, change):
    """A channel that puts `size` bytes into a packet now and then, or with 0 a bit into every one."""

    def channel(packets, message):
        for packet in paced(packets, 8 * size) if size else packets:
            change(packet, message.bytes(size) if size else bytes([message.bits()]))

    return channel


def in_control(size, compound):
    def channel(packets, message):
        for packet in list(paced(packets, 8 * size)):
            content = compound(message.bytes(size), packet.content[8:12])
            packets.append(Packet(packet.time + 0.001, content, is_control=True))

    return channel


def _app(content, ssrc):
    return control(0, 201, b"", ssrc) + control(0, 204, b"data" + content, ssrc)


def _report(content, ssrc):
    return control(1, 201, b"peer" + bytes(8) + content.ljust(12, b"\0"), ssrc)


def _note(content, ssrc):
    return control(0, 201, b"", ssrc) + control(
        1, 202, b"\x01\x03a@b\x07" + bytes([len(content)]) + content + b"\0", ssrc
    )


def _opus_padding(packet, content):
    if not packet.payload[0] & 3:
        packet.set_payload(bytes([packet.payload[0] | 3, 0x41, len(content)]) + packet.payload[1:] + content)


def _parity(packet, bit):
    if len(packet.payload) >= 10:
        packet.put(packet.header + 3, bytes([packet.payload[3] & ~0x20 | bit[0] << 5]))


def _in_steps(packets, message):
    added = 0
    for packet in packets:
        added += message.bits()
        packet.set_timestamp(packet.timestamp + added)


def _swapped(packets, message):
    for first, second in zip(packets[::2], packets[1::2], strict=False):
        if message.bits():
            first.time, second.time = second.time + 1e-5, first.time


def delayed(shift):
    def channel(packets, message):
        for packet in packets:
            packet.time += shift * message.bits()

    return channel


def spaced(shift):
    def channel(packets, message):
        added = 0
        for packet in packets:
            added += shift * (message.bits() - 0.5)
            packet.time += added

    return channel


def replaced(every=1, delay=0.0, kept=0):
    """Whole payloads but for `kept` bytes."""

    def channel(packets, message):
        for packet in packets[int(message.random.integers(every)) :: every]:
            packet.set_payload(packet.payload[:kept] + message.bytes(max(len(packet.payload) - kept, 0)))
            packet.time += delay

    return channel


def _in_events(packets, message):
    """Each takes the place of a voice packet."""
    for packet in paced(packets, 32):
        packet.put(1, bytes([101]))
        packet.set_payload(message.bytes(4))


# name: (the method that a finding should name, the only codec that it suits, the channel)
CHANNELS = {
    "padding, a bit a packet": ("padding", None, each(0, Packet.pad)),
    "padding, 1 byte": ("padding", None, each(1, Packet.pad)),
    "padding, 32 bytes": ("padding", None, each(32, Packet.pad)),
    "padding's length": ("padding", None, each(0, lambda packet, bit: packet.pad(bytes(1 + bit[0])))),
    "Opus padding": ("padding", "opus", each(4, _opus_padding)),
    "extension, a bit a packet": ("extension", None, each(0, lambda one, bit: one.extend(element(5, bit)))),
    "extension, 1 byte": ("extension", None, each(1, lambda one, some: one.extend(element(5, some)))),
    "extension, 16 bytes": ("extension", None, each(16, lambda one, some: one.extend(element(5, some)))),
    "extension, own profile": ("extension", None, each(4, lambda one, some: one.extend(some, 0x1234))),
    "csrc, 4 bytes": ("csrc", None, each(4, Packet.add_sources)),
    "csrc, a bit a packet": ("csrc", None, each(0, lambda one, bit: one.add_sources(b"abc" + bit))),
    "trailer, a bit a packet": (
        "trailer",
        None,
        each(0, lambda one, bit: one.set_payload(one.payload + bit)),
    ),
    "trailer, 1 byte": ("trailer", None, each(1, lambda one, some: one.set_payload(one.payload + some))),
    "trailer, 8 bytes": ("trailer", None, each(8, lambda one, some: one.set_payload(one.payload + some))),
    "after the datagram": ("trailer", None, each(4, lambda one, some: setattr(one, "trailer", some))),
    "surplus descriptors": (
        "trailer",
        "g729",
        each(2, lambda one, some: one.set_payload(one.payload + some)),
    ),
    "RTCP APP": ("rtcp", None, in_control(31, _app)),
    "RTCP report fields": ("rtcp", None, in_control(12, _report)),
    "RTCP note": ("rtcp", None, in_control(20, _note)),
    "DTMF events": ("dtmf", None, _in_events),
    "timestamp, lowest bit": (
        "timestamp",
        None,
        each(0, lambda one, bit: one.set_timestamp(one.timestamp & ~1 | bit[0])),
    ),
    "timestamp, lowest byte": ("timestamp", None, each(1, lambda one, some: one.put(7, some))),
    "timestamp, steps": ("timestamp", None, _in_steps),
    "marker": ("marker", None, each(0, lambda one, bit: one.set_marker(bit[0]))),
    "parity": ("parity", "g729", each(0, _parity)),
    "order": ("timing", None, _swapped),
    "1 in 100 late and replaced": ("late", None, replaced(100, delay=0.3)),
}


# Honest equipment. Each takes the packets and a random generator.


def _webrtc_extensions(packets, random):
    level, counter = 40.0, int(random.integers(2**16))
    for index, packet in enumerate(packets):
        level = np.clip(level + random.normal(0, 4), 15, 90)
        counter += int(random.integers(1, 6))
        clock = packet.time + 1234.5 + random.normal(0, 0.001)
        packet.extend(
            element(1, bytes([(level < 50) << 7 | int(level)]))
            + element(2, (int(clock * 2**18) % 2**24).to_bytes(3))
            + element(3, (counter % 2**16).to_bytes(2))
            + element(4, b"audio") * (index < 40)
            + element(7, int(clock * 2**32).to_bytes(8)) * (index % 50 == 0)
        )


def _steady_level(packets, random):
    for packet in packets:
        packet.extend(b"\x01\x01" + bytes([int(random.normal(60, 2))]), 0x1000)


def _vendor_extension(packets, random):
    for index, packet in enumerate(packets):
        milliseconds = int(1000 * packet.time + random.normal(5000, 0.5))
        packet.extend(struct.pack("<HBBI", index, 7, index // 90 % 2, milliseconds), 0x0167)


def _mixer(packets, random):
    people, speaking = [random.bytes(4) for _ in range(random.integers(2, 12))], []
    for packet in packets:
        if random.random() < 0.08:
            speaking = random.permutation(len(people))[: random.integers(4)]
        packet.add_sources(b"".join(people[one] for one in speaking))


def _padded_to_blocks(packets, random):
    fill = random.integers(2)
    for packet in packets:
        count = 16 - len(packet.content) % 16
        packet.pad(bytes([count * fill]) * (count - 1))


def _false_padding_flag(packets, random):
    for packet in packets:
        packet.insert(1, b"", 0x20)


def _silence_suppression(packets, random):
    """With comfort noise, marked talkspurts, and timestamps that resume anywhere."""
    kept, sequence, is_talking, slip = [], packets[0].sequence, True, 0
    for packet in packets:
        was_talking, is_talking = is_talking, is_talking ^ (random.random() < 0.04)
        slip += int(random.integers(40)) * (is_talking and not was_talking)
        packet.set_timestamp(packet.timestamp + slip)
        packet.set_marker(is_talking and not was_talking)
        if not is_talking:
            if not was_talking and random.random() > 0.15:
                continue
            packet.put(1, bytes([13]))
            packet.set_payload(
                random.normal([62, 20] + [127] * 9, [2, 8] + [20] * 9).clip(0, 254).astype("u1").tobytes()
            )
        packet.put(2, (sequence % 2**16).to_bytes(2))
        sequence += 1
        kept.append(packet)
    packets[:] = kept


def _key_presses(packets, random):
    for start in range(20, min(len(packets) - 10, 400), 12):
        key, timestamp = int(random.integers(12)), packets[start].timestamp
        for index, packet in enumerate(packets[start : start + 7]):
            packet.put(1, bytes([101 | (index == 0) << 7]))
            packet.set_timestamp(timestamp)
            packet.set_payload(struct.pack(">BBH", key, (index > 3) << 7 | 10, 160 * min(index + 1, 5)))


def _reports(packets, random):
    """With VoIP metrics (RFC 3611), a vendor's statistics and a goodbye."""
    ssrc, ntp = packets[0].content[8:12], 3.9e9 + random.random() * 1e6
    for index, packet in list(enumerate(packets))[50::60]:
        now, jitter = int((ntp + packet.time) * 2**32), int(random.gamma(2, 40))
        sender = struct.pack(">QIII", now, packet.timestamp, index, 160 * index)
        last = (now >> 16) - int(random.integers(2**18)) & 0xFFFFFFFF
        block = b"peer" + struct.pack(
            ">5I", jitter % 9 << 24 | index // 99, 0x10001 * index, jitter, last, random.integers(2**18)
        )
        metrics = (
            b"\x07\0\0\x08peer"
            + random.poisson(
                [
                    2,
                    1,
                    9,
                    1,
                    0,
                    40,
                    9,
                    90,
                    0,
                    60,
                    0,
                    50,
                    200,
                    180,
                    40,
                    16,
                    88,
                    127,
                    41,
                    40,
                    0,
                    0,
                    0,
                    40,
                    0,
                    80,
                    0,
                    200,
                ]
            )
            .clip(0, 255)
            .astype("u1")
            .tobytes()
        )
        statistics = b"VEND" + struct.pack(
            ">6I", index, 160 * index, jitter, index // 99, now >> 32, 1000 * index
        )
        compound = control(1, 200, sender + block, ssrc) + control(
            1, 202, b"\x01\x0ba@192.0.2.1\x06\x0fSoft Phone v1.2\0", ssrc
        )
        compound += control(
            0, 207, b"\x04\0\0\x02" + (now + int(random.integers(2**24))).to_bytes(8) + metrics, ssrc
        ) + control(0, 204, statistics, ssrc)
        packets.append(Packet(packet.time + 0.001, compound, is_control=True))
    packets.append(
        Packet(
            packet.time + 0.002,
            control(0, 201, b"", ssrc) + control(1, 203, b"\x14the user has hung up", ssrc),
            is_control=True,
        )
    )


def _wall_clock(resolution):
    def stamp(packets, random):
        for packet in packets:
            late = random.exponential(0.0003) + (random.random() < 0.02) * random.exponential(0.004)
            packet.time += late
            packet.set_timestamp(packet.timestamp + int(late * 8000) // resolution * resolution)

    return stamp


def _resampled(packets, random):
    for index, packet in enumerate(packets):
        packet.set_timestamp(packet.timestamp + int(index * 0.37))


def _ticking(tick):
    def wait(packets, random):
        drift, phase, noise = random.normal(1, 5e-5), random.random(), 10 ** random.uniform(-4.5, -2.7)
        for packet in packets:
            ticks = np.ceil((packet.time * drift + abs(random.normal(0, noise))) / tick + phase)
            packet.time = ticks * tick + random.exponential(5e-5)
        _keep_order(packets)

    return wait


def _keep_order(packets):
    for before, packet in itertools.pairwise(packets):
        packet.time = max(packet.time, before.time + 1e-5)


def _jittery(keeps_order):
    def shake(packets, random):
        scale, kind = 10 ** random.uniform(-3.3, -1.6), random.integers(4)
        draw = (random.normal, lambda: 3 * random.random(), random.exponential, lambda: random.pareto(3))[
            kind
        ]
        for packet in packets:
            packet.time += scale * draw()
        if keeps_order:
            _keep_order(packets)

    return shake


def _radio_retries(packets, random):
    for packet in packets:
        packet.time += 0.008 * (random.geometric(0.88) - 1) + random.normal(0, 0.0003)


def _lossy(packets, random):
    packets[:] = [packet for packet in packets if random.random() > 0.08]
    packets += [replace(packet, time=packet.time + 0.0002) for packet in packets if random.random() < 0.05]


def _marks_all(packets, random):
    for packet in packets:
        packet.set_marker(True)


def _keep_alives(packets, random):
    for packet in packets[30::40]:
        packet.put(1, bytes([126]))
        packet.set_payload(bytes(4))


HONEST = {
    "WebRTC's extensions": _webrtc_extensions,
    "an audio level in steady noise": _steady_level,
    "a vendor's extension": _vendor_extension,
    "a mixer": _mixer,
    "padding to blocks": _padded_to_blocks,
    "a false padding flag": _false_padding_flag,
    "silence suppression": _silence_suppression,
    "key presses": _key_presses,
    "reports": _reports,
    "timestamps from a wall clock": _wall_clock(1),
    "timestamps in milliseconds": _wall_clock(8),
    "resampled timestamps": _resampled,
    **{f"a timer of {1000 * tick:g} ms": _ticking(tick) for tick in (0.001, 0.004, 0.01, 0.015625, 0.04)},
    "jitter": _jittery(keeps_order=True),
    "jitter that reorders": _jittery(keeps_order=False),
    "radio retries": _radio_retries,
    "loss and copies": _lossy,
    "a marker on every packet": _marks_all,
    "keep-alives": _keep_alives,
}
