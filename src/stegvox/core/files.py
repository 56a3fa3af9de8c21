"""Finding input files, and writing outputs so that none is ever left half-written."""

import functools
import hashlib
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from stegvox.core.errors import StegvoxError
from stegvox.core.progress import log

PathLike = str | os.PathLike[str]
Paths = PathLike | Iterable[PathLike]

_COMPANION_SUFFIXES = ".txt .md .tsv .csv .json .xml .html .pdf .ini .db .log .phn .wrd".split()  # noqa: SIM905
_SYSTEM_FILES = (".DS_Store", ".git", ".gitignore", ".gitkeep")


def as_paths(paths: Paths) -> list[Path]:
    return [Path(paths)] if isinstance(paths, str | os.PathLike) else [Path(path) for path in paths]


def is_companion(path: Path, *, named: bool = False) -> bool:
    """Whether an unreadable file may be passed over: a transcript or a licence, if not `named`."""
    is_text = path.suffix.lower() in _COMPANION_SUFFIXES or path.name.upper() in (
        "LICENSE",
        "README",
        "COPYING",
    )
    return is_text and not named


def passed_over(file: Path, *, named: bool) -> bool:
    """Whether a file that could not be read is left out, with a warning."""
    if skipped := is_companion(file, named=named):
        log.warning("Skipped %s: it is not a capture, a codec's frames or audio", file)
    return skipped


def find_files(paths: Paths) -> list[Path]:
    """Replace each folder in `paths` by the visible files below it, in name order, without repeats."""
    found: dict[str, Path] = {}
    for path in as_paths(paths):
        files = list(_visible_files(path)) if path.is_dir() else [path]
        if not files:
            raise StegvoxError(f"{path}: the folder holds no files")
        for file in files:
            found.setdefault(os.path.realpath(file), file)
    return list(found.values())


def _visible_files(folder: Path, ancestors: frozenset[Path] = frozenset()) -> Iterator[Path]:
    real = folder.resolve()
    if real in ancestors:  # a link back to a folder above
        return
    for entry in sorted(folder.iterdir()):
        if entry.name.startswith("."):
            if entry.name not in _SYSTEM_FILES and not entry.name.startswith(("._", ".partial-")):
                _say_skipped(entry, "it is hidden")
        elif entry.is_dir():
            yield from _visible_files(entry, ancestors | {real})
        elif entry.is_file():
            yield entry
        else:
            _say_skipped(entry, "it is a broken link, or not a regular file")


@functools.lru_cache(1024)  # a folder may be listed more than once
def _say_skipped(path: Path, why: str) -> None:
    log.warning("Skipped %s: %s", path, why)


def check_output(path: PathLike, *, force: bool, inputs: Paths = ()) -> Path:
    """Refuse an output file that cannot be written, or that is among the `inputs` or in their folders.

    Call it before long work, so that none is lost.
    """
    path = Path(path)
    if path.is_dir():
        raise StegvoxError(f"{path}: is a folder; name a file to write")
    if path.exists() and not path.is_file():
        raise StegvoxError(f"{path}: is not a regular file; name a file to write")
    if path.exists() and any(_is_read_from(path, source) for source in as_paths(inputs)):
        raise StegvoxError(f"{path}: is also an input, which would be lost; name another file to write")
    _check_place(path, taken=path.exists() and not force)
    return path


def _is_read_from(file: Path, source: Path) -> bool:
    if str(source) == "-":
        return os.path.samestat(file.stat(), os.fstat(0))
    if source.is_dir():
        return not is_companion(file) and any(map(file.samefile, _visible_files(source)))
    return source.exists() and file.samefile(source)


def checkpoint_for(out: PathLike, *, force: bool, inputs: Paths = ()) -> Path:
    """Check that a long run can write `out`, and name the checkpoint that it keeps meanwhile."""
    return Path(f"{check_output(out, force=force, inputs=inputs)}.checkpoint")


def check_output_folder(path: PathLike, *, force: bool, inputs: Paths = ()) -> Path:
    """Like `check_output`, for a folder. An empty folder counts as free."""
    path = Path(path)
    if path.exists() and not path.is_dir():
        raise StegvoxError(f"{path}: is a file; name a folder to write")
    for source in as_paths(inputs):
        if source.exists() and source.resolve().is_relative_to(path.resolve()):
            raise StegvoxError(f"{path}: holds the input {source}; name another folder to write")
    _check_place(path, taken=path.exists() and any(path.iterdir()) and not force)
    return path


def _check_place(path: Path, *, taken: bool) -> None:
    if taken:
        raise StegvoxError(f"{path}: already exists; pass --force to replace it")
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise StegvoxError(f"{path}: cannot write in {folder}")


@contextmanager
def atomic_output(path: PathLike, *, force: bool, private: bool = False) -> Iterator[Path]:
    """Yield a temporary file with the same suffix, which becomes `path` when the block ends well.

    A `private` file is readable by its owner only, from its first byte.
    """
    target = check_output(path, force=force).resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f".partial-{secrets.token_hex(4)}{target.suffix}")
    with _removed_afterwards(partial, shown_as=path):
        partial.touch(0o600 if private else 0o666)
        yield partial
        with partial.open("r+b") as written:
            os.fsync(written.fileno())
        partial.replace(target)


@contextmanager
def atomic_folder(path: PathLike, *, force: bool, private: bool = False) -> Iterator[Path]:
    """Yield a temporary folder whose entries move into `path` when the block ends well.

    Entries of `path` under other names are kept: `force` never deletes what it does not replace.
    """
    target = check_output_folder(path, force=force).resolve()
    partial = (target if target.exists() else target.parent) / f".partial-{secrets.token_hex(4)}"
    with _removed_afterwards(partial, shown_as=path):
        partial.mkdir(0o700 if private else 0o777, parents=True)
        yield partial
        if not target.exists():
            partial.rename(target)
            return
        if private:
            target.chmod(0o700)
        for entry in list(partial.iterdir()):
            if entry.is_dir() and (target / entry.name).is_dir():
                (target / entry.name).rename(partial / f".replaced-{entry.name}")
            entry.replace(target / entry.name)


@contextmanager
def _removed_afterwards(partial: Path, *, shown_as: PathLike) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.filename is not None and partial.name not in str(error.filename):
            raise  # about an input that the block was reading
        raise StegvoxError(f"{shown_as}: could not be written: {error.strerror or error}") from error
    finally:
        if partial.is_dir():
            shutil.rmtree(partial)
        else:
            partial.unlink(missing_ok=True)


def write_bytes(path: PathLike, content: bytes, *, force: bool, private: bool = False) -> None:
    """Write `content` atomically."""
    with atomic_output(path, force=force, private=private) as partial:
        partial.write_bytes(content)


def sha256_of(path: PathLike) -> str:
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
