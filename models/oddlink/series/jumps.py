"""Where rows jump in time, a series' last errors say nothing of its next value, and its smoothing starts afresh.

That is decided for each series, since rows also jump between a sender that is far behind and the others.
"""

import numpy as np

from oddlink.compiled import Array, kernel
from oddlink.series.memory import Placed
from oddlink.state.state import State

_NEAR = 2
"""Steps by which a late row or a dry run may lie from the last row, and still carry on from it."""
_LAST = np.dtype([("tick", "i8"), ("jumped", "i8")])
"""Of a series' last value, and whether the rows have jumped since."""


class Jumps:
    def __init__(self, state: State, size: int) -> None:
        self._last = state.small("series last values", _LAST, size)

    def afresh(self, placed: Placed, observed: Array, learn: bool) -> Array:
        """(rows, series): the values at which smoothing starts afresh."""
        afresh = np.zeros(observed.shape, np.bool_)
        _mark(self._last, placed, observed, learn, afresh)
        return afresh


@kernel
def _mark(lasts: Array, placed: Placed, observed: Array, learn: bool, afresh: Array) -> None:
    reach = placed.windows.shape[1] - 1 if learn else _NEAR
    for row in range(len(observed)):
        tick = placed.ticks[row]
        jumped = not -_NEAR <= placed.ahead[row] <= reach or _empty(placed.windows[row, 1:])
        for series in range(len(lasts)):
            last, given = lasts[series], not np.isnan(observed[row, series])
            afresh[row, series] = given and (jumped or last.jumped) and not -_NEAR <= tick - last.tick <= reach
            if learn:
                last.tick, last.jumped = tick if given else last.tick, not given and (jumped or last.jumped)


@kernel
def _empty(window: Array) -> bool:
    for lag in range(len(window)):
        for value in window[lag]:
            if not np.isnan(value):
                return False
    return True
