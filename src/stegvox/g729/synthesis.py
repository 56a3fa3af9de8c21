"""The decoder's memory, and the steps from an excitation to speech (4.1.6)."""

from typing import Any, NamedTuple

import numpy as np

from stegvox.core.frames import Kind
from stegvox.core.jit import step
from stegvox.core.simd import Floats, Vector, clipped, load, rounded, store, total
from stegvox.g729.excitation import HISTORY, MIN_SHARPENING, TRACKS, Pulses, initial_gain_memory
from stegvox.g729.filters import TAPS, synthesis_filter
from stegvox.g729.frames import FRAME_SAMPLES
from stegvox.g729.lsf import initial_memory
from stegvox.g729.tables import INITIAL_LSF, ORDER, SUBFRAME

FULL_SCALE = 32_767
TINY = 1e-12  # keeps decaying signals clear of denormal numbers, which are slow

_INITIAL = {
    "kind": int(Kind.SPEECH),  # of the last frame, as it was decoded
    "predictor": 0,
    "lag": 60,  # the one that a lost subframe would use
    "pitch_gain": 0.0,
    "code_gain": 0.0,
    "sharpening": MIN_SHARPENING,
    "seed": 21_845,
    "noise_seed": 11_111,
    "sid_gain": 0.0,
    "noise_gain": 0.0,
    "speech_energy": 0.0,  # of the last good frame's excitation
}


class Decoder(NamedTuple):
    """What one frame leaves for the next. Signals hold past samples, then the frame."""

    last: Any  # one record with the fields of `_INITIAL`
    lsf: Floats
    lsf_residual: Floats
    lsf_memory: Floats
    lsp: Floats
    filters: Floats  # A(z) of each subframe
    gain_memory: Floats
    excitation: Floats
    speech: Floats
    code: Floats


def new_decoder() -> Decoder:
    """4.3."""
    record = [(name, type(value)) for name, value in _INITIAL.items()]
    return Decoder(
        last=np.array([tuple(_INITIAL.values())], record),
        lsf=INITIAL_LSF.copy(),
        lsf_residual=np.zeros(ORDER, np.float32),
        lsf_memory=initial_memory(),
        lsp=np.tile(np.cos(INITIAL_LSF), (2, 1)),
        filters=np.zeros((2, TAPS), np.float32),
        gain_memory=initial_gain_memory(),
        excitation=np.zeros(HISTORY + FRAME_SAMPLES, np.float32),
        speech=np.zeros(ORDER + FRAME_SAMPLES, np.float32),
        code=np.zeros(SUBFRAME, np.float32),
    )


@step
def next_random(seed: int) -> int:
    """Equation 96."""
    return (31_821 * seed + 13_849) & 0xFFFF


@step
def pulse_positions(index: int) -> Pulses:
    """The inverse of equation 62."""
    last = TRACKS * (index >> 10) + 3 + (index >> 9 & 1)
    return TRACKS * (index & 7), TRACKS * (index >> 3 & 7) + 1, TRACKS * (index >> 6 & 7) + 2, last


@step
def synthesise(excitation: Vector, subframe: int, decoder: Decoder) -> None:
    """Keep a subframe's excitation as the 16-bit decoder would, and pass it through 1/A(z).

    Speech past full scale means that the pitch loop has run away, so the whole excitation is quartered.
    """
    start, output = HISTORY + subframe * SUBFRAME, ORDER + subframe * SUBFRAME
    store(decoder.excitation, start, rounded(clipped(excitation, FULL_SCALE)))
    for attempt in range(2):
        store(decoder.speech, output, load(decoder.excitation, start, SUBFRAME) + TINY)
        synthesis_filter(decoder.filters[subframe], decoder.speech, output)
        speech = load(decoder.speech, output, SUBFRAME)
        limited = clipped(speech, FULL_SCALE)
        if attempt or total((speech - limited) * (speech - limited)) == 0:
            store(decoder.speech, output, limited)
            return
        for n in range(start + SUBFRAME):
            decoder.excitation[n] = np.floor(decoder.excitation[n] / 4)
