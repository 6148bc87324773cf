"""Each series' error against its own past errors, smoothed backwards, and pooled into the evidence of a row.

A faulty series spoils what is expected of its neighbors. Their errors are evidence of the fault too, but no fault of
theirs: so a series' deviation counts an error only as far as the series itself has moved, or as it ordinarily does.
The second is for two series that drift apart within their bands, of which neither looks moved.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from oddlink.compiled import Array, Record, kernel
from oddlink.series.bounds import bound_of, stretched
from oddlink.series.detector import Expectation
from oddlink.series.inputs import MEAN, USUAL
from oddlink.series.settings import View

FLOOR = 0.1
"""Added to every error's scale, in standard units: a near copy of a series may yet be rounded otherwise."""
SMOOTHING = 0.4
"""The weight of the newest row."""
_FIRST_VIEW = 3.0
"""In a row's evidence, the forecast counts this many times as much as another view. It ranked labelled faults best."""
_BLAME: dict[View, float] = {"forecast": _FIRST_VIEW, "relation": 1.0, "season": _FIRST_VIEW, "step": 1.0}
"""In a series' deviation the season counts as much as the forecast, since no faulty neighbor can spoil it."""
POOLED = 16
"""A row's evidence is the root mean square over this many series, the most deviant: more would drown a fault of two."""
CLIP = 4.0
"""An error teaches the statistics no more than one of this many deviations."""
_CENTRE_FIRST = 3.0
"""An error's centre rolls this many times faster than the window, and its scale as much slower. Otherwise a shift in
level would be learned as noise, and hide the next fault of that series."""
NEW_NOISE = 3.0
"""Variance that a change adds counts so many times, since it was measured on few rows, and perhaps on calm ones."""
DRIFT_ROWS = 250.0

ERRORS = np.dtype(
    [
        ("trained_centre", "f8"),
        ("trained_variance", "f8"),
        ("trained_power", "f8"),  # the mean square of the clipped error
        ("ordinary_move", "f8"),  # the root mean square in the history
        ("centre", "f8"),
        ("power", "f8"),
        ("recurring", "f8"),  # the variance that bursts add for now
        ("course", "f8"),  # how far from its usual value the series has come to lie, learned in step with the centre
        ("misfit", "f8"),  # smoothed, like the next
        ("deviation", "f8"),
        ("drift", "f8"),  # the recent mean square of clipped deviations by the trained statistics
    ],
    align=True,
)


class Rows(NamedTuple):
    """A run of rows on their way through, in standard units. Those after `doubt` are filled in."""

    observed: Array  # (rows, series); NaN for no value
    moves: Array  # (rows, 2, series): each value less its window's MEAN, and less its USUAL value
    unseen: Array  # (rows, series): whether its window is empty
    expected: Array  # (rows, views, series); the errors' rolling centre is added
    doubt: Array
    misfits: Array  # (rows, views, series): errors in units of past errors, whoever caused them; NaN for no value
    deviations: Array  # the part of each misfit that is the series' own
    blend: Array  # (rows, series): the one expected value that people are shown
    scores: Array
    levels: Array  # the threshold at each row

    @classmethod
    def of(cls, observed: Array, moves: Array, unseen: Array, expectation: Expectation) -> "Rows":
        misfits, deviations = np.empty((2, *expectation.values.shape), np.float32)
        scores, levels = np.zeros((2, len(observed)))
        return cls(observed, moves, unseen, *expectation, misfits, deviations, np.empty_like(observed), scores, levels)


def fit_errors(statistics: Array, bounds: Array, rows: Rows, constant: Array) -> None:
    """From the errors of a history, bar those that doubtful inputs explain."""
    farthest = (np.abs(rows.moves[~np.isnan(column), :, at]).max(axis=1) for at, column in enumerate(rows.observed.T))
    moves = [np.sqrt(np.mean(each.astype(np.float64) ** 2)) for each in farthest]
    for view, series in np.ndindex(statistics.shape):
        errors = (rows.observed[:, series] - rows.expected[:, view, series]).astype(np.float64)
        known, doubt = ~np.isnan(errors), rows.doubt[:, view, series]
        errors = errors[known & (doubt <= max(FLOOR, np.median(doubt[known])))]
        centre, variance = np.median(errors), 1.0 if constant[series] else errors.var()
        power = np.minimum((errors - centre) ** 2, CLIP**2 * (variance + FLOOR**2)).mean()
        statistics[view, series] = centre, variance, power, moves[series], centre, power, *[0.0] * 5
        if not constant[series] and variance >= (3 * FLOOR) ** 2:  # or the floor would seem to be a bound
            bounds[view, series] = bound_of(np.abs(errors - centre) / np.sqrt(variance + FLOOR**2))


def restart(errors: Record, centre: float, variance: float, course: float) -> None:
    """Never surer than the history made it."""
    errors["centre"], errors["course"] = centre, course
    errors["power"] = errors["trained_power"] + NEW_NOISE * max(variance - errors["trained_variance"], 0.0)
    errors["misfit"] = errors["deviation"] = 0.0


def variance_of(statistics: Array) -> Array:
    variance = np.empty(statistics.shape)
    _variances(statistics.reshape(-1), variance.reshape(-1))
    return variance


def pooled(deviations: Array, views: Sequence[View]) -> Array:
    """One deviation a series from those of its views, which are the last axis but one."""
    blames = [_BLAME[view] for view in views]
    sizes: Array = np.sqrt(sum(blame / sum(blames) * deviations[..., at, :] ** 2 for at, blame in enumerate(blames)))
    return sizes


