"""Large errors that come at the same point of every season, as when a nightly job begins and ends.

They would set the threshold for all series, all day. So at those points the views that err are in doubt, by as much.
"""

import numpy as np
from scipy import ndimage

from oddlink.compiled import Array
from oddlink.series.detector import Weights
from oddlink.series.deviations import CLIP, FLOOR, Rows
from oddlink.series.phase import bins_of

_LEEWAYS = (2, 10)
"""Rows by which a job may be early or late. The second is for what the first leaves."""
_MOST_LEEWAY, _MOST_PHASES = 1 / 48, 0.5
"""Shares of the season. Errors that are near more of it than the second are the series' noise."""
_ROUNDS = 3
"""The largest errors are taken out of the scale by which the next are found."""


def fit_routine(rows: Rows, phases: Array, period: float) -> Weights:
    """`routine` is (bins, views, series), for the `routine_series` alone. A period of 0 has none."""
    found, bins, (_, views, size) = {}, bins_of(period), rows.expected.shape
    if period:
        cycles = _by_phase(phases, bins)
        for series in range(size):
            errors = rows.observed[:, series] - rows.expected[:, :, series].T
            errors[rows.doubt[:, :, series].T > FLOOR] = np.nan
            if (doubt := np.array([_recurring(each, cycles, period) for each in errors])).any():
                found[series] = doubt.T
    routine = np.stack(list(found.values()), axis=-1) if found else np.zeros((bins, views, 0), np.float32)
    return {"routine_series": np.array(list(found), np.int64), "routine": routine}


def add_routine(rows: Rows, weights: Weights, phases: Array) -> None:
    """To the rows' doubt. `phases` are (rows, series)."""
    if len(series := weights["routine_series"]):
        routine = weights["routine"][phases[:, series], :, np.arange(len(series))].transpose(0, 2, 1)
        rows.doubt[:, :, series] = np.hypot(rows.doubt[:, :, series], routine)


def _by_phase(phases: Array, bins: int) -> Array:
    """(bins, as many as the fullest has): the rows at each phase, and then -1."""
    order, counts = np.argsort(phases, kind="stable"), np.bincount(phases, minlength=bins)
    table = np.full((bins, counts.max()), -1)
    table[np.arange(counts.max()) < counts[:, None]] = order
    return table


def _recurring(errors: Array, cycles: Array, period: float) -> Array:
    """For each phase, the size of error that most cycles have near it, where that is large; else 0."""
    doubt, known = np.zeros(len(cycles), np.float32), ~np.isnan(errors)
    if not known.any():
        return doubt
    sizes = np.abs(errors - np.median(errors[known]))
    least = CLIP * np.hypot(np.median(sizes[known]), FLOOR)
    for leeway in _LEEWAYS:
        if np.count_nonzero(sizes > least) <= known.sum() / period / 2:  # too few for half of the cycles
            break
        leeway = min(leeway, int(period * _MOST_LEEWAY))
        found = _large(np.append(sizes, np.float32("nan")), cycles, leeway)
        if leeway > _LEEWAYS[0]:  # the cycles that were earliest and latest need room too
            found = ndimage.maximum_filter1d(found, 2 * round(leeway * len(cycles) / period) + 1, mode="wrap")
        if np.count_nonzero(np.maximum(doubt, found)) <= _MOST_PHASES * len(cycles):
            doubt = np.maximum(doubt, found)
        covered = cycles[doubt > 0][np.append(sizes, 0)[cycles[doubt > 0]] <= 2 * doubt[doubt > 0, None]]
        sizes[covered[covered >= 0]] = 0.0
    return doubt


def _large(sizes: Array, cycles: Array, leeway: int) -> Array:
    """`sizes` end with a NaN, which stands for the rows that `cycles` lack."""
    near = np.where(np.isnan(sizes), np.nan, ndimage.maximum_filter1d(np.nan_to_num(sizes), 2 * leeway + 1))
    ranked = np.sort(near[cycles], axis=1)  # NaN sorts last
    counts = np.count_nonzero(~np.isnan(ranked), axis=1)
    usual = np.where(counts > 1, ranked[np.arange(len(cycles)), (counts - 1) // 2], 0)
    powers, large = np.nansum(sizes[cycles] ** 2, axis=1), np.zeros(len(cycles), bool)
    for _ in range(_ROUNDS):
        large = usual**2 > CLIP**2 * (powers[~large].sum() / max(counts[~large].sum(), 1) + FLOOR**2)
    found: Array = usual * large
    return found
