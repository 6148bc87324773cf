"""Files of series, and the files of topologies and labels that go with them."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

import numpy as np
import polars as pl

from oddlink.compiled import Array
from oddlink.errors import InputError
from oddlink.events.batch import MAX_TIME
from oddlink.events.reading.cells import as_text
from oddlink.events.reading.pieces import opened
from oddlink.events.reading.roles import folded
from oddlink.events.tables import Table, read_table
from oddlink.events.times import COUNTS_BELOW, check_not_excel, is_time, seconds_of_column
from oddlink.series.history import History
from oddlink.series.long_tables import check_wide, groups, holds_any_metric, widened
from oddlink.series.names import check_name, is_label, is_label_kind, is_row_number, time_rank

_SHOWN = 5
_WITH_UNIT = re.compile(r"[-+]?[0-9][0-9.,]* ?(?:%|°?[A-Za-zµ/]{1,6})")
_LISTED = re.compile(r"(?:\{[^}]*\}|[^,])+")
"""A comma between labels parts no series."""
_ROOT_CAUSE = re.compile(r"([0-9]+)\s*-\s*([0-9]+)\s*:(.+)")


@dataclass
class SeriesFile:
    history: History
    """A row for each row of a wide file, or time of a long one, in its order. A time that cannot be read is NaN."""
    time_column: pl.Series | None = None
    """As it was written."""
    labels: Array | None = None
    notes: list[str] = field(default_factory=list)

    def in_order(self, keep_order: bool = False) -> Array:
        """The rows that can be scored, by time unless the order is kept."""
        t = self.history.t
        if t is None:
            return np.arange(len(self.history))
        rows = np.flatnonzero(~np.isnan(t))
        return rows if keep_order else rows[np.argsort(t[rows], kind="stable")]


def read_series(
    path: str | Path,
    *,
    t: str | None = None,
    time_format: str | None = None,
    decimal: str | None = None,
    header: list[str] | None = None,
    by: Sequence[str] = (),
    known: Sequence[str] = (),
) -> SeriesFile:
    """`known` are a model's series, in the order of a list of `values`. They are series whatever they look like.

    In a long file, the columns `by` say whose each row is.
    """
    table, notes = read_table(path, header=header, decimal=decimal, listed=known, texts=by), list[str]()
    _check_columns(table.frame, "--by", by)
    frame = table.frame.drop(by)
    modelled = set(filter(holds_any_metric, frame.columns)) if by else set(known)
    if frame.height == 1 and table.faults and all(column.is_null().all() for column in frame):
        raise InputError(
            f"{path}: its one record holds no numbers ({table.faults[0]}); "
            'write a record for each row, as pandas does with orient="records"'
        )
    time = _time_column(frame, t, modelled)
    stamps = None if time is None else _with_clock(frame, time)
    times = None if stamps is None else _times(table, stamps, time_format, notes)
    columns, labels, texts, left_out = {}, None, list[str](), dict[str, str]()
    formatted = False
    for name in frame.columns:
        if name == time:
            continue
        numbers, wrong = _numbers(table, name)
        if name not in modelled and is_label(name, numbers):
            labels = np.nan_to_num(numbers) != 0 if labels is None and not wrong.any() else labels
        elif name not in modelled and (wrong.sum() > (~np.isnan(numbers)).sum() or _is_no_series(name, numbers)):
            left_out[name] = _why_left_out(table, name, numbers, wrong)
        else:
            check_name(name)
            columns[name] = numbers
            texts += [_cell(table, name, row) for row in np.flatnonzero(wrong).tolist()]
            formatted |= bool(wrong.any()) and _is_formatted(table, name, int(wrong.argmax()))
    if not columns:
        found_instead = "".join(f"; left out: {why}" for why in list(left_out.values())[:1])
        raise InputError(f"{path}: no column holds numbers; a file of series has one column for each{found_instead}")
    if by and (sole := next((name for name in columns if folded(name) == "value"), None)):
        left_out |= {name: repr(name) for name in columns if name != sole}
        columns = {sole: columns[sole]}
    values = np.column_stack(list(columns.values()))
    values[list(table.faults)] = np.nan
    _note(notes, "columns that are not series are left out", list(left_out.values()))
    _note(notes, "cells that are not numbers count as missing" + " (export plain numbers instead)" * formatted, texts)
    faults = [f"line {table.lines[row]}: {cause}" for row, cause in table.faults.items()]
    _note(notes, "the values of broken rows count as missing", faults)
    found = SeriesFile(History(list(columns), values, times), stamps, labels, notes)
    if by and len(faults) == frame.height:
        raise InputError(f"{path}: no row can be read: {faults[0]}")
    found = _widened(found, table.frame, by) if by else found
    if found.history.t is None:
        return _with_empty_rows(found, Path(path), table.lines)
    keys = sorted(left_out, key=lambda name: is_row_number(name) and frame[name].n_unique() == frame.height)
    check_wide(found.history, path, keys, by, modelled)
    return found


def _widened(long: SeriesFile, frame: pl.DataFrame, by: Sequence[str]) -> SeriesFile:
    if long.time_column is None:
        raise InputError("--by needs a column of times: choose it with --t")
    wide, places, firsts = widened(long.history, pl.DataFrame([as_text(frame[name]) for name in dict.fromkeys(by)]))
    labels = None if long.labels is None else np.bincount(places, long.labels) > 0
    return SeriesFile(wide, long.time_column[firsts], labels, long.notes)


def _check_columns(frame: pl.DataFrame, option: str, names: Sequence[str]) -> None:
    for name in names:
        if name not in frame.columns:
            raise InputError(f"{option} {name}: there is no such column; the first are {', '.join(frame.columns[:8])}")


def _why_left_out(table: Table, name: str, numbers: Array, wrong: Array) -> str:
    if not wrong.any():
        return repr(name)
    first = int(wrong.argmax())
    if _is_formatted(table, name, first):
        return f"formatted (export plain numbers instead), as in {_cell(table, name, first)}"
    return repr(name) if np.isnan(numbers).all() else f"mostly text, as in {_cell(table, name, first)}"


def _is_formatted(table: Table, name: str, row: int) -> bool:
    return bool(_WITH_UNIT.fullmatch(str(table.frame[name][row])))


def _cell(table: Table, name: str, row: int) -> str:
    return f"line {table.lines[row]}, column {name!r}: {table.frame[name][row]!r:.42}"


def _note(notes: list[str], what: str, cases: list[str]) -> None:
    if cases:
        more = f"; and {len(cases) - _SHOWN:,} more" if len(cases) > _SHOWN else ""
        notes.append(f"{what}: {'; '.join(cases[:_SHOWN])}{more}")


def _time_column(frame: pl.DataFrame, chosen: str | None, known: Collection[str]) -> str | None:
    if chosen is not None:
        _check_columns(frame, "--t", [chosen])
        return chosen
    free = [name for name in frame.columns if name not in known]
    named = sorted((rank, name) for name in free if (rank := time_rank(name)) is not None)
    # `time` beside `date` is a time of day, or a series.
    dated = (name for name in (*(name for _, name in named), *free) if _holds_dates(frame[name]))
    return next(dated, next((name for _, name in named if not _holds_measurements(frame[name])), None))


def _holds_measurements(column: pl.Series) -> bool:
    """Such as a `time` that is a response's: small numbers that go up and down, and are no shuffled row numbers."""
    if not column.dtype.is_numeric():
        return False
    numbers = column.cast(pl.Float64).drop_nulls().drop_nans().to_numpy()
    if len(numbers) <= 2 or numbers.max() >= COUNTS_BELOW:
        return False
    steps = np.diff(numbers)
    repeats = len(np.unique(numbers)) < 0.9 * len(numbers)
    return bool(min((steps > 0).mean(), (steps < 0).mean()) > 0.2 and (repeats or (numbers % 1).any()))


