"""The G.729 Annex A decoder (A.4), with the concealment of lost frames and Annex B's comfort noise."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from stegvox.core.errors import StegvoxError
from stegvox.core.frames import Fields, Kind
from stegvox.core.jit import kernel, step
from stegvox.core.simd import Vector, load, store, total
from stegvox.g729.comfort_noise import make_noise, read_sid
from stegvox.g729.excitation import (
    HISTORY,
    MAX_SHARPENING,
    MIN_SHARPENING,
    adaptive_vector,
    fixed_vector,
    predict_code_gain,
    remember_gain,
)
from stegvox.g729.frames import (
    C1,
    C2,
    FIELD_BITS,
    FIELD_NAMES,
    FRAME_SAMPLES,
    L0,
    L1,
    L2,
    L3,
    P0,
    P1,
    P2,
    PITCH_PARITY,
    SID_FIELD_BITS,
    Stream,
)
from stegvox.g729.gain_search import CORRECTION_DECIBELS, CORRECTIONS, PITCH_GAINS
from stegvox.g729.lags import FIRST_LAG_THIRDS, RELATIVE_START
from stegvox.g729.lsf import interpolate_filters, look_up_residual, predict, remember, stabilise
from stegvox.g729.postfilter import Pcm, Postfilter, new_postfilter, postfilter_frame
from stegvox.g729.synthesis import (
    TINY,
    Decoder,
    new_decoder,
    next_random,
    pulse_positions,
    synthesise,
)
from stegvox.g729.tables import LSF_PREDICTOR, LSF_RESIDUAL_WEIGHT, MAX_LAG, ORDER, SUBFRAME

MAX_HOURS = 24
_BLOCK_FRAMES = 2000


def decode(stream: Stream) -> Pcm:
    """Decode a stream to 16-bit samples at 8 kHz, with its gaps at their true length."""
    samples, done = np.empty(_count_frames(stream) * FRAME_SAMPLES, np.int16), 0
    for block in decode_blocks(stream):
        samples[done : done + len(block)] = block
        done += len(block)
    return samples


def decode_blocks(stream: Stream) -> Iterator[Pcm]:
    """Like `decode`, 20 seconds at a time, so that a long hold takes no more memory than a short one."""
    frames = _count_frames(stream)
    decoder, filters = new_decoder(), new_postfilter()
    for start in range(0, frames, _BLOCK_FRAMES):
        stop = min(start + _BLOCK_FRAMES, frames)
        first, last = np.searchsorted(stream.positions, [start, stop - 1], "right") - 1
        rows = slice(first, last + 1)
        fields, kinds = (
            np.array(stream.fields[rows], np.int16, order="C"),
            stream.kinds[rows].astype(np.uint8),
        )
        _check_indices(fields, kinds)
        lengths = np.diff(np.r_[start, stream.positions[first + 1 : last + 1], stop])
        samples = np.empty((stop - start) * FRAME_SAMPLES, np.int16)
        _decode_frames(fields, kinds, np.repeat(np.arange(len(kinds)), lengths), decoder, filters, samples)
        yield samples


def _count_frames(stream: Stream) -> int:
    stream.require(FIELD_NAMES, "the stream", "decoding")
    if stream.seconds > MAX_HOURS * 3600:
        raise StegvoxError(f"the stream lasts more than {MAX_HOURS} hours, gaps included; split it")
    return int(stream.positions[-1]) + 1 if len(stream.positions) else 0


def _check_indices(fields: Fields, kinds: NDArray[np.uint8]) -> None:
    """The kernel looks them up unchecked."""
    sids = fields[kinds == Kind.SID.value, : len(SID_FIELD_BITS)]
    if (np.bitwise_or.reduce(fields) >> FIELD_BITS).any() or (sids >> SID_FIELD_BITS).any():
        raise StegvoxError("a field of the stream has more bits than G.729 gives it")


@kernel
def _decode_frames(
    fields: Fields,
    kinds: NDArray[np.uint8],
    rows: NDArray[np.int64],
    decoder: Decoder,
    filters: Postfilter,
    samples: Pcm,
) -> None:
    """Decode a frame for each of `rows` into `samples`."""
    for index, row in enumerate(rows):
        lags = _synthesise_frame(fields, row, int(kinds[row]), decoder)
        postfilter_frame(decoder, lags, filters, samples, index * FRAME_SAMPLES)
        store(decoder.excitation, 0, load(decoder.excitation, FRAME_SAMPLES, HISTORY))
        store(decoder.speech, 0, load(decoder.speech, FRAME_SAMPLES, ORDER))


@step
def _synthesise_frame(fields: Fields, row: int, kind: int, decoder: Decoder) -> tuple[int, int]:
    """Write a frame to `decoder.speech`, and return its subframes' whole lags, or zeros for noise."""
    last, frame = decoder.last[0], fields[row]
    if kind == Kind.LOST and (last.kind == Kind.SID or last.kind == Kind.NOT_SENT):
        kind = Kind.NOT_SENT.value  # a loss during silence is more silence (B.4.5)
    if kind == Kind.SPEECH:
        _decode_lsf(frame, decoder)
    elif kind == Kind.LOST:
        _repeat_lsf(decoder)
    elif kind == Kind.SID:
        read_sid(frame, decoder)
    interpolate_filters(decoder.lsf, decoder.lsp, decoder.filters)
    lags = (0, 0)
    if kind == Kind.SPEECH or kind == Kind.LOST:
        lags = _make_speech(frame, kind == Kind.LOST, decoder)
    else:
        make_noise(kind, decoder)
    last.kind = kind
    return lags


