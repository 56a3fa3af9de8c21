"""Writing a stream as a file of its codec, or as an RTP capture."""

import ipaddress
import struct
from collections.abc import Iterator
from itertools import compress
from pathlib import Path

import numpy as np

from stegvox.capture import writing
from stegvox.capture.container import SECOND
from stegvox.capture.rtp import FIRST_DYNAMIC_TYPE
from stegvox.capture.wire import ETHERNET_LINK, Address, udp_packet
from stegvox.core.codec import Codec
from stegvox.core.errors import StegvoxError
from stegvox.core.files import PathLike, atomic_output
from stegvox.core.frames import FrameStream, Kind
from stegvox.streams.codecs import codec_of

FORMATS = ("raw", "pcap")
_SSRC = 0x0729_0729
_ENDS = [
    (ipaddress.ip_address(f"192.0.2.{host}").packed, port) for host, port in ((1, 40_000), (2, 40_002))
]  # RFC 5737
_ETHERNET = bytes.fromhex("00005e005302 00005e005301 0800")  # RFC 7042
_INVITE = (
    "INVITE sip:a@192.0.2.1 SIP/2.0\r\nVia: SIP/2.0/UDP 192.0.2.2;branch=z9hG4bK1\r\n"
    "From: <sip:b@192.0.2.2>;tag=1\r\nTo: <sip:a@192.0.2.1>\r\nCall-ID: 1@192.0.2.2\r\nCSeq: 1 INVITE\r\n"
    "Content-Type: application/sdp\r\nContent-Length: {}\r\n\r\n{}"
)
_SDP = (
    "v=0\r\no=- 1 1 IN IP4 192.0.2.2\r\ns=-\r\nc=IN IP4 192.0.2.2\r\nt=0 0\r\n"
    "m=audio 40002 RTP/AVP {0}\r\na=rtpmap:{0} {1}/{2}\r\na=fmtp:{0} {3}\r\n"
)


def check_suffix(path: PathLike, codec: str) -> str:
    """Refuse an output whose extension names a format that cannot hold this codec.

    Call it before long work.
    """
    suffixes = (*codec_of(codec).suffixes, *writing.SUFFIXES)
    if (suffix := Path(path).suffix.lower()) not in suffixes:
        listed = " ".join(filter(None, suffixes))
        raise StegvoxError(
            f"{path}: {codec_of(codec).title} cannot be written as '{suffix}'; choose from {listed}"
        )
    return suffix


def write_stream(
    stream: FrameStream, path: PathLike, *, force: bool = False, format: str | None = None
) -> None:
    """Write the format that the extension names, or the `format` "raw" or "pcap" under any name.

    A capture keeps silence descriptors and gaps. A file of G.729 or G.711 holds speech frames only.
    """
    if format not in (None, *FORMATS):
        raise StegvoxError(f"{path}: no format is named '{format}'; choose {' or '.join(FORMATS)}")
    codec = codec_of(stream.codec)
    suffix = f".{format}" if format else check_suffix(path, stream.codec)
    stream.require(stream.schema.field_names, path, "writing frames")
    with atomic_output(path, force=force) as partial, partial.open("wb") as file:
        if suffix in writing.SUFFIXES:
            writer = writing.CaptureWriter(path)
            for record in _records(stream, codec):
                writer.write(file, record)
            return
        try:
            file.write(
                b"".join(compress(codec.sent_frames(stream), stream.is_speech))
                if format
                else codec.file_bytes(stream, suffix)
            )
        except StegvoxError as error:
            raise StegvoxError(f"{path}: {error}") from error
    if format or not codec.keeps_gaps:
        stream.warn_of_dropped_time(f"{path}: such a file", "; a .pcap keeps them")


def _packets(stream: FrameStream, codec: Codec) -> Iterator[tuple[int, int, int, list[bytes]]]:
    """Yield each packet's position, the packets lost before it, its speech frames, and all its frames."""
    sent, kinds, positions = codec.sent_frames(stream), stream.kinds.tolist(), stream.positions.tolist()
    lengths = np.diff(stream.positions, append=stream.positions[-1:] + 1).tolist()
    frames: list[bytes] = []
    lost_frames = 0
    for row, kind in enumerate(kinds):
        if not sent[row]:
            lost_frames += lengths[row] * (kind == Kind.LOST)
            continue
        frames.append(sent[row])
        if len(frames) == codec.packet_frames or kind == Kind.SID or not any(sent[row + 1 : row + 2]):
            lost = -(-lost_frames // codec.packet_frames)
            yield positions[row + 1 - len(frames)], lost, len(frames) - (kind == Kind.SID), frames
            frames, lost_frames = [], 0


def _records(stream: FrameStream, codec: Codec) -> Iterator[writing.Record]:
    """A dynamic payload type is announced first, in a SIP message, so that other tools can read it."""
    schema, name = stream.schema, codec.encoding_name(stream)
    payload_type, sequence, speech_end = codec.payload_types[name], -1, -1
    if payload_type >= FIRST_DYNAMIC_TYPE:
        sdp = _SDP.format(payload_type, name.upper(), schema.sample_rate, codec.sdp_options)
        yield _record(
            0, [(host, 5060) for host, _ in reversed(_ENDS)], _INVITE.format(len(sdp), sdp).encode()
        )
    for position, lost, speech, frames in _packets(stream, codec):
        sequence += 1 + lost
        starts_talking = position != speech_end and not lost and speech > 0
        speech_end = position + speech
        numbers = sequence % 2**16, position * schema.frame_samples % 2**32, _SSRC
        rtp = struct.pack(">BBHII", 0x80, starts_talking << 7 | payload_type, *numbers)
        yield _record(position * SECOND // schema.frames_per_second, _ENDS, rtp + codec.join(frames))


def _record(nanoseconds: int, ends: list[Address], content: bytes) -> writing.Record:
    frame = _ETHERNET + udp_packet(ends[0], ends[1], content)
    return writing.Record(ETHERNET_LINK, nanoseconds, frame, len(frame))
