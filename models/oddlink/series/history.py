"""The rows to train on, put on a grid of ticks and on a common scale."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from oddlink.compiled import Array
from oddlink.series.batch import SeriesBatch
from oddlink.series.settings import Grid
from oddlink.state.state import State

MOST_VALUES_READ = 100_000_000
"""Of a table that is put together from single series."""
_CONSTANT_CHANGE = 20.0
"""A series that never moved has no scale: a hundredth of its value is its unit, and no change counts for more units."""
_FARTHEST = 1e6
_ENOUGH_OF_A_SEASON = 2 / 3
"""In made-up sets, series that spanned a quarter of it alerted in a quarter of their rows, and from half on hardly."""
_CHANGING = ("centre", "unit", "manner")
_WELL_BEHAVED = 10.0
"""Of a series' span without its two outermost values at each end, in interquartile ranges. A normal one's is 6."""
_ABSURD = 100.0
"""Spans of the central 99.8%."""

LINKED, NOISY, FLAT = 0.0, 1.0, 2.0
"""A series' manner. One that has turned noisy or flat is set aside: no other is expected from it."""


@dataclass(frozen=True)
class History:
    """A wide table of series."""

    names: list[str]
    values: Array  # (rows, series) float64, NaN for none
    t: Array | None = None  # (rows,) seconds
    grid: Grid | None = None
    """Where the rows come from a scorer, which has one already."""

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: slice | Array) -> "History":
        return History(self.names, self.values[rows], None if self.t is None else self.t[rows], self.grid)

    def batch(self) -> SeriesBatch:
        return SeriesBatch.of(self.names, self.values, self.t)


