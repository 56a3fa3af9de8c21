"""The inputs of `amrnet`: each frame's spectrum, and each subframe's indices and excitation."""

import functools
import itertools

import numpy as np
from numpy.typing import NDArray

from stegvox.amr.frames import MODES, TABLES
from stegvox.amr.lags import Lags, lag_code
from stegvox.amr.pulses import pulse_code
from stegvox.amr.spectrum import spectrum_code
from stegvox.amr.subframes import NARROW_12_2, PARSED_MODES, SUBFRAMES, columns
from stegvox.core.frames import Fields, Mask
from stegvox.core.simd import Floats
from stegvox.detect import amr_excitation as excitation
from stegvox.embedding.amr.cnv_substitute import forests

Rows = NDArray[np.int32]

# Where each group of a frame's features starts. The first is whether it is present.
_GAPS, _BENDS, _PULLS, _ROUGHNESS, FRAME_FEATURES = 4, 20, 40, 48, 56
_BOOK_ROWS = 512
FRAME_ROWS = 7 * _BOOK_ROWS

_JUMP = 18  # in fractions of a sample, each way; larger jumps look alike
_JUMP_ROWS, _FRACTIONS, _CEPSTRA = 2 * _JUMP + 2, 7, 6
# Where each table starts. A jump is counted from the last subframe, and a leap from the one before.
_RELATIVE, _JUMPS, _LEAPS, _GAINS, _GAIN_STEPS, _EXTRAS, _TRACKS, SUBFRAME_ROWS = itertools.accumulate(
    (512, 64, 2 * _FRACTIONS * _JUMP_ROWS, 2 * _JUMP_ROWS, 512, 1024, 256, 5 * excitation.TRACK_ROWS)
)
_INDEX_TERMS = 6

_NARROW_GAINS = np.array(list(itertools.product(TABLES["nb_122_pitch_gain"], TABLES["nb_122_code_gain"])))
_GAIN_SCALES = np.array([2**14, 2**11])


def describe(codec: str, clips: Fields) -> tuple[Floats, Rows, Floats, Rows]:
    """Each frame's features and table rows, then each subframe's.

    In pretraining a frame may be followed by its own cover, from which the excitation is then rebuilt. That
    imitates a change inside the encoder, which does not put the decoder out of step.
    """
    width = len(MODES[codec].schema.field_names)
    present, fields = clips[..., 0] >= 0, clips[..., :width].clip(0)
    followed = fields if clips.shape[2] == width else clips[..., width:].clip(0)
    frequencies = spectrum_code(codec).frequencies(clips[..., :width])
    frames, frame_rows = _describe_spectrum(codec, fields, frequencies, present)

    pulses, shape = pulse_code(codec), (*present.shape, SUBFRAMES)
    features = np.zeros((*shape, excitation.FEATURES), np.float32)
    rows = np.zeros((*shape, _INDEX_TERMS + len(pulses.pulses)), np.int32)
    lags, is_present = lag_code(codec).lags(fields), present.repeat(SUBFRAMES, axis=1)
    _describe_lags(codec, fields, lags, is_present, features, rows)
    gains = _describe_gains(codec, fields, is_present, features, rows)
    orders = np.arange(1, _CEPSTRA + 1, dtype=np.float32)[:, None]
    cepstra = np.cos(2 * np.pi * orders * frequencies[:, :, -1:, : 10 if codec == NARROW_12_2 else 15]).sum(
        axis=-1
    )
    features[..., 10 : 10 + _CEPSTRA] = cepstra[:, :, None]
    rows[..., _INDEX_TERMS:] = _TRACKS + excitation.TRACK_ROWS * np.arange(len(pulses.pulses))
    if set(pulses.pulses) == {2}:
        rows[..., _INDEX_TERMS:] += pulses.codes(fields)
    own = pulses.amplitudes(fields)
    past = (
        (own, lags) if followed is fields else (pulses.amplitudes(followed), lag_code(codec).lags(followed))
    )
    excitation.describe(codec, present, own, *past, gains, features, rows)
    features *= present[..., None, None]
    return frames, frame_rows, features, rows


FRONT_ENDS = {f"{codec}-1": functools.partial(describe, codec) for codec in PARSED_MODES}


@functools.cache
def _pulls(codec: str) -> list[Floats]:
    """By codeword, the way to it from the mean of those whose nearest neighbour it is."""
    pulls = []
    for book, forest in zip(spectrum_code(codec).books.values(), forests(codec).values(), strict=True):
        moves = np.zeros_like(book)
        np.add.at(moves, forest.nearest, book[forest.nearest] - book)
        pulls.append(moves / (np.linalg.norm(moves, axis=1, keepdims=True) + np.float32(1e-9)))
    return pulls


