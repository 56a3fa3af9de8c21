"""A linear layer over neighbouring frames, in 16-bit integers: a CPU multiplies twice as many as floats.

Each clip's inputs get their own scale, so a result does not depend on the rest of its batch.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic
from numpy.typing import NDArray

from stegvox.g729.frames import Mask
from stegvox.g729.simd import Floats, Vector, clipped, load, store
from stegvox.jit import kernel, step

Shorts = NDArray[np.int16]

# The outputs and the frames whose sums stay in the processor's registers together.
_LANES, _HALF = 32, 16
_FRAMES = 10 if "+avx512bw" in get_host_cpu_features() else 2
_MAX_INPUT = 2**13 - 1
_MAX_WEIGHT_SUM = 0.99 * 2**31 / _MAX_INPUT  # so that no sum can overflow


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
        sizes = np.abs(weights[order]).reshape(len(order), -1)
        scales = np.maximum(sizes.sum(axis=1) / _MAX_WEIGHT_SUM, sizes.max(axis=1) / (2**15 - 1)) + 1e-20
        whole = np.rint(weights[order] / scales[:, None, None]).astype(np.int16)
        panels = whole.reshape(-1, _LANES, whole.shape[1] // 2, 2, whole.shape[2]).transpose(0, 4, 2, 1, 3)
        return cls(panels.copy(), scales.astype(np.float32), biases[order].astype(np.float32), reach, gated)

    def add(self, inputs: Floats, present: Mask, outputs: Floats) -> None:
        """Add the layer's result to `outputs`, which may be `inputs`. Both are (clips, frames, ...).

        Frames that are not `present`, or lie beyond a clip, count as zeros. Surplus inputs are ignored.
        """
        panels, _, pairs = self.weights.shape[:3]
        if inputs.shape[2] < 2 * pairs or outputs.shape[2] != panels * (_HALF if self.gated else _LANES):
            raise ValueError("the layer does not fit")  # the kernel checks no bounds
        whole = np.zeros((inputs.shape[1] + 2 * self.reach + _FRAMES, inputs.shape[2]), np.int16)
        sums = np.empty((_FRAMES, _LANES), np.float32)
        _add(
            inputs,
            present,
            self.weights,
            self.scales,
            self.biases,
            self.reach,
            self.gated,
            outputs,
            whole,
            sums,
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
    sums: Floats,
) -> None:
    clips, frames, _ = inputs.shape
    for clip in range(clips):
        unit = _round(inputs[clip].reshape(-1), whole[reach:].reshape(-1))
        for frame in range(frames):
            if not present[clip, frame]:
                whole[reach + frame] = 0
        for panel in range(len(weights)):
            scale, bias = load(scales, panel * _LANES, _LANES) * unit, load(biases, panel * _LANES, _LANES)
            for first in range(0, frames, _FRAMES):
                _multiply(whole, first, reach, weights, panel, sums)
                for row in range(min(_FRAMES, frames - first)):
                    at = (clip * frames + first + row) * outputs.shape[2]
                    result = load(sums, row * _LANES, _LANES) * scale + bias
                    if gated:
                        store(sums, 0, result)
                        product = load(sums, 0, _HALF) * _sigmoid(load(sums, _HALF, _HALF))
                        store(outputs, at + panel * _HALF, load(outputs, at + panel * _HALF, _HALF) + product)
                    else:
                        store(
                            outputs, at + panel * _LANES, load(outputs, at + panel * _LANES, _LANES) + result
                        )


@step
def _round(values: Floats, whole: Shorts) -> np.float32:
    """Write `values` as whole multiples of a unit, which is returned."""
    largest = np.int32(1)  # as bits, whose order is that of positive floats; a loop over integers vectorises
    bits = values.view(np.int32)
    for at in range(len(bits)):
        largest = max(largest, np.int32(bits[at] & 0x7FFFFFFF))
    unit = np.float32(max(float(np.int32(largest).view(np.float32)), 1e-6) / _MAX_INPUT)
    for at in range(len(values)):
        whole[at] = np.int32(np.rint(values[at] / unit))
    return unit


@step
def _sigmoid(values: Vector) -> Vector:
    """From Lambert's continued fraction for tanh, to within 0.00005."""
    half = clipped(values * 0.5, 4.97)
    square = half * half
    above = half * (((square + 378) * square + 17325) * square + 135135)
    return above / (((square * 56 + 6300) * square + 124740) * square + 270270) + 0.5


def _type_multiply(_: Any, whole: Any, first: Any, reach: Any, weights: Any, panel: Any, sums: Any) -> Any:
    """`sums[row]` = frame `first + row` of `whole`, with its taps, times `weights[panel]`.

    LLVM turns each multiplication of 16-bit pairs, with the sum of each pair, into one instruction.
    """
    signature = types.void(whole, types.intp, types.intp, weights, types.intp, sums)
    int16, int32 = ir.IntType(16), ir.IntType(32)
    shorts, products, totals = (ir.VectorType(*kind) for kind in ((int16, 64), (int32, 64), (int32, _LANES)))

    def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
        inputs, table, out = (
            context.make_array(signature.args[n])(context, builder, values[n]) for n in (0, 3, 5)
        )
        width = builder.extract_value(inputs.shape, 1)
        taps, pairs = (builder.extract_value(table.shape, axis) for axis in (1, 2))
        number = width.type

        def address(array: Any, kind: Any, row: Any, row_length: Any, column: Any) -> Any:
            """Of item `column` of `row`, counting in items of `kind`."""
            items = builder.bitcast(array.data, kind.as_pointer())
            return builder.gep(items, [builder.add(builder.mul(row, row_length), column)], source_etype=kind)

        def lanes(vector: Any, chosen: Any) -> Any:
            return builder.shuffle_vector(vector, vector, ir.VectorType(int32, _LANES)(list(chosen)))

        running = [cgutils.alloca_once_value(builder, totals(None)) for _ in range(_FRAMES)]
        with cgutils.for_range(builder, taps) as tap, cgutils.for_range(builder, pairs) as pair:
            table_row = builder.add(builder.mul(values[4], taps), tap.index)
            factors = builder.load(address(table, shorts, table_row, pairs, pair.index), align=2, typ=shorts)
            frame = builder.add(values[1], builder.mul(tap.index, values[2]))
            for row, total in enumerate(running):
                at = address(
                    inputs, int32, builder.add(frame, number(row)), builder.lshr(width, number(1)), pair.index
                )
                both = builder.insert_element(totals(None), builder.load(at, align=2, typ=int32), int32(0))
                repeated = builder.bitcast(lanes(both, [0] * _LANES), shorts)
                product = builder.mul(builder.sext(repeated, products), builder.sext(factors, products))
                paired = builder.add(lanes(product, range(0, 64, 2)), lanes(product, range(1, 64, 2)))
                builder.store(builder.add(builder.load(total), paired), total)
        floats = ir.VectorType(ir.FloatType(), _LANES)
        for row, total in enumerate(running):
            at = address(out, floats, number(row), number(1), number(0))
            builder.store(builder.sitofp(builder.load(total), floats), at, align=4)

    return signature, emit


_multiply = intrinsic(_type_multiply)
