"""Fixed-width float32 vectors for the codec's kernels.

A subframe is too short for Numba's loop vectoriser, so kernels say what is a vector: `load` makes one, the
arithmetic operators combine it with vectors and numbers, and `store` writes it. LLVM maps any width onto the
machine's registers. Arrays are C-contiguous float32, indexed flat, and nothing checks their bounds.
"""

import functools
import itertools
import math
import operator
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Real = float | np.floating[Any]

_FLOAT, _INT = ir.FloatType(), ir.IntType(32)
_ROOT_HALF_BITS = int(np.float32(0.5**0.5).view(np.int32))


class Vector(Protocol):
    """What a vector offers inside a kernel. It does not exist outside one."""

    def __add__(self, other: "Vector | Real") -> "Vector": ...
    def __sub__(self, other: "Vector | Real") -> "Vector": ...
    def __mul__(self, other: "Vector | Real") -> "Vector": ...
    def __truediv__(self, other: "Vector | Real") -> "Vector": ...


class _VectorType(types.Type):  # type: ignore[misc]
    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(f"Vector{width}")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: _VectorType) -> None:
        super().__init__(manager, vector, _pieces_type(vector.width))


def _piece_lanes(width: int) -> list[range]:
    """Between operations a vector is held in pieces whose widths are powers of two.

    LLVM would carry any other width across a branch or round a loop as that many single numbers.
    """
    sizes = [1 << bit for bit in range(width.bit_length()) if width >> bit & 1][::-1]
    return [range(end - size, end) for size, end in zip(sizes, itertools.accumulate(sizes), strict=True)]


def _pieces_type(width: int) -> Any:
    return ir.LiteralStructType([ir.VectorType(_FLOAT, len(lanes)) for lanes in _piece_lanes(width)])


def _join(builder: Any, pieces: Any, width: int) -> Any:
    whole = ir.VectorType(_FLOAT, width)(None)
    for index, lanes in enumerate(_piece_lanes(width)):
        piece = _shuffle(
            builder, builder.extract_value(pieces, index), [min(n, len(lanes)) for n in range(width)]
        )
        choice = [width + n - lanes.start if n in lanes else n for n in range(width)]
        whole = builder.shuffle_vector(whole, piece, ir.VectorType(_INT, width)(choice))
    return whole


def _split(builder: Any, whole: Any) -> Any:
    pieces = [_shuffle(builder, whole, list(lanes)) for lanes in _piece_lanes(whole.type.count)]
    return cgutils.pack_struct(builder, pieces)


def _on_whole_vectors(emit: Callable[..., Any]) -> Callable[..., Any]:
    def wrapped(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        values = [
            _join(builder, value, kind.width) if isinstance(kind, _VectorType) else value
            for kind, value in zip(signature.args, values, strict=True)
        ]
        result = emit(context, builder, signature, values)
        return _split(builder, result) if isinstance(signature.return_type, _VectorType) else result

    return wrapped


def _intrinsic(typer: Callable[..., Any], prefer_literal: bool = False) -> Any:
    @functools.wraps(typer)
    def wrapped(*arguments: Any) -> Any:
        signature, emit = typer(*arguments)
        return signature, _on_whole_vectors(emit)

    return intrinsic(prefer_literal=prefer_literal)(wrapped)


def _shuffle(builder: Any, vector: Any, lanes: list[int]) -> Any:
    """Pick lanes of `vector`; a lane past its end is zero."""
    return builder.shuffle_vector(vector, vector.type(None), ir.VectorType(_INT, len(lanes))(lanes))


def _broadcast(builder: Any, number: Any, width: int) -> Any:
    return _shuffle(
        builder, builder.insert_element(ir.VectorType(_FLOAT, 1)(None), number, _INT(0)), [0] * width
    )


def _call(builder: Any, name: str, result: Any, *arguments: Any, flags: tuple[str, ...] = ("fast",)) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}")
    return builder.call(function, arguments, fastmath=flags)


def _address(context: Any, builder: Any, array_type: Any, array: Any, start: Any, width: int) -> Any:
    if array_type.dtype != types.float32 or array_type.layout != "C":
        raise TypeError(f"vectors need a contiguous float32 array, not {array_type}")
    first = builder.gep(context.make_array(array_type)(context, builder, array).data, [start])
    return builder.bitcast(first, ir.VectorType(_FLOAT, width).as_pointer())


