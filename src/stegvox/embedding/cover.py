"""What an embedder starts from: speech to encode, or a finished stream."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from stegvox.core.audio import NotAudioError, Samples, read_mono
from stegvox.core.errors import StegvoxError
from stegvox.core.files import PathLike
from stegvox.core.pipes import rereadable
from stegvox.core.simd import Floats
from stegvox.g729.analysis import Analysis, analyse
from stegvox.g729.decoder import decode
from stegvox.g729.encoder import ANNEX_A, Style, encode_analysis
from stegvox.g729.frames import FIELD_NAMES, FRAME_SAMPLES, FRAMES_PER_SECOND, SAMPLE_RATE, Stream
from stegvox.g729.restriction import Restriction
from stegvox.streams.reader import read_stream
from stegvox.streams.track import MAX_HOURS, NotG729Error

_MAX_PAUSE_SECONDS = 3600  # a few packets can claim a hold of any length, and decoding fills it


@dataclass(eq=False)
class Cover:
    """Analysed speech, or a stream. `lsf_weights` and `style` are passed on to the encoder."""

    source: Analysis | Stream
    lsf_weights: Floats | None = None
    style: Style = ANNEX_A

    @classmethod
    def read(cls, path: PathLike, *, ssrc: int | None = None, number: int | None = None) -> Self:
        """Read a G.729 stream in any form, or any audio file."""
        path = rereadable(path)
        try:
            return cls(read_stream(path, ssrc=ssrc, number=number))
        except NotG729Error as error:
            return cls(analyse(read_speech(path, error)))

    @cached_property
    def stream(self) -> Stream:
        """The stream with nothing hidden."""
        return self.source if isinstance(self.source, Stream) else self.encode({})

    @property
    def speech_frames(self) -> int:
        return self.source.speech_frames if isinstance(self.source, Stream) else len(self.source.lsf)

    def encode(self, restriction: Restriction) -> Stream:
        if isinstance(self.source, Stream):
            raise ValueError("a finished stream must be decoded first; see `as_speech`")
        return encode_analysis(self.source, restriction, lsf_weights=self.lsf_weights, style=self.style)

    def part(self, start: int, stop: int) -> "Cover":
        """Frames `start` to `stop`, which must hold no gap."""
        if isinstance(self.source, Stream):
            return Cover(Stream.of_speech(self.source.fields[start:stop], self.source.known_fields))
        return Cover(Analysis(self.source.speech[start * FRAME_SAMPLES :], self.source.lsf[start:stop]))

    def as_speech(self, name: PathLike) -> "Cover":
        """This cover, decoded if it is a stream, for methods that work inside the encoder."""
        if not isinstance(self.source, Stream):
            return self
        self.source.require(FIELD_NAMES, name, "a method that works inside the encoder")
        if self.source.seconds > 3 * self.speech_frames / FRAMES_PER_SECOND + _MAX_PAUSE_SECONDS:
            raise StegvoxError(
                f"{name}: is nearly all pauses, {self.source.seconds:.0f} s of them; cut it first"
            )
        return Cover(analyse(decoded_samples(self.source)))


def decoded_samples(stream: Stream) -> Samples:
    return np.divide(decode(stream), 32768, dtype=np.float32)


def read_speech(
    path: PathLike, not_g729: NotG729Error | None = None, *, sample_rate: int = SAMPLE_RATE
) -> Samples:
    """Read audio for the encoder. `not_g729` is why the file is no stream, should it be no audio either."""
    try:
        return read_mono(path, sample_rate, max_seconds=MAX_HOURS * 3600)
    except NotAudioError as error:
        if not_g729 is None:
            raise
        cause = str(not_g729).removeprefix(f"{path}: ")
        raise NotSpeechError(f"{path}: is not readable as audio, and {cause}") from error


class NotSpeechError(StegvoxError):
    """A file is neither audio nor G.729."""
