"""Shared by the tests of series."""

import numpy as np
import polars as pl
from typer.testing import CliRunner

from oddlink.series.history import History
from oddlink.series.scorer import SeriesScorer
from oddlink.series.settings import SeriesOptions
from oddlink.series.train import train
from oddlink_service.cli.main import app

DAY, PAST, FAULT = 288, 2000, slice(400, 550)
"""In rows: a season, the history, and where among the later rows m0 and m1 drift apart."""


def scorer_for(history, **options):
    return SeriesScorer(train(history, SeriesOptions(**options)).state())


def changed(history, rows, columns, value):
    values = history.values.copy()
    values[rows, columns] = value
    return History(history.names, values, history.t)


def shifted(rows, column, deviations, start=0):
    return changed(
        rows, slice(start, None), column, rows.values[start:, column] + deviations * rows.values[:, column].std()
    )


def in_parts(rows, senders, delays=0.0):
    """Each sender has its own columns. `delays`, in steps, are for each sender, or for each row and sender."""
    count, size = rows.values.shape
    own = np.tile(np.arange(size) * senders // size == np.arange(senders)[:, None], (count, 1))
    parts = History(rows.names, np.where(own, rows.values.repeat(senders, axis=0), np.nan), rows.t.repeat(senders))
    parts = parts[np.argsort((np.arange(count)[:, None] + np.zeros(senders) + delays).ravel(), kind="stable")]
    return parts[~np.isnan(parts.values).all(axis=1)]


def untimed(history):
    return History(history.names, history.values)


def frame_of(history):
    frame = pl.DataFrame(history.values, history.names, orient="row").fill_nan(None)
    return frame if history.t is None else frame.insert_column(0, pl.Series("t", history.t.astype(np.int64)))


def written(history, path):
    frame_of(history).write_csv(path)
    return path


def oddlink(*arguments):
    result = CliRunner().invoke(app, ["series", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output
