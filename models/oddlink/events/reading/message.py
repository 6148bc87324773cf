"""The columns of the message: the kind of each, and its values."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import polars as pl

from oddlink.errors import InputError
from oddlink.events.batch import MAX_COLUMNS, MAX_VALUE_BYTES, Column
from oddlink.events.options import FileOptions
from oddlink.events.reading.cells import as_numbers, as_text, not_numbers
from oddlink.events.reading.faults import Faults
from oddlink.events.reading.pieces import NESTED
from oddlink.events.reading.roles import ColumnNames, matches
from oddlink.events.values import BOOLEANS

_MOST_TEXT_AMONG_NUMBERS = 0.05
"""Up to this share, or one cell, text in a column of numbers makes bad rows. Past it, the column is categorical."""
_NAME_OF_A_CODE = re.compile(r"(?:^|[\W_])(?i:type|code|port|id|status|proto|protocol)$|[a-z](?:Type|Code|Port|I[dD])$")
_MOST_CODES = 100
_LEAST_ROWS_COUNTED = 20


@dataclass
class MessageColumn:
    name: str
    kind: Literal["numeric", "categorical"] | None = None
    """None until a value is seen."""
    why: str = ""
    """Empty where the kind is a guess from the values."""
    booleans: bool = False
    numbers: int = 0
    others: int = 0

    @property
    def misjudged(self) -> bool:
        """Whether the first rows held numbers, and the whole column is text after all."""
        return self.kind == "numeric" and not self.why and _is_text(self.numbers, self.others)


class Message:
    """Of all the tables of one history."""

    def __init__(self, options: FileOptions, bundled: Sequence[Column] | None, text: Sequence[str] = ()) -> None:
        self._options, self._text = options, text
        self.fixed = bundled is not None
        self.columns = {each.name: MessageColumn(each.name, each.kind, "as in the bundle") for each in bundled or ()}
        self.met: set[str] = set()
        self._names = ColumnNames(self.columns)

    def column(self, cells: pl.Series, neighbors: Sequence[str]) -> MessageColumn | str:
        """The part of the message that a table's column is, or the reason why it is none."""
        name = cells.name.removeprefix(NESTED)
        if cells.dtype.is_nested() or cells.dtype.is_temporal() or cells.dtype in (pl.Binary, pl.Object):
            return f"{cells.dtype.base_type()} is neither a number nor text"
        name = self._names.find(name, neighbors) or name
        if name not in self.columns:
            if self.fixed:
                return "not in the bundle"
            if self._options.m is None and _counts_rows(cells):
                return "a row number"
            if len(self.columns) == MAX_COLUMNS:
                raise InputError(f"a message has at most {MAX_COLUMNS:,} columns: choose some with --m")
            self.columns[name] = self._new(name)
            self._names.add(name)
        self.met.add(name)
        return self.columns[name]

    def _new(self, name: str) -> MessageColumn:
        if matches(name, self._options.categorical):
            return MessageColumn(name, "categorical", "by --categorical")
        if matches(name, self._options.numeric):
            return MessageColumn(name, "numeric", "by --numeric")
        return MessageColumn(name, "categorical" if name in self._text else None)


def values(column: MessageColumn, cells: pl.Series, untyped: bool, mark: str | None, faults: Faults) -> pl.Series:
    """Float64 or String, by the column's kind, which its first values settle."""
    if cells.null_count() == len(cells):
        return pl.repeat(None, len(cells), eager=True)
    if column.kind is None:
        _settle(column, cells, untyped, mark)
    if column.kind == "categorical":
        text = as_text(cells, trimmed=untyped)
        if cells.dtype.is_float():
            faults.add(~cells.is_finite(), column.name, "is not a finite number", cells)
        if untyped and (column.booleans or text.drop_nulls().head(100).is_in([*BOOLEANS, *BOOLEANS.values()]).all()):
            column.booleans = True
            text = text.replace(BOOLEANS)  # pandas writes True where JSON has true
        faults.add_for_text(text, column.name, MAX_VALUE_BYTES)
        return text
    if cells.dtype.is_numeric() or cells.dtype == pl.Boolean:
        numbers = cells.cast(pl.Float64)
    else:
        text = cells.cast(pl.String)
        numbers = as_numbers(text, mark)
        unread = not_numbers(text, numbers)
        column.others += int(unread.sum())
        faults.add(unread, column.name, "is not a number", text)
    column.numbers += numbers.count()
    faults.add(~numbers.is_finite(), column.name, "is not a finite number", cells)
    return numbers


def _settle(column: MessageColumn, cells: pl.Series, untyped: bool, mark: str | None) -> None:
    numbers = cells
    if not cells.dtype.is_numeric():
        cells = as_text(cells, trimmed=untyped)
        if not (untyped or _are_amounts(cells)):
            column.kind = "categorical"
            return
        if cells.str.contains("^0[0-9]+$").any():
            column.kind, column.why = "categorical", "its numbers have leading zeros"
            return
        # Either mark tells whether a cell is a number.
        numbers = as_numbers(cells, mark or ".")
        if _is_text(numbers.count(), int(not_numbers(cells, numbers).sum())):
            column.kind = "categorical"
            return
    if _NAME_OF_A_CODE.search(column.name) and (numbers.cast(pl.Float64) % 1 == 0).all():
        column.kind, column.why = "categorical", "whole numbers under the name of a code"
    else:
        column.kind = "numeric"


def _are_amounts(text: pl.Series) -> bool:
    """Whether numbers that JSON or Parquet holds as text are measurements even so, as `"512"` bytes is."""
    numbers = text.drop_nulls().cast(pl.Float64, strict=False)
    return not numbers.has_nulls() and ((numbers % 1 != 0).any() or numbers.n_unique() > _MOST_CODES)


def _is_text(numbers: int, others: int) -> bool:
    return others >= numbers or others > max(1, _MOST_TEXT_AMONG_NUMBERS * (numbers + others))


def _counts_rows(cells: pl.Series) -> bool:
    if len(cells) < _LEAST_ROWS_COUNTED or not (cells.dtype.is_numeric() or cells.dtype == pl.String):
        return False
    steps = cells.head(1000).cast(pl.Float64, strict=False).diff()
    return steps.null_count() == 1 and bool((steps == 1).all())
