"""The faults of muted series. They leave no incident, yet a refit must not learn them, nor their tail alert."""

from collections import defaultdict

import msgspec
import numpy as np

from oddlink.alerting.grouping import QUIET_ROWS
from oddlink.compiled import Array
from oddlink.series.episodes import BRIEF
from oddlink.series.history import History
from oddlink.series.settings import SeriesSettings
from oddlink.state.state import State

_RECURRING = 3
"""So many faults of one series among the kept rows are a habit."""
_MOST = 20_000
"""Past so many, the one that began first is forgotten."""


class MutedFault(msgspec.Struct, array_like=True, gc=False):
    series: str
    began: int
    """The number of a row, like the next."""
    ended: int
    first: float
    """The earliest of its times."""
    last: float
    moved: bool
    """Whether the series has left its course."""
    learned: bool = False


class MutedFaults:
    def __init__(self, state: State, settings: SeriesSettings) -> None:
        self._state, self._settings = state, settings
        self._faults = state.ledger("muted faults", MutedFault)
        self._latest: dict[str, int] = {fault.series: key for key, fault in self._faults.items()}

    def note(self, series: str, row: int, t: float, moved: bool) -> None:
        """A row in which a muted series strays."""
        key = self._latest.get(series, 0)
        if not ((fault := self._faults.get(key)) and self._goes_on(fault, row, t)):
            key = self._latest[series] = next(reversed(self._faults), 0) + 1
            fault = MutedFault(series, row, row, t, t, moved)
        fault.ended, fault.moved = row, fault.moved or moved
        fault.first, fault.last = min(fault.first, t), max(fault.last, t)
        self._faults.put(key, fault, self._state.position)
        if len(self._faults) > _MOST:
            self._faults.remove(next(iter(self._faults)), self._state.position)

    def learned(self, columns: Array, row: int) -> None:
        """The set has taken these series' present state for normal."""
        for column in np.flatnonzero(columns).tolist():
            key = self._latest.get(self._settings.names[column], 0)
            if (fault := self._faults.get(key)) and row - fault.ended <= QUIET_ROWS:
                fault.learned = True
                self._faults.put(key, fault, self._state.position)

    def _goes_on(self, fault: MutedFault, row: int, t: float) -> bool:
        grid = self._settings.grid
        if not grid.timed:
            return row - fault.ended <= QUIET_ROWS
        return fault.first - QUIET_ROWS * grid.step <= t <= fault.last + QUIET_ROWS * grid.step

    def in_window(self, row: int) -> list[str]:
        """The series whose fault still spoils what is expected, through the window and the smoothing after it."""
        faults, reach = map(self._faults.get, self._latest.values()), self._settings.options.window + BRIEF
        return [fault.series for fault in faults if fault and fault.moved and row - fault.ended <= reach]

    def among(self, kept: History, rows: int, latest: float) -> Array:
        """(rows, series): the values of those that have neither lasted nor kept coming back, as a new job does.

        The set has taken `rows`, the last at `latest`.
        """
        assert kept.t is not None
        grid, spans = self._settings.grid, defaultdict[str, list[slice]](list)
        for fault in self._faults.values():
            untimed = latest - (rows - 1 - np.array([fault.began, fault.ended]))
            first, last = (fault.first, fault.last) if grid.timed else untimed
            start, stop = np.searchsorted(kept.t, [first - BRIEF * grid.step, last + BRIEF * grid.step])
            # A frozen set learns none, however long it lasts.
            if start < stop and not fault.learned and last - first < self._settings.lasting_rows * grid.step:
                spans[fault.series].append(slice(start, stop))
        found = np.zeros(kept.values.shape, bool)
        for column, name in enumerate(kept.names):
            for span in spans[name] if len(spans[name]) < _RECURRING else ():
                found[span, column] = True
        return found