def _describe_spectrum(codec: str, fields: Fields, frequencies: Floats, present: Mask) -> tuple[Floats, Rows]:
    """A substituted codeword bends its frequencies' tracks, and in a way that its neighbours foretell."""
    code, (clips, frames, vectors, order) = spectrum_code(codec), frequencies.shape
    features = np.zeros((clips, frames, FRAME_FEATURES), np.float32)
    features[:, 1:, 1], features[:, :-1, 2] = present[:, :-1], present[:, 1:]
    features[..., 0], features[..., 3] = 1, fields[..., 0] * (codec != NARROW_12_2)
    gaps = abs(np.diff(frequencies[:, :, -1], prepend=np.float32(0))) * np.float32(2 * order) + np.float32(
        0.05
    )
    if codec != NARROW_12_2:  # the last value is a filter coefficient
        gaps[..., -1] = 8 * abs(frequencies[:, :, -1, -1]) + 0.05
    features[..., _GAPS : _GAPS + order] = 2 * np.log(gaps)

    tracks = frequencies.reshape(clips, -1, order)
    bends = np.zeros_like(tracks)
    bends[:, 1:-1] = np.diff(tracks, 2, axis=1) * np.float32(-80)
    bends = bends.reshape(clips, frames, -1) * (features[..., 1:2] * features[..., 2:3])
    squashed = np.arcsinh(bends)
    features[..., _BENDS : _BENDS + vectors * order] = squashed
    indices = fields[..., code.columns]
    for split, pulls in enumerate(_pulls(codec)):
        features[..., _PULLS + split] = np.einsum(
            "cfi,cfi->cf", squashed, pulls.take(indices[..., split], axis=0)
        )
    parts = np.array([book.any(axis=0) for book in code.books.values()], np.float32)
    roughness = np.square(bends) @ (parts / parts.sum(axis=1, keepdims=True)).T
    features[..., _ROUGHNESS : _ROUGHNESS + len(parts)] = 0.6 * np.log(roughness + np.float32(0.02))
    features *= present[..., None]
    return features, (indices + _BOOK_ROWS * np.arange(len(parts))).astype(np.int32, order="C")


def _earlier(values: Rows, is_present: Mask, steps: int) -> Rows:
    """The value so many subframes before, or 0 where there is none."""
    shifted = np.zeros(is_present.shape, np.int32)
    shifted[:, steps:] = (values.reshape(is_present.shape) * is_present)[:, :-steps]
    return shifted.reshape(values.shape)


def _jumps(lags: Lags, earlier: Lags) -> Rows:
    """How far each lag is from the nearest multiple or submultiple of an earlier one."""
    now, then = lags.astype(np.float32), np.maximum(earlier, 1).astype(np.float32)
    factor = np.rint(np.maximum(now, then) / np.minimum(now, then))
    jumps = np.rint(now - np.where(now >= then, then * factor, then / factor)).clip(-_JUMP, _JUMP)
    return np.where(earlier > 0, jumps, _JUMP + 1).astype(np.int32)


def _describe_lags(
    codec: str, fields: Fields, lags: Lags, is_present: Mask, features: Floats, rows: Rows
) -> None:
    code, is_relative = lag_code(codec), np.arange(SUBFRAMES, dtype=np.int32) % 2
    previous = _earlier(lags, is_present, 1)
    jumps, leaps = _jumps(lags, previous), _jumps(lags, _earlier(lags, is_present, 2))
    indices, last_fractional = fields[..., code.columns], 462 if codec == NARROW_12_2 else 375
    fractions = np.where(indices > last_fractional, _FRACTIONS - 1, lags % code.steps)
    rows[..., 0] = indices + _RELATIVE * is_relative
    rows[..., 1] = _JUMPS + _FRACTIONS * (is_relative * _JUMP_ROWS + jumps + _JUMP) + fractions
    rows[..., 2] = _LEAPS + is_relative * _JUMP_ROWS + leaps + _JUMP
    features[..., 0], features[..., 1] = 1, 2 * is_relative - 1
    features[..., 5], features[..., 6] = jumps * (abs(jumps) < 10) / 3, abs(lags - previous) > 2 * _JUMP
    features[..., 8] = 2 * np.log(lags * np.float32(1 / 350), dtype=np.float32)
    features[..., 9] = np.log((1 + abs(jumps)) * np.float32(1 / 6), dtype=np.float32)


@functools.cache
def _gain_table(codec: str) -> Floats:
    """By index, the pitch gain and the logarithm of the fixed gain's correction."""
    gains = (_NARROW_GAINS if codec == NARROW_12_2 else np.array(TABLES["wb_gains_7bit"])) / _GAIN_SCALES
    return np.stack([gains[:, 0], np.log(gains[:, 1])], axis=1).astype(np.float32)


def _describe_gains(codec: str, fields: Fields, is_present: Mask, features: Floats, rows: Rows) -> Floats:
    """Gives (..., subframes, 3): `_gain_table`'s row, and whether the repeated past is smoothed."""

    def field(name: str) -> Rows:
        return fields[..., columns(codec, [name])[:, 0]].astype(np.int32)

    def with_last(values: Rows, size: int) -> Rows:
        return size * _earlier(values, is_present, 1) + values

    if codec == NARROW_12_2:
        pitch, fixed = field("pitch_gain"), field("code_gain")
        indices, is_smoothed = 32 * pitch + fixed, np.zeros_like(pitch)
        rows[..., 3], rows[..., 4], rows[..., 5] = indices, with_last(fixed, 32), with_last(pitch, 16)
    else:
        indices, is_smoothed = field("gains"), 1 - field("ltp_filter")
        rows[..., 3] = 2 * indices + is_smoothed
        if "high_band_gain.0" in MODES[codec].schema.field_names:
            rows[..., 5] = with_last(field("high_band_gain"), 16)
        rows[..., 4] = with_last(indices // 4, 32)
    rows[..., 3:6] += np.array([_GAINS, _GAIN_STEPS, _EXTRAS], np.int32)
    gains = np.concatenate(
        [_gain_table(codec).take(indices, axis=0), is_smoothed[..., None]], axis=-1, dtype=np.float32
    )
    features[..., 3], features[..., 4], features[..., 7] = (
        4 * gains[..., 0] - 2.5,
        2 * gains[..., 1],
        is_smoothed,
    )
    return gains
