"""The one object that scores rows of series, offline and in the service."""

import difflib
import itertools
from functools import partial

import msgspec
import numpy as np

from oddlink.alerting.casebook import Casebook
from oddlink.alerting.mutes import spellings
from oddlink.alerting.result import Explain
from oddlink.alerting.threshold import rule_of, set_rule
from oddlink.bundle import Bundle, Model
from oddlink.commands import AddMute, Command, Erase, Freeze, JudgeWaiting, RemoveMute, SetThreshold, SetVerdict
from oddlink.compiled import Array
from oddlink.errors import BundleError, InputError
from oddlink.events.batch import unpack_numbers, unpack_texts
from oddlink.events.times import COUNTS_BELOW
from oddlink.graph.recent_ids import RecentIds
from oddlink.series.batch import SeriesBatch
from oddlink.series.catalog import detector_named
from oddlink.series.changes import Changes
from oddlink.series.deviations import Rows, pooled, variance_of
from oddlink.series.expecting import expected_rows
from oddlink.series.faults import Kept, faulty
from oddlink.series.gathering import OTHER, OWN, WAITING, Gathering, Steps
from oddlink.series.graphs import Graph
from oddlink.series.hindsight import Hindsight
from oddlink.series.history import History, Scaling, ticks_of
from oddlink.series.inputs import rows_at_once
from oddlink.series.judge import Judge
from oddlink.series.jumps import Jumps
from oddlink.series.keys import keyed
from oddlink.series.levels import Levels
from oddlink.series.localization import Localizer
from oddlink.series.memory import Memory
from oddlink.series.muted_faults import MutedFaults
from oddlink.series.onsets import Onsets
from oddlink.series.phase import Season
from oddlink.series.present import DRIFTED, Glance, Present
from oddlink.series.raising import Raiser
from oddlink.series.recent import Recent
from oddlink.series.remainder import Remainder
from oddlink.series.result import SeriesInfo, SeriesScores
from oddlink.series.roll_out import take_fitted
from oddlink.series.settings import SeriesSettings
from oddlink.series.steps import Order, StepScorer
from oddlink.settings import Limits, Threshold
from oddlink.state.state import State

LIMITS = Limits(ids=100_000, alerts=20_000)
_TALLY = np.dtype([("rows", "i8"), ("fitted_at", "i8"), ("frozen", "i8")])


