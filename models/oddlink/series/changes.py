"""Learning a change that has lasted, from the rows that the set keeps.

Rolling statistics clip each error, so that a fault teaches them little. By themselves they would need many windows to
absorb a large step or a much noisier series, which would meanwhile alert, and be blamed for every other fault.
"""

import numpy as np

from oddlink.compiled import Array
from oddlink.series.deviations import FLOOR, restart, variance_of
from oddlink.series.graphs import Graph
from oddlink.series.growth import Growth
from oddlink.series.hindsight import FITS, OFF, Hindsight, Stretch, mean, squares
from oddlink.series.judge import Judge
from oddlink.series.levels import Levels, tamed
from oddlink.series.muted_faults import MutedFaults
from oddlink.series.returns import RETURN_ROWS, Returns
from oddlink.series.settings import SeriesSettings
from oddlink.state.state import State

_MULTIPLIED = 1.2


class Changes:
    """Its decisions fall between passes, at rows that `room` fixes whatever the batches are."""

    def __init__(
        self,
        state: State,
        settings: SeriesSettings,
        graph: Graph,
        judge: Judge,
        levels: Levels,
        hindsight: Hindsight,
        muted_faults: MutedFaults,
    ) -> None:
        self._muted_faults = muted_faults
        self._errors, self._runs, self._levels, self._hindsight = judge.errors, judge.runs["rows"], levels, hindsight
        self._lasting, self._period = settings.lasting_rows, round(settings.period)
        self._returns = Returns(state, judge, levels, hindsight, self._lasting)
        self._growth = Growth(state, settings, graph, self._errors, levels, hindsight)

    def begin(self) -> None:
        """Once the set holds its history."""
        self._growth.begin()

    def room(self, rows: int) -> int:
        """How many rows the next pass may have, once the set has taken so many."""
        room = self._growth.room(rows, self._lasting - int(self._runs.max()))
        return min(room, RETURN_ROWS - rows % RETURN_ROWS) if self._returns.possible(rows) else room

    def review(self, rows: int, frozen: bool) -> None:
        """A frozen set learns nothing new, but its series still return."""
        if self._runs.max() >= self._lasting:
            self._learn(self._runs >= self._lasting, self._hindsight.latest(self._lasting), rows)
        elif rows % RETURN_ROWS == 0 and self._returns.possible(rows):
            self._returns.review(rows)
            if not frozen and rows // RETURN_ROWS % max(1, self._lasting // RETURN_ROWS) == 0:
                stretch = self._hindsight.latest(max(self._lasting, self._period))  # less would look too calm
                if (loose := self._loose(stretch)).any():
                    self._learn(loose, stretch, rows)
        if not frozen and (stepped := self._growth.review(rows)) is not None:
            self._returns.changed[stepped] = True
            self._muted_faults.learned(stepped, rows)

    def _learn(self, due: Array, stretch: Stretch, rows: int) -> None:
        """These series start afresh, and so does any other that has erred all the while: a neighbor, as a rule."""
        levels, hindsight = self._levels, self._hindsight
        off_course = hindsight.off_course(stretch, levels.scaling)
        as_before = self._as_before(stretch, off_course)
        along = due | (self._runs >= 0.9 * self._lasting)
        # One that has moved since, in a change of its own, is left to last by itself. One that has returned stays so.
        free = along | (4 * self._runs < self._lasting) | (mean(off_course[len(off_course) // 2 :]) < OFF)
        free &= stretch.known & (due | (self._returns.open_until <= rows))
        moved = along & ((mean(off_course) >= OFF) | levels.rescaled | levels.trained.constant)
        moved |= _least_half(off_course) >= OFF
        # At the weekend, or beside a steep day, a factor can leave a series within its ordinary moves.
        for series in np.flatnonzero(free & along & (as_before | ~moved) & ~levels.trained.constant).tolist():
            factor = levels.factor(
                series, stretch.values[:, series], stretch.usual[:, series], hindsight.ordinary_move[series]
            )
            if not 1 / _MULTIPLIED < factor < _MULTIPLIED:
                moved[series], as_before[series] = True, False
        for series in np.flatnonzero(free & moved & ~as_before).tolist():
            levels.adopt(series, stretch.values[:, series], stretch.usual[:, series], hindsight.ordinary_move[series])
        levels.scaling.take(free & moved & as_before, levels.trained)

        errors, doubt, courses = hindsight.misses(stretch, levels.scaling)
        # The noisy first, for they make others err too. One that was flat all the while is no change of its own.
        for set_aside, allowed in ((levels.set_aside_noisy, free), (levels.set_aside_flat, stretch.known)):
            unsteady = mean(squares(errors - mean(errors), self._errors["trained_variance"] + FLOOR**2 + doubt**2))
            suspects = allowed & ~levels.scaling.aside & (unsteady >= FITS).any(axis=0)
            set_aside(suspects, stretch)
            if (aside := suspects & levels.scaling.aside).any():
                free, moved = free | aside, moved | aside
                errors, doubt, courses = hindsight.misses(stretch, levels.scaling)
        # The floor is mostly left out: many neighbors that each err a little more add up to an alert.
        misfits = squares(errors - self._errors["centre"], variance_of(self._errors) - 0.75 * FLOOR**2 + doubt**2)
        afresh = free & (along | moved | (_least_half(misfits) >= FITS).any(axis=0))
        for series in np.flatnonzero(afresh).tolist():
            course = tamed(courses[:, series]).mean()
            for view, sample in enumerate(map(tamed, errors[:, :, series].T)):
                explained = np.median(doubt[:, view, series]) ** 2
                restart(self._errors[view, series], sample.mean(), sample.var() - explained, course)
        self._returns.changed[afresh], self._returns.open_until[afresh], self._runs[afresh] = True, 0, 0
        self._runs[due & ~stretch.known] //= 2
        self._muted_faults.learned(afresh & (along | moved), rows)

    def _as_before(self, stretch: Stretch, off_course: Array) -> Array:
        """Those on the history's course, unless they keep closer to their present one."""
        before = mean(self._hindsight.off_course(stretch, self._levels.trained))
        as_before: Array = (before < FITS) & (before <= mean(off_course))
        return as_before

    def _loose(self, stretch: Stretch) -> Array:
        """The series that err far less than they learned to, or that are on the history's course though rescaled."""
        variance = variance_of(self._errors)
        widened = self._returns.changed & (variance > OFF * (self._errors["trained_variance"] + FLOOR**2))
        if widened.any():
            errors = self._hindsight.misses(stretch, self._levels.scaling)[0]
            widened &= mean(squares(errors - mean(errors), variance)) < 1 / (2 * OFF)
        as_before = self._as_before(stretch, self._hindsight.off_course(stretch, self._levels.scaling))
        loose: Array = stretch.known & (widened.any(axis=0) | (self._levels.rescaled & as_before))
        return loose


def _least_half(sample: Array) -> Array:
    least: Array = np.minimum(*map(mean, np.array_split(sample, 2)))
    return least
