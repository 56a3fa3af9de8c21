"""`reveal`: find out what a file carries, and bring it back."""

from collections.abc import Iterator
from dataclasses import dataclass

from stegvox.core.audio import AudioFile, NotAudioError, Samples, measure_audio, resampled
from stegvox.core.errors import NothingFoundError, StegvoxError
from stegvox.core.files import PathLike, atomic_output, check_output
from stegvox.core.keys import Passphrase
from stegvox.core.pipes import rereadable
from stegvox.core.progress import log
from stegvox.hiding.buffer import BlockBuffer
from stegvox.hiding.designs import design_of
from stegvox.hiding.designs.design import Lock
from stegvox.hiding.header import DamagedCarrierError, NewerCarrierError
from stegvox.hiding.keying import Keyed, Keying, Unkeyed
from stegvox.hiding.model import Hider, load_hider, model_files, shipped_hider
from stegvox.hiding.modems import band_sync, low_bits, sample_lattice
from stegvox.hiding.output import check_format, write_audio

_MAX_GAP_SECONDS = 60  # of silence put in place of a lost start or end


@dataclass(frozen=True)
class Revealed:
    model: str
    seconds: float
    lost_seconds: float  # cut off the carrier's ends, or overwritten in a lossless one


@dataclass(frozen=True)
class Recovery:
    blocks: Iterator[Samples]  # (samples, channels)
    samples: int
    lost_seconds: float


def reveal(
    carrier: PathLike,
    out: PathLike,
    *,
    key: Passphrase | None = None,
    model: PathLike | Hider | None = None,
    ssrc: int | None = None,
    number: int | None = None,
    force: bool = False,
) -> Revealed:
    """Write the recording hidden in `carrier` to `out`, at its own rate, length and level.

    `carrier` may be a capture, whose streams are all searched unless `ssrc` or `number` chooses one.
    Only its owner can read `out`. `model` is needed only if it is not a shipped one. Raises NothingFoundError
    for an ordinary recording, and alike for a wrong `key` or none.
    """
    check_output(out, force=force, inputs=[carrier, *model_files(model)])
    check_format(out)
    given = None if model is None else load_hider(model)
    if given:
        given.require("receiver")
    audio, lock = _search(carrier, key, ssrc, number)
    header = lock.sealed.header
    hider = given or shipped_hider(header.identity)
    if hider is None or hider.card.identity != header.identity:
        cause = f"another model than {given.name}" if given else "a model that is not shipped"
        mend = f"pass the one with id {header.identity:08x} as --model"
        raise StegvoxError(f"{carrier}: was made with {cause}; {mend}")
    subtype = "FLOAT" if header.as_float else "PCM_16"
    check_format(out, subtype)
    recovery = recover(audio, lock, hider)
    with atomic_output(out, force=force, private=True) as partial:
        write_audio(partial, recovery.blocks, header.rate, (recovery.samples, header.channels), subtype)
    return Revealed(hider.name, recovery.samples / header.rate, recovery.lost_seconds)


def _search(
    carrier: PathLike, key: Passphrase | None, ssrc: int | None, number: int | None
) -> tuple[AudioFile, Lock]:
    found = []
    tried = "without a key" if key is None else "with this key"
    failure: StegvoxError = NothingFoundError(f"{carrier}: nothing found {tried}")
    for count, audio in _recordings(rereadable(carrier), ssrc, number):
        try:
            keyed = None if key is None else find_lock(audio, key)
            if lock := keyed or find_lock(audio, None):
                found.append((count, audio, lock))
                if key is not None and not keyed:
                    log.warning("%s: was hidden without a key, so anyone could have made it", audio.path)
        except DamagedCarrierError as error:
            failure = error
    if not found:
        raise failure
    if len(found) > 1:
        numbers = ", ".join(str(count) for count, *_ in found)
        raise StegvoxError(f"{carrier}: streams {numbers} each hold a recording; choose one with --stream")
    return found[0][1:]


def _recordings(carrier: PathLike, ssrc: int | None, number: int | None) -> Iterator[tuple[int, AudioFile]]:
    try:
        yield 1, measure_audio(carrier)
    except NotAudioError as not_audio:
        from stegvox.hiding.calls import decoded_streams
        from stegvox.streams.track import NotG729Error

        try:
            yield from decoded_streams(carrier, ssrc, number)
        except NotG729Error:
            raise NotAudioError(f"{not_audio}, nor as a capture") from None


def find_lock(carrier: AudioFile, key: Passphrase | None, *, opening_only: bool = False) -> Lock | None:
    """The header under this key, or else an open one of any version, and what is needed to read on."""
    try:
        if carrier.is_exact and (bits := low_bits.find(carrier, key)):
            return bits
        keyings: list[Keying] = [Keyed.of(key), *([Unkeyed()] if key is None else [])]
        for keying in keyings:
            if samples := sample_lattice.find(carrier, keying):
                return samples
        return band_sync.find(carrier, keyings, opening_only=opening_only)
    except NewerCarrierError as error:
        raise NewerCarrierError(f"{carrier.path}: {error}") from None


def recover(carrier: AudioFile, lock: Lock, hider: Hider) -> Recovery:
    """The secret at its own rate. Silence stands for what was cut off the carrier."""
    header, part = lock.sealed.header, design_of(hider).recover(carrier, lock, hider)
    if part.stop <= part.first:
        raise NothingFoundError(f"{carrier.path}: nothing found; the part that held a recording was cut off")
    total, gap, row = header.samples_at(part.rate), _MAX_GAP_SECONDS * part.rate, (header.channels,)
    begin, end = max(part.first - gap, 0), min(part.stop + gap, total)
    samples = header.samples if end - begin == total else (end - begin) * header.rate // part.rate
    placed = BlockBuffer(part.blocks, row).blocks(begin - part.first, end - part.first)
    blocks = BlockBuffer(resampled(placed, part.rate, header.rate), row).blocks(0, samples)
    return Recovery(blocks, samples, (total - part.stop + part.first + part.damaged) / part.rate)
