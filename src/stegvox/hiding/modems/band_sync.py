"""The band lattice's receiver: finds the frames, the gain and the header of a file that has been handled.

The pilot gives the frames' place to within a fraction of a sample. That is not enough, since a loud
coefficient is many strides wide. But bits lie on whole numbers and symbols gather round zero, so the gain and
the delay at which the remainders gather too are the right ones.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from stegvox.core.audio import AudioFile, Samples, mix_down, mono_blocks, resampled
from stegvox.hiding.buffer import BlockBuffer
from stegvox.hiding.header import DamagedCarrierError
from stegvox.hiding.keying import Keying, Sealed
from stegvox.hiding.modems import band_lattice
from stegvox.hiding.modems.band_lattice import CHUNK_FRAMES, NUMBER_BITS, NUMBER_CELLS, PERIOD, RATE, Band
from stegvox.hiding.modems.band_noise import deinterleaved, reliability
from stegvox.hiding.modems.declip import declipped_blocks
from stegvox.hiding.modems.modulo import Reception, wrap
from stegvox.hiding.transforms import FRAME, mdct

_OPENING, _WINDOW = (
    30 * RATE,
    CHUNK_FRAMES * FRAME,
)  # samples in which the pilot is sought: at first, and later
_CYCLE = PERIOD * FRAME
_MARGIN = FRAME  # samples around a chunk, for the fractional delay to ring in
_LOCKED = 0.05  # least mean cosine of the remainders: a carrier gives 0.3 or more, anything else 0
_PILOT_LIKELY, _PILOT_CERTAIN = 4.6, 8  # standard deviations of the correlation
_PI = np.float32(np.pi)


@dataclass(frozen=True)
class _Sync:
    band: Band
    start: float  # the sample at which frame number `frame` begins
    frame: int
    stride: float  # negative if the file's polarity was inverted

    def later(self, frames: int) -> "_Sync":
        return replace(self, start=self.start + frames * FRAME, frame=self.frame + frames)

    def periodic(self, period: Samples, count: int) -> Samples:
        return period[(self.frame + np.arange(count)) % PERIOD]

    def bit_offsets(self, count: int) -> Samples:
        return self.periodic(self.band.bit_dither + self.band.pilot[:, self.band.bit_cells], count)

    def strides(self, cells: Samples) -> Samples:
        loudness = self.band.loudness(cells) / np.float32(abs(self.stride))
        return self.band.per_cell(self.band.widening(loudness)) * np.float32(self.stride)

    def cells(self, carrier: BlockBuffer, count: int) -> tuple[Samples, Samples]:
        """`count` frames of coefficients, and their derivatives with respect to `start`."""
        whole, length = round(self.start), (count + 1) * FRAME
        samples = carrier.read(whole - _MARGIN, whole + length + _MARGIN)
        size = -(-len(samples) // _CYCLE) * _CYCLE
        angles = (2 * np.pi * np.fft.rfftfreq(size)).astype(np.float32)
        turn = angles * np.float32(self.start - whole)
        spectrum = np.fft.rfft(samples, size) * (np.cos(turn) + 1j * np.sin(turn))
        values, slopes = (
            self.band.analyse(np.fft.irfft(s)[_MARGIN : _MARGIN + length].astype(np.float32))
            for s in (spectrum, spectrum * 1j * angles)
        )
        return values, slopes


@dataclass(frozen=True)
class BandLock:
    sealed: Sealed[Keying]
    sync: _Sync

    def receive(self, carrier: AudioFile, count: int) -> Reception:
        """What the file holds of the first `count` symbols."""
        band, used = self.sync.band, -(-count // self.sync.band.symbols)
        sync = self.sync.later(-min(self.sync.frame, int((self.sync.start + 1) // FRAME)))
        held = band_lattice.whole_frames(carrier.samples * RATE // carrier.rate - round(sync.start))
        frames = range(sync.frame, min(sync.frame + held, used) if band.adapts else sync.frame + held)
        samples = BlockBuffer(resampled(map(mix_down, declipped_blocks(carrier)), carrier.rate, RATE))
        chunks = self._chunks(samples, sync, len(frames))
        if band.adapts:
            return deinterleaved((reliability(*chunk, band) for chunk in chunks), frames, used, band.symbols)
        rows = (_with_frame_noise(remainders, band) for remainders, *_ in chunks)
        return Reception(frames.start * band.symbols, frames.stop * band.symbols, rows)

    def _chunks(
        self, carrier: BlockBuffer, sync: _Sync, count: int
    ) -> Iterator[tuple[Samples, Samples, Samples]]:
        """Each chunk's remainders with the bits taken out, its cells in their strides, and those strides."""
        chunks = -(-count // CHUNK_FRAMES)
        for size in np.diff(np.arange(chunks + 1) * count // max(chunks, 1)).tolist():
            offsets = sync.band.targets(self.sealed, sync.frame, sync.frame + size)
            offsets += sync.periodic(sync.band.pilot, size)
            # Refined on every chunk: a quiet opening does not fix the gain well enough for a loud passage.
            sync, values, widths = _refine(carrier, sync, size, offsets)
            yield wrap(values - offsets), values, widths
            sync = sync.later(size)


def _with_frame_noise(remainders: Samples, band: Band) -> Samples:
    noise = np.sqrt(np.square(remainders[:, band.bit_cells]).mean(1))
    return np.column_stack([remainders[:, band.symbol_cells].ravel(), noise.repeat(band.symbols)])


def find(carrier: AudioFile, keyings: Sequence[Keying], *, opening_only: bool = False) -> BandLock | None:
    """Raises DamagedCarrierError where the pilot is there and the header is not."""
    bands = [band for keying in keyings for band in band_lattice.bands(keying)]
    pilots = [np.fft.rfft(band.pilot_samples()).conj() for band in bands]
    buffer, length = BlockBuffer(mono_blocks(carrier.path, RATE)), carrier.samples * RATE // carrier.rate
    best = 0.0
    for start in range(0, min(1 if opening_only else length, length - _CYCLE + 1), _WINDOW):
        window = buffer.read(start, min(start + (_WINDOW + FRAME if start else _OPENING), length))
        for guess, score in _guesses(window, bands, pilots, at_start=not start):
            best = max(best, score)
            if lock := _lock(window, guess):
                return replace(lock, sync=replace(lock.sync, start=lock.sync.start + start))
    if best > _PILOT_CERTAIN:
        raise DamagedCarrierError(
            carrier.path, "drowned in noise, compressed too hard or cut to a narrower band"
        )
    return None


def _lock(window: Samples, guess: _Sync) -> BandLock | None:
    count = min(band_lattice.whole_frames(len(window) - round(guess.start)), CHUNK_FRAMES)
    if count < PERIOD or (sync := _search_stride(BlockBuffer([window]), guess, count)) is None:
        return None
    sync, values, _ = _refine(BlockBuffer([window]), sync, count, None)
    return _read_bits(sync, values[:, sync.band.bit_cells] - sync.bit_offsets(count))


def _guesses(
    window: Samples, bands: list[Band], pilots: list[np.ndarray], *, at_start: bool
) -> Iterator[tuple[_Sync, float]]:
    """Where the frames may be: where the sender put them, or where the pilot is, with its score."""
    if at_start:
        yield from ((_Sync(band, 0, 0, 1), 0) for band in bands)
    # Weigh each cell by how quiet the cover is there.
    frames = mdct().analyse(window).astype(np.float64)
    energy = np.square(frames).reshape(len(frames), -1, 8).mean(2, keepdims=True)
    floor = np.quantile(energy[:, 2:13], 0.3) + 1e-6 * energy.mean() + 1e-30
    weighted = frames.reshape(len(frames), -1, 8) * np.sqrt(floor) / (energy + floor)
    samples = np.pad(mdct().synthesise(weighted.reshape(len(frames), -1).astype(np.float32)), (FRAME, 0))
    spectrum = np.fft.rfft(np.pad(samples, (0, -len(samples) % _CYCLE)).reshape(-1, _CYCLE).sum(0))
    for band, pilot in zip(bands, pilots, strict=True):
        coarse = np.fft.irfft(spectrum * pilot, 4 * _CYCLE)
        if not (score := float(np.abs(coarse).max() / (coarse.std() + 1e-30))) > _PILOT_LIKELY:
            continue
        correlation = np.fft.irfft(spectrum * pilot, 32 * _CYCLE)
        peak = np.argmax(np.abs(correlation))
        # The 1 lets a start just short of a frame's edge count as that frame's.
        frames_before, start = divmod(peak / 32 + 1, FRAME)
        yield (
            _Sync(band, float(start - 1), int(-frames_before % PERIOD), float(np.sign(correlation[peak]))),
            score,
        )


def _search_stride(carrier: BlockBuffer, guess: _Sync, count: int) -> _Sync | None:
    """Try strides 0.7% apart, from the band's whole level down, on a sample of the cells of bits."""
    band, values = guess.band, guess.cells(carrier, count)[0]
    level = np.sqrt(np.quantile(np.square(values).mean(1), 0.9))
    if not level * guess.stride:
        return None
    every = count * len(band.bit_cells) // 900 + 1
    bits, loudness, offsets = (
        table[::every].ravel()
        for table in (
            values[:, band.bit_cells],
            band.per_cell(band.loudness(values))[:, band.bit_cells],
            guess.bit_offsets(count),
        )
    )
    bases = (3 * level * 0.993 ** np.arange(900)).astype(np.float32)[:, None]
    strides = bases * band.widening(loudness / bases) * np.float32(guess.stride)
    coherence = np.cos(2 * _PI * (bits / strides - offsets)).mean(1)
    if coherence.max() * np.sqrt(2 * len(bits)) < 4:  # standard deviations
        return None
    return replace(guess, stride=float(bases[coherence.argmax(), 0]) * guess.stride)


def _refine(
    carrier: BlockBuffer, sync: _Sync, count: int, offsets: Samples | None
) -> tuple[_Sync, Samples, Samples]:
    """The best stride and start near these, the (frames, cells) in their strides, and the strides' widths.

    Without the `offsets` of all cells, which need the header, only the cells of bits are used.
    """
    first = round(sync.start) - 2 * _MARGIN  # with room for the start to move
    samples = carrier.read(first, first + (count + 1) * FRAME + 4 * _MARGIN)
    bit_cells = np.s_[:, sync.band.bit_cells]
    for _ in range(3):
        values, slopes = replace(sync, start=sync.start - first).cells(BlockBuffer([samples]), count)
        if offsets is not None and sync.band.adapts:
            sync = _best_octave(sync, values, offsets)
        strides = sync.strides(values)
        values, slopes, widths = values / strides, slopes / strides, strides / np.float32(sync.stride)
        if offsets is None:
            fitted = [2 * values[bit_cells], 2 * slopes[bit_cells], 2 * sync.bit_offsets(count)]
        else:
            cells = np.s_[:] if sync.band.adapts else sync.band.symbol_cells  # as version 1 always read
            fitted = [table[:, cells] for table in (values, slopes, offsets)]
        gain, delay = _fit(*map(np.ravel, fitted))
        sync = replace(sync, start=sync.start + delay, stride=sync.stride / (1 + gain))
        if abs(delay) < 0.005:  # small enough for the derivative to stand for it
            break
    return sync, (1 + gain) * values + delay * slopes, widths


def _best_octave(sync: _Sync, values: Samples, offsets: Samples) -> _Sync:
    """Where every stride was doubled, twice the base stride fits as well, until a quiet passage comes."""

    def coherence(factor: float) -> float:
        strides = replace(sync, stride=sync.stride * factor).strides(values)
        cosines = np.cos(_PI * (values / strides - offsets)[:, sync.band.bit_cells])
        return float(cosines.mean()) + _LOCKED * (factor == 1)

    return replace(sync, stride=sync.stride * max((1, 1 / 2, 2), key=coherence))


def _fit(values: Samples, slopes: Samples, offsets: Samples) -> tuple[float, float]:
    """Newton's method on the remainders' mean cosine, letting in louder cells as the estimate sharpens."""
    jacobian = np.stack([values, slopes])
    loudness = np.square(values) + np.square(slopes) / 3
    estimate = np.zeros(2, np.float32)
    for limit in (4, 8, 8, 16, 32, 64, 128, 512):
        weights = np.square(1 / (1 + loudness / limit**2))
        phases = _PI * (values + estimate @ jacobian - offsets)
        coherence = weights @ np.cos(phases) / (weights.sum() + 1e-9)
        if not coherence > _LOCKED:
            break
        weighted = jacobian * weights
        curvature = _PI * coherence * (weighted @ jacobian.T) + 1e-3 * np.eye(2)
        estimate = (
            (estimate - np.linalg.solve(curvature, weighted @ np.sin(phases)))
            .clip(-0.3, 0.3)
            .astype(np.float32)
        )
    return float(estimate[0]), float(estimate[1])


def _read_bits(sync: _Sync, remainders: Samples) -> BandLock | None:
    """Let all periods vote on the header, then on the first one's number."""
    votes = -np.cos(_PI * remainders)  # positive for a 1
    # A frame whose bits lie far from whole numbers was drowned, or is no part of the carrier.
    votes *= np.cos(2 * _PI * remainders).mean(1, keepdims=True).clip(0.05, 1)
    padded = np.pad(votes, ((sync.frame, -(sync.frame + len(votes)) % PERIOD), (0, 0)))
    periods = padded.reshape(-1, PERIOD, votes.shape[1])
    sealed = sync.band.keying.open(periods[..., :-NUMBER_CELLS].sum(0).ravel() > 0)
    if sealed is None:
        return None
    digits = periods[..., -NUMBER_CELLS:].reshape(len(periods), -1, NUMBER_BITS).sum(1) > 0
    firsts = np.unique(digits @ (1 << np.arange(NUMBER_BITS)) - np.arange(len(periods))) * PERIOD + sync.frame
    scores = [
        np.sum(votes * (band_lattice.frame_bits(sealed, f + np.arange(len(votes))) - 0.5)) for f in firsts
    ]
    return BandLock(sealed, replace(sync, frame=int(firsts[np.argmax(scores)])))
