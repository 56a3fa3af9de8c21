"""Putting a message into a cover, and getting it back."""

import numpy as np

from stegvox.core.errors import NothingFoundError, StegvoxError
from stegvox.core.files import PathLike
from stegvox.core.frames import Kind
from stegvox.core.keys import Key
from stegvox.embedding.cover import Cover, read_speech
from stegvox.embedding.embedder import check_rate, find_embedder
from stegvox.embedding.message import MAX_MESSAGE_BYTES, OVERHEAD_BYTES, seal, unseal
from stegvox.g729.encoder import encode_samples
from stegvox.g729.frames import Stream
from stegvox.streams.reader import read_g729


def encode(audio: PathLike) -> Stream:
    """Encode an audio file of any format, rate and channel count as G.729A."""
    return encode_samples(read_speech(audio))


def embed(
    cover: PathLike | Stream,
    *,
    method: str,
    rate: float,
    key: str | bytes,
    message: bytes | None = None,
    seed: int | None = None,
    ssrc: int | None = None,
    number: int | None = None,
) -> Stream:
    """Hide `message` in a share `rate` of the frames of an audio file or a G.729 stream.

    Random bits, drawn from `seed` if there is one, fill whatever the message leaves. `ssrc` or `number` picks
    one stream of a capture.

    Raises:
        StegvoxError: the message does not fit. The error gives the capacity.
    """
    check_rate(rate)
    embedder, secret = find_embedder(method), next(Key.of_version_1(key))
    name = "the cover" if isinstance(cover, Stream) else cover
    source = Cover(cover) if isinstance(cover, Stream) else Cover.read(cover, ssrc=ssrc, number=number)
    if embedder.encodes:
        source = source.as_speech(name)
    else:
        source.stream.require(embedder.fields, name, method)

    carrying = secret.carrying_frames(source.speech_frames, rate)
    carried = np.random.default_rng(seed).integers(
        2, size=carrying.sum() * embedder.bits_per_frame, dtype=np.int8
    )
    if message is not None:
        capacity = min(len(carried) // 8 - OVERHEAD_BYTES, MAX_MESSAGE_BYTES)
        if len(message) > capacity:
            raise StegvoxError(
                f"{name}: the message of {len(message)} bytes does not fit: the capacity with {method} "
                f"at rate {rate:g} is {max(capacity, 0)} bytes; raise the rate or use a longer cover"
            )
        sealed = np.unpackbits(np.frombuffer(seal(message, secret), np.uint8))
        carried[: len(sealed)] = sealed
    bits = np.zeros((len(carrying), embedder.bits_per_frame), np.int8)
    bits[carrying] = carried.reshape(-1, embedder.bits_per_frame)
    return embedder.embed(source, carrying, bits, secret)


def extract(
    stego: PathLike | Stream,
    *,
    method: str,
    rate: float,
    key: str | bytes,
    ssrc: int | None = None,
    number: int | None = None,
) -> bytes:
    """Return the message that `embed` hid. Of a capture's streams, the first that holds one gives it.

    Raises:
        NothingFoundError: there is no message with this method, rate and key.
    """
    check_rate(rate)
    embedder, secret = find_embedder(method), next(Key.of_version_1(key))
    name = "the stream" if isinstance(stego, Stream) else stego
    streams = (
        [stego]
        if isinstance(stego, Stream)
        else (found for *_, found in read_g729(stego, ssrc=ssrc, number=number))
    )
    hint = ""
    for stream in streams:
        stream.require(embedder.fields, name, method)
        speech = stream.fields[stream.is_speech]
        bits = embedder.read(speech[secret.carrying_frames(len(speech), rate)], secret)
        if (message := unseal(np.packbits(bits).tobytes(), secret)) is not None:
            return message
        if Kind.LOST in stream.kinds:
            hint = "; packets were lost, and a message does not survive that"
    raise NothingFoundError(f"{name}: no message found with this method, rate and key{hint}")
