"""Each series' usual course through the season, and through its weekend's days where those differ."""

from collections.abc import Callable

import numpy as np
from scipy import ndimage

from oddlink.compiled import Array
from oddlink.series.detector import Weights
from oddlink.series.deviations import FLOOR
from oddlink.series.folds import FOLDS, splits
from oddlink.series.phase import bins_of, phases_of, running_phases, sketch_of
from oddlink.series.settings import SeriesSettings
from oddlink.series.usual import NO_WEEKEND, weekend_days
from oddlink.series.weekends import weekend_starts

_POOLED = 24
"""Values behind each point of a profile, where the season is long enough to pool neighbouring phases."""
_MOSTLY = 0.75
"""The share of a weekend that the history must hold twice, for it to be sure."""
_SHARP = 2.0
"""Times the spread of the values at a phase. Smoothing moves no other point so far."""
_RUNS_A_SEASON = 12
"""A job that runs so often is learned again as bursts if it moves. A rarer one would then alert until a refit."""


def fit_profiles(standard: Array, ticks: Array, settings: SeriesSettings) -> tuple[Weights, Array]:
    """The (bins, series) profiles, and for each value what is usual by the rows outside its fold.

    A profile is the median at each phase, smoothed where it is not sharp. With no season there is one bin.
    """
    period, starts = settings.period, weekend_starts(standard, ticks, settings)
    phases, bins = phases_of(ticks, period), bins_of(period)
    days = weekend_days(starts, running_phases(ticks, settings), bins)
    working = np.where(days < 2, np.nan, standard)
    medians, spreads = _medians(working, phases, bins)
    # Rows without times cannot be placed in the season to the very row.
    sharp = _sharp_points(medians, spreads, len(standard)) & settings.grid.timed

    def profile_of(by_phase: Array) -> Array:
        """It is smoothed as widely in every fold, or a spike would spread past its sharp points."""
        return np.where(sharp, by_phase, _smoothed(by_phase, len(standard)))

    usual = np.empty_like(standard)
    for fold, taught in splits(len(standard)):
        usual[fold] = profile_of(_medians(working[taught], phases[taught], bins)[0])[phases[fold]]
    profile = profile_of(medians)
    weights = {"profile": profile, **sketch_of(profile)}
    if (rows := np.flatnonzero((days < 2).any(axis=1))).size:
        weekend = _Weekend(standard[rows], phases[rows], days[rows], medians, profile_of)
        weights |= {"weekend": weekend.profiles(np.False_), "weekend_starts": starts}
        weights["weekend_once"] = (np.mean(weekend.twice, axis=(0, 1)) < _MOSTLY) & (starts != NO_WEEKEND)
        usual[rows] = weekend.held_out((ticks[rows, None] + 0.5 - starts * period / bins) // period, usual[rows])
    return weights, usual


class _Weekend:
    """Its two days each have a profile where the history holds them twice. Elsewhere they share one."""

    def __init__(
        self, standard: Array, phases: Array, days: Array, weekday: Array, profile_of: Callable[[Array], Array]
    ) -> None:
        self._standard, self._phases, self._days = standard, phases, days
        self._weekday, self._profile_of = weekday, profile_of
        self._sampled = np.diff(phases, prepend=-1)[:, None] != 0
        """One row of each bin and day, so that two values are two days'."""
        self.twice = [~np.isnan(self._medians(days == day)[1]) for day in range(2)]

    def _medians(self, chosen: Array, umpire: Array | None = None) -> tuple[Array, Array]:
        values = np.where(chosen & self._sampled, self._standard, np.nan)
        return _medians(values, self._phases, len(self._weekday), umpire)

    def profiles(self, held: Array | np.bool_) -> Array:
        """(2, bins, series), without the values that are held out."""
        shared = self._medians((self._days < 2) & ~held, self._weekday)[0]
        own = [self._medians((self._days == day) & ~held, shared)[0] for day in range(2)]
        return np.array([self._profile_of(each) for each in np.where(self.twice, own, shared)])

    def held_out(self, dates: Array, usual: Array) -> Array:
        """Whole days are held out in turn, since one third of the rows may hold the only weekend."""
        for fold in range(FOLDS):
            held = dates % FOLDS == fold
            for day, profile in enumerate(self.profiles(held)):
                usual = np.where(held & (self._days == day), profile[self._phases], usual)
        return usual


def _sharp_points(medians: Array, spreads: Array, rows: int) -> Array:
    """(bins, series): the spikes and edges of frequent jobs, which every cycle has in the same rows."""
    chance = np.maximum(spreads, _smoothed(np.nan_to_num(spreads), rows, wider=5))
    sharp = np.abs(medians - _smoothed(medians, rows)) > _SHARP * chance + FLOOR
    frequent: Array = sharp & np.all([part.any(axis=0) for part in np.array_split(sharp, _RUNS_A_SEASON)], axis=0)
    return frequent


def _medians(standard: Array, phases: Array, bins: int, umpire: Array | None = None) -> tuple[Array, Array]:
    """And the spreads of the values about them: NaN where there are not two.

    Between only two values the `umpire` decides, or half of a past incident would be expected ever after.
    """
    order = np.argsort(phases, kind="stable")
    medians, spreads = np.full((2, bins, standard.shape[1]), np.nan, np.float32)
    columns = np.arange(standard.shape[1])
    for phase, rows in enumerate(np.split(order, np.searchsorted(phases[order], np.arange(1, bins)))):
        if len(rows):
            ranked = np.sort(standard[rows], axis=0)  # NaN sorts last
            counts = np.count_nonzero(~np.isnan(ranked), axis=0)
            medians[phase] = (ranked[(counts - 1) // 2, columns] + ranked[counts // 2, columns]) / 2
            inner = ranked[counts - 1 - counts // 5, columns] - ranked[counts // 5, columns]
            spreads[phase] = np.where(counts > 1, inner, np.nan)
            if umpire is not None and len(rows) > 1:
                np.copyto(medians[phase], np.clip(umpire[phase], ranked[0], ranked[1]), where=counts == 2)
    for series in np.flatnonzero(np.isnan(medians).any(axis=0)):
        known = np.flatnonzero(~np.isnan(medians[:, series]))
        medians[:, series] = np.interp(np.arange(bins), known, medians[known, series], period=bins) if len(known) else 0
    return medians, spreads


def _smoothed(by_phase: Array, rows: int, wider: int = 1) -> Array:
    bins = len(by_phase)
    width = min(max(bins // 288, _POOLED * bins // rows), bins // 48) | 1
    smoothed: Array = ndimage.uniform_filter1d(by_phase, wider * width, axis=0, mode="wrap")
    return smoothed
