"""Detectors side by side: each trained on one history, and judged on later rows, causally and row by row."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from oddlink.compiled import Array
from oddlink.errors import InputError
from oddlink.progress import Progress, silent
from oddlink.series.history import History, on_grid, own_grid, ticks_of
from oddlink.series.offline import check_fit, passes
from oddlink.series.scorer import SeriesScorer
from oddlink.series.settings import FEWEST_ROWS, SeriesOptions
from oddlink.series.train import train
from oddlink.settings import Threshold
from oddlink.training.metrics import measure

RootCause = tuple[int, int, list[str]]
"""An incident's first and last row, and the series at fault."""

_FAULT_ROWS = 30
_MOST_FAULTS = 40


class Figures(NamedTuple):
    """From 0 to 1. No row is credited for an alert on another row of its incident."""

    ap: float
    auc: float
    f1: float
    false_alarms: float
    """The share of normal rows that alert."""
    incidents_caught: float
    """The share of the runs of labelled rows that hold an alert."""
    root_cause: float | None
    """For each incident, the share of its n true series among the n of highest peak deviation; their mean."""


def evaluate(
    history: History,
    later: History,
    labels: Array,
    causes: Sequence[RootCause] = (),
    *,
    options: SeriesOptions | None = None,
    threshold: Threshold | None = None,
    watch: Callable[[Array, SeriesScorer], None] | None = None,
    progress: Progress = silent,
) -> Figures:
    """`watch` is shown the scores, NaN for a repeated row, and the scorer, with the incidents filed."""
    if len(labels) != len(later):
        raise InputError(f"there are {len(labels):,} labels for {len(later):,} rows")
    if labels.all() or not labels.any():
        raise InputError("the rows to judge must hold both normal ones and labelled ones")
    if any(first >= len(later) for first, _, _ in causes):
        raise InputError(f"a root cause begins after the last of the {len(later):,} rows to judge")
    scorer = SeriesScorer(train(history, options, threshold=threshold, progress=progress).state())
    check_fit(scorer, later)
    scored = passes(scorer, later, progress, record=watch is not None)
    pieces = [(each.score, each.alert, each.deviations, each.duplicate) for _, each in scored]
    score, alert, deviations, repeated = map(np.concatenate, zip(*pieces, strict=True))
    if watch:
        watch(np.where(repeated, np.nan, score), scorer)
    ranking, runs = measure(labels, score), np.cumsum(np.diff(labels.astype(int), prepend=0) == 1)
    return Figures(
        ap=ranking.ap / 100,
        auc=ranking.auc / 100,
        f1=float(2 * (alert & labels).sum() / (alert.sum() + labels.sum())),
        false_alarms=float(alert[~labels].mean()),
        incidents_caught=len(np.unique(runs[alert & labels])) / int(runs[-1]),
        root_cause=root_cause_share(deviations, scorer.names, causes) if causes else None,
    )


def by_step(rows: History, history: History) -> tuple[History, Array]:
    """Sorted rows with those of one of the history's steps laid over each other, and each row's place among them."""
    if rows.t is None or history.t is None or len(np.unique(history.t)) < FEWEST_ROWS:
        return rows, np.arange(len(rows))
    ticks = ticks_of(rows.t, history.grid or own_grid(history))
    _, firsts, places = np.unique(ticks, return_index=True, return_inverse=True)
    return History(rows.names, on_grid(rows.values, ticks, 0)[0], rows.t[firsts]), places


def root_cause_share(deviations: Array, names: list[str], causes: Sequence[RootCause]) -> float:
    shares = []
    for first, last, series in causes:
        peaks, true = np.nan_to_num(deviations[first : last + 1]).max(axis=0), set(series)
        top = np.argsort(-peaks, kind="stable")[: len(true)]
        shares.append(len(true.intersection(names[column] for column in top)) / len(true))
    return float(np.mean(shares))


def with_faults(later: History, seed: int = 0) -> tuple[History, Array, list[RootCause]]:
    """For rows without labels: now and then one series replays another time of its own, so it stays in its band."""
    random, values = np.random.default_rng(seed), later.values.copy()
    moving = np.flatnonzero(np.fmax.reduce(values) > np.fmin.reduce(values))
    count = min(_MOST_FAULTS, len(later) // (10 * _FAULT_ROWS))
    if not count or not len(moving):
        raise InputError(f"without labels, the rows to judge must be {10 * _FAULT_ROWS} or more, and must vary")
    labels, causes = np.zeros(len(later), bool), []
    for first in ((np.arange(count) + 0.5) * len(later) / count).astype(int).tolist():
        series, rows = random.choice(moving), np.arange(first, first + _FAULT_ROWS)
        away = random.integers(_FAULT_ROWS, len(later) - _FAULT_ROWS)
        values[rows, series], labels[rows] = later.values[(rows + away) % len(later), series], True
        causes.append((first, first + _FAULT_ROWS - 1, [later.names[series]]))
    return History(later.names, values, later.t), labels, causes
