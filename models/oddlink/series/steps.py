"""The way of a gathered step: into the memory, past the detector and the judge, and perhaps to an alert."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from oddlink.alerting.result import Explain
from oddlink.compiled import Array
from oddlink.series.changes import Changes
from oddlink.series.deviations import Rows, pooled
from oddlink.series.gathering import WAITING, Steps
from oddlink.series.history import Scaling, ticks_of
from oddlink.series.inputs import USUAL
from oddlink.series.judge import Judge
from oddlink.series.jumps import Jumps
from oddlink.series.localization import Reading
from oddlink.series.memory import Memory, Placed
from oddlink.series.phase import Season
from oddlink.series.present import Present
from oddlink.series.raising import Raiser, Suspect
from oddlink.series.recent import Judged, Recent
from oddlink.series.result import SeriesScores
from oddlink.series.settings import Grid, View


class Order(NamedTuple):
    """What the caller wants done, and where the answers go."""

    scores: SeriesScores
    learn: bool
    explain: Explain
    record: bool


class _Run(NamedTuple):
    """Steps that are all judged in one way, with what is expected of them. A straggler comes alone."""

    places: Array  # in the scores
    t: Array
    arrived: Array
    placed: Placed
    windows: Array  # in standard units
    phases: Array
    rows: Rows
    absent: Array
    """The values that did not come with these steps, though the memory may hold them."""
    whole: bool
    straggling: bool
    silent: tuple[int, ...]
    """The columns of a straggler's other senders, if its step has alerted before."""


