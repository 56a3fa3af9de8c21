"""`reveal`: find out what a file carries, and bring it back."""

from collections.abc import Iterator
from dataclasses import dataclass

from stegvox.core.audio import Samples, mono_blocks, open_audio, resampled
from stegvox.core.errors import NothingFoundError, StegvoxError
from stegvox.core.files import PathLike, atomic_output, check_output
from stegvox.hiding import band_lattice, band_sync, coding, sample_lattice
from stegvox.hiding.header import NewerCarrierError
from stegvox.hiding.model import Hider, load_hider, shipped_hider
from stegvox.hiding.output import file_format, write_audio
from stegvox.hiding.recordings import Tape, refuse_pipe, true_length
from stegvox.hiding.transforms import FRAME, mdct

Mark = sample_lattice.SampleMark | band_sync.BandMark

_MAX_GAP_SECONDS = 60  # of silence put in place of a lost start or end


@dataclass(frozen=True)
class Revealed:
    model: str
    seconds: float
    lost_seconds: float  # cut off the carrier's ends, or overwritten in a lossless one


@dataclass(frozen=True)
class Recovery:
    blocks: Iterator[Samples]
    samples: int
    lost_seconds: float


def reveal(
    carrier: PathLike, out: PathLike, *, model: PathLike | Hider | None = None, force: bool = False
) -> Revealed:
    """Write the recording hidden in `carrier` to `out`, in mono, at its own rate, length and level.

    `model` is needed only if it is not a shipped one. Raises NothingFoundError for an ordinary recording.
    """
    check_output(out, force=force)
    file_format(out)
    given = None if model is None else load_hider(model)
    if given:
        given.require("receiver")
    mark = find_mark(carrier)
    if mark is None:
        raise NothingFoundError(f"{carrier}: nothing found")
    header = mark.header
    hider = given or shipped_hider(header.identity)
    if hider is None or hider.card.identity != header.identity:
        cause = f"another model than {given.name}" if given else "a model that is not shipped"
        raise StegvoxError(
            f"{carrier}: was made with {cause}; pass the one with id {header.identity:08x} as --model"
        )
    subtype = "FLOAT" if header.as_float else "PCM_16"
    file_format(out, subtype)
    recovery = recover(carrier, mark, hider)
    with atomic_output(out, force=force) as partial:
        write_audio(partial, recovery.blocks, header.rate, (recovery.samples, 1), subtype)
    return Revealed(hider.name, recovery.samples / header.rate, recovery.lost_seconds)


def find_mark(carrier: PathLike) -> Mark | None:
    """The header of a carrier, and what is needed to read on."""
    refuse_pipe(carrier)
    try:
        return sample_lattice.find(carrier) or band_sync.find(carrier)
    except NewerCarrierError as error:
        raise NewerCarrierError(f"{carrier}: {error}") from None


def recover(carrier: PathLike, mark: Mark, hider: Hider) -> Recovery:
    """The secret at its own rate. Silence stands for what was cut off the carrier."""
    with open_audio(carrier) as audio:
        carrier_rate, length = audio.samplerate, true_length(carrier)
    header = mark.header
    rate = hider.secret_rate(header.rate, carrier_rate)
    total, banded = header.samples_at(rate), isinstance(mark, band_sync.BandMark)
    if header.kept > hider.bins or banded != (hider.card.design == "robust"):
        raise StegvoxError(f"{carrier}: the header does not fit the model that it names; the file is damaged")
    if isinstance(mark, sample_lattice.SampleMark) and hider.card.design == "paper":
        first, stop, damaged = 0, min(total, length), 0
        blocks = coding.paper_secret(mono_blocks(carrier), paper_level(mark.stride), stop, header, hider)
    else:
        frames = mdct().frame_count(total)
        if isinstance(mark, band_sync.BandMark):
            reception = mark.receive(carrier, length * band_lattice.RATE // carrier_rate)
        else:
            reception = mark.receive(carrier, length, frames * header.kept)
        span = range(-(-reception.first // header.kept), min(reception.stop // header.kept, frames))
        damaged = reception.damaged * FRAME // header.kept
        first, stop = span.start * FRAME, min((span.stop - 1) * FRAME, total)
        blocks = coding.from_symbols(reception, span, header, hider)
    if stop <= first:
        raise NothingFoundError(f"{carrier}: nothing found; the part that held a recording was cut off")

    gap = _MAX_GAP_SECONDS * rate
    begin, end = max(first - gap, 0), min(stop + gap, total)
    samples = header.samples if end - begin == total else (end - begin) * header.rate // rate
    placed = resampled(Tape(blocks).blocks(begin - first, end - first), rate, header.rate)
    return Recovery(Tape(placed).blocks(0, samples), samples, (total - stop + first + damaged) / rate)


def paper_level(stride: float) -> float:
    """The cover's level, which the paper's networks divide by, as the header's stride tells it."""
    return float(stride * 10 ** (sample_lattice.CARRIER_SNR_DB / 20) / 3**0.5)
