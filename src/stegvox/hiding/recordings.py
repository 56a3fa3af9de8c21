"""What a hider needs to know of a cover or a secret before it starts."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from stegvox.core.audio import (
    AudioFile,
    NotAudioError,
    Samples,
    mix_down,
    open_audio,
    read_blocks,
    resampled,
)
from stegvox.core.errors import StegvoxError
from stegvox.core.files import PathLike, Paths, find_files, is_companion
from stegvox.core.pipes import rereadable

SILENCE = 1e-7
_MAX_PEAK = 1e5  # some programs save floats on the 16-bit scale; nothing real goes beyond


class UnfitError(StegvoxError):
    """This model cannot hide this secret in this cover. Another might."""


@dataclass(frozen=True)
class Recording(AudioFile):
    peak: float
    level: float  # root mean square, without any constant offset

    def blocks(self, channels: int, rate: int) -> Iterator[Samples]:
        """(frames, channels) at `rate`, with its own channels or one."""
        own = read_blocks(self.path)
        return resampled(
            own if channels > 1 else (mix_down(block)[:, None] for block in own), self.rate, rate
        )


def survey(path: PathLike) -> Recording:
    path = rereadable(path)
    samples, peak, energy = 0, 0.0, 0.0
    with open_audio(path) as audio:
        for block in audio.blocks:
            samples += len(block)
            peak = max(peak, float(block.max()), -float(block.min()))
            if peak > _MAX_PEAK:
                raise StegvoxError(f"{path}: holds samples far beyond full scale; normalise it first")
            energy += sum(float(channel.var()) for channel in block.T) * len(block)
    if not samples:
        raise StegvoxError(f"{path}: holds no samples")
    level = (energy / samples / audio.channels) ** 0.5
    return Recording(path, samples, audio.samplerate, audio.channels, audio.subtype, peak, level)


def audio_files(paths: Paths) -> list[Path]:
    """The audio among files and folders. Transcripts and the like are passed over."""
    files = find_files(paths)
    found = [file for file in files if _is_audio(file)]
    if not found:
        raise StegvoxError(f"{files[0] if files else 'no path given'}: found no audio")
    return found


def _is_audio(path: Path) -> bool:
    try:
        with open_audio(path):
            return True
    except NotAudioError:
        if is_companion(path):
            return False
        raise
