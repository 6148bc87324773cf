"""Where in the season a row is.

Its tick says so, until a clock is set wrong, rows without times go missing, or the period proves a little off. So the
rows are also matched against the profile at every shift, and a shift that fits far better takes over.
"""

import numpy as np

from oddlink.compiled import Array, Record, kernel
from oddlink.series.clocks import Clocks
from oddlink.series.detector import Weights
from oddlink.series.settings import SeriesSettings
from oddlink.series.usual import Profiles, weekend_days
from oddlink.state.state import State

_MOST_BINS = 2016
"""A week of five-minute rows."""
_DIRECTIONS = 4
_CLIP = 3.0
_FEWEST_ROWS = 48
"""Behind a lasting change of shift."""
_FAR_BETTER = 4.0
_USUAL = 2.0
"""A shift fits if its misfit is within this many times that of the history."""

_LOCK = np.dtype(
    [("shift", "i8"), ("rows", "i8"), ("usual_misfit", "f8"), ("on_trial", "i8")],
    align=True,
)


def bins_of(period: float) -> int:
    return min(max(round(period), 1), _MOST_BINS)


def phases_of(ticks: Array, period: float) -> Array:
    if not period:
        return np.zeros(len(ticks), np.int64)
    bins = bins_of(period)
    phases: Array = np.minimum(((ticks + 0.5) % period * (bins / period)).astype(np.int64), bins - 1)
    return phases


def cycles_of(settings: SeriesSettings) -> int:
    """Phases run on through so many seasons before they begin again: a week, where the season is a day."""
    return 7 if settings.days == 1 else 1


def running_phases(ticks: Array, settings: SeriesSettings) -> Array:
    cycles = (ticks + 0.5) // (settings.period or 1) % cycles_of(settings)
    phases: Array = cycles.astype(np.int64) * bins_of(settings.period) + phases_of(ticks, settings.period)
    return phases


def sketch_of(profile: Array) -> dict[str, Array]:
    """The profile in its few main directions, which is enough to match rows against."""
    clipped = np.clip(profile, -_CLIP, _CLIP)
    directions = np.linalg.svd(clipped - clipped.mean(axis=0), full_matrices=False)[2][:_DIRECTIONS]
    return {"directions": np.ascontiguousarray(directions), "course": np.ascontiguousarray(directions @ clipped.T)}


class Season:
    """Gives the running phase of each series in each row."""

    def __init__(self, state: State, weights: Weights, settings: SeriesSettings) -> None:
        self._settings, self._period = settings, settings.period
        self.profiles = Profiles.among(weights)
        self._clocks = Clocks(state, self.profiles, settings)
        self._profile, self._directions, self._course = weights["profile"], weights["directions"], weights["course"]
        self._weekends = "weekend" in weights
        self._lock = state.small("series phase", _LOCK, 1)
        self._misfit = state.small("series misfit", np.float64, len(self._profile))

    def settle(self, standard: Array, ticks: Array, usual: Array, on_trial: bool) -> None:
        """Take in the history, whose clocks may have changed. On trial, the next rows need not begin where it ended."""
        self._clocks.follow(ticks, running_phases(ticks, self._settings), standard, np.zeros(len(ticks), bool))
        apart = np.nan_to_num(np.clip(standard, -_CLIP, _CLIP) - np.clip(usual, -_CLIP, _CLIP))
        self._lock["usual_misfit"] = ((apart @ self._directions.T) ** 2).sum(axis=1).mean()
        self._lock["on_trial"] = on_trial

    def phases(self, standard: Array, ticks: Array, learn: bool) -> Array:
        if not (self._period and learn):
            return self.at(ticks)
        unshifted = running_phases(ticks, self._settings)
        phases, block = unshifted % len(self._profile), max(_FEWEST_ROWS, round(self._period))
        moved, working = np.empty(len(phases), np.bool_), self._on_weekdays(standard, unshifted)
        _follow(
            self._lock, self._misfit, self._profile, self._directions, self._course, working, phases, block,
            np.empty(len(self._course)), moved,
        )  # fmt: skip
        return self._clocks.follow(ticks, self._running(unshifted, phases), standard, moved)

    def at(self, ticks: Array) -> Array:
        """By the present shift."""
        unshifted = running_phases(ticks, self._settings)
        return self._clocks.at(self._running(unshifted, unshifted + self._lock["shift"][0]))

    def _on_weekdays(self, standard: Array, unshifted: Array) -> Array:
        """A weekend's values say nothing of where the other days' profile lies."""
        if not self._weekends:
            return standard
        return np.where(weekend_days(self.profiles.weekend_starts, unshifted, len(self._profile)) < 2, np.nan, standard)

    def _running(self, unshifted: Array, phases: Array) -> Array:
        """The running phases that are nearest to the rows' unshifted ones."""
        bins = len(self._profile)
        running: Array = unshifted + (phases - unshifted + bins // 2) % bins - bins // 2
        return running


@kernel
def _follow(
    locks: Array,
    misfit: Array,
    profile: Array,
    directions: Array,
    course: Array,
    standard: Array,
    phases: Array,
    block: int,
    point: Array,
    moved: Array,
) -> None:
    """Replaces each of `phases` by the shifted one, and marks the rows at which the shift has `moved`."""
    lock, bins = locks[0], len(profile)
    for row in range(len(phases)):
        phase, before = phases[row], lock.shift
        _project(standard[row], profile[(phase + lock.shift) % bins], directions, point)
        for direction in range(len(point)):
            for shift in range(bins - phase):
                misfit[shift] += (point[direction] - course[direction, phase + shift]) ** 2
            for shift in range(bins - phase, bins):
                misfit[shift] += (point[direction] - course[direction, phase + shift - bins]) ** 2
        lock.rows += 1
        if lock.on_trial:
            lock.shift = _better_shift(lock, misfit, 0)
        phases[row] = (phase + lock.shift) % bins
        if lock.rows >= block:
            best = _better_shift(lock, misfit, lock.shift)
            if misfit[best] <= _USUAL * lock.usual_misfit * lock.rows:
                lock.shift = best
            lock.rows = lock.on_trial = 0
            for shift in range(bins):
                misfit[shift] = 0.0
        moved[row] = lock.shift != before


@kernel
def _project(values: Array, usual: Array, directions: Array, point: Array) -> None:
    for direction in range(len(point)):
        total = 0.0
        for series in range(len(values)):
            value = usual[series] if np.isnan(values[series]) else values[series]
            total += directions[direction, series] * min(max(value, -_CLIP), _CLIP)
        point[direction] = total


@kernel
def _better_shift(lock: Record, misfit: Array, present: int) -> int:
    if misfit[present] <= _FAR_BETTER * lock.usual_misfit * lock.rows:
        return present
    best = present
    for shift in range(len(misfit)):
        if misfit[shift] < misfit[best]:
            best = shift
    return best if _FAR_BETTER * misfit[best] < misfit[present] else present
