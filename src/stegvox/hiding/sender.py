"""`hide`: put one recording into another, and check that it comes back."""

import math
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

from stegvox.core.audio import measure_audio, open_audio, read_blocks, resampled
from stegvox.core.errors import StegvoxError
from stegvox.core.files import PathLike, atomic_output, check_output
from stegvox.core.keys import Passphrase
from stegvox.hiding.designs import DESIGNS, design_of
from stegvox.hiding.designs.design import Job
from stegvox.hiding.header import DamagedCarrierError, Header
from stegvox.hiding.model import Hider, load_hider, model_files
from stegvox.hiding.output import carrier_subtype, check_format, is_lossy, write_audio
from stegvox.hiding.quality import compare, share_above, snr_db
from stegvox.hiding.receiver import recover
from stegvox.hiding.recordings import SILENCE, Recording, UnfitError, survey

_LEAST_LEVEL_DB = -15  # of a revealed secret against the true one


@dataclass(frozen=True)
class Hidden:
    model: str
    seconds: float  # of the secret
    carrier_snr_db: float
    secret_snr_db: float | None  # None with a sender's half, which cannot reveal
    keyed: bool
    channels: int  # of the secret, as it will be revealed


def hide(
    cover: PathLike,
    secret: PathLike,
    out: PathLike,
    *,
    model: PathLike | Hider = "faint",
    key: Passphrase | None = None,
    no_key: bool = False,
    force: bool = False,
) -> Hidden:
    """Hide `secret` in `cover` under `key`, and write the carrier to `out`.

    With `no_key`, anyone can reveal it. `out` is WAV or FLAC, or with `robust` also MP3, M4A or Opus. The
    secret may be as long as the cover. The written file is revealed again and measured; if the secret does
    not come back, nothing is left at `out`.
    """
    check_output(out, force=force, inputs=[cover, secret, *model_files(model)])
    check_format(out, lossy=True)
    hider = load_hider(model)
    hider.require("sender")
    _check_key(hider, key, no_key=no_key)
    if str(cover) == str(secret) == "-":
        raise StegvoxError("-: standard input can give the cover or the secret, not both")
    job = plan(survey(cover), survey(secret), hider, key)
    check_format(out, job.subtype, job.cover.channels, lossy=True)
    with atomic_output(out, force=force) as partial:
        try:
            if is_lossy(out) and not design_of(hider).survives_codecs:
                raise UnfitError(
                    f"{out}: {hider.name} does not survive compression, so it needs .wav or .flac"
                )
            header, secret_snr = _write_checked(job, partial)
        except UnfitError as error:
            raise StegvoxError(f"{error}{_advice(job, partial.suffix)}") from None
        with open_audio(partial) as written:
            heard = resampled(written.blocks, written.samplerate, job.cover.rate)
            carrier_snr = snr_db(read_blocks(job.cover.path), heard)
    return Hidden(hider.name, job.secret.seconds, carrier_snr, secret_snr, key is not None, header.channels)


def _check_key(hider: Hider, key: Passphrase | None, *, no_key: bool) -> None:
    takes_key = design_of(hider).takes_key
    if key is not None and no_key:
        raise StegvoxError("give a key or ask for none, not both")
    if key is not None and not takes_key:
        raise StegvoxError(f"{hider.name}: cannot use a key; give none, and anyone can reveal the carrier")
    if key is None and takes_key and not no_key:
        raise StegvoxError("a key is needed: pass key=, or no_key=True for a carrier that anyone can reveal")


def plan(cover: Recording, secret: Recording, hider: Hider, key: Passphrase | None) -> Job:
    """Refuses the pairs that no model can take."""
    if cover.level < SILENCE:
        raise StegvoxError(
            f"{cover.path}: the cover is silent, so nothing can hide in it; use one with sound"
        )
    if secret.level < SILENCE:
        raise StegvoxError(f"{secret.path}: the secret is silent; there is nothing to hide")
    if secret.seconds > cover.seconds + 1 / min(secret.rate, cover.rate):
        raise StegvoxError(
            f"{secret.path}: lasts {secret.seconds:.3f} s, but the capacity of {cover.path} is "
            f"{math.floor(cover.seconds * 1000) / 1000:.3f} s; use a longer cover or a shorter secret"
        )
    return Job(cover, secret, hider, key, carrier_subtype(cover))


def write_carrier(job: Job, path: Path) -> Header:
    """The work of `hide`, without its check."""
    header, blocks = design_of(job.hider).embed(job)
    write_audio(path, blocks, job.cover.rate, (job.cover.samples, job.cover.channels), job.subtype)
    return header


def _write_checked(job: Job, path: Path) -> tuple[Header, float | None]:
    design, secret, name = design_of(job.hider), job.secret, job.hider.name
    header, carrier = write_carrier(job, path), measure_audio(path)
    cause = (
        "once it is compressed" if is_lossy(path) else "as too much of it is clipped or drowned in rounding"
    )
    failure = UnfitError(f"{job.cover.path}: cannot carry a secret with {name}, {cause}")
    try:
        lock = design.find(carrier, job.passphrase)
        if lock is None or lock.sealed.header != header:
            raise failure
        if not job.hider.has("receiver"):
            return header, None
        revealed = recover(carrier, lock, job.hider).blocks
        snr, level = compare(secret.blocks(header.channels, secret.rate), revealed)
    except DamagedCarrierError:
        raise failure from None
    if snr >= design.least_secret_snr_db and level >= _LEAST_LEVEL_DB:
        return header, snr
    highest = design.highest_hz(job, header)
    if (lost := share_above(secret.blocks(header.channels, secret.rate), secret.rate, highest)) > 0.2:
        raise UnfitError(
            f"{secret.path}: {lost:.0%} of its energy lies above {highest / 1000:.1f} kHz, "
            f"which {name} cannot carry in this cover"
        )
    if job.subtype == "PCM_16" and job.cover.level < design.quiet_level:
        raise job.too_quiet()
    raise UnfitError(
        f"{secret.path}: would come back from {job.cover.path} with {name} at only {snr:.1f} dB SNR"
    )


def _advice(job: Job, suffix: str) -> str:
    """Names a shipped model only after it has hidden this pair."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"carrier{suffix}")
        for name, design in DESIGNS.items():
            if (
                name == job.hider.name
                or not design.takes_key
                or (is_lossy(path) and not design.survives_codecs)
            ):
                continue
            try:
                _write_checked(replace(job, hider=load_hider(name)), path)
            except UnfitError:
                continue
            return f"; --model {name} would work"
    return ""
