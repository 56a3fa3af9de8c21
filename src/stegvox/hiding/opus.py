"""A secret as Opus packets of one size (RFC 6716), so that any of them can be found by its place."""

from collections.abc import Iterable, Iterator

import av
import numpy as np

from stegvox.core.audio import Samples
from stegvox.core.frames import Bytes

PACKETS_PER_SECOND = 50
DECODED_RATE = 48_000
PACKET_SAMPLES = DECODED_RATE // PACKETS_PER_SECOND
DELAY = 120  # decoded samples: the transform layer's overlap
_RATES = (8_000, 12_000, 16_000, 24_000, 48_000)
# "lowdelay" is the transform layer alone. From 48 kbit/s it is as good as the speech layer, and far faster.
_OPTIONS = {"vbr": "off", "application": "lowdelay", "compression_level": "4"}
_LAYOUTS = {1: "mono", 2: "stereo"}


def coded_rate(rate: int) -> int:
    return next((allowed for allowed in _RATES if allowed >= rate), _RATES[-1])


def packet_count(decoded_samples: int) -> int:
    return -(-(decoded_samples + DELAY) // PACKET_SAMPLES)


def encode(blocks: Iterable[Samples], rate: int, channels: int, packet_bytes: int) -> Iterator[Bytes]:
    """Blocks of whole packets, from (frames, channels) blocks at a `coded_rate`."""
    encoder = av.CodecContext.create("libopus", "w")
    encoder.sample_rate, encoder.layout, encoder.format = rate, _LAYOUTS[channels], "flt"
    encoder.bit_rate, encoder.options = 8 * packet_bytes * PACKETS_PER_SECOND, dict(_OPTIONS)
    for frame in frames_of(blocks, rate):
        packets = [bytes(packet) for packet in encoder.encode(frame)]
        assert all(len(packet) == packet_bytes for packet in packets), "Opus did not keep to its bit rate"
        yield np.frombuffer(b"".join(packets), np.uint8)


def frames_of(blocks: Iterable[Samples], rate: int) -> Iterator[av.AudioFrame | None]:
    """(frames, channels) blocks as PyAV's encoders take them, and the None that flushes one."""
    start = 0
    for block in filter(len, blocks):
        packed = np.ascontiguousarray(block, np.float32).reshape(1, -1)
        frame = av.AudioFrame.from_ndarray(packed, "flt", _LAYOUTS[block.shape[1]])
        frame.sample_rate, frame.pts = rate, start
        start += len(block)
        yield frame
    yield None


def decode(packets: Iterable[bytes | None], channels: int) -> Iterator[Samples]:
    """(frames, channels) blocks at `DECODED_RATE`, late by `DELAY`. A packet that is None becomes silence."""
    decoder = av.CodecContext.create("libopus", "r")
    decoder.sample_rate, decoder.layout = DECODED_RATE, _LAYOUTS[channels]
    decoder.options = {"request_sample_fmt": "flt"}
    size, parts = PACKET_SAMPLES * channels * 4, []
    for packet in packets:
        try:
            frames = decoder.decode(av.Packet(packet)) if packet else []
        except av.FFmpegError:  # anyone can write an open carrier
            frames = []
        whole = len(frames) == 1 and frames[0].samples == PACKET_SAMPLES
        parts.append(bytes(frames[0].planes[0])[:size] if whole else bytes(size))
        if len(parts) == PACKETS_PER_SECOND:
            yield np.frombuffer(b"".join(parts), np.float32).reshape(-1, channels)
            parts = []
    yield np.frombuffer(b"".join(parts), np.float32).reshape(-1, channels)
