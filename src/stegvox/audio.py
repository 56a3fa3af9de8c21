"""Reading audio files."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

import numpy as np
import soundfile
import soxr
from numpy.typing import NDArray

from stegvox.errors import StegvoxError
from stegvox.files import PathLike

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


def read_mono(
    path: PathLike, sample_rate: int, *, max_seconds: float = 12 * 3600, enough_seconds: float | None = None
) -> Samples:
    """Read any audio file as the mean of its channels at `sample_rate`, with full scale at 1.

    Reading may stop anywhere after `enough_seconds`.
    """
    with open_audio(path) as audio:
        if audio.frames > max_seconds * audio.samplerate:
            raise StegvoxError(f"{path}: is longer than {max_seconds / 3600:g} hours; split it")
        resampler = soxr.ResampleStream(audio.samplerate, sample_rate, 1)
        blocks = math.ceil(enough_seconds * audio.samplerate / _BLOCK_FRAMES) if enough_seconds else None
    parts = [resampler.resample_chunk(block.mean(axis=1)) for block in islice(read_blocks(path), blocks)]
    if not parts:
        raise StegvoxError(f"{path}: holds no samples")
    return np.concatenate([*parts, resampler.resample_chunk(np.zeros(0, np.float32), last=True)])
