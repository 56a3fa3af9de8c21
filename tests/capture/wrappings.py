"""Wrappings built from their specifications.

Each maps (time, IP packet) pairs to such pairs, so they nest.
"""

import ipaddress
import itertools
import struct

from tests.streams import builder as b

_hosts = itertools.count(1)


def _tunnel(port, wrap):
    def tunnel(packets, random):
        near, far = (f"203.0.113.{next(_hosts) % 200 + 1}", 50_000), ("203.0.113.250", port)
        return [(time, b.udp(wrap(packet), near, far)) for time, packet in packets]

    return tunnel


def _protocol(number, wrap):
    ends = ("203.0.113.1", 0), ("203.0.113.2", 0)
    return lambda packets, random: [(time, b.ip(wrap(packet), *ends, number)) for time, packet in packets]


def _gtp(packet):
    extensions = b"\0\0\0\xc0" + b"\1\0\7\x85" + b"\2\x10\1\0\0\0\0\0"
    return struct.pack(">BBHI", 0x34, 255, len(extensions + packet), 1) + extensions + packet


def _esp(packet):
    padding = bytes(range(1, 1 + -(len(packet) + 2) % 4))
    return (
        b"spi!seq!"
        + packet
        + padding
        + bytes([len(padding), 4 if packet[0] >> 4 == 4 else 41])
        + b"\xaa" * 12
    )


def fragments(packets, random):
    """Of an outer IPv4 or IPv6 packet, in any order."""
    out, is_ipv6 = [], random.random() < 0.5
    ends = (
        [(f"2001:db8:f::{next(_hosts):x}", 0), b.B6]
        if is_ipv6
        else [(f"198.18.0.{next(_hosts) % 250}", 0), b.B]
    )
    for identity, (time, packet) in enumerate(packets):
        size, inner = 8 * int(random.integers(3, 12)), 4 if packet[0] >> 4 == 4 else 41
        for at in random.permutation(range(0, len(packet), size)).tolist():
            piece, more = packet[at : at + size], at + size < len(packet)
            if is_ipv6:
                out.append((time, b.ip(struct.pack(">BxHI", inner, at | more, identity) + piece, *ends, 44)))
            else:
                whole = b.ip(piece, *ends, inner)
                out.append((time, whole[:4] + struct.pack(">HH", identity, more << 13 | at // 8) + whole[8:]))
    return out


OUTER = {
    "fragments": fragments,
    "geneve": _tunnel(6081, lambda p: bytes.fromhex("02006558 00002a00 01020301 00000000") + b.ethernet(p)),
    "vxlan": _tunnel(8472, lambda p: bytes.fromhex("88000005 00002a00") + b.ethernet(p)),
    "gtp": _tunnel(2152, _gtp),
    "tzsp": _tunnel(37_008, lambda p: bytes.fromhex("01000001 00 2902 0040 01") + b.ethernet(p)),
    "l2tp": _tunnel(1701, lambda p: struct.pack(">HHHH", 0x4002, 12 + len(p), 1, 1) + b"\xff\3\0\x21" + p),
    "vn-tag": _protocol(97, lambda p: b"\x30\0" + b.ethernet(p, b"\x89\x26\0\0\0\0")),
    "snap": _protocol(47, lambda p: b"\0\0\x65\x58" + b.ethernet(p, b"\0\x44\xaa\xaa\3\0\0\0")),
    "pseudowire": _protocol(47, lambda p: bytes.fromhex("00008847 00064140 00000000") + b.ethernet(p)),
    "esp": _protocol(50, _esp),
    "ah": _protocol(51, lambda p: bytes([4 if p[0] >> 4 == 4 else 41, 4]) + bytes(22) + p),
}


def segments(messages, random, source=b.A, destination=b.B):
    """One TCP stream of (time, bytes), cut at random places, with some segments sent twice or swapped."""
    out, sequence, held = [], 2**32 - 500, b""
    for index, (time, message) in enumerate(messages):
        held += message
        while held and (index == len(messages) - 1 or random.random() < 0.8):
            piece, held = held[: (size := int(random.integers(1, 200)))], held[size:]
            header = struct.pack(
                ">HHIIBBHI", source[1], destination[1], sequence % 2**32, 1, 0x50, 0x18, 999, 0
            )
            out += [(time, b.ip(header + piece, source, destination, 6))] * (
                2 if len(out) > 9 and random.random() < 0.1 else 1
            )
            sequence += len(piece)
            if len(out) > 12 and random.random() < 0.1:
                out[-2:] = (time, out[-1][1]), (time, out[-2][1])
    return out


def _channel_data(content):
    return struct.pack(">HH", 0x4001, len(content)) + content + bytes(-len(content) % 4)


def _indication(content):
    attributes = struct.pack(">HH8xHH", 0x12, 8, 0x13, len(content)) + content + bytes(-len(content) % 4)
    return struct.pack(">HHI12x", 0x17, len(attributes), 0x2112A442) + attributes


def hep(content, source=b.A, destination=b.B):
    values = {3: ipaddress.ip_address(source[0]).packed, 4: ipaddress.ip_address(destination[0]).packed}
    values |= {7: source[1].to_bytes(2), 8: destination[1].to_bytes(2), 1: b"\2", 2: b"\x11", 15: content}
    chunks = b"".join(struct.pack(">HHH", 0, kind, 6 + len(value)) + value for kind, value in values.items())
    return b"HEP3" + (6 + len(chunks)).to_bytes(2) + chunks


def _each(wrap):
    return lambda call, random: [(time, b.udp(wrap(content))) for time, content in call]


def _in_tcp(wrap):
    return lambda call, random: segments([(time, wrap(content)) for time, content in call], random)


# From (time, RTP packet) pairs.
INNER = {
    "udp": _each(bytes),
    "turn channel": _each(_channel_data),
    "turn indication": _each(_indication),
    "hep": _each(hep),
    "tcp": _in_tcp(lambda content: len(content).to_bytes(2) + content),
    "rtsp": _in_tcp(lambda content: b"$\0" + len(content).to_bytes(2) + content),
    "turn in tcp": _in_tcp(_channel_data),
    "hep in tcp": _in_tcp(hep),
}


def sip(line, call_id, media=None, rtpmaps="", to_tag=False, method="INVITE", caller="a"):
    body = (
        ""
        if media is None
        else f"v=0\r\no=- {media[1]} 1 IN IP4 {media[0]}\r\ns=-\r\nc=IN IP4 {media[0]}\r\nt=0 0\r\n"
    )
    body += "" if media is None else f"m=audio {media[1]} RTP/AVP 18 97\r\n{rtpmaps}"
    start = f"SIP/2.0 {line} Text" if isinstance(line, int) else f"{line} sip:b@example.com SIP/2.0"
    return (
        f"{start}\r\nFrom: <sip:{caller}@example.com>;tag=1\r\nTo: <sip:b@example.com>{';tag=2' * to_tag}\r\n"
        f"Call-ID: {call_id}\r\nCSeq: 1 {method if isinstance(line, int) else line}\r\n"
        f"Content-Length: {len(body)}\r\n\r\n{body}"
    ).encode()


def signalled(*messages):
    """From (time, SIP message) pairs to link frames."""
    return b.on_wire(messages, (b.A[0], 5060), (b.B[0], 5060))


def framed(packets):
    return [(time, b.ethernet(packet)) for time, packet in packets]
