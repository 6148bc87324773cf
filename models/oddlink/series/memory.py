"""The latest rows as they were sent, each in the slot of its tick.

A row finds its window by tick, not by order of arrival. So a gap is a run of missing values, a late row gets the window
of its own time, and a row with a wrong time disturbs no other.
"""

from typing import NamedTuple

import numpy as np

from oddlink.compiled import Array, kernel
from oddlink.series.batch import MAX_SERIES
from oddlink.series.history import History, ticks_of
from oddlink.series.settings import SeriesSettings
from oddlink.state.state import State

SPARES = "spare series"
"""The ledger of the columns of series that the model lacks."""

_SLOT = np.dtype([("tick", "i8"), ("t", "f8"), ("taken", "i8")], align=True)
_LATEST = np.dtype([("tick", "i8"), ("t", "f8"), ("earlier_ticks", "i8", 2)], align=True)


class Placed(NamedTuple):
    """For each row."""

    t: Array
    ticks: Array
    late: Array
    windows: Array  # (rows, window + 1, series): the row's tick, then the ticks before it; NaN for no value


class Memory:
    """Series that the model lacks are kept too, in spare columns, so that a refit can take them in."""

    def __init__(self, state: State, settings: SeriesSettings) -> None:
        self._state, self._settings = state, settings
        self._modelled = len(settings.names)
        self.width = min(self._modelled + max(8, self._modelled // 4), MAX_SERIES)
        self._table = state.table("series")
        self._table.use(settings.keep_rows)
        self._table.declare("slot", _SLOT)
        self._table.declare("values", np.float64, self.width)
        self._latest = state.small("series latest", _LATEST, 1)
        self._spares = state.ledger(SPARES, int)
        self._columns = {name: column for column, name in enumerate(settings.names)} | dict(self._spares)

    @property
    def latest(self) -> float:
        """The time of the row that came last."""
        return float(self._latest["t"][0])

    @property
    def new_series(self) -> list[str]:
        return list(self._spares)

    @property
    def full(self) -> bool:
        """Whether it has no room for another new series."""
        return len(self._columns) >= self.width

    def places_in(self, other: "Memory") -> Array:
        """Of each column among those of another, or -1."""
        places = np.full(self.width, -1)
        places[list(self._columns.values())] = [other._columns.get(name, -1) for name in self._columns]
        return places

    def aligned(self, names: list[str], values: Array, learn: bool) -> tuple[Array, Array]:
        """Rows with their values in the memory's columns, and which rows hold a series that the model lacks."""
        aligned = np.full((len(values), self.width), np.nan)
        if names == self._settings.names:
            aligned[:, : self._modelled] = values
            return aligned, np.zeros(len(values), bool)
        columns = np.array([self._columns.get(name, -1) for name in names], np.int64)
        strange = np.flatnonzero((columns < 0) | (columns >= self._modelled))
        given = ~np.isnan(values[:, strange])
        if learn and not self.full and given.any():
            # By first row and then by name, so that it does not matter how rows were cut into batches.
            firsts = zip(given.argmax(axis=0), strange, given.sum(axis=0), strict=True)
            for _, name, at in sorted((row, names[at], at) for row, at, seen in firsts if seen and columns[at] < 0):
                if not self.full:
                    columns[at] = self._columns[name] = len(self._columns)
                    self._spares.put(name, int(columns[at]), self._state.position)
        aligned[:, columns[columns >= 0]] = values[:, columns >= 0]
        return aligned, given.sum(axis=1) > 0

    def place(self, values: Array, t: Array, learn: bool, read: bool = True) -> Placed:
        """Store aligned rows, and read their windows. A row without a time follows the one before it."""
        grid, rows = self._settings.grid, len(values)
        depth = self._settings.options.window + 1 if read else 0
        ticks = ticks_of(t, grid)
        placed = Placed(t.copy(), ticks, np.zeros(rows, np.bool_), np.empty((rows, depth, self._modelled)))
        size = self._settings.keep_rows
        slots, kept = self._table["slot"][:size], self._table["values"][:size]
        _place(slots, kept, self._latest, values, grid.step, learn, placed)
        if learn:
            self._table.touch(ticks % size, self._state.position)
        return placed

    def latest_ticks(self, rows: int) -> Array:
        """Those of so many rows that are held, and one at least. One wrong time among the last does not mislead it."""
        held, latest = self._table["slot"]["tick"][self._held_places()], self._latest[0]
        last = sorted([latest["tick"], *latest["earlier_ticks"]])[1]
        ticks: Array = held[: max(1, int(np.searchsorted(held, last, "right")))][-rows:]
        return ticks

    def values(self, ticks: Array) -> Array:
        """Of the model's series, at ticks that are held."""
        values: Array = self._table["values"][ticks % self._settings.keep_rows, : self._modelled]
        return values

    def windows(self, ticks: Array) -> Array:
        t = self._settings.grid.origin + ticks * self._settings.grid.step
        return self.place(np.full((len(ticks), self.width), np.nan), t, False).windows

    def take(self, history: History) -> None:
        """Store rows that have times, without scoring them."""
        rows = history[-self._settings.keep_rows :]
        assert rows.t is not None
        self.place(self.aligned(rows.names, rows.values, True)[0], rows.t, True, read=False)

    def history(self) -> History:
        """A copy of what is held, oldest first."""
        held = self._held_places()
        values = self._table["values"][held, : len(self._columns)]
        return History(list(self._columns), values, self._table["slot"]["t"][held], self._settings.grid)

    def _held_places(self) -> Array:
        """In the order of their ticks."""
        slots = self._table["slot"][: self._settings.keep_rows]
        held = np.flatnonzero(slots["taken"])
        places: Array = held[np.argsort(slots["tick"][held])]
        return places


@kernel
def _place(slots: Array, kept: Array, latest: Array, values: Array, step: float, learn: bool, placed: Placed) -> None:
    for row in range(len(values)):
        if np.isnan(placed.t[row]):
            placed.t[row], placed.ticks[row] = latest[0].t + step, latest[0].tick + 1
        tick = placed.ticks[row]
        placed.late[row] = tick < latest[0].tick
        for lag in range(placed.windows.shape[1]):
            place = (tick - lag) % len(slots)
            held = slots[place].taken and slots[place].tick == tick - lag
            for series in range(placed.windows.shape[2]):
                placed.windows[row, lag, series] = kept[place, series] if held else np.nan
            if lag == 0:
                overlay(values[row], placed.windows[row, 0], False)
        if learn:
            slot = slots[tick % len(slots)]
            overlay(values[row], kept[tick % len(slots)], not (slot.taken and slot.tick == tick))
            slot.taken, slot.tick, slot.t = 1, tick, placed.t[row]
            latest[0].earlier_ticks[0], latest[0].earlier_ticks[1] = latest[0].tick, latest[0].earlier_ticks[0]
            latest[0].tick, latest[0].t = tick, placed.t[row]


@kernel
def overlay(values: Array, onto: Array, whole: bool) -> None:
    for series in range(len(onto)):
        if whole or not np.isnan(values[series]):
            onto[series] = values[series]
