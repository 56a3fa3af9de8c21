"""From captured packets to datagrams, through any nesting of tunnels, fragments and TCP."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stegvox.capture import services
from stegvox.capture.census import CUT_SHORT, Census
from stegvox.capture.clock import Clock
from stegvox.capture.container import SECOND, Packets
from stegvox.capture.fragments import Arrival, Fragments, Joined
from stegvox.capture.layers import distinct, peel_all
from stegvox.capture.octets import Integers, Octets
from stegvox.capture.tcp import TcpStreams
from stegvox.capture.walk import (
    DATAGRAM,
    FRAGMENT,
    JOINED_MESSAGE,
    JOINED_PACKET,
    LINK,
    MALFORMED,
    SEGMENT,
    Walk,
)
from stegvox.capture.wire import ENDPOINT_BYTES
from stegvox.core.frames import Bytes, Mask

_MAX_JOININGS = 6  # of fragments or TCP, one inside another
_SYN = 2


class Datagrams(NamedTuple):
    """In order of arrival. Their contents are `starts` to `ends`, of which less may be captured.

    Attributes:
        numbers: of the captured packet that completed each, counted from 0.
        weights: how many captured packets each stands for.
        channels: (datagrams, 36) the source's and the destination's endpoint.
        offsets: of the content in its captured packet, or -1 where it was joined from several.
        trailers: the bytes between the end of the datagram and that of its IP packet.
        is_plain: whether it lies directly in UDP, in the packet's only IP header.
        is_segment: whether it is just a TCP segment of an unknown protocol, which may still hold SDP.
    """

    starts: Integers
    ends: Integers
    captured_ends: Integers
    numbers: Integers
    weights: Integers
    channels: Bytes
    offsets: Integers
    trailers: Integers
    is_plain: Mask
    is_segment: Mask


class Block(NamedTuple):
    """`times` and `clocks` have a row per datagram: seconds since 1970, and on the capture's `Clock`."""

    octets: Octets
    datagrams: Datagrams
    times: NDArray[np.float64]
    clocks: NDArray[np.float64]


