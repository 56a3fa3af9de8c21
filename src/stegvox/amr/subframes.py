"""Where a mode keeps each subframe's fields."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from stegvox.amr.frames import MODES, WIDE

SUBFRAMES = 4
NARROW_12_2 = "amr-12.2"
# The modes whose lags, pulses and spectrum are understood here. They code lags alike within each band.
PARSED_MODES = (NARROW_12_2, *(mode.schema.codec for mode in WIDE.modes[2:]))


def columns(codec: str, names: Iterable[str]) -> NDArray[np.intp]:
    """(subframes, names): the column of each of these fields, named without its subframe."""
    place, wanted = MODES[codec].schema.field_names.index, list(names)
    return np.array([[place(f"{name}.{subframe}") for name in wanted] for subframe in range(SUBFRAMES)])


def family(field: str) -> str:
    """Such as "pulse" for "pulse5.0"."""
    return field.partition(".")[0].rstrip("0123456789")


def fields_of(codec: str, *families: str) -> tuple[str, ...]:
    return tuple(field for field in MODES[codec].schema.field_names if family(field) in families)
