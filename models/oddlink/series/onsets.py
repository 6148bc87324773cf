"""Faults that overlap are told apart by when their series began to stray."""

import numpy as np

from oddlink.alerting.grouping import QUIET_ROWS, SETTLED
from oddlink.compiled import Array
from oddlink.series.localization import MOST_NAMED, STRAY
from oddlink.series.settings import Grid
from oddlink.state.state import State

_PAUSE = SETTLED // 2
"""Series that begin to stray within so many rows of each other are of one fault, which is spreading."""
_SPELL = np.dtype([("began", "i8"), ("until", "i8"), ("led", "i8"), ("fault", "i8")])
"""Rows. A spell lasts until its series has not strayed in an alert for QUIET_ROWS. A fault goes by its first row."""


class Onsets:
    def __init__(self, state: State, size: int, grid: Grid) -> None:
        self._spells, self.step = state.small("series onsets", _SPELL, size), grid.step if grid.timed else 0.0
        self._alerted_at = state.small("series alerted at", np.float64, 1)

    def note(self, row: int, deviations: Array, moves: Array) -> list[Array]:
        """Take in an alert's pooled deviations and ordinary moves. Returns the columns of each fault, the oldest first.

        A series that has not moved is only misled by another. Behind a wide fault, later ones are listed as its part.
        """
        began, until, faults = self._spells["began"], self._spells["until"], self._spells["fault"]
        going = until > row
        stray = ((deviations >= STRAY) & ((moves >= STRAY) | going)) | (deviations == np.fmax.reduce(deviations))
        if (fresh := stray & ~going).any():
            spreading = going & ((row - faults <= SETTLED) | (stray & (row - began <= _PAUSE)))
            self._spells[fresh] = row, 0, False, faults[spreading].max() if spreading.any() else row
        until[stray] = row + 1 + QUIET_ROWS
        columns = np.flatnonzero(stray)[np.lexsort((began[stray], faults[stray]))]
        cuts = (1 + np.flatnonzero(np.diff(faults[columns]))).tolist()
        return np.split(columns, [at for at in cuts if (going & (faults < faults[columns[at]])).sum() <= MOST_NAMED])

    def note_leader(self, series: int, t: float) -> bool:
        """Returns whether the alert before was far off in time, if not by the count of rows."""
        self._spells["led"][series] = True
        before, self._alerted_at[0] = float(self._alerted_at[0]), t
        return bool(self.step and before and abs(t - before) > QUIET_ROWS * self.step)

    def together(self, row: int, series: int, other: int) -> bool:
        spells = self._spells
        return bool(spells["until"][other] > row and spells["fault"][other] == spells["fault"][series])

    def has_led(self, fault: Array) -> bool:
        return bool(self._spells["led"][fault].any())

    def whose_turn(self, row: int, faults: list[Array]) -> int:
        """A row is one alert, so the faults take turns, from the newest."""
        return -(1 + self.age(row, faults[-1])) % len(faults)

    def age(self, row: int, fault: Array) -> int:
        return row - int(self._spells["began"][fault[0]])
