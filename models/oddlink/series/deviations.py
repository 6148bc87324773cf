"""From errors to a score: each error against its own past, smoothed backwards, pooled, calibrated and thresholded."""

import math
from typing import NamedTuple

import numpy as np

from oddlink.alerting.calibration import CURVE, HALF_LIFE, SCORE_TAIL, calibrated, observe, refit
from oddlink.alerting.threshold import ALARM, PEAK, note_score, set_rule
from oddlink.compiled import Array, Record, kernel
from oddlink.series.detector import Expectation
from oddlink.series.settings import SeriesSettings
from oddlink.settings import Threshold
from oddlink.state.state import State

_FLOOR = 0.1
"""Added to every error's scale, in standard units: a near copy of a series may yet be rounded otherwise."""
_SMOOTHING = 0.4
"""The weight of the newest row."""
_FIRST_VIEW = 3.0
"""The forecast counts this many times as much as another view, since it alone says what has just changed."""
_POOLED = 16
"""A row's evidence is the root mean square over this many series, the most deviant: more would drown a fault of two."""
_CLIP = 4.0
"""An error teaches the statistics no more than one of this many deviations."""
_CENTRE_FIRST = 3.0
"""An error's centre rolls this many times faster than the window, and its scale as much slower. Otherwise a shift in
level would be learned as noise, and hide the next fault of that series."""
_HIGH = 1.5
_BRIEF = 10.0
"""Past so many rows, a run of high scores teaches less and less."""
_PATIENCE = 0.125
"""A run that has lasted for this share of the error window is the new normal, and is learned at the full rate."""
_SLOW_SHARE, _SLOW_ROWS = 1 / 48, (2.5, 30.0)
"""Evidence is also averaged over this share of the season, half an hour of a day, within these bounds."""
_DRIFT_ROWS = 250.0
_UNTIMED_STEP = 60.0
"""Seconds that a row without a time counts for in a budget of incidents a day."""

_ERRORS = np.dtype(
    [
        ("trained_centre", "f8"),
        ("trained_variance", "f8"),
        ("trained_power", "f8"),  # the mean square of the clipped error
        ("centre", "f8"),
        ("power", "f8"),
        ("smoothed", "f8"),
        ("drift", "f8"),  # the recent mean square of clipped deviations by the trained statistics
    ],
    align=True,
)
_JUDGE = np.dtype(
    [
        ("middle", "f8"),  # of the history's raw scores
        ("width", "f8"),
        ("slow", "f8"),  # the recent mean of the evidence
        ("slowest", "f8"),  # its cap
        ("slow_rows", "f8"),
        ("window", "f8"),
        ("step", "f8"),
        ("high_share", "f8"),  # of the recent scores, above 2
        ("rows", "i8"),
        ("run", "i8"),  # of high scores: each adds one, and each low one takes one off
    ],
    align=True,
)


class Rows(NamedTuple):
    """A run of rows on their way through. The last three are filled in."""

    observed: Array  # (rows, series), in standard units; NaN for no value
    expected: Array  # (rows, views, series); the errors' rolling centre is added
    doubt: Array
    deviations: Array  # (rows, views, series); NaN for no value
    scores: Array
    levels: Array  # the threshold at each row

    @classmethod
    def of(cls, observed: Array, expectation: Expectation) -> "Rows":
        deviations = np.empty_like(expectation.values)
        return cls(observed, *expectation, deviations, np.zeros(len(observed)), np.zeros(len(observed)))


