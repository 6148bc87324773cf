"""Each series' usual course through the season."""

import numpy as np
from scipy import ndimage

from oddlink.compiled import Array
from oddlink.series.deviations import FLOOR
from oddlink.series.phase import bins_of, phases_of

_POOLED = 24
"""Values behind each point of a profile, where the season is long enough to pool neighbouring phases."""
_SHARP = 2.0
"""Times the spread of the values at a phase. Smoothing moves no other point so far."""
_RUNS_A_SEASON = 12
"""A job that runs so often is learned again as bursts if it moves. A rarer one would then alert until a refit."""


def fit_profile(standard: Array, ticks: Array, period: float, sharp: Array, taught: Array) -> Array:
    """(bins, series): the median at each phase, smoothed where it is not `sharp`. With no season there is one bin.

    It is smoothed as widely whichever rows are `taught`, or a spike would spread past its sharp points.
    """
    medians = _medians(standard[taught], ticks[taught], period)[0]
    profile: Array = np.where(sharp, medians, _smoothed(medians, len(standard)))
    return profile


def sharp_points(standard: Array, ticks: Array, period: float) -> Array:
    """(bins, series): the spikes and edges of frequent jobs, which every cycle has in the same rows."""
    medians, spreads = _medians(standard, ticks, period)
    chance = np.maximum(spreads, _smoothed(np.nan_to_num(spreads), len(standard), wider=5))
    sharp = np.abs(medians - _smoothed(medians, len(standard))) > _SHARP * chance + FLOOR
    frequent: Array = sharp & np.all([part.any(axis=0) for part in np.array_split(sharp, _RUNS_A_SEASON)], axis=0)
    return frequent


def _medians(standard: Array, ticks: Array, period: float) -> tuple[Array, Array]:
    """And the spreads of the values about them: NaN where there are not two."""
    bins, phases = bins_of(period), phases_of(ticks, period)
    order = np.argsort(phases, kind="stable")
    medians, spreads = np.full((2, bins, standard.shape[1]), np.nan, np.float32)
    columns = np.arange(standard.shape[1])
    for phase, rows in enumerate(np.split(order, np.searchsorted(phases[order], np.arange(1, bins)))):
        if len(rows):
            ranked = np.sort(standard[rows], axis=0)  # NaN sorts last
            counts = np.count_nonzero(~np.isnan(ranked), axis=0)
            medians[phase] = (ranked[(counts - 1) // 2, columns] + ranked[counts // 2, columns]) / 2
            inner = ranked[counts - 1 - counts // 5, columns] - ranked[counts // 5, columns]
            spreads[phase] = np.where(counts > 1, inner, np.nan)
    for series in np.flatnonzero(np.isnan(medians).any(axis=0)):
        known = np.flatnonzero(~np.isnan(medians[:, series]))
        medians[:, series] = np.interp(np.arange(bins), known, medians[known, series], period=bins) if len(known) else 0
    return medians, spreads


def _smoothed(by_phase: Array, rows: int, wider: int = 1) -> Array:
    bins = len(by_phase)
    width = min(max(bins // 288, _POOLED * bins // rows), bins // 48) | 1
    smoothed: Array = ndimage.uniform_filter1d(by_phase, wider * width, axis=0, mode="wrap")
    return smoothed
