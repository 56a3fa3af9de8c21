"""From link frames to datagrams, segments and fragments, by peeling one header at a time."""

import numpy as np

from stegvox.capture.octets import Integers
from stegvox.capture.tunnels import peel_content
from stegvox.capture.walk import (
    ANY_IP,
    CONTENT,
    CUT,
    ESP,
    ETHERNET,
    FRAGMENT,
    GRE,
    IPV4,
    IPV6,
    JOINED_MESSAGE,
    JOINED_PACKET,
    LINK,
    LLC,
    MALFORMED,
    MPLS,
    PPP,
    PROTOCOL,
    SEGMENT,
    TCP,
    UDP,
    Peel,
    Peeled,
    Walk,
    find_item,
)
from stegvox.capture.wire import ENDPOINT_BYTES

_ERSPAN_2, _ERSPAN_3, _UNDER_MPLS = 0x88BE, 0x22EB, LINK + 0xFFFE
_LONGEST_LENGTH = 1500  # a smaller EtherType is an IEEE 802.3 length
_NFLOG_PAYLOAD = 9
_ESP_CHECK_BYTES = (12, 16, 24, 32)
_MAX_LAYERS = 40
ENCRYPTED_ESP = PROTOCOL + 256


def _typed(size: int, type_at: int) -> Peel:
    def peel(walk: Walk, rows: Integers, at: Integers) -> Peeled:
        ether_type = walk.octets.number(at + type_at, 2)
        return size, np.where(ether_type <= _LONGEST_LENGTH, LLC, ether_type)

    return peel


def _fixed(size: int, following: int) -> Peel:
    return lambda walk, rows, at: (size, following)


def _any_ip(walk: Walk, rows: Integers, at: Integers) -> Peeled:
    version = walk.octets.number(at) >> 4
    return 0, np.select([version == 4, version == 6], [IPV4, IPV6], MALFORMED)


def _llc(walk: Walk, rows: Integers, at: Integers) -> Peeled:
    """SNAP (RFC 1042, IEEE 802.1H). Other LLC frames, such as spanning tree's, end as EtherType 0."""
    is_snap = (walk.octets.number(at, 4) == 0xAAAA_0300) & np.isin(walk.octets.number(at + 4, 2), [0, 0xF8])
    return 8 * is_snap, walk.octets.number(at + 6, 2) * is_snap


def _nflog(walk: Walk, rows: Integers, at: Integers) -> Peeled:
    """Its attributes are in the byte order of the machine that wrote them, and their types are below 256."""
    number = walk.octets.number

    def size_of(item: Integers) -> Integers:
        return np.asarray((np.where(number(item + 2), number(item, 2, "<"), number(item, 2)) + 3) & ~3)

    found = find_item(
        at + 4,
        walk.captured_end[rows],
        lambda item: number(item + 2) + number(item + 3) == _NFLOG_PAYLOAD,
        size_of,
    )
    return np.where(found < 0, 0, found + 4 - at), np.where(found < 0, MALFORMED, ANY_IP)


def _ppp(walk: Walk, rows: Integers, at: Integers) -> Peeled:
    """RFC 1661, with or without the address and control bytes, and with a protocol of one byte or two."""
    size = 2 * (walk.octets.number(at, 2) == 0xFF03)
    size += 2 - (walk.octets.number(at + size) & 1)
    protocol = walk.octets.number(at + size - 1)
    return size, np.select([protocol == 0x21, protocol == 0x57], [ANY_IP, ANY_IP], 0)


