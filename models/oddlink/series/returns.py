"""The return of a series from a change that was learned, and the way back if that return was only a dip."""

import numpy as np

from oddlink.compiled import Array
from oddlink.series.deviations import CLIP, ERRORS
from oddlink.series.hindsight import FITS, OFF, Hindsight, mean
from oddlink.series.history import Scaling
from oddlink.series.judge import Judge
from oddlink.series.levels import Levels
from oddlink.state.state import State

RETURN_ROWS = 48
"""A return is believed once so many rows show it, and is looked for that often."""


class Returns:
    def __init__(self, state: State, judge: Judge, levels: Levels, hindsight: Hindsight, lasting_rows: int) -> None:
        self._errors, self._runs = judge.errors, judge.runs["rows"]
        self._levels, self._hindsight, self._lasting = levels, hindsight, lasting_rows
        size = len(self._runs)
        self.changed = state.small("series changed", np.bool_, size)
        """Whose level or statistics are a change's, and not the history's."""
        self.open_until = state.small("series left until", np.int64, size)
        """Before this row, a series that has returned may go back to what it left."""
        self._left_errors = state.small("series left errors", ERRORS, *self._errors.shape)
        self._left_scaling = levels.trained.held_in(state, "series left levels")

    def possible(self, rows: int) -> bool:
        return bool(self.changed.any() or self.open_until.max() > rows)

    def review(self, rows: int) -> None:
        resumed = self._better_with(self._left_scaling, self._left_errors, self.open_until > rows)
        self.open_until[resumed] = 0
        self._switch(resumed, self._left_scaling, self._left_errors, changed=True)

        levels, history = self._levels, self._errors.copy()
        history["centre"], history["power"], history["course"] = history["trained_centre"], history["trained_power"], 0
        back = self._better_with(levels.trained, history, self.changed)
        self.open_until[back], self._left_errors[:, back] = rows + self._lasting, self._errors[:, back]
        self._left_scaling.take(back, levels.scaling)
        self._switch(back, levels.trained, history, changed=False)

    def _better_with(self, scaling: Scaling, statistics: Array, allowed: Array) -> Array:
        """The series to give this other scaling and these statistics: none, unless one that errs is among them."""
        levels, hindsight, none = self._levels, self._hindsight, np.zeros_like(allowed)
        scaling, running = levels.scaling.mixed(allowed, scaling), self._runs >= min(RETURN_ROWS, self._lasting) / 2
        rescaled = scaling.differs(levels.scaling)
        erring = allowed & (running | (rescaled & (self._errors["misfit"].max(axis=0) >= CLIP / 2)))
        if not erring.any():
            return none
        stretch = hindsight.latest(RETURN_ROWS)
        there = mean(hindsight.off_course(stretch, scaling, statistics["course"][0]))
        here = mean(hindsight.off_course(stretch, levels.scaling, self._errors["course"][0]))

        def misfits(chosen: Array) -> Array:
            mixed = np.where(chosen, statistics, self._errors)
            return hindsight.misfits(stretch, levels.scaling.mixed(chosen, scaling), mixed)

        # A stuck value fits for a while whenever the true one passes it.
        likely = allowed & stretch.known & (there < OFF) & (erring | ~levels.scaling.aside)
        if (likely & erring).any():
            fitting: Array = likely & (misfits(likely) < OFF).all(axis=0)
            if (fitting & erring).any() and misfits(fitting).sum() < misfits(none).sum():
                return fitting
        # A faulty neighbor may spoil the fit of a series that has plainly moved there.
        plainly: Array = likely & running & (there < FITS) & (here >= OFF)
        return plainly

    def _switch(self, chosen: Array, scaling: Scaling, statistics: Array, *, changed: bool) -> None:
        self._levels.scaling.take(chosen, scaling)
        for name in ("centre", "power", "course"):
            self._errors[name][:, chosen] = statistics[name][:, chosen]
        self._errors["misfit"][:, chosen] = self._errors["deviation"][:, chosen] = 0.0
        self.changed[chosen], self._runs[chosen] = changed, 0