def _define_operator(instruction: str, *functions: Callable[..., Any]) -> None:
    def result_type(left: Any, right: Any) -> Any:
        return (
            left
            if isinstance(left, _VectorType) and (left == right or right in types.number_domain)
            else None
        )

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        (left, right), (vector, other) = values, signature.args
        results = []
        for index, lanes in enumerate(_piece_lanes(vector.width)):
            if other == vector:
                operand = builder.extract_value(right, index)
            else:
                operand = _broadcast(builder, context.cast(builder, right, other, types.float32), len(lanes))
            results.append(
                getattr(builder, instruction)(builder.extract_value(left, index), operand, flags=("fast",))
            )
        return cgutils.pack_struct(builder, results)

    for function in functions:
        type_callable(function)(lambda _: result_type)
        for other in (_VectorType, types.Number):
            lower_builtin(function, _VectorType, other)(emit)


_define_operator("fadd", operator.add, operator.iadd)
_define_operator("fsub", operator.sub, operator.isub)
_define_operator("fmul", operator.mul, operator.imul)
_define_operator("fdiv", operator.truediv)


def _zeros(_: Any, width: Any) -> Any:
    vector = _VectorType(width.literal_value)
    return vector(width), lambda *_: ir.VectorType(_FLOAT, vector.width)(None)


