"""G.729 as the rest of the program sees a codec."""

from collections.abc import Iterator
from typing import cast

import numpy as np
from numpy.typing import NDArray

from stegvox.core.codec import Codec, Payloads, Pcm, Split, split_evenly
from stegvox.core.frames import Bytes, FrameStream, Kind, Mask
from stegvox.core.source import Source
from stegvox.g729 import files, payload
from stegvox.g729.files import serial, wav
from stegvox.g729.frames import (
    FRAME_BYTES,
    FRAMES_PER_SECOND,
    SCHEMA,
    SID_BYTES,
    SID_FIELD_BITS,
    Stream,
    pack,
)


class G729(Codec):
    name, title, schemas, payload_types = "g729", "G.729", (SCHEMA,), {"g729": 18}
    is_divisible, is_self_evident, keeps_gaps = False, True, False
    packet_frames, sdp_options = 2, ""
    suffixes = (".g729", ".g729a", ".729", ".raw", ".bin", ".dat", "", ".bit", ".wav")

    def recognise(self, payloads: Payloads) -> str | None:
        """By all of each payload, or by its first frame where something else follows."""
        sizes = payloads.sizes - payloads.sizes % FRAME_BYTES
        for most in (sizes, FRAME_BYTES) if sizes.max(initial=0) <= 4 * FRAME_BYTES else (sizes,):
            packed = split_evenly(payloads._replace(sizes=np.minimum(sizes, most)), FRAME_BYTES).packed
            may_be = len(packed) and payload.fails_parity(packed).mean() < 0.25  # far cheaper than the proof
            if may_be and payload.is_surely_g729(packed):
                return self.name
        return None

    def split(self, payloads: Payloads, options: str) -> Split:
        return split_evenly(payloads, FRAME_BYTES, SID_BYTES)

    def foreign(self, packed: Bytes) -> Mask:
        failed = payload.fails_parity(packed)
        if not failed.any():
            return failed
        if len(failed) < FRAMES_PER_SECOND and failed.mean() > payload.BIT_ERROR_SHARE:
            return np.ones_like(failed)
        return payload.in_bursts(failed)

    def to_streams(
        self, packed: Bytes, kinds: NDArray[np.uint8], positions: NDArray[np.int64], name: str
    ) -> list[FrameStream]:
        return [payload.to_stream(packed, kinds, positions)]

    def sent_frames(self, stream: FrameStream) -> list[bytes]:
        speech, sids = pack(stream.fields), pack(stream.fields[:, : len(SID_FIELD_BITS)], SID_FIELD_BITS)
        return [
            (speech if kind == Kind.SPEECH else sids)[row].tobytes() if kind <= Kind.SID else b""
            for row, kind in enumerate(stream.kinds.tolist())
        ]

    def speech_bytes(self, stream: FrameStream) -> Bytes:
        return pack(stream.fields[stream.is_speech])

    def encoding_name(self, stream: FrameStream) -> str:
        return "g729"

    def decode_blocks(self, stream: FrameStream) -> Iterator[Pcm]:
        from stegvox.g729.decoder import decode_blocks  # here, so that reading needs no compiler

        return decode_blocks(cast(Stream, stream))

    def read_file(self, source: Source) -> list[list[FrameStream]] | None:
        return [[stream] for stream in files.read(source) or ()] or None

    def file_bytes(self, stream: FrameStream, suffix: str) -> bytes:
        packed = self.speech_bytes(stream)
        writers = {".wav": wav.file_bytes, ".bit": serial.file_bytes}
        return writers[suffix](packed) if suffix in writers else packed.tobytes()
