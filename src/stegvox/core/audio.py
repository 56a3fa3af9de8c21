"""The one reader of audio files. It tells each format by its content, and takes "-" and pipes too.

soundfile reads what is stored sample by sample, and PyAV what is compressed.
"""

import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO

import numpy as np
import soundfile
import soxr
from numpy.typing import NDArray

from stegvox.core.errors import StegvoxError
from stegvox.core.files import PathLike
from stegvox.core.pipes import rereadable
from stegvox.core.progress import log

Samples = NDArray[np.float32]

MIN_SAMPLE_RATE, MAX_SAMPLE_RATE = 1_000, 768_000
MAX_HOURS = 24
_BLOCK_FRAMES = 1 << 16
_COMPRESSED_SIGNATURES = (b"OggS", b"ID3", b"\xff")  # libsndfile opens these, but cuts some short
_UNKNOWN_FRAMES, _HEADER_BYTES = 2**63 - 1, 8192


class NotAudioError(StegvoxError):
    """A file is in no known audio format."""


@dataclass(frozen=True)
class OpenAudio:
    """An audio file that is being read.

    Attributes:
        subtype: soundfile's name for the samples, such as PCM_16 or ULAW, or else the codec's, such as MP3.
        frames: as the header announces them. They are true only if `counted`.
        blocks: shaped (frames, channels), with full scale at 1.
    """

    samplerate: int
    channels: int
    subtype: str
    frames: int
    counted: bool
    blocks: Iterator[Samples]


@dataclass(frozen=True)
class AudioFile:
    """An audio file's true size. `path` can be read any number of times, even if it came through a pipe."""

    path: PathLike
    samples: int
    rate: int
    channels: int
    subtype: str

    @property
    def seconds(self) -> float:
        return self.samples / self.rate

    @property
    def is_exact(self) -> bool:
        """Whether the file stores each sample's own value, and no codec's or compander's idea of it."""
        return self.subtype.startswith(("PCM_", "ALAC_", "FLOAT", "DOUBLE"))


@contextmanager
def open_audio(path: PathLike) -> Iterator[OpenAudio]:
    """Open an audio file for reading once. Raises NotAudioError for any other file."""
    path = rereadable(path)
    with ExitStack() as stack:
        named = stack.enter_context(Path(path).open("rb"))
        # By descriptor: given a name, both libraries guess headerless formats from the extension.
        file = stack.enter_context(open(named.fileno(), "rb", buffering=0, closefd=False))
        audio = _open_stored(file, path, stack) or _open_compressed(file, path, stack)
        if not MIN_SAMPLE_RATE <= audio.samplerate <= MAX_SAMPLE_RATE:
            raise StegvoxError(
                f"{path}: the sample rate of {audio.samplerate} Hz is outside "
                f"{MIN_SAMPLE_RATE} to {MAX_SAMPLE_RATE} Hz"
            )
        yield audio


def _open_stored(file: BinaryIO, path: PathLike, stack: ExitStack) -> OpenAudio | None:
    if file.read(4).startswith(_COMPRESSED_SIGNATURES):
        return None
    file.seek(0)
    try:
        # By a copy of the descriptor, since libsndfile closes it when it does not know the format.
        audio = stack.enter_context(soundfile.SoundFile(os.dup(file.fileno())))
    except soundfile.LibsndfileError:
        return None
    unclosed = not audio.frames and os.fstat(file.fileno()).st_size > _HEADER_BYTES  # as a recorder leaves it
    if audio.subtype.startswith("MPEG") or audio.frames == _UNKNOWN_FRAMES or unclosed:
        return None

    def blocks() -> Iterator[Samples]:
        try:
            while len(block := audio.read(_BLOCK_FRAMES, dtype="float32", always_2d=True)):
                yield block
        except soundfile.LibsndfileError as error:
            raise StegvoxError(f"{path}: the audio is damaged ({error.error_string.rstrip('.')})") from error

    checked = _checked(blocks(), audio.samplerate, path)
    return OpenAudio(
        audio.samplerate, audio.channels, audio.subtype, audio.frames, audio.format != "FLAC", checked
    )


