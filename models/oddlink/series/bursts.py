"""Large errors that keep coming back, as when an hourly job has tripled, or a count that is 0 at night has doubled.

The rolling statistics clip them, and they never add up to a run. So errors are also summed whole over blocks of rows.
If each of the last four blocks held such errors, the least of their mean squares widens the series' statistics.
There are two sizes of block: a quarter of the time that a change takes to last, and a season.
"""

import numpy as np

from oddlink.compiled import Array, Record, kernel
from oddlink.series.deviations import CLIP, FLOOR, NEW_NOISE, Rows, variance_in

_BLOCKS = 4
_BRIEF = (0.005, 0.25)
"""Bounds on the share of a short block's rows that are clipped. More is a change of level or of noise."""
_PART_OF_A_SEASON = (0.05, 0.6)
"""The same for a season. For less it is better to go on alerting than to watch the series loosely all season."""
_CHANGED = 2.0
"""Times the history's variance. A series that spikes by nature has somewhat more than the history's now and then."""

BURSTS = np.dtype([("powers", "f8", _BLOCKS), ("clipped", "i8"), ("rows", "i8"), ("added", "f8")])


@kernel
def learn_bursts(bursts: Array, statistics: Array, rows: Rows, row: int, judge: Record) -> None:
    """`bursts` is (2, views, series): for each size of block."""
    short = max(1, judge.lasting_rows // _BLOCKS)
    lengths = (short, max(short, judge.period))
    blocks = (judge.taught // lengths[0] % _BLOCKS, judge.taught // lengths[1] % _BLOCKS)
    for series in range(statistics.shape[1]):
        if np.isnan(rows.observed[row, series]):
            continue
        clipped = False
        for view in range(len(statistics)):
            errors, doubt = statistics[view, series], rows.doubt[row, view, series] ** 2
            error = np.float64(rows.observed[row, series] - rows.expected[row, view, series])
            as_trained = error + errors.centre - errors.trained_centre  # the bursts themselves pull the centre
            clipped |= min(error**2, as_trained**2) > CLIP**2 * (errors.trained_variance + FLOOR**2 + doubt)
            for size in range(2):
                bursts[size, view, series].powers[blocks[size]] += max(error**2 - doubt, 0.0)
        for size in range(2):
            bursts[size, 0, series].rows += 1
            bursts[size, 0, series].clipped += clipped
    judge.taught += 1
    for size, shares in enumerate((_BRIEF, _PART_OF_A_SEASON)):
        if judge.taught % lengths[size] == 0:
            _close(bursts, statistics, size, blocks[size], shares)


@kernel
def _close(bursts: Array, statistics: Array, size: int, block: int, shares: tuple[float, float]) -> None:
    for series in range(statistics.shape[1]):
        counts = bursts[size, 0, series]
        rows = max(counts.rows, 1)
        bursting = shares[0] <= counts.clipped / rows <= shares[1]
        counts.clipped = counts.rows = 0
        changed = False
        for view in range(len(statistics)):
            powers = bursts[size, view, series].powers
            powers[block] *= bursting / rows
            changed |= min(powers) >= _CHANGED * (statistics[view, series].trained_variance + FLOOR**2)
        for view in range(len(statistics)):
            errors, burst = statistics[view, series], bursts[size, view, series]
            burst.added = changed * NEW_NOISE * max(min(burst.powers) - (variance_in(errors) - errors.recurring), 0.0)
            burst.powers[(block + 1) % _BLOCKS] = 0.0
            errors.recurring = max(bursts[0, view, series].added, bursts[1, view, series].added)
