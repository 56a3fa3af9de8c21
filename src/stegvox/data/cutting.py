"""What differs between codecs when recordings are cut into clips."""

from collections.abc import Iterator, Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from stegvox.amr.encoder import encode
from stegvox.amr.frames import MODES, of_speech
from stegvox.amr.subframes import NARROW_12_2
from stegvox.core.arrays import true_runs
from stegvox.core.audio import Samples, read_mono, read_opening, to_pcm16
from stegvox.core.errors import StegvoxError
from stegvox.core.files import PathLike
from stegvox.core.frames import FrameStream
from stegvox.data.clips import G729, PCM
from stegvox.embedding.cover import Cover, read_speech
from stegvox.embedding.method import AnyMethod
from stegvox.embedding.pcm.methods import PcmAudio
from stegvox.embedding.registry import medium_of
from stegvox.g711 import levels
from stegvox.g711.companding import compress, to_stream
from stegvox.g729.analysis import analyse
from stegvox.g729.frames import FRAMES_PER_SECOND, SAMPLE_RATE, Stream
from stegvox.streams.reader import read_frames
from stegvox.streams.track import NoStreamError, NotG729Error

PCM_RATE = 16_000


class Cutter(Protocol):
    """A row is a frame, or for PCM a sample. A run is a cover with no gap."""

    codec: str
    rows_per_second: int

    def runs(self, path: PathLike, limit: int | None, turn: int) -> Iterator[Any]:
        """Of audio, only the first `limit` rows. `turn` counts the recordings."""

    def rows(self, run: Any) -> int: ...

    def part(self, run: Any, start: int, stop: int) -> Any: ...

    def inputs(self, cover_or_stego: Any) -> tuple[NDArray[np.int16], tuple[str, ...]]:
        """The rows as `Clips.inputs` holds them, and the fields that are known."""


def _speech(path: PathLike, limit: int | None, error: NotG729Error) -> Samples:
    if limit is None:
        return read_speech(path, error)
    return read_opening(path, limit / FRAMES_PER_SECOND + 1, SAMPLE_RATE)  # an encoder looks ahead


def _stretches(path: PathLike, codec: str) -> list[tuple[FrameStream, int, int]]:
    return [
        (stream, start, stop)
        for *_, stream in read_frames(path, codec)
        for start, stop in true_runs(stream.is_speech).tolist()
    ]


class G729Cutter:
    codec, rows_per_second = G729, FRAMES_PER_SECOND

    def runs(self, path: PathLike, limit: int | None, turn: int) -> Iterator[Cover]:
        try:
            for stream, start, stop in _stretches(path, self.codec):
                yield Cover(Stream.of_speech(stream.fields[start:stop], stream.known_fields))
        except NotG729Error as error:
            cover = Cover(analyse(_speech(path, limit, error)))
            yield cover if limit is None else cover.part(0, limit)

    def rows(self, run: Cover) -> int:
        return run.speech_frames

    def part(self, run: Cover, start: int, stop: int) -> Cover:
        return run.part(start, stop)

    def inputs(self, cover_or_stego: Cover | Stream) -> tuple[NDArray[np.int16], tuple[str, ...]]:
        stream = cover_or_stego.stream if isinstance(cover_or_stego, Cover) else cover_or_stego
        return stream.fields, stream.known_fields


class G711Cutter:
    """Audio files take the `laws` in turn."""

    codec, rows_per_second = levels.SCHEMA.codec, FRAMES_PER_SECOND

    def __init__(self, laws: Sequence[str]) -> None:
        self.laws = laws

    def runs(self, path: PathLike, limit: int | None, turn: int) -> Iterator[FrameStream]:
        try:
            for stream, start, stop in _stretches(path, self.codec):
                yield self.part(stream, start, stop)
        except NotG729Error as error:
            stream = to_stream(
                compress(to_pcm16(_speech(path, limit, error)), self.laws[turn % len(self.laws)])
            )
            yield stream if limit is None else self.part(stream, 0, limit)

    def rows(self, run: FrameStream) -> int:
        return len(run.fields)

    def part(self, run: FrameStream, start: int, stop: int) -> FrameStream:
        return to_stream(run.fields[start:stop].ravel())

    def inputs(self, cover_or_stego: FrameStream) -> tuple[NDArray[np.int16], tuple[str, ...]]:
        return cover_or_stego.fields, cover_or_stego.known_fields


class AmrCutter:
    """Audio, and AMR files with no frames in the mode `codec`, are encoded in it."""

    def __init__(self, codec: str) -> None:
        if codec not in MODES:
            raise StegvoxError(f"no mode of AMR is named '{codec}'; choose from {', '.join(MODES)}")
        self.codec, self.rows_per_second = codec, MODES[codec].schema.frames_per_second

    def runs(self, path: PathLike, limit: int | None, turn: int) -> Iterator[FrameStream]:
        try:
            for stream, start, stop in _stretches(path, self.codec):
                yield self.part(stream, start, stop)
        except (NotG729Error, NoStreamError):
            rate = MODES[self.codec].schema.sample_rate
            samples = (
                read_mono(path, rate)
                if limit is None
                else read_opening(path, limit / self.rows_per_second, rate)
            )
            yield encode(to_pcm16(samples), self.codec)

    def rows(self, run: FrameStream) -> int:
        return len(run.fields)

    def part(self, run: FrameStream, start: int, stop: int) -> FrameStream:
        return of_speech(self.codec, run.fields[start:stop])

    def inputs(self, cover_or_stego: FrameStream) -> tuple[NDArray[np.int16], tuple[str, ...]]:
        return cover_or_stego.fields, cover_or_stego.known_fields


class PcmCutter:
    codec, rows_per_second = PCM, PCM_RATE

    def runs(self, path: PathLike, limit: int | None, turn: int) -> Iterator[PcmAudio]:
        samples = (
            read_mono(path, PCM_RATE) if limit is None else read_opening(path, limit / PCM_RATE, PCM_RATE)
        )
        yield PcmAudio(to_pcm16(samples).astype(np.int32)[:, None], PCM_RATE)

    def rows(self, run: PcmAudio) -> int:
        return len(run.samples)

    def part(self, run: PcmAudio, start: int, stop: int) -> PcmAudio:
        return PcmAudio(run.samples[start:stop], run.rate)

    def inputs(self, cover_or_stego: PcmAudio) -> tuple[NDArray[np.int16], tuple[str, ...]]:
        return cover_or_stego.samples[:, 0].astype(np.int16), ()


def find_cutter(methods: Sequence[AnyMethod], codec: str | None = None) -> Cutter:
    first = methods[0]
    if others := [method.name for method in methods if method.medium != first.medium]:
        raise StegvoxError(
            f"{first.name} and {others[0]} give clips of different codecs; make a data set of each"
        )
    if codec and (medium_of(codec) != first.medium or first.medium not in (codec, "amr")):
        raise StegvoxError(f"{first.name} is a method for {first.medium}, so it cannot give clips of {codec}")
    if first.medium == "amr":
        return AmrCutter(codec or NARROW_12_2)
    laws = ["pcmu"] if "zero-sign" in (method.name for method in methods) else list(levels.OFFSETS)
    cutters: list[Cutter] = [G729Cutter(), G711Cutter(laws), PcmCutter()]
    for cutter in cutters:
        if cutter.codec == first.medium:
            return cutter
    raise StegvoxError(
        f"{first.name} hides bits in packets, which rules find and no model learns, so it gives no clips; "
        "`embed` writes its captures"
    )