def _open_compressed(file: BinaryIO, path: PathLike, stack: ExitStack) -> OpenAudio:
    from stegvox.core.compressed import Decoder, UndecodableError

    file.seek(0)
    try:
        decoder = stack.enter_context(closing(Decoder(file)))
    except UndecodableError as error:
        raise NotAudioError(f"{path}: not readable as audio ({error})") from error

    def blocks() -> Iterator[Samples]:
        try:
            yield from decoder.blocks(_BLOCK_FRAMES)
        except UndecodableError as error:
            raise StegvoxError(f"{path}: the audio is damaged ({error})") from error
        if decoder.damaged_packets:
            _warn_once(f"{path}: left out {decoder.damaged_packets} damaged packets of audio")

    frames, checked = round(decoder.announced_seconds * decoder.rate), _checked(blocks(), decoder.rate, path)
    return OpenAudio(decoder.rate, decoder.channels, decoder.encoding, frames, False, checked)


@lru_cache(8)
def _warn_once(text: str) -> None:
    """Most commands read a file several times."""
    log.warning("%s", text)


def _checked(blocks: Iterable[Samples], rate: int, path: PathLike) -> Iterator[Samples]:
    samples = 0
    for block in blocks:
        if not np.isfinite(block).all():
            raise StegvoxError(f"{path}: holds samples that are not finite numbers")
        _check_length(path, (samples := samples + len(block)) / rate)
        yield block


def _check_length(path: PathLike, seconds: float, most: float = MAX_HOURS * 3600) -> None:
    if seconds > most:
        raise StegvoxError(f"{path}: is longer than {most / 3600:g} hours; split it")


def measure_audio(path: PathLike) -> AudioFile:
    """A compressed file that was streamed, joined or cut short misstates its length, so it is decoded."""
    path = rereadable(path)
    with open_audio(path) as audio:
        samples = audio.frames if audio.counted else sum(map(len, audio.blocks))
    _check_length(path, samples / audio.samplerate)
    return AudioFile(path, samples, audio.samplerate, audio.channels, audio.subtype)


def read_blocks(path: PathLike) -> Iterator[Samples]:
    """Yield a file's samples, shaped (frames, channels) with full scale at 1, a block at a time."""
    with open_audio(path) as audio:
        yield from audio.blocks


def resampled(blocks: Iterable[Samples], rate: int, new_rate: int) -> Iterator[Samples]:
    """Blocks may be shaped (frames,) or (frames, channels)."""
    blocks = iter(blocks)
    if rate == new_rate:
        yield from blocks
    elif (first := next(blocks, None)) is not None:
        resampler = soxr.ResampleStream(rate, new_rate, 1 if first.ndim == 1 else first.shape[1])
        yield resampler.resample_chunk(first)
        yield from map(resampler.resample_chunk, blocks)
        yield resampler.resample_chunk(first[:0], last=True)


def mix_down(block: Samples) -> Samples:
    """The mean of the channels. As a product, since NumPy is slow to reduce a short axis."""
    channels = block.shape[1]
    return block[:, 0] if channels == 1 else block @ np.full(channels, 1 / channels, np.float32)


def mono_blocks(path: PathLike, rate: int | None = None) -> Iterator[Samples]:
    """The mean of a file's channels, at `rate` or its own."""
    with open_audio(path) as audio:
        yield from resampled(map(mix_down, audio.blocks), audio.samplerate, rate or audio.samplerate)


def read_opening(path: PathLike, seconds: float, rate: int) -> Samples:
    """The first `seconds` of a file, or all of a shorter one, in mono."""
    parts, missing = [np.zeros(0, np.float32)], round(seconds * rate)
    for block in mono_blocks(path, rate):
        parts.append(block[:missing])
        if (missing := missing - len(block)) <= 0:
            break
    return np.concatenate(parts)


def read_mono(path: PathLike, sample_rate: int, *, max_seconds: float = 12 * 3600) -> Samples:
    """Read any audio file as the mean of its channels at `sample_rate`, with full scale at 1."""
    parts, count = [], 0
    with open_audio(path) as audio:
        _check_length(path, audio.counted * audio.frames / audio.samplerate, max_seconds)
        for block in resampled(map(mix_down, audio.blocks), audio.samplerate, sample_rate):
            _check_length(path, (count := count + len(block)) / sample_rate, max_seconds)
            parts.append(block)
    if not count:
        raise StegvoxError(f"{path}: holds no samples")
    return np.concatenate(parts)


def to_pcm16(samples: Samples) -> NDArray[np.int16]:
    return np.rint(samples * 32768).clip(-32768, 32767).astype(np.int16)


def from_pcm16(pcm: NDArray[np.int16]) -> Samples:
    return np.divide(pcm, 32768, dtype=np.float32)