class Judge:
    def __init__(self, state: State, size: int, views: int) -> None:
        self._errors = state.small("series errors", _ERRORS, views, size)
        self._judge = state.small("series judge", _JUDGE, 1)
        self._peak = state.small("series peak", PEAK, 1)
        self.curve = state.small("series curve", CURVE, 1)
        self.alarm = state.small("series alarm", ALARM, 1)
        self._top = np.empty(min(_POOLED, size))
        if not self._judge["width"][0]:
            self._judge["width"] = self._judge["window"] = self._judge["slow_rows"] = 1.0

    def fit(self, rows: Rows, constant: Array, settings: SeriesSettings, threshold: Threshold) -> None:
        """Start from the errors of a history, which should come from models that had not seen it."""
        for view, series in np.ndindex(self._errors.shape):
            errors = (rows.observed[:, series] - rows.expected[:, view, series]).astype(np.float64)
            known, doubt = ~np.isnan(errors), rows.doubt[:, view, series]
            errors = errors[known & (doubt <= max(_FLOOR, np.median(doubt[known])))]
            centre, variance = np.median(errors), 1.0 if constant[series] else errors.var()
            power = np.minimum((errors - centre) ** 2, _CLIP**2 * (variance + _FLOOR**2)).mean()
            self._errors[view, series] = centre, variance, power, centre, power, 0.0, 0.0
        _replay(self._errors, rows, self._top)
        judged = ~np.isnan(rows.observed).all(axis=1)
        raw, judge = rows.scores[judged], self._judge[0]
        judge["slow"], judge["slowest"] = np.quantile(raw, [0.5, 0.99])
        judge["slow_rows"] = np.clip(_SLOW_SHARE * settings.period, *_SLOW_ROWS)
        judge["window"], judge["high_share"] = settings.error_window, 0.01
        judge["step"] = settings.grid.step if settings.grid.timed else _UNTIMED_STEP
        _with_memory(self._judge, raw)
        middle, high = np.quantile(raw, [0.5, 0.95])
        judge["middle"], judge["width"] = middle, max((high - middle) / 2, 0.01)
        rows.scores[judged] = (raw - middle) / judge["width"]
        self.curve["tail_share"] = SCORE_TAIL
        _calibrate(self._judge, self.curve, self.alarm, self._peak, rows.scores, judged)
        set_rule(self.alarm[0], threshold, self.curve[0])
        rows.levels[:] = self.level

    @property
    def level(self) -> float:
        return float(self.alarm["level"][0])

    @property
    def high_scores(self) -> float:
        """The recent share of scores above 2, over the 1% that is expected."""
        return 100 * float(self._judge["high_share"][0])

    def judge(self, rows: Rows, start: int, frozen: bool) -> int:
        """Score and learn rows from `start`, up to and with the first that alerts. Returns where to go on."""
        return _judge(self._errors, self._judge, self.curve, self.alarm, self._peak, rows, start, frozen, self._top)

    def preview(self, rows: Rows, row: int) -> None:
        """Score one row, and change nothing."""
        rows.scores[row] = self._score(_deviate(self._errors.copy(), rows, row, self._top))
        rows.levels[row] = self.level

    def unsmoothed(self, rows: Rows) -> Array:
        """The (views, series) deviations of a first row by itself. Nothing changes."""
        errors = self._errors.copy()
        errors["smoothed"] = 0.0
        _deviate(errors, rows, 0, self._top)
        deviations: Array = rows.deviations[0] / np.float32(_SMOOTHING)
        return deviations

    def score_of(self, deviations: Array) -> float:
        """Of one row's (views, series) deviations, such as those that remain once muted series are left out."""
        return self._score(_evidence(deviations, self._top))

    def _score(self, evidence: float) -> float:
        return calibrated(self.curve[0], _raw(self._judge[0], evidence)) if evidence else 0.0

    def drift(self, view: int) -> Array:
        """For each series, its recent errors over those of the history: about 1 or less, and at most 4."""
        drift: Array = np.sqrt(self._errors["drift"][view])
        return drift


def pooled(deviations: Array) -> Array:
    """One deviation a series from those of its views, which are the last axis but one."""
    views = deviations.shape[-2]
    sizes: Array = np.sqrt(sum(_share(view, views) * deviations[..., view, :] ** 2 for view in range(views)))
    return sizes


@kernel
def _share(view: int, views: int) -> float:
    return (_FIRST_VIEW if view == 0 else 1.0) / (_FIRST_VIEW + views - 1)


@kernel
def _variance(errors: Record) -> float:
    variance: float = max(errors.trained_variance + errors.power - errors.trained_power, errors.trained_variance / 4)
    return variance + _FLOOR**2


@kernel
def _deviate(statistics: Array, rows: Rows, row: int, top: Array) -> float:
    """Fill in a row's deviations, and return its evidence."""
    for view in range(statistics.shape[0]):
        for series in range(statistics.shape[1]):
            errors, error = statistics[view, series], rows.observed[row, series] - rows.expected[row, view, series]
            rows.expected[row, view, series] += errors.centre
            if np.isnan(error):
                rows.deviations[row, view, series] = np.nan
                continue
            doubt = rows.doubt[row, view, series] ** 2
            deviation = abs(error - errors.centre) / math.sqrt(_variance(errors) + doubt)
            errors.smoothed += _SMOOTHING * (deviation - errors.smoothed)
            rows.deviations[row, view, series] = errors.smoothed
            as_trained = (error - errors.trained_centre) ** 2 / (errors.trained_variance + _FLOOR**2 + doubt)
            errors.drift += (min(as_trained, _CLIP**2) - errors.drift) / _DRIFT_ROWS
    return _evidence(rows.deviations[row], top)


