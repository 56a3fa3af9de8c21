"""G.729 as the rest of the program sees a codec."""

from collections.abc import Iterator
from typing import cast

import numpy as np
from numpy.typing import NDArray

from stegvox.core.codec import Codec, Pcm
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
    title, schema, payload_types = "G.729", SCHEMA, {"g729": 18}
    frame_bytes, sid_bytes, is_divisible, is_self_evident = FRAME_BYTES, SID_BYTES, False, True
    suffixes = (".g729", ".g729a", ".729", ".raw", ".bin", ".dat", "", ".bit", ".wav")

    def recognise(self, packed: Bytes) -> str | None:
        may_be = len(packed) and payload.fails_parity(packed).mean() < 0.25  # far cheaper than the proof
        return "g729" if may_be and payload.is_surely_g729(packed) else None

    def foreign(self, packed: Bytes) -> Mask:
        failed = payload.fails_parity(packed)
        if not failed.any():
            return failed
        if len(failed) < FRAMES_PER_SECOND and failed.mean() > payload.BIT_ERROR_SHARE:
            return np.ones_like(failed)
        return payload.in_bursts(failed)

    def to_stream(
        self, packed: Bytes, kinds: NDArray[np.uint8], positions: NDArray[np.int64], name: str
    ) -> Stream:
        return payload.to_stream(packed, kinds, positions)

    def to_packed(self, stream: FrameStream) -> Bytes:
        packed, sids = pack(stream.fields), np.equal(stream.kinds, Kind.SID)
        packed[sids, :SID_BYTES] = pack(stream.fields[sids, : len(SID_FIELD_BITS)], SID_FIELD_BITS)
        return packed

    def encoding_name(self, stream: FrameStream) -> str:
        return "g729"

    def decode_blocks(self, stream: FrameStream) -> Iterator[Pcm]:
        from stegvox.g729.decoder import decode_blocks  # here, so that reading needs no compiler

        return decode_blocks(cast(Stream, stream))

    def read_file(self, source: Source) -> list[FrameStream] | None:
        return files.read(source)

    def file_bytes(self, stream: FrameStream, suffix: str) -> bytes:
        packed = pack(stream.fields[stream.is_speech])
        writers = {".wav": wav.file_bytes, ".bit": serial.file_bytes}
        return writers[suffix](packed) if suffix in writers else packed.tobytes()
