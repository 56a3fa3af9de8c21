"""Session descriptions (RFC 8866)."""

import functools
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from stegvox.capture.wire import pack_endpoint

_MAX_SECTIONS, _MAX_ATTRIBUTES = 16, 64
_MEDIA = re.compile(r"(\w{1,20}) (\d{1,5})\S* (\S+)", re.ASCII)
_OPTIONS = re.MULTILINE | re.IGNORECASE | re.ASCII
_ORIGIN = re.compile(r"^o=(\S{1,64} \S{1,32})", re.MULTILINE)
_ADDRESS = re.compile(r"^c=IN IP[46] ([0-9a-f.:]+)", _OPTIONS)
_CANDIDATE = re.compile(r"^a=candidate:\S+ 1 \S+ \d+ ([0-9a-f.:]+) (\d{1,5})", _OPTIONS)
_RTPMAP = re.compile(r"^a=rtpmap: ?(\d{1,3})[ \t]+([\w.-]{1,32})(?:/(\d{1,6}))?(?:/(\d))?", _OPTIONS)
_FMTP = re.compile(r"^a=fmtp: ?(\d{1,3})[ \t]+([^\r\n]{0,200})", _OPTIONS)
_EXTMAP = re.compile(r"^a=extmap: ?(\d{1,3})\S*[ \t]+(\S{1,100})", _OPTIONS)
_KEYS = re.compile(r"^a=(crypto|fingerprint|zrtp-hash|key-mgmt):", _OPTIONS)
_NOT_RECEIVING = re.compile(r"^a=(sendonly|inactive)", _OPTIONS)
_G729_NAME = re.compile(r"g\.?729(a|b|ab)?")


class Format(NamedTuple):
    """What a payload type stands for. `name` is in lower case, and `options` is its fmtp line."""

    name: str
    clock: int | None = None
    channels: int = 1
    options: str = ""


# RFC 3551, tables 4 and 5
STATIC_FORMATS = {
    **{
        kind: Format(name, 8000)
        for kind, name in {0: "pcmu", 3: "gsm", 4: "g723", 5: "dvi4", 7: "lpc"}.items()
    },
    **{kind: Format(name, 8000) for kind, name in {8: "pcma", 9: "g722", 12: "qcelp", 13: "cn"}.items()},
    **{
        15: Format("g728", 8000),
        18: Format("g729", 8000),
        10: Format("l16", 44_100, 2),
        11: Format("l16", 44_100),
    },
    **{kind: Format("dvi4", clock) for kind, clock in {6: 16_000, 16: 11_025, 17: 22_050}.items()},
    **{kind: Format(name, 90_000) for kind, name in {14: "mpa", 25: "celb", 26: "jpeg", 28: "nv"}.items()},
    **{kind: Format(name, 90_000) for kind, name in {31: "h261", 32: "mpv", 33: "mp2t", 34: "h263"}.items()},
}


@dataclass(frozen=True, slots=True)
class Media:
    """One media section: where an endpoint wants to receive, and what.

    Attributes:
        origin: names the side that sent it, through all its versions.
        endpoints: the main one, then its ICE candidates.
        formats, extensions: by payload type; the URIs of RTP header extensions by their number.
        secure: its profile is SRTP's.
        offers_keys: it would take SRTP, whatever its profile.
    """

    origin: str
    kind: str
    endpoints: tuple[bytes, ...]
    formats: dict[int, Format]
    extensions: dict[int, str]
    secure: bool
    offers_keys: bool
    receives: bool


def parse_sdp(body: str) -> list[Media]:
    session, *sections = body.split("\nm=", _MAX_SECTIONS)
    origin, found = _ORIGIN.search(session), []
    for section in sections:
        media, address = _MEDIA.match(section), _ADDRESS.search(section) or _ADDRESS.search(session)
        if not media or not address:
            continue
        endpoints = []
        for host, port in [(address[1], media[2]), *_CANDIDATE.findall(section)[:_MAX_ATTRIBUTES]]:
            with suppress(ValueError, OverflowError):
                endpoints.append(pack_endpoint(host, int(port)))
        both = f"{session}\n{section}"
        rtpmaps, fmtps, extmaps = (
            tuple(line.findall(both)[:_MAX_ATTRIBUTES]) for line in (_RTPMAP, _FMTP, _EXTMAP)
        )
        is_held = not int(media[2]) or not address[1].strip("0.:") or bool(_NOT_RECEIVING.search(both))
        found.append(
            Media(
                origin[1] if origin else address[1],
                media[1].lower(),
                tuple(dict.fromkeys(endpoints)),
                _formats(rtpmaps, fmtps),
                {int(number): uri for number, uri in extmaps},
                "SAVP" in media[3].upper(),
                bool(_KEYS.search(both)),
                not is_held,
            )
        )
    return [media for media in found if media.endpoints]


@functools.lru_cache(1024)  # calls then share the few lists that equipment offers
def _formats(rtpmaps: tuple[tuple[str, ...], ...], fmtps: tuple[tuple[str, str], ...]) -> dict[int, Format]:
    options = dict(fmtps)
    return {
        int(kind): Format(
            "g729" if _G729_NAME.fullmatch(name.lower()) else name.lower(),
            int(clock or 0) or None,
            int(channels or 0) or 1,
            options.get(kind, "").lower(),
        )
        for kind, name, clock, channels in rtpmaps
    }
