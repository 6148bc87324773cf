"""What is left of the rows of a fault whose series are muted or gone, once those are set aside.

The judge's smoothing and lasting evidence are spoilt by that fault, so the remainder has its own.
"""

import numpy as np

from oddlink.compiled import Array
from oddlink.series.deviations import SMOOTHING
from oddlink.series.episodes import BRIEF
from oddlink.series.judge import Judge
from oddlink.state.state import State

_BEFORE, _AFTER = 0, 1
_LAST = np.dtype([("row", "i8"), ("slow", "f8", 2)])


class Remainder:
    """It keeps both sides of its last row, which is judged again if yet another series is set aside."""

    def __init__(self, state: State, judge: Judge, name: str) -> None:
        self._judge = judge
        self._last = state.small(name, _LAST, 1)
        self._smoothed = state.small(f"{name} smoothed", np.float32, 2, 2, *judge.errors.shape)

    def goes_on(self, row: int) -> bool:
        return bool(self._last["slow"][0, _AFTER] > 0 and row - self._last["row"][0] <= BRIEF)

    def judged(self, row: int, alone: Array, least: Array, learn: bool) -> tuple[float, Array]:
        """The score, and the smoothed misfits and deviations, from those of the row `alone`.

        Where the rows before had no remainder, the smoothed ones are `least`.
        """
        last = self._last[0]
        side = _BEFORE if row == last["row"] else _AFTER
        slow = (float(last["slow"][side]) or None) if self.goes_on(row) else None
        before = np.where(np.isnan(self._smoothed[side]), least, self._smoothed[side]) if slow else least
        smoothed = before + np.float32(SMOOTHING) * (alone - before) if slow else least
        score, after = self._judge.score_after(smoothed[0], slow)
        if learn:
            self._last[0], self._smoothed[:] = (row, (slow or 0.0, after)), (before, smoothed)
        return score, smoothed
