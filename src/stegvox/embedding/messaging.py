"""Putting a message into a cover, and getting it back."""

import bisect
import os
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from stegvox.core.errors import NothingFoundError, StegvoxError
from stegvox.core.files import PathLike, check_output
from stegvox.core.frames import FrameStream, Kind
from stegvox.core.keys import Key, Passphrase
from stegvox.core.pipes import rereadable
from stegvox.embedding import plain
from stegvox.embedding.amr.method import AmrMethod
from stegvox.embedding.carrier import RATES, Carrier, method_key, nearest_rate
from stegvox.embedding.medium import CAPTURE_SUFFIXES, Choice, suffix_of
from stegvox.embedding.message import MAX_MESSAGE_BYTES, OVERHEAD_BYTES, seal, unseal
from stegvox.embedding.method import AnyMethod, check_rate, check_size, random_change
from stegvox.embedding.registry import find_medium, find_methods, media, medium_of, methods_of, readings
from stegvox.g711.files import RAW_SUFFIXES, is_g711_file
from stegvox.g729.frames import Stream

_AMR_SUFFIXES = (".amr", ".awb", ".3gp")
_LEAST_CORRECTED_BYTES = 64  # with less room, there are too few pilots to find the place after a lost start


def encode(audio: PathLike) -> Stream:
    """Encode an audio file of any format, rate and channel count as G.729A."""
    from stegvox.embedding.cover import read_speech
    from stegvox.g729.encoder import encode_samples

    return encode_samples(read_speech(audio))


def encode_amr(audio: PathLike, codec: str = "amr-12.2") -> FrameStream:
    """Encode an audio file in one mode of AMR or AMR-WB, with the system's opencore-amr or vo-amrwbenc."""
    from stegvox.embedding.amr.medium import encode_audio

    return encode_audio(audio, codec)


def embed(
    cover: PathLike | FrameStream,
    *,
    method: str,
    key: Passphrase,
    rate: float | None = None,
    message: bytes | None = None,
    error_correction: bool = False,
    seed: int | None = None,
    ssrc: int | None = None,
    number: int | None = None,
) -> Any:
    """Hide `message` in a share `rate` of the frames or samples of an audio file or a stream.

    It gives a `Stream` for a G.729 method, a `FrameStream` for G.711 or AMR, and a `PcmAudio` for PCM.
    Methods joined by "+" share the stream. Without a `rate`, the lowest that fits is taken. Random bits,
    drawn from `seed` if there is one, fill whatever the message leaves. `ssrc` or `number` picks one stream
    of a capture.

    Raises:
        StegvoxError: the message does not fit. The error gives the capacity.
    """
    if not isinstance(cover, FrameStream):
        path, choice = rereadable(cover), Choice(ssrc, number)
        methods = _methods_for(method, path, None, choice)
        source = find_medium(methods[0].medium).cover(path, None, choice)
        return _hidden(source, cover, methods, rate, key, message, error_correction, seed)
    methods = find_methods(method, cover.codec)
    if medium_of(cover.codec) != methods[0].medium:
        raise StegvoxError(f"the cover: is a {cover.codec} stream, which {method} cannot use")
    from stegvox.embedding.cover import Cover

    source = Cover(cover) if isinstance(cover, Stream) else cover
    return _hidden(source, "the cover", methods, rate, key, message, error_correction, seed)


def embed_file(
    cover: PathLike,
    out: PathLike,
    *,
    key: Passphrase,
    method: str | None = None,
    rate: float | None = None,
    message: bytes | None = None,
    error_correction: bool | None = None,
    seed: int | None = None,
    ssrc: int | None = None,
    number: int | None = None,
    force: bool = False,
) -> None:
    """As `embed`, into a file of the format of `out`'s extension.

    A capture written from a capture keeps every packet. `error_correction` is on for a capture unless it is
    given. For an audio file, the `method` that shows least is the default.
    """
    check_output(out, force=force, inputs=[cover])
    cover = rereadable(cover)
    methods = _methods_for(method or _default_method(cover, out), cover, out, Choice(ssrc, number))
    medium = find_medium(methods[0].medium)
    source = medium.cover(cover, out, Choice(ssrc, number))
    corrected = suffix_of(out) in CAPTURE_SUFFIXES if error_correction is None else error_correction
    medium.write(
        _hidden(source, cover, methods, rate, key, message, corrected, seed), source, out, force=force
    )


def _methods_for(names: str, cover: PathLike, out: PathLike | None, choice: Choice) -> list[AnyMethod]:
    """Where several codecs have these methods, the cover's streams decide, or else `out`'s extension."""
    usual, *others = options = readings(names)
    for methods in options if others else ():
        if next(find_medium(methods[0].medium).stegos(cover, choice), None) is not None:
            return methods
    return find_methods(names, "amr") if others and suffix_of(out or "") in _AMR_SUFFIXES else usual


def _default_method(cover: PathLike, out: PathLike) -> str:
    if suffix_of(out) in RAW_SUFFIXES or (suffix_of(out) in (".wav", ".au") and is_g711_file(cover)):
        return "g711-adaptive"
    if suffix_of(out) in (*CAPTURE_SUFFIXES, ".g729"):
        raise StegvoxError(f"{out}: needs a --method, such as cnv for G.729 or g711-matching for G.711")
    if suffix_of(out) in _AMR_SUFFIXES:
        raise StegvoxError(f"{out}: needs a --method, such as pulse-sum or lag-parity")
    return "pcm-adaptive"


