"""Which call a stream belongs to. A description holds from when it was sent until its call ends.

A block's messages are all learned before its media, so every question names the packet that it is asked at.
"""

import bisect
import math
from dataclasses import dataclass, field

from stegvox.capture.census import Census
from stegvox.capture.sdp import Media
from stegvox.capture.sip import Message, Parties
from stegvox.capture.wire import spell_endpoint

MAX_CALLS = 200_000
GRACE_SECONDS = 2  # for packets that are on their way when a call ends
_LIFE_SECONDS = 600  # of a call with neither signalling nor media
_MAX_DESCRIPTIONS, _MAX_MESSAGES, _MAX_SHARING = 64, 1000, 16
_LEAST_SECONDS_AFTER = 1  # that a stream must go on for, to be a call's that was announced after it began


@dataclass(eq=False, slots=True)
class Call:
    """Times are on the capture's clock, and numbers count its packets.

    Attributes:
        was_set_up: whether the capture holds its beginning.
        messages: the numbers of its SIP packets.
        heard: the endpoints that media has been sent to.
    """

    parties: Parties | None
    first_number: int
    was_set_up: bool
    active: float
    answered: bool = False
    failed: bool = False
    last_number: float = math.inf
    media_ends: float = math.inf
    descriptions: list["Description"] = field(default_factory=list)
    messages: list[int] = field(default_factory=list)
    heard: set[bytes] = field(default_factory=set)

    def holds_at(self, number: int, clock: float) -> bool:
        return number < self.last_number and clock - self.active <= _LIFE_SECONDS


@dataclass(frozen=True, slots=True)
class Description:
    number: int
    clock: float
    call: Call
    media: Media


class Signalling:
    def __init__(self, census: Census) -> None:
        self._census, self._swept = census, 0.0
        self._calls: dict[Call, None] = {}  # in order of appearance
        self._by_id: dict[str, Call] = {}
        self._by_endpoint: dict[bytes, list[Description]] = {}

    def learn(self, message: Message, number: int, clock: float) -> None:
        call_id, is_request = message.parties.call_id, message.status is None
        call = self._by_id.get(call_id)
        sets_up = message.method == "INVITE" and is_request and not message.in_dialog
        if call is None or (not call.holds_at(number, clock) and (sets_up or call.last_number == math.inf)):
            if not (sets_up or message.media):
                return
            if len(self._calls) >= MAX_CALLS:
                self._census.notes[f"{{}} SIP messages were passed over, with {MAX_CALLS:,} calls open"] += 1
                return
            earlier = call.messages if call and call.failed else []  # such as a challenge for a password
            call = Call(message.parties if any(message.parties) else None, number, sets_up, clock)
            call.messages, self._calls[call] = list(earlier), None
            if call_id:
                self._by_id[call_id] = call
        if len(call.messages) < _MAX_MESSAGES:
            call.messages.append(number)
        if not call.holds_at(number, clock):
            return
        call.active = max(call.active, clock)
        final = message.method == "INVITE" and (message.status or 0) // 100
        call.answered |= final == 2 or message.method == "BYE"
        call.failed = final >= 3 and call.was_set_up and not call.answered
        if call.failed or (message.method == "BYE" and (is_request or message.status == 200)):
            call.last_number, call.media_ends = number, clock + GRACE_SECONDS
            return
        for media in message.media:
            self._announce(Description(number, clock, call, media))

    def _announce(self, description: Description) -> None:
        call, media = description.call, description.media
        same_side = (
            known.media for known in reversed(call.descriptions) if _side(known.media) == _side(media)
        )
        if next(same_side, None) == media or len(call.descriptions) >= _MAX_DESCRIPTIONS:
            return
        call.descriptions.append(description)
        for endpoint in media.endpoints:
            known = self._by_endpoint.setdefault(endpoint, [])
            if known and (before := known[-1].call).media_ends < math.inf:
                before.media_ends = min(before.media_ends, description.clock)  # its port is in use again
            known.append(description)

    def call_at(self, source: bytes, destination: bytes, number: int, clock: float) -> Call | None:
        """The call of a stream that begins at this packet: one that names both ends, or else the latest.

        An end that many calls share, such as a media server's one port, says less than the other.
        """
        if source not in self._by_endpoint and destination not in self._by_endpoint:
            return None
        calls = [self._calls_at(end, number) for end in (destination, source)]
        live = [[call for call in known if call.holds_at(number, clock)] for known in calls]
        if both := [call for call in live[0] if call in live[1]]:
            return both[0]
        latest = [alive for known, alive in zip(calls, live, strict=True) if alive and alive[0] is known[0]]
        return min(latest, key=len)[0] if latest else None

    def call_during(self, source: bytes, destination: bytes, number: int, until: float) -> Call | None:
        """A call that was already under way at packet `number`, and has named either end since."""
        for end in (destination, source):
            if not (known := self._by_endpoint.get(end)):
                continue
            for later in known[bisect.bisect(known, number, key=_number) :][:_MAX_SHARING]:
                is_older = not later.call.was_set_up or later.call.first_number < number
                if is_older and later.clock + _LEAST_SECONDS_AFTER <= min(until, later.call.media_ends):
                    return later.call
        return None

    def _calls_at(self, endpoint: bytes, number: int) -> list[Call]:
        """The latest first."""
        known = self._by_endpoint.get(endpoint, [])
        stop = bisect.bisect(known, number, key=_number)
        return list(dict.fromkeys(one.call for one in reversed(known[max(stop - _MAX_SHARING, 0) : stop])))

    def oldest_number(self) -> float:
        """Of the first packet of any call that is still remembered."""
        return next((call.first_number for call in self._calls), math.inf)

    def forget(self, clock: float) -> None:
        """Drop the calls that are over, and name their streams that never came."""
        if clock - self._swept < GRACE_SECONDS:
            return
        self._swept, ends = clock, set[bytes]()
        for call in [
            call for call in self._calls if clock >= min(call.media_ends, call.active + _LIFE_SECONDS)
        ]:
            del self._calls[call]
            if call.parties and self._by_id.get(call.parties.call_id) is call:
                del self._by_id[call.parties.call_id]
            ends.update(end for description in call.descriptions for end in description.media.endpoints)
            self._note_unseen(call)
        for end in ends:
            self._by_endpoint[end] = [known for known in self._by_endpoint[end] if known.call in self._calls]
            if not self._by_endpoint[end]:
                del self._by_endpoint[end]

    def _note_unseen(self, call: Call) -> None:
        if call.failed:
            return
        for media in {_side(known.media): known.media for known in call.descriptions}.values():
            if media.kind == "audio" and media.receives and call.heard.isdisjoint(media.endpoints):
                named = f" (Call-ID {call.parties.call_id})" if call.parties else ""
                self._census.miss(f"audio to {spell_endpoint(media.endpoints[0])}{named}")


def _number(description: Description) -> int:
    return description.number


def _side(media: Media) -> tuple[str, str, bytes]:
    return media.origin, media.kind, media.endpoints[0][:16]
