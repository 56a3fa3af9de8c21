"""The band lattice's receiver: finds the frames, the gain and the header of a file that has been handled.

The pilot gives the frames' place to within a fraction of a sample. That is not enough, since a loud
coefficient is hundreds of strides wide. But symbols gather round zero, so the gain and the delay at which
the remainders gather too are the right ones, and every cell helps to find them.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from stegvox.core.audio import Samples, mix_down, open_audio, read_opening, resampled
from stegvox.core.files import PathLike
from stegvox.hiding import band_lattice
from stegvox.hiding.band_lattice import HEADER_CELLS, NARROW, NUMBER_BITS, PERIOD, RATE, WIDE, Band
from stegvox.hiding.declip import declipped_blocks
from stegvox.hiding.header import Header
from stegvox.hiding.modulo import Reception, wrap
from stegvox.hiding.recordings import Tape
from stegvox.hiding.transforms import FRAME, mdct

_SEARCH_SECONDS, _CHUNK_FRAMES = 30, 512
_CYCLE = PERIOD * FRAME
_MARGIN = FRAME  # samples around a chunk, for the fractional delay to ring in
_LOCKED = 0.05  # least mean cosine of the remainders: a carrier gives about 0.3, anything else 0
_PI = np.float32(np.pi)


@dataclass(frozen=True)
class _Lock:
    band: Band
    start: float  # the sample at which frame number `frame` begins
    frame: int
    stride: float  # negative if the file's polarity was inverted

    def offsets(self, count: int) -> Samples:
        offsets: Samples = (self.band.dither + self.band.pilot)[(self.frame + np.arange(count)) % PERIOD]
        return offsets

    def cells(self, carrier: Tape, count: int) -> tuple[Samples, Samples]:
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
class BandMark:
    header: Header
    lock: _Lock

    def receive(self, path: PathLike, samples: int) -> Reception:
        """`samples` is the file's length at 16 kHz."""
        early = max(-self.lock.frame, 0)  # frames of other sound before the carrier
        lock = replace(self.lock, start=self.lock.start + early * FRAME, frame=self.lock.frame + early)
        count = band_lattice.whole_frames(samples - round(lock.start))
        first, stop = (frame * lock.band.symbols for frame in (lock.frame, lock.frame + count))
        with open_audio(path) as audio:
            carrier = Tape(resampled(map(mix_down, declipped_blocks(path)), audio.samplerate, RATE))
        return Reception(first, stop, self._rows(carrier, lock, count))

    def _rows(self, carrier: Tape, lock: _Lock, count: int) -> Iterator[Samples]:
        band, chunks = lock.band, -(-count // _CHUNK_FRAMES)
        for size in np.diff(np.arange(chunks + 1) * count // chunks).tolist():
            # Refined on every chunk: a quiet opening does not fix the gain well enough for a loud passage.
            lock, remainders = _refine(carrier, lock, size)
            bits = band_lattice.frame_bits(self.header, lock.frame + np.arange(size))
            noise = np.sqrt(np.square(wrap(remainders[:, band.bit_cells] - bits)).mean(1))
            yield np.column_stack([remainders[:, band.symbol_cells].ravel(), noise.repeat(band.symbols)])
            lock = replace(lock, start=lock.start + size * FRAME, frame=lock.frame + size)


def find(path: PathLike) -> BandMark | None:
    opening = read_opening(path, _SEARCH_SECONDS, RATE)
    for guess in _guesses(opening):
        count = min(band_lattice.whole_frames(len(opening) - round(guess.start)), _CHUNK_FRAMES)
        if count < PERIOD or (lock := _search_stride(Tape([opening]), guess, count)) is None:
            continue
        lock, remainders = _refine(Tape([opening]), lock, count)
        if mark := _read_bits(lock, remainders):
            return mark
    return None


def _guesses(opening: Samples) -> Iterator[_Lock]:
    """Where the frames may be: where the sender put them, or where the pilot is."""
    if len(opening) < _CYCLE:
        return
    yield from (_Lock(band, 0, 0, 1) for band in (WIDE, NARROW))
    # Weigh each cell by how quiet the cover is there.
    frames = mdct().analyse(opening).astype(np.float64)
    energy = np.square(frames).reshape(len(frames), -1, 8).mean(2, keepdims=True)
    floor = np.quantile(energy[:, 2:13], 0.3) + 1e-6 * energy.mean() + 1e-30
    weighted = frames.reshape(len(frames), -1, 8) * np.sqrt(floor) / (energy + floor)
    samples = np.pad(mdct().synthesise(weighted.reshape(len(frames), -1).astype(np.float32)), (FRAME, 0))
    spectrum = np.fft.rfft(np.pad(samples, (0, -len(samples) % _CYCLE)).reshape(-1, _CYCLE).sum(0))
    for band in (WIDE, NARROW):
        pilot = band.synthesise(np.vstack([band.pilot[-1:], band.pilot]))
        correlation = np.fft.irfft(spectrum * np.fft.rfft(pilot).conj(), 32 * _CYCLE)
        peak = np.argmax(np.abs(correlation))
        # The 1 lets a start just short of a frame's edge count as that frame's.
        frames_before, start = divmod(peak / 32 + 1, FRAME)
        yield _Lock(band, float(start - 1), int(-frames_before % PERIOD), float(np.sign(correlation[peak])))


def _search_stride(carrier: Tape, guess: _Lock, count: int) -> _Lock | None:
    """Try strides 1% apart, from the band's whole level down, on a sample of the cells."""
    values = guess.cells(carrier, count)[0]
    level = np.sqrt(np.quantile(np.square(values).mean(1), 0.75))
    if not level * guess.stride:
        return None
    every = values.size // 3000 | 1
    strides = (3 * level * guess.stride * 0.99 ** np.arange(560)).astype(np.float32)
    phases = values.ravel()[::every] * (_PI / strides[:, None]) - _PI * guess.offsets(count).ravel()[::every]
    coherence = np.cos(phases).mean(1)
    return replace(guess, stride=float(strides[coherence.argmax()])) if coherence.max() > _LOCKED else None


def _refine(carrier: Tape, lock: _Lock, count: int) -> tuple[_Lock, Samples]:
    """The best stride and start near the lock's, and the (frames, cells) remainders under them."""
    first = round(lock.start) - 2 * _MARGIN  # with room for the start to move
    samples, offsets = carrier.read(first, first + (count + 1) * FRAME + 4 * _MARGIN), lock.offsets(count)
    for _ in range(3):
        values, slopes = replace(lock, start=lock.start - first).cells(Tape([samples]), count)
        values, slopes = values / lock.stride, slopes / lock.stride
        gain, delay = _fit(*(a[:, lock.band.symbol_cells].ravel() for a in (values, slopes, offsets)))
        lock = replace(lock, start=lock.start + delay, stride=lock.stride / (1 + gain))
        if abs(delay) < 0.005:  # small enough for the derivative to stand for it
            break
    return lock, wrap((1 + gain) * values + delay * slopes - offsets)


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


def _read_bits(lock: _Lock, remainders: Samples) -> BandMark | None:
    """Let all periods vote on the header, then on the first one's number."""
    votes = -np.cos(_PI * remainders[:, lock.band.bit_cells])  # positive for a 1
    padded = np.pad(votes, ((lock.frame, -(lock.frame + len(votes)) % PERIOD), (0, 0)))
    periods = padded.reshape(-1, PERIOD, votes.shape[1])
    header = Header.from_bits(periods[..., :HEADER_CELLS].sum(0).ravel() > 0)
    if header is None:
        return None
    digits = periods[..., HEADER_CELLS:].reshape(len(periods), -1, NUMBER_BITS).sum(1) > 0
    firsts = np.unique(digits @ (1 << np.arange(NUMBER_BITS)) - np.arange(len(periods))) * PERIOD + lock.frame
    scores = [
        np.sum(votes * (band_lattice.frame_bits(header, f + np.arange(len(votes))) - 0.5)) for f in firsts
    ]
    return BandMark(header, replace(lock, frame=int(firsts[np.argmax(scores)])))
