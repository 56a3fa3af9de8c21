"""One RTP stream as it arrived."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from stegvox.capture.octets import Integers, Octets, Table
from stegvox.capture.sdp import STATIC_FORMATS, Format, Media
from stegvox.capture.sip import Parties


@dataclass(frozen=True)
class RtpId:
    """An RTP stream's identity. Endpoints read "10.0.2.15:28120" or "[::1]:6000"."""

    ssrc: int
    src: str
    dst: str

    def __str__(self) -> str:
        return f"{self.ssrc:#010x} {self.src} > {self.dst}"


class Part(NamedTuple):
    """A long stream comes in parts, so that memory stays bounded. They share a `serial` and a `start` time.

    A `preview` is a copy of the last seconds of a stream that goes on.
    """

    serial: int = 0
    start: float = 0
    place: int = 0
    is_last: bool = True
    is_preview: bool = False


@dataclass(frozen=True, eq=False)
class Flow:
    """Every packet in order of arrival, duplicates too, and the signalling that was in force.

    Attributes:
        packets: a row of `rtp.PACKET` each. Where short-lived SSRCs were joined, `rtp` has the first.
        octets: the packets, whole, each from its place in `starts`.
        control, control_starts: likewise the RTCP that went with it.
        media: its call's descriptions that name either end, the sender's first and the latest last.
        has_handshake: whether DTLS or ZRTP passed between its ends.
        channel: both endpoints, packed.
        signalling_numbers: the packets of its call's SIP, and the first of a handshake.
    """

    rtp: RtpId
    packets: Table
    octets: Octets
    starts: Integers
    control: Table
    control_starts: Integers
    sip: Parties | None = None
    media: tuple[Media, ...] = ()
    has_handshake: bool = False
    channel: bytes = b""
    signalling_numbers: tuple[int, ...] = ()
    part: Part = field(default_factory=Part)

    @cached_property
    def formats(self) -> dict[int, Format]:
        """What each payload type claims to be."""
        return STATIC_FORMATS | {kind: known for media in self.media for kind, known in media.formats.items()}

    @property
    def payload_starts(self) -> Integers:
        starts: Integers = self.starts + self.packets["header"]
        return starts

    @property
    def captured_packets(self) -> int:
        return int(self.packets["weight"].sum(dtype=np.int64) + self.control["weight"].sum(dtype=np.int64))

    def packet(self, row: int) -> bytes:
        return self.octets.content[self.starts[row] : self.starts[row] + self.packets["length"][row]]

    def control_packets(self) -> list[bytes]:
        bounds = zip(self.control_starts.tolist(), self.control["length"].tolist(), strict=True)
        return [self.octets.content[start : start + length] for start, length in bounds]
