"""Writing audio exactly, and changing a cover without clipping it."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import soundfile
from numpy.typing import NDArray

from stegvox.core.audio import Samples
from stegvox.core.errors import StegvoxError
from stegvox.core.files import PathLike
from stegvox.hiding.recordings import Recording

_INTEGER_BITS = {"PCM_16": 16, "PCM_24": 24, "PCM_32": 32}
_FORMATS = {".wav": "WAV", ".flac": "FLAC"}
_CEILING = 1 - 2.0**-14  # a little under the largest 16-bit sample
_WAV_BYTES = 2**32 - 2**16


def carrier_subtype(cover: Recording) -> str:
    """The cover's own sample format. Other covers get 16 bits, or floats if those would clip."""
    if cover.subtype in {*_INTEGER_BITS, "FLOAT", "DOUBLE"}:
        return cover.subtype
    return "FLOAT" if cover.peak > 1 else "PCM_16"


def rounding_power(subtype: str) -> float:
    return 4.0 ** (1 - _INTEGER_BITS[subtype]) / 12 if subtype in _INTEGER_BITS else 0.0


def file_format(path: PathLike, subtype: str = "PCM_16") -> str:
    container = _FORMATS.get(Path(path).suffix.lower())
    if container is None:
        raise StegvoxError(f"{path}: name a .wav or .flac file; only lossless formats are written")
    if not soundfile.check_format(container, subtype):
        raise StegvoxError(f"{path}: FLAC cannot hold this recording's {subtype} samples; name a .wav file")
    return container


def write_audio(
    path: Path, blocks: Iterable[Samples], rate: int, shape: tuple[int, int], subtype: str
) -> None:
    """Write (frames, channels) blocks, `shape` in all. Failures are OSError, for `atomic_output` to name."""
    container, bits = file_format(path, subtype), _INTEGER_BITS.get(subtype)
    width = bits // 8 if bits else 8 if subtype == "DOUBLE" else 4
    if container == "WAV" and shape[0] * shape[1] * width > _WAV_BYTES:
        container = "RF64"
    try:
        with soundfile.SoundFile(path, "w", rate, shape[1], subtype, format=container) as file:
            for block in blocks:
                file.write(block if bits is None else _to_integers(block, min(bits, 24)))
    except (soundfile.LibsndfileError, AssertionError) as error:  # soundfile asserts that a write was whole
        raise OSError("the disk is full, or the format cannot hold this rate or these channels") from error


def _to_integers(block: Samples, bits: int) -> NDArray[np.int32]:
    """Rounded here, since libsndfile does not write on the scale that it reads."""
    full = 1 << bits - 1
    return np.rint(block * full).clip(-full, full - 1).astype(np.int32) << 32 - bits


def add_change(cover: Samples, change: Samples, peak: float, lattice_step: float | None) -> Samples:
    """Move the mean of `cover`'s channels by `change`, taking no sample up to full scale.

    A change that does not fit goes to the channels that have room. Failing that it goes to the lattice point
    on the other side, which means the same, or, without a lattice, is left out.
    """
    ceiling = _CEILING if peak <= 1 else peak
    carrier: Samples = cover + change[:, None]
    if max(carrier.max(), -carrier.min()) <= ceiling:
        return carrier
    rows = np.flatnonzero((np.abs(carrier) > ceiling).any(1))
    samples, wanted = cover[rows], change[rows, None]

    def room(move: Samples) -> Samples:
        left: Samples = np.maximum(ceiling - np.sign(move) * samples, 0)
        return left

    fits = room(wanted).mean(1, keepdims=True) >= np.abs(wanted)
    moves = np.where(fits, wanted, _turned_back(wanted, lattice_step) if lattice_step else 0)
    shares = room(moves)
    carrier[rows] = samples + moves * shares / (shares.mean(1, keepdims=True) + 1e-20)
    # Without a lattice to keep, the cover's own full-scale samples come down too: see `declip`.
    return carrier if lattice_step else carrier.clip(-ceiling, ceiling)


def _turned_back(moves: Samples, lattice_step: float) -> Samples:
    """The shortest moves the other way that leave the same remainders."""
    return (np.sign(moves) * (np.abs(moves) % lattice_step - lattice_step)).astype(np.float32)
