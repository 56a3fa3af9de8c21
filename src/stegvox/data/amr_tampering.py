"""Random ways to hide bits in each kind of AMR field, from which a detector learns unknown methods.

A method inside an encoder leaves fainter traces than one on a finished stream: its searches pick the best of
what is allowed, and later subframes make up for it. The encoders here are closed, so lessons imitate that.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from stegvox.amr.frames import MODES
from stegvox.amr.lags import lag_code
from stegvox.amr.pulses import pulse_code
from stegvox.amr.subframes import family, fields_of
from stegvox.core.frames import Fields, Mask
from stegvox.core.keys import Key
from stegvox.data.clips import MISSING, UNKNOWN_METHOD, Clips
from stegvox.data.signals import Random
from stegvox.data.varied import scattered_or_burst
from stegvox.embedding.amr.cnv_substitute import CnvSubstitute
from stegvox.embedding.amr.lag_parity import LagParity
from stegvox.embedding.amr.method import AmrMethod
from stegvox.embedding.amr.pulses import PulseSum, PulseXor

METHODS: dict[str, AmrMethod] = {
    "cnv-substitute": CnvSubstitute(),
    "pulse-xor": PulseXor(),
    "pulse-sum": PulseSum(),
    "lag-parity": LagParity(),
}
_FAMILIES = {
    "spectrum": ("lsf", "isf"),
    "lag": ("lag",),
    "pulse": ("pulse", "pulses"),
    "gain": ("pitch_gain", "code_gain", "gains"),
    "flag": ("vad", "ltp_filter"),
    "high-band": ("high_band_gain",),
}
GROUP_OF = {"cnv-substitute": "spectrum", "pulse-xor": "pulse", "pulse-sum": "pulse", "lag-parity": "lag"}
DOUBLING = "doubling"  # a lesson: some pulses move onto another of their track
_REHEARSED_RATES, _LEAST_CLIPS = (0.3, 0.6, 1.0), 120


def field_groups(codec: str) -> dict[str, tuple[str, ...]]:
    return {group: own for group, families in _FAMILIES.items() if (own := fields_of(codec, *families))}


def tamper(
    fields: Fields, codec: str, lesson: str, rate: float, random: Random, *, as_encoder: bool = False
) -> Mask:
    """Teach a method, a group of fields, or UNKNOWN_METHOD for whole frames, in place. Gives which carry."""
    carrying: Mask = scattered_or_burst(len(fields), rate, random) & (fields[:, 0] != MISSING)
    if not len(own := fields[carrying]):
        return carrying
    if lesson == DOUBLING:
        _double(own, codec, random)
    elif lesson not in METHODS:
        _overwrite(own, codec, lesson, random)
    elif as_encoder and lesson == "lag-parity":
        _restrict_lags(own, codec, random)
    elif as_encoder and GROUP_OF[lesson] == "pulse":
        _restrict_pulses(own, codec, 4 if lesson == "pulse-xor" else 2, random)
    else:
        method, key = METHODS[lesson], Key(random.bytes(32))
        bits = random.integers(2, size=method.read(own, codec, key).shape, dtype=np.int8)
        method.write(own, bits, codec, key)
    fields[carrying] = own
    return carrying


def _overwrite(fields: Fields, codec: str, group: str, random: Random) -> None:
    """Most often the lowest bit, as tools do."""
    schema = MODES[codec].schema
    full = 2 ** np.array(schema.field_bits, np.int16) - 1
    masks = full
    if group != UNKNOWN_METHOD:
        names = field_groups(codec)[group]
        draw, chosen = random.random(), names[random.integers(len(names))]
        if draw < 0.3:
            names = tuple(name for name in names if family(name) == family(chosen))
        elif draw < 0.5 and group != "pulse":
            names = tuple(name for name in names if name.partition(".")[0] == chosen.partition(".")[0])
        elif draw < 0.7 and group == "pulse":
            first = random.integers(2) * len(names) // 8  # the first or the last fields of each subframe
            names = tuple(np.reshape(names, (4, -1))[:, first:][:, : max(len(names) // 8, 4)].ravel())
        bits = random.choice(
            [1, 3, 7, 1 << int(random.integers(4)), int(random.integers(1, 2**14))],
            p=[0.6, 0.15, 0.05, 0.1, 0.1],
        )
        masks = np.where(full & bits, full & bits, 1) * np.isin(schema.field_names, names)
    noise = random.integers(2**15, size=fields.shape, dtype=np.int16)
    if random.random() < 0.15:  # a message that is not encrypted
        noise &= random.integers(2**15, size=len(masks), dtype=np.int16) | np.int16(1)
    fields[:] = fields & ~masks | noise & masks


def _double(fields: Fields, codec: str, random: Random) -> None:
    """A code ends with two places. In a track of more pulses they are most often of three bits."""
    code = pulse_code(codec)
    width, codes = len(code.labels) if set(code.pulses) == {2} else 8, code.codes(fields)
    moves = (codes // width ^ codes) % width * (random.random(codes.shape) < 0.1)
    fields[:, code.low] ^= moves.astype(np.int16)


def _restrict_lags(fields: Fields, codec: str, random: Random) -> None:
    """A search lands near the free lag: at the edge of what is allowed, or a fraction further in."""
    code = lag_code(codec)
    lags = code.lags(fields)
    parities = random.integers(2, size=lags.shape, dtype=np.int8)
    is_wrong = code.whole(lags) % 2 != parities
    spread = random.uniform(0, 0.8) * code.steps
    if random.random() < 0.25:  # the fraction is kept
        moves = code.steps * random.choice([-1, 1], lags.shape)
    else:
        moves = np.rint(spread * random.standard_normal(lags.shape))
    fields[:, code.columns] = code.nearest(lags + (is_wrong * moves).astype(np.int32), parities)


def _restrict_pulses(fields: Fields, codec: str, classes: int, random: Random) -> None:
    """Each class becomes equally likely, with anything from the fewest moves that takes to the most.

    A search that must give class 0 often puts the second pulse on the first, where the target is strongest.
    """
    code = pulse_code(codec)
    held = code.combined_places(fields).astype(np.int16) % classes
    forced, wanted = (
        random.random(held.shape) < random.uniform(0.25, 1),
        random.integers(classes, size=held.shape),
    )
    lack = max(1 / classes - (held == 0).mean(), 0) * classes / (classes - 1)
    wanted = np.where(forced, wanted, held * (random.random(held.shape) > lack))
    moves = (held ^ wanted).astype(np.int16)
    if set(code.pulses) != {2}:
        fields[:, code.low] ^= moves
        return
    width = len(code.labels)
    codes = code.codes(fields)
    sign, first, second = codes // width**2, codes // width % width, codes % width
    moved = (second ^ moves) % classes + classes * random.integers(width // classes, size=held.shape)
    moved = np.where((wanted == 0) & (random.random(held.shape) < random.uniform(0, 0.6)), first, moved)
    codes = (sign * width + first) * width + np.where(moves > 0, moved, second)
    fields[:, code.low] = codes & (1 << code.shifts) - 1
    fields[:, code.high] = codes >> code.shifts


def rehearse_amr(covers: Clips, lessons: Sequence[str], random: Random) -> list[Clips]:
    """Some of the covers under each of `lessons`."""
    parts = []
    for lesson in lessons:
        count = max(len(covers) // (2 * len(lessons) + 1), _LEAST_CLIPS)
        own = covers[np.sort(random.permutation(len(covers))[:count])]
        rates = random.choice(_REHEARSED_RATES, len(own)).astype(np.float32)
        carrying = np.array(
            [
                tamper(clip, own.codec, lesson, rate, random)
                for clip, rate in zip(own.inputs, rates, strict=True)
            ]
        )
        labels = None if own.carrying is None else carrying
        parts.append(replace(own, methods=np.full(len(own), lesson, object), rates=rates, carrying=labels))
    return parts
