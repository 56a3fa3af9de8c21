"""Cutting TCP streams into the messages that calls send over them.

A stream is followed from any segment that starts such a message, so a capture may begin in the middle.
"""

import re
from collections import OrderedDict
from collections.abc import Iterator
from dataclasses import dataclass, field

from stegvox.capture.census import Census
from stegvox.capture.fragments import Arrival, Joined
from stegvox.capture.services import unread_kind

_PATIENCE_SECONDS, _MAX_STREAMS, _MAX_HELD_BYTES = 600, 50_000, 64 << 20
_MAX_MESSAGE_BYTES, _MAX_EARLY_SEGMENTS, _MAX_WAIT_SECONDS = 1 << 16, 64, 2
_TELLING_BYTES = 12  # that show what a message is
_INCOMPLETE = "TCP segments whose message never became whole"
_COOKIE = rb"\x21\x12\xa4\x42"
_MEDIA = rb"(?:[\x80-\xbf]|[\0\1]..." + _COOKIE + rb"|[\x14-\x17]\xfe[\xfd\xff])"  # RTP, STUN or DTLS
_START = re.compile(
    rb"(?P<stun>[\0\1]..." + _COOKIE + rb")"  # RFC 8489, 6.2.2
    rb"|(?P<framed>[\0-\x08]." + _MEDIA + rb")"  # RFC 4571
    rb"|(?P<interleaved>\$[\0-\x0f][\0-\x08].[\x80-\xbf])"  # RFC 2326, 10.12
    rb"|(?P<hep>HEP3)"
    rb"|(?P<channel>[\x40-\x7f].[\0-\x08]." + _MEDIA + rb")"  # RFC 8656, 12.5
    rb"|(?P<text>SIP/2\.0 |RTSP/|[A-Z_]{3,13} (?i:sips?|tel|urn|rtsp))"  # RFC 3261, 18.3
    rb"|(?P<keepalive>(?:\r\n)+)",
    re.DOTALL,
)
_HEADERS_END = re.compile(rb"\r?\n\r?\n")
_CONTENT_LENGTH = re.compile(rb"\n(?:content-length|l)[ \t]*:[ \t]*(\d{1,6})", re.IGNORECASE)


@dataclass
class _Stream:
    """One direction. `weight` counts the segments in `held` that no message has yet been charged with."""

    sequence: int
    seen: float
    held: bytes = b""
    numbers: list[int] = field(default_factory=list)
    weight: int = 0
    early: dict[int, tuple[bytes, Arrival]] = field(default_factory=dict)
    waiting_since: float = 0

    @property
    def held_bytes(self) -> int:
        return len(self.held) + sum(len(content) for content, _ in self.early.values())


