"""Captures built from the specifications, with no code from the product."""

import ipaddress
import struct

import numpy as np

A, B = ("192.0.2.10", 20_000), ("198.51.100.7", 30_000)
A6, B6 = ("2001:db8::a", 20_000), ("2001:db8::b", 30_000)
MACS = bytes.fromhex("00005e005302 00005e005301")


def frames(count, seed=0):
    """Random 10-byte frames whose pitch parity is right (G.729, 3.7.2)."""
    bits = np.random.default_rng(seed).integers(2, size=(count, 80), dtype=np.uint8)
    bits[:, 26] = 1 - bits[:, 18:24].sum(axis=1) % 2
    return [row.tobytes() for row in np.packbits(bits, axis=1)]


def rtp(sequence, timestamp, payload, kind=18, ssrc=0x1234, csrcs=0, extension=b"", padding=0):
    first = 0x80 | bool(padding) << 5 | bool(extension) << 4 | csrcs
    header = struct.pack(">BBHII", first, kind, sequence % 2**16, timestamp % 2**32, ssrc) + b"csrc" * csrcs
    if extension:
        header += struct.pack(">HH", 0xABCD, len(extension) // 4) + extension
    return header + payload + (bytes(padding - 1) + bytes([padding]) if padding else b"")


def call(speech, per_packet=2, sequence=100, timestamp=8000, start=0.0, tag=b"", **options):
    """(time, RTP packet) pairs that carry these frames without a pause."""
    return [
        (
            start + at / 100,
            rtp(
                sequence + index, timestamp + 80 * at, b"".join(speech[at : at + per_packet]) + tag, **options
            ),
        )
        for index, at in enumerate(range(0, len(speech), per_packet))
    ]


def ip(content, source=A, destination=B, protocol=17):
    source, destination = (ipaddress.ip_address(end[0]).packed for end in (source, destination))
    if len(source) == 16:
        return struct.pack(">IHBB", 6 << 28, len(content), protocol, 64) + source + destination + content
    return (
        struct.pack(">BBHIBBH", 0x45, 0, 20 + len(content), 0, 64, protocol, 0)
        + source
        + destination
        + content
    )


def udp_header(content, source=A, destination=B):
    return struct.pack(">HHHH", source[1], destination[1], 8 + len(content), 0xFFFF)


def udp(content, source=A, destination=B):
    return ip(udp_header(content, source, destination) + content, source, destination)


def ether_type(packet):
    return b"\x86\xdd" if packet[0] >> 4 == 6 else b"\x08\x00"


def ethernet(packet, tags=b""):
    return (MACS + tags + ether_type(packet) + packet).ljust(60, b"\0")


def _cooked(kind, rest):
    return struct.pack(">HHH8s", 0, 1, 6, MACS[:6]) + kind + rest


def _cooked2(kind, rest):
    return kind + struct.pack(">HIHBB8s", 0, 2, 1, 0, 6, MACS[:6]) + rest


def _pppoe(packet):
    protocol = 0x57 if packet[0] >> 4 == 6 else 0x21
    return MACS + struct.pack(">HHHHH", 0x8864, 0x1100, 1, len(packet) + 2, protocol) + packet


def _tunnel(content, port=None):
    near, far = ("203.0.113.1", 50_000), ("203.0.113.2", port)
    return ethernet(udp(content, near, far) if port else ip(content, near, far, protocol=47))


# name: (link type, how an IP packet is wrapped)
LINKS = {
    "ethernet": (1, ethernet),
    "vlan": (1, lambda p: ethernet(p, b"\x81\x00\x00\x07")),
    "qinq": (1, lambda p: ethernet(p, b"\x88\xa8\x00\x09\x81\x00\x00\x07")),
    "cooked": (113, lambda p: _cooked(ether_type(p), p)),
    "cooked-vlan": (113, lambda p: _cooked(b"\x81\x00", b"\x00\x07" + ether_type(p) + p)),
    "cooked2": (276, lambda p: _cooked2(ether_type(p), p)),
    "cooked2-vlan": (276, lambda p: _cooked2(b"\x81\x00", b"\x00\x07" + ether_type(p) + p)),
    "raw": (101, lambda p: p),
    "null": (0, lambda p: struct.pack("<I", 30 if p[0] >> 4 == 6 else 2) + p),
    "loop": (108, lambda p: struct.pack(">I", 24 if p[0] >> 4 == 6 else 2) + p),
    "pppoe": (1, _pppoe),
    "mpls": (1, lambda p: MACS + bytes.fromhex("8847 00064040 00065140") + p),
    "gre": (1, lambda p: _tunnel(b"\x20\x00" + ether_type(p) + b"key!" + p)),
    "erspan": (1, lambda p: _tunnel(bytes.fromhex("100088be 00000001 10000001 00000000") + ethernet(p))),
    "vxlan": (1, lambda p: _tunnel(bytes.fromhex("08000000 00002a00") + ethernet(p), 4789)),
    "gtp": (1, lambda p: _tunnel(struct.pack(">BBHI", 0x30, 255, len(p), 7) + p, 2152)),
}
EPOCH = 1_700_000_000


def pcap(packets, link=1, order="<", nanoseconds=False, snap=65_535):
    """From (time, link frame) pairs."""
    magic, ticks = (0xA1B23C4D, 10**9) if nanoseconds else (0xA1B2C3D4, 10**6)
    parts = [struct.pack(order + "IHHiIII", magic, 2, 4, 0, 0, snap, link)]
    for time, packet in packets:
        seconds, fraction = divmod(round(time * ticks), ticks)
        parts += [
            struct.pack(order + "IIII", EPOCH + seconds, fraction, len(packet[:snap]), len(packet)),
            packet[:snap],
        ]
    return b"".join(parts)


def block(kind, body, order="<"):
    body += bytes(-len(body) % 4)
    size = struct.pack(order + "I", len(body) + 12)
    return struct.pack(order + "I", kind) + size + body + size


def pcapng(packets, links=(1,), order="<", digits=6, kind=6):
    """From (time, link frame) pairs. Interfaces take turns."""
    parts = [block(0x0A0D0D0A, struct.pack(order + "IHHq", 0x1A2B3C4D, 1, 0, -1), order)]
    for link in links:
        parts.append(block(1, struct.pack(order + "HHIHHB3xI", link, 0, 0, 9, 1, digits, 0), order))
    for index, (time, packet) in enumerate(packets):
        high, low = divmod(EPOCH * 10**digits + round(time * 10**digits), 2**32)
        stamp = struct.pack(order + "IIII", high, low, len(packet), len(packet))
        header = {
            6: struct.pack(order + "I", index % len(links)) + stamp,
            2: struct.pack(order + "HH", index % len(links), 0) + stamp,
            3: stamp[-4:],
        }[kind]
        parts.append(block(kind, header + packet, order))
    return b"".join(parts)


def on_wire(packets, source=A, destination=B):
    return [(time, ethernet(udp(content, source, destination))) for time, content in packets]


def invite(media, rtpmaps, profile="RTP/AVP", call_id="one@example.com", time=0.0):
    """A SIP message that announces `media` as the place to send to."""
    body = "v=0\r\no=- 1 1 IN IP4 192.0.2.1\r\ns=-\r\n"
    body += f"c=IN IP{6 if ':' in media[0] else 4} {media[0]}\r\nt=0 0\r\n"
    body += f"m=audio {media[1]} {profile} {' '.join(map(str, rtpmaps))}\r\n"
    body += "".join(f"a=rtpmap:{kind} {name}/8000\r\n" for kind, name in rtpmaps.items())
    message = (
        "INVITE sip:b@example.com SIP/2.0\r\nFrom: <sip:a@example.com>;tag=1\r\nt: <sip:b@example.com>\r\n"
        f"Call-ID: {call_id}\r\nCSeq: 1 INVITE\r\nContent-Type: application/sdp\r\n"
        f"Content-Length: {len(body)}\r\n\r\n{body}"
    )
    return on_wire([(time, message.encode())], (B[0], 5060), (A[0], 5060))


def serial(payloads):
    """The ITU serial format, from 10, 2 or 0 bytes a frame."""
    words = []
    for payload in payloads:
        bits = np.unpackbits(np.frombuffer(payload, np.uint8))
        words += [0x6B21, len(bits), *np.where(bits, 0x81, 0x7F)]
    return np.array(words, "<u2").tobytes()


def wav(content, tag=0x0133, channels=1, size=None):
    description = struct.pack("<HHIIHHH", tag, channels, 8000, 1000 * channels, 10 * channels, 1, 0)
    chunks = b"fmt \x12\0\0\0" + description + b"LIST\x05\0\0\0INFOx\0"
    chunks += b"data" + struct.pack("<I", len(content) if size is None else size) + content
    return b"RIFF" + struct.pack("<I", 4 + len(chunks)) + b"WAVE" + chunks
