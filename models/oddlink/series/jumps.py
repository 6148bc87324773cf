"""Where rows jump in time, a series' last errors say nothing of its next value, and its smoothing starts afresh."""

import numpy as np

from oddlink.compiled import Array, kernel
from oddlink.series.memory import Placed
from oddlink.state.state import State

_NEAR = 2
"""Steps by which a dry run may lie from the last row, and still carry on from it."""


class Jumps:
    """At the front the rows jump as one, so that a series which is seldom sent keeps its smoothing.

    Among stragglers, where the rows of any senders take turns, each series goes by its own last value.
    """

    def __init__(self, state: State, size: int) -> None:
        self._front = state.small("series last tick", np.int64, 1)
        """0 before the first row."""
        self._stragglers = state.small("series last straggler ticks", np.int64, size, 2)
        """Each series' last tick but one, and its last."""

    def afresh(self, placed: Placed, observed: Array, learn: bool, straggling: bool) -> Array:
        """(rows, series): where smoothing starts afresh."""
        afresh, reach = np.zeros(observed.shape, np.bool_), placed.windows.shape[1] - 1 if learn else _NEAR
        if straggling:
            _mark_stragglers(self._stragglers, placed.ticks, observed, reach, afresh)
        else:
            _mark_front(self._front, placed.ticks, placed.windows, reach, learn, afresh)
        return afresh


@kernel
def _mark_front(last: Array, ticks: Array, windows: Array, reach: int, learn: bool, afresh: Array) -> None:
    for row in range(len(ticks)):
        if (last[0] and abs(ticks[row] - last[0]) > reach) or _empty(windows[row, 1:]):
            for series in range(afresh.shape[1]):
                afresh[row, series] = True
        if learn:
            last[0] = max(last[0], ticks[row]) if abs(ticks[row] - last[0]) <= reach else ticks[row]


@kernel
def _mark_stragglers(last: Array, ticks: Array, observed: Array, reach: int, afresh: Array) -> None:
    for row in range(len(ticks)):
        for series in range(len(last)):
            if not np.isnan(observed[row, series]):
                if ticks[row] != last[series, 1]:
                    last[series, 0], last[series, 1] = last[series, 1], ticks[row]
                afresh[row, series] = abs(ticks[row] - last[series, 0]) > reach


@kernel
def _empty(window: Array) -> bool:
    for lag in range(len(window)):
        for value in window[lag]:
            if not np.isnan(value):
                return False
    return True