class SeriesScorer:
    """A row's score depends only on the state and the rows before it, not on how rows are cut into batches.

    Not thread-safe: one caller at a time.
    """

    def __init__(self, state: State) -> None:
        self.state = state
        self.casebook = Casebook(state, LIMITS, lambda: float(self._tally["rows"][0]))
        self._open()

    def _open(self) -> None:
        state, model = self.state, Model.in_state(self.state)
        if model.kind != "series":
            raise BundleError("this bundle is for a graph of edges: `oddlink series train` makes one for series")
        self.model, self.model_name = model, model.name
        self.settings = msgspec.convert(model.settings, SeriesSettings)
        self.names = self.settings.names
        self.columns = {name: column for column, name in enumerate(self.names)}
        self._weights, self._detector = model.arrays(), detector_named(model.detector)
        self._judge = Judge(state, len(self.names), len(self._detector.views))
        trained = Scaling(*(self._weights[name] for name in Scaling._fields))
        self._levels = Levels(state, trained)
        self._scaling = self._levels.scaling
        graph = Graph.among(self._weights)
        self.memory = Memory(state, self.settings)
        self._gathering = Gathering(state, self.settings.grid, self.memory.width)
        jumps = Jumps(state, len(self.names))
        self.recent = Recent(state, len(self.names))
        self._present = Present(state, len(self.names))
        self._muted_faults = MutedFaults(state, self.settings)
        self._season = Season(state, self._weights, self.settings)
        expected = partial(expected_rows, self._detector, self._weights, self._season.profiles)
        self._at_once = rows_at_once(self.settings.options.window, len(self.names))
        profiles, move = self._season.profiles, self._judge.errors["ordinary_move"][0]
        hindsight = Hindsight(self.memory, profiles, self._scaling, self._season.at, expected, self._at_once, move)
        self._changes = Changes(state, self.settings, graph, self._judge, self._levels, hindsight, self._muted_faults)
        self.localizer = Localizer(self.names, self._detector.views, graph, self._scaling)
        onsets = Onsets(state, len(self.names), self.settings.grid)
        expect = partial(expected, scaling=self._scaling)
        remainders = [
            Remainder(state, self._judge, name) for name in ("series remainder", "series stragglers remainder")
        ]
        raiser = Raiser(
            model.name,
            self.columns,
            self._judge,
            self.localizer,
            self.casebook,
            onsets,
            remainders,
            self._muted_faults,
            expect,
            profiles,
        )
        self._ids = RecentIds(state, LIMITS.ids)
        self._tally = state.small("tally", _TALLY, 1)
        self._steps = StepScorer(
            self.settings.grid, self._detector.views, self._tally, self.memory, self._scaling, self._season, expect,
            jumps, self._judge, self._changes, raiser, self.recent, self._present,
        )  # fmt: skip
        self._present.begin(self.recent, heard=bool(self._tally["rows"][0]))
        self._take_glance()

    def begin(self, history: History, rows: Rows, usual: Array, threshold: Threshold) -> list[slice]:
        """Training's last step: take in the history, with what was expected of it. Returns its incidents' rows."""
        assert history.t is not None
        episodes = self._judge.fit(rows, self._scaling.constant, self.settings, threshold)
        self._season.settle(
            rows.observed, ticks_of(history.t, self.settings.grid), usual, on_trial=history.t[-1] < COUNTS_BELOW
        )
        given = np.flatnonzero(~np.isnan(history.values).all(axis=1))
        self.memory.take(history[given])
        self._changes.begin()
        last = given[-self.recent.room :]
        rows = Rows(*(each[last] for each in rows))
        deviations = pooled(rows.deviations, self._detector.views)
        self._steps.remember(history.t[last], rows, np.zeros(len(last), bool), history.values[last], deviations)
        self._present.begin(self.recent, heard=False)
        return episodes.incidents

    def score(
        self,
        batch: SeriesBatch,
        *,
        learn: bool = True,
        explain: Explain = "alerts",
        record: bool = True,
        last: bool = False,
    ) -> SeriesScores:
        """`learn=False` is a dry run, whose rows do not see one another. `record=False` files no alerts.

        After the `last` batch of a file, no step waits for more senders.
        """
        count = len(batch)
        sifted = self._ids.sift(keyed(batch)) if learn else None
        scores = SeriesScores.blank(count, self.model_name, self.names)
        if sifted is not None:
            scores.duplicate = sifted.duplicate
        names, values, fresh = unpack_texts(batch.names), batch.matrix(), np.flatnonzero(~scores.duplicate)
        arrived = np.full(count, np.nan) if batch.arrived is None else unpack_numbers(batch.arrived)
        t = np.where(np.isnan(unpack_numbers(batch.t)), arrived, unpack_numbers(batch.t))
        for start in range(0, len(fresh), self._at_once):
            chosen = fresh[start : start + self._at_once]
            aligned, scores.raised["unknown-series"][chosen] = self.memory.aligned(names, values[chosen], learn)
            if learn and self.settings.grid.timed:
                steps = self._gathering.take(aligned, t[chosen], last and chosen[-1] == fresh[-1])
            else:
                steps = Steps.of(aligned, t[chosen])
            rows = chosen[steps.rows]
            if (steps.kinds == OWN).all():
                self._steps.score(steps, rows, arrived[rows], Order(scores, learn, explain, record))
            else:
                apart = SeriesScores.blank(len(rows), self.model_name, self.names)
                apart.raised["partial"] = steps.kinds == WAITING
                apart.raised["unknown-series"] = scores.raised["unknown-series"][rows] & (steps.kinds != OTHER)
                self._steps.score(steps, np.arange(len(rows)), arrived[rows], Order(apart, learn, explain, record))
                scores.answer_with(apart, rows, steps.kinds == OTHER)
        if sifted is not None:
            self._ids.settle(sifted, scores.score)
            self._take_glance()
        return scores

    def check(self, command: Command) -> None:
        """Raise what `apply` would raise now, or that a mute would be in vain."""
        if isinstance(command, Erase):
            raise InputError("a series cannot be erased: roll out a model without it, or delete the set")
        self.casebook.check(command)
        if isinstance(command, AddMute):
            known = [*self.names, *self.memory.new_series]
            for field, name in (("node", command.node), ("peer", command.peer)):
                if name is not None and set(spellings(name)).isdisjoint(known):
                    hint = "".join(f"; the nearest is {each!r}" for each in difflib.get_close_matches(name, known, 1))
                    raise InputError(f"{field}: the set has no series called {name!r}{hint}")

    def apply(self, command: Command) -> object:
        match command:
            case Erase():
                self.check(command)
            case AddMute() | RemoveMute() | SetVerdict():
                return self.casebook.apply(command)
            case Freeze():
                self._tally["frozen"] = command.frozen
            case SetThreshold():
                set_rule(self._judge.alarm[0], command.threshold, self._judge.curve[0])
            case JudgeWaiting():
                return self._judge_waiting(command)
        self._take_glance()
        return None

    def _judge_waiting(self, command: JudgeWaiting) -> SeriesScores:
        """A score for each step."""
        if (wait := self._gathering.wait()) is None or wait.newest > command.newest:
            return SeriesScores.blank(0, self.model_name, self.names)
        steps = self._gathering.give_up()
        scores = SeriesScores.blank(count := len(steps.t), self.model_name, self.names)
        self._steps.score(steps, np.arange(count), np.full(count, command.at), Order(scores, True, "alerts", True))
        self._take_glance()
        return scores

    def check_roll_out(self, bundle: Bundle, replace_memory: bool = False) -> None:
        SeriesScorer(bundle.state())

    def roll_out(self, bundle: Bundle, replace_memory: bool = False) -> None:
        """Take the bundle's model, statistics and rows. Alerts, mutes, the threshold's rule and the count go on.

        Unless the memory is replaced, rows that came after the bundle's last are kept, so no window has a hole, and
        the recent rows stay as they were scored.
        """
        self.check_roll_out(bundle)
        rule, held, timed = rule_of(self._judge.alarm[0]), self.memory.history(), self.settings.grid.timed
        shown, columns, latest = self.recent.held(), self.columns, self.memory.latest
        memory, gathering, present = self.memory, self._gathering, self._present
        take_fitted(self.state, bundle)
        self._open()
        self._tally["fitted_at"] = self._tally["rows"]
        if not replace_memory and timed == self.settings.grid.timed and held.t is not None:
            if self.memory.latest < latest + self.settings.grid.step:
                self.recent.replace(shown, places := np.array([columns.get(name, -1) for name in self.names]))
                self._present.take_over(present, places)
            self.memory.take(held[held.t > self.memory.latest + self.settings.grid.step / 2])
            self._gathering.take_over(gathering, self.memory.places_in(memory))
        self.apply(SetThreshold(rule))

    def kept(self) -> Kept:
        """For a refit: a copy of the rows, and what of them is a fault's."""
        history, rows, latest = self.memory.history(), int(self._tally["rows"][0]), self.memory.latest
        assert history.t is not None
        muted = self._muted_faults.among(history, rows, latest)
        return Kept(history, faulty(history.t, self.casebook, self.settings, rows, latest), muted)

    def _take_glance(self) -> None:
        views, present = self._detector.views, self._present
        drift = self._judge.drift(views.index("relation") if "relation" in views else 0, self._levels.moved)
        rows, fitted_at, frozen = self._tally[0].item()
        self.glance = Glance(
            self.names, present.score, present.deviations, drift, rows - fitted_at, bool(frozen),
            self._gathering.wait(), present.heard, self.memory.new_series if self.memory.full else None,
        )  # fmt: skip
        """It is replaced whole after each pass, so any thread may read it."""

    def describe(self) -> SeriesInfo:
        drifted, grid = self.glance.drift >= DRIFTED, self.settings.grid
        return SeriesInfo(
            rows=int(self._tally["rows"][0]),
            series=self.names,
            new_series=self.memory.new_series,
            model=self.model_name,
            detector=self.model.detector,
            graph=self.settings.options.graph_kind,
            step=grid.step if grid.timed else None,
            period=self.settings.period,
            latest=self.memory.latest,
            rows_since_fit=self.glance.rows_since_fit,
            threshold=self._judge.level,
            rule=rule_of(self._judge.alarm[0]),
            frozen=self.glance.frozen,
            drift=self._judge.high_scores,
            drifted=list(itertools.compress(self.names, drifted)),
        )

    def warm_up(self) -> None:
        """Load every kernel, on an empty state."""
        state = State()
        self.model.put_in(state)
        spare = SeriesScorer(state)
        for learn in (True, False):
            spare.score(SeriesBatch.of(self.names, self._scaling.centre[None]), learn=learn, record=False)
        spare._judge.score_of(np.ones((1, 1), np.float32))
        for t in (0.0, -1e9):  # the second is a straggler
            spare.score(SeriesBatch.of(self.names, self._scaling.centre[None], np.array([t])), record=False)
        spare._gathering.give_up()
        variance_of(spare._judge.errors)
        spare.apply(SetThreshold(Threshold()))
