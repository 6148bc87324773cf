"""The library in a notebook: frames in, frames out. A pandas frame gets pandas back, and Polars gets Polars.

Wherever a frame is taken, so is a path or a list of paths. `**reading` are the fields of `FileOptions`, which are the
command line's options for reading files. Bad rows and missing columns are told in an `InputWarning`.
"""

import dataclasses
import sys
import warnings
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from oddlink import history_scores
from oddlink.bundle import Bundle
from oddlink.detectors.contract import TrainingOptions
from oddlink.errors import InputError
from oddlink.events.batch import Column
from oddlink.events.files import history_of, read_history
from oddlink.events.history import FileHistory
from oddlink.events.options import FileOptions
from oddlink.progress import Progress, silent
from oddlink.scorer import GraphScorer
from oddlink.settings import Threshold
from oddlink.training import inspection
from oddlink.training.recipe import Recipe

Frame = Any
"""Of pandas or of Polars. pandas is not a dependency, so its type cannot be named."""

_TRAINING_OPTIONS = {field.name for field in dataclasses.fields(TrainingOptions)}
_LISTS = ("m", "categorical", "numeric", "header")


class InputWarning(UserWarning):
    """Part of the input was not used as it stood."""


def read(data: Frame, **reading: Any) -> pl.DataFrame:
    """The valid rows as oddlink reads them, in order of time."""
    return _history(data, _options(reading)).ordered


def train(
    data: Frame,
    *,
    detector: str = "profile",
    like: Bundle | str | Path | None = None,
    threshold: Threshold | None = None,
    limits: Mapping[str, int] | None = None,
    progress: Progress = silent,
    **options: Any,
) -> Bundle:
    """Learn what is normal from a history. `options` are `**reading`, and those of `TrainingOptions`."""
    if not isinstance(threshold, Threshold | None):
        raise InputError(f'the threshold needs its rule, as in Threshold("fixed", 4.5), not {threshold!r}')
    training = TrainingOptions(**{name: options.pop(name) for name in _TRAINING_OPTIONS.intersection(options)})
    recipe = Recipe.of(detector, training, None if like is None else _bundle(like), limits or {}, threshold)
    bundle = recipe.train(_history(data, _options(options), recipe.columns, recipe.naming, training=True), progress)
    for remark in bundle.training["notes"]:
        warnings.warn(remark, InputWarning, stacklevel=2)
    return bundle


def score(
    data: Frame, bundle: Bundle | str | Path, *, hide_ties: bool = False, progress: Progress = silent, **reading: Any
) -> Frame:
    """One row for each row of `data`, in its order and under its index. Each call starts from the bundle as trained."""
    history, scorer = _to_score(data, _bundle(bundle), reading)
    scores = history_scores.scores(history, scorer, hide_ties=hide_ties, progress=progress)
    return _to_pandas(scores, data.index) if _is_pandas(data) else scores


def explain(data: Frame, bundle: Bundle | str | Path, rows: Any = None, **reading: Any) -> Frame:
    """The parts, flags and implicated neighbors of the alerts, or of `rows`: a mask, positions or pandas's labels."""
    history, scorer = _to_score(data, _bundle(bundle), reading)
    positions = None if rows is None else _positions(rows, data, history.ordered.height + history.bad.height)
    found = history_scores.explanations(history, scorer, positions)
    return _to_pandas(found.drop("row"), data.index[found["row"].to_numpy()]) if _is_pandas(data) else found


def incidents(data: Frame, bundle: Bundle | str | Path, **reading: Any) -> Frame:
    """The alerts of `data` grouped into incidents, each with its origin, path and summary. Highest score first."""
    history, scorer = _to_score(data, _bundle(bundle), reading)
    scorer.score_frame(history.ordered, record=True)
    found = history_scores.incident_table(history_scores.incidents(history, scorer))
    return _to_pandas(found, None) if _is_pandas(data) else found


def inspect(data: Frame, **reading: Any) -> list[inspection.Inspection]:
    """How regular a history is, and which kinds of anomaly it can show: one answer for each relation."""
    return inspection.inspect(_history(data, _options(reading)).ordered)


