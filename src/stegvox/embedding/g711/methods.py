"""Each works in level order, where neighbouring numbers are neighbouring amplitudes."""

from dataclasses import replace

import numpy as np

from stegvox.core.errors import StegvoxError
from stegvox.core.frames import Fields, FrameStream, Mask
from stegvox.core.keys import Key
from stegvox.embedding import samples
from stegvox.embedding.coders import NO_SYMBOL, Bits, Costs, Trellis
from stegvox.embedding.method import Method, Positions
from stegvox.g711.companding import SAMPLE_OF, STEP_OF, law_of
from stegvox.g711.levels import FIELD_NAMES, FRAME_SAMPLES, OFFSETS

_MINUS_ZERO, _PLUS_ZERO = 127, 128


def _speech(stream: FrameStream) -> Fields:
    return stream.fields[stream.is_speech].ravel()


def _with_speech(stream: FrameStream, values: Fields) -> FrameStream:
    fields = stream.fields.copy()
    fields[stream.is_speech] = values.reshape(-1, FRAME_SAMPLES)
    return replace(stream, fields=fields)


class Replacement(Method[FrameStream, FrameStream]):
    """The lowest bit is overwritten."""

    medium = "g711"
    fields = FIELD_NAMES
    salts = True

    def symbols(self, stego: FrameStream, key: Key) -> Bits:
        return samples.lowest_bits(_speech(stego))

    def positions(self, stego: FrameStream) -> Positions:
        return (stego.positions[stego.is_speech, None] * FRAME_SAMPLES + np.arange(FRAME_SAMPLES)).ravel()

    def embed(self, cover: FrameStream, carrying: Mask, bits: Bits, key: Key) -> FrameStream:
        return _with_speech(cover, samples.replaced(_speech(cover), carrying, bits))


class SequentialReplacement(Replacement):
    """In every sample from the start, as SteganRTP does."""

    in_order = True


class Matching(Replacement):
    """A sample whose lowest bit is wrong moves one level up or down."""

    def embed(self, cover: FrameStream, carrying: Mask, bits: Bits, key: Key) -> FrameStream:
        values = _speech(cover)
        least = values & OFFSETS["pcma"]
        return _with_speech(
            cover, samples.matched(values, carrying, bits, key, least=least, most=least + 255)
        )


class Adaptive(Matching):
    """Matching where it shows least: in small samples of noisy stretches."""

    coder = Trellis()

    def costs(self, cover: FrameStream, key: Key) -> Costs:
        values = _speech(cover)
        return samples.step_costs(SAMPLE_OF[values], STEP_OF[values])[:, None]


class ZeroSign(Replacement):
    """After Aoki: µ-law has a code for -0 and one for +0, so the sound does not change at all."""

    salts = False

    def prepare(self, cover: FrameStream, name: object) -> FrameStream:
        if law_of(_speech(cover)) != "pcmu":
            raise StegvoxError(f"{name}: zero-sign needs µ-law, since A-law has no code for zero")
        return cover

    def symbols(self, stego: FrameStream, key: Key) -> Bits:
        values = _speech(stego)[:, None]
        is_zero = (values == _MINUS_ZERO) | (values == _PLUS_ZERO)
        return np.where(is_zero, values - _MINUS_ZERO, NO_SYMBOL).astype(np.int8)

    def embed(self, cover: FrameStream, carrying: Mask, bits: Bits, key: Key) -> FrameStream:
        changed = carrying & (self.symbols(cover, key)[:, 0] != NO_SYMBOL)
        return _with_speech(cover, np.where(changed, bits[:, 0] + np.int16(_MINUS_ZERO), _speech(cover)))