@dataclass(frozen=True)
class StepScorer:
    grid: Grid
    views: tuple[View, ...]
    tally: Array
    memory: Memory
    scaling: Scaling
    season: Season
    expect: Callable[[Array, Array], Rows]
    """Takes windows and their phases."""
    jumps: Jumps
    judge: Judge
    changes: Changes
    raiser: Raiser
    recent: Recent
    present: Present

    @property
    def _count(self) -> int:
        return int(self.tally["rows"][0])

    def score(self, steps: Steps, places: Array, arrived: Array, order: Order) -> None:
        """Into these places of the scores. A step that is still waiting is a dry run."""
        start, ways = 0, (steps.kinds == WAITING) + 2 * steps.straggling
        for stop in [*(1 + np.flatnonzero(ways[1:] != ways[:-1])).tolist(), len(ways)]:
            own = order._replace(learn=False) if steps.kinds[start] == WAITING else order
            straggling = steps.straggling[start]
            while start < stop:
                room = 1 if straggling else self.changes.room(self._count) if own.learn else stop
                now = slice(start, min(start + room, stop))
                run = self._expected(steps.at(now), places[now], arrived[now], own.learn)
                with self.judge.straggling(ticks_of(steps.t[now], self.grid)[0]) if straggling else nullcontext():
                    self._judge(run, own)
                    self._answer(run, own)
                if own.learn:
                    self._learn(run, own.scores)
                start = now.stop

    def remember(self, t: Array, rows: Rows, alerts: Array, values: Array, deviations: Array) -> None:
        expected = self.scaling.shown(rows.blend, values)
        self.recent.add(Judged(t, rows.scores, rows.levels, alerts, values, expected, deviations))

    def _expected(self, steps: Steps, places: Array, arrived: Array, learn: bool) -> _Run:
        """A straggler is judged with all that is held of its step."""
        t, straggling = steps.t, bool(steps.straggling[0])
        placed = self.memory.place(steps.values, t if self.grid.timed else np.full(len(t), np.nan), learn)
        windows = self.scaling.standard(placed.windows)
        steady = np.where(self.scaling.aside, np.nan, windows[:, 0])
        phases = self.season.phases(steady, placed.ticks, learn and not straggling)
        rows, absent = self.expect(windows, phases), np.isnan(steps.values[:, : windows.shape[2]])
        if not straggling:
            rows.observed[absent] = np.nan  # what its step held has been judged
        silent = tuple(np.flatnonzero(absent[0]).tolist()) if straggling and self._has_alerted(t) else ()
        t, whole = np.where(np.isnan(t), placed.t, t), bool(steps.kinds[0] != WAITING)
        return _Run(places, t, arrived, placed, windows, phases, rows, absent, whole, straggling, silent)

    def _has_alerted(self, t: Array) -> bool:
        return ticks_of(t, self.grid) in ticks_of(self.recent.alerted(), self.grid)

    def _judge(self, run: _Run, order: Order) -> None:
        """An alert is raised before the next row is judged, since it reads the judge as it stands."""
        rows, done, count = run.rows, 0, len(run.places)
        if run.whole:
            order.scores.raised["late"][run.places] = run.placed.late
            order.scores.raised["gap"][run.places] = np.isnan(run.windows[:, 1]).all(axis=1)
            order.scores.raised["missing"][run.places] = np.isnan(run.windows[:, 0]).any(axis=1)
        frozen, bands, zeros = bool(self.tally["frozen"][0]) or run.straggling, self.scaling.bands, self.scaling.zeros
        afresh = self.jumps.afresh(run.placed, rows.observed, order.learn, run.straggling)
        resumed = np.flatnonzero(afresh.any(axis=1)).tolist()
        while done < count:
            if order.learn:
                if done in resumed:
                    self.judge.forget(rows, done, afresh[done])
                stop = next((row for row in resumed if row > done), count)
                done = self.judge.judge(rows, done, stop, frozen, bands, zeros)
            else:
                self.judge.preview(rows, done, afresh[done] if done in resumed else None)
                done += 1
            if run.whole and rows.scores[done - 1] >= rows.levels[done - 1]:
                self._raise(run, done - 1, order)

    def _raise(self, run: _Run, row: int, order: Order) -> None:
        scores, place = order.scores, int(run.places[row])
        suspect = Suspect(
            number=self._count + row,
            t=float(run.t[row]),
            arrived=None if np.isnan(run.arrived[row]) else float(run.arrived[row]),
            score=float(run.rows.scores[row]),
            level=float(run.rows.levels[row]),
            flags=scores.flags_of(place) or [],
            misfits=run.rows.misfits[row],
            reading=self._reading(run, row),
            window=run.windows[row : row + 1],
            phases=run.phases[row : row + 1],
            straggling=run.straggling,
            silent=run.silent,
        )
        flags, run.rows.scores[row], raised = self.raiser.raised(suspect, order.learn)
        for flag in flags:
            scores.raised[flag][place] = True
        if raised:
            result, alert, blame = raised
            scores.alert[place], scores.explained[place] = True, result
            if order.learn and order.record:
                self.raiser.casebook.file(alert, blame)
                scores.alerts.append(alert)
                scores.alert_rows.append(place)
                result.alert_id = alert.id

    def _reading(self, run: _Run, row: int) -> Reading:
        rows, values = run.rows, run.placed.windows[row, 0]
        moves, expected = self.judge.ordinary_moves(rows.moves[row, USUAL]), self.scaling.shown(rows.blend[row], values)
        return Reading(rows.deviations[row], moves, expected, values)

    def _answer(self, run: _Run, order: Order) -> None:
        scores, places = order.scores, run.places
        scores.score[places], scores.deviations[places] = run.rows.scores, pooled(run.rows.deviations, self.views)
        if order.explain == "all":
            for row in np.flatnonzero(~scores.alert[places]).tolist():
                score, reading = float(run.rows.scores[row]), self._reading(run, row)
                scores.explained[int(places[row])] = self.raiser.localizer.explain(score, False, reading)

    def _learn(self, run: _Run, scores: SeriesScores) -> None:
        alerts, deviations = scores.alert[run.places], scores.deviations[run.places]
        self.tally["rows"] += len(run.places)
        self.remember(run.t, run.rows, alerts, run.placed.windows[:, 0], deviations)
        if run.straggling:
            self.present.note_straggler(run.rows.scores[0] * alerts[0], np.where(run.absent, np.nan, deviations)[0])
        else:
            self.present.note(run.t, run.rows.scores, deviations)
        self.changes.review(self._count, bool(self.tally["frozen"][0]))
