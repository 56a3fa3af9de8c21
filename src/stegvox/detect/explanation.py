"""What flagged evidence says: which fields are odd, and which method, if any, would make them so."""

from dataclasses import dataclass

import numpy as np

from stegvox.data.clips import UNKNOWN_METHOD
from stegvox.detect.calibration import Calibration, Doubles
from stegvox.detect.shape import Shape

_RATES = np.linspace(0.01, 1, 100)
# How far a method's effect on a channel strays from the measured mean: as a share of that effect, and of its
# largest on any channel.
_OWN_STRAY, _SHARED_STRAY = 0.25, 0.06
_MISFIT_A_CHANNEL, _WORST_MISFIT = 3.0, 26.0  # in summed squared deviations
_RIVALRY = 4.0  # likewise: a method that fits this nearly as well is named too
_TAUGHT_BONUS = 5.0  # likewise, for a method that has a channel of its own
_ODD_SURPRISE, _LESSER_FIELD = 6.0, 0.6


@dataclass(frozen=True)
class Explanation:
    """`rivals` fit nearly as well as `method`. `fields` are strongest first."""

    method: str | None
    rate: float | None
    rivals: tuple[str, ...]
    fields: tuple[str, ...]

    @property
    def why(self) -> str:
        subject = f"the evidence in {_listed(self.fields, 'and')}" if self.fields else "the evidence"
        if self.method is None:
            return f"{subject} is unlike clean speech, and fits no known method"
        share = "" if self.rate is None else f" at about {self.rate:.0%}"
        rivals = f", or nearly as well {_listed(self.rivals, 'or')}" if self.rivals else ""
        return f"{subject} fits {self.method}{share}{rivals}"


def explain(evidence: Doubles, seconds: float, shape: Shape, calibration: Calibration) -> Explanation:
    """`evidence` is each channel's mean over the flagged `seconds`."""
    shift, noise = evidence - calibration.median[-1], calibration.spread_at(seconds)
    fits = sorted(
        (misfit - _TAUGHT_BONUS * (name in shape.methods), misfit, name, rate)
        for name in set(calibration.methods.tolist())
        for misfit, rate in [_fit(shift, noise, calibration, name)]
    )
    fields = _odd_fields(evidence, seconds, shape, calibration, [fit[2] for fit in fits])
    unnamed = {UNKNOWN_METHOD, *shape.channel_names} - set(shape.methods)
    if not fits or (shape.channels == 1 and len(fits) > 1):  # one channel cannot tell methods apart
        return Explanation(None, None, (), fields)
    least, misfit, name, rate = fits[0]
    if misfit > min(_MISFIT_A_CHANNEL * shape.channels, _WORST_MISFIT):
        return Explanation(None, None, (), fields)
    if name in unnamed:
        return Explanation(None, rate if name == UNKNOWN_METHOD else None, (), fields)
    rivals = tuple(fit[2] for fit in fits[1:] if fit[0] < least + _RIVALRY and fit[2] not in unnamed)
    return Explanation(name, rate, rivals, fields)


def _fit(shift: Doubles, noise: Doubles, calibration: Calibration, name: str) -> tuple[float, float | None]:
    """The summed squared deviation from a method's measured effect, and the rate at which it is least."""
    rows = calibration.methods == name
    measured, effects = calibration.rates[rows], calibration.shifts[rows]
    if measured[-1] == 0:  # at rates that nobody knows
        curve = effects[0] * 2 * _RATES[:, None]
    else:  # no effect at rate 0, and one in proportion beyond the highest rate measured
        curve = np.stack([np.interp(_RATES, [0, *measured], [0, *column]) for column in effects.T], axis=1)
        curve *= np.maximum(_RATES / measured[-1], 1)[:, None]
    seen, expected = shift / noise, curve / noise
    larger = np.maximum(abs(seen), abs(expected))
    variance = 1 + (_OWN_STRAY * larger) ** 2 + (_SHARED_STRAY * abs(seen).max()) ** 2
    misfits = (np.square(seen - expected) / variance).sum(axis=1)
    return float(misfits.min()), round(float(_RATES[misfits.argmin()]), 2) if measured[-1] else None


def _odd_fields(
    evidence: Doubles, seconds: float, shape: Shape, calibration: Calibration, by_fit: list[str]
) -> tuple[str, ...]:
    """Changing one field disturbs others too, so the one whose tampering fits the evidence best is first.

    Others follow if they are nearly as far, for their own kind of tampering, from clean speech.
    """
    surprises, shift = calibration.surprise(evidence, seconds), evidence - calibration.median[-1]
    strengths = {}
    for index in calibration.responsive_channels:
        name = shape.outputs[index].name
        full = calibration.shifts[calibration.methods == name, index].max(initial=0)
        if name not in (*shape.methods, UNKNOWN_METHOD) and full > 0 and surprises[index] > _ODD_SURPRISE:
            strengths[index] = shift[index] / full
    likeliest = sorted(strengths, key=lambda index: by_fit.index(shape.outputs[index].name))[:1]
    ranked = sorted(strengths.keys() - likeliest, key=strengths.__getitem__, reverse=True)
    odd = likeliest + [
        index for index in ranked if strengths[index] >= _LESSER_FIELD * max(strengths.values())
    ]
    if not odd:  # no field is odd enough on its own
        watching = [index for index in calibration.responsive_channels if shape.outputs[index].fields]
        odd = sorted(watching, key=surprises.__getitem__)[-1:]
    return tuple(field for index in odd for field in shape.outputs[index].fields)


def _listed(names: tuple[str, ...], conjunction: str) -> str:
    return f"{', '.join(names[:-1])} {conjunction} {names[-1]}" if len(names) > 1 else names[0]
