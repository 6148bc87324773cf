"""What a detector sees of a row: its window with the holes filled, and how far each value can be trusted."""

import math
from typing import NamedTuple

import numpy as np

from oddlink.compiled import Array, kernel
from oddlink.series.history import Scaling

MEAN, USUAL = -2, -1
"""Past the lags come the mean of the earlier rows, and the value that is usual at this point of the season."""
_UNKNOWN = math.sqrt(2.0)
"""How far apart two unrelated values of a series are, in standard units."""


class Inputs(NamedTuple):
    """Both are (rows, window + 3, series), in standard units: lags from 0 to the window, then MEAN and USUAL."""

    values: Array
    doubt: Array


def rows_at_once(window: int, size: int) -> int:
    """So many rows' inputs stay in the processor's cache."""
    return max(1, 100_000 // (window * size))


def inputs_of(windows: Array, usual: Array, scaling: Scaling) -> Inputs:
    """A missing value is the last one known, and more doubtful the older that is."""
    shape = (len(windows), windows.shape[1] + 2, windows.shape[2])
    inputs = Inputs(np.empty(shape, np.float32), np.empty(shape, np.float32))
    _fill(windows, usual, scaling.stride, inputs)
    return inputs


@kernel
def _fill(windows: Array, usual: Array, stride: Array, inputs: Inputs) -> None:
    oldest = windows.shape[1] - 1
    for row in range(len(windows)):
        values, doubt = inputs.values[row], inputs.doubt[row]
        for series in range(windows.shape[2]):
            values[USUAL, series] = usual[row, series]
            values[MEAN, series] = doubt[MEAN, series] = doubt[USUAL, series] = 0.0
        for lag in range(oldest, -1, -1):
            for series in range(windows.shape[2]):
                value = windows[row, lag, series]
                if not np.isnan(value):
                    unsure = 0.0
                elif lag == oldest:
                    value, unsure = usual[row, series], _UNKNOWN
                else:
                    value, before = values[lag + 1, series], doubt[lag + 1, series]
                    unsure = max(before, min(_UNKNOWN, math.sqrt(before**2 + stride[series] ** 2)))
                values[lag, series], doubt[lag, series] = value, unsure
                if lag > 0:
                    values[MEAN, series] += value / oldest
                    doubt[MEAN, series] += unsure / oldest


def moves_of(observed: Array, inputs: Inputs) -> Array:
    """(rows, 2, series): each value less its window's MEAN, and less its USUAL value."""
    moves: Array = observed[:, None] - inputs.values[:, MEAN:]
    return moves


def unseen_in(inputs: Inputs) -> Array:
    """(rows, series): whether the window before the row holds no value."""
    unseen: Array = inputs.doubt[:, MEAN] > 0.999 * _UNKNOWN
    return unseen


def carried_forward(standard: Array) -> Array:
    """A whole history filled in the same way, for fitting."""
    last_seen = np.where(np.isnan(standard), 0, np.arange(len(standard), dtype=np.int32)[:, None])
    filled: Array = np.nan_to_num(np.take_along_axis(standard, np.maximum.accumulate(last_seen, axis=0), axis=0))
    return filled