def _with_clock(frame: pl.DataFrame, time: str) -> pl.Series:
    """A column of days is joined to one of times of day."""
    for name in frame.columns if frame[time].dtype == pl.String else ():
        clocks = name != time and time_rank(name) is not None and frame[name].dtype == pl.String
        if clocks and frame[name].str.contains(r"^\d\d?:\d\d").any() and not frame[time].str.contains(":").any():
            return frame[time] + " " + frame[name]
    return frame[time]


def _holds_dates(column: pl.Series) -> bool:
    if column.dtype != pl.String:
        return column.dtype in (pl.Datetime, pl.Date)
    cells = column.drop_nulls().head(9)
    return 2 * sum(is_time(cell) and not re.fullmatch(r"[-+0-9.eE]+(?<!-\d\d)", cell) for cell in cells) > len(cells)


def _times(table: Table, column: pl.Series, spelling: str | None, notes: list[str]) -> Array:
    places, firsts = groups(column)  # a long file has each time hundreds of times
    t = seconds_of_column(column[firsts], spelling)[places]
    if spelling is None and not column.dtype.is_temporal():
        check_not_excel(t, datetime.now().timestamp())
    t = np.where((t >= 0) & (t < MAX_TIME), t, np.nan)
    wrong = np.flatnonzero(np.isnan(t)).tolist()
    if 2 * len(wrong) > len(t):
        raise InputError(
            f"column {column.name!r} is taken for the time, and line {table.lines[wrong[0]]} has "
            f"{column[wrong[0]]!r:.42}: give --time-format, or choose another column with --t"
        )
    cases = [f"line {table.lines[row]}: {column[row]!r:.42}" for row in wrong]
    _note(notes, "rows whose time cannot be read are passed over", cases)
    return t


