"""A long table, with a row for each time and host or metric, becomes a wide one."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from oddlink.compiled import Array
from oddlink.errors import InputError
from oddlink.events.reading.roles import folded
from oddlink.series.batch import MAX_SERIES
from oddlink.series.history import MOST_VALUES_READ, History
from oddlink.series.names import series_name

_VALUE_NAMES = ("value", "val", "y")
"""A column that is called so does not name its metric. InfluxDB's is `_value`, and Prophet's is `y`."""


class Widened(NamedTuple):
    history: History
    places: Array
    """Of each long row among the wide ones."""
    firsts: Array
    """The first long row of each wide one."""


def holds_any_metric(column: str) -> bool:
    return folded(column) in _VALUE_NAMES


def widened(rows: History, keys: pl.DataFrame) -> Widened:
    """A row for each time, in the order of their first mention. A key that comes again at a time begins another.

    `keys` are text. Series are named as Prometheus would, and there are none without a value.
    """
    assert rows.t is not None
    senders, first_of_sender = groups(keys.to_struct())
    times = groups(pl.Series(rows.t))[0]
    places, firsts = groups(pl.Series(times + len(rows) * _turns(times * len(first_of_sender) + senders)))
    given = ~np.isnan(rows.values)
    pairs = [(column, np.flatnonzero(np.bincount(senders[given[:, column]]))) for column in range(len(rows.names))]
    _check_room(sum(len(some) for _, some in pairs), len(firsts))
    named = {
        (column, sender): _name(rows.names, column, keys.row(int(first_of_sender[sender]), named=True))
        for column, some in pairs
        for sender in some.tolist()
    }
    names = {name: place for place, name in enumerate(sorted(set(named.values())))}
    values = np.full((len(firsts), len(names)), np.nan)
    for column, some in pairs:
        wide, cells = np.array([names[named[column, sender]] for sender in some.tolist()], np.int64), given[:, column]
        values[places[cells], wide[np.searchsorted(some, senders[cells])]] = rows.values[cells, column]
    return Widened(History(list(names), values, rows.t[firsts]), places, firsts)


def check_wide(rows: History, path: str | Path, left_out: list[str], by: Sequence[str], known: set[str]) -> None:
    """Refuse a table that seems long: its series would be laid over each other."""
    assert rows.t is not None
    if len(np.unique(rows.t)) == len(rows):
        return
    if not (repeating := sum(_repeat(rows.t[~np.isnan(each)]) for each in rows.values.T)):
        return
    numbered = None if by or left_out or repeating == 1 else _key_among(rows)  # a key repeats too
    if keys := left_out or ([] if numbered is None or numbered in known else [numbered]):
        raise InputError(
            f"{path}: the times repeat, perhaps once for each {keys[0]!r}; "
            f"name {'all ' * bool(by)}the columns that tell the series apart with --by"
        )


def _repeat(times: Array) -> bool:
    """Those of one column's values. Where each sender has its own columns, only the file's do."""
    return 0 < 2 * len(np.unique(times)) <= len(times)


def _key_among(rows: History) -> str | None:
    """A column of a few whole numbers that tells the rows of each time apart, as the number of a sensor does."""
    times = pl.DataFrame([rows.t]).n_unique()
    for name, column in zip(rows.names, rows.values.T, strict=True):
        if (column == np.floor(column)).all():
            pairs, keys = pl.DataFrame([rows.t, column]).n_unique(), pl.DataFrame([column]).n_unique()
            if pairs >= 1.5 * times and 2 * pairs >= keys * times and pairs >= 0.99 * len(column):
                return name
    return None


def groups(column: pl.Series) -> tuple[Array, Array]:
    """Each row's group of equal cells, in the order of their first mention, and each group's first row."""
    first = column.to_frame("key").with_row_index().select(pl.min("index").over("key")).to_series().to_numpy()
    begins = first == np.arange(len(first))
    return (np.cumsum(begins) - 1)[first], np.flatnonzero(begins)


def _turns(keys: Array) -> Array:
    """How often each key has come before."""
    order, places, turns = np.argsort(keys, kind="stable"), np.arange(len(keys)), np.empty(len(keys), np.int64)
    turns[order] = places - np.maximum.accumulate(places * (np.diff(keys[order], prepend=-1) > 0))
    return turns


def _name(columns: list[str], column: int, key: dict[str, str | None]) -> str:
    metric = key.pop(next(iter(key))) if len(columns) == 1 and holds_any_metric(columns[0]) else columns[column]
    return series_name({label: text for label, text in key.items() if text is not None}, metric)


def _check_room(series: int, rows: int) -> None:
    if not series:
        raise InputError("no row holds a number")
    if series > MAX_SERIES:
        raise InputError(f"--by gives {series:,} series, and a set holds up to {MAX_SERIES:,}")
    if series * rows > MOST_VALUES_READ:
        raise InputError(
            f"{series:,} series at {rows:,} different times come to more than {MOST_VALUES_READ:,} cells: "
            "round the times to the step, or take a shorter span"
        )
