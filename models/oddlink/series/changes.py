"""Learning a change that has lasted, and the return from it, from the rows that the set keeps.

Rolling statistics clip each error, so that a fault teaches them little. By themselves they would need many windows to
absorb a large step or a much noisier series, which would meanwhile alert, and be blamed for every other fault.
"""

from collections.abc import Callable, Iterator

import numpy as np

from oddlink.compiled import Array
from oddlink.series.deviations import CLIP, FLOOR, Rows, restart, variance_of
from oddlink.series.history import Scaling
from oddlink.series.inputs import USUAL, rows_at_once
from oddlink.series.judge import Judge
from oddlink.series.levels import Levels, tamed
from oddlink.series.memory import Memory
from oddlink.series.settings import SeriesSettings
from oddlink.state.state import State

_SAMPLED_ROWS = 192
_FEWEST_VALUES = 5
_RETURN_ROWS = 48
"""A series that errs by its new statistics has returned once so many rows fit the history's. It is asked that often."""
_FITS, _OFF = 2.0, 4.0
"""Mean squares, in units of what is ordinary: under the first a series is as it was; past the second it is not."""


class Changes:
    """Its decisions fall between passes, at rows that `room` fixes whatever the batches are."""

    def __init__(
        self,
        state: State,
        settings: SeriesSettings,
        judge: Judge,
        levels: Levels,
        memory: Memory,
        usual: Callable[[Array], Array],
        expect: Callable[[Array, Array], Rows],
    ) -> None:
        """`usual` takes ticks. `expect` takes windows in standard units, and what is usual for them."""
        self._settings, self._levels, self._memory, self._usual, self._expect = settings, levels, memory, usual, expect
        self._errors, self._runs, self._lasting = judge.errors, judge.runs["rows"], settings.lasting_rows
        self._learned = state.small("series changed", np.bool_, len(settings.names))
        """Whose level or statistics are a change's, and not the history's."""

    def room(self, rows: int) -> int:
        """How many rows the next pass may have, once the set has taken so many."""
        room = self._lasting - int(self._runs.max())
        return min(room, _RETURN_ROWS - rows % _RETURN_ROWS) if self._learned.any() else room

    def review(self, rows: int) -> None:
        if self._runs.max() >= self._lasting:
            self._learn(self._runs >= self._lasting)
        elif rows % _RETURN_ROWS == 0 and self._learned.any():
            if (erring := self._learned & (self._runs >= min(_RETURN_ROWS, self._lasting) / 2)).any():
                self._take_back(erring)
            elif rows // _RETURN_ROWS % max(1, self._lasting // _RETURN_ROWS) == 0 and (loose := self._loose()).any():
                self._learn(loose)

    def _learn(self, due: Array) -> None:
        """These series start afresh, and so does any other that has erred all the while: a neighbor, as a rule."""
        values, usual = self._values(self._lasting)
        known, off_course = _enough(values), self._off_course(values, usual, self._levels.scaling)
        along = due | (self._runs >= 0.9 * self._lasting)
        # One that has moved since, in a change of its own, is left to last by itself.
        free = known & (along | (4 * self._runs < self._lasting) | (_mean(off_course[len(values) // 2 :]) < _OFF))
        as_before = _mean(self._off_course(values, usual, self._levels.trained)) < _FITS
        moved = (along & (_mean(off_course) >= _OFF)) | (_least_half(off_course) >= _OFF)
        for series in np.flatnonzero(free & moved & ~as_before).tolist():
            ordinary_move = self._errors["ordinary_move"][0, series]
            self._levels.adopt(series, values[:, series], usual[:, series], ordinary_move)
        self._levels.restore(free & moved & as_before)

        errors, doubt, courses = self._misses(self._lasting, self._levels.scaling)
        # The floor is mostly left out: many neighbors that each err a little more add up to an alert.
        misfits = _squares(errors - self._errors["centre"], variance_of(self._errors) - 0.75 * FLOOR**2 + doubt**2)
        for series in np.flatnonzero(free & (along | moved | (_least_half(misfits) >= _FITS).any(axis=0))).tolist():
            course = tamed(courses[:, series]).mean()
            for statistics, sample in zip(self._errors[:, series], map(tamed, errors[:, :, series].T), strict=True):
                restart(statistics, sample.mean(), sample.var(), course)
            self._learned[series], self._runs[series] = True, 0
        self._runs[due] //= 2  # any that are left have too few values in the sample

    def _loose(self) -> Array:
        """The series whose errors have become far smaller than those that they learned."""
        variance = variance_of(self._errors)
        widened = self._learned & (variance > _OFF * (self._errors["trained_variance"] + FLOOR**2))
        if widened.any():
            errors = self._misses(self._lasting, self._levels.scaling)[0]
            widened &= _enough(errors) & (_mean(_squares(errors - _mean(errors), variance)) < 1 / (2 * _OFF))
        loose: Array = widened.any(axis=0)
        return loose

    def _take_back(self, erring: Array) -> None:
        """If one of these series is as in the history again, it returns to it, with every other that is."""
        values, usual = self._values(_RETURN_ROWS)
        back = self._learned & _enough(values)
        back &= _mean(self._off_course(values, usual, self._levels.trained)) < _OFF
        if not (back & erring).any():
            return
        errors, doubt, _ = self._misses(_RETURN_ROWS, self._levels.restored(back))
        variance = self._errors["trained_variance"] + FLOOR**2 + doubt**2
        back &= (_mean(_squares(errors - self._errors["trained_centre"], variance)) < _OFF).all(axis=0)
        if (back & erring).any():
            self._levels.restore(back)
            for view, series in np.argwhere(np.broadcast_to(back, self._errors.shape)).tolist():
                statistics = self._errors[view, series]
                restart(statistics, statistics["trained_centre"], statistics["trained_variance"], 0.0)
            self._learned[back], self._runs[back] = False, 0

    def _off_course(self, values: Array, usual: Array, scaling: Scaling) -> Array:
        ordinary = np.where(scaling.constant, 1.0, self._errors["ordinary_move"][0])
        return _squares(scaling.standard(values) - usual, ordinary**2 + FLOOR**2)

    def _sample(self, span: int) -> Iterator[tuple[Array, Array]]:
        """Windows and ticks of some of the latest rows, oldest first: unevenly spaced, to fall in with no cycle."""
        window = self._settings.options.window
        span = min(span, self._settings.keep_rows - window)
        ago = np.sort(np.random.RandomState(0).permutation(span)[:_SAMPLED_ROWS])[::-1]
        step = rows_at_once(window, len(self._runs))
        return (self._memory.windows(ago[start : start + step]) for start in range(0, len(ago), step))

    def _values(self, span: int) -> tuple[Array, Array]:
        """As they were sent, and what is usual for them."""
        pieces = [(windows[:, 0].copy(), self._usual(ticks)) for windows, ticks in self._sample(span)]
        values, usual = map(np.concatenate, zip(*pieces, strict=True))
        return values, usual

    def _misses(self, span: int, scaling: Scaling) -> tuple[Array, Array, Array]:
        """The (rows, views, series) errors and doubts under a scaling, and each value less its usual one."""
        pieces = []
        for windows, ticks in self._sample(span):
            rows = self._expect(scaling.standard(windows), self._usual(ticks))
            pieces.append((rows.observed[:, None] - rows.expected, rows.doubt, rows.moves[:, USUAL]))
        errors, doubt, courses = map(np.concatenate, zip(*pieces, strict=True))
        return errors, doubt, courses


def _squares(errors: Array, variance: Array) -> Array:
    squares: Array = np.minimum(errors**2 / variance, CLIP**2)
    return squares


def _enough(sample: Array) -> Array:
    enough: Array = np.count_nonzero(~np.isnan(sample), axis=0) >= _FEWEST_VALUES
    return enough


def _mean(sample: Array) -> Array:
    """Over the rows that have a value; 0 without any."""
    mean: Array = np.nansum(sample, axis=0) / np.maximum(np.count_nonzero(~np.isnan(sample), axis=0), 1)
    return mean


def _least_half(sample: Array) -> Array:
    least: Array = np.minimum(*map(_mean, np.array_split(sample, 2)))
    return least
