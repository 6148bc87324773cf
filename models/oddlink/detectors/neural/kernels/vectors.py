"""Vectors of float32 for kernels. Numba vectorises a loop by itself, but cannot keep a tile of sums in registers.

These are LLVM's portable vectors, so they compile for any processor. In kernels they take `+`, `-`, `*` and `/`, with
one another or with a number.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

LANES = 8
"""Those of one AVX2 register. A wider vector takes several registers."""

Vector = Any
"""It exists only in compiled code."""

_FLOAT, _INT = ir.FloatType(), ir.IntType(32)
_MANTISSA_BITS, _EXPONENT_BIAS = 23, 127


class _VectorType(types.Type):  # type: ignore[misc]
    def __init__(self, lanes: int) -> None:
        self.lanes = lanes
        super().__init__(f"float32x{lanes}")


register_model(_VectorType)(
    lambda manager, kind: models.PrimitiveModel(manager, kind, ir.VectorType(_FLOAT, kind.lanes))
)


def padded(count: int) -> int:
    """The least number of values that fills whole registers."""
    return -(-count // LANES) * LANES


def _pick(builder: Any, vector: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(_INT, len(lanes)), lanes))


def _splat(builder: Any, value: Any, lanes: int) -> Any:
    one = builder.insert_element(ir.Constant(ir.VectorType(value.type, 1), None), value, _INT(0))
    return _pick(builder, one, [0] * lanes)


def _call(builder: Any, name: str, result: Any, *values: Any, **flags: Any) -> Any:
    kind = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}"), values, **flags)


def _lanewise(emit: Callable[..., Any], *operands: Any) -> Any:
    """The signature and code of an operation on vectors, in which a number stands for a vector full of it."""
    result = next(kind for kind in operands if isinstance(kind, _VectorType))

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vectors = [
            value
            if kind == result
            else _splat(builder, context.cast(builder, value, kind, types.float32), result.lanes)
            for kind, value in zip(operands, values, strict=True)
        ]
        return emit(builder, *vectors)

    return result(*operands), generate


def _named(name: str) -> Callable[..., Any]:
    return lambda builder, first, *rest: _call(builder, f"{name}.v{first.type.count}f32", first.type, first, *rest)


def _define(operation: Any, emit: Callable[..., Any]) -> None:
    compiled = intrinsic(lambda _, a, b: _lanewise(emit, a, b))
    overload(operation)(lambda a, b: (lambda a, b: compiled(a, b)) if _VectorType in (type(a), type(b)) else None)


_define(operator.add, lambda builder, a, b: builder.fadd(a, b))
_define(operator.sub, lambda builder, a, b: builder.fsub(a, b))
_define(operator.mul, lambda builder, a, b: builder.fmul(a, b))
_define(operator.truediv, lambda builder, a, b: builder.fdiv(a, b))


def _larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), b, a)


def _power_of_two(builder: Any, exponent: Any) -> Any:
    whole = ir.VectorType(_INT, exponent.type.count)
    biased = builder.add(builder.fptosi(exponent, whole), ir.Constant(whole, _EXPONENT_BIAS))
    return builder.bitcast(builder.shl(biased, ir.Constant(whole, _MANTISSA_BITS)), exponent.type)


multiply_add = intrinsic(lambda _, a, b, c: _lanewise(_named("fmuladd"), a, b, c))
larger = intrinsic(lambda _, a, b: _lanewise(_larger, a, b))
magnitude = intrinsic(lambda _, a: _lanewise(_named("fabs"), a))
nearest_whole = intrinsic(lambda _, a: _lanewise(_named("rint"), a))
power_of_two = intrinsic(lambda _, exponent: _lanewise(_power_of_two, exponent))
"""Of whole exponents up to 127. It is 0 for -127, the lowest."""


def _zeros(_: Any, registers: Any) -> Any:
    """A vector that fills this many registers. The number must be written in the code."""
    result = _VectorType(LANES * registers.literal_value)
    return result(registers), lambda *_: ir.Constant(ir.VectorType(_FLOAT, result.lanes), None)


def _total(_: Any, vector: Any) -> Any:
    """The sum of a register's lanes, by halves."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        (summed,) = values
        while (half := summed.type.count // 2) > 0:
            summed = builder.fadd(*(_pick(builder, summed, [*range(start, start + half)]) for start in (0, half)))
        return builder.extract_element(summed, _INT(0))

    return types.float32(vector), generate


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """Of the first three arguments: a matrix, a row and a column. Bounds are not checked."""
    matrix = context.make_array(signature.args[0])(context, builder, values[0])
    return cgutils.get_item_pointer(context, builder, signature.args[0], matrix, values[1:3])


def _first_lanes(builder: Any, count: Any) -> Any:
    lanes = ir.Constant(ir.VectorType(_INT, LANES), [*range(LANES)])
    return builder.icmp_signed("<", lanes, _splat(builder, builder.trunc(count, _INT), LANES))


def _item(_: Any, matrix: Any, row: Any, column: Any) -> Any:
    """`matrix[row, column]`, without the test for a negative index."""
    return types.float32(matrix, types.intp, types.intp), lambda *call: call[1].load(_address(*call))


def _load(_: Any, matrix: Any, row: Any, column: Any, like: Any) -> Any:
    """The values of a row from a column on, as many as `like` has. They must be adjacent in memory."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, signature, values)
        return builder.load(builder.bitcast(address, values[3].type.as_pointer()), align=4)

    return like(matrix, types.intp, types.intp, like), generate


def _load_part(_: Any, matrix: Any, row: Any, column: Any, count: Any, rest: Any) -> Any:
    """A register with the first `count` lanes from the matrix, and the others from `rest`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = values[4].type
        address = builder.bitcast(_address(context, builder, signature, values), kind.as_pointer())
        mask = _first_lanes(builder, values[3])
        return _call(builder, f"masked.load.v{LANES}f32.p0", kind, address, _INT(4), mask, values[4])

    return rest(matrix, types.intp, types.intp, types.intp, rest), generate


def _store(_: Any, matrix: Any, row: Any, column: Any, count: Any, vector: Any) -> Any:
    """Write at most `count` lanes. Only the vector's last register may be cut short."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        first = _address(context, builder, signature, values)
        for start in range(0, vector.lanes, LANES):
            register = _pick(builder, values[4], [*range(start, start + LANES)])
            address = builder.bitcast(builder.gep(first, [_INT(start)]), register.type.as_pointer())
            if start + LANES < vector.lanes:
                builder.store(register, address, align=4)
        left = builder.sub(values[3], values[3].type(start))
        with builder.if_else(builder.icmp_signed(">=", left, left.type(LANES))) as (whole, cut):
            with whole:
                builder.store(register, address, align=4)
            with cut:
                mask = _first_lanes(builder, left)
                _call(builder, f"masked.store.v{LANES}f32.p0", ir.VoidType(), register, address, _INT(4), mask)

    return types.void(matrix, types.intp, types.intp, types.intp, vector), generate


zeros = intrinsic(prefer_literal=True)(_zeros)
total, item, load, load_part, store = map(intrinsic, (_total, _item, _load, _load_part, _store))