def _under_mpls(walk: Walk, rows: Integers, at: Integers) -> Peeled:
    """No label says what follows: IP if its length fits, or else a pseudowire (RFC 4385, RFC 4448)."""
    number, room = walk.octets.number, walk.end[rows] - at
    version = number(at) >> 4
    length = np.where(version == 4, number(at + 2, 2), 40 + number(at + 4, 2))
    is_ip = ((version == 4) | (version == 6)) & (length <= room) & (length >= np.minimum(room, 64) - 46)
    is_ip &= (length >= room - 46) | (number(at + 12, 2) != IPV4)
    has_control_word = (version == 0) & ~np.isin(number(at + 12, 2), [IPV4, IPV6, 0x8100, 0x88A8])
    has_control_word |= (version == 0) & (number(at + 16, 4) >> 12 == IPV4 << 4 | 4)
    return 4 * has_control_word, np.where(is_ip, ANY_IP, ETHERNET)


def _ipv4(walk: Walk, rows: Integers, at: Integers) -> Peeled:
    number = walk.octets.number
    size, length = 4 * (number(at) & 15), number(at + 2, 2)
    walk.enter_ip(rows, at + 12, 4, np.where(length, at + length, walk.end[rows]))  # offloading leaves it 0
    is_fragment = number(at + 6, 2) & 0x3FFF > 0
    following = np.where(is_fragment, FRAGMENT, PROTOCOL + number(at + 9))
    return size * ~is_fragment, np.where(size < 20, MALFORMED, following)


def _ipv6(walk: Walk, rows: Integers, at: Integers) -> Peeled:
    length = walk.octets.number(at + 4, 2)
    walk.enter_ip(rows, at + 8, 16, np.where(length, at + 40 + length, walk.end[rows]))
    return 40, PROTOCOL + walk.octets.number(at + 6)


def _extension(unit: int) -> Peel:
    """An IPv6 extension header, or with a `unit` of 4 an authentication header (RFC 4302)."""
    return lambda walk, rows, at: (8 + unit * walk.octets.number(at + 1), PROTOCOL + walk.octets.number(at))


def _esp(walk: Walk, rows: Integers, at: Integers) -> Peeled:
    """Unencrypted, its trailer shows: padding that counts up, then a header that fits (RFC 5879)."""
    number, ends = walk.octets.number, walk.end[rows]
    following = np.full(len(rows), ENCRYPTED_ESP)
    for check_bytes in _ESP_CHECK_BYTES:
        trailer = np.maximum(ends - check_bytes - 2, at)
        padding, protocol = number(trailer), number(trailer + 1)
        room = trailer - padding - at - 8
        fits = np.select(
            [protocol == 17, protocol == 4, protocol == 41],
            [number(at + 12, 2) == room, number(at + 10, 2) == room, 40 + number(at + 12, 2) == room],
        ).astype(bool)
        fits &= (padding == 0) | (number(trailer - 1) == padding)
        following[fits] = PROTOCOL + protocol[fits]
        walk.ip_end[rows[fits]] = (trailer - padding)[fits]
    walk.wrappings[rows] += 1
    return 8, following


def _gre(walk: Walk, rows: Integers, at: Integers) -> Peeled:
    flags, following = walk.octets.number(at, 2), walk.octets.number(at + 2, 2)
    size = 4 + 4 * np.bitwise_count(flags & 0xB080).astype(
        np.int64
    )  # checksum, key, sequence, acknowledgement
    return size, np.where((following == _ERSPAN_2) & (flags & 0x1000 == 0), ETHERNET, following)  # ERSPAN I


def _udp(walk: Walk, rows: Integers, at: Integers) -> Peeled:
    length = walk.octets.number(at + 4, 2)
    walk.enter_ports(rows, at)
    walk.end[rows] = np.where(length >= 8, at + length, walk.end[rows])
    return 8, CONTENT


def _tcp(walk: Walk, rows: Integers, at: Integers) -> Peeled:
    walk.enter_ports(rows, at)
    return np.maximum(4 * (walk.octets.number(at + 12) >> 4), 20), SEGMENT


def _joined_packet(walk: Walk, rows: Integers, at: Integers) -> Peeled:
    """Two addresses and a protocol, then the joined fragments."""
    walk.enter_ip(rows, at, 16, walk.end[rows])
    return 33, PROTOCOL + walk.octets.number(at + 32)


