"""The kernels of the syndrome-trellis code.

Symbol i belongs to message bit `i * step >> 16`. Its column of the parity-check matrix covers that bit and
the next six, but none past the end of the bit's segment, so that the search's memory is bounded.
"""

import numpy as np

from stegvox.core.frames import Bytes
from stegvox.core.jit import kernel, step
from stegvox.embedding.coders import NO_SYMBOL, Bits, Costs

_HEIGHT = 7
_STATES = 2**_HEIGHT
_SEGMENT_BITS = 1024
_UNREACHED = np.float32(1e30)
_DEAREST = np.float32(1e9)  # an infinite cost is made finite, so that there is always a solution


@step
def _first_symbol(bit: int, bits_step: int) -> int:
    return ((bit << 16) + bits_step - 1) // bits_step


@step
def _column(drawn: int, bit: int, bits: int) -> int:
    """Both ends are set, which makes a good code and lets every message bit be reached."""
    rows = min(_HEIGHT, _SEGMENT_BITS - bit % _SEGMENT_BITS, bits - bit)
    column: int = (drawn | 1 | _STATES >> 1) & (1 << rows) - 1
    return column


@kernel
def syndrome(symbols: Bits, columns: Bytes, bits_step: int) -> Bits:
    message = np.empty(len(symbols) * bits_step >> 16, np.int8)
    state, unknown = 0, 0
    for bit in range(len(message)):
        for at in range(_first_symbol(bit, bits_step), _first_symbol(bit + 1, bits_step)):
            column = _column(columns[at], bit, len(message))
            state ^= column * (symbols[at] == 1)
            unknown |= column * (symbols[at] == NO_SYMBOL)
        message[bit] = NO_SYMBOL if unknown & 1 else state & 1
        state, unknown = state >> 1, unknown >> 1
    return message


@kernel
def cheapest(symbols: Bits, costs: Costs, message: Bits, columns: Bytes, bits_step: int) -> Bits:
    """The Viterbi search. A state is the syndrome so far, over the bits that are still open."""
    changed = np.empty_like(symbols)
    for at in range(len(symbols)):
        changed[at] = symbols[at] == 1
    is_one = np.empty((_first_symbol(_SEGMENT_BITS, bits_step) + 1, _STATES), np.bool_)
    totals, crossed = np.empty(_STATES, np.float32), np.empty(_STATES, np.float32)
    for start in range(0, len(message), _SEGMENT_BITS):
        stop, first = min(start + _SEGMENT_BITS, len(message)), _first_symbol(start, bits_step)
        for state in range(_STATES):
            totals[state] = _UNREACHED * (state > 0)
        for bit in range(start, stop):
            for at in range(_first_symbol(bit, bits_step), _first_symbol(bit + 1, bits_step)):
                column = np.uint32(_column(columns[at], bit, len(message)))
                cost = np.float32(0) if symbols[at] == NO_SYMBOL else min(costs[at], _DEAREST)
                as_zero, as_one = (cost, np.float32(0)) if changed[at] else (np.float32(0), cost)
                for state in range(_STATES):
                    crossed[state] = totals[np.uint32(np.uint32(state) ^ column)]
                for state in range(_STATES):
                    zero, one = totals[state] + as_zero, crossed[state] + as_one
                    is_one[at - first, state], totals[state] = one < zero, min(zero, one)
            least = _UNREACHED
            for state in range(_STATES // 2):
                crossed[state] = totals[2 * state + message[bit]]
                least = min(least, crossed[state])
            for state in range(_STATES // 2):  # less the least, or small costs would be lost in rounding
                totals[state], totals[state + _STATES // 2] = crossed[state] - least, _UNREACHED
        state = 0
        for bit in range(stop - 1, start - 1, -1):
            state = 2 * state + message[bit]
            for at in range(_first_symbol(bit + 1, bits_step) - 1, _first_symbol(bit, bits_step) - 1, -1):
                changed[at] = is_one[at - first, state]
                state ^= _column(columns[at], bit, len(message)) * changed[at]
    return changed
