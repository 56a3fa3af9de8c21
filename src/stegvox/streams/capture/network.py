"""From link frames to UDP datagrams, by peeling one header at a time."""

import ipaddress
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stegvox.core.frames import Bytes
from stegvox.streams.capture.container import Packets
from stegvox.streams.capture.octets import Integers, Octets

# A layer is named by its EtherType, or by one of these bases plus its number in another register.
_PROTOCOL, _LINK = 1 << 16, 2 << 16
_ETHERNET, _IPV4, _IPV6, _ERSPAN_2, _ERSPAN_3 = 0x6558, 0x0800, 0x86DD, 0x88BE, 0x22EB
_MPLS, _ANY_IP, _UDP = 0x8847, _LINK + 101, _PROTOCOL + 17
_FOUND, _DROPPED = -1, -2
_VXLAN_PORT, _GTP_PORT = 4789, 2152
_MAX_LAYERS = 24
_IPV4_MAPPED = bytes(10) + b"\xff\xff"

# Given where a header starts, return its size and the layer after it.
Peel = Callable[[Octets, Integers], tuple[Integers | int, Integers | int]]


class Datagrams(NamedTuple):
    """The UDP datagrams of a block. Their payloads are `starts` to `ends`, of which less may be captured."""

    packets: Integers  # indices into the block
    ip_starts: Integers
    udp_starts: Integers
    starts: Integers
    ends: Integers


def _typed(size: int, type_at: int) -> Peel:
    return lambda octets, at: (size, octets.number(at + type_at, 2))


def _fixed(size: int, following: int) -> Peel:
    return lambda octets, at: (size, following)


def _any_ip(octets: Octets, at: Integers) -> tuple[int, Integers]:
    version = octets.number(at) >> 4
    return 0, np.select([version == 4, version == 6], [_IPV4, _IPV6], _DROPPED)


def _ipv4(octets: Octets, at: Integers) -> tuple[Integers, Integers]:
    size = 4 * (octets.number(at) & 15)
    readable = (size >= 20) & (octets.number(at + 6, 2) & 0x1FFF == 0)  # a later fragment has no UDP header
    return size, np.where(readable, _PROTOCOL + octets.number(at + 9), _DROPPED)


def _ipv6_options(octets: Octets, at: Integers) -> tuple[Integers, Integers]:
    return 8 + 8 * octets.number(at + 1), _PROTOCOL + octets.number(at)


def _ipv6_fragment(octets: Octets, at: Integers) -> tuple[int, Integers]:
    return 8, np.where(octets.number(at + 2, 2) >> 3 == 0, _PROTOCOL + octets.number(at), _DROPPED)


def _gre(octets: Octets, at: Integers) -> tuple[Integers, Integers]:
    flags, following = octets.number(at), octets.number(at + 2, 2)
    size = 4 + 4 * np.bitwise_count(flags & 0xB0).astype(np.int64)  # checksum, key, sequence number
    return size, np.where((following == _ERSPAN_2) & (flags & 0x10 == 0), _ETHERNET, following)  # ERSPAN I


def _udp(octets: Octets, at: Integers) -> tuple[Integers, Integers]:
    port, first = octets.number(at + 2, 2), octets.number(at + 8, 2)
    size, following = np.zeros_like(at), np.full_like(at, _FOUND)
    vxlan = (port == _VXLAN_PORT) & (first >> 8 == 0x08)
    size[vxlan], following[vxlan] = 16, _ETHERNET
    if (gtp := (port == _GTP_PORT) & (first & 0xF8FF == 0x30FF)).any():
        flags = first[gtp] >> 8
        extension = 4 * octets.number(at[gtp] + 20) * (flags >> 2 & 1)
        size[gtp], following[gtp] = 16 + 4 * (flags & 7 > 0) + extension, _ANY_IP
    return size, following


