"""Tunnels and relays inside UDP. Each is known by its content: a port alone never hides a call."""

from collections.abc import Callable

import numpy as np

from stegvox.capture.octets import Integers
from stegvox.capture.walk import (
    ANY_IP,
    CONTENT,
    DATAGRAM,
    ESP,
    ETHERNET,
    GRE,
    IPV4,
    IPV6,
    MPLS,
    PPP,
    Peeled,
    Walk,
    find_item,
)
from stegvox.core.frames import Mask

STUN_COOKIE = 0x2112A442
_VXLAN_PORTS, _GENEVE_PORT, _L2TP_PORT, _ESP_PORT = [4789, 4790, 8472], 6081, 1701, 4500
_BARE_PORTS = {4754: GRE, 6635: MPLS}  # RFC 8086, RFC 7510
_INNER_TYPES = [IPV4, IPV6, 0x0806, 0x8100, 0x88A8]
_STUN_DATA = 0x0013
_HEP_HOSTS, _HEP_PORTS, _HEP_PAYLOAD = {4: (3, 4), 16: (5, 6)}, (7, 8), 15

# Given some rows and where their content starts: which are this tunnel's, its header's size and the next
# layer.
Found = tuple[Mask, Integers | int, Integers | int]
Tunnel = Callable[[Walk, Integers, Integers], Found]


def peel_content(walk: Walk, rows: Integers, at: Integers) -> Peeled:
    size, following = np.zeros_like(at), np.full_like(at, DATAGRAM)
    first = walk.octets.number(at)
    unsure = np.flatnonzero((first >> 6 != 2) | (first & 8 > 0))  # all but RTP's usual first bytes
    for tunnel in _TUNNELS:
        if not len(unsure):
            break
        found, header, inner = tunnel(walk, rows[unsure], at[unsure])
        size[unsure], following[unsure] = header * found, np.where(found, inner, DATAGRAM)
        walk.wrappings[rows[unsure]] += found
        unsure = unsure[~found]
    return size, following


def _has_port(walk: Walk, rows: Integers, *ports: int) -> Mask:
    return np.isin(walk.octets.number(walk.ports[rows], 2), ports).any(axis=1)  # type: ignore[return-value]


def _vxlan(walk: Walk, rows: Integers, at: Integers) -> Found:
    """RFC 7348, with the group policy and generic protocol extensions."""
    word, on_port = walk.octets.number(at, 4), _has_port(walk, rows, *_VXLAN_PORTS)
    holds_ip = on_port & ((word == 0x0C00_0001) | (word == 0x0C00_0002))
    holds_frame = np.isin(walk.octets.number(at + 20, 2), _INNER_TYPES) & (walk.octets.number(at + 7) == 0)
    holds_frame &= (word == 0x0800_0000) | on_port & (word >> 24 & 0x7B == 0x08)
    return holds_ip | holds_frame, 8, np.where(holds_ip, ANY_IP, ETHERNET)


def _geneve(walk: Walk, rows: Integers, at: Integers) -> Found:
    """RFC 8926."""
    first, inner = walk.octets.number(at), walk.octets.number(at + 2, 2)
    found = (first >> 6 == 0) & (walk.octets.number(at + 1) & 0x3F == 0) & (walk.octets.number(at + 7) == 0)
    found &= (inner == ETHERNET) | np.isin(inner, [IPV4, IPV6]) & _has_port(walk, rows, _GENEVE_PORT)
    return found, 8 + 4 * first, inner


def _gtp(walk: Walk, rows: Integers, at: Integers) -> Found:
    """A G-PDU of GTP-U (3GPP TS 29.281, 5.1 and 5.2). Each extension ends with the type of the next."""
    number = walk.octets.number
    flags = number(at)
    found = (number(at, 2) & 0xF8FF == 0x30FF) & (at + 8 + number(at + 2, 2) == walk.end[rows])
    size, extended = 8 + 4 * (flags & 7 > 0), np.flatnonzero(found & (flags & 4 > 0))
    last = find_item(
        at[extended] + 11,
        walk.end[rows[extended]],
        lambda item: number(item) == 0,
        lambda item: 4 * number(item + 1),
    )
    size[extended], found[extended] = last + 1 - at[extended], last >= 0
    return found, size, ANY_IP


