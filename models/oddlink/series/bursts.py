"""Brief large errors that keep coming back, as when an hourly job has tripled.

The rolling statistics clip them, and they never add up to a run. So the part that is clipped off is summed over each
quarter of the time that a change takes to last. What the last four quarters all show is added to the errors' variance.
"""

import numpy as np

from oddlink.compiled import Array, kernel
from oddlink.series.deviations import CLIP, Rows, variance_in

_PARTS = 4
_BRIEF = 0.25
"""With more than this share of its rows clipped, a quarter holds a change of level or of noise, and no bursts."""

BURSTS = np.dtype([("excess", "f8", _PARTS), ("clipped", "i8"), ("rows", "i8")])


@kernel
def learn_bursts(bursts: Array, statistics: Array, rows: Rows, row: int, taught: int, lasting_rows: int) -> None:
    """`taught` counts the earlier calls."""
    length = max(1, lasting_rows // _PARTS)
    part, first, last = taught // length % _PARTS, taught % length == 0, (taught + 1) % length == 0
    for view in range(statistics.shape[0]):
        for series in range(statistics.shape[1]):
            burst, errors = bursts[view, series], statistics[view, series]
            if first:
                burst.excess[part] = burst.clipped = burst.rows = 0
            error = np.float64(rows.observed[row, series] - rows.expected[row, view, series])
            if not np.isnan(error):
                variance = variance_in(errors) - errors.recurring + rows.doubt[row, view, series] ** 2
                excess = error**2 - CLIP**2 * variance
                burst.rows += 1
                if excess > 0:
                    burst.excess[part] += excess
                    burst.clipped += 1
            if last:
                burst.excess[part] *= (burst.clipped <= _BRIEF * burst.rows) / max(burst.rows, 1)
                in_history = max(errors.trained_variance - errors.trained_power, 0.0)
                errors.recurring = max(min(burst.excess) - in_history, 0.0)
