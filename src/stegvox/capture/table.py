"""The flow table: blocks of packets go in, and flows come out as they end.

What a flow holds depends only on the packets, never on how they were divided into blocks or files.
"""

import heapq
import itertools
import math
from collections import OrderedDict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stegvox.capture import rtp, services
from stegvox.capture.bystanders import sort_out
from stegvox.capture.census import Census
from stegvox.capture.container import Packets
from stegvox.capture.datagrams import Block, Unwrapper
from stegvox.capture.flow import Flow, Part
from stegvox.capture.octets import Integers, Table
from stegvox.capture.open_stream import BRIEF_SECONDS, OpenStream, group_successors, to_flow
from stegvox.capture.signalling import Signalling
from stegvox.capture.spool import Pieces, Spool
from stegvox.capture.wire import ENDPOINT_BYTES

MAX_OPEN = 100_000
_IDLE_SECONDS = 30
_PREVIEW_SECONDS, _PREVIEW_INTERVAL = 10, 60
_MAX_PLAIN_CONTROL_BYTES = 256
_KEY_BYTES = 2 * ENDPOINT_BYTES + 4


@dataclass(frozen=True)
class Limits:
    """When a stream has ended, and when a part of it is handed over. By default, those of a sensor."""

    idle_seconds: float = _IDLE_SECONDS
    part_seconds: float = 600
    part_bytes: int = 16_000_000  # with each packet's row, for a capture whose clock stands still
    in_order: bool = False  # whether all flows wait for the end, to come in order of appearance


class _Burst(NamedTuple):
    """Rows `start` to `stop` of a sorted block: one stream's packets without a long pause, or one of RTCP."""

    number: int
    start: int
    stop: int
    key: bytes


class _Sorted(NamedTuple):
    """A block's packets by stream. `weights` and `sizes` are running sums that start with 0."""

    packets: Table
    numbers: Integers
    clocks: NDArray[np.float64]
    weights: Integers
    sizes: Integers
    serials: Integers


