"""The series that keep other hours, or another level, on two days of the week.

Each has its own start of the weekend, since a set may span time zones, and some countries rest on Friday and Saturday.
"""

import numpy as np

from oddlink.compiled import Array
from oddlink.series.deviations import CLIP, FLOOR
from oddlink.series.medians import median, middle
from oddlink.series.phase import running_phases
from oddlink.series.settings import SeriesSettings
from oddlink.series.usual import NO_WEEKEND

_DAY, _WEEK = 24, 168
"""In hours, which count from the epoch: a Thursday's midnight in UTC."""
_STARTS = np.arange(12, 61)
"""From Thursday's noon to Saturday's."""
_MOST_WEEKS = 8
_FEWEST_DAYS = 5
"""Of a week's values at one hour. With fewer, its middle one may be a weekend's."""
_DISTINCT = 4.0
"""Times the mean square by which the other days differ from their week. A trend has about 2."""


def weekend_starts(standard: Array, ticks: Array, settings: SeriesSettings) -> Array:
    """For each series, the running phase at which its weekend begins, or NO_WEEKEND."""
    grid, size = settings.grid, standard.shape[1]
    if settings.days != 1:
        return np.full(size, NO_WEEKEND)
    apart, weeks, chance = _apart(standard, ((grid.origin + ticks * grid.step) // 3600).astype(np.int64))
    known, apart, days = weeks > 0, np.nan_to_num(apart), _STARTS[:, None] + np.arange(2 * _DAY)
    before, first, second, after = (apart[days[:, :_DAY] + day * _DAY] for day in range(-1, 3))
    # What only one week shows must hold on both days, and on no day beside them.
    on_both = np.minimum(first**2, second**2) * np.sign(first * second) - np.maximum(before**2, after**2)
    squares = np.where(weeks[days] > 1, apart[days] ** 2, np.tile(on_both, (1, 2, 1))).sum(axis=1)
    best, series = squares.argmax(axis=0), np.arange(size)
    resting = (np.arange(_WEEK)[:, None] - _STARTS[best]) % _WEEK < 2 * _DAY
    ordinary = (apart**2).sum(axis=0, where=~resting) / np.maximum(known.sum(axis=0, where=~resting), 1)
    distinct = squares[best, series] > (_DISTINCT * ordinary + chance + FLOOR**2) * known.sum(axis=0, where=resting)
    starts = running_phases(np.ceil((3600 * _STARTS[best] - grid.origin) / grid.step), settings)
    return np.where(distinct, starts, NO_WEEKEND)


def _apart(standard: Array, hours: Array) -> tuple[Array, Array, Array]:
    """(hours of the week, series): how far each lies from that hour on other days, and how many weeks show it.

    Of the weeks' two middle figures it is the one nearer to 0, so one holiday or incident counts for nothing.
    Last comes each series' mean square on a middling day, which mere wandering may well reach on two weekends.
    """
    first = hours[-1] + 1 - _MOST_WEEKS * _WEEK
    standard, hours = standard[hours >= first], hours[hours >= first]
    held, firsts = np.unique(hours - first, return_index=True)
    hourly = np.full((_MOST_WEEKS * _WEEK, standard.shape[1]), np.nan, np.float32)
    counts = np.add.reduceat(~np.isnan(standard), firsts)
    hourly[held] = np.add.reduceat(np.nan_to_num(standard).clip(-CLIP, CLIP), firsts) / np.where(counts, counts, np.nan)
    by_day = hourly.reshape(_MOST_WEEKS, 7, _DAY, -1).swapaxes(0, 1)
    apart = (by_day - median(by_day, _FEWEST_DAYS)).swapaxes(0, 1)
    low, high, weeks = middle(np.roll(apart.reshape(_MOST_WEEKS, _WEEK, -1), first % _WEEK, axis=1))
    hours_known = np.count_nonzero(~np.isnan(apart), axis=2)
    by_date = np.nansum(apart**2, axis=2) / np.where(hours_known, hours_known, np.nan)
    return np.clip(0.0, low, high), weeks, middle(by_date.reshape(-1, standard.shape[1]))[1]