def _numbers(table: Table, name: str) -> tuple[Array, Array]:
    """A column's numbers, and which of its cells hold something else."""
    column = table.frame[name]
    if column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null):
        return column.cast(pl.Float64).to_numpy(), np.zeros(len(column), bool)
    if column.dtype != pl.String:
        return np.full(len(column), np.nan), column.is_not_null().to_numpy()
    numbers, wrong = table.numbers(name)
    switches = column.str.to_lowercase().replace_strict({"true": 1.0, "false": 0.0}, default=None)
    return numbers.fill_null(switches).to_numpy(), (wrong & switches.is_null()).fill_null(False).to_numpy()


def _is_no_series(name: str, numbers: Array) -> bool:
    """A row number, a second time, or a label's kind."""
    steps = np.diff(numbers[np.isfinite(numbers)])
    rises = bool((steps > 0).sum() >= 0.9 * len(steps))
    return is_label_kind(name) or (rises and (is_row_number(name) or time_rank(name) is not None))


def _with_empty_rows(found: SeriesFile, path: Path, lines: Array) -> SeriesFile:
    """Without times, a line of bare separators between two rows is a step at which every value is missing."""
    skipped = set(np.setdiff1d(np.arange(lines[0], lines[-1]), lines).tolist())
    if not skipped:
        return found
    with opened(path) as file:
        empty = [n for n, line in enumerate(file, 1) if n in skipped and re.fullmatch(rb"[,;\t|]+\s*", line)]
    places = np.searchsorted(lines, empty)
    _note(found.notes, "empty rows count as steps without values", [f"line {line}" for line in empty])
    found.history = History(found.history.names, np.insert(found.history.values, places, np.nan, axis=0))
    found.labels = None if found.labels is None else np.insert(found.labels, places, False)
    return found


def read_topology(path: str | Path) -> list[tuple[str, str]]:
    """The first two columns name the ends of each edge. A header is one more pair, of names that no series has."""
    table = read_table(path)
    if table.frame.width < 2:
        raise InputError(f"{path}: a topology has two columns, with the names of the series at the ends of each edge")
    ends = [as_text(table.frame[name]) for name in table.frame.columns[:2]]
    pairs = [(first, second) for first, second in zip(*ends, strict=True) if first and second]
    first, second = table.frame.columns[:2]
    return [(first, second), *pairs] if table.headed else pairs


def read_labels(path: str | Path) -> Array:
    """One row for each row of a file of series: 0 for normal."""
    table = read_table(path)
    name = next(filter(is_label, table.frame.columns), table.frame.columns[-1])
    numbers, _ = _numbers(table, name)
    if np.isnan(numbers).any():
        raise InputError(f"{path}: line {table.lines[np.isnan(numbers).argmax()]}: a label must be 0 or 1")
    labels: Array = numbers != 0
    return labels


def read_root_causes(path: str | Path, names: list[str]) -> list[tuple[int, int, list[str]]]:
    """Lines of `first-last:series,series`, with rows counted from 0, and series named or counted from 1."""
    causes, known = [], {str(place): name for place, name in enumerate(names, 1)} | {name: name for name in names}
    for number, line in enumerate(Path(path).read_text("utf-8-sig", "replace").splitlines(), 1):
        if line.strip():
            parts = _ROOT_CAUSE.fullmatch(line.strip())
            series = [known.get(each.strip(), "") for each in _LISTED.findall(parts[3])] if parts else []
            if not (parts and series and all(series) and int(parts[1]) <= int(parts[2])):
                raise InputError(f"{path}: line {number} must be like 120-135:2,7, with series that the file has")
            causes.append((int(parts[1]), int(parts[2]), series))
    return causes
