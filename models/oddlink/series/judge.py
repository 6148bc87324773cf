"""From the evidence of a row to its score, and what each row teaches."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from oddlink.alerting.calibration import CURVE, HALF_LIFE, SCORE_TAIL, calibrated, observe, refit
from oddlink.alerting.grouping import SETTLED
from oddlink.alerting.threshold import ALARM, PEAK, note_score, set_rule
from oddlink.compiled import Array, Record, kernel
from oddlink.events.times import COUNTS_BELOW
from oddlink.series.bursts import BURSTS, POWERS, block_rows, cover_bursts, learn_bursts
from oddlink.series.deviations import (
    CLIP,
    DRIFT_ROWS,
    ERRORS,
    FLOOR,
    POOLED,
    SMOOTHING,
    Rows,
    deviate,
    evidence_of,
    fit_errors,
    learn_errors,
    replay,
)
from oddlink.series.episodes import BRIEF, Episodes
from oddlink.series.runs import RUN, count_runs, repeats
from oddlink.series.settings import SeriesSettings
from oddlink.settings import Threshold
from oddlink.state.state import State

_HIGH = 1.5
_SLOW_SHARE, _SLOW_ROWS = 1 / 48, (2.5, 30.0)
"""Evidence is also averaged over this share of the season, half an hour of a day, within these bounds."""
_SHARE_ROWS = 1000.0
_UNTIMED_STEP = 60.0
"""Seconds that a row counts for in a budget of incidents a day, where it has no time or only a number."""

_JUDGE = np.dtype(
    [
        ("middle", "f8"),  # of the history's raw scores
        ("width", "f8"),
        ("slow", "f8"),  # the recent mean of the evidence
        ("slowest", "f8"),  # its cap
        ("slow_rows", "f8"),
        ("window", "f8"),
        ("lasting_rows", "i8"),  # a longer run of high scores is learned at the full rate
        ("block_rows", "i8"),
        ("step", "f8"),
        ("high_share", "f8"),  # of the recent scores, above 2
        ("rows", "i8"),
        ("taught", "i8"),  # the rows since the history, bar those while frozen
        ("run", "i8"),  # of high scores: each adds one, and each low one takes one off
    ],
    align=True,
)


class Judge:
    def __init__(self, state: State, size: int, views: int) -> None:
        self.errors = state.small("series errors", ERRORS, views, size)
        self._bounds = state.small("series bounds", np.float64, views, size)
        self.runs = state.small("series runs", RUN, size)
        self._bursts = state.small("series bursts", BURSTS, size)
        self._powers = state.small("series burst powers", POWERS, views, size)
        self._judge = state.small("series judge", _JUDGE, 1)
        self._peak = state.small("series peak", PEAK, 1)
        self.curve = state.small("series curves", CURVE, 2)
        """The rolling calibration, and the history's."""
        self.alarm = state.small("series alarm", ALARM, 1)
        self._stragglers_smoothed = state.small("series stragglers smoothed", np.float64, 2, 2, views, size)
        """Misfits and deviations, before the last straggler and after it. Likewise its `slow`."""
        self._last_straggler = state.small("series last straggler", np.dtype([("tick", "i8"), ("slow", "f8", 2)]), 1)
        self._top = np.empty(min(POOLED, size))
        if not self._judge["width"][0]:
            self._judge["width"] = self._judge["window"] = self._judge["slow_rows"] = 1.0

    def fit(self, rows: Rows, constant: Array, settings: SeriesSettings, threshold: Threshold) -> Episodes:
        """Start from the errors of a history, which should come from models that had not seen it."""
        fit_errors(self.errors, self._bounds, rows, constant)
        self._bursts["exempt"] = constant
        replay(self.errors, self._bounds, rows, self._top)
        judged = (~np.isnan(rows.observed)).sum(axis=1) > 0
        raw, judge, episodes = rows.scores[judged], self._judge[0], Episodes(rows.misfits)
        judge["slow"], judge["slowest"] = np.quantile(raw, [0.5, 0.99])
        # Long incidents must not lift the cap past the evidence that alerts.
        judge["slowest"] = min(judge["slowest"], np.quantile(rows.scores[judged & ~episodes.long], 0.999))
        judge["slow_rows"] = np.clip(_SLOW_SHARE * settings.period, *_SLOW_ROWS)
        judge["window"], judge["high_share"] = settings.error_window, 0.01
        judge["lasting_rows"], judge["block_rows"] = settings.lasting_rows, block_rows(settings)
        counted = settings.grid.step == 1 and settings.grid.origin < COUNTS_BELOW
        judge["step"] = _UNTIMED_STEP if counted else settings.grid.step
        _with_memory(self._judge, raw)
        middle, high = np.quantile(raw, [0.5, 0.95])
        judge["middle"], judge["width"] = middle, max((high - middle) / 2, 0.01)
        rows.scores[judged] = (raw - middle) / judge["width"]
        self.curve["tail_share"] = SCORE_TAIL
        _calibrate(self._judge, self.curve, self.alarm, self._peak, rows.scores, episodes.weights * judged)
        self.curve[1] = self.curve[0]
        set_rule(self.alarm[0], threshold, self.curve[0])
        rows.levels[:] = self.level
        return episodes

    @property
    def level(self) -> float:
        return float(self.alarm["level"][0])

    @property
    def high_scores(self) -> float:
        """The recent share of scores above 2, over the 1% that is expected."""
        return 100 * float(self._judge["high_share"][0])

    def is_newcomer(self, series: int) -> bool:
        """Whether it began to err only when scores had been high for long."""
        erred = max(self.runs["rows"][series], self._bursts["streak"][series])  # a frozen set counts only the second
        return bool(self._judge["run"][0] - erred > SETTLED)

    def ordinary_moves(self, off_usual: Array) -> Array:
        """How many of them each series lies from its course."""
        moves: Array = np.abs(off_usual - self.errors["course"][0]) / np.hypot(self.errors["ordinary_move"][0], FLOOR)
        return moves

    def judge(self, rows: Rows, start: int, stop: int, frozen: bool, bands: Array, zeros: Array) -> int:
        """Score and learn these rows, up to and with the first that alerts. Returns where to go on.

        `bands` and `zeros` are a scaling's.
        """
        return _judge(
            self.errors, self._bounds, self.runs, self._bursts, self._powers, self._judge, self.curve, self.alarm,
            self._peak, rows, start, stop, frozen, bands, zeros, self._top,
        )  # fmt: skip

    @contextmanager
    def straggling(self, tick: int) -> Iterator[None]:
        """A step that is judged within has its own smoothing and lasting evidence, and leaves the front's alone.

        One that is judged again, for one more sender, is smoothed only once.
        """
        errors, last, kept = self.errors, self._last_straggler[0], self._stragglers_smoothed
        if tick != last["tick"]:
            kept[0], last["slow"][0], last["tick"] = kept[1], last["slow"][1], tick
        front, smoothed = self._judge.copy(), (errors["misfit"].copy(), errors["deviation"].copy())
        (errors["misfit"], errors["deviation"]), self._judge["slow"] = kept[0], last["slow"][0]
        try:
            yield
        finally:
            kept[1], last["slow"][1] = (errors["misfit"], errors["deviation"]), self._judge["slow"][0]
            (errors["misfit"], errors["deviation"]), self._judge[:] = smoothed, front

    def forget(self, rows: Rows, row: int, afresh: Array) -> None:
        """Before a row: the last errors of these series, and the lasting evidence if the row has no others."""
        _forget(self.errors, self._judge, rows.observed[row], afresh)

    def preview(self, rows: Rows, row: int, afresh: Array | None) -> None:
        """Score one row, as after `forget`, and change nothing."""
        errors, judge = self.errors.copy(), self._judge.copy()
        if afresh is not None:
            _forget(errors, judge, rows.observed[row], afresh)
        rows.scores[row] = self._score(judge, deviate(errors, self._bounds, rows, row, self._top))
        rows.levels[row] = self.level

    def unsmoothed(self, rows: Rows) -> tuple[Array, Array]:
        """The (views, series) misfits and deviations of a first row by itself. Nothing changes."""
        self.preview(rows, 0, np.ones(rows.observed.shape[1], bool))
        return rows.misfits[0] / np.float32(SMOOTHING), rows.deviations[0] / np.float32(SMOOTHING)

    def score_of(self, misfits: Array, afresh: bool = False) -> float:
        """Of one row's (views, series) misfits. `afresh`, it is as if the rows before had been calm."""
        return self.score_after(misfits, None if afresh else float(self._judge["slow"][0]))[0]

    def score_after(self, misfits: Array, slow: float | None) -> tuple[float, float]:
        """As `score_of`, behind so much lasting evidence, or a calm. Also returns what then lasts."""
        judge, evidence = self._judge.copy(), evidence_of(misfits, self._top)
        if slow is None:
            _calm(judge)
        else:
            judge["slow"] = slow
        score = self._score(judge, evidence)
        _remember(judge[0], evidence)
        return score, float(judge["slow"][0])

    def _score(self, judge: Array, evidence: float) -> float:
        return _calibrated(self.curve, _raw(judge[0], evidence)) if evidence else 0.0

    def drift(self, view: int, moved: Array) -> Array:
        """For each series, its recent errors or what it has learned, over the history's errors: at most CLIP."""
        trained = self.errors["trained_variance"] + FLOOR**2
        learned = moved**2 / trained[view] + (self._powers["added"] / trained).max(axis=0)
        recent = np.where(self.runs["silent"] < DRIFT_ROWS, self.errors["drift"][view], 0.0)
        drift: Array = np.sqrt(np.maximum(recent, np.minimum(learned, CLIP**2)))
        return drift