@step
def _decode_lsf(frame: Fields, decoder: Decoder) -> None:
    """4.1.1."""
    switch = decoder.last[0].predictor = frame[L0]
    look_up_residual(frame[L1], frame[L2], frame[L3], decoder.lsf_residual)
    weighted = load(decoder.lsf_residual, 0, ORDER) * load(LSF_RESIDUAL_WEIGHT[switch], 0, ORDER)
    store(decoder.lsf, 0, weighted + predict(LSF_PREDICTOR[switch], decoder.lsf_memory))
    remember(decoder.lsf_residual, decoder.lsf_memory)
    stabilise(decoder.lsf)


@step
def _repeat_lsf(decoder: Decoder) -> None:
    """Keep the last frequencies, and remember the residual that would have given them (4.4.1)."""
    switch = decoder.last[0].predictor
    weighted = load(decoder.lsf, 0, ORDER) - predict(LSF_PREDICTOR[switch], decoder.lsf_memory)
    store(decoder.lsf_residual, 0, weighted / load(LSF_RESIDUAL_WEIGHT[switch], 0, ORDER))
    remember(decoder.lsf_residual, decoder.lsf_memory)


@step
def _make_speech(frame: Fields, lost: bool, decoder: Decoder) -> tuple[int, int]:
    """Synthesise both subframes, and return their whole lags."""
    last = decoder.last[0]
    first_lag = lag = 0
    for subframe in range(2):
        if lost or (not subframe and PITCH_PARITY[frame[P1]] != frame[P0]):  # 4.1.2, 4.4.4
            thirds = 3 * last.lag
            last.lag = min(last.lag + 1, MAX_LAG)
        else:
            thirds = 3 * RELATIVE_START[lag] + frame[P2] - 2 if subframe else FIRST_LAG_THIRDS[frame[P1]]
            last.lag = min((thirds + 1) // 3, MAX_LAG)
        first_lag, lag = lag, (thirds + 1) // 3
        adaptive = adaptive_vector(decoder.excitation, HISTORY + subframe * SUBFRAME, thirds)
        code = (
            _guess_code(lag, decoder) if lost else _decode_code(frame, C2 if subframe else C1, lag, decoder)
        )
        last.sharpening = min(max(last.pitch_gain, MIN_SHARPENING), MAX_SHARPENING)
        synthesise(adaptive * last.pitch_gain + code * last.code_gain, subframe, decoder)
    if not lost:
        excitation = load(decoder.excitation, HISTORY, FRAME_SAMPLES)
        last.speech_energy = total(excitation * excitation)
    return first_lag, lag


@step
def _decode_code(frame: Fields, at: int, lag: int, decoder: Decoder) -> Vector:
    """The fixed-codebook vector and both gains, from the fields C, S, GA and GB at `at` (4.1.4, 4.1.5)."""
    last, gains = decoder.last[0], 16 * frame[at + 2] + frame[at + 3]
    code = fixed_vector(pulse_positions(frame[at]), frame[at + 1], lag, last.sharpening, decoder.code)
    last.pitch_gain = PITCH_GAINS[gains]
    last.code_gain = CORRECTIONS[gains] * predict_code_gain(code, decoder.gain_memory)
    remember_gain(CORRECTION_DECIBELS[gains], decoder.gain_memory)
    return code


@step
def _guess_code(lag: int, decoder: Decoder) -> Vector:
    """Random pulses and fading gains for a lost subframe (4.4.2 to 4.4.4)."""
    last = decoder.last[0]
    index = next_random(last.seed)
    last.seed = next_random(index)
    last.pitch_gain = 0.9 * last.pitch_gain + TINY
    last.code_gain = 0.98 * last.code_gain + TINY
    remember_gain(max(float(total(load(decoder.gain_memory, 0, 4))) / 4 - 4, -14.0), decoder.gain_memory)
    return fixed_vector(pulse_positions(index & 0x1FFF), last.seed & 15, lag, last.sharpening, decoder.code)
