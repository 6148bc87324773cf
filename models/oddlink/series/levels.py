"""The scaling that rows are scored by: the history's, bar series that have taken a new level.

Such a series is put back on the history's scale. The model then sees it as before, so it spoils nothing that is
expected from it, and its stand-in and its season fit again.
"""

import numpy as np

from oddlink.compiled import Array
from oddlink.series.history import Scaling, least_unit
from oddlink.state.state import State

_SIGMA_PER_MAD = 1.4826
_WILD = 1 / 16
"""The share of a sample at either end that may be another fault's, and counts only as much as the next."""


def tamed(sample: Array) -> Array:
    """The values that are there, with the wildest drawn in."""
    seen = sample[~np.isnan(sample)].astype(np.float64)
    values: Array = np.clip(seen, *np.quantile(seen, [_WILD, 1 - _WILD]))
    return values


class Levels:
    def __init__(self, state: State, trained: Scaling) -> None:
        self.trained = trained
        centre, unit = state.small("series levels", np.float64, 2, len(trained.centre))
        if not unit.any():
            centre[:], unit[:] = trained.centre, trained.unit
        self.scaling = trained._replace(centre=centre, unit=unit)
        """It is changed in place."""

    def adopt(self, series: int, values: Array, usual: Array, ordinary_move: float) -> None:
        """From a sample of values at the new level, and what is usual for them in standard units."""
        centre, unit = self.trained.centre[series], self.trained.unit[series]
        if self.trained.constant[series]:  # it has no scale, unless it has begun to vary
            centre = np.nanmedian(values)
            unit = max(_SIGMA_PER_MAD * np.nanmedian(np.abs(values - centre)), least_unit(centre))
        else:
            course = np.where(np.isnan(values), np.nan, centre + unit * usual.astype(np.float64))
            left, level, before = tamed(values - course).std(), tamed(values).mean(), tamed(course).mean()
            # A shift is the rule. A factor, as when traffic doubles, is believed where a shift leaves too much.
            if left > 1.25 * ordinary_move * unit and level * before > 0:
                factor = level / before
                if ordinary_move * unit / 4 < tamed(values / factor - course).std() < 0.8 * left:
                    centre, unit, course = centre * factor, unit * factor, course * factor
            centre += tamed(values - course).mean()
        self.scaling.centre[series], self.scaling.unit[series] = centre, unit

    def restored(self, chosen: Array) -> Scaling:
        """A copy of the scaling in which these series have the history's."""
        return Scaling(*(np.where(chosen, old, new) for old, new in zip(self.trained, self.scaling, strict=True)))

    def restore(self, chosen: Array) -> None:
        self.scaling.centre[chosen], self.scaling.unit[chosen] = self.trained.centre[chosen], self.trained.unit[chosen]

    @property
    def moved(self) -> Array:
        """How far each level is from the history's, in its units."""
        moved: Array = np.abs(self.trained.standard(self.scaling.centre))
        return moved