def _forget(errors: Array, judge: Array, observed: Array, afresh: Array) -> None:
    errors["misfit"][:, afresh] = errors["deviation"][:, afresh] = 0.0
    if np.isnan(observed[~afresh]).all():
        _calm(judge)


def _calm(judge: Array) -> None:
    judge["slow"] = np.exp(judge["middle"]) / 2


@kernel
def _raw(judge: Record, evidence: float) -> float:
    raw: float = (math.log(evidence + judge.slow) - judge.middle) / judge.width
    return raw


@kernel
def _calibrated(curves: Array, raw: float) -> float:
    """The rolling curve is taught little by long runs, normal ones too: alone, it would come to call ever more odd."""
    return min(calibrated(curves[0], raw), calibrated(curves[1], raw))


@kernel
def _remember(judge: Record, evidence: float) -> None:
    """Evidence that lasts counts for more. The cap keeps a fault that is over from alerting on its memory alone."""
    judge.slow = min(judge.slow + (evidence - judge.slow) / judge.slow_rows, judge.slowest)


@kernel
def _judge(
    statistics: Array,
    bounds: Array,
    runs: Array,
    bursts: Array,
    powers: Array,
    judges: Array,
    curves: Array,
    alarms: Array,
    peaks: Array,
    rows: Rows,
    start: int,
    stop: int,
    frozen: bool,
    bands: Array,
    zeros: Array,
    top: Array,
) -> int:
    judge, curve, alarm = judges[0], curves[0], alarms[0]
    for row in range(start, stop):
        evidence = deviate(statistics, bounds, rows, row, top)
        rows.levels[row] = alarm.level
        if evidence == 0.0:
            continue
        raw = _raw(judge, evidence)
        _remember(judge, evidence)
        rows.scores[row] = _calibrated(curves, raw)
        judge.rows += 1
        judge.high_share += ((rows.scores[row] > 2.0) - judge.high_share) / _SHARE_ROWS
        alert = rows.scores[row] >= alarm.level
        high = alert or rows.scores[row] >= _HIGH
        judge.run = judge.run + 1 if high else max(judge.run - 1, 0)
        if not frozen:
            count_runs(runs, statistics, rows, row, bands, zeros, judge.lasting_rows)
            learn_bursts(bursts, powers, statistics, rows, row, judge)
            # However long a run of high scores lasts, it is one event: it must not become the tail that measures it.
            weight = min(1.0, BRIEF / judge.run) if high else 1.0
            learn_errors(statistics, rows, row, (1.0 if judge.run > judge.lasting_rows else weight) / judge.window)
            weight = 1.0 / judge.run**2 if alert else weight**2
            if high:  # nor must the alerts that one series keeps raising
                weight /= repeats(runs, rows, row, weight if alert else 0.0) ** 2
            observe(curve, raw, weight, judge.rows / judge.window * HALF_LIFE)
            note_score(alarm, peaks[0], curve, rows.scores[row], weight, judge.rows * judge.step)
        cover_bursts(bursts, powers, statistics, rows, row)
        if alert:
            return row + 1
    return stop


@kernel
def _with_memory(judges: Array, evidence: Array) -> None:
    """Turns a history's evidence into raw scores."""
    for row in range(len(evidence)):
        now = evidence[row]
        evidence[row] = _raw(judges[0], now)
        _remember(judges[0], now)


@kernel
def _calibrate(judges: Array, curves: Array, alarms: Array, peaks: Array, scores: Array, weights: Array) -> None:
    """Fit the curve to a history's raw scores, and calibrate those. A row without values has no weight."""
    judge, curve = judges[0], curves[0]
    for row in range(len(scores)):
        if weights[row]:
            observe(curve, scores[row], weights[row], 0.0)
    refit(curve, 0.0)
    for row in range(len(scores)):
        scores[row] = calibrated(curve, scores[row]) if weights[row] else 0.0
        if weights[row]:
            judge.rows += 1
            note_score(alarms[0], peaks[0], curve, scores[row], weights[row], judge.rows * judge.step)
    curve.refitted_at = judge.rows / judge.window * HALF_LIFE
