"""Scaled dot-product attention over short sequences, and its gradient.

`queries` are (sequences, queries, width), and `pairs` (sequences, keys, 2 * width): each key, then its value. `hidden`,
(sequences, keys), is added to the logits. Shares are held as (keys, queries), so that a softmax runs down the lanes.
"""

import math

import numpy as np

from oddlink.compiled import Array, kernel
from oddlink.detectors.neural.kernels.product import product
from oddlink.detectors.neural.kernels.rows import exp
from oddlink.detectors.neural.kernels.vectors import (
    LANES,
    item,
    larger,
    load,
    load_part,
    multiply_add,
    padded,
    store,
    zeros,
)

_NO_BIAS, _OPERAND, _SHARES, _OF_SHARES = range(4)


def scratch_for(queries: Array, pairs: Array, heads: int) -> Array:
    side = padded(max(queries.shape[1], pairs.shape[1], queries.shape[2] // heads))
    return np.zeros((4, side, side), np.float32)


@kernel
def attend(queries: Array, pairs: Array, hidden: Array, heads: int, scratch: Array, out: Array) -> None:
    width = queries.shape[2]
    size, shares = width // heads, scratch[_SHARES, : pairs.shape[1], : queries.shape[1]]
    for sequence in range(len(queries)):
        for start in range(0, width, size):
            head, value_head = slice(start, start + size), slice(width + start, width + start + size)
            _find_shares(queries[sequence, :, head], pairs[sequence, :, head], hidden[sequence], scratch)
            _times(shares.T, pairs[sequence, :, value_head], scratch, out[sequence, :, head])


@kernel
def attend_backward(
    queries: Array,
    pairs: Array,
    hidden: Array,
    heads: int,
    scratch: Array,
    of_out: Array,
    of_queries: Array,
    of_pairs: Array,
) -> None:
    """The shares are computed again, which is as fast as reading them back from memory."""
    width = queries.shape[2]
    size, shares = width // heads, scratch[_SHARES, : pairs.shape[1], : queries.shape[1]]
    of_shares = scratch[_OF_SHARES, : pairs.shape[1], : queries.shape[1]]
    for sequence in range(len(queries)):
        for start in range(0, width, size):
            head, value_head = slice(start, start + size), slice(width + start, width + start + size)
            query, key, of_mixed = queries[sequence, :, head], pairs[sequence, :, head], of_out[sequence, :, head]
            _find_shares(query, key, hidden[sequence], scratch)
            _times(shares, of_mixed, scratch, of_pairs[sequence, :, value_head])
            _dots(pairs[sequence, :, value_head], of_mixed, scratch, _OF_SHARES)
            _through_softmax(shares, 1 / math.sqrt(size), of_shares)
            _times(of_shares, query, scratch, of_pairs[sequence, :, head])
            _times(of_shares.T, key, scratch, of_queries[sequence, :, head])


@kernel
def _find_shares(query: Array, key: Array, hidden: Array, scratch: Array) -> None:
    _dots(key, query, scratch, _SHARES)
    shares, scale, nothing = scratch[_SHARES], 1 / math.sqrt(query.shape[1]), zeros(1)
    for column in range(0, len(query), LANES):
        top, summed = nothing - math.inf, nothing
        for row in range(len(key)):
            logits = multiply_add(load(shares, row, column, nothing), scale, hidden[row])
            store(shares, row, column, LANES, logits)
            top = larger(top, logits)
        for row in range(len(key)):
            odds = exp(load(shares, row, column, nothing) - top)
            store(shares, row, column, LANES, odds)
            summed = summed + odds
        inverse = 1.0 / summed
        for row in range(len(key)):
            store(shares, row, column, LANES, load(shares, row, column, nothing) * inverse)


@kernel
def _through_softmax(shares: Array, scale: float, gradient: Array) -> None:
    """Turn the gradient of the shares into that of the dot products."""
    nothing = zeros(1)
    for column in range(0, shares.shape[1], LANES):
        mean = nothing
        for row in range(len(shares)):
            mean = multiply_add(load(shares, row, column, nothing), load(gradient, row, column, nothing), mean)
        for row in range(len(shares)):
            centred = load(gradient, row, column, nothing) - mean
            store(gradient, row, column, LANES, centred * load(shares, row, column, nothing) * scale)


@kernel
def _dots(rows: Array, columns: Array, scratch: Array, place: int) -> None:
    """`rows @ columns.T`, in a place of the scratch."""
    operand, count = scratch[_OPERAND], len(columns)
    for inner in range(columns.shape[1]):
        for column in range(count):
            operand[inner, column] = item(columns, column, inner)
    whole_registers = (count + LANES - 1) // LANES * LANES
    product(rows, operand, scratch[_NO_BIAS], scratch[place, : len(rows), :whole_registers])


@kernel
def _times(left: Array, right: Array, scratch: Array, out: Array) -> None:
    """`out = left @ right`, for a `right` whose rows are not padded."""
    operand, width = scratch[_OPERAND], right.shape[1]
    for row in range(len(right)):
        for column in range(0, width, LANES):
            store(operand, row, column, LANES, load_part(right, row, column, width - column, zeros(1)))
    product(left, operand, scratch[_NO_BIAS], out)