class FlowTable:
    """Every packet is counted in `census`, except those of the flows that it gives."""

    def __init__(self, census: Census, limits: Limits) -> None:
        self.unwrapper = Unwrapper(census)
        self._census, self._limits, self._spool = census, limits, Spool()
        self._signalling, self._serials = Signalling(census), itertools.count()
        self._open: dict[bytes, OpenStream] = {}
        self._latest: dict[bytes, OpenStream] = {}  # by channel, and by hosts and SSRC
        self._ended: list[OpenStream] = []
        self._released: list[list[OpenStream]] = []
        self._handshakes = OrderedDict[bytes, int]()  # the first one's packet, by channel
        # Drawn anew, so that no capture can be built to make two streams collide.
        self._multipliers = np.random.default_rng().integers(2**64, size=_KEY_BYTES // 4, dtype=np.uint64)

    def add(self, packets: Packets) -> None:
        self._admit(self.unwrapper.unwrap(packets))

    def ended(self, quiet_seconds: float = 0) -> Iterator[Flow]:
        """The flows that have ended, in order of appearance, if nothing came for `quiet_seconds` since."""
        now = self.unwrapper.clock.now + quiet_seconds
        for stream in [stream for stream in self._open.values() if self._is_over(stream, now)]:
            self._end(stream)
        if len(self._ended) > MAX_OPEN:
            now = math.inf  # for families, which would hold their members
        if (excess := len(self._open) - MAX_OPEN) > 0:
            for stream in sorted(self._open.values(), key=lambda one: (one.packets > 1, one.seen))[:excess]:
                self._end(stream)
            self._census.notes[
                f"a flood of new flows: {{}} were closed early, to keep {MAX_OPEN:,} open"
            ] += excess
        strays = []
        for group in self._release(now):
            if len(group) == 1 and group[0].is_stray and self._census.packets > 1:
                services.count_datagrams(self._census, group[0].channel, group[0].weight)
                strays.append(group[0].serial)
            else:
                self._released.append(group)
        self._spool.find(strays, release=True)
        self._signalling.forget(self.unwrapper.clock.now + quiet_seconds)
        if self._limits.in_order and quiet_seconds < math.inf:
            return iter(())
        groups, self._released = sorted(self._released, key=lambda group: group[0].serial), []
        found = self._spool.find([stream.serial for group in groups for stream in group], release=True)
        return (
            self._flow(group, [piece for one in group for piece in found.pop(one.serial)]) for group in groups
        )

    def finish(self) -> Iterator[Flow]:
        self._admit(self.unwrapper.finish())
        return self.ended(math.inf)

    def previews(self) -> Iterator[Flow]:
        """Now and then, the last seconds of each stream that goes on."""
        due = [
            stream
            for stream in self._open.values()
            if stream.seen >= max(stream.began + _PREVIEW_SECONDS, stream.previewed + _PREVIEW_INTERVAL)
        ]
        found = self._spool.find([stream.serial for stream in due], release=False)
        for stream in due:
            stream.previewed, pieces = stream.seen, found[stream.serial]
            wanted = stream.packets * _PREVIEW_SECONDS / (stream.seen - stream.began)
            counts = np.cumsum([run.rows[index + 1] - run.rows[index] for run, index in reversed(pieces)])
            flow = self._flow([stream], pieces[-1 - min(int(counts.searchsorted(wanted)), len(pieces) - 1) :])
            yield replace(flow, part=stream.part._replace(is_preview=True))

    def oldest_number(self) -> int:
        """Of the first packet that a flow still to come depends on."""
        streams = itertools.chain(self._open.values(), self._ended)
        oldest = min((stream.origin for stream in streams), default=self._census.packets)
        return int(min(oldest, self._signalling.oldest_number()))

    def _admit(self, block: Block) -> None:
        is_media, is_control = rtp.classify(block)
        for channel, number in sort_out(block, ~is_media & ~is_control, self._signalling, self._census):
            self._handshakes.setdefault(channel, number)
            if len(self._handshakes) > MAX_OPEN:
                self._handshakes.popitem(last=False)
        if not len(rows := np.flatnonzero(is_media | is_control)):
            return
        starts, control = block.datagrams.starts, is_control[rows]
        ssrcs = (
            block.octets.gather(starts[rows] + np.where(control, 4, 8), "V4").view(np.uint8).reshape(-1, 4)
        )
        keys = np.hstack([block.datagrams.channels.take(rows, axis=0), ssrcs])
        hashes = keys.view(np.uint32).astype(np.uint64) @ self._multipliers + control
        order = np.argsort(hashes, kind="stable")
        rows, control, clocks = rows[order], control[order], block.clocks[rows[order]]
        packets = rtp.parse(block, rows, control)
        is_new = (np.diff(hashes[order]) != 0) | (np.diff(clocks) > _IDLE_SECONDS) | control[1:]
        bounds = np.flatnonzero(np.r_[True, is_new, True])
        firsts = bounds[:-1]
        first_keys = keys[order[firsts]].view(f"V{_KEY_BYTES}")[:, 0].tolist()
        bursts = list(
            map(_Burst, packets["number"][firsts].tolist(), firsts.tolist(), bounds[1:].tolist(), first_keys)
        )
        weights, sizes = (np.r_[0, np.cumsum(packets[name], dtype=np.int64)] for name in ("weight", "length"))
        sizes += rtp.PACKET.itemsize * np.arange(len(sizes))
        held = _Sorted(packets, packets["number"], clocks, weights, sizes, np.full(len(rows), -1))
        heapq.heapify(bursts)
        while bursts:
            burst = heapq.heappop(bursts)
            if control[burst.start]:
                self._attach_control(burst, held)
            elif (stop := self._extend(burst, held)) < burst.stop:
                heapq.heappush(bursts, burst._replace(number=int(packets["number"][stop]), start=stop))
        kept = np.flatnonzero(held.serials >= 0)
        self._spool.add(held.serials[kept], packets.take(kept), block.octets, starts[rows[kept]])

    def _extend(self, burst: _Burst, held: _Sorted) -> int:
        """Give a stream as much of `burst` as it takes, and return where that stops."""
        start, stop, clocks = burst.start, burst.stop, held.clocks
        stream = self._open.get(burst.key)
        if stream and self._is_over(stream, clocks.item(start)):
            self._end(stream)
            stream = None
        if stream is None or self._is_full(stream, clocks.item(start)):
            stream = self._begin(burst, held, stream)
        if stream.call is None:
            stream.call = self._signalling.call_during(*stream.ends, stream.origin, clocks.item(stop - 1))
        until = min(
            stream.began + self._limits.part_seconds, stream.call.media_ends if stream.call else math.inf
        )
        if clocks.item(stop - 1) >= until:
            stop = start + max(int(clocks[start:stop].searchsorted(until)), 1)
        room = held.sizes.item(start) + self._limits.part_bytes - stream.size
        if held.sizes.item(stop) > room:
            stop = max(min(int(held.sizes.searchsorted(room)), stop), start + 1)
        held.serials[start:stop] = stream.serial
        stream.seen, stream.last_number = clocks.item(stop - 1), held.numbers.item(stop - 1)
        stream.packets += stop - start
        stream.weight += held.weights.item(stop) - held.weights.item(start)
        stream.size += held.sizes.item(stop) - held.sizes.item(start)
        if call := stream.call:
            call.active = max(call.active, stream.seen)
            call.heard.add(stream.ends[1])
        return stop

    def _begin(self, burst: _Burst, held: _Sorted, full: OpenStream | None) -> OpenStream:
        """A new stream, or the next part of one that is `full`."""
        serial, clock, kind = (
            next(self._serials),
            held.clocks.item(burst.start),
            held.packets["type"].item(burst.start),
        )
        stream = OpenStream(
            burst.key,
            serial,
            Part(serial, held.packets["time"].item(burst.start)),
            kind,
            None,
            burst.number,
            burst.number,
            clock,
            clock,
        )
        before = self._latest.get(stream.channel)
        if full:
            full.part = full.part._replace(is_last=False)
            self._end(full)
            stream.part, stream.call, stream.origin = (
                Part(full.part.serial, full.part.start, full.part.place + 1),
                full.call,
                full.origin,
            )
        else:
            stream.call = self._signalling.call_at(*stream.ends, burst.number, clock)
            if before and self._succeeds(stream, before):
                stream.family = before.family = before.family or [before]
                stream.family.append(stream)
        self._open[burst.key] = self._latest[stream.channel] = self._latest[_sender(burst.key)] = stream
        return stream

    def _succeeds(self, stream: OpenStream, before: OpenStream) -> bool:
        return (
            (stream.call, stream.payload_type) == (before.call, before.payload_type)
            and stream.began - before.began < BRIEF_SECONDS
            and stream.began - (before.family or [before])[0].began < self._limits.part_seconds
            and len(before.family or ()) < MAX_OPEN
        )

    def _attach_control(self, burst: _Burst, held: _Sorted) -> None:
        """RTCP goes with its sender's stream, or else with one between its ports or the ports below them."""
        channel, clock = burst.key[:-4], held.clocks.item(burst.start)
        lower = (int.from_bytes(channel) & ~(1 << 8 * ENDPOINT_BYTES | 1)).to_bytes(len(channel))
        reverse = (one[ENDPOINT_BYTES:] + one[:ENDPOINT_BYTES] for one in (channel, lower))
        weight, size = (sums.item(burst.stop) - sums.item(burst.start) for sums in (held.weights, held.sizes))
        for key in (_sender(burst.key), channel, lower, *reverse):
            stream = self._latest.get(key)
            if stream and clock - stream.seen <= _IDLE_SECONDS and not self._is_over(stream, clock):
                held.serials[burst.start] = stream.serial
                stream.weight, stream.size = stream.weight + weight, stream.size + size
                return
        is_report = held.packets["type"][burst.start] in (72, 73) and size <= _MAX_PLAIN_CONTROL_BYTES
        if is_report:
            self._census.explained["RTCP before or after its stream"] += weight
        else:
            services.count_datagrams(self._census, channel, weight)

    def _is_over(self, stream: OpenStream, clock: float) -> bool:
        idle_seconds = self._limits.idle_seconds if stream.packets > 1 or stream.part.place else _IDLE_SECONDS
        return clock - stream.seen > idle_seconds or clock >= (
            stream.call.media_ends if stream.call else math.inf
        )

    def _is_full(self, stream: OpenStream, clock: float) -> bool:
        return clock >= stream.began + self._limits.part_seconds or stream.size >= self._limits.part_bytes

    def _end(self, stream: OpenStream) -> None:
        stream.has_ended = True
        self._ended.append(self._open.pop(stream.key))
        for key in (stream.channel, _sender(stream.key)):
            if self._latest.get(key) is stream:
                del self._latest[key]

    def _release(self, now: float) -> list[list[OpenStream]]:
        """A brief stream waits until no other of its family may yet turn out brief."""
        groups = [[stream] for stream in self._ended if not (stream.family and stream.is_brief)]
        families: dict[int, list[OpenStream]] = {}
        for stream in self._ended:
            if stream.family and stream.is_brief:
                families.setdefault(id(stream.family), []).append(stream)
        self._ended = []
        for members in families.values():
            if now < math.inf and any(
                one.is_brief and not one.has_ended for one in reversed(members[0].family or [])
            ):
                self._ended += members
            else:
                groups += group_successors(sorted(members, key=lambda stream: stream.serial))
        return groups

    def _flow(self, group: list[OpenStream], pieces: Pieces) -> Flow:
        source, destination = group[0].ends
        numbers = [self._handshakes.get(ends) for ends in (source + destination, destination + source)]
        handshake = next((one for one in numbers if one is not None and one < group[-1].last_number), None)
        return to_flow(group, pieces, group[0].part, handshake)


def _sender(key: bytes) -> bytes:
    """A stream's hosts and SSRC, without the ports."""
    return key[:16] + key[ENDPOINT_BYTES : ENDPOINT_BYTES + 16] + key[-4:] + b"s"