def _joined_message(walk: Walk, rows: Integers, at: Integers) -> Peeled:
    """Two endpoints, then one message of a TCP stream."""
    walk.enter_ip(rows, at, 16, walk.end[rows])
    walk.hosts[rows, 1] = at + ENDPOINT_BYTES
    walk.ports[rows] = walk.hosts[rows] + 16
    return 2 * ENDPOINT_BYTES, CONTENT


_PEELS: dict[int, Peel] = {
    **dict.fromkeys([LINK + 1, ETHERNET], _typed(14, 12)),
    **dict.fromkeys([LINK + 0, LINK + 108], _fixed(4, ANY_IP)),  # loopback; its families differ by system
    **dict.fromkeys([ANY_IP, LINK + 12, LINK + 14, LINK + 228, LINK + 229], _any_ip),
    **dict.fromkeys([LINK + 9, LINK + 50, PPP], _ppp),
    LINK + 104: _typed(4, 2),  # Cisco HDLC
    LINK + 113: _typed(16, 14),  # Linux cooked
    LINK + 276: _typed(20, 0),  # Linux cooked, version 2
    LINK + 239: _nflog,
    LLC: _llc,
    **dict.fromkeys([0x8100, 0x88A8, 0x9100], _typed(4, 2)),  # VLAN and QinQ
    0x8926: _typed(6, 4),  # VN-Tag
    **dict.fromkeys([0x893F, 0x8909], _typed(8, 6)),  # E-Tag (IEEE 802.1BR); Cisco metadata
    0x88E7: _fixed(4, ETHERNET),  # provider backbone bridging
    0x8864: _fixed(6, PPP),  # PPPoE
    **dict.fromkeys(
        [MPLS, MPLS + 1, PROTOCOL + 137],
        lambda walk, rows, at: (4, np.where(walk.octets.number(at + 2) & 1, _UNDER_MPLS, MPLS)),
    ),
    _UNDER_MPLS: _under_mpls,
    _ERSPAN_2: _fixed(8, ETHERNET),
    _ERSPAN_3: lambda walk, rows, at: (12 + 8 * (walk.octets.number(at + 11) & 1), ETHERNET),
    IPV4: _ipv4,
    IPV6: _ipv6,
    **dict.fromkeys([PROTOCOL + 0, PROTOCOL + 43, PROTOCOL + 60], _extension(8)),
    **dict.fromkeys([PROTOCOL + 4, PROTOCOL + 41], _any_ip),
    PROTOCOL + 44: _fixed(0, FRAGMENT),
    PROTOCOL + 51: _extension(4),
    PROTOCOL + 97: _fixed(2, ETHERNET),  # EtherIP
    ESP: _esp,
    GRE: _gre,
    TCP: _tcp,
    UDP: _udp,
    CONTENT: peel_content,
    JOINED_PACKET: _joined_packet,
    JOINED_MESSAGE: _joined_message,
}


def distinct(numbers: Integers) -> set[int]:
    """Quicker than np.unique where, as here, neighbours are mostly alike."""
    return {*numbers[:1].tolist(), *numbers[1:][numbers[1:] != numbers[:-1]].tolist()}


def peel_all(walk: Walk) -> None:
    """Walk each packet to its innermost layer.

    ICMP is not peeled, so what its errors quote is never reached.
    """
    for _ in range(_MAX_LAYERS):
        if not (present := _PEELS.keys() & distinct(walk.layer)):
            return
        for layer, rows in [(layer, np.flatnonzero(walk.layer == layer)) for layer in present]:
            at = walk.at[rows]
            size, following = _PEELS[layer](walk, rows, at)
            walk.at[rows] = at = at + size
            walk.layer[rows] = np.where(at <= walk.captured_end[rows], following, CUT)
    walk.layer[np.isin(walk.layer, list(_PEELS))] = MALFORMED
