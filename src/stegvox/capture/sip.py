"""SIP messages (RFC 3261), as far as they say who calls and when a call ends."""

import re
from typing import NamedTuple

from stegvox.capture.sdp import Media, parse_sdp

MAX_MESSAGE_BYTES = 1 << 16
_MAX_HEADER_CHARACTERS = 100
_START_LINE = r"SIP/2\.0 (\d{3})|([A-Z]{3,10}) \S{1,500} SIP/2\.0\r?\n"
_START, _START_OF_BYTES = re.compile(_START_LINE), re.compile(rf"(?s:.{{0,4}}?)(?:{_START_LINE})".encode())
_HEADER = re.compile(
    r"^(from|f|to|t|call-id|i|cseq|content-length|l)[ \t]*:(.*(?:\n[ \t].*)*)", re.MULTILINE | re.IGNORECASE
)
_LONG_NAMES = {"f": "from", "t": "to", "i": "call-id", "l": "content-length"}
_TAG = re.compile(r";\s*tag\s*=[^>]*$", re.IGNORECASE)
_BLANK_LINE = re.compile(rb"\r?\n\r?\n")
_SDP = re.compile(r"^v=0\r?\n", re.MULTILINE)


class Parties(NamedTuple):
    """The From and To of the request that began a call, and its Call-ID. It is the sender's own text."""

    caller: str
    callee: str
    call_id: str

    def __str__(self) -> str:
        parts = zip(("From", "To", "Call-ID"), self, strict=True)
        return ", ".join(f"{name}: {value}" for name, value in parts if value)

    def to_json(self) -> dict[str, str]:
        return {"from": _uri(self.caller), "to": _uri(self.callee), "call_id": self.call_id}


class Message(NamedTuple):
    """`method` is a response's too. It is empty, like `parties`, for SDP in another protocol."""

    method: str
    status: int | None
    parties: Parties
    in_dialog: bool
    media: list[Media]


def is_signalling(content: bytes, start: int, end: int) -> bool:
    """Whether these bytes are SIP, perhaps behind a WebSocket header, or hold SDP."""
    return bool(_START_OF_BYTES.match(content, start, end)) or content.find(b"\nm=audio ", start, end) >= 0


def parse_message(content: bytes, *, is_whole: bool) -> Message:
    """Unless the transport shows that it `is_whole`, its SDP counts only if Content-Length does."""
    text = content.decode(errors="replace")
    start, blank = _START.search(text), _BLANK_LINE.search(content)
    headers: dict[str, str] = {}
    if start:
        for name, value in _HEADER.findall(
            content[: blank.start() if blank else None].decode(errors="replace")
        ):
            headers.setdefault(_LONG_NAMES.get(name.lower(), name.lower()), " ".join(value.split()))
    length = headers.get("content-length", "")
    if not is_whole and blank and length.isascii() and length.isdecimal() and len(length) < 7:
        is_whole = len(content) - blank.end() >= int(length)
    body = _SDP.search(text) if is_whole else None
    parties = Parties(
        *(_tidy(_TAG.sub("", headers.get(name, "")[:1000])) for name in ("from", "to", "call-id"))
    )
    return Message(
        (start[2] or headers.get("cseq", "").rpartition(" ")[2].upper()) if start else "",
        int(start[1]) if start and start[1] else None,
        parties,
        bool(_TAG.search(headers.get("to", "")[:1000])),
        parse_sdp(text[body.start() :]) if body else [],
    )


def _tidy(text: str) -> str:
    return "".join(
        letter if letter.isprintable() else "?" for letter in text.strip()[:_MAX_HEADER_CHARACTERS]
    )


def _uri(address: str) -> str:
    return address.rpartition("<")[2].partition(">")[0].partition(";")[0].strip()
