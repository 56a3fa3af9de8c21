"""Reading audio files."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import soundfile
import soxr
from numpy.typing import NDArray

from stegvox.core.errors import StegvoxError
from stegvox.core.files import PathLike

Samples = NDArray[np.float32]

MIN_SAMPLE_RATE, MAX_SAMPLE_RATE = 1_000, 768_000
_BLOCK_FRAMES = 1 << 16


class NotAudioError(StegvoxError):
    """A file is in no audio format that libsndfile knows."""


@contextmanager
def open_audio(path: PathLike) -> Iterator[soundfile.SoundFile]:
    """Open an audio file for reading, by its content."""
    with Path(path).open("rb") as file:
        try:
            # By descriptor: given a name, libsndfile guesses headerless formats from the extension.
            audio = soundfile.SoundFile(file.fileno(), closefd=False)
        except soundfile.LibsndfileError as error:
            raise NotAudioError(
                f"{path}: not readable as audio ({error.error_string.rstrip('.')})"
            ) from error
        with audio:
            if not MIN_SAMPLE_RATE <= audio.samplerate <= MAX_SAMPLE_RATE:
                raise StegvoxError(
                    f"{path}: the sample rate of {audio.samplerate} Hz is outside "
                    f"{MIN_SAMPLE_RATE} to {MAX_SAMPLE_RATE} Hz"
                )
            yield audio


def read_blocks(path: PathLike) -> Iterator[Samples]:
    """Yield a file's samples, shaped (frames, channels) with full scale at 1, a block at a time."""
    with open_audio(path) as audio:
        try:
            while len(block := audio.read(_BLOCK_FRAMES, dtype="float32", always_2d=True)):
                if not np.isfinite(block).all():
                    raise StegvoxError(f"{path}: holds samples that are not finite numbers")
                yield block
        except soundfile.LibsndfileError as error:
            raise StegvoxError(f"{path}: the audio is damaged ({error.error_string.rstrip('.')})") from error


def resampled(blocks: Iterable[Samples], rate: int, new_rate: int) -> Iterator[Samples]:
    if rate == new_rate:
        yield from blocks
        return
    resampler = soxr.ResampleStream(rate, new_rate, 1)
    yield from map(resampler.resample_chunk, blocks)
    yield resampler.resample_chunk(np.zeros(0, np.float32), last=True)


def mix_down(block: Samples) -> Samples:
    """The mean of the channels. As a product, since NumPy is slow to reduce a short axis."""
    channels = block.shape[1]
    return block[:, 0] if channels == 1 else block @ np.full(channels, 1 / channels, np.float32)


def mono_blocks(path: PathLike, rate: int | None = None) -> Iterator[Samples]:
    """The mean of a file's channels, at `rate` or its own."""
    with open_audio(path) as audio:
        own_rate = audio.samplerate
    return resampled(map(mix_down, read_blocks(path)), own_rate, rate or own_rate)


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
    with open_audio(path) as audio:
        if audio.frames > max_seconds * audio.samplerate:
            raise StegvoxError(f"{path}: is longer than {max_seconds / 3600:g} hours; split it")
    samples = np.concatenate([np.zeros(0, np.float32), *mono_blocks(path, sample_rate)])
    if not len(samples):
        raise StegvoxError(f"{path}: holds no samples")
    return samples
