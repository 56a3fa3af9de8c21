"""The files that hold G.729, told by their content."""

import re

from stegvox.core.frames import FrameStream
from stegvox.core.source import Source
from stegvox.g729 import payload
from stegvox.g729.files import codewords, raw, serial, wav
from stegvox.g729.frames import FRAME_BYTES

AUDIO_MAGIC = re.compile(
    rb"OggS|fLaC|ID3[\2-\4]|FORM|\.snd|caff|RF64|RIF[FX]|riff|NIST|#!AMR|\x1aE\xdf\xa3|....ftyp", re.DOTALL
)


def read(source: Source) -> list[FrameStream] | None:
    head = source.head
    if wav.resembles(head):
        return wav.read_wav(source)
    if serial.resembles(head):
        return [serial.read_serial(source)]
    if codewords.resembles(head):
        return [codewords.read_codewords(source)]
    # Frames can start with any bytes, so a short signature or a lack of control bytes yields to parity.
    if (
        (AUDIO_MAGIC.match(head) and not is_surely_raw(head))
        or is_plain_text(head)
        or not raw.resembles(head)
    ):
        return None
    return [raw.read_raw(source)]


def is_surely_raw(head: bytes) -> bool:
    return payload.is_surely_g729(payload.split_frames(head))


def is_plain_text(head: bytes) -> bool:
    return codewords.is_text(head) and head.isascii() and len(head) > 2 * FRAME_BYTES
