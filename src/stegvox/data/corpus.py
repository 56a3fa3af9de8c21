"""Finding the recordings of a corpus, who speaks in each, and reading them on all cores."""

import os
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np

from stegvox.core.audio import NotAudioError
from stegvox.core.errors import StegvoxError
from stegvox.core.files import Paths, as_paths, find_files, is_companion
from stegvox.core.jit import THREADS
from stegvox.core.progress import log, track
from stegvox.embedding.cover import NotSpeechError
from stegvox.streams.track import NotG729Error

Result = TypeVar("Result")


@dataclass(frozen=True)
class Recording:
    path: Path
    speaker: str
    argument: int  # which of the user's paths led here
    named: bool  # by the user, rather than found in a folder


def find_recordings(paths: Paths, *, speaker_per_file: bool = False) -> list[Recording]:
    """List the files below `paths`. Each subfolder is one speaker, and so is each loose file."""
    recordings: dict[Path, Recording] = {}
    for argument, path in enumerate(as_paths(paths)):
        files = find_files(path)
        root = Path(os.path.commonpath([file.parent for file in files]))
        for file in files:
            speaker = file if speaker_per_file else root / file.relative_to(root).parts[0]
            recordings.setdefault(file.resolve(), Recording(file, str(speaker), argument, file == path))
    return list(recordings.values())


def share_out(total: int | None, supply: Mapping[Recording, int]) -> dict[Recording, int]:
    """How many clips to take of each recording: evenly between the user's paths, then in proportion."""
    if total is None:
        return dict(supply)
    counts, arguments = np.array([*supply.values()]), np.array([recording.argument for recording in supply])
    sums, quotas = np.bincount(arguments, counts).astype(int), np.zeros_like(counts)
    for done, argument in enumerate(np.argsort(sums)):
        share = min(sums[argument], (total - quotas.sum()) // (len(sums) - done))
        rows = arguments == argument
        quotas[rows] = np.diff(counts[rows].cumsum() * share // max(sums[argument], 1), prepend=0)
    return dict(zip(supply, quotas.tolist(), strict=True))


def map_recordings(
    work: Callable[[Recording], list[Result]], recordings: Sequence[Recording], description: str
) -> list[list[Result]]:
    """Run `work` on each recording, on all cores. A companion file, such as a transcript, gives nothing."""
    skipped = []

    def attempt(recording: Recording) -> list[Result]:
        try:
            return work(recording)
        except (NotAudioError, NotSpeechError, NotG729Error):
            if not is_companion(recording.path, named=recording.named):
                raise
            skipped.append(recording.path)
            return []

    pool = ThreadPoolExecutor(THREADS)
    try:
        results = list(track(pool.map(attempt, recordings), description, len(recordings)))
    finally:
        pool.shutdown(cancel_futures=True)
    if len(skipped) == len(recordings):
        raise StegvoxError(f"{min(skipped).parent}: holds no recordings")
    if skipped:
        log.warning(
            "Skipped %d files that are not recordings: %s", len(skipped), ", ".join(map(str, sorted(skipped)))
        )
    return results
