"""The level of each series that was constant in the history.

Such a series has no scale, so all its larger changes look alike. Error statistics would take long to absorb a step, and
would then be blind to the next. Instead, a new level that has held becomes the centre of the series' scaling.
"""

import numpy as np

from oddlink.compiled import Array, kernel
from oddlink.series.history import Scaling, least_unit
from oddlink.state.state import State

_AWAY = 2.0
"""Units from its level at which a series has left it. Error statistics absorb less than that, without an alert."""
_SIGMA_PER_MAD = 1.4826


class Levels:
    def __init__(self, state: State, trained: Scaling, lasting_rows: int) -> None:
        self._trained, self._lasting_rows = trained, lasting_rows
        self._constant = np.flatnonzero(trained.constant)
        self._runs = state.small("series runs", np.int64, len(trained.centre))
        """Each row away from the level adds one, and each at it takes one off."""
        centre, unit = state.small("series levels", np.float64, 2, len(trained.centre))
        if not unit.any():
            centre[:], unit[:] = trained.centre, trained.unit
        self.scaling = trained._replace(centre=centre, unit=unit)
        """The one to score by. `adopt` changes it in place."""

    def follow(self, values: Array) -> int:
        """Count rows up to and with the first by which a new level has held. Returns how many those are."""
        return _follow(self._runs, self._constant, self.scaling.centre, self.scaling.unit, values, self._lasting_rows)

    @property
    def held(self) -> list[int]:
        """The series whose new level is due to be adopted."""
        series: list[int] = np.flatnonzero(self._runs >= self._lasting_rows).tolist()
        return series

    def adopt(self, series: int, latest: Array) -> None:
        """From its latest values, which end with one that is there. If it has begun to vary, they give it a scale."""
        level = float(np.nanmedian(latest))
        spread = _SIGMA_PER_MAD * float(np.nanmedian(np.abs(latest - level)))
        self.scaling.centre[series], self.scaling.unit[series] = level, max(spread, least_unit(level))
        self._runs[series] = 0

    @property
    def moved(self) -> Array:
        """How far each level is from the history's, in its units."""
        moved: Array = np.abs(self._trained.standard(self.scaling.centre))
        return moved


@kernel
def _follow(runs: Array, constant: Array, centre: Array, unit: Array, values: Array, lasting_rows: int) -> int:
    for row in range(len(values)):
        held = False
        for series in constant:
            if not np.isnan(values[row, series]):
                away = abs(values[row, series] - centre[series]) > _AWAY * unit[series]
                runs[series] = runs[series] + 1 if away else max(runs[series] - 1, 0)
                held |= runs[series] >= lasting_rows
        if held:
            return row + 1
    return len(values)
