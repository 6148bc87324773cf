"""Three things that kernels need and Numba has no statement for, written in its intermediate language."""

from collections.abc import Callable
from typing import Any, cast

import numba
from llvmlite import ir
from numba.core import cgutils

from oddlink.compiled import Array

AHEAD = 6
"""How many edges before its turn a record is prefetched."""
_CACHE_LINE = 64


def _row_bytes(context: Any, builder: Any, signature: Any, arguments: Any) -> tuple[Any, Any]:
    """Where a row of a contiguous array begins, and its size."""
    cells = context.make_array(signature.args[0])(context, builder, arguments[0])
    size = builder.extract_value(cells.strides, 0)
    offset = builder.mul(size, context.cast(builder, arguments[1], signature.args[1], numba.intp))
    return cgutils.pointer_add(builder, cells.data, offset, cgutils.voidptr_t), size


def _wipe(_: Any, array: Any, row: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        cgutils.memset(builder, *_row_bytes(context, builder, signature, arguments), 0)

    return numba.void(array, row), emit


def _prefetch(_: Any, array: Any, row: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        start, size = _row_bytes(context, builder, signature, arguments)
        for_writing_data_kept_near = [cgutils.int32_t(flag) for flag in (1, 3, 1)]
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        end = builder.add(size, size.type(_CACHE_LINE - 1))
        with cgutils.for_range_slice(builder, size.type(0), end, size.type(_CACHE_LINE)) as (offset, _):
            builder.call(hint, [cgutils.pointer_add(builder, start, offset), *for_writing_data_kept_near])

    return numba.void(array, row), emit


wipe: Callable[[Array, int], None] = numba.extending.intrinsic(_wipe)
"""In a kernel, zero one row of a contiguous array, whatever its records hold."""
prefetch: Callable[[Array, int], None] = numba.extending.intrinsic(_prefetch)
"""In a kernel, have the processor start fetching a row. Waiting for memory is most of what a large graph costs."""


def dense(width: int) -> Callable[[Array, Array, Array, Array], None]:
    """For kernels: `layer(inputs, weights, bias, out)` sets `out` to `bias + inputs @ weights`, summed row by row.

    All are contiguous float32, and `weights` is (inputs, width). The sums stay in registers, which Numba's own loops
    cannot do for an array: that makes it three times as fast.
    """
    vector = ir.VectorType(ir.FloatType(), width)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        inputs, weights, bias, out = (
            context.make_array(kind)(context, builder, array)
            for kind, array in zip(signature.args, arguments, strict=True)
        )

        def row(array: Any, number: Any = None) -> Any:
            start = array.data if number is None else builder.gep(array.data, [builder.mul(number, number.type(width))])
            return builder.bitcast(start, vector.as_pointer())

        sums = cgutils.alloca_once_value(builder, builder.load(row(bias), align=4))
        with cgutils.for_range(builder, builder.extract_value(weights.shape, 0)) as loop:
            value = builder.load(builder.gep(inputs.data, [loop.index]))
            first = builder.insert_element(vector(None), value, cgutils.int32_t(0))
            everywhere = builder.shuffle_vector(first, first, ir.VectorType(cgutils.int32_t, width)(None))
            products = builder.fmul(everywhere, builder.load(row(weights, loop.index), align=4))
            builder.store(builder.fadd(builder.load(sums), products), sums)
        builder.store(builder.load(sums), row(out), align=4)

    def layer(_: Any, inputs: Any, weights: Any, bias: Any, out: Any) -> Any:
        return numba.void(inputs, weights, bias, out), emit

    return cast(Callable[[Array, Array, Array, Array], None], numba.extending.intrinsic(layer))
