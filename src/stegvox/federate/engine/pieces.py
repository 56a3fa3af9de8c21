"""Messages travel in pieces that each take a second or two, whatever the link's speed.

FLARE's own chunks are 1 MiB, and it sends one again after 5 s, so on a slow link none would ever arrive.
"""

import struct
from dataclasses import dataclass
from typing import Self

CHANNEL = "stegvox"
ASK, ANSWER = "ask", "answer"
TICKET_BYTES = 16
HOLD_S = 5.0  # how long the coordinator holds a site's question open when it has no work for it
MAX_MESSAGE_BYTES, MAX_PIECE_BYTES = 2**26, 2**20

_HEADER = struct.Struct(f"<{TICKET_BYTES}sII")
_FIRST_PIECE_BYTES, _MIN_PIECE_BYTES = 2**15, 2**12
_QUICK_S, _SLOW_S = 1.0, 3.0


@dataclass(frozen=True)
class Piece:
    """Part of the message that has `ticket`, or of an answer to it, whose whole length is `size`.

    In a site's question, `size` is the most bytes that it wants and `content` is its notice.
    """

    ticket: bytes
    offset: int
    size: int
    content: bytes = b""

    def to_bytes(self) -> bytes:
        return _HEADER.pack(self.ticket, self.offset, self.size) + self.content

    @classmethod
    def from_bytes(cls, packed: bytes) -> Self:
        ticket, offset, size = _HEADER.unpack_from(packed)
        return cls(ticket, offset, size, bytes(packed[_HEADER.size :]))


class PieceSize:
    """Follows the speed of one direction of a link."""

    def __init__(self) -> None:
        self.bytes = _FIRST_PIECE_BYTES

    def adapt(self, carried: int, seconds: float) -> None:
        if seconds > _SLOW_S:
            self.bytes = max(self.bytes // 2, _MIN_PIECE_BYTES)
        elif seconds < _QUICK_S and carried == self.bytes:
            self.bytes = min(self.bytes * 2, MAX_PIECE_BYTES)
