"""RTP headers (RFC 3550), and telling streams from other traffic that starts with the same two bits."""

import struct
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from stegvox.core.frames import Bytes, Mask
from stegvox.g729.frames import FRAME_BYTES, SID_BYTES
from stegvox.streams.capture import network
from stegvox.streams.capture.container import Packets
from stegvox.streams.capture.octets import Integers, spans
from stegvox.streams.track import G729_PAYLOAD_TYPE, RtpId

HEADER = np.dtype(
    [
        ("number", "u4"),  # in the capture
        ("time", "f8"),
        ("timestamp", "u4"),
        ("sequence", "u2"),
        ("size", "u2"),  # of the payload
        ("type", "u1"),
        ("cut", "?"),  # by the snap length
        ("frames", "u1"),  # kept beside it; none unless the payload has the shape of G.729
    ]
)
FIRST_DYNAMIC_TYPE = 35  # RFC 3551 assigns none from here on
_FIXED_BYTES = 12
_MAX_PAYLOAD_BYTES = 1500
# By port. DNS, NTP, NetBIOS and IKE messages start with bytes that can pass for RTP.
_MAY_CARRY_MEDIA = np.ones(2**16, bool)
_MAY_CARRY_MEDIA[[53, 123, 137, 138, 500, 5353, 5355]] = False
_MAX_PROBATION_STEP = 200
_MAX_ON_PROBATION = 50_000
_KEY = struct.Struct(">16s16sHHI")

Table = NDArray[np.void]
Hashes = NDArray[np.uint64]


class Batch(NamedTuple):
    """RTP packets: a row of `HEADER` for each, and their frames, (frames, 10), one after another."""

    headers: Table
    frames: Bytes

    def take(self, chosen: Integers) -> Self:
        counts = self.headers["frames"].astype(np.int64)
        rows = spans((np.cumsum(counts) - counts)[chosen], counts[chosen])
        return type(self)(self.headers.take(chosen), self.frames.take(rows, axis=0))

    @classmethod
    def join(cls, batches: "list[Batch]") -> Self:
        # As plain bytes: NumPy would copy a structured array field by field.
        headers = np.concatenate([batch.headers.view(np.uint8) for batch in batches]).view(HEADER)
        return cls(headers, np.concatenate([batch.frames for batch in batches]))


def parse(packets: Packets, first_number: int) -> tuple[Bytes, Batch, int]:
    """Parse what may be RTP. Return its stream keys, its packets, and how many were cut within the header."""
    octets, udp = packets.octets, network.find_datagrams(packets)
    captured_ends = packets.ends[udp.packets]
    first_bytes = octets.number(udp.starts, 2)
    is_rtcp = first_bytes >> 5 & 7 == 6  # types 192 to 223 (RFC 5761)
    may_be_rtp = (first_bytes >> 14 == 2) & ~is_rtcp & (udp.starts + _FIXED_BYTES <= udp.ends)
    headless = (udp.starts + _FIXED_BYTES > captured_ends) & (may_be_rtp | (udp.starts + 2 > captured_ends))
    headless &= (captured_ends < udp.ends) | (captured_ends < udp.udp_starts + 8)
    ports = octets.number(udp.udp_starts, 4)
    may_be_rtp &= _MAY_CARRY_MEDIA[ports >> 16] & _MAY_CARRY_MEDIA[ports & 0xFFFF]
    chosen = np.flatnonzero(may_be_rtp & ~headless)
    udp, flags = network.Datagrams(*(column[chosen] for column in udp)), first_bytes[chosen]

    cut = udp.ends > captured_ends[chosen]
    starts = udp.starts + _FIXED_BYTES + 4 * (flags >> 8 & 15)
    starts += (flags >> 12 & 1) * (4 + 4 * octets.number(starts + 2, 2))
    padding = (flags >> 13 & 1) * octets.number(udp.ends - 1) * ~cut
    sizes = np.maximum(udp.ends - padding - starts, 0)
    types = flags & 0x7F
    spare = sizes % FRAME_BYTES
    fits = ((spare == 0) | (spare == SID_BYTES)) & (sizes <= _MAX_PAYLOAD_BYTES) & ~cut
    counts = -(-sizes // FRAME_BYTES) * (
        fits & ((types == G729_PAYLOAD_TYPE) | (types >= FIRST_DYNAMIC_TYPE))
    )

    headers = np.empty(len(chosen), HEADER)
    headers["number"], headers["time"] = first_number + udp.packets, packets.times[udp.packets]
    headers["sequence"] = octets.gather(udp.starts + 2, ">u2")
    headers["timestamp"] = octets.gather(udp.starts + 4, ">u4")
    headers["size"], headers["type"], headers["cut"], headers["frames"] = sizes, types, cut, counts
    frames = octets.gather(spans(starts, counts, FRAME_BYTES), f"V{FRAME_BYTES}")
    frames = frames.view(np.uint8).reshape(-1, FRAME_BYTES)
    frames[np.cumsum(counts)[(counts > 0) & (spare > 0)] - 1, SID_BYTES:] = 0
    ssrcs = octets.number(udp.starts + 8, 4)
    tails = (ports[chosen] << 32 | ssrcs).astype(">i8")[:, None]
    keys = np.hstack([network.addresses(octets, udp.ip_starts), tails.view(np.uint8)])
    return keys, Batch(headers, frames), int(np.count_nonzero(headless))


