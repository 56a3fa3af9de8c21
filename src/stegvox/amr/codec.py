"""AMR and AMR-WB as the rest of the program sees a codec."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from stegvox.amr import files, payload
from stegvox.amr.frames import GOOD, NARROW, NO_DATA, AmrStream, Band, to_streams
from stegvox.core.codec import Codec, Payloads, Pcm, Split
from stegvox.core.frames import Bytes, FrameStream, Mask
from stegvox.core.source import Source

_LEAST_PAYLOADS, _BLOCK_FRAMES = 16, 1000


class Amr(Codec):
    is_divisible, is_self_evident, keeps_gaps = False, False, True
    packet_frames, sdp_options = 1, "octet-align=1"

    def __init__(self, band: Band) -> None:
        self._band, self.name = band, band.name
        self.title = band.name.upper()
        self.suffixes = (".amr", ".3gp") if band is NARROW else (".awb", ".amr", ".3gp")
        self.schemas, self.payload_types = tuple(mode.schema for mode in band.modes), {band.name: 96}

    def recognise(self, payloads: Payloads) -> str | None:
        """Each size must be what its own table of contents implies, and enough must differ."""
        content, places = (
            payloads.content,
            zip(payloads.starts.tolist(), payloads.sizes.tolist(), strict=True),
        )
        if len({content[start : start + size] for start, size in places if size > 12}) < _LEAST_PAYLOADS:
            return None
        opening = Payloads(payloads.content, *(column[:4] for column in payloads[1:]))
        if not payload.count_fitting(self._band, *opening):  # far cheaper
            return None
        return (
            self.name if payload.count_fitting(self._band, *payloads) >= 0.9 * len(payloads.starts) else None
        )

    def split(self, payloads: Payloads, options: str) -> Split:
        return payload.split(self._band, *payloads, options)

    def join(self, frames: list[bytes]) -> bytes:
        return payload.join(self._band, frames)

    def foreign(self, packed: Bytes) -> Mask:
        return np.zeros(len(packed), bool)  # any bits are a frame

    def to_streams(
        self, packed: Bytes, kinds: NDArray[np.uint8], positions: NDArray[np.int64], name: str
    ) -> list[FrameStream]:
        return [*to_streams(self._band, packed, kinds, positions)]

    def sent_frames(self, stream: FrameStream) -> list[bytes]:
        return [
            frame * (frame[0] >> 3 & 15 != NO_DATA) for frame in files.stored_frames(cast(AmrStream, stream))
        ]

    def speech_bytes(self, stream: FrameStream) -> Bytes:
        return cast(AmrStream, stream).current_rows()[stream.is_speech, 1:]

    def encoding_name(self, stream: FrameStream) -> str:
        return self.name

    def decode_blocks(self, stream: FrameStream) -> Iterator[Pcm]:
        """FFmpeg makes no comfort noise and conceals nothing, so all but good speech frames are silence."""
        import av

        decoder: Any = av.CodecContext.create("amrnb" if self._band is NARROW else "amrwb", "r")
        decoder.sample_rate, decoder.layout = stream.schema.sample_rate, "mono"
        frames = files.frames_in_time(cast(AmrStream, stream))
        for start in range(0, len(frames), _BLOCK_FRAMES):
            block = frames[start : start + _BLOCK_FRAMES]
            samples = np.zeros((len(block), stream.schema.frame_samples), np.float32)
            for row, frame in enumerate(block):
                if frame[0] & GOOD and frame[0] >> 3 & 15 < len(self._band.modes):
                    with suppress(av.FFmpegError, IndexError):
                        samples[row] = decoder.decode(av.Packet(frame))[0].to_ndarray()[0]
            yield np.clip(np.rint(32768 * np.nan_to_num(samples)), -32768, 32767).astype(np.int16).ravel()

    def read_file(self, source: Source) -> list[list[FrameStream]] | None:
        streams = files.read(self._band, source)
        return None if streams is None else [[*streams]]

    def file_bytes(self, stream: FrameStream, suffix: str) -> bytes:
        return files.file_bytes(cast(AmrStream, stream), suffix)