def _tzsp(walk: Walk, rows: Integers, at: Integers) -> Found:
    """Version 1 with an Ethernet frame. Tag 0 is padding, and tag 1 ends the list."""
    number = walk.octets.number
    ends = walk.end[rows] * (number(at, 4) & ~0x1_0000 == 0x0100_0001)
    last = find_item(
        at + 4, ends, lambda tag: number(tag) == 1, lambda tag: np.where(number(tag), 2 + number(tag + 1), 1)
    )
    return last >= 0, last + 1 - at, ETHERNET


def _turn_channel(walk: Walk, rows: Integers, at: Integers) -> Found:
    """ChannelData, with the channel numbers of RFC 5766."""
    end = at + 4 + walk.octets.number(at + 2, 2)
    found = (walk.octets.number(at) >> 6 == 1) & ((walk.end[rows] - end) >> 2 == 0)
    walk.end[rows[found]] = walk.ip_end[rows[found]] = end[found]
    return found, 4, CONTENT


def _turn_indication(walk: Walk, rows: Integers, at: Integers) -> Found:
    """The DATA attribute of a Send or Data indication (RFC 8656, 11)."""
    number = walk.octets.number
    ends = walk.end[rows] * ((number(at, 2) | 1 == 0x0017) & (number(at + 4, 4) == STUN_COOKIE))
    data = find_item(
        at + 20, ends, lambda item: number(item, 2) == _STUN_DATA, lambda item: (number(item + 2, 2) + 7) & ~3
    )
    found = data >= 0
    walk.end[rows[found]] = walk.ip_end[rows[found]] = data[found] + 4 + number(data[found] + 2, 2)
    return found, data + 4 - at, CONTENT


def _hep(walk: Walk, rows: Integers, at: Integers) -> Found:
    """HEP 3: chunks of a vendor, a type and a length hold the original addresses, ports and payload."""
    number = walk.octets.number
    ends = walk.end[rows] * (number(at, 4) == int.from_bytes(b"HEP3"))

    def value_of(kind: int) -> Integers:
        chunk = find_item(
            at + 6, ends, lambda item: number(item, 4) == kind, lambda item: number(item + 4, 2)
        )
        return np.where(chunk < 0, -1, chunk + 6)

    payload = value_of(_HEP_PAYLOAD)
    if (found := payload >= 0).any():
        for host_bytes, kinds in _HEP_HOSTS.items():
            hosts = np.stack([*map(value_of, kinds)], axis=1)
            named = found & (hosts >= 0).all(axis=1)
            walk.hosts[rows[named]], walk.host_bytes[rows[named]] = hosts[named], host_bytes
        ports = np.stack([*map(value_of, _HEP_PORTS)], axis=1)
        named = found & (ports >= 0).all(axis=1)
        walk.ports[rows[named]] = ports[named]
        walk.end[rows[found]] = walk.ip_end[rows[found]] = payload[found] - 6 + number(payload[found] - 2, 2)
    return found, payload - at, CONTENT


def _l2tp(walk: Walk, rows: Integers, at: Integers) -> Found:
    """A data message of version 2 (RFC 2661, 3.1), with its optional length, sequence numbers and offset."""
    flags = walk.octets.number(at, 2)
    size = 6 + 2 * (flags >> 14 & 1) + 4 * (flags >> 11 & 1)
    size += (flags >> 9 & 1) * (2 + walk.octets.number(at + size, 2))
    return _has_port(walk, rows, _L2TP_PORT) & (flags & 0x800F == 2), size, PPP


def _by_port(walk: Walk, rows: Integers, at: Integers) -> Found:
    """Those that have no header of their own. On ESP's port, four zeros start IKE (RFC 3948)."""
    port, following = walk.octets.number(walk.ports[rows, 1], 2), np.zeros_like(at)
    for known, layer in _BARE_PORTS.items():
        following[port == known] = layer
    is_esp = _has_port(walk, rows, _ESP_PORT) & (walk.octets.number(at, 4) > 0) & (walk.end[rows] - at > 8)
    following[is_esp] = ESP
    return (following > 0) & (walk.octets.number(at) >> 6 != 2), 0, following


_TUNNELS: list[Tunnel] = [
    _vxlan,
    _gtp,
    _turn_channel,
    _turn_indication,
    _geneve,
    _tzsp,
    _hep,
    _l2tp,
    _by_port,
]