def _hidden(
    cover: Any,
    name: object,
    methods: Sequence[AnyMethod],
    rate: float | None,
    passphrase: Passphrase,
    message: bytes | None,
    corrected: bool,
    seed: int | None,
) -> Any:
    if rate is not None:
        check_rate(rate)
    for method in methods:
        cover = method.prepare(cover, name)
    random = np.random.default_rng(seed)
    if message is None:
        if rate is None:
            raise StegvoxError("give a --message to hide, or a --rate to fill with random bits")
        key = Key.from_passphrase(passphrase)
        changes = [random_change(method, cover, rate, random, method_key(key, method)) for method in methods]
        return methods[0].embed_all(cover, changes)

    framing = _corrected() if corrected else plain
    carriers = [
        Carrier.of(method, cover, passphrase, is_cover=True, salted=not corrected) for method in methods
    ]
    check_size(name, sum(carrier.symbols.size for carrier in carriers))

    def room(rate: float) -> int:
        return int(min(framing.capacity(carriers, rate) // 8 - OVERHEAD_BYTES, MAX_MESSAGE_BYTES))

    if rate is None:
        wanted = max(len(message), _LEAST_CORRECTED_BYTES * corrected)
        rate = RATES[max(bisect.bisect(RATES, False, key=lambda rate: room(rate) < wanted) - 1, 0)]
    rate = nearest_rate(rate)
    if len(message) > (capacity := room(rate)):
        mends = ["raise the rate"] * (rate < 1) + ["use a longer cover"]
        raise StegvoxError(
            f"{name}: the message of {len(message)} bytes does not fit: the capacity with "
            f"{'+'.join(method.name for method in methods)} at rate {rate:g} is {max(capacity, 0)} bytes"
            f"{', after error correction' * corrected}; {' or '.join(mends)}"
        )
    stego = methods[0].embed_all(
        cover, list(framing.write(carriers, rate, seal(message, carriers[0].message_key), random))
    )
    if _message_in(stego, methods, [rate], passphrase, corrected=corrected) != message:
        raise StegvoxError(
            f"{name}: the message could not be read back; use one method, or a shorter message"
        )
    return stego


def _corrected() -> Any:
    """Imported late, since its kernels need Numba."""
    from stegvox.embedding import corrected

    return corrected


def _message_in(
    stego: Any,
    methods: Sequence[AnyMethod],
    rates: Sequence[float],
    passphrase: Passphrase,
    *,
    corrected: bool,
    search: bool = False,
) -> bytes | None:
    carriers = (
        Carrier.of(method, stego, passphrase, is_cover=False, salted=not corrected) for method in methods
    )
    found = _corrected().read(carriers, rates, search=search) if corrected else plain.read(carriers, rates)
    for carrier, sealed in found:
        if (message := unseal(sealed, carrier.message_key)) is not None:
            return message
    return None


def extract(
    stego: Any,
    *,
    key: Passphrase,
    method: str | None = None,
    rate: float | None = None,
    ssrc: int | None = None,
    number: int | None = None,
) -> bytes:
    """Return the message in a file, or in what `embed` gave. The first stream that holds one gives it.

    The key finds the `method` and the `rate`; giving them only saves time.

    Raises:
        NothingFoundError: there is no message under this key.
    """
    if rate is not None:
        check_rate(rate)
    named = {methods[0].medium: methods for methods in readings(method)} if method else {}
    rates = [nearest_rate(rate)] if rate else RATES
    is_file = isinstance(stego, str | os.PathLike)
    name, hint, seen = stego if is_file else "the stream", "", 0
    source = rereadable(stego) if is_file else stego

    def streams() -> Iterator[tuple[Any, list[AnyMethod]]]:
        for medium in (named or media()) if is_file else [medium_of(stego.codec)]:
            methods = named.get(medium, next(iter(named.values()))) if named else list(methods_of(medium))
            for stream in find_medium(medium).stegos(source, Choice(ssrc, number)) if is_file else [stego]:
                if readable := _readable(methods, medium, stream, name, strictly=bool(named)):
                    yield stream, readable

    if (
        is_file and suffix_of(stego) in CAPTURE_SUFFIXES
    ):  # it may hold many calls, so first the quick, usual way
        for stream, methods in streams():
            if (message := _message_in(stream, methods, rates, key, corrected=True)) is not None:
                return message
    for stream, methods in streams():
        seen += 1
        for corrected in (False, True):
            if (
                message := _message_in(stream, methods, rates, key, corrected=corrected, search=True)
            ) is not None:
                return message
        if isinstance(stream, Stream):
            from stegvox.embedding.version_1 import read_version_1

            if (message := read_version_1(stream, methods, rate, key)) is not None:
                return message
        if isinstance(stream, FrameStream) and Kind.LOST in stream.kinds:
            hint = "; packets were lost, and only a message with error correction survives that"
    if not seen:
        what = "stream or lossless audio" if ssrc is None and number is None else "such stream"
        raise StegvoxError(f"{name}: holds no {what} that {method or 'any method'} could read")
    given = ", ".join(["method"] * bool(method) + ["rate"] * bool(rate))
    raise NothingFoundError(f"{name}: no message found with this {given}{' and ' * bool(given)}key{hint}")


def _readable(
    methods: list[AnyMethod], medium: str, stream: Any, name: object, *, strictly: bool
) -> list[AnyMethod]:
    """Codeword text may hold only some of the fields, and a mode of AMR may not suit a method."""
    if methods[0].medium != medium:
        raise StegvoxError(f"{name}: is a {medium} stream, which {methods[0].name} cannot use")
    if not isinstance(stream, FrameStream):
        return methods
    methods = [method for method in methods if not (isinstance(method, AmrMethod) and method.refusal(stream))]
    for method in methods if strictly else ():
        stream.require(method.fields, name, method.name)
    return [method for method in methods if set(method.fields) <= set(stream.known_fields)]
