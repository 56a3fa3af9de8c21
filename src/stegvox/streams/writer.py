"""Writing a stream as raw frames or as an RTP capture."""

import ipaddress
import struct
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from stegvox.core.errors import StegvoxError
from stegvox.core.files import PathLike, atomic_output
from stegvox.core.frames import Kind
from stegvox.core.progress import log
from stegvox.g729.frames import (
    FIELD_NAMES,
    FRAME_BYTES,
    FRAME_SAMPLES,
    FRAMES_PER_SECOND,
    SID_FIELD_BITS,
    Stream,
    pack,
)
from stegvox.streams.track import G729_PAYLOAD_TYPE

FORMATS = ("raw", "pcap")
_PACKET_FRAMES = 2
_SSRC = 0x0729_0729
_PORTS = (40_000, 40_002)
_ADDRESSES = b"".join(ipaddress.ip_address(host).packed for host in ("192.0.2.1", "192.0.2.2"))  # RFC 5737
_ETHERNET = bytes.fromhex("00005e005302 00005e005301 0800")  # RFC 7042
_PCAP_HEADER = struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 65_535, 1)


def write_stream(stream: Stream, path: PathLike, *, force: bool = False, format: str | None = None) -> None:
    """Write raw 10-byte frames, or an RTP capture for the format "pcap" or a path that ends in .pcap.

    A capture keeps silence descriptors and gaps. A raw file can hold speech frames only.
    """
    format = format or ("pcap" if Path(path).suffix.lower() in (".pcap", ".pcapng", ".cap") else "raw")
    if format not in FORMATS:
        raise StegvoxError(f"{path}: no format is named '{format}'; choose {' or '.join(FORMATS)}")
    stream.require(FIELD_NAMES, path, "writing frames")
    with atomic_output(path, force=force) as partial, partial.open("wb") as file:
        if format == "pcap":
            file.write(_PCAP_HEADER)
            file.writelines(_records(stream))
        else:
            file.write(pack(stream.fields[stream.is_speech]).tobytes())
    if format == "raw":
        warn_of_dropped_time(stream, f"{path}: a raw file", "; a .pcap keeps them")


def warn_of_dropped_time(stream: Stream, holder: str, mend: str = "") -> None:
    """Say how much of `stream` is missing from an output that holds speech frames only."""
    if not stream.is_speech.all():
        dropped = stream.seconds - stream.speech_frames / FRAMES_PER_SECOND
        log.warning(
            "%s holds speech frames only: %.2f s of silence and gaps are left out%s", holder, dropped, mend
        )


def _payloads(stream: Stream) -> Iterator[tuple[int, int, bytes]]:
    """Yield each packet's position, the packets lost before it, and its payload (RFC 3551, 4.5.6)."""
    speech = pack(stream.fields)
    sids = pack(stream.fields[:, : len(SID_FIELD_BITS)], SID_FIELD_BITS)
    kinds, positions = stream.kinds.tolist(), stream.positions.tolist()
    lengths = np.diff(stream.positions, append=stream.positions[-1:] + 1).tolist()
    frames: list[bytes] = []
    lost_frames = 0
    for row, kind in enumerate(kinds):
        if kind == Kind.LOST:
            lost_frames += lengths[row]
        elif kind != Kind.NOT_SENT:
            frames.append((speech if kind == Kind.SPEECH else sids)[row].tobytes())
            goes_on = kind == Kind.SPEECH and row + 1 < len(kinds) and kinds[row + 1] <= Kind.SID
            if len(frames) == _PACKET_FRAMES or not goes_on:
                yield positions[row + 1 - len(frames)], -(-lost_frames // _PACKET_FRAMES), b"".join(frames)
                frames, lost_frames = [], 0


def _records(stream: Stream) -> Iterator[bytes]:
    sequence, speech_end = -1, -1
    for position, lost, frames in _payloads(stream):
        sequence += 1 + lost
        starts_talking = position != speech_end and not lost and len(frames) >= FRAME_BYTES
        speech_end = position + len(frames) // FRAME_BYTES
        rtp = struct.pack(
            ">BBHII",
            0x80,
            starts_talking << 7 | G729_PAYLOAD_TYPE,
            sequence % 2**16,
            position * FRAME_SAMPLES % 2**32,
            _SSRC,
        )
        packet = _ETHERNET + _udp_over_ipv4(rtp + frames)
        seconds, hundredths = divmod(position, FRAMES_PER_SECOND)
        yield struct.pack("<IIII", seconds, hundredths * 10_000, len(packet), len(packet)) + packet


def _udp_over_ipv4(content: bytes) -> bytes:
    udp = struct.pack(">HHHH", *_PORTS, 8 + len(content), 0) + content
    header = struct.pack(">BBHHHBB", 0x45, 0xB8, 20 + len(udp), 0, 0x4000, 64, 17)
    checksum = -int.from_bytes(header + _ADDRESSES) % 0xFFFF  # a ones' complement sum is a remainder
    return header + checksum.to_bytes(2) + _ADDRESSES + udp
