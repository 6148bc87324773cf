"""Following a series whose season swings ever wider, or narrower, as that of a growing service does.

Rolling statistics learn only its mean error, so its peaks and troughs would come to alert every day. It is stretched
about its trough, whose own rise is left to them: a leak is no growth.
"""

import math

import numpy as np

from oddlink.compiled import Array
from oddlink.series.catalog import detector_named
from oddlink.series.graphs import Graph
from oddlink.series.hindsight import Hindsight, Stretch
from oddlink.series.history import Scaling
from oddlink.series.levels import Levels
from oddlink.series.medians import median
from oddlink.series.settings import SeriesSettings
from oddlink.series.swings import swings_of
from oddlink.state.state import State

_DAYS = 3
"""So many on end must agree: more than a weekend."""
_KEPT_DAYS = 14
"""They show by how much one day differs from the next by chance."""
_LEAST_CHANCE = math.log(1.01)
_FASTEST = math.log(1.025)
"""In a day, so that a slack week which raises no alert teaches little."""
_SUDDEN = math.log(1.08)
"""Series that have moved so far within days have taken a step. If they err, it is followed at once."""
_ALONE = math.log(1.06)
"""One that has parted from its closest neighbors must have done so this fast, or growth and chance made up its step."""
_FARTHEST = math.log(2.0)
"""Past this, its busy hours may be at fault."""
_CLOSE, _PEERS, _AHEAD = 0.8, 2, math.log(1.03)
"""A series grows no further ahead of its closest neighbors: to part from them is a fault, however slowly."""
_LEAST_GAIN = 0.1
"""In a day's mean square misfit. A series that fits well is left as it is."""
_THINNED, _ROUNDS = 3, 3