def ends_with_sid(headers: Table) -> Mask:
    sizes: Integers = headers["size"]
    return np.equal(sizes % FRAME_BYTES, SID_BYTES)


def sequence_steps(headers: Table) -> Integers:
    """From each sequence number to the next, by the shorter way round."""
    return np.diff(headers["sequence"]).astype(np.int16).astype(np.int64)


def timestamp_steps(headers: Table) -> Integers:
    return np.diff(headers["timestamp"]).astype(np.int32).astype(np.int64)


class Probation:
    """Admits a stream once two of its packets are in sequence (RFC 3550, A.1), and holds them until then.

    A quarter of all encrypted datagrams look like RTP, each with a new SSRC: they must not pile up.
    """

    def __init__(self) -> None:
        self._keys: dict[int, bytes] = {}
        self._admitted: Hashes = np.zeros(0, np.uint64)
        self._waiting_keys: Bytes = np.zeros((0, _KEY.size), np.uint8)
        self._waiting = Batch(np.zeros(0, HEADER), np.zeros((0, FRAME_BYTES), np.uint8))
        # Drawn anew, so that no capture can be built to make two streams collide.
        self._multipliers = np.random.default_rng().integers(2**64, size=_KEY.size // 4, dtype=np.uint64)

    def __len__(self) -> int:
        return len(self._keys)

    def admit(self, keys: Bytes, batch: Batch, *, alone: bool = False) -> tuple[Hashes, Batch]:
        """Return the packets of admitted streams, with a hash for each that names its stream.

        A packet that is `alone` in its capture has no second one to wait for.
        """
        keys, batch = np.concatenate([self._waiting_keys, keys]), Batch.join([self._waiting, batch])
        hashes = keys.view(np.uint32).astype(np.uint64) @ self._multipliers
        new = np.flatnonzero(~self._is_admitted(hashes))
        if not len(new):
            return hashes, batch
        new = new[np.argsort(hashes[new], kind="stable")]
        headers = batch.headers.take(new)
        steps = np.abs(sequence_steps(headers))
        paired = (np.diff(hashes[new]) == 0) & (np.diff(headers["type"]) == 0)
        passed = new if alone else new[1:][paired & (steps > 0) & (steps <= _MAX_PROBATION_STEP)]
        streams, firsts = np.unique(hashes[passed], return_index=True)
        self._keys.update(zip(streams.tolist(), map(bytes, keys[passed[firsts]]), strict=True))
        self._admitted = np.union1d(self._admitted, streams)
        admitted = self._is_admitted(hashes)
        waiting = np.flatnonzero(~admitted)[-_MAX_ON_PROBATION:]
        self._waiting_keys, self._waiting = keys[waiting], batch.take(waiting)
        return hashes[admitted], batch.take(np.flatnonzero(admitted))

    def _is_admitted(self, hashes: Hashes) -> Mask:
        if not len(self._admitted):
            return np.zeros(len(hashes), bool)
        return np.equal(self._admitted.take(self._admitted.searchsorted(hashes), mode="clip"), hashes)

    def identity(self, stream: int) -> RtpId:
        source, destination, source_port, destination_port, ssrc = _KEY.unpack(self._keys[stream])
        return RtpId(
            ssrc, network.endpoint(source, source_port), network.endpoint(destination, destination_port)
        )
