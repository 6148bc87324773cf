"""The runs of large errors in a history. Counted row by row, one incident would set the threshold above most faults."""

from collections.abc import Iterator

import numpy as np
from scipy import ndimage

from oddlink.compiled import Array
from oddlink.series.deviations import CLIP

BRIEF = 10.0
"""Past so many rows, a run of high scores teaches less and less."""
_LONG = 20
"""Rows: more than a spike spoils by lying in their windows."""
_ORDINARY, _ORDINARY_MISFIT = 0.8, 3.0
"""Where that share of rows does not stay under this, as among very many series, the bound rises with it."""


def weights_of(misfits: Array) -> Array:
    """Of each row of (rows, views, series) misfits. A spike counts as one row, so frequent ones still count."""
    weights = np.ones(len(misfits))
    for run, length, high in _runs(misfits):
        if high or length > BRIEF:
            weights[run] = min(1.0, BRIEF / length) ** 2 / length
    return weights


def in_long_runs(misfits: Array) -> Array:
    found = np.zeros(len(misfits), bool)
    for run, length, _ in _runs(misfits):
        found[run] = length > _LONG
    return found


def incidents_of(misfits: Array) -> list[slice]:
    """The runs that are both long and high, the longest first."""
    runs = sorted(_runs(misfits), key=lambda each: -each[1])
    return [run for run, length, high in runs if high and length > _LONG]


def _runs(misfits: Array) -> Iterator[tuple[slice, int, bool]]:
    """Of rows in which a misfit passes the bound: each with its length, and whether one reaches twice the bound."""
    worst = np.nan_to_num(np.fmax.reduce(misfits, axis=(1, 2)))
    bound = CLIP * max(1.0, np.quantile(worst[~np.isnan(misfits[:, 0]).all(axis=1)], _ORDINARY) / _ORDINARY_MISFIT)
    for (run,) in ndimage.find_objects(ndimage.label(worst > bound)[0]):
        yield run, run.stop - run.start, worst[run].max() > 2 * bound