@kernel
def _evidence(deviations: Array, top: Array) -> float:
    """The square root of the highest deviations' root mean square, which tames spikes. 0 for a row without values."""
    for place in range(len(top)):
        top[place] = 0.0
    count = 0
    for series in range(deviations.shape[1]):
        if np.isnan(deviations[0, series]):
            continue
        count += 1
        energy = 0.0
        for view in range(len(deviations)):
            energy += _share(view, len(deviations)) * np.float64(deviations[view, series]) ** 2
        place = len(top) - 1
        if energy > top[place]:
            while place > 0 and energy > top[place - 1]:
                top[place] = top[place - 1]
                place -= 1
            top[place] = energy
    total = 0.0
    for energy in top:
        total += energy
    return math.sqrt(math.sqrt(total / len(top) + _FLOOR**2)) if count else 0.0


@kernel
def _raw(judge: Record, evidence: float) -> float:
    raw: float = (math.log(evidence + judge.slow) - judge.middle) / judge.width
    return raw


@kernel
def _remember(judge: Record, evidence: float) -> None:
    """Evidence that lasts counts for more. The cap keeps a fault that is over from alerting on its memory alone."""
    judge.slow = min(judge.slow + (evidence - judge.slow) / judge.slow_rows, judge.slowest)


@kernel
def _learn(statistics: Array, rows: Rows, row: int, rate: float) -> None:
    for view in range(statistics.shape[0]):
        for series in range(statistics.shape[1]):
            errors, error = statistics[view, series], rows.observed[row, series] - rows.expected[row, view, series]
            scale = math.sqrt(_variance(errors))
            if not np.isnan(error) and rows.doubt[row, view, series] <= scale:
                clipped = min(max(error, -_CLIP * scale), _CLIP * scale)
                errors.centre += rate * _CENTRE_FIRST * clipped
                errors.power += rate / _CENTRE_FIRST * (clipped**2 - errors.power)


@kernel
def _judge(
    statistics: Array,
    judges: Array,
    curves: Array,
    alarms: Array,
    peaks: Array,
    rows: Rows,
    start: int,
    frozen: bool,
    top: Array,
) -> int:
    judge, curve, alarm = judges[0], curves[0], alarms[0]
    for row in range(start, len(rows.scores)):
        evidence = _deviate(statistics, rows, row, top)
        rows.levels[row] = alarm.level
        if evidence == 0.0:
            continue
        raw = _raw(judge, evidence)
        _remember(judge, evidence)
        rows.scores[row] = calibrated(curve, raw)
        judge.rows += 1
        judge.high_share += ((rows.scores[row] > 2.0) - judge.high_share) / (4 * _DRIFT_ROWS)
        alert = rows.scores[row] >= alarm.level
        high = alert or rows.scores[row] >= _HIGH
        judge.run = judge.run + 1 if high else max(judge.run - 1, 0)
        if not frozen:
            # However long a run of high scores lasts, it is one event: it must not become the tail that measures it.
            weight = min(1.0, _BRIEF / judge.run) if high else 1.0
            _learn(statistics, rows, row, (1.0 if judge.run > _PATIENCE * judge.window else weight) / judge.window)
            weight = weight / judge.run if alert else weight**2
            observe(curve, raw, weight, judge.rows / judge.window * HALF_LIFE)
            note_score(alarm, peaks[0], curve, rows.scores[row], weight, judge.rows * judge.step)
        if alert:
            return row + 1
    return len(rows.scores)


@kernel
def _with_memory(judges: Array, evidence: Array) -> None:
    """Turns a history's evidence into raw scores."""
    for row in range(len(evidence)):
        now = evidence[row]
        evidence[row] = _raw(judges[0], now)
        _remember(judges[0], now)


@kernel
def _replay(statistics: Array, rows: Rows, top: Array) -> None:
    """Leaves each row's evidence in place of its score."""
    for row in range(len(rows.scores)):
        rows.scores[row] = _deviate(statistics, rows, row, top)


@kernel
def _calibrate(judges: Array, curves: Array, alarms: Array, peaks: Array, scores: Array, judged: Array) -> None:
    """Fit the curve to a history's raw scores, and calibrate those."""
    judge, curve = judges[0], curves[0]
    for row in range(len(scores)):
        if judged[row]:
            observe(curve, scores[row], 1.0, 0.0)
    refit(curve, 0.0)
    for row in range(len(scores)):
        scores[row] = calibrated(curve, scores[row]) if judged[row] else 0.0
        if judged[row]:
            judge.rows += 1
            note_score(alarms[0], peaks[0], curve, scores[row], 1.0, judge.rows * judge.step)
    curve.refitted_at = judge.rows / judge.window * HALF_LIFE