class Unwrapper:
    """Counts in `census` each packet that does not end in a datagram.

    Attributes:
        sources: if set, it gets the packets that gave bytes to each joined datagram, by its number.
    """

    def __init__(self, census: Census) -> None:
        self.clock = Clock()
        self.sources: dict[int, set[int]] | None = None
        self._census, self._fragments, self._tcp = census, Fragments(census), TcpStreams(census)
        self._last_time = 0.0

    def unwrap(self, packets: Packets) -> Block:
        first, count = self._census.packets, len(packets.starts)
        self._census.packets += count
        ends = np.maximum(packets.starts + packets.lengths, packets.ends)
        walk = Walk(packets.octets, packets.starts.copy(), LINK + packets.link_types, packets.ends, ends)
        clocks, times = self.clock.read(packets.nanoseconds), packets.nanoseconds / SECOND
        self._last_time = times[-1] if count else self._last_time
        return self._block(walk, np.arange(count), np.ones(count, np.int64), first, times, clocks)

    def finish(self) -> Block:
        """What still waited for a missing piece."""
        joined = [(0, JOINED_MESSAGE, message) for message in self._tcp.flush()]
        last = self._census.packets - 1
        walk, rows, weights = self._walk_of(Octets(), joined, last)
        block = self._block(
            walk, rows, weights, last, np.array([self._last_time]), np.array([self.clock.now]), 1
        )
        self._fragments.expire(math.inf)
        self._tcp.expire(math.inf)
        return block

    def _block(
        self,
        walk: Walk,
        packets: Integers,
        weights: Integers,
        first: int,
        times: NDArray[np.float64],
        clocks: NDArray[np.float64],
        joinings: int = 0,
    ) -> Block:
        """`packets` says which packet of the block each row of `walk` came with."""
        parts = []
        while True:
            origins = walk.at.copy()
            peel_all(walk)
            if joinings == _MAX_JOININGS:
                walk.layer[(walk.layer == FRAGMENT) | (walk.layer == SEGMENT)] = MALFORMED
            for layer in distinct(walk.layer) - {DATAGRAM, FRAGMENT, SEGMENT}:
                services.count_layer(self._census, layer, int(weights[walk.layer == layer].sum()))
            joined, is_segment = self._join(walk, first, packets, clocks[packets], weights)
            rows = np.flatnonzero((walk.layer == DATAGRAM) | is_segment)
            starts, ends = walk.at[rows], np.maximum(walk.end[rows], walk.at[rows])
            parts.append(
                Datagrams(
                    starts,
                    ends,
                    np.minimum(walk.captured_end[rows], ends),
                    first + packets[rows],
                    weights[rows],
                    walk.channels(rows),
                    np.full(len(rows), -1) if joinings else starts - origins[rows],
                    np.maximum(walk.ip_end[rows] - ends, 0),
                    (walk.wrappings[rows] == 1) & (joinings == 0),
                    is_segment[rows],
                )
            )
            if not joined:
                break
            (walk, packets, weights), joinings = self._walk_of(walk.octets, joined, first), joinings + 1
        found = parts[0]
        if len(parts) > 1:
            order = np.argsort(np.concatenate([part.numbers for part in parts]), kind="stable")
            found = Datagrams(*(np.concatenate(columns)[order] for columns in zip(*parts, strict=True)))
        return Block(walk.octets, found, times[found.numbers - first], clocks[found.numbers - first])

    def _join(
        self, walk: Walk, first: int, packets: Integers, clocks: NDArray[np.float64], weights: Integers
    ) -> tuple[list[tuple[int, int, Joined]], Mask]:
        """What fragments and segments complete, with its packet and layer; and the segments left over."""
        joined: list[tuple[int, int, Joined]] = []
        is_segment, is_left_over = walk.layer == SEGMENT, np.zeros(len(walk.at), bool)
        is_empty = is_segment & (walk.end <= walk.at)
        self._census.explained["TCP without data"] += int(weights[is_empty].sum())
        rows = np.flatnonzero((walk.layer == FRAGMENT) | is_segment & ~is_empty)
        content, headers = walk.octets.content, walk.ports[rows, 0]
        sequences = walk.octets.number(headers + 4, 4) + (walk.octets.number(headers + 13) & _SYN > 0)
        columns = (
            walk.at,
            walk.end,
            walk.captured_end,
            walk.host_bytes,
            is_segment,
            packets,
            clocks,
            weights,
        )
        for row, channel, sequence, at, end, captured_end, host_bytes, is_tcp, packet, clock, weight in zip(
            rows.tolist(),
            walk.channels(rows).view(f"V{2 * ENDPOINT_BYTES}")[:, 0].tolist(),
            sequences.tolist(),
            *(column[rows].tolist() for column in columns),
            strict=True,
        ):
            arrival = Arrival(first + packet, clock, weight)
            if is_tcp and not self._tcp.follows(channel, content[at : min(at + 32, end)]):
                is_left_over[row] = True
            elif end > captured_end:
                self._census.unread[CUT_SHORT] += weight
            elif is_tcp:
                messages = self._tcp.add(channel, sequence % 2**32, content[at:end], arrival)
                joined += [(packet, JOINED_MESSAGE, message) for message in messages]
            else:
                hosts = channel[:16] + channel[ENDPOINT_BYTES:-2]
                is_ipv6 = host_bytes == 16
                if whole := self._fragments.add(hosts, content[at:end], is_ipv6, arrival):
                    joined.append((packet, JOINED_PACKET, whole))
        return joined, is_left_over

    def _walk_of(
        self, octets: Octets, joined: list[tuple[int, int, Joined]], first: int
    ) -> tuple[Walk, Integers, Integers]:
        """The joined content goes after the block's own, so that places found so far stay true."""
        if self.sources is not None:
            for packet, _, whole in joined:
                self.sources.setdefault(first + packet, set()).update(whole.numbers)
        columns = [(packet, layer, len(whole.content), whole.weight) for packet, layer, whole in joined]
        packets, layers, sizes, weights = np.array(columns, np.int64).reshape(-1, 4).T.copy()
        ends = len(octets.content) + np.cumsum(sizes)
        longer = Octets(octets.content, *(whole.content for *_, whole in joined))
        return Walk(longer, ends - sizes, layers, ends, ends.copy()), packets, weights
