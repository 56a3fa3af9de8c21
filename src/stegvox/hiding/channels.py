"""What may happen to a carrier on its way. Each channel reads a mono file and writes a 16-bit one."""

import subprocess
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
import soxr
from numpy.typing import NDArray

from stegvox.core.audio import Samples, to_pcm16
from stegvox.core.errors import StegvoxError

Channel = Callable[[Path, Path, np.random.Generator], None]
CROP_SECONDS = (0.05, 0.5)


def _on_samples(change: Callable[[Samples, int, np.random.Generator], NDArray[Any]]) -> Channel:
    def channel(source: Path, target: Path, random: np.random.Generator) -> None:
        samples, rate = soundfile.read(source, dtype="float32")
        soundfile.write(target, to_pcm16(change(samples, rate, random)), rate)

    return channel


def _noise(below_db: float) -> Channel:
    return _on_samples(lambda x, _, random: x + random.normal(0, x.std() * 10 ** (-below_db / 20), len(x)))


def _gain(change_db: float) -> Channel:
    return _on_samples(lambda x, *_: x * 10 ** (change_db / 20))


def _codec(
    encoder: str, suffix: str, bitrate: str, source: Path, target: Path, _: np.random.Generator
) -> None:
    coded, rate = target.with_suffix(suffix), soundfile.info(source).samplerate
    for arguments in ([source, "-c:a", encoder, "-b:a", bitrate, coded], [coded, "-ar", str(rate), target]):
        done = subprocess.run(
            ["ffmpeg", "-nostdin", "-v", "error", "-y", "-i", *map(str, arguments)],
            capture_output=True,
            text=True,
        )
        if done.returncode:
            cause = done.stderr.strip().rpartition("\n")[2]
            raise StegvoxError(f"ffmpeg could not code with {encoder} ({cause}); install a build that has it")


CHANNELS: dict[str, Channel] = {
    "clean": _gain(0),
    "noise -40 dB": _noise(40),
    "noise -35 dB": _noise(35),
    "gain -6 dB": _gain(-6),
    "gain +6 dB": _gain(6),  # clips a loud carrier, as it would in use
    "resampled": _on_samples(lambda x, rate, _: soxr.resample(soxr.resample(x, rate, 44_100), 44_100, rate)),
    "cropped": _on_samples(lambda x, rate, random: x[round(rate * random.uniform(*CROP_SECONDS)) :]),
    "MP3 128k": partial(_codec, "libmp3lame", ".mp3", "128k"),
    "MP3 64k": partial(_codec, "libmp3lame", ".mp3", "64k"),
    "Opus 128k": partial(_codec, "libopus", ".opus", "128k"),
    "Opus 64k": partial(_codec, "libopus", ".opus", "64k"),
}
FFMPEG_CHANNELS = {name for name in CHANNELS if name.startswith(("MP3", "Opus"))}
