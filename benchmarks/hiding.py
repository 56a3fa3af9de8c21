"""How many times faster than real time `hide` and `reveal` run on one core, and their peak memory.

Run as `OMP_NUM_THREADS=1 python -m benchmarks.hiding`.
Times are CPU times, and `hide` includes its check. Every call stretches its key anew.
"""

import tempfile
from pathlib import Path

import numpy as np
import soundfile
import soxr

from benchmarks.speakers import DATA
from benchmarks.timing import STEGVOX, cpu_seconds, measure
from stegvox.core import keys
from stegvox.core.audio import read_opening
from stegvox.hiding.designs import DESIGNS
from stegvox.hiding.receiver import reveal
from stegvox.hiding.sender import hide


def write_speech(path: Path, language: str, seconds: int, rate: int, channels: int) -> None:
    files = sorted((DATA / "speech" / language / "test").iterdir())[:12]
    minute = np.resize(np.concatenate([read_opening(file, 10, 16_000) for file in files]), 60 * 16_000)
    minute = soxr.resample(minute, 16_000, rate)[:, None] * np.full(channels, 0.9)
    with soundfile.SoundFile(path, "w", rate, channels, "PCM_16") as file:
        for start in range(0, seconds, 60):
            file.write(minute[: (seconds - start) * rate])


def in_process(work, *arguments, **options) -> float:
    def once() -> float:
        keys._stretch.cache_clear()  # so that every call pays for its key
        return cpu_seconds(work, *arguments, **options, force=True)

    return min(once() for _ in range(2))


def as_command(*arguments) -> tuple[float, float]:
    run = measure(STEGVOX, *arguments, "--force")
    return run.cpu_seconds, run.megabytes


def main() -> None:
    cases = [(5, 16_000, 1), (60, 16_000, 1), (300, 16_000, 1), (60, 48_000, 2)]
    print(f"Stretching a key takes {cpu_seconds(keys.Key.from_passphrase, 'k'):.2f} s\n")
    print(
        "| Cover and secret | Model | `hide` | `reveal` | `stegvox hide` | `stegvox reveal` | Peak memory |"
    )
    print("|---|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        cover, secret, carrier, back = (Path(folder, f"{name}.wav") for name in "abcd")
        for seconds, rate, channels in cases:
            write_speech(cover, "en", seconds, rate, channels)
            write_speech(secret, "zh", seconds, rate, 1)
            for model in DESIGNS:
                key = "benchmark" if DESIGNS[model].takes_key else None
                key_options = ["--key", key] if key else []
                commands = (
                    as_command("hide", cover, secret, carrier, "--model", model, *key_options),
                    as_command("reveal", carrier, back, *key_options),
                )
                calls = (
                    in_process(hide, cover, secret, carrier, model=model, key=key),
                    in_process(reveal, carrier, back, key=key),
                )
                cells = [
                    f"{seconds} s, {rate // 1000} kHz{', stereo' * (channels - 1)}",
                    f"`{model}`",
                    *(f"{seconds / taken:.0f}x" for taken in calls),
                    *(f"{seconds / taken:.0f}x" for taken, _ in commands),
                    f"{max(memory for _, memory in commands):.0f} MB",
                ]
                print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
