"""The datagrams that are not media: signalling is learned from, and the rest is counted."""

from collections.abc import Iterator

import numpy as np

from stegvox.capture import services, sip
from stegvox.capture.census import CUT_SHORT, Census
from stegvox.capture.datagrams import Block
from stegvox.capture.signalling import Signalling
from stegvox.capture.tunnels import STUN_COOKIE
from stegvox.capture.wire import ENDPOINT_BYTES
from stegvox.core.frames import Mask

_ZRTP_COOKIE = int.from_bytes(b"ZRTP")
_DTLS_HANDSHAKES = (20, 21, 22)  # its application data is not read
_MAX_KEEPALIVE_BYTES = 4


def sort_out(
    block: Block, chosen: Mask, signalling: Signalling, census: Census
) -> Iterator[tuple[bytes, int]]:
    """Yield the channel and number of each packet that agrees keys for SRTP (RFC 7983, 7)."""
    rows, content = np.flatnonzero(chosen), block.octets.content
    found = block.datagrams
    firsts, cookies = (block.octets.number(found.starts[rows] + at, 4) for at in (0, 4))
    columns = (found.starts, found.captured_ends, found.ends, found.numbers, found.weights, found.is_segment)
    for channel, first, cookie, clock, start, captured_end, end, number, weight, is_segment in zip(
        found.channels[rows].view(f"V{2 * ENDPOINT_BYTES}")[:, 0].tolist(),
        firsts.tolist(),
        cookies.tolist(),
        *(column[rows].tolist() for column in (block.clocks, *columns)),
        strict=True,
    ):
        is_cut = captured_end < end
        if sip.is_signalling(content, start, captured_end):
            text = content[start : min(captured_end, start + sip.MAX_MESSAGE_BYTES)]
            signalling.learn(sip.parse_message(text, is_whole=not (is_cut or is_segment)), number, clock)
            census.explained["signalling"] += weight
        elif is_segment:
            census.unread[services.unread_kind("TCP", channel)] += weight
        elif is_cut and captured_end - start < 12:
            census.unread[CUT_SHORT] += weight
        elif end - start <= _MAX_KEEPALIVE_BYTES:
            census.explained["keep-alives"] += weight
        elif cookie == STUN_COOKIE or (first >> 16 & ~0x110 == 1 and first & 0xFFFF == end - start - 20):
            census.explained["STUN"] += weight
        elif cookie == _ZRTP_COOKIE or (first >> 24 in _DTLS_HANDSHAKES and first >> 16 & 255 == 0xFE):
            census.explained["key agreement"] += weight
            yield channel, number
        else:
            services.count_datagrams(census, channel, weight)
