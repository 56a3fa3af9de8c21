"""A block of packets on its way through their headers, and the names of the layers."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from stegvox.capture.octets import Integers, Octets
from stegvox.capture.wire import ENDPOINT_BYTES, IPV4_MAPPED, RAW_IP_LINK
from stegvox.core.frames import Bytes, Mask

# A layer is named by its EtherType, or by one of these bases plus its number in another register.
PROTOCOL, LINK, _OWN = 1 << 16, 2 << 16, 3 << 16
ETHERNET, IPV4, IPV6, MPLS, PPP = 0x6558, 0x0800, 0x86DD, 0x8847, 0x880B
ANY_IP, UDP, TCP, GRE, ESP = LINK + RAW_IP_LINK, PROTOCOL + 17, PROTOCOL + 6, PROTOCOL + 47, PROTOCOL + 50
# Still to be peeled: any datagram's content; an 802.2 header; what reassembly made.
CONTENT, LLC, JOINED_PACKET, JOINED_MESSAGE = range(_OWN, _OWN + 4)
# Where a walk ends.
DATAGRAM, SEGMENT, FRAGMENT, CUT, MALFORMED = range(_OWN + 4, _OWN + 9)
_MAX_ITEMS = 40


@dataclass
class Walk:
    """Each array has a row per packet.

    Attributes:
        at: where the header of its next `layer` starts.
        end: where the content ends by the innermost length so far. It may lie past `captured_end`.
        hosts, ports: (packets, 2) where the innermost source's and destination's stand.
        host_bytes: 4 or 16.
        ip_end: where the innermost IP packet ends.
        wrappings: how many IP headers and relays lie around the content.
    """

    octets: Octets
    at: Integers
    layer: Integers
    captured_end: Integers
    end: Integers

    def __post_init__(self) -> None:
        self.hosts, self.ports = np.zeros((2, len(self.at), 2), np.int64)
        self.host_bytes, self.ip_end, self.wrappings = np.zeros((3, len(self.at)), np.int64)

    def enter_ip(self, rows: Integers, source_at: Integers, host_bytes: int, end: Integers) -> None:
        self.hosts[rows, 0], self.hosts[rows, 1] = source_at, source_at + host_bytes
        self.host_bytes[rows], self.end[rows], self.ip_end[rows] = host_bytes, end, end
        self.wrappings[rows] += 1

    def enter_ports(self, rows: Integers, at: Integers) -> None:
        self.ports[rows, 0], self.ports[rows, 1] = at, at + 2

    def channels(self, rows: Integers) -> Bytes:
        """(rows, 36): the source's and the destination's endpoint."""
        ends: Bytes = np.empty((len(rows), 2, ENDPOINT_BYTES), np.uint8)
        hosts, ports = self.hosts.take(rows, axis=0), self.ports.take(rows, axis=0)
        ends[...] = np.frombuffer(IPV4_MAPPED + bytes(6), np.uint8)
        ends[..., 12:16].view("V4")[..., 0] = self.octets.gather(hosts, "V4")
        ends[..., 16:].view("V2")[..., 0] = self.octets.gather(ports, "V2")
        if len(long := np.flatnonzero(self.host_bytes[rows] == 16)):
            ends[long, :, :16] = self.octets.gather(hosts[long], "V16").view(np.uint8).reshape(-1, 2, 16)
        return ends.reshape(len(rows), 2 * ENDPOINT_BYTES)


# Given some rows of a walk and where their header starts, return its size and the layer after it.
Peeled = tuple[Integers | int, Integers | int]
Peel = Callable[[Walk, Integers, Integers], Peeled]


def find_item(
    at: Integers,
    end: Integers,
    is_wanted: Callable[[Integers], Mask],
    size_of: Callable[[Integers], Integers],
) -> Integers:
    """Where the wanted one starts among items that each give their own size, or else -1."""
    found, rows, at = np.full(len(at), -1), np.arange(len(at)), at.copy()
    for _ in range(_MAX_ITEMS):
        if not len(rows := rows[at[rows] < end[rows]]):
            break
        wanted = is_wanted(at[rows])
        found[rows[wanted]] = at[rows[wanted]]
        rows = rows[~wanted]
        at[rows] += np.maximum(size_of(at[rows]), 1)
    return found
