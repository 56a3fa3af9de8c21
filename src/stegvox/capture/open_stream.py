"""What the flow table keeps of a stream until it ends, and the flow that it then becomes."""

import math
from dataclasses import dataclass, field

import numpy as np

from stegvox.capture.flow import Flow, Part, RtpId
from stegvox.capture.sdp import Media
from stegvox.capture.signalling import Call
from stegvox.capture.spool import Pieces, read_pieces
from stegvox.capture.wire import ENDPOINT_BYTES, spell_endpoint

BRIEF_SECONDS = 5
_LEAST_TO_JOIN, _OVERLAP_SECONDS = 3, 0.1  # packets may come a little out of order


@dataclass(eq=False, slots=True)
class OpenStream:
    """Times are on the capture's clock.

    Attributes:
        key: its channel, then its SSRC.
        serial: names this part in the spool. `part.serial` is that of the first part.
        family: the streams that followed one another quickly on its channel, itself among them, if any did.
        weight: the captured packets that it stands for.
    """

    key: bytes
    serial: int
    part: Part
    payload_type: int
    call: Call | None
    origin: int  # the number of the first part's first packet
    first_number: int
    began: float
    seen: float
    last_number: int = 0
    packets: int = 0
    weight: int = 0
    size: int = 0
    previewed: float = -math.inf
    has_ended: bool = False
    channel: bytes = field(init=False)
    ends: tuple[bytes, bytes] = field(init=False)
    family: list["OpenStream"] | None = None

    def __post_init__(self) -> None:
        self.channel = self.key[: 2 * ENDPOINT_BYTES]
        self.ends = self.channel[:ENDPOINT_BYTES], self.channel[ENDPOINT_BYTES:]

    @property
    def is_stray(self) -> bool:
        """A quarter of all encrypted datagrams look like RTP, each with a new SSRC."""
        return self.packets == 1 and self.call is None and not self.part.place

    @property
    def is_brief(self) -> bool:
        return self.seen - self.began < BRIEF_SECONDS and self.part.is_last and not self.part.place


def group_successors(family: list[OpenStream]) -> list[list[OpenStream]]:
    """Join brief streams where several in a row each take over from the one before."""
    chains: list[list[OpenStream]] = []
    for stream in family:
        before = chains[-1][-1] if chains else stream
        if stream.began > max(before.began, before.seen - _OVERLAP_SECONDS):
            chains[-1].append(stream)
        else:
            chains.append([stream])
    return [
        group
        for chain in chains
        for group in ([chain] if len(chain) >= _LEAST_TO_JOIN else [[one] for one in chain])
    ]


def to_flow(streams: list[OpenStream], pieces: Pieces, part: Part, handshake: int | None) -> Flow:
    table, octets, starts = read_pieces(pieces)
    if len(streams) > 1:
        order = np.argsort(table["number"], kind="stable")
        table, starts = table.take(order), starts[order]
    control, first = np.flatnonzero(table["control"]), streams[0]
    media = np.flatnonzero(~table["control"])
    return Flow(
        RtpId(int.from_bytes(first.key[-4:]), *map(spell_endpoint, first.ends)),
        table.take(media) if len(control) else table,
        octets,
        starts[media],
        table.take(control),
        starts[control],
        first.call.parties if first.call else None,
        _descriptions(first, streams[-1].last_number),
        handshake is not None,
        first.channel,
        (*(first.call.messages if first.call else ()), *([] if handshake is None else [handshake])),
        part,
    )


def _descriptions(stream: OpenStream, last_number: int) -> tuple[Media, ...]:
    sent = [known for known in stream.call.descriptions if known.number < last_number] if stream.call else []
    return tuple(known.media for end in stream.ends for known in sent if end in known.media.endpoints)
