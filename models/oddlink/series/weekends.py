"""The series that keep other hours, or another level, on two days of the week.

Each has its own start of the weekend, since a set may span time zones, and some countries rest on Friday and Saturday.
"""

import numpy as np

from oddlink.compiled import Array
from oddlink.series.deviations import CLIP, FLOOR
from oddlink.series.phase import running_phases
from oddlink.series.settings import SeriesSettings
from oddlink.series.usual import NO_WEEKEND

_DAY, _WEEK = 24, 168
"""In hours, which count from the epoch: a Thursday's midnight in UTC."""
_STARTS = np.arange(12, 61)
"""From Thursday's noon to Saturday's."""
_DISTINCT = 4.0
"""Times the mean square by which other days differ from the day before. Each further week lowers it, down to 1."""
_TWICE = 1.5
"""Weeks that hold the weekend's hours, on average."""
_ONE_WEEK = 5
"""Whole days between the first change and the last, in a history of seven."""


def weekend_starts(standard: Array, ticks: Array, settings: SeriesSettings) -> Array:
    """For each series, the running phase at which its weekend begins, or NO_WEEKEND.

    What changes on the weekend's first day must change back on the day after its last. A trend or a step does not.
    One week that ends on its weekend cannot show that: then a fall is enough, in a series that follows the day.
    """
    grid, starts = settings.grid, np.full(standard.shape[1], NO_WEEKEND)
    if settings.days != 1:
        return starts
    hours, firsts = np.unique((grid.origin + ticks * grid.step) // 3600, return_index=True)
    later = np.isin(hours - _DAY, hours)
    before, hours = np.searchsorted(hours, hours[later] - _DAY), hours[later].astype(np.int64)
    for series, column in enumerate(standard.T):
        sums = np.add.reduceat(np.nan_to_num(column).clip(-CLIP, CLIP), firsts)
        hourly = _means(sums, np.add.reduceat(~np.isnan(column), firsts))
        changes = hourly[later] - hourly[before]
        known = ~np.isnan(changes)
        if known.any() and (hour := _start(changes[known], hours[known], _swing(hourly[later][known], hours[known]))):
            starts[series] = running_phases(np.ceil([(3600 * hour - grid.origin) / grid.step]), settings)[0]
    return starts


def _means(sums: Array, counts: Array) -> Array:
    means: Array = sums / np.where(counts > 0, counts, np.nan)
    return means


def _weekly(changes: Array, hours: Array, weeks: Array) -> Array:
    """For each hour of the week, which so many `weeks` hold, the median. Of two middle ones, the nearer to 0."""
    ranked, firsts = np.append(changes[np.lexsort((changes, hours % _WEEK))], np.nan), np.cumsum(weeks) - weeks
    return np.where(weeks, np.clip(0.0, ranked[firsts + (weeks - 1) // 2], ranked[firsts + weeks // 2]), np.nan)


def _agreement(first: Array, second: Array) -> Array:
    agreement: Array = np.nan_to_num(np.minimum(first**2, second**2) * np.sign(first * second)).sum(axis=1)
    return agreement


def _swing(hourly: Array, hours: Array) -> float:
    return float(np.nanvar(_means(np.bincount(hours % _DAY, hourly), np.bincount(hours % _DAY))))


def _start(changes: Array, hours: Array, swing: float) -> int | None:
    """The hour of the week, by one series' hourly changes since the day before. `swing` is its variance in a day."""
    days, weeks = (hours - hours[0]) // _DAY, np.bincount(hours % _WEEK, minlength=_WEEK)
    ordinary = np.nanquantile(_means(np.bincount(days, changes**2), np.bincount(days)), 0.5, method="lower")
    weekly, first_days = _weekly(changes, hours, weeks), _STARTS[:, None] + np.arange(_DAY)
    there, between, back = weekly[first_days], weekly[first_days + _DAY], -weekly[first_days + 2 * _DAY]
    if days[-1] == _ONE_WEEK and swing > _DISTINCT * (ordinary + FLOOR**2):
        back = np.where(np.isnan(back), np.minimum(there, 0.0), back)
    undone = _agreement(there, back)
    if (
        weeks[first_days[0, 0] : first_days[-1, -1] + 2 * _DAY].mean() >= _TWICE
    ):  # with two weekends, one day of the two is enough
        undone = np.maximum.reduce([undone, _agreement(there, -between), _agreement(between, back)])
    least = _DISTINCT / np.clip(weeks[weeks > 0].mean(), 1, _DISTINCT) * ordinary + FLOOR**2
    return int(_STARTS[undone.argmax()]) if undone.max() > least * len(np.unique(hours % _DAY)) else None
