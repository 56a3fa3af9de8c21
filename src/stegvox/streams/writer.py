"""Writing a stream as a file of its codec, or as an RTP capture."""

import ipaddress
import struct
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from stegvox.capture import writing
from stegvox.capture.container import SECOND
from stegvox.capture.wire import ETHERNET_LINK, udp_packet
from stegvox.core.codec import Codec
from stegvox.core.errors import StegvoxError
from stegvox.core.files import PathLike, atomic_output
from stegvox.core.frames import FrameStream, Kind
from stegvox.streams.codecs import CODECS

FORMATS = ("raw", "pcap")
_PACKET_FRAMES = 2
_SSRC = 0x0729_0729
_ENDS = [
    (ipaddress.ip_address(f"192.0.2.{host}").packed, port) for host, port in ((1, 40_000), (2, 40_002))
]  # RFC 5737
_ETHERNET = bytes.fromhex("00005e005302 00005e005301 0800")  # RFC 7042


def check_suffix(path: PathLike, codec: str) -> str:
    """Refuse an output whose extension names a format that cannot hold this codec.

    Call it before long work.
    """
    suffixes = (*CODECS[codec].suffixes, *writing.SUFFIXES)
    if (suffix := Path(path).suffix.lower()) not in suffixes:
        listed = " ".join(filter(None, suffixes))
        raise StegvoxError(
            f"{path}: {CODECS[codec].title} cannot be written as '{suffix}'; choose from {listed}"
        )
    return suffix


def write_stream(
    stream: FrameStream, path: PathLike, *, force: bool = False, format: str | None = None
) -> None:
    """Write the format that the extension names, or the `format` "raw" or "pcap" under any name.

    A capture keeps silence descriptors and gaps. Any other file holds speech frames only.
    """
    if format not in (None, *FORMATS):
        raise StegvoxError(f"{path}: no format is named '{format}'; choose {' or '.join(FORMATS)}")
    codec = CODECS[stream.codec]
    suffix = f".{format}" if format else check_suffix(path, stream.codec)
    stream.require(codec.schema.field_names, path, "writing frames")
    with atomic_output(path, force=force) as partial, partial.open("wb") as file:
        if suffix in writing.SUFFIXES:
            writer = writing.CaptureWriter(path)
            for record in _records(stream, codec):
                writer.write(file, record)
            return
        try:
            file.write(
                codec.to_packed(stream)[stream.is_speech].tobytes()
                if format
                else codec.file_bytes(stream, suffix)
            )
        except StegvoxError as error:
            raise StegvoxError(f"{path}: {error}") from error
    stream.warn_of_dropped_time(f"{path}: such a file", "; a .pcap keeps them")


def _payloads(stream: FrameStream, codec: Codec) -> Iterator[tuple[int, int, bytes]]:
    """Yield each packet's position, the packets lost before it, and its payload (RFC 3551, 4.5)."""
    packed, kinds, positions = codec.to_packed(stream), stream.kinds.tolist(), stream.positions.tolist()
    lengths = np.diff(stream.positions, append=stream.positions[-1:] + 1).tolist()
    frames: list[bytes] = []
    lost_frames = 0
    for row, kind in enumerate(kinds):
        if kind == Kind.LOST:
            lost_frames += lengths[row]
        elif kind != Kind.NOT_SENT:
            frames.append(packed[row, : None if kind == Kind.SPEECH else codec.sid_bytes].tobytes())
            goes_on = kind == Kind.SPEECH and row + 1 < len(kinds) and kinds[row + 1] <= Kind.SID
            if len(frames) == _PACKET_FRAMES or not goes_on:
                yield positions[row + 1 - len(frames)], -(-lost_frames // _PACKET_FRAMES), b"".join(frames)
                frames, lost_frames = [], 0


def _records(stream: FrameStream, codec: Codec) -> Iterator[writing.Record]:
    schema, payload_type = codec.schema, codec.payload_types[codec.encoding_name(stream)]
    sequence, speech_end = -1, -1
    for position, lost, frames in _payloads(stream, codec):
        sequence += 1 + lost
        starts_talking = position != speech_end and not lost and len(frames) >= codec.frame_bytes
        speech_end = position + len(frames) // codec.frame_bytes
        numbers = sequence % 2**16, position * schema.frame_samples % 2**32, _SSRC
        rtp = struct.pack(">BBHII", 0x80, starts_talking << 7 | payload_type, *numbers)
        frame = _ETHERNET + udp_packet(_ENDS[0], _ENDS[1], rtp + frames)
        yield writing.Record(ETHERNET_LINK, position * SECOND // schema.frames_per_second, frame, len(frame))
