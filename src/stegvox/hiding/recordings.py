"""Recordings as streams of blocks, so that their length does not matter."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from stegvox.core.audio import NotAudioError, Samples, measure_audio, open_audio, read_blocks
from stegvox.core.errors import StegvoxError
from stegvox.core.files import PathLike, Paths, find_files, is_companion

MAX_HOURS = 24
_MAX_PEAK = 1e5  # some programs save floats on the 16-bit scale; nothing real goes beyond


@dataclass(frozen=True)
class Recording:
    """What one pass over a file shows."""

    path: PathLike
    rate: int
    channels: int
    subtype: str
    samples: int
    peak: float
    level: float  # root mean square, without any constant offset

    @property
    def seconds(self) -> float:
        return self.samples / self.rate


def refuse_pipe(path: PathLike) -> None:
    if Path(path).is_fifo():
        raise StegvoxError(f"{path}: is a pipe, but it must be read more than once; save it to a file first")


def survey(path: PathLike) -> Recording:
    refuse_pipe(path)
    with open_audio(path) as audio:
        rate, channels, subtype = audio.samplerate, audio.channels, audio.subtype
    samples, peak, energy = 0, 0.0, 0.0
    for block in read_blocks(path):
        samples += len(block)
        peak = max(peak, float(block.max()), -float(block.min()))
        if peak > _MAX_PEAK:
            raise StegvoxError(f"{path}: holds samples far beyond full scale; normalise it first")
        if samples > MAX_HOURS * 3600 * rate:
            raise StegvoxError(f"{path}: is longer than {MAX_HOURS} hours; split it")
        energy += sum(float(channel.var()) for channel in block.T) * len(block)
    if not samples:
        raise StegvoxError(f"{path}: holds no samples")
    return Recording(path, rate, channels, subtype, samples, peak, (energy / samples / channels) ** 0.5)


def true_length(path: PathLike) -> int:
    """In samples. A compressed file that was streamed or cut short says otherwise, so it is counted."""
    return measure_audio(path).samples


class Tape:
    """Slices of a stream, with zeros beyond both ends. No slice may start before an earlier one."""

    def __init__(self, blocks: Iterable[Samples], row: tuple[int, ...] = ()) -> None:
        self._blocks = iter(blocks)
        self._held: Samples = np.zeros((0, *row), np.float32)
        self._start = 0

    def read(self, start: int, stop: int) -> Samples:
        parts, end = [self._held], self._start + len(self._held)
        while end < stop and (block := next(self._blocks, None)) is not None:
            parts.append(block)
            end += len(block)
        first = min(max(start, 0), end)
        assert first >= self._start, "a tape cannot rewind"
        self._held = (np.concatenate(parts) if len(parts) > 1 else parts[0])[first - self._start :]
        self._start = first
        result = np.zeros((stop - start, *self._held.shape[1:]), np.float32)
        found = self._held[: max(stop - first, 0)]
        result[first - start : first - start + len(found)] = found
        return result

    def blocks(self, start: int, stop: int) -> Iterator[Samples]:
        return (self.read(start + low, start + high) for low, high in spans(stop - start, 1 << 16))


def spans(count: int, size: int) -> Iterator[tuple[int, int]]:
    """Cut range(count) into (start, stop) pieces."""
    return ((start, min(start + size, count)) for start in range(0, count, size))


def audio_files(paths: Paths) -> list[Path]:
    """The audio among files and folders. Transcripts and the like are passed over."""
    files = find_files(paths)
    found = [file for file in files if _is_audio(file)]
    if not found:
        raise StegvoxError(
            f"{files[0] if files else 'no path given'}: found no audio; give WAV, FLAC, Ogg or MP3 files"
        )
    return found


def _is_audio(path: Path) -> bool:
    try:
        with open_audio(path):
            return True
    except NotAudioError:
        if is_companion(path):
            return False
        raise