def _bundle(bundle: Bundle | str | Path) -> Bundle:
    if not isinstance(bundle, Bundle | str | PathLike):
        raise InputError(f"the bundle must be a Bundle or its folder, not {type(bundle).__name__}")
    return bundle if isinstance(bundle, Bundle) else Bundle.load(bundle)


def _positions(rows: Any, data: Frame, height: int) -> list[int]:
    chosen = list(rows) if np.iterable(rows) and not isinstance(rows, str) else [rows]
    if any(isinstance(row, bool | np.bool_) for row in chosen):
        if len(chosen) != height:
            raise InputError(f"the mask has {len(chosen):,} values for {height:,} rows")
        if _is_pandas(data) and hasattr(rows, "iloc") and not rows.index.equals(data.index):
            raise InputError("the mask's index is not the frame's")
        return [position for position, row in enumerate(chosen) if row is True or row is np.True_]
    if not _is_pandas(data):
        return [int(row) for row in chosen]
    if unknown := [label for label in chosen if label not in data.index]:
        raise InputError(f"the frame's index has no label {unknown[0]!r}")
    return [int(position) for position in data.index.get_indexer_for(chosen)]


def _options(reading: dict[str, Any]) -> FileOptions:
    listed: dict[str, Any] = {name: [reading[name]] for name in _LISTS if isinstance(reading.get(name), str)}
    return FileOptions(**reading | listed)


def _to_score(data: Frame, bundle: Bundle, reading: dict[str, Any]) -> tuple[FileHistory, GraphScorer]:
    scorer = history_scores.scorer_of(bundle)
    history = _history(data, history_scores.as_trained(_options(reading), bundle), scorer.columns, scorer.naming)
    history_scores.check_fit(history, bundle)
    return history, scorer


def _history(
    data: Frame,
    options: FileOptions,
    columns: Sequence[Column] | None = None,
    naming: dict[str, Any] | None = None,
    *,
    training: bool = False,
) -> FileHistory:
    paths = data if isinstance(data, list | tuple) else [data]
    if all(isinstance(path, str | PathLike) for path in paths):
        history = read_history(paths, options, columns=columns, naming=naming, training=training)
    elif isinstance(data, pl.DataFrame | pl.LazyFrame):
        history = history_of(data.lazy().collect(), options, columns=columns, naming=naming)
    elif _is_pandas(data):
        history = history_of(_from_pandas(data), options, columns=columns, naming=naming)
    else:
        raise InputError(f"give a pandas or Polars frame, a path or a list of paths, not {type(data).__name__}")
    for remark in dataclasses.replace(history, moved=0).remarks():
        warnings.warn(remark, InputWarning, stacklevel=3)
    return history


def _is_pandas(data: object) -> bool:
    return "pandas" in sys.modules and isinstance(data, sys.modules["pandas"].DataFrame)


def _from_pandas(data: Frame) -> pl.DataFrame:
    """Column by column, since Polars' own conversion needs pyarrow and refuses a column of mixed types."""
    if data.columns.has_duplicates:
        raise InputError(f"two columns are called {data.columns[data.columns.duplicated()][0]!r}")
    if named := [name for name in data.index.names if name is not None and name not in data.columns]:
        data = data.reset_index(named)
    return pl.DataFrame([_column(str(name), column) for name, column in data.items()])


def _column(name: str, column: Any) -> pl.Series:
    if column.dtype.kind == "M" and column.dt.tz is not None:
        column = column.dt.tz_convert(None)
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biufmM":
        values = column.to_numpy()
        values = values.astype(f"{column.dtype.kind}8[us]") if column.dtype.kind in "mM" else values
        return pl.Series(name, values, nan_to_null=True)
    cells = column.astype(object).where(column.notna(), None).tolist()
    try:
        series = pl.Series(name, cells)
    except (TypeError, OverflowError, pl.exceptions.PolarsError):
        series = pl.Series(name, cells, strict=False)
    return series.cast(pl.String) if column.dtype == "category" and series.dtype.is_integer() else series


def _to_pandas(frame: pl.DataFrame, index: Any) -> Frame:
    columns = {column.name: column.to_list() if column.dtype.is_nested() else column.to_numpy() for column in frame}
    return sys.modules["pandas"].DataFrame(columns, index=index)
