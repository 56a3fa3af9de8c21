"""What a capture's signalling says about its streams: SDP (RFC 8866), and the SIP headers above it."""

import bisect
import functools
import re
from typing import NamedTuple

import numpy as np

from stegvox.streams.capture.container import Packets
from stegvox.streams.capture.network import endpoint
from stegvox.streams.track import RtpId

MAX_DESCRIPTIONS = 200_000
_MAX_MESSAGE_BYTES = 16_384
_MAX_HEADER_CHARACTERS = 100
_MAX_RTPMAPS = 32
_AUDIO = b"m=audio "
_MEDIA = re.compile(r"\w{1,20} (\d{1,5})\S* (\S+)", re.ASCII)
_ADDRESS = re.compile(r"^c=IN IP[46] ([0-9a-fA-F.:]+)", re.MULTILINE)
_RTPMAP = re.compile(r"^a=rtpmap: ?(\d{1,3})[ \t]+([\w.-]{1,32})", re.MULTILINE | re.IGNORECASE | re.ASCII)
_SIP_HEADERS = {
    name: re.compile(rf"^(?:{name}|{short})[ \t]*:([^\r\n]*)", re.MULTILINE | re.IGNORECASE)
    for name, short in [("From", "f"), ("To", "t"), ("Call-ID", "i")]
}
_G729_NAME = re.compile(r"g\.?729(a|b|ab)?")


class Description(NamedTuple):
    """One endpoint's media, as announced in the packet with this number."""

    number: int = 0
    codecs: tuple[tuple[int, str], ...] = ()  # by payload type; of two for one type, the later holds
    secure: bool = False
    call: str | None = None


class Signalling:
    """The session descriptions seen so far. They are found by their text, over any transport."""

    def __init__(self) -> None:
        self.count = 0
        self._by_endpoint: dict[str, list[Description]] = {}

    def learn(self, packets: Packets, first_number: int) -> None:
        content, position = packets.octets.content, int(packets.starts[0])
        while (
            self.count < MAX_DESCRIPTIONS and (found := content.find(_AUDIO, position, packets.ends[-1])) >= 0
        ):
            index = int(np.searchsorted(packets.starts, found, "right")) - 1
            start, end = int(packets.starts[index]), int(packets.ends[index])
            position = max(end, found + 1)
            # A TCP segment can hold several messages. Each part ends with the headers of the next.
            parts = (
                content[start : min(end, start + _MAX_MESSAGE_BYTES)].decode(errors="replace").split("\nv=0")
            )
            for headers, body in zip(["", *parts], parts, strict=False):
                self._learn_body(body, first_number + index, headers)

    def _learn_body(self, body: str, number: int, headers: str) -> None:
        session, *sections = body.split("\nm=")
        call = _call(headers) if sections else None
        session_address = _ADDRESS.search(session)
        for section in sections:
            media, address = _MEDIA.match(section), _ADDRESS.search(section) or session_address
            if not media or not address:
                continue
            try:
                known = self._by_endpoint.setdefault(endpoint(address[1], int(media[1])), [])
            except ValueError:
                continue
            codecs = _codecs(tuple(_RTPMAP.findall(section)[:_MAX_RTPMAPS]))
            description = Description(number, codecs, "SAVP" in media[2].upper(), call)
            if not known or known[-1][1:] != description[1:]:
                known.append(description)
                self.count += 1

    def describe(self, stream: RtpId, first: int, last: int) -> Description:
        """Merge what was said of a stream that lasts from packet `first` to `last`.

        Ports are used again by later calls, so the nearest description holds, and the receiver's before
        the sender's.
        """
        relevant: list[Description] = []
        for place in (stream.dst, stream.src):
            known = self._by_endpoint.get(place, [])
            start = max(bisect.bisect(known, first, key=lambda seen: seen.number) - 1, 0)
            during = [seen for seen in known[start + 1 : start + 10] if seen.number <= last]
            relevant += sorted(known[start : start + 1] + during, key=lambda seen: abs(seen.number - first))
        if not relevant:
            return Description()
        return relevant[0]._replace(
            codecs=tuple(codec for seen in reversed(relevant) for codec in seen.codecs),
            call=next((seen.call for seen in relevant if seen.call), None),
        )


@functools.lru_cache(1024)  # calls then share the few lists that equipment offers
def _codecs(rtpmaps: tuple[tuple[str, str], ...]) -> tuple[tuple[int, str], ...]:
    return tuple(
        (int(payload_type), "g729" if _G729_NAME.fullmatch(name.lower()) else name.lower())
        for payload_type, name in rtpmaps
    )


def _call(headers: str) -> str | None:
    parts = [
        f"{name}: {found[-1].partition(';tag=')[0].strip()[:_MAX_HEADER_CHARACTERS]}"
        for name, pattern in _SIP_HEADERS.items()
        if (found := pattern.findall(headers))
    ]
    return "".join(letter if letter.isprintable() else "?" for letter in ", ".join(parts)) or None