class TcpStreams:
    def __init__(self, census: Census) -> None:
        self._census, self._held_bytes = census, 0
        self._streams = OrderedDict[bytes, _Stream]()

    def follows(self, channel: bytes, head: bytes) -> bool:
        """Whether a segment that starts with `head` belongs to `add`."""
        return channel in self._streams or len(head) < _TELLING_BYTES or bool(_START.match(head))

    def add(self, channel: bytes, sequence: int, content: bytes, arrival: Arrival) -> list[Joined]:
        self.expire(arrival.clock)
        stream = self._streams.pop(channel, None) or _Stream(sequence, arrival.clock)
        self._held_bytes -= stream.held_bytes
        ahead = _ahead(sequence, stream)
        if not -(1 << 20) < ahead < 1 << 20:  # another connection on the same ports
            self._give_up(stream)
            stream = _Stream(sequence, arrival.clock)
        if not stream.early:
            stream.waiting_since = arrival.clock
        if sequence in stream.early:
            self._census.explained["TCP retransmissions"] += stream.early[sequence][1].weight
        stream.early[sequence], stream.seen = (content, arrival), arrival.clock
        messages = [Joined(channel + found.content, *found[1:]) for found in self._advance(stream, channel)]
        if messages or stream.held or stream.early or ahead < 0:
            self._streams[channel] = stream
            self._held_bytes += stream.held_bytes
        return messages

    def _advance(self, stream: _Stream, channel: bytes, *, patient: bool = True) -> Iterator[Joined]:
        while stream.early:
            sequence = min(stream.early, key=lambda number: _ahead(number, stream))
            if (ahead := _ahead(sequence, stream)) > 0:
                waited = stream.seen - stream.waiting_since
                if patient and len(stream.early) <= _MAX_EARLY_SEGMENTS and waited <= _MAX_WAIT_SECONDS:
                    return
                self._drop_held(stream, _INCOMPLETE)  # the capture missed a segment
                ahead, stream.sequence = 0, sequence
            content, arrival = stream.early.pop(sequence)
            if not (new := content[-ahead:]):
                self._census.explained["TCP retransmissions"] += arrival.weight
                continue
            stream.held, stream.sequence = stream.held + new, (stream.sequence + len(new)) % 2**32
            stream.numbers.append(arrival.number)
            stream.weight += arrival.weight
            yield from self._cut(stream, channel)

    def _cut(self, stream: _Stream, channel: bytes) -> Iterator[Joined]:
        held, at = stream.held, 0
        while at < len(held):
            start = _START.match(held, at)
            if start is None and len(held) - at < _TELLING_BYTES + 6:
                break
            first, last = _bounds(start, held) if start else (0, at + 2 * _MAX_MESSAGE_BYTES)
            if last - at > _MAX_MESSAGE_BYTES + 8:
                self._drop_held(stream, unread_kind("TCP", channel))
                return
            if last > len(held):
                break
            at = last
            if first < last:
                yield Joined(held[first:last], stream.weight, stream.numbers)
                stream.weight, stream.numbers = 0, stream.numbers[-1:]
        stream.held = held[at:]
        if not stream.held:
            self._census.explained["keep-alives"] += stream.weight
            stream.weight, stream.numbers = 0, []

    def flush(self) -> list[Joined]:
        """At the end of the capture: the messages that waited behind a missing segment."""
        return [
            Joined(channel + found.content, *found[1:])
            for channel, stream in self._streams.items()
            for found in self._advance(stream, channel, patient=False)
        ]

    def expire(self, clock: float) -> None:
        while self._streams:
            oldest = next(iter(self._streams.values()))
            is_full = len(self._streams) > _MAX_STREAMS or self._held_bytes > _MAX_HELD_BYTES
            if clock - oldest.seen <= _PATIENCE_SECONDS and not is_full:
                return
            self._held_bytes -= oldest.held_bytes
            self._give_up(self._streams.popitem(last=False)[1])

    def _give_up(self, stream: _Stream) -> None:
        stream.weight += sum(arrival.weight for _, arrival in stream.early.values())
        self._drop_held(stream, _INCOMPLETE)

    def _drop_held(self, stream: _Stream, kind: str) -> None:
        self._census.unread[kind] += stream.weight
        stream.held, stream.numbers, stream.weight = b"", [], 0


def _ahead(sequence: int, stream: _Stream) -> int:
    return (sequence - stream.sequence + 2**31) % 2**32 - 2**31


def _bounds(start: re.Match[bytes], held: bytes) -> tuple[int, int]:
    """Where a message's content starts and where it ends, which may lie beyond what is held."""
    at = start.start()

    def length(offset: int) -> int:
        return int.from_bytes(held[at + offset : at + offset + 2].ljust(2, b"\xff"))

    match start.lastgroup:
        case "stun":
            return at, at + 20 + length(2)
        case "framed":
            return at + 2, at + 2 + length(0)
        case "interleaved":
            return at + 4, at + 4 + length(2)
        case "hep":
            return at, at + max(length(4), 6)
        case "channel":
            return at, at + 4 + (length(2) + 3 & ~3)
        case "text":
            if (headers := _HEADERS_END.search(held, at)) is None:
                return at, len(held) + 1
            body = _CONTENT_LENGTH.search(held, at, headers.end())
            return at, headers.end() + (int(body[1]) if body else 0)
    return start.end(), start.end()