def _load(_: Any, array: Any, start: Any, width: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        address = _address(context, builder, array, values[0], values[1], width.literal_value)
        return builder.load(address, align=4, typ=ir.VectorType(_FLOAT, width.literal_value))

    return _VectorType(width.literal_value)(array, types.intp, width), emit


def _store(_: Any, array: Any, start: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
        builder.store(
            values[2], _address(context, builder, array, values[0], values[1], vector.width), align=4
        )

    return types.void(array, types.intp, vector), emit


def _store_whole(_: Any, array: Any, start: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
        whole = builder.fptosi(values[2], ir.VectorType(ir.IntType(16), vector.width))
        first = builder.gep(context.make_array(array)(context, builder, values[0]).data, [values[1]])
        builder.store(whole, builder.bitcast(first, whole.type.as_pointer()), align=2)

    return types.void(array, types.intp, vector), emit


def _every(_: Any, vector: Any, stride: Any) -> Any:
    lanes = list(range(0, vector.width, stride.literal_value))
    return _VectorType(len(lanes))(vector, stride), lambda _, builder, __, v: _shuffle(builder, v[0], lanes)


def _shifted(_: Any, vector: Any) -> Any:
    return vector(vector), lambda _, builder, __, v: _shuffle(builder, v[0], list(range(1, vector.width + 1)))


def _backwards(_: Any, vector: Any) -> Any:
    return vector(vector), lambda _, builder, __, v: _shuffle(builder, v[0], list(range(vector.width))[::-1])


def _first(_: Any, vector: Any) -> Any:
    return types.float32(vector), lambda _, builder, __, values: builder.extract_element(values[0], _INT(0))


def _rounded(_: Any, vector: Any) -> Any:
    return vector(vector), lambda _, builder, __, v: _call(
        builder, f"rint.v{vector.width}f32", v[0].type, v[0]
    )


def _signs(_: Any, vector: Any) -> Any:
    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        negative = builder.fcmp_ordered("<", values[0], values[0].type(None))
        return builder.select(negative, values[0].type(-1.0), values[0].type(1.0))

    return vector(vector), emit


def _clipped(_: Any, vector: Any, limit: Any) -> Any:
    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        kind, highest = values[0].type, _broadcast(builder, values[1], vector.width)
        below = _call(builder, f"minnum.v{vector.width}f32", kind, values[0], highest)
        return _call(builder, f"maxnum.v{vector.width}f32", kind, below, builder.fneg(highest))

    return vector(vector, types.float32), emit


def _logarithms(_: Any, vector: Any) -> Any:
    """The exponent's bits, plus a series for the rest. LLVM's own would call the C library for each lane."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        floats, whole = values[0].type, ir.VectorType(_INT, vector.width)
        bits = builder.bitcast(values[0], whole)
        exponent = builder.ashr(builder.sub(bits, whole(_ROOT_HALF_BITS)), whole(23))
        rest = builder.bitcast(builder.sub(bits, builder.shl(exponent, whole(23))), floats)
        ratio = builder.fdiv(builder.fsub(rest, floats(1.0)), builder.fadd(rest, floats(1.0)))
        square, series = builder.fmul(ratio, ratio), floats(2 / 7)
        for odd in (5, 3, 1):
            series = builder.fadd(builder.fmul(series, square), floats(2 / odd))
        coarse = builder.fmul(builder.sitofp(exponent, floats), floats(math.log(2)))
        return builder.fadd(coarse, builder.fmul(series, ratio))

    return vector(vector), emit


def _total(_: Any, vector: Any) -> Any:
    name = f"vector.reduce.fadd.v{vector.width}f32"
    return types.float32(vector), lambda _, builder, __, v: _call(builder, name, _FLOAT, _FLOAT(0), v[0])


def _two_least(_: Any, vector: Any) -> Any:
    """A knockout between halves, in which each winner keeps its runner-up. The width is a power of two."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        def halves(whole: Any) -> list[Any]:
            lanes, half = list(range(whole.type.count)), whole.type.count // 2
            return [_shuffle(builder, whole, part) for part in (lanes[:half], lanes[half:])]

        def pick(extreme: str, a: Any, b: Any) -> Any:
            return _call(builder, f"{extreme}num.v{a.type.count}f32", a.type, a, b)

        least, second = (pick(extreme, *halves(values[0])) for extreme in ("min", "max"))
        while least.type.count > 1:
            second = pick("min", pick("max", *halves(least)), pick("min", *halves(second)))
            least = pick("min", *halves(least))
        return cgutils.pack_array(builder, [builder.extract_element(v, _INT(0)) for v in (least, second)])

    return types.UniTuple(types.float32, 2)(vector), emit


def _position_of(extreme: str) -> Callable[[Any, Any], Any]:
    def typer(_: Any, vector: Any) -> Any:
        def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
            width, bits = vector.width, ir.IntType(vector.width)
            best = _call(builder, f"vector.reduce.{extreme}.v{width}f32", _FLOAT, values[0])
            hits = builder.bitcast(
                builder.fcmp_ordered("==", values[0], _broadcast(builder, best, width)), bits
            )
            hits = builder.or_(hits, builder.shl(bits(1), bits(width - 1)))  # stay in range even on NaN
            position = builder.cttz(hits, ir.IntType(1)(1))
            return (builder.zext if width < 64 else builder.trunc)(position, ir.IntType(64))

        return types.int64(vector), emit

    return typer


_with_constants = functools.partial(_intrinsic, prefer_literal=True)

zeros: Callable[[int], Vector] = _with_constants(_zeros)
load: Callable[[Floats, int, int], Vector] = _with_constants(_load)  # (array, start, constant width)
store: Callable[[Floats, int, Vector], None] = _intrinsic(_store)  # (array, start, vector)
store_whole: Callable[[NDArray[np.int16], int, Vector], None] = _intrinsic(_store_whole)
every: Callable[[Vector, int], Vector] = _with_constants(_every)  # vector[::constant stride]
shifted: Callable[[Vector], Vector] = _intrinsic(_shifted)  # vector[1:], then a zero
backwards: Callable[[Vector], Vector] = _intrinsic(_backwards)
first: Callable[[Vector], np.float32] = _intrinsic(_first)
rounded: Callable[[Vector], Vector] = _intrinsic(_rounded)
clipped: Callable[[Vector, float], Vector] = _intrinsic(_clipped)  # to within plus or minus the limit
signs: Callable[[Vector], Vector] = _intrinsic(_signs)  # -1 where negative, else 1
logarithms: Callable[[Vector], Vector] = _intrinsic(_logarithms)  # of positive numbers
total: Callable[[Vector], np.float32] = _intrinsic(_total)
two_least: Callable[[Vector], tuple[np.float32, np.float32]] = _intrinsic(_two_least)
argmin: Callable[[Vector], int] = _intrinsic(_position_of("fmin"))
argmax: Callable[[Vector], int] = _intrinsic(_position_of("fmax"))