@kernel
def _share(view: int, views: int) -> float:
    return (_FIRST_VIEW if view == 0 else 1.0) / (_FIRST_VIEW + views - 1)


@kernel
def rolling_variance(errors: Record) -> float:
    variance: float = max(errors.trained_variance + errors.power - errors.trained_power, errors.trained_variance / 4)
    return variance + FLOOR**2


@kernel
def _variances(statistics: Array, variance: Array) -> None:
    for at in range(len(variance)):
        variance[at] = rolling_variance(statistics[at]) + statistics[at].recurring


@kernel
def _credit(distance: float, errors: Record) -> float:
    """A healthy value lies within two ordinary moves of its course, so up to that an expectation may be right. Well
    beyond it, a faulty neighbor or the series' own faulty window has spoiled the expectation. 1 for NaN."""
    credit: float = 1 / (1 + (distance / (2 * errors.ordinary_move + FLOOR)) ** 4)
    return 1.0 if np.isnan(distance) else credit


@kernel
def deviate(statistics: Array, bounds: Array, rows: Rows, row: int, top: Array) -> float:
    """Fill in a row's misfits, deviations and blend, and return its evidence.

    The blend leans on the surest views, which keeps it steady, and on those that deviate, so that it shows why they do.
    """
    views = len(statistics)
    for series in range(statistics.shape[1]):
        observed, blend, weights = rows.observed[row, series], 0.0, 0.0
        for view in range(views):
            errors, error = statistics[view, series], observed - rows.expected[row, view, series]
            rows.expected[row, view, series] += errors.centre
            doubt = rows.doubt[row, view, series] ** 2
            variance = rolling_variance(errors) + errors.recurring + doubt
            if np.isnan(error):
                rows.misfits[row, view, series] = rows.deviations[row, view, series] = np.nan
                expected = np.float64(rows.expected[row, view, series])
            else:
                off_course = rows.moves[row, USUAL, series] - errors.course
                reach = max(abs(rows.moves[row, MEAN, series]), abs(off_course), errors.ordinary_move)
                # One row past a bound is chance.
                bound = bounds[view, series] if errors.misfit > bounds[view, series] else 0.0
                own, scale = min(max(error - errors.centre, -reach), reach), math.sqrt(variance)
                misfit, deviation = (
                    stretched(abs(error - errors.centre) / scale, bound),
                    stretched(abs(own) / scale, bound),
                )
                if rows.unseen[row, series]:  # errors from so long ago count only as far as this one bears them out
                    errors.misfit, errors.deviation = min(errors.misfit, misfit), min(errors.deviation, deviation)
                errors.misfit += SMOOTHING * (misfit - errors.misfit)
                errors.deviation += SMOOTHING * (deviation - errors.deviation)
                rows.misfits[row, view, series], rows.deviations[row, view, series] = errors.misfit, errors.deviation
                as_trained = (error - errors.trained_centre) ** 2 / (errors.trained_variance + FLOOR**2 + doubt)
                errors.drift += (min(as_trained, CLIP**2) - errors.drift) / DRIFT_ROWS
                rest = error - errors.centre - own
                expected = observed - own - rest * _credit(rest, errors)
            astray = expected - observed + rows.moves[row, USUAL, series] - errors.course
            weight = _share(view, views) * (1 + errors.deviation**2) / variance * _credit(astray, errors)
            blend, weights = blend + weight * expected, weights + weight
        rows.blend[row, series] = blend / weights
    return evidence_of(rows.misfits[row], top)


@kernel
def evidence_of(misfits: Array, top: Array) -> float:
    """The square root of the highest misfits' root mean square, which tames spikes. 0 for a row without values."""
    for place in range(len(top)):
        top[place] = 0.0
    count = 0
    for series in range(misfits.shape[1]):
        if np.isnan(misfits[0, series]):
            continue
        count += 1
        energy = 0.0
        for view in range(len(misfits)):
            energy += _share(view, len(misfits)) * np.float64(misfits[view, series]) ** 2
        place = len(top) - 1
        if energy > top[place]:
            while place > 0 and energy > top[place - 1]:
                top[place] = top[place - 1]
                place -= 1
            top[place] = energy
    total = 0.0
    for energy in top:
        total += energy
    return math.sqrt(math.sqrt(total / len(top) + FLOOR**2)) if count else 0.0


@kernel
def learn_errors(statistics: Array, rows: Rows, row: int, rate: float) -> None:
    for view in range(statistics.shape[0]):
        for series in range(statistics.shape[1]):
            errors, error = statistics[view, series], rows.observed[row, series] - rows.expected[row, view, series]
            scale = math.sqrt(rolling_variance(errors))
            if not np.isnan(error) and rows.doubt[row, view, series] <= scale:
                clipped = min(max(error, -CLIP * scale), CLIP * scale)
                errors.centre += rate * _CENTRE_FIRST * clipped
                off_course = rows.moves[row, USUAL, series] - errors.course
                errors.course += rate * _CENTRE_FIRST * min(max(off_course, -CLIP * scale), CLIP * scale)
                errors.power += rate / _CENTRE_FIRST * (clipped**2 - errors.power)


@kernel
def replay(statistics: Array, bounds: Array, rows: Rows, top: Array) -> None:
    """Leaves each row's evidence in place of its score."""
    for row in range(len(rows.scores)):
        rows.scores[row] = deviate(statistics, bounds, rows, row, top)
