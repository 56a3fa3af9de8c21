"""`clear` and `robust`: networks turn the secret's MDCT into symbols, which a modulo step carries."""

import math
from abc import abstractmethod
from collections.abc import Iterator
from typing import ClassVar

import numpy as np

from stegvox.core.audio import AudioFile, Samples, mono_blocks, resampled
from stegvox.core.keys import Passphrase
from stegvox.hiding import coding
from stegvox.hiding.buffer import BlockBuffer, spans
from stegvox.hiding.designs.design import Design, Excerpt, Job, Lock, misfit
from stegvox.hiding.header import Header
from stegvox.hiding.keying import Keyed
from stegvox.hiding.model import Hider
from stegvox.hiding.modems import band_lattice, band_sync, sample_lattice
from stegvox.hiding.modems.band_sync import BandLock
from stegvox.hiding.modems.sample_lattice import SampleLock
from stegvox.hiding.output import changed, rounding_power
from stegvox.hiding.recordings import UnfitError
from stegvox.hiding.transforms import FRAME, mdct

_STEREO_SHARE = 0.95  # of the bins must fit for both channels


class _Analogue(Design):
    bins: ClassVar[int]  # the lowest of a frame, which the networks code
    lock: ClassVar[type[SampleLock | BandLock]]

    @abstractmethod
    def secret_rate(self, own_rate: int, carrier_rate: int) -> int:
        """The rate at which the networks see the secret."""

    def code(self, job: Job, slots: int) -> tuple[Header, BlockBuffer, int]:
        """The header, the symbols and their count. The highest bins are dropped until the rest fit."""
        secret, rate = job.secret, self.secret_rate(job.secret.rate, job.cover.rate)
        frames = mdct().frame_count(-(-secret.samples * rate // secret.rate))
        stereo = secret.channels == 2 and slots // (2 * frames) >= _STEREO_SHARE * self.bins
        channels = 1 + stereo
        if (kept := min(self.bins, slots // (channels * frames))) < 1:
            raise job.too_short()
        source = coding.frames_of(secret.blocks(channels, rate), mdct(), channels=channels)
        loudest = max(np.square(source(*span)).mean(2).max() for span in spans(frames, 512))
        header = job.header(kept=kept, scale=math.sqrt(loudest), stereo=stereo)
        symbols = coding.to_symbols(secret.blocks(channels, rate), frames, header, job.hider, self.bins)
        return header, BlockBuffer(symbols), frames * channels * kept

    def recover(self, carrier: AudioFile, lock: Lock, hider: Hider) -> Excerpt:
        header = lock.sealed.header
        if not isinstance(lock, self.lock) or header.kept > self.bins:
            raise misfit(carrier)
        rate, width = self.secret_rate(header.rate, carrier.rate), header.kept * header.channels
        frames = mdct().frame_count(total := header.samples_at(rate))
        reception = lock.receive(carrier, frames * width)
        span = range(-(-reception.first // width), min(reception.stop // width, frames))
        blocks = coding.from_symbols(reception, span, header, hider, self.bins)
        stop = min((span.stop - 1) * FRAME, total)
        return Excerpt(rate, span.start * FRAME, stop, reception.damaged * FRAME // width, blocks)

    def highest_hz(self, job: Job, header: Header) -> float:
        return self.secret_rate(job.secret.rate, job.cover.rate) / 2 * header.kept / FRAME


class Clear(_Analogue):
    bins, lock, least_secret_snr_db = FRAME, SampleLock, 6.0

    def secret_rate(self, own_rate: int, carrier_rate: int) -> int:
        return min(own_rate, carrier_rate)

    def embed(self, job: Job) -> tuple[Header, Iterator[Samples]]:
        cover, keying = job.cover, Keyed.of(job.passphrase)
        header, symbols, _ = self.code(job, sample_lattice.slots(cover.samples, keying))
        mono, stride = BlockBuffer(mono_blocks(cover.path)), sample_stride(job)
        changes = sample_lattice.changes(
            mono, cover.samples, keying, keying.seal(header, job.random_bytes), symbols, stride
        )
        return header, changed(cover, changes, lattice_step=2 * stride)

    def find(self, carrier: AudioFile, passphrase: Passphrase | None) -> Lock | None:
        return sample_lattice.find(carrier, Keyed.of(passphrase))


class Robust(_Analogue):
    bins, lock, least_secret_snr_db = 144, BandLock, 3.0  # 4.5 kHz
    survives_codecs = True

    def secret_rate(self, own_rate: int, carrier_rate: int) -> int:
        return band_lattice.RATE

    def embed(self, job: Job) -> tuple[Header, Iterator[Samples]]:
        cover, rate, share = job.cover, band_lattice.RATE, job.hider.card.compensation
        frames = band_lattice.whole_frames(cover.samples * rate // cover.rate)
        if cover.rate < band_lattice.MIN_COVER_RATE or frames < band_lattice.PERIOD:
            raise UnfitError(f"{cover.path}: robust needs a cover of at least 0.53 s at 8 kHz or more")
        if cover.level**2 * 10 ** (-band_lattice.HISS_DB / 10) < 4 * rounding_power(job.subtype):
            raise job.too_quiet()
        wide, narrow = band_lattice.bands(Keyed.of(job.passphrase))
        band = wide if cover.rate >= rate else narrow
        header, symbols, count = self.code(job, frames * band.symbols)
        first, second = (BlockBuffer(mono_blocks(cover.path, rate)) for _ in range(2))
        stride = band_lattice.stride_for(first, frames, cover.level, band, share)
        sealed = band.keying.seal(header, job.random_bytes)
        changes = band_lattice.changes(second, frames, band, sealed, symbols, count, stride, share)
        return header, changed(cover, resampled(changes, rate, cover.rate), lattice_step=None)

    def find(self, carrier: AudioFile, passphrase: Passphrase | None) -> Lock | None:
        return band_sync.find(carrier, [Keyed.of(passphrase)], opening_only=True)


def sample_stride(job: Job) -> float:
    """The sample lattice's stride. A bit needs it to be well above the rounding of a sample."""
    rounding = rounding_power(job.subtype)
    stride = sample_lattice.stride_for(job.cover.level, rounding)
    if stride**2 < 16 * rounding:
        raise job.too_quiet()
    return stride
