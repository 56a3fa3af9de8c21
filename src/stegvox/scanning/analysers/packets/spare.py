"""How much information lies in bytes that no receiver reads.

Honest equipment puts constants, counters, clocks and slowly moving measurements there. Whatever else changes
from packet to packet is counted.
"""

import math
from collections.abc import Iterator

import numpy as np

from stegvox.capture.octets import Integers, Octets
from stegvox.core.frames import Bytes, Mask
from stegvox.scanning.clues import Clue, Floats, rule_surprise
from stegvox.scanning.content import described, find_text, is_noise, is_regular

LEAST_BITS = 128
_FEW_ROWS = 6
_STEADY_SHARE, _BUSY_SHARE, _MANY_VALUES = 0.85, 0.15, 16
_CLOCK_RATES = np.array(
    [*2.0 ** np.arange(8, 33), *10.0 ** np.arange(3, 10), 8e3, 16e3, 32e3, 44.1e3, 48e3, 90e3, 27e6]
)
_MAX_NUMBER_BYTES, _MAX_COLUMNS, _MAX_COUNTER_STEP = 7, 64, 64


def spare_clue(
    octets: Octets, starts: Integers, sizes: Integers, times: Floats, why: str, method: str | None, field: str
) -> Iterator[Clue]:
    """A clue if these stretches hold text or information. `why` has a {} for what they hold."""
    content = octets.join(starts, sizes)
    if not content.any():
        return
    recovered, bits = content.tobytes(), information(octets, starts, sizes, times)
    if bits >= LEAST_BITS or is_message(recovered, bits):
        yield Clue(
            rule_surprise(8 * len(content)),
            why.format(described(recovered)),
            method,
            field,
            times[sizes > 0],
            recovered,
        )


def is_message(content: bytes, bits: float) -> bool:
    """Text, unless it is a counter or a level that happens to be printable."""
    text = find_text(content)
    return bool(text) and (bits > 0 or sum(map(bytes.isalpha, text.split())) > 1 or _repeats(text))


def _repeats(text: bytes) -> bool:
    return text[:8].swapcase() != text[:8] and len(set(text[:12])) > 6 and text[:12] in text[12:]


def information(octets: Octets, starts: Integers, sizes: Integers, times: Floats) -> float:
    """In bits, counted until there are enough. Stretches of one size are taken to have one layout."""
    bits, rare = 0.0, set[bytes]()
    order = np.argsort(sizes, kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(sizes[order])) + 1):
        if not len(rows) or not (size := int(sizes[rows[0]])):
            continue
        table = octets.rows(starts[rows], size)
        if len(rows) < _FEW_ROWS:
            rare.update(row.tobytes() for row in table)
        else:
            bits += _unexplained_bits(table, times[rows])
        if bits >= LEAST_BITS:
            return bits
    content = np.frombuffer(b"".join(rare), np.uint8)
    is_data = len(content) >= 2 * LEAST_BITS / 8 and (is_noise(content) or find_text(content.tobytes()))
    return bits + (8 * len(content) if is_data else 0)


def _unexplained_bits(table: Bytes, times: Floats) -> float:
    """In the columns of (packets, bytes), among the first that change."""
    changes = np.count_nonzero(table[1:] != table[:-1], axis=0)
    bits, explained = 0.0, np.zeros(table.shape[1], bool)
    for column in np.flatnonzero(changes > 2)[:_MAX_COLUMNS].tolist():
        values = table[:, column]
        kinds = np.count_nonzero(np.bincount(values))
        if explained[column] or (changes[column] < _BUSY_SHARE * len(values) and kinds < _MANY_VALUES):
            continue
        explained |= _number_around(table, column, times)
        if not explained[column] and not _is_pattern(values) and not _is_measurement(values):
            bits += changes[column] * min(math.log2(kinds) + 1, 8)
        if bits >= LEAST_BITS:
            break
    return bits


def _is_pattern(values: Bytes) -> bool:
    """A counter of any step or width, or a short cycle."""
    steps = np.diff(values)
    moving = np.bincount(steps[steps > 0])
    is_counter = moving.max() >= _STEADY_SHARE * moving.sum()
    return bool(is_counter) or (len(np.unique(values)) <= 4 and is_regular(steps))


def _is_measurement(values: Bytes) -> bool:
    """Each new value is near the last. The top bit may be a flag, as in an audio level (RFC 6464)."""
    for series in (values & 0x7F, values, values.view(np.int8)):
        fresh = series[np.r_[True, series[1:] != series[:-1]]].astype(np.float64)
        if len(fresh) > 2 * _FEW_ROWS and np.square(np.diff(fresh)).mean() < 0.8 * fresh.var():
            return True
    return False


def _number_around(table: Bytes, column: int, times: Floats) -> Mask:
    """The columns of a counter or a clock that this one is part of, in either byte order."""
    found, width = np.zeros(table.shape[1], bool), table.shape[1]
    for towards in (-1, 1):  # its higher bytes
        number = np.zeros(len(table), np.int64)
        for place in range(_MAX_NUMBER_BYTES):
            if not 0 <= (top := column + towards * place) < width:
                break
            number |= table[:, top].astype(np.int64) << 8 * place
            if _counts_up(np.diff(number), 256 ** (place + 1), times):
                found[min(column, top) : max(column, top) + 1] = True
                return found
    return found


def _counts_up(steps: Integers, modulus: int, times: Floats) -> bool:
    steps = (steps + modulus // 2) % modulus - modulus // 2
    if (is_near := np.abs(steps) < modulus // 4).mean() < _STEADY_SHARE:
        return False
    if np.median(np.abs(steps)) < _MAX_COUNTER_STEP:
        return bool(np.count_nonzero((steps > 0) & is_near) >= _STEADY_SHARE * np.count_nonzero(steps))
    steps, gaps = steps[is_near], np.diff(times)[is_near]
    rates = [steps.sum() / (gaps.sum() or np.inf), np.median(steps / np.where(gaps > 0, gaps, np.inf))]
    return bool(np.abs(np.divide.outer(rates, _CLOCK_RATES) - 1).min() < 0.03)
