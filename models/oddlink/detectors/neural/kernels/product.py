"""The product of small matrices. A row's result does not depend on the other rows, nor on how many there are."""

from oddlink.compiled import Array, kernel
from oddlink.detectors.neural.kernels.vectors import LANES, Vector, item, load, multiply_add, store, zeros

_ROWS = 6
"""Of a tile. With two registers in each, its sums and their operands take 15 of the 16 registers of AVX2."""


@kernel
def product(left: Array, right: Array, bias: Array, out: Array) -> None:
    """`out = left @ right + bias[0]`, where `out` sets the number of rows and columns.

    `left` may have any strides. The rows of `right` and `bias` must be `padded`, and `right` may have rows to spare.
    """
    for row in range(0, len(out), _ROWS):
        for column in range(0, out.shape[1], 2 * LANES):
            if out.shape[1] - column > LANES:
                _tile(left, right, bias, out, row, column, zeros(2))
            else:
                _tile(left, right, bias, out, row, column, zeros(1))


@kernel
def _tile(left: Array, right: Array, bias: Array, out: Array, row: int, column: int, like: Vector) -> None:
    last, columns = len(out) - 1, out.shape[1] - column
    rows = row, min(row + 1, last), min(row + 2, last), min(row + 3, last), min(row + 4, last), min(row + 5, last)
    a = b = c = d = e = f = load(bias, 0, column, like)
    for inner in range(left.shape[1]):
        weights = load(right, inner, column, like)
        a = multiply_add(item(left, rows[0], inner), weights, a)
        b = multiply_add(item(left, rows[1], inner), weights, b)
        c = multiply_add(item(left, rows[2], inner), weights, c)
        d = multiply_add(item(left, rows[3], inner), weights, d)
        e = multiply_add(item(left, rows[4], inner), weights, e)
        f = multiply_add(item(left, rows[5], inner), weights, f)
    store(out, rows[0], column, columns, a)
    store(out, rows[1], column, columns, b)
    store(out, rows[2], column, columns, c)
    store(out, rows[3], column, columns, d)
    store(out, rows[4], column, columns, e)
    store(out, rows[5], column, columns, f)
