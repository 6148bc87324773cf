"""Large errors that come at the same point of every season or week, as when a nightly job begins and ends.

They would set the threshold for all series, all day. So at those points the views that err are in doubt, by as much.
"""

from collections.abc import Iterator

import numpy as np
from scipy import ndimage

from oddlink.compiled import Array
from oddlink.series.detector import Weights
from oddlink.series.deviations import CLIP, FLOOR, Rows
from oddlink.series.medians import middle
from oddlink.series.phase import bins_of, cycles_of, running_phases
from oddlink.series.settings import SeriesSettings

_LEEWAYS = (2, 10)
"""Rows by which a job may be early or late. The second is for what the first leaves."""
_MOST_LEEWAY, _MOST_PHASES = 1 / 48, 0.5
"""Shares of the season. Errors that are near more of it than the second are the series' noise."""
_SAMPLED = 2000
"""Errors, for a first look that passes over most series."""
_ROUNDS = 3
"""The largest errors are taken out of the scale by which the next are found."""
_HOURS = 168
"""In a week."""
_KINDS = {"routine": 1, "weekly_routine": 7}
"""The seasons that each spans. Its weights are (bins, views, series) doubts, and those series under `_series`."""


def fit_routine(rows: Rows, ticks: Array, settings: SeriesSettings) -> Weights:
    """Of a history, to whose doubt it is added. Without times, no row's place in the season is sure enough."""
    weights: Weights = {}
    running = running_phases(ticks, settings)[:, None]
    for kind, cycles in _KINDS.items():
        period = cycles * settings.period
        if settings.grid.timed and 0 < period < len(ticks) and cycles <= cycles_of(settings):
            phases = _phases(running[:, 0], bins_of(settings.period) * cycles, bins_of(period))
            if found := dict(_doubts(rows, _by_phase(phases, bins_of(period)), period)):
                doubts = np.stack([*found.values()], axis=-1)
                if cycles > 1:  # so rare a job cannot move its series' clock
                    hour = len(doubts) // _HOURS
                    doubts = np.maximum.reduce([np.roll(doubts, shift, axis=0) for shift in (-hour, 0, hour)])
                fitted = {kind: doubts, f"{kind}_series": np.array([*found])}
                add_routine(rows, fitted, np.broadcast_to(running, rows.observed.shape), bins_of(settings.period))
                weights |= fitted
    return weights


def add_routine(rows: Rows, weights: Weights, running: Array, bins: int) -> None:
    """To the rows' doubt, by their (rows, series) running phases in a season of so many bins."""
    for kind, cycles in _KINDS.items():
        if kind in weights:
            doubts, series = weights[kind], weights[f"{kind}_series"]
            doubt = doubts[_phases(running[:, series], bins * cycles, len(doubts)), :, np.arange(len(series))]
            rows.doubt[:, :, series] = np.hypot(rows.doubt[:, :, series], doubt.transpose(0, 2, 1))


def _phases(running: Array, span: int, bins: int) -> Array:
    phases: Array = running % span * bins // span
    return phases


def _doubts(rows: Rows, cycles: Array, period: float) -> Iterator[tuple[int, Array]]:
    """The series that have a routine, each with its (bins, views) doubt."""
    for series in range(rows.observed.shape[1]):
        errors = rows.observed[:, series] - rows.expected[:, :, series].T
        errors[rows.doubt[:, :, series].T > FLOOR] = np.nan
        if (doubt := np.array([_recurring(each, cycles, period) for each in errors])).any():
            yield series, doubt.T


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
    sample = errors[known][:: known.sum() // _SAMPLED | 1]
    low, centre, high = np.sort(sample)[[len(sample) // 6, len(sample) // 2, 5 * len(sample) // 6]]
    sizes, least = np.abs(errors - centre), CLIP * np.hypot((high - low) / 2, FLOOR)
    for leeway in _LEEWAYS:
        if np.count_nonzero(sizes > least) <= known.sum() / period / 2:  # too few for half of the cycles
            break
        leeway = min(leeway, int(period * _MOST_LEEWAY))
        found = _large(np.append(sizes, np.float32("nan")), cycles, leeway, period)
        if leeway > _LEEWAYS[0]:  # the cycles that were earliest and latest need room too
            found = ndimage.maximum_filter1d(found, 2 * round(leeway * len(cycles) / period) + 1, mode="wrap")
        if np.count_nonzero(np.maximum(doubt, found)) <= _MOST_PHASES * len(cycles):
            doubt = np.maximum(doubt, found)
        sizes[cycles[(cycles >= 0) & (sizes[cycles] <= 2 * doubt[:, None])]] = 0.0  # these are covered
    return doubt


def _large(sizes: Array, cycles: Array, leeway: int, period: float) -> Array:
    """`sizes` end with a NaN, which stands for the rows that `cycles` lack."""
    near = np.where(np.isnan(sizes), np.nan, ndimage.maximum_filter1d(np.nan_to_num(sizes), 2 * leeway + 1))
    lower, _, counts = middle(near[cycles].T)
    repeated = counts > np.ceil(period / len(cycles))  # more rows than one cycle has
    usual = np.where(repeated, lower, 0)
    powers, large = np.nansum(sizes[cycles] ** 2, axis=1), np.zeros(len(cycles), bool)
    for _ in range(_ROUNDS):
        large = usual**2 > CLIP**2 * (powers[~large].sum() / max(counts[~large].sum(), 1) + FLOOR**2)
    found: Array = usual * large
    return found
