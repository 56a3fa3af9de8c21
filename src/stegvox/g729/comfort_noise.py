"""Annex B: the noise that stands for the frames a sender leaves out."""

import math

import numpy as np

from stegvox.core.frames import Fields, Kind
from stegvox.core.jit import step
from stegvox.core.simd import Vector, load, store, total
from stegvox.g729.excitation import HISTORY, MIN_SHARPENING, adaptive_vector, fixed_vector
from stegvox.g729.frames import FRAME_SAMPLES
from stegvox.g729.lsf import SPLIT, predict, remember, spread, stabilise
from stegvox.g729.synthesis import Decoder, next_random, pulse_positions, synthesise
from stegvox.g729.tables import LSF_STAGE1, LSF_STAGE2, ORDER, SUBFRAME, index_table, real_table

_STAGE1 = LSF_STAGE1[index_table("sid_stage1_rows")]
_STAGE2 = np.hstack(
    [
        LSF_STAGE2[index_table("sid_stage2_low_rows"), :SPLIT],
        LSF_STAGE2[index_table("sid_stage2_high_rows"), SPLIT:],
    ]
)
_PREDICTOR = real_table("sid_lsf_ma_predictor")
_RESIDUAL_WEIGHT = 1 - _PREDICTOR.sum(axis=1)
_GAINS = real_table("sid_gain")

_GAUSSIAN = np.random.default_rng(729).standard_normal(2**12 + SUBFRAME, np.float32)
_GAUSSIAN_SHARE = 0.25  # of the energy
_LOWEST_LAG = 40


@step
def read_sid(sid: Fields, decoder: Decoder) -> None:
    """Take the spectrum and the level from a silence descriptor (B.4.2, B.4.3)."""
    switch, first, second, energy = sid[0], sid[1], sid[2], sid[3]
    store(decoder.lsf_residual, 0, load(_STAGE1[first], 0, ORDER) + load(_STAGE2[second], 0, ORDER))
    spread(decoder.lsf_residual, 0.0012)
    weighted = load(decoder.lsf_residual, 0, ORDER) * load(_RESIDUAL_WEIGHT[switch], 0, ORDER)
    store(decoder.lsf, 0, weighted + predict(_PREDICTOR[switch], decoder.lsf_memory))
    remember(decoder.lsf_residual, decoder.lsf_memory)
    stabilise(decoder.lsf)
    decoder.last[0].sid_gain = _GAINS[energy]


@step
def make_noise(kind: int, decoder: Decoder) -> None:
    """Synthesise a frame of noise at the level of the last descriptor (B.4.4, B.4.5)."""
    last = decoder.last[0]
    if kind == Kind.NOT_SENT and last.kind == Kind.LOST:  # the first descriptor was lost
        last.sid_gain = math.sqrt(last.speech_energy / FRAME_SAMPLES)
    elif kind == Kind.NOT_SENT and last.kind == Kind.SPEECH:  # none was sent: the call is on hold
        last.sid_gain = 0.0
    if last.kind == Kind.SPEECH or last.kind == Kind.LOST:
        last.noise_gain = last.sid_gain
    last.noise_gain += (last.sid_gain - last.noise_gain) / 8
    last.sharpening = MIN_SHARPENING
    for subframe in range(2):
        synthesise(_excitation(HISTORY + subframe * SUBFRAME, decoder), subframe, decoder)


@step
def _draw(bits: int, decoder: Decoder) -> int:
    seed: int = next_random(decoder.last[0].noise_seed)
    decoder.last[0].noise_seed = seed
    return seed >> 16 - bits


@step
def _excitation(start: int, decoder: Decoder) -> Vector:
    """Gaussian noise and a random vector of each codebook, with the pulses making up the energy."""
    energy = SUBFRAME * decoder.last[0].noise_gain ** 2
    gaussian = load(_GAUSSIAN, _draw(12, decoder), SUBFRAME)
    gaussian *= math.sqrt(_GAUSSIAN_SHARE * energy / total(gaussian * gaussian))
    adaptive = adaptive_vector(decoder.excitation, start, 3 * _LOWEST_LAG + 3 * _draw(6, decoder))
    rest = gaussian + adaptive * (_draw(8, decoder) / 512)
    if total(rest * rest) > energy:  # loud speech is still in the adaptive codebook
        rest = gaussian
    pulses = fixed_vector(pulse_positions(_draw(13, decoder)), _draw(4, decoder), SUBFRAME, 0.0, decoder.code)
    # The root of smaller magnitude of |rest + gain pulses|^2 = energy.
    half_b, a = total(rest * pulses), total(pulses * pulses)
    root = math.sqrt(max(half_b * half_b + a * (energy - total(rest * rest)), 0.0))
    return rest + pulses * ((math.copysign(root, half_b) - half_b) / a)
