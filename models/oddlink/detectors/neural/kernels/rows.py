"""Activations and layer normalisation, of matrices whose rows are contiguous. `out` may be the input."""

import math

import numpy as np

from oddlink.compiled import Array, kernel
from oddlink.detectors.neural.kernels.vectors import (
    LANES,
    Vector,
    larger,
    load,
    load_part,
    magnitude,
    multiply_add,
    nearest_whole,
    power_of_two,
    store,
    total,
    zeros,
)

_LOG2_E = 1 / math.log(2)
_POWERS = tuple(math.log(2) ** order / math.factorial(order) for order in range(6, -1, -1))
"""Taylor's series of 2^x, highest order first. From -1/2 to 1/2 it is right to 2e-7."""
_SINE = tuple((-1) ** (order // 2) * math.tau**order / math.factorial(order) for order in range(11, 0, -2))
"""Taylor's series of the sine of x turns, over x, in powers of x squared. Up to a quarter turn it is right to 6e-8."""
_TAIL_SCALE = 0.2316419
_TAIL = tuple(b / math.sqrt(math.tau) for b in (1.330274429, -1.821255978, 1.781477937, -0.356563782, 0.319381530))
"""The tail of the normal distribution, to 7.5e-8: Abramowitz and Stegun, formula 26.2.17."""


@kernel
def _polynomial(x: Vector, coefficients: tuple[float, ...]) -> Vector:
    value = zeros(1) + coefficients[0]
    for order in range(1, len(coefficients)):
        value = multiply_add(value, x, coefficients[order])
    return value


@kernel
def exp(x: Vector) -> Vector:
    """Of values up to 88. Below -88 it is exactly 0."""
    exponent = larger(x * _LOG2_E, -127.0)
    whole = nearest_whole(exponent)
    return _polynomial(exponent - whole, _POWERS) * power_of_two(whole)


@kernel
def sigmoid(values: Array, out: Array) -> None:
    for row in range(len(out)):
        for column in range(0, out.shape[1], LANES):
            count = out.shape[1] - column
            x = load_part(values, row, column, count, zeros(1))
            store(out, row, column, count, 1.0 / (1.0 + exp(larger(x, -80.0) * -1.0)))


@kernel
def gelu(values: Array, out: Array) -> None:
    for row in range(len(out)):
        for column in range(0, out.shape[1], LANES):
            count = out.shape[1] - column
            x = load_part(values, row, column, count, zeros(1))
            size = magnitude(x)
            t = 1.0 / multiply_add(size, _TAIL_SCALE, 1.0)
            tail = _polynomial(t, _TAIL) * t * exp(x * x * -0.5)
            store(out, row, column, count, larger(x, 0.0) - size * tail)


@kernel
def cos(values: Array, out: Array) -> None:
    """To 1e-6, for angles of a few turns."""
    for row in range(len(out)):
        for column in range(0, out.shape[1], LANES):
            count = out.shape[1] - column
            turns = load_part(values, row, column, count, zeros(1)) * (1 / math.tau)
            to_quarter = 0.25 - magnitude(turns - nearest_whole(turns))
            store(out, row, column, count, to_quarter * _polynomial(to_quarter * to_quarter, _SINE))


@kernel
def layer_norm(values: Array, weight: Array, bias: Array, epsilon: float, moments: Array, out: Array) -> None:
    """`weight` and `bias` are one `padded` row each, and `moments` is scratch of (2, rows).

    Each pass goes over several rows, so that the processor need not wait for one row's sum to begin the next.
    """
    width, nothing = out.shape[1], zeros(1)
    share, last = np.float32(1 / width), (width - 1) // LANES * LANES
    means, scales = moments[0], moments[1]
    for start in range(0, len(out), len(means)):
        rows = min(len(means), len(out) - start)
        for row in range(rows):
            sums = load_part(values, start + row, last, width - last, nothing)
            for column in range(0, last, LANES):
                sums = sums + load(values, start + row, column, nothing)
            means[row] = total(sums) * share
        for row in range(rows):
            mean = nothing + means[row]
            centred = load_part(values, start + row, last, width - last, mean) - mean
            squares = centred * centred
            for column in range(0, last, LANES):
                centred = load(values, start + row, column, nothing) - mean
                squares = multiply_add(centred, centred, squares)
            scales[row] = total(squares)
        for row in range(rows):
            scales[row] = np.float32(1) / np.sqrt(scales[row] * share + np.float32(epsilon))
        for column in range(0, width, LANES):
            factor, shift = load(weight, 0, column, nothing), load(bias, 0, column, nothing)
            for row in range(rows):
                normal = (load_part(values, start + row, column, width - column, nothing) - means[row]) * scales[row]
                store(out, start + row, column, width - column, multiply_add(normal, factor, shift))