_PEELS: dict[int, Peel] = {
    **dict.fromkeys([_LINK + 1, _ETHERNET], _typed(14, 12)),
    **dict.fromkeys([_LINK + 0, _LINK + 108], _fixed(4, _ANY_IP)),  # loopback; its families differ by system
    **dict.fromkeys([_ANY_IP, _LINK + 12, _LINK + 14, _LINK + 228, _LINK + 229], _any_ip),
    _LINK + 113: _typed(16, 14),  # Linux cooked
    _LINK + 276: _typed(20, 0),  # Linux cooked, version 2
    **dict.fromkeys([0x8100, 0x88A8, 0x9100], _typed(4, 2)),  # VLAN and QinQ
    0x8864: _fixed(8, _ANY_IP),  # PPPoE
    _MPLS: lambda octets, at: (4, np.where(octets.number(at + 2) & 1, _ANY_IP, _MPLS)),
    _ERSPAN_2: _fixed(8, _ETHERNET),
    _ERSPAN_3: lambda octets, at: (12 + 8 * (octets.number(at + 11) & 1), _ETHERNET),
    _IPV4: _ipv4,
    _IPV6: lambda octets, at: (40, _PROTOCOL + octets.number(at + 6)),
    **dict.fromkeys([_PROTOCOL + 0, _PROTOCOL + 43, _PROTOCOL + 60], _ipv6_options),
    **dict.fromkeys([_PROTOCOL + 4, _PROTOCOL + 41], _any_ip),
    _PROTOCOL + 44: _ipv6_fragment,
    _PROTOCOL + 47: _gre,
    _UDP: _udp,
}


def _distinct(numbers: Integers) -> set[int]:
    """Quicker than np.unique where, as here, neighbours are mostly alike."""
    return {int(numbers[0]), *numbers[1:][numbers[1:] != numbers[:-1]].tolist()}


def unknown_link_types(packets: Packets) -> set[int]:
    return {link for link in _distinct(packets.link_types) if _LINK + link not in _PEELS}


def find_datagrams(packets: Packets) -> Datagrams:
    """Find the UDP datagrams. ICMP is not peeled, so those quoted in its errors are never reached."""
    octets, at, layers = packets.octets, packets.starts.copy(), _LINK + packets.link_types
    ip_starts = np.zeros_like(at)
    for _ in range(_MAX_LAYERS):
        present = _PEELS.keys() & _distinct(layers)
        for layer, chosen in [(layer, np.flatnonzero(layers == layer)) for layer in present]:
            starts = at[chosen]
            if layer in (_IPV4, _IPV6):
                ip_starts[chosen] = starts
            size, following = _PEELS[layer](octets, starts)
            at[chosen] = starts = starts + size
            layers[chosen] = np.where(starts <= packets.ends[chosen], following, _DROPPED)
        if not present:
            break
    found = np.flatnonzero(layers == _FOUND)
    at = at[found]
    starts, ends = at + 8, at + octets.number(at + 4, 2)
    channel = octets.number(starts, 4)
    relayed = (channel >> 28 == 4) & ((ends - starts - 4 - (channel & 0xFFFF)) >> 2 == 0)  # TURN ChannelData
    starts = starts + 4 * relayed
    return Datagrams(
        found, ip_starts[found], at, starts, np.where(relayed, starts + (channel & 0xFFFF), ends)
    )


def addresses(octets: Octets, ip_starts: Integers) -> NDArray[np.uint8]:
    """Each packet's source and destination as (packets, 32) bytes, with IPv4 mapped into IPv6."""
    pairs: Bytes = np.empty((len(ip_starts), 2, 16), np.uint8)
    pairs[:, :, :12] = np.frombuffer(_IPV4_MAPPED, np.uint8)
    pairs[:, :, 12:] = octets.gather(ip_starts + 12, "V8").view(np.uint8).reshape(-1, 2, 4)
    ipv6 = np.flatnonzero(octets.number(ip_starts) >> 4 == 6)
    pairs[ipv6] = octets.gather(ip_starts[ipv6] + 8, "V32").view(np.uint8).reshape(-1, 2, 16)
    return pairs.reshape(-1, 32)


def endpoint(address: bytes | str, port: int) -> str:
    """Spell an address and port in one way. Raises ValueError for a host name."""
    host = ipaddress.ip_address(address)
    if isinstance(host, ipaddress.IPv6Address):
        return f"{host.ipv4_mapped}:{port}" if host.ipv4_mapped else f"[{host}]:{port}"
    return f"{host}:{port}"
