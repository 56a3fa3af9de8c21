"""Compressed audio, decoded by FFmpeg's libraries through PyAV. `core.audio` is the way in."""

import itertools
from collections.abc import Iterator
from typing import BinaryIO

import av
import numpy as np
from numpy.typing import NDArray

# Formats that hold their own samples: no playlist, list or script, which would open other files or hosts.
_CONTAINERS = "aiff,amr,ape,asf,au,avi,caf,flac,flv,matroska,mov,mpegts,ogg,tta,w64,wav,wv"
_BARE_FRAMES = ("aac", "ac3", "eac3", "mp3")  # no signature, so FFmpeg takes some other bytes for them
_OPTIONS = {"format_whitelist": ",".join((_CONTAINERS, *_BARE_FRAMES)), "protocol_whitelist": "none"}
_PROOF_PACKETS, _LEAST_FRAMES = 12, 3
_TAGS = (b"ID3", b"TAG", b"APETAGEX")  # between files that were joined
_EXACT_ENCODINGS = {"s16": "PCM_16", "s32": "PCM_24", "flt": "FLOAT", "dbl": "DOUBLE"}
_COMPANDED = {"pcm_mulaw": "ULAW", "pcm_alaw": "ALAW"}


class UndecodableError(Exception):
    """FFmpeg's reason for giving up on a file."""


class Decoder:
    """The main audio stream of an open file, at the rate and with the channels of its first frame.

    Attributes:
        encoding: as soundfile names it where samples are exact, else the codec's name in capitals.
        damaged_packets: those left out so far.
    """

    def __init__(self, file: BinaryIO) -> None:
        self.damaged_packets = 0
        try:
            self._container = av.open(file, "r", container_options=_OPTIONS)
        except (av.FFmpegError, OSError) as error:
            raise UndecodableError("its format is unknown, or its header is damaged") from error
        stream = self._container.streams.best("audio")
        if not isinstance(stream, av.AudioStream) or stream.codec_context is None:
            raise UndecodableError("it has no sound in a known codec")
        self._stream, self._packets = stream, self._container.demux(stream)
        opening = list(self._decoded(_PROOF_PACKETS))
        if self._container.format.name in _BARE_FRAMES and not self._is_run(opening):
            raise UndecodableError("its format is unknown")
        opening = opening or list(itertools.islice(self._decoded(), 1))
        if not opening:
            raise UndecodableError("no frame of it can be decoded")
        first, self._frames = opening[0], itertools.chain(opening, self._decoded())
        self.rate, self._layout = first.sample_rate, first.layout
        self.channels = first.layout.nb_channels
        self.announced_seconds = (self._container.duration or 0) / av.time_base
        codec = stream.codec_context.codec
        exact = _EXACT_ENCODINGS.get(first.format.packed.name) if codec.lossless else None
        self.encoding = _COMPANDED.get(codec.name) or exact or codec.canonical_name.upper()

    def close(self) -> None:
        self._container.close()

    def blocks(self, size: int) -> Iterator[NDArray[np.float32]]:
        """Files that were joined may differ in rate and channels, so each run of frames is converted."""
        for _, run in itertools.groupby(self._frames, _kind):
            converter = av.AudioResampler("flt", self._layout, self.rate, size)
            for frame in itertools.chain(run, [None]):
                try:
                    blocks = converter.resample(frame)
                except av.FFmpegError as error:
                    raise UndecodableError(error.strerror) from error
                for block in blocks:
                    yield np.asarray(block.to_ndarray(), np.float32).reshape(-1, self.channels)

    def _decoded(self, packets: int | None = None) -> Iterator[av.AudioFrame]:
        try:
            for packet in itertools.islice(self._packets, packets):
                try:
                    yield from self._stream.decode(packet)
                except av.FFmpegError:
                    self.damaged_packets += not bytes(packet).startswith(_TAGS)
        except (av.FFmpegError, OSError) as error:
            raise UndecodableError(error.strerror) from error

    def _is_run(self, opening: list[av.AudioFrame]) -> bool:
        """Whether bare frames are what they seem. One bad packet may be a frame that was cut."""
        return (
            self.damaged_packets <= 1 and len(opening) >= _LEAST_FRAMES and len(set(map(_kind, opening))) == 1
        )


def _kind(frame: av.AudioFrame) -> tuple[int, str, str]:
    return frame.sample_rate, frame.layout.name, frame.format.name