class Growth:
    def __init__(
        self, state: State, settings: SeriesSettings, graph: Graph, errors: Array, levels: Levels, hindsight: Hindsight
    ) -> None:
        self._neighbors = graph.neighbors
        self._close = (graph.strengths >= _CLOSE) & detector_named(settings.options.detector).uses_graph
        self._errors, self._levels, self._hindsight = errors, levels, hindsight
        self._day = round(settings.period / settings.days) if settings.days else 0
        """In rows. 0 unless they have times, and the season is one of whole days."""
        self._units = state.small("series growth", np.float64, _KEPT_DAYS, len(settings.names))
        """Those under which the latest clear days would have swung as usual, the oldest first. 0 for none."""
        self._measured_at = state.small("series growth tick", np.int64, 1)
        self._troughs = hindsight.profiles.profile.min(axis=0).astype(np.float64)

    def room(self, rows: int, wanted: int) -> int:
        """How many of these rows the next pass may have, once the set has taken so many."""
        return min(wanted, self._day - rows % self._day) if self._day else wanted

    def begin(self) -> None:
        """Measure the last days of the history."""
        if self._day:
            days = self._hindsight.latest(_KEPT_DAYS * self._day)
            for start in range(len(days.values) % self._day, len(days.values), self._day):
                self._measure(days.values[start : start + self._day], days.usual[start : start + self._day])

    def review(self, rows: int) -> Array | None:
        """At the end of a day, returns the series that have taken a step, from which they may return."""
        if not self._day or rows % self._day:
            return None
        tick = self._hindsight.memory.latest_ticks(1)[0]
        if abs(tick - self._measured_at[0]) < 0.75 * self._day:  # a time may come in several rows
            return None
        self._measured_at[0], day = tick, self._hindsight.latest(self._day)
        return self._follow(self._measure(day.values, day.usual), day)

    def _measure(self, values: Array, usual: Array) -> Array:
        """Keep a day. Returns the series whose swing it shows clearly."""
        scaling = self._levels.scaling
        swings = swings_of(scaling.standard(values), usual)
        clear: Array = (swings > 0) & ~scaling.aside
        self._units[:, clear] = np.vstack([self._units[1:], swings * scaling.unit])[:, clear]
        return clear

    def _follow(self, clear: Array, day: Stretch) -> Array:
        scaling, baseline = self._levels.scaling, self._levels.trained
        days = np.log(np.where(self._units > 0, self._units / scaling.unit, np.nan))
        latest, chance = days[-_DAYS:], np.fmax(median(np.abs(np.diff(days, axis=0)), 1), _LEAST_CHANCE)
        agreed, middle = np.clip(0.0, latest.min(axis=0) - chance, latest.max(axis=0) + chance), median(latest, _DAYS)
        moved: Array = clear & (np.abs(latest) < _FARTHEST).all(axis=0) & (agreed != 0)
        if not moved.any():
            return moved
        jump = middle - median(days[-2 * _DAYS : -_DAYS], 1)
        creeping = (self._beyond_peers(self._in_all(middle)) > _SUDDEN) & (self._beyond_peers(jump) < _ALONE)
        sudden = moved & (np.abs(jump) > _SUDDEN) & ~creeping
        day, courses = day._replace(sample=day.sample[::_THINNED]), self._errors["course"][0]
        misfits, troughs = self._hindsight.misfits(day, scaling, self._errors), self._troughs + courses
        whole = scaling.stretched(np.exp(middle), troughs)
        whole.centre[:] += whole.unit * (median(whole.standard(day.values) - day.usual, 1) - courses)
        erring = (misfits[:, sudden] >= 1.0).any()  # not each by itself, or a group that moves as one would be parted
        stepped = self._take(sudden & erring, whole, day, misfits)
        factor = np.exp(agreed.clip(*self._bounds(middle)))
        grown = self._take(moved & ~stepped & (factor != 1), scaling.stretched(factor, troughs), day, misfits)
        baseline.take(grown & ~sudden, baseline.stretched(factor, troughs))
        changed: Array = stepped | (grown & sudden)
        return changed

    def _in_all(self, pending: Array) -> Array:
        """The logarithm of each series' growth since the history."""
        in_all: Array = np.log(self._levels.scaling.unit / self._levels.history.unit) + pending
        return in_all

    def _bounds(self, pending: Array) -> Array:
        """The least and the most that each series may grow today. Like `pending`, they are logarithms."""
        levels = self._levels
        least, most = self._of_peers(self._in_all(pending))
        grown = np.log(levels.trained.unit / levels.history.unit)
        bounds: Array = np.clip(
            [least - _AHEAD - grown, most + _AHEAD - grown], [[-_FASTEST], [0.0]], [[0.0], [_FASTEST]]
        )
        return bounds

    def _beyond_peers(self, values: Array) -> Array:
        beyond: Array = np.abs(values - values.clip(*self._of_peers(values)))
        return beyond

    def _of_peers(self, values: Array) -> Array:
        """The least and the most among each series' closest neighbors. Without any, there is no bound."""
        theirs = values[self._neighbors]
        peers = self._close & ~np.isnan(theirs) & ~self._levels.scaling.aside[self._neighbors]
        peers &= peers.cumsum(axis=1) <= _PEERS
        ends = theirs.min(axis=1, where=peers, initial=np.inf), theirs.max(axis=1, where=peers, initial=-np.inf)
        return np.where(peers.any(axis=1), ends, [[-np.inf], [np.inf]])

    def _take(self, chosen: Array, other: Scaling, day: Stretch, misfits: Array) -> Array:
        """Those that fit the day better take this scaling: not one that it parts from neighbors that keep theirs."""
        scaling, most = self._levels.scaling, misfits.sum(axis=0) - _LEAST_GAIN
        for _ in range(_ROUNDS):
            if not chosen.any():
                break
            tried = self._hindsight.misfits(day, scaling.mixed(chosen, other), self._errors)
            worse = chosen & (tried.sum(axis=0) > most)
            chosen = chosen & ~worse
            if not worse.any():
                break
        scaling.take(chosen, other)
        return chosen
