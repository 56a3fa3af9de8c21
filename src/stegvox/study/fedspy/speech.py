"""The study's speech: each folder is a language, divided by speaker into training and test."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from stegvox.core.errors import StegvoxError
from stegvox.core.files import Paths, as_paths, is_companion
from stegvox.data.corpus import Recording, find_recordings

_TEST_SHARE = 0.2


@dataclass(frozen=True)
class Speech:
    """A recording's `argument` is the place of its language, and its speaker's name starts with that too."""

    languages: list[str]
    training: list[Recording]
    test: list[Recording]
    fingerprint: str  # of the names and contents, wherever the folders lie


def find_speech(paths: Paths) -> Speech:
    """A folder's own `train` and `test` folders are followed. Else a fifth of its speakers are the test."""
    folders = list(dict.fromkeys(folder.resolve() for path in as_paths(paths) for folder in _languages(path)))
    if not folders:
        raise StegvoxError("name at least one folder of speech")
    digest = hashlib.sha256()
    training: list[Recording] = []
    test: list[Recording] = []
    for language, folder in enumerate(folders):
        for side, recordings in zip((training, test), _divide(folder), strict=True):
            for recording in recordings:
                speaker = f"{language}/{Path(recording.speaker).relative_to(folder).as_posix()}"
                with recording.path.open("rb") as file:
                    content = hashlib.file_digest(file, "sha256").digest()
                digest.update(f"{speaker} {side is test}".encode(errors="replace") + content)
                side.append(replace(recording, speaker=speaker, argument=language))
    return Speech([folder.name for folder in folders], training, test, digest.hexdigest())


def language_of(source: str) -> int:
    return int(source.partition("/")[0])


def _languages(path: Path) -> list[Path]:
    """The folder itself or, if they are divided into training and test, its subfolders."""
    if not path.is_dir():
        raise StegvoxError(f"{path}: is not a folder; name a folder of speech for each language")
    below = list(_subfolders(path).values())
    return below if any("train" in _subfolders(folder) for folder in below) else [path]


def _subfolders(folder: Path) -> dict[str, Path]:
    entries = sorted(folder.iterdir())
    return {
        entry.name.lower(): entry for entry in entries if entry.is_dir() and not entry.name.startswith(".")
    }


def _divide(folder: Path) -> tuple[list[Recording], list[Recording]]:
    parts = _subfolders(folder)
    recordings = _recordings(parts.get("train", folder))
    if "train" in parts and "test" in parts:
        return recordings, _recordings(parts["test"])
    speakers = sorted({recording.speaker for recording in recordings})
    held_out = set(np.random.default_rng(0).permutation(speakers)[: round(_TEST_SHARE * len(speakers))])
    if not held_out:
        raise StegvoxError(
            f"{folder}: has {len(speakers)} speakers, too few to hold some out; each subfolder counts as one"
        )
    training = [recording for recording in recordings if recording.speaker not in held_out]
    return training, [recording for recording in recordings if recording.speaker in held_out]


def _recordings(folder: Path) -> list[Recording]:
    return [recording for recording in find_recordings(folder) if not is_companion(recording.path)]
