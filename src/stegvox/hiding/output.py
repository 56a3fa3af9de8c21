"""Writing audio, and changing a cover without clipping it."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import soundfile
from numpy.typing import NDArray

from stegvox.core.audio import Samples, read_blocks, resampled
from stegvox.core.errors import StegvoxError
from stegvox.core.files import PathLike
from stegvox.hiding.buffer import BlockBuffer
from stegvox.hiding.recordings import Recording

_INTEGER_BITS = {"PCM_16": 16, "PCM_24": 24, "PCM_32": 32}
_FORMATS = {".wav": "WAV", ".flac": "FLAC"}
# FFmpeg's muxer and encoder. AAC must not put noise of its own in place of a band.
_LOSSY: dict[str, tuple[str, str, dict[str, str]]] = {
    ".mp3": ("mp3", "libmp3lame", {}),
    ".m4a": ("ipod", "aac", {"aac_pns": "0", "aac_is": "0", "aac_coder": "fast"}),
    ".opus": ("opus", "libopus", {"vbr": "constrained"}),
}
_LOSSY_BIT_RATE = 160_000  # a channel
_LEAST_LOSSY_RATE = 32_000  # below it, MP3 and AAC allow too few bits, and FFmpeg misstates MP3's delay
CEILING = 1 - 2.0**-14  # a little under the largest 16-bit sample
_WAV_BYTES = 2**32 - 2**16


def carrier_subtype(cover: Recording) -> str:
    """The cover's own sample format. Other covers get 16 bits, or floats if those would clip."""
    if cover.subtype in {*_INTEGER_BITS, "FLOAT", "DOUBLE"}:
        return cover.subtype
    return "FLOAT" if cover.peak > 1 else "PCM_16"


def rounding_power(subtype: str) -> float:
    return 4.0 ** (1 - _INTEGER_BITS[subtype]) / 12 if subtype in _INTEGER_BITS else 0.0


def is_lossy(path: PathLike) -> bool:
    return Path(path).suffix.lower() in _LOSSY


def check_format(path: PathLike, subtype: str = "PCM_16", channels: int = 1, *, lossy: bool = False) -> None:
    """Refuse an extension that names no format, or one that cannot hold such samples."""
    suffixes = [*_FORMATS, *(_LOSSY if lossy else ())]
    if (suffix := Path(path).suffix.lower()) not in suffixes:
        raise StegvoxError(f"{path}: name a {', '.join(suffixes[:-1])} or {suffixes[-1]} file")
    if suffix in _LOSSY and channels > 2:
        raise StegvoxError(f"{path}: is written in mono or stereo, not {channels} channels; name a .wav file")
    if suffix == ".flac" and (channels > 8 or not soundfile.check_format("FLAC", subtype)):
        what = f"{channels} channels" if channels > 8 else f"{subtype} samples"
        raise StegvoxError(f"{path}: FLAC cannot hold this recording's {what}; name a .wav file")


def write_audio(
    path: Path, blocks: Iterable[Samples], rate: int, shape: tuple[int, int], subtype: str
) -> None:
    """Write (frames, channels) blocks, `shape` in all. Failures are OSError, for `atomic_output` to name."""
    if is_lossy(path):
        _write_lossy(path, blocks, rate, shape[1])
        return
    container, bits = _FORMATS[path.suffix.lower()], _INTEGER_BITS.get(subtype)
    width = bits // 8 if bits else 8 if subtype == "DOUBLE" else 4
    if container == "WAV" and shape[0] * shape[1] * width > _WAV_BYTES:
        container = "RF64"
    try:
        with soundfile.SoundFile(path, "w", rate, shape[1], subtype, format=container) as file:
            for block in blocks:
                _write(file, block if bits is None else _to_integers(block, min(bits, 24)))
    except soundfile.LibsndfileError as error:
        raise OSError("the disk is full, or the format cannot hold this rate or these channels") from error


def _write(file: soundfile.SoundFile, block: NDArray[np.float32 | np.int32]) -> None:
    try:
        file.write(block)
    except AssertionError as error:  # soundfile asserts that a write was whole
        raise OSError("the disk is full") from error


def _write_lossy(path: Path, blocks: Iterable[Samples], rate: int, channels: int) -> None:
    """At a bit rate that leaves room for one more conversion, and at the nearest rate that the codec has."""
    import av

    from stegvox.hiding.opus import frames_of

    muxer, codec, options = _LOSSY[path.suffix.lower()]
    rates = sorted(av.Codec(codec, "w").audio_rates or [rate])
    coded_rate = next((allowed for allowed in rates if allowed >= max(rate, _LEAST_LOSSY_RATE)), rates[-1])
    try:
        with path.open("wb") as file, av.open(file, "w", muxer) as container:
            stream = container.add_stream(codec, coded_rate, options, layout=f"{channels}c")
            assert isinstance(stream, av.AudioStream)
            stream.codec_context.bit_rate = _LOSSY_BIT_RATE * channels
            for frame in frames_of(resampled(blocks, rate, coded_rate), coded_rate):
                container.mux(stream.encode(frame))
    except av.FFmpegError as error:
        raise OSError(error.strerror) from error


def _to_integers(block: Samples, bits: int) -> NDArray[np.int32]:
    """Rounded here, since libsndfile does not write on the scale that it reads."""
    full = 1 << bits - 1
    return np.rint(block * full).clip(-full, full - 1).astype(np.int32) << 32 - bits


def changed(cover: Recording, changes: Iterable[Samples], lattice_step: float | None) -> Iterator[Samples]:
    """The cover's blocks, with a stream of changes added to the mean of its channels."""
    buffer, start = BlockBuffer(changes), 0
    for block in read_blocks(cover.path):
        yield _add_change(block, buffer.read(start, start + len(block)), cover.peak, lattice_step)
        start += len(block)


def _add_change(cover: Samples, change: Samples, peak: float, lattice_step: float | None) -> Samples:
    """Move the mean of `cover`'s channels by `change`, taking no sample up to full scale.

    A change that does not fit goes to the channels that have room. Failing that it goes to the lattice point
    on the other side, which means the same, or, without a lattice, is left out.
    """
    ceiling = CEILING if peak <= 1 else peak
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
