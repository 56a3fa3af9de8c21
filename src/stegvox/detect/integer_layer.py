"""A linear layer over neighbouring frames, in 16-bit integers: a CPU multiplies twice as many as floats.

Each frame's inputs get their own scale, so a result depends on no frame but those that the layer reads.
"""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from stegvox.core.frames import Mask
from stegvox.core.jit import compiles_for, kernel, step
from stegvox.core.simd import Floats, Vector, clipped, load, rounded, store, store_whole, total, zeros

Shorts = NDArray[np.int16]

# The outputs and the frames whose sums stay in the processor's registers together.
_LANES, _HALF = 32, 16
_FRAMES = 10 if compiles_for("avx512bw") else 2
_INPUT_GROUP = 8
# The length, as a vector, of a frame's inputs and of a tap's weights. Their product fits 31 bits.
_LENGTH = 32_000


@dataclass(frozen=True)
class IntegerLayer:
    """`weights` is (panels, taps, input pairs, lanes, 2). A gated panel has values, then their gates."""

    weights: Shorts
    scales: Floats
    biases: Floats
    reach: int
    gated: bool

    @classmethod
    def quantise(cls, weights: Floats, biases: Floats, *, reach: int = 0, gated: bool = False) -> Self:
        """`weights` is (outputs, inputs, taps), with an even number of inputs. Taps lie `reach` apart."""
        weights = np.pad(weights, ((0, -len(weights) % _LANES), (0, 0), (0, 0)))
        biases, order = np.pad(biases, (0, -len(biases) % _LANES)), np.arange(len(weights))
        if gated:
            order = order.reshape(2, -1, _HALF).swapaxes(0, 1).ravel()
        scales = np.linalg.norm(weights[order], axis=1).max(axis=1) / _LENGTH + 1e-20
        whole = np.rint(weights[order] / scales[:, None, None]).astype(np.int16)
        panels = whole.reshape(-1, _LANES, whole.shape[1] // 2, 2, whole.shape[2]).transpose(0, 4, 2, 1, 3)
        return cls(panels.copy(), scales.astype(np.float32), biases[order].astype(np.float32), reach, gated)

    def add(self, inputs: Floats, present: Mask, outputs: Floats) -> None:
        """Add the layer's result to `outputs`, which may be `inputs`. Both are (clips, frames, ...).

        Frames that are not `present`, or lie beyond a clip, count as zeros. Surplus inputs are ignored.
        """
        (panels, _, pairs), (_, frames, width) = self.weights.shape[:3], inputs.shape
        if (
            width < 2 * pairs
            or width % _INPUT_GROUP
            or outputs.shape[2]
            not in ((panels * _HALF,) if self.gated else (panels * _LANES - _HALF, panels * _LANES))
        ):
            raise ValueError("the layer does not fit")  # the kernel checks no bounds
        padded = frames + 2 * self.reach + _FRAMES
        scratch = (
            np.zeros((padded, width), np.int16),
            np.zeros(padded, np.float32),
            np.empty((_FRAMES, _LANES), np.float32),
        )
        _add(
            inputs, present, self.weights, self.scales, self.biases, self.reach, self.gated, outputs, *scratch
        )


@kernel
def _add(
    inputs: Floats,
    present: Mask,
    weights: Shorts,
    scales: Floats,
    biases: Floats,
    reach: int,
    gated: bool,
    outputs: Floats,
    whole: Shorts,
    units: Floats,
    sums: Floats,
) -> None:
    clips, frames, _ = inputs.shape
    for clip in range(clips):
        _round(inputs[clip], present[clip], whole[reach:], units[reach:])
        for panel in range(len(weights)):
            lower, upper = panel * _LANES, panel * _LANES + _HALF
            for first in range(0, frames, _FRAMES):
                for row in range(_FRAMES):
                    store(sums, row * _LANES, zeros(_LANES))
                for tap in range(weights.shape[1]):
                    _multiply(whole, units, first + tap * reach, weights[panel, tap], sums)
                for row in range(min(_FRAMES, frames - first)):
                    at = (clip * frames + first + row) * outputs.shape[2]
                    left = _half(sums, row * _LANES) * _half(scales, lower) + _half(biases, lower)
                    right = _half(sums, row * _LANES + _HALF) * _half(scales, upper) + _half(biases, upper)
                    if gated:
                        _accumulate(outputs, at + panel * _HALF, left * sigmoid(right))
                    else:
                        _accumulate(outputs, at + lower, left)
                        if upper < outputs.shape[2]:
                            _accumulate(outputs, at + upper, right)


@step
def _half(values: Floats, at: int) -> Vector:
    return load(values, at, _HALF)


@step
def _accumulate(outputs: Floats, at: int, term: Vector) -> None:
    store(outputs, at, _half(outputs, at) + term)


@step
def _round(values: Floats, present: Mask, whole: Shorts, units: Floats) -> None:
    """Write each frame of `values` as whole multiples of its unit, which is 0 if it is not `present`."""
    frames, width = values.shape
    for frame in range(frames):
        squares = zeros(_INPUT_GROUP)
        for at in range(frame * width, (frame + 1) * width, _INPUT_GROUP):
            squares += load(values, at, _INPUT_GROUP) * load(values, at, _INPUT_GROUP)
        units[frame] = math.sqrt(total(squares) + np.float32(1e-20)) / np.float32(_LENGTH)
    for frame in range(frames):
        per_unit = np.float32(1) / units[frame]
        for at in range(frame * width, (frame + 1) * width, _INPUT_GROUP):
            store_whole(whole, at, rounded(load(values, at, _INPUT_GROUP) * per_unit))
        units[frame] *= present[frame]


@step
def sigmoid(values: Vector) -> Vector:
    """From Lambert's continued fraction for tanh, to within 0.00005."""
    half = clipped(values * 0.5, 4.97)
    square = half * half
    above = half * (((square + 378) * square + 17325) * square + 135135)
    return above / (((square * 56 + 6300) * square + 124740) * square + 270270) + 0.5


def _type_multiply(_: Any, whole: Any, units: Any, first: Any, weights: Any, sums: Any) -> Any:
    """`sums[row] += units[first + row] * (whole[first + row] @ weights)`, for each of `_FRAMES` rows.

    LLVM turns each multiplication of 16-bit pairs, with the sum of each pair, into one instruction.
    """
    int32, real = ir.IntType(32), ir.FloatType()
    shorts, products = ir.VectorType(ir.IntType(16), 2 * _LANES), ir.VectorType(int32, 2 * _LANES)
    totals, floats = ir.VectorType(int32, _LANES), ir.VectorType(real, _LANES)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        inputs, scales, table, out = (
            context.make_array(signature.args[at])(context, builder, values[at]) for at in (0, 1, 3, 4)
        )
        number = values[2].type
        frames = [builder.add(values[2], number(row)) for row in range(_FRAMES)]
        row_pairs = builder.lshr(builder.extract_value(inputs.shape, 1), number(1))

        def item(array: Any, kind: Any, index: Any) -> Any:
            return builder.gep(builder.bitcast(array.data, kind.as_pointer()), [index], source_etype=kind)

        def lanes(vector: Any, chosen: Any) -> Any:
            return builder.shuffle_vector(vector, vector, totals(list(chosen)))

        def repeated(array: Any, vector: Any, index: Any) -> Any:
            value = builder.load(item(array, vector.element, index), align=4, typ=vector.element)
            return lanes(builder.insert_element(vector(None), value, int32(0)), [0] * _LANES)

        running = [cgutils.alloca_once_value(builder, totals(None)) for _ in frames]
        with cgutils.for_range(builder, builder.extract_value(table.shape, 0)) as pair:
            factors = builder.sext(
                builder.load(item(table, shorts, pair.index), align=2, typ=shorts), products
            )
            for frame, summed in zip(frames, running, strict=True):
                both = repeated(inputs, totals, builder.add(builder.mul(frame, row_pairs), pair.index))
                product = builder.mul(builder.sext(builder.bitcast(both, shorts), products), factors)
                paired = builder.add(*(lanes(product, range(side, 2 * _LANES, 2)) for side in (0, 1)))
                builder.store(builder.add(builder.load(summed), paired), summed)
        for row, (frame, summed) in enumerate(zip(frames, running, strict=True)):
            at, fast = item(out, floats, number(row)), ("fast",)
            term = builder.fmul(
                builder.sitofp(builder.load(summed), floats), repeated(scales, floats, frame), flags=fast
            )
            builder.store(builder.fadd(builder.load(at, align=4, typ=floats), term, flags=fast), at, align=4)

    return types.void(whole, units, types.intp, weights, sums), emit


_multiply = intrinsic(_type_multiply)
