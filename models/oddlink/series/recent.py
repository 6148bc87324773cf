"""The latest rows as they were scored, for people to look at."""

from typing import NamedTuple

import numpy as np

from oddlink.compiled import Array
from oddlink.series.result import RecentRows, Trace
from oddlink.state.state import State

MOST_ROWS = 1440
_MOST_VALUES = 500_000


class Judged(NamedTuple):
    """For each row; the last three are (rows, series), in the series' own units."""

    t: Array
    score: Array
    threshold: Array
    alert: Array
    observed: Array
    expected: Array
    deviation: Array


class Recent:
    def __init__(self, state: State, size: int) -> None:
        self._state = state
        self.room = min(MOST_ROWS, _MOST_VALUES // size)
        self._table = state.table("series recent")
        self._table.use(self.room)
        for name in ("t", "score", "threshold"):
            self._table.declare(name, np.float64)
        self._table.declare("alert", np.bool_)
        self._table.declare("observed", np.float64, size)
        self._table.declare("expected", np.float64, size)
        self._table.declare("deviation", np.float32, size)
        self._count = state.small("series recent", np.int64, 1)

    def add(self, rows: Judged) -> None:
        places = np.arange(self._count[0], self._count[0] + len(rows.t))[-self.room :] % self.room
        for name, cells in zip(Judged._fields, rows, strict=True):
            self._table[name][places] = cells[-self.room :]
        self._table.touch(places, self._state.position)
        self._count += len(rows.t)

    def held(self) -> Judged:
        """A copy of all, in the order in which they came."""
        places = self._held_places()
        return Judged(*(self._table[name][places] for name in Judged._fields))

    def replace(self, rows: Judged, columns: Array) -> None:
        """By the rows of another model. `columns` has each series' place in them, or -1."""
        self._count[0] = 0
        self.add(
            Judged(*(each if each.ndim == 1 else np.where(columns < 0, np.nan, each[:, columns]) for each in rows))
        )

    def alerted(self) -> Array:
        """The times of the rows that did."""
        places = self._held_places()
        times: Array = self._table["t"][places][self._table["alert"][places]]
        return times

    def _held_places(self) -> Array:
        places: Array = np.arange(max(0, self._count[0] - self.room), self._count[0]) % self.room
        return places

    def places(self, rows: int, since: float | None = None, until: float | None = None) -> Array:
        """Of the latest rows within a span, in the order of their times."""
        places = self._held_places()
        places = places[np.argsort(self._table["t"][places], kind="stable")]
        t = self._table["t"][places]
        places = places[(t >= (-np.inf if since is None else since)) & (t <= (np.inf if until is None else until))]
        return places[-rows:]

    def most_deviant(self, places: Array, count: int) -> list[int]:
        peaks = np.nan_to_num(self._table["deviation"][places]).max(axis=0, initial=0)
        columns: list[int] = np.argsort(-peaks, kind="stable")[:count].tolist()
        return columns

    def read(self, places: Array, columns: dict[str, int]) -> RecentRows:
        def cells(name: str, column: int) -> list[float | None]:
            return [value if value == value else None for value in self._table[name][places, column].tolist()]

        traces = {name: Trace(*(cells(each, at) for each in Trace.__struct_fields__)) for name, at in columns.items()}
        t, score, threshold, alert = (self._table[name][places].tolist() for name in Judged._fields[:4])
        return RecentRows(t, score, threshold, alert, traces)
