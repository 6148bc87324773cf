"""The scaling that rows are scored by: the history's, bar series that have taken a new level.

Such a series is put back on the history's scale. The model then sees it as before, so it spoils nothing that is
expected from it, and its stand-in and its season fit again.
"""

import numpy as np

from oddlink.compiled import Array
from oddlink.series.deviations import FLOOR
from oddlink.series.hindsight import Stretch
from oddlink.series.history import FLAT, LINKED, NOISY, Scaling, least_unit
from oddlink.series.swings import swings_of
from oddlink.state.state import State

_WILD = 1 / 16
"""The share of a sample at either end that counts only as much as the next."""
_NOISIEST = 4.0
"""Units. A series that has turned noisier gets a larger unit, or its noise would reach the cap that faults reach."""
_FINEST = 1e-9
"""Of a level: a smaller unit would measure rounding."""
_BUSY = 0.2
"""The share of a sample that must usually lie away from 0, for a factor to be measured there alone."""
_BETTER = 0.8
"""Of what a plainer account of a change leaves unexplained."""
_FLAT, _NOISY = 1 / 8, 2.0
"""Of the history's change from one row to the next."""


def _blocks(sample: Array) -> list[Array]:
    """What most of these agree on is not another fault's."""
    return np.array_split(sample, min(5, max(1, len(sample) // 8)))


def _range(sample: Array) -> Array:
    """Without the wildest. `np.quantile` takes ten times as long, and thousands of series may change in one row."""
    last = len(sample) - 1
    ends: Array = np.interp([_WILD * last, (1 - _WILD) * last], np.arange(last + 1), np.sort(sample))
    return ends


def _stride(values: Array) -> float:
    return float(np.median([each.std() for each in _blocks(np.diff(values))]))


def tamed(sample: Array) -> Array:
    """Of values in order of time, those that are there: less bursts, and with the wildest drawn in."""
    seen = sample[~np.isnan(sample)].astype(np.float64)
    ranges = np.array([_range(each) for each in _blocks(seen)])
    low, high = middle = np.sort(ranges, axis=0)[(len(ranges) - 1) // 2]
    margin = 2 * (high - low) + 4 * np.median(np.abs(ranges - middle))  # the second leaves room for a trend
    seen = seen[(seen >= low - margin) & (seen <= high + margin)]
    values: Array = np.clip(seen, *_range(seen))
    return values


class Levels:
    def __init__(self, state: State, trained: Scaling) -> None:
        self.history = trained
        self.trained = trained.held_in(state, "series grown levels")
        """The history's, as far as each series has grown since."""
        self.scaling = trained.held_in(state, "series levels")
        """It is changed in place."""

    def adopt(self, series: int, values: Array, usual: Array, ordinary_move: float) -> None:
        """From its latest values, and in standard units what is usual for them and its ordinary move."""
        centre, unit = self.trained.centre[series], self.trained.unit[series]
        if self.trained.constant[series]:  # it has no scale, unless it has begun to vary
            values = tamed(values)
            centre = np.median(values)
            unit = max(values.std(), least_unit(centre))
        else:
            factor, usual = self.factor(series, values, usual, ordinary_move), usual.astype(np.float64)
            factor = _closer(factor, (values - centre) / unit, usual)
            unit = max(factor * unit, tamed(values - factor * unit * usual).std() / _NOISIEST)
            centre = tamed(values - unit * usual).mean()
        self.scaling.centre[series], self.scaling.unit[series] = centre, max(unit, _FINEST * abs(centre))
        self.scaling.manner[series] = LINKED

    def factor(self, series: int, values: Array, usual: Array, ordinary_move: float) -> float:
        """By which a series that is not constant seems multiplied since the history. 1 where it does not."""
        centre, unit, seen = self.trained.centre[series], self.trained.unit[series], ~np.isnan(values)
        course = centre + unit * usual[seen].astype(np.float64)
        return _factor(values[seen], course, unit * self.trained.stride[series], unit * ordinary_move)

    def set_aside_noisy(self, suspects: Array, stretch: Stretch) -> None:
        for series in np.flatnonzero(suspects).tolist():
            values = stretch.values[~np.isnan(stretch.values[:, series]), series]
            if _stride(values) / self.scaling.unit[series] >= _NOISY * (self.trained.stride[series] + FLOOR):
                self.scaling.manner[series] = NOISY

    def set_aside_flat(self, suspects: Array, stretch: Stretch) -> None:
        """Not one that is as flat as usual, such as a count that is 0 all night."""
        for series in np.flatnonzero(suspects).tolist():
            values = tamed(stretch.values[:, series])
            centre, unit = self.trained.centre[series], self.trained.unit[series]
            level, course = np.median(values), centre + unit * stretch.usual[:, series].astype(np.float64)
            if values.std() < _FLAT * self.trained.stride[series] * unit < np.abs(course - level).mean():
                self.scaling.unit[series] = max(unit, _FINEST * abs(level))
                self.scaling.centre[series], self.scaling.manner[series] = level, FLAT

    @property
    def rescaled(self) -> Array:
        return self.scaling.differs(self.trained)

    @property
    def moved(self) -> Array:
        """How far each level is from the history's, in its units. Infinite for a series that is set aside."""
        moved: Array = np.where(self.scaling.aside, np.inf, np.abs(self.history.standard(self.scaling.centre)))
        return moved


def _closer(factor: float, standard: Array, usual: Array) -> float:
    """This factor, or that of the swing: a load that doubles neither shifts nor multiplies a latency with a base."""
    swing = float(swings_of(standard[:, None], usual[:, None])[0])
    if not swing > _FLAT:
        return factor
    by_swing, by_factor = (tamed(standard - each * usual).std() for each in (swing, factor))
    return swing if by_swing < _BETTER * by_factor else factor


def _factor(values: Array, course: Array, stride: float, ordinary_move: float) -> float:
    """The ratio of the levels where the series seems multiplied, and 1 where it seems shifted. All in its own units."""
    if (busy := np.abs(course) > ordinary_move / 4).sum() > max(2, _BUSY * len(course)):
        values, course = values[busy], course[busy]
    if (before := abs(np.median(course))) <= ordinary_move / 4:
        return 1.0
    upper = np.abs(course) >= before  # where noise matters least
    if (factor := float(np.median(values[upper] / course[upper]))) < _FINEST:
        return 1.0
    by_shift, by_factor = (tamed(values - each * course).std() for each in (1.0, factor))
    better = _BETTER if by_shift > 1.25 * ordinary_move else 1 / 3  # a quiet weekend leaves little even to a shift
    if min(ordinary_move, stride) / 4 < by_factor / factor < better * by_shift:
        return factor
    # A series that has shrunk leaves little either way. Its moves from row to row tell.
    grown = np.log(max(_stride(values) / stride, _FINEST)) if stride else 0.0
    return factor if abs(np.log(factor) - grown) < min(0.4, abs(grown) / 2) else 1.0
