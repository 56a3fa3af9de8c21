"""`hide`: put one recording into another, and check that it comes back."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from stegvox.core.audio import Samples, mono_blocks, read_blocks, resampled
from stegvox.core.errors import StegvoxError
from stegvox.core.files import PathLike, atomic_output, check_output
from stegvox.hiding import band_lattice, coding, sample_lattice
from stegvox.hiding.header import Header, level_of
from stegvox.hiding.model import Hider, load_hider
from stegvox.hiding.output import add_change, carrier_subtype, file_format, rounding_power, write_audio
from stegvox.hiding.quality import snr_db
from stegvox.hiding.receiver import find_mark, paper_level, recover
from stegvox.hiding.recordings import Recording, Tape, spans, survey
from stegvox.hiding.transforms import mdct

# Below these a model has failed, and not merely done worse than usual.
LEAST_SECRET_SNR_DB = {"clear": 6.0, "robust": 3.0, "paper": 0.5}
_SILENCE = 1e-7


@dataclass(frozen=True)
class Hidden:
    model: str
    seconds: float  # of the secret
    carrier_snr_db: float
    secret_snr_db: float | None  # None with a sender's half, which cannot reveal


def hide(
    cover: PathLike,
    secret: PathLike,
    out: PathLike,
    *,
    model: PathLike | Hider = "clear",
    force: bool = False,
) -> Hidden:
    """Hide `secret`, mixed down to mono, in `cover`, and write the carrier to `out` (WAV or FLAC).

    The secret may be as long as the cover. The written file is revealed again and measured; if the secret
    does not come back, nothing is left at `out`. This is not encryption: anyone with the model can reveal it.
    """
    check_output(out, force=force)
    file_format(out)
    hider = load_hider(model)
    hider.require("sender")
    cover_info, secret_info = survey(cover), survey(secret)
    file_format(out, carrier_subtype(cover_info))
    with atomic_output(out, force=force) as partial:
        header = write_carrier(cover_info, secret_info, partial, hider)
        secret_snr = _check(partial, header, cover_info, secret_info, hider)
        carrier_snr = snr_db(read_blocks(cover), read_blocks(partial))
    return Hidden(hider.name, secret_info.seconds, carrier_snr, secret_snr)


def write_carrier(cover: Recording, secret: Recording, path: Path, hider: Hider) -> Header:
    """The work of `hide`, without its check."""
    if cover.level < _SILENCE:
        raise StegvoxError(
            f"{cover.path}: the cover is silent, so nothing can hide in it; use one with sound"
        )
    if secret.seconds > cover.seconds + 1 / min(secret.rate, cover.rate):
        raise StegvoxError(
            f"{secret.path}: lasts {secret.seconds:.3f} s, but the capacity of {cover.path} is "
            f"{math.floor(cover.seconds * 1000) / 1000:.3f} s; use a longer cover or a shorter secret"
        )
    subtype = carrier_subtype(cover)
    embed = {"clear": _clear, "robust": _robust, "paper": _paper}[hider.card.design]
    header, changes, lattice_step = embed(cover, secret, hider, rounding_power(subtype))

    def carrier() -> Iterator[Samples]:
        tape, start = Tape(changes), 0
        for block in read_blocks(cover.path):
            yield add_change(block, tape.read(start, start + len(block)), cover.peak, lattice_step)
            start += len(block)

    write_audio(path, carrier(), cover.rate, (cover.samples, cover.channels), subtype)
    return header


_Embedding = tuple[Header, Iterator[Samples], float | None]


def _clear(cover: Recording, secret: Recording, hider: Hider, rounding: float) -> _Embedding:
    header, symbols, count = _code(cover, secret, hider, slots=sample_lattice.slots(cover.samples))
    stride = sample_lattice.stride_for(cover.level, rounding)
    return (
        header,
        sample_lattice.changes(Tape(mono_blocks(cover.path)), header, symbols, count, stride),
        2 * stride,
    )


def _robust(cover: Recording, secret: Recording, hider: Hider, rounding: float) -> _Embedding:
    rate, band = band_lattice.RATE, band_lattice.band_for(cover.rate)
    frames = band_lattice.whole_frames(cover.samples * rate // cover.rate)
    if cover.rate < band_lattice.MIN_COVER_RATE or frames < band_lattice.PERIOD:
        raise StegvoxError(f"{cover.path}: robust needs a cover of at least 0.53 s at 8 kHz or more")
    header, symbols, _ = _code(cover, secret, hider, slots=frames * band.symbols)
    share = hider.card.compensation
    stride = band_lattice.stride_for(cover.level, rounding, band, share)
    changes = band_lattice.changes(
        Tape(mono_blocks(cover.path, rate)), frames, header, symbols, band, stride, share
    )
    return header, resampled(changes, rate, cover.rate), None


def _paper(cover: Recording, secret: Recording, hider: Hider, rounding: float) -> _Embedding:
    header = _header(secret, hider, kept=hider.bins, scale=secret.level)
    stride = sample_lattice.stride_for(cover.level, rounding)
    samples = max(header.samples_at(cover.rate), sample_lattice.BITS)
    sources = mono_blocks(cover.path), paper_level(stride), mono_blocks(secret.path, cover.rate)

    def changes() -> Iterator[Samples]:
        tape = Tape(coding.paper_changes(*sources, samples, header, hider))
        yield sample_lattice.header_change(
            Tape(mono_blocks(cover.path)).read(0, sample_lattice.BITS), header, stride
        )
        yield from tape.blocks(sample_lattice.BITS, samples)

    return header, changes(), 2 * stride


def _code(cover: Recording, secret: Recording, hider: Hider, *, slots: int) -> tuple[Header, Tape, int]:
    """The header, the symbols and their count. The highest bins are dropped until the rest fit the slots."""
    rate = hider.secret_rate(secret.rate, cover.rate)
    frames = mdct().frame_count(-(-secret.samples * rate // secret.rate))
    kept = min(hider.bins, slots // frames)
    if kept < 1:
        raise StegvoxError(f"{cover.path}: the cover is too short to hold anything")
    source = coding.frames_of(mono_blocks(secret.path, rate), mdct())
    loudest = max(np.square(source(*span)).mean(1).max() for span in spans(frames, 512))
    header = _header(secret, hider, kept=kept, scale=math.sqrt(loudest))
    return (
        header,
        Tape(coding.to_symbols(mono_blocks(secret.path, rate), frames, header, hider)),
        frames * kept,
    )


def _header(secret: Recording, hider: Hider, *, kept: int, scale: float) -> Header:
    if scale < _SILENCE:
        raise StegvoxError(f"{secret.path}: the secret is silent in mono; there is nothing to hide")
    as_float = secret.peak > 1 or (secret.peak < 1 / 64 and secret.subtype != "PCM_16")
    return Header(hider.card.identity, secret.rate, secret.samples, kept, level_of(scale), as_float)


def _check(carrier: Path, header: Header, cover: Recording, secret: Recording, hider: Hider) -> float | None:
    mark = find_mark(carrier)
    mend = "use a louder cover, or speech for both"
    if mark is None or mark.header != header:
        raise StegvoxError(f"{cover.path}: the secret would not come back from this cover; {mend}")
    if "receiver" not in hider.graphs:
        return None
    snr = snr_db(mono_blocks(secret.path), recover(carrier, mark, hider).blocks)
    if not snr >= LEAST_SECRET_SNR_DB[hider.card.design]:
        raise StegvoxError(f"{secret.path}: would not come back from {cover.path} (SNR {snr:.1f} dB); {mend}")
    return snr
