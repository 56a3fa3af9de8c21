"""G.711 as the rest of the program sees a codec."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from stegvox.core.codec import Codec, Payloads, Pcm, Split, split_evenly
from stegvox.core.frames import Bytes, FrameStream, Mask
from stegvox.core.source import Source
from stegvox.g711 import files
from stegvox.g711.companding import CODE_OF, SAMPLE_OF, fields_of, law_of
from stegvox.g711.levels import FIELD_NAMES, FRAME_SAMPLES, SCHEMA

_BLOCK_FRAMES = 2000


class G711(Codec):
    name, title, schemas, payload_types = "g711", "G.711", (SCHEMA,), {"pcmu": 0, "pcma": 8}
    is_divisible, is_self_evident, keeps_gaps = True, False, False
    packet_frames, sdp_options = 2, ""
    suffixes = files.SUFFIXES

    def recognise(self, payloads: Payloads) -> str | None:
        layout = files.find_layout(split_evenly(payloads, FRAME_SAMPLES).packed.tobytes())
        return layout.law if layout else None

    def split(self, payloads: Payloads, options: str) -> Split:
        return split_evenly(payloads, FRAME_SAMPLES)

    def foreign(self, packed: Bytes) -> Mask:
        return np.zeros(len(packed), bool)  # any byte is a sample

    def to_streams(
        self, packed: Bytes, kinds: NDArray[np.uint8], positions: NDArray[np.int64], name: str
    ) -> list[FrameStream]:
        return [FrameStream(fields_of(packed, name), kinds, positions, FIELD_NAMES, SCHEMA)]

    def sent_frames(self, stream: FrameStream) -> list[bytes]:
        return [
            row.tobytes() * is_sent
            for row, is_sent in zip(CODE_OF[stream.fields], stream.is_speech.tolist(), strict=True)
        ]

    def speech_bytes(self, stream: FrameStream) -> Bytes:
        return CODE_OF[stream.fields[stream.is_speech]]

    def encoding_name(self, stream: FrameStream) -> str:
        return law_of(stream.fields)

    def decode_blocks(self, stream: FrameStream) -> Iterator[Pcm]:
        frames = int(stream.positions[-1]) + 1 if len(stream.positions) else 0
        is_speech = stream.is_speech
        for start in range(0, frames, _BLOCK_FRAMES):
            samples = np.zeros((min(_BLOCK_FRAMES, frames - start), FRAME_SAMPLES), np.int16)
            first, last = np.searchsorted(stream.positions, [start, start + _BLOCK_FRAMES])
            rows = first + np.flatnonzero(is_speech[first:last])
            samples[stream.positions[rows] - start] = SAMPLE_OF.take(stream.fields[rows])
            yield samples.ravel()

    def read_file(self, source: Source) -> list[list[FrameStream]] | None:
        return [[one] for one in files.read(source)] if files.resembles(source.head, source.name) else None

    def file_bytes(self, stream: FrameStream, suffix: str) -> bytes:
        return files.file_bytes(stream, suffix)
