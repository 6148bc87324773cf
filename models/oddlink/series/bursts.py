"""Brief large errors that keep coming back, as with a new hourly job.

The rolling statistics clip them, and they never add up to a run. So errors are also summed whole over blocks of rows.
If each of the last four blocks held bursts, the least of their mean squares widens the series' statistics. That is
lifted whenever the series has erred for longer than its bursts do.
"""

import numpy as np

from oddlink.compiled import Array, Record, kernel
from oddlink.series.deviations import CLIP, FLOOR, NEW_NOISE, Rows, rolling_variance
from oddlink.series.settings import SeriesSettings

_BLOCKS = 4
_SHORTEST = 60
"""Rows to which a short season may cut a block."""
_FEWEST, _MOST = 0.005, 0.6
"""Of a block's rows that the history's statistics would clip. One with more, of another fault, is passed over."""
_CHANGED = 2.0
"""Times the history's variance. A series that spikes by nature has somewhat more than the history's now and then."""
_LONGER = 2.0
"""Times the length of the bursts."""

BURSTS = np.dtype(
    [
        ("streak", "i8"),  # of rows that err; one that does not halves it
        ("rows", "i8"),  # of this block, like the next two
        ("clipped", "i8"),
        ("longest", "i8"),
        ("blocks", "i8"),  # the blocks that have counted
        ("streaks", "i8", _BLOCKS),  # the longest of each
        ("allowed", "f8"),
        ("exempt", "i8"),  # a constant series: its errors are capped, so a storm would look like its blips
    ]
)
POWERS = np.dtype([("sum", "f8"), ("of_blocks", "f8", _BLOCKS), ("added", "f8")])
"""For each view."""


def block_rows(settings: SeriesSettings) -> int:
    """Well under a season, so that a fault which comes once a day is never taken for bursts."""
    longest = max(round(settings.period / 3), _SHORTEST) if settings.period else settings.lasting_rows
    return max(1, min(settings.lasting_rows // _BLOCKS, longest))


@kernel
def learn_bursts(bursts: Array, powers: Array, statistics: Array, rows: Rows, row: int, judge: Record) -> None:
    judge.taught += 1
    closing = judge.taught % judge.block_rows == 0
    for series in range(len(bursts)):
        burst = bursts[series]
        if not (np.isnan(rows.observed[row, series]) or burst.exempt):
            clipped = False
            for view in range(len(statistics)):
                errors, doubt = statistics[view, series], rows.doubt[row, view, series] ** 2
                error = np.float64(rows.observed[row, series] - rows.expected[row, view, series])
                powers[view, series].sum += max(error**2 - doubt, 0.0)
                as_trained = error + errors.centre - errors.trained_centre  # the bursts themselves pull the centre
                clipped |= min(error**2, as_trained**2) > CLIP**2 * (errors.trained_variance + FLOOR**2 + doubt)
            burst.rows += 1
            burst.clipped += clipped
            burst.longest = max(burst.longest, burst.streak)
        if closing:
            if burst.rows and burst.clipped <= _MOST * burst.rows:
                _close(burst, powers, statistics, series)
            burst.rows = burst.clipped = burst.longest = 0
            for view in range(len(statistics)):
                powers[view, series].sum = 0.0


@kernel
def cover_bursts(bursts: Array, powers: Array, statistics: Array, rows: Rows, row: int) -> None:
    """Sets how wide the statistics are for the next row."""
    for series in range(len(bursts)):
        burst, erring = bursts[series], False
        if not np.isnan(rows.observed[row, series]):
            for view in range(len(statistics)):
                errors, error = statistics[view, series], rows.observed[row, series] - rows.expected[row, view, series]
                variance = rolling_variance(errors) + rows.doubt[row, view, series] ** 2
                erring |= error**2 > (CLIP / 2) ** 2 * variance
            burst.streak = burst.streak + 1 if erring else burst.streak // 2
        for view in range(len(statistics)):
            statistics[view, series].recurring = powers[view, series].added * (burst.streak <= burst.allowed)


@kernel
def _close(burst: Record, powers: Array, statistics: Array, series: int) -> None:
    block, changed = burst.blocks % _BLOCKS, False
    for view in range(len(statistics)):
        power = powers[view, series]
        power.of_blocks[block] = power.sum / burst.rows if burst.clipped >= _FEWEST * burst.rows else 0.0
        changed |= min(power.of_blocks) >= _CHANGED * (statistics[view, series].trained_variance + FLOOR**2)
    for view in range(len(statistics)):
        errors, power = statistics[view, series], powers[view, series]
        power.added = changed * NEW_NOISE * max(min(power.of_blocks) - rolling_variance(errors), 0.0)
    burst.streaks[block] = burst.longest
    burst.allowed = _LONGER * (min(burst.streaks) + 1)
    burst.blocks += 1
