"""Scores for a whole file of series."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from oddlink.compiled import Array
from oddlink.errors import InputError
from oddlink.progress import Progress, silent
from oddlink.series.files import SeriesFile
from oddlink.series.history import History, own_grid
from oddlink.series.result import SeriesResult, SeriesScores
from oddlink.series.scorer import SeriesScorer

_VALUES_AT_ONCE = 500_000
_BETWEEN = "; "
"""Names in a cell. They may hold spaces and commas themselves."""


def check_fit(scorer: SeriesScorer, history: History) -> list[str]:
    """Refuse rows that a model cannot score, and say what it will make of the rest."""
    given, notes = set(history.names), []
    if given.isdisjoint(scorer.names):
        ours, theirs = scorer.names[0], history.names[0]
        raise InputError(f"no column is one of the model's series, such as {ours!r}; the file has {theirs!r}")
    if scorer.settings.grid.timed and history.t is None:
        raise InputError("the model was trained with times, and the file has none: choose their column with --t")
    for what, names in (
        ("the file lacks these series, so they count as missing", [n for n in scorer.names if n not in given]),
        ("the model lacks these series, so they are not scored", [n for n in history.names if n not in scorer.columns]),
    ):
        if names:
            notes.append(f"{what}: {', '.join(names[:5])}" + (f" and {len(names) - 5} more" if len(names) > 5 else ""))
    if history.t is not None and scorer.settings.grid.timed and len(np.unique(history.t)) > 11:
        step, trained = own_grid(history).step, scorer.settings.grid.step
        if not 0.75 < step / trained < 1.5:
            notes.append(f"the rows are {step:g} s apart, and the model was trained on steps of {trained:g} s")
    return notes


def passes(
    scorer: SeriesScorer, history: History, progress: Progress = silent, record: bool = False
) -> Iterator[tuple[int, SeriesScores]]:
    """The scores of the rows in their order, a piece at a time, each with its first row. `record` files alerts."""
    step = max(1, _VALUES_AT_ONCE // max(len(history.names), len(scorer.names)))
    for start in range(0, len(history), step):
        yield (
            start,
            scorer.score(history[start : start + step].batch(), record=record, last=start + step >= len(history)),
        )
        progress("Scoring", min(start + step, len(history)), len(history))


def score_file(
    scorer: SeriesScorer,
    file: SeriesFile,
    *,
    keep_order: bool = False,
    record: bool = False,
    progress: Progress = silent,
) -> pl.DataFrame:
    """A row for each of the file's, in its order. One whose time cannot be read has no score."""
    order, count = file.in_order(keep_order), len(file.history)
    score, alert = np.full(count, np.nan), np.zeros(count, bool)
    deviations = np.full((count, len(scorer.names)), np.nan, np.float32)
    texts: dict[str, Array] = {name: np.full(count, None) for name in ("series", "neighbors", "flags")}
    texts["flags"][np.setdiff1d(np.arange(count), order)] = "bad-time"
    for start, scores in passes(scorer, file.history[order], progress, record):
        rows = order[start : start + len(scores)]
        score[rows], alert[rows], deviations[rows] = scores.score, scores.alert, scores.deviations
        for row in np.flatnonzero(np.logical_or.reduce([scores.duplicate, *scores.raised.values()])).tolist():
            texts["flags"][rows[row]] = " ".join(scores.flags_of(row) or ["duplicate"])
        for place, result in scores.explained.items():
            assert isinstance(result, SeriesResult)
            texts["series"][rows[place]] = _BETWEEN.join(found.name for found in result.series or ())
            texts["neighbors"][rows[place]] = _BETWEEN.join(each.node for each in result.neighbors or ()) or None
    time = [] if file.time_column is None else [_as_written(file.time_column)]
    columns = [pl.Series("score", score, nan_to_null=True), pl.Series("alert", alert)]
    columns += [pl.Series(name, cells.tolist(), pl.String) for name, cells in texts.items()]
    columns += [pl.Series(f"dev:{name}", deviations[:, at], nan_to_null=True) for name, at in scorer.columns.items()]
    return pl.DataFrame([*time, *columns])


def _as_written(time: pl.Series) -> pl.Series:
    whole = time.dtype.is_float() and (time == time.floor()).all()
    name = "t" if time.name in ("score", "alert", "series", "neighbors", "flags") else time.name
    return (time.cast(pl.Int64, strict=False) if whole else time).alias(name)
