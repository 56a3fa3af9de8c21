"""The base of the G.729 methods, and the simpler embedder that another package may provide."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol

import numpy as np

from stegvox.core.files import PathLike
from stegvox.core.frames import Fields, Mask
from stegvox.core.keys import Key
from stegvox.embedding.coders import Bits as Bits
from stegvox.embedding.cover import Cover
from stegvox.embedding.method import AnyMethod, Change, Method, Positions
from stegvox.embedding.registry import find_method
from stegvox.g729.frames import Stream
from stegvox.g729.restriction import Allowed, Restriction


class CapturedCover(Cover):
    """A stream that goes back into its own packets, so its gaps are closed for the encoder, not filled."""

    def __init__(self, original: Stream, speech: Cover | None = None) -> None:
        super().__init__(original if speech is None else speech.source)
        self.original = original

    def as_speech(self, name: PathLike) -> Cover:
        if self.source is not self.original:
            return self
        speech = Stream.of_speech(self.original.fields[self.original.is_speech], self.original.known_fields)
        return CapturedCover(self.original, Cover(speech).as_speech(name))

    def refilled(self, stego: Stream) -> Stream:
        fields = self.original.fields.copy()
        fields[self.original.is_speech] = stego.fields[stego.is_speech]
        return replace(self.original, fields=fields)


class G729Method(Method[Cover, Stream]):
    """Its units are the speech frames. A subclass gives `read`, and either `restriction` or `embed`."""

    medium = "g729"
    bits_per_frame: int
    encodes = False  # whether it works inside the encoder, and so needs speech rather than a stream
    selective = False  # whether `read` can give NO_SYMBOL

    @abstractmethod
    def read(self, fields: Fields, key: Key) -> Bits:
        """The (frames, bits_per_frame) that the speech frames of a stream hold, if they carry."""

    def restriction(self, carrying: Mask, bits: Bits, key: Key) -> Restriction | None:
        """The limits on the encoder's searches that embed `bits`, where those are all that it takes."""
        return None

    def embed(self, cover: Cover, carrying: Mask, bits: Bits, key: Key) -> Stream:
        restriction = self.restriction(carrying, bits, key)
        assert restriction is not None, "a method must give `restriction` or `embed`"
        return cover.encode(restriction)

    def symbols(self, stego: Stream, key: Key) -> Bits:
        stego.require(self.fields, "the stream", self.name)
        return self.read(stego.fields[stego.is_speech], key)

    def positions(self, stego: Stream) -> Positions:
        return stego.positions[stego.is_speech]

    def cover_positions(self, cover: Cover) -> Positions | None:
        stream = cover.original if isinstance(cover, CapturedCover) else cover.source
        return self.positions(stream) if isinstance(stream, Stream) else None

    def prepare(self, cover: Cover, name: object) -> Cover:
        if self.encodes:
            return cover.as_speech(str(name))
        cover.stream.require(self.fields, name, self.name)
        return cover

    def cover_symbols(self, cover: Cover, key: Key) -> Bits:
        if self.selective or self.coder.needs_cover:
            return self.symbols(cover.stream, key)
        return np.zeros((cover.speech_frames, self.bits_per_frame), np.int8)  # spares an encoding

    def disturbs(self, other: AnyMethod) -> bool:
        assert isinstance(other, G729Method)
        return other.selective or (self.encodes and other.coder.needs_cover and not other.encodes)

    @classmethod
    def embed_all(cls, cover: Cover, changes: Sequence[Change]) -> Stream:
        """The methods inside the encoder share one pass of it. The others then change its stream."""
        limits: dict[str, Allowed] = {}
        first, later = cover, []
        for change in changes:
            method = change.method
            assert isinstance(method, G729Method)
            if (restriction := method.restriction(*change[1:])) is None:
                later.append((not method.encodes, change))
            else:
                limits |= restriction
        if limits:
            cover = Cover(cover.encode(limits))
        for _, (each, carrying, bits, key) in sorted(later, key=lambda pair: pair[0]):
            if isinstance(first, CapturedCover) and cover is not first:
                cover = CapturedCover(first.refilled(cover.stream))
            cover = Cover(each.embed(each.prepare(cover, "the cover"), carrying, bits, key))
        return first.refilled(cover.stream) if isinstance(first, CapturedCover) else cover.stream


class Embedder(Protocol):
    """One way to put bits in a G.729 frame: all that a plug-in has to provide."""

    bits_per_frame: int
    fields: tuple[str, ...]  # those that `read` needs
    encodes: bool

    def embed(self, cover: Cover, carrying: Mask, bits: Bits, key: Key) -> Stream: ...

    def read(self, fields: Fields, key: Key) -> Bits: ...


class PlugIn(G729Method):
    def __init__(self, embedder: Embedder) -> None:
        self._embedder = embedder
        self.bits_per_frame, self.fields = embedder.bits_per_frame, embedder.fields
        self.encodes = embedder.encodes

    def read(self, fields: Fields, key: Key) -> Bits:
        return np.asarray(self._embedder.read(fields, key), np.int8)

    def embed(self, cover: Cover, carrying: Mask, bits: Bits, key: Key) -> Stream:
        return self._embedder.embed(cover, carrying, bits, key)


def find_embedder(name: str) -> G729Method:
    """A method that is known to be for G.729."""
    method = find_method(name)
    assert isinstance(method, G729Method)
    return method
