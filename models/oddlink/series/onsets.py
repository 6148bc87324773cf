"""Faults that overlap are told apart by when their series began to stray."""

import numpy as np

from oddlink.alerting.grouping import QUIET_ROWS, SETTLED
from oddlink.compiled import Array
from oddlink.series.localization import MOST_NAMED, STRAY
from oddlink.state.state import State

_PAUSE = SETTLED // 2
"""Series that begin to stray within so many rows of each other are of one fault, which is spreading."""
_SPELL = np.dtype([("began", "i8"), ("until", "i8"), ("led", "i8")])
"""Rows. A spell lasts until its series has not strayed in an alert for QUIET_ROWS."""


class Onsets:
    def __init__(self, state: State, size: int) -> None:
        self._spells = state.small("series onsets", _SPELL, size)

    def note(self, row: int, deviations: Array, moves: Array) -> list[Array]:
        """Take in an alert's pooled deviations and ordinary moves. Returns the columns of each fault, the oldest first.

        A series that has not moved is only misled by another. A wide fault spreads, so all that join it are its part.
        """
        began, until = self._spells["began"], self._spells["until"]
        own = (deviations >= STRAY) & ((moves >= STRAY) | (until > row))
        stray = np.flatnonzero(own | (deviations == np.fmax.reduce(deviations)))
        self._spells[stray[until[stray] <= row]] = row, 0, False
        until[stray] = row + 1 + QUIET_ROWS
        stray = stray[np.argsort(began[stray], kind="stable")]
        onsets, lately, cuts = began[stray], began[until > row], [0]
        for at in (1 + np.flatnonzero(np.diff(onsets) > _PAUSE)).tolist():
            if onsets[at] - onsets[cuts[-1]] > SETTLED and np.count_nonzero(lately < onsets[at] - _PAUSE) <= MOST_NAMED:
                cuts.append(at)
        return np.split(stray, cuts[1:])

    def note_leader(self, series: int) -> None:
        self._spells["led"][series] = True

    def has_led(self, fault: Array) -> bool:
        return bool(self._spells["led"][fault].any())

    def whose_turn(self, row: int, faults: list[Array]) -> int:
        """A row is one alert, so the faults take turns, from the newest."""
        return -(1 + self.age(row, faults[-1])) % len(faults)

    def age(self, row: int, fault: Array) -> int:
        return row - int(self._spells["began"][fault[0]])
