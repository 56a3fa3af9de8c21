"""Debian's libbcg729, run as a black box."""

import ctypes
import functools

import numpy as np

from tests.conftest import unavailable


@functools.cache
def library():
    try:
        loaded = ctypes.CDLL("libbcg729.so.0")
    except OSError:
        unavailable("libbcg729 is not installed")
    pointer, byte = ctypes.c_void_p, ctypes.c_uint8
    loaded.initBcg729EncoderChannel.restype = loaded.initBcg729DecoderChannel.restype = pointer
    loaded.closeBcg729EncoderChannel.argtypes = loaded.closeBcg729DecoderChannel.argtypes = [pointer]
    loaded.bcg729Encoder.argtypes = [pointer] * 4
    loaded.bcg729Decoder.argtypes = [pointer, pointer, byte, byte, byte, byte, pointer]
    return loaded


def to_pcm(samples):
    return np.clip(np.rint(samples * 32768), -32768, 32767).astype(np.int16)


def encode(pcm):
    """int16 samples to (frames, 10) bytes."""
    pcm = np.ascontiguousarray(pcm, np.int16)
    packed, length = np.zeros((len(pcm) // 80, 10), np.uint8), np.zeros(1, np.uint8)
    source, target, written = pcm.ctypes.data, packed.ctypes.data, length.ctypes.data
    channel, encode_frame = library().initBcg729EncoderChannel(0), library().bcg729Encoder
    for frame in range(len(packed)):
        encode_frame(channel, source + 160 * frame, target + 10 * frame, written)
    library().closeBcg729EncoderChannel(channel)
    return packed


def decode(packed):
    """(frames, 10) bytes to int16 samples."""
    packed = np.ascontiguousarray(packed, np.uint8)
    pcm = np.zeros(80 * len(packed), np.int16)
    source, target = packed.ctypes.data, pcm.ctypes.data
    channel, decode_frame = library().initBcg729DecoderChannel(), library().bcg729Decoder
    for frame in range(len(packed)):
        decode_frame(channel, source + 10 * frame, 10, 0, 0, 0, target + 160 * frame)
    library().closeBcg729DecoderChannel(channel)
    return pcm