def strays(t: Array) -> Array:
    """Times that must be wrong: the few at either end that lie further from the rest than those span."""
    first, last = np.sort(t)[[len(t) // 100, -1 - len(t) // 100]] if len(t) else (0, 0)
    found: Array = ((t < 2 * first - last) | (t > 2 * last - first)) & (first < last)
    return found


def grid_of(t: Array, missing: Array) -> Grid:
    """The grid that fits sorted times, of which at least two differ. `missing` is (rows, series).

    Where scrapes at different seconds were joined, no series has every row. The fullest then gives the times.
    """
    own = np.unique(t[~missing[:, missing.sum(axis=0).argmin()]])
    if len(own) > 2 and np.quantile(np.diff(own), 0.1) > 1.1 * np.quantile(np.diff(np.unique(t)), 0.5, method="lower"):
        t = own
    gaps = np.diff(t)
    step = float(np.quantile(gaps[gaps > 0], 0.5, method="lower"))
    if np.median(np.abs(gaps - step)) > step / 100:  # jitter cancels in the mean
        step = float(gaps[np.abs(gaps - step) < step / 2].mean())
    step = float(round(step)) if abs(step - round(step)) < 0.02 * step else float(f"{step:.4g}")
    # Scrapes jitter. Centring the grid on the latest ones keeps rows away from the border between two ticks.
    turns = np.exp(2j * np.pi * ((t[-256:] - t[-1]) / step))
    return Grid(True, float(t[-1] + round(float(np.angle(turns.mean())) / (2 * np.pi), 3) * step), step)


def own_grid(history: History) -> Grid:
    """That of rows in any order. Those without a time are left out."""
    assert history.t is not None
    order = np.argsort(history.t, kind="stable")[: np.count_nonzero(~np.isnan(history.t))]
    return grid_of(history.t[order], np.isnan(history.values)[order])


def ticks_of(t: Array, grid: Grid) -> Array:
    """A time that is NaN has the lowest."""
    ticks: Array = np.fmin(np.fmax(np.floor((t - grid.origin) / grid.step + 0.5), -(2**52)), 2**52).astype(np.int64)
    return ticks


def on_grid(values: Array, ticks: Array, longest_gap: int) -> tuple[Array, Array]:
    """Sorted rows as one row a tick, and those ticks. Later values win; a gap becomes at most so many empty rows."""
    places = np.concatenate([[0], np.cumsum(np.minimum(np.diff(ticks), longest_gap + 1))])
    spread = np.full((places[-1] + 1, values.shape[1]), np.nan)
    spread[places] = values
    for row in np.flatnonzero(np.isin(places, places[1:][np.diff(places) == 0])):
        np.copyto(spread[places[row]], values[row], where=~np.isnan(values[row]))
    following = np.searchsorted(places, np.arange(len(spread)))
    return spread, ticks[following] - (places[following] - np.arange(len(spread)))


def young_series(values: Array, ticks: Array, period: float) -> Array:
    """Those whose values span so little of the season that its other hours would alert."""
    seen = ~np.isnan(values)
    young: Array = ticks[-1 - seen[::-1].argmax(axis=0)] - ticks[seen.argmax(axis=0)] < _ENOUGH_OF_A_SEASON * period
    return young


def glitches(values: Array) -> Array:
    """Values so far out that they would set their series' scale, and blind the model to it.

    A series that spikes by nature keeps its spikes, which are its scale, unless they are absurd.
    """
    found = np.zeros(values.shape, bool)
    for series, column in enumerate(values.T):
        seen = np.sort(column[~np.isnan(column)])
        behaved = seen[-3] - seen[2] <= _WELL_BEHAVED * (seen[3 * len(seen) // 4] - seen[len(seen) // 4])
        cut, spans = (2, 1.0) if behaved else (max(2, len(seen) // 1000), _ABSURD)
        low, high = seen[cut], seen[-1 - cut]
        if high > low:
            found[:, series] = (column < low - spans * (high - low)) | (column > high + spans * (high - low))
    return found


def least_unit(level: float) -> float:
    """Of a series that stays at this level."""
    return max(abs(level) / 100, 1e-100)


class Scaling(NamedTuple):
    """For each series. `farthest` and `stride` are in standard units."""

    centre: Array
    unit: Array
    farthest: Array
    stride: Array  # the usual change from one row to the next
    lowest: Array  # 0, or minus infinity for a series that has been negative
    manner: Array

    @classmethod
    def fit(cls, values: Array) -> Self:
        """Each series has at least two values."""
        fitted = np.empty((len(cls._fields), values.shape[1]))
        for series, column in enumerate(values.T):
            seen = column[~np.isnan(column)]
            centre, unit, lowest = seen.mean(), seen.std(), 0.0 if seen.min() >= 0 else -np.inf
            if unit <= max(1e-12 * abs(centre), 1e-100):
                fitted[:, series] = seen[0], least_unit(centre), _CONSTANT_CHANGE, 0.0, lowest, LINKED
            else:
                fitted[:, series] = centre, unit, _FARTHEST, np.diff(seen).std() / unit, lowest, LINKED
        return cls(*fitted)

    @property
    def constant(self) -> Array:
        constant: Array = self.farthest == _CONSTANT_CHANGE
        return constant

    @property
    def aside(self) -> Array:
        aside: Array = self.manner != LINKED
        return aside

    @property
    def bands(self) -> Array:
        """How far from its level a flat series is still flat, in standard units. Infinite for any other."""
        bands: Array = np.where(self.manner == FLAT, self.stride / 2, np.inf)
        return bands

    @property
    def zeros(self) -> Array:
        """Where 0 lies, in standard units. Minus infinity for a series that has been negative."""
        zeros: Array = self.lowest - self.centre / self.unit
        return zeros

    def usual(self, by_season: Array) -> Array:
        """A flat series has no season."""
        usual: Array = np.where(self.manner == FLAT, np.float32(0), by_season)
        return usual

    def standard(self, values: Array) -> Array:
        standard: Array = np.clip((values - self.centre) / self.unit, -self.farthest, self.farthest).astype(np.float32)
        return standard

    def shown(self, expected: Array, observed: Array) -> Array:
        """Expected values in the series' own units. None is negative where the series never is."""
        lowest = np.where((observed < 0) | (self.centre < 0), -np.inf, self.lowest)
        shown: Array = np.maximum(self.centre + expected * self.unit, lowest)
        return shown

    def mixed(self, chosen: Array, other: "Scaling") -> "Scaling":
        """A copy in which these series have the other's."""
        return Scaling(*(np.where(chosen, theirs, ours) for theirs, ours in zip(other, self, strict=True)))

    def take(self, chosen: Array, other: "Scaling") -> None:
        """The other's centre, unit and manner for these series, in place."""
        for name in _CHANGING:
            getattr(self, name)[chosen] = getattr(other, name)[chosen]

    def stretched(self, factor: Array, pivot: Array) -> "Scaling":
        """A copy for series whose distances from the pivot, in standard units, are multiplied."""
        return self._replace(centre=self.centre + (1 - factor) * pivot * self.unit, unit=factor * self.unit)

    def differs(self, other: "Scaling") -> Array:
        differs: Array = (self.centre != other.centre) | (self.unit != other.unit) | (self.manner != other.manner)
        return differs

    def held_in(self, state: State, name: str) -> "Scaling":
        """A copy whose centre, unit and manner are a part of the state. They start as these."""
        held = self._replace(**dict(zip(_CHANGING, state.small(name, np.float64, 3, len(self.unit)), strict=True)))
        held.take(held.unit == 0, self)
        return held
