"""Each series' error against its own past errors, smoothed backwards, and pooled into the evidence of a row."""

import math
from typing import NamedTuple

import numpy as np

from oddlink.compiled import Array, Record, kernel
from oddlink.series.detector import Expectation

_FLOOR = 0.1
"""Added to every error's scale, in standard units: a near copy of a series may yet be rounded otherwise."""
SMOOTHING = 0.4
"""The weight of the newest row."""
_FIRST_VIEW = 3.0
"""The forecast counts this many times as much as another view. It ranked labelled faults best."""
POOLED = 16
"""A row's evidence is the root mean square over this many series, the most deviant: more would drown a fault of two."""
_CLIP = 4.0
"""An error teaches the statistics no more than one of this many deviations."""
_CENTRE_FIRST = 3.0
"""An error's centre rolls this many times faster than the window, and its scale as much slower. Otherwise a shift in
level would be learned as noise, and hide the next fault of that series."""
_DRIFT_ROWS = 250.0

ERRORS = np.dtype(
    [
        ("trained_centre", "f8"),
        ("trained_variance", "f8"),
        ("trained_power", "f8"),  # the mean square of the clipped error
        ("centre", "f8"),
        ("power", "f8"),
        ("smoothed", "f8"),
        ("drift", "f8"),  # the recent mean square of clipped deviations by the trained statistics
    ],
    align=True,
)


class Rows(NamedTuple):
    """A run of rows on their way through. The last three are filled in."""

    observed: Array  # (rows, series), in standard units; NaN for no value
    expected: Array  # (rows, views, series); the errors' rolling centre is added
    doubt: Array
    deviations: Array  # (rows, views, series); NaN for no value
    scores: Array
    levels: Array  # the threshold at each row

    @classmethod
    def of(cls, observed: Array, expectation: Expectation) -> "Rows":
        deviations = np.empty_like(expectation.values)
        return cls(observed, *expectation, deviations, np.zeros(len(observed)), np.zeros(len(observed)))


def fit_errors(statistics: Array, rows: Rows, constant: Array) -> None:
    """From the errors of a history, bar those that doubtful inputs explain."""
    for view, series in np.ndindex(statistics.shape):
        errors = (rows.observed[:, series] - rows.expected[:, view, series]).astype(np.float64)
        known, doubt = ~np.isnan(errors), rows.doubt[:, view, series]
        errors = errors[known & (doubt <= max(_FLOOR, np.median(doubt[known])))]
        centre, variance = np.median(errors), 1.0 if constant[series] else errors.var()
        power = np.minimum((errors - centre) ** 2, _CLIP**2 * (variance + _FLOOR**2)).mean()
        statistics[view, series] = centre, variance, power, centre, power, 0.0, 0.0


def pooled(deviations: Array) -> Array:
    """One deviation a series from those of its views, which are the last axis but one."""
    views = deviations.shape[-2]
    sizes: Array = np.sqrt(sum(_share(view, views) * deviations[..., view, :] ** 2 for view in range(views)))
    return sizes


@kernel
def _share(view: int, views: int) -> float:
    return (_FIRST_VIEW if view == 0 else 1.0) / (_FIRST_VIEW + views - 1)


@kernel
def _variance(errors: Record) -> float:
    variance: float = max(errors.trained_variance + errors.power - errors.trained_power, errors.trained_variance / 4)
    return variance + _FLOOR**2


@kernel
def deviate(statistics: Array, rows: Rows, row: int, top: Array) -> float:
    """Fill in a row's deviations, and return its evidence."""
    for view in range(statistics.shape[0]):
        for series in range(statistics.shape[1]):
            errors, error = statistics[view, series], rows.observed[row, series] - rows.expected[row, view, series]
            rows.expected[row, view, series] += errors.centre
            if np.isnan(error):
                rows.deviations[row, view, series] = np.nan
                continue
            doubt = rows.doubt[row, view, series] ** 2
            deviation = abs(error - errors.centre) / math.sqrt(_variance(errors) + doubt)
            errors.smoothed += SMOOTHING * (deviation - errors.smoothed)
            rows.deviations[row, view, series] = errors.smoothed
            as_trained = (error - errors.trained_centre) ** 2 / (errors.trained_variance + _FLOOR**2 + doubt)
            errors.drift += (min(as_trained, _CLIP**2) - errors.drift) / _DRIFT_ROWS
    return evidence_of(rows.deviations[row], top)


@kernel
def evidence_of(deviations: Array, top: Array) -> float:
    """The square root of the highest deviations' root mean square, which tames spikes. 0 for a row without values."""
    for place in range(len(top)):
        top[place] = 0.0
    count = 0
    for series in range(deviations.shape[1]):
        if np.isnan(deviations[0, series]):
            continue
        count += 1
        energy = 0.0
        for view in range(len(deviations)):
            energy += _share(view, len(deviations)) * np.float64(deviations[view, series]) ** 2
        place = len(top) - 1
        if energy > top[place]:
            while place > 0 and energy > top[place - 1]:
                top[place] = top[place - 1]
                place -= 1
            top[place] = energy
    total = 0.0
    for energy in top:
        total += energy
    return math.sqrt(math.sqrt(total / len(top) + _FLOOR**2)) if count else 0.0


@kernel
def learn_errors(statistics: Array, rows: Rows, row: int, rate: float) -> None:
    for view in range(statistics.shape[0]):
        for series in range(statistics.shape[1]):
            errors, error = statistics[view, series], rows.observed[row, series] - rows.expected[row, view, series]
            scale = math.sqrt(_variance(errors))
            if not np.isnan(error) and rows.doubt[row, view, series] <= scale:
                clipped = min(max(error, -_CLIP * scale), _CLIP * scale)
                errors.centre += rate * _CENTRE_FIRST * clipped
                errors.power += rate / _CENTRE_FIRST * (clipped**2 - errors.power)


@kernel
def replay(statistics: Array, rows: Rows, top: Array) -> None:
    """Leaves each row's evidence in place of its score."""
    for row in range(len(rows.scores)):
        rows.scores[row] = deviate(statistics, rows, row, top)
