"""Any table, read as edge files are but with no roles for its columns: for wide files of time series."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from oddlink.errors import InputError
from oddlink.events.reading.cells import as_numbers, decimal_mark, not_numbers
from oddlink.events.reading.faults import Faults
from oddlink.events.reading.pieces import Hints, Piece, opened
from oddlink.events.reading.sources import pieces_of

_INNER = "\0"
"""Marks a column from inside `values` until all are read. No name of a series holds it."""


@dataclass(frozen=True)
class Table:
    frame: pl.DataFrame
    """A row for each row of the file that is not empty. A column of CSV is Float64 if each cell is a number, NaN
    included, or stands for no value (null); else it is String."""
    lines: NDArray[np.int64]
    """Where each row is in the file, from 1."""
    faults: dict[int, str]
    """By row: a wrong number of fields, an open quote, a line that is not JSON."""
    headed: bool
    """False where the file has no header: its columns are then called `1`, `2` and so on."""
    decimal: str | None

    def numbers(self, name: str) -> tuple[pl.Series, pl.Series]:
        """A String column as Float64, and which of its cells are not numbers."""
        numbers = as_numbers(self.frame[name], self.decimal)
        return numbers, not_numbers(self.frame[name], numbers)


def read_table(
    path: str | Path,
    *,
    header: Sequence[str] | None = None,
    decimal: str | None = None,
    listed: Sequence[str] = (),
    texts: Sequence[str] = (),
) -> Table:
    """A record's `values` may hold columns, as in a row that is sent to the service. `listed` names those of a list.

    The columns `texts` hold names, and stay as they were written.
    """
    path, hints = Path(path), Hints(header, listed=listed or None, nested=("values",), prefix=_INNER, nan_is_null=True)
    pieces: list[Piece] = []
    with opened(path) as file:
        for piece in pieces_of(file, path, hints, lambda read: None):
            text = [column for column in piece.cells if column.name in piece.untyped and column.dtype == pl.String]
            text = [column for column in text if column.name.removeprefix(_INNER) not in texts]
            decimal = decimal or decimal_mark(text, piece.semicolons)
            for column in text:
                numbers = as_numbers(column, decimal)
                if not not_numbers(column, numbers).any():
                    piece.cells = piece.cells.with_columns(numbers.alias(column.name))
            hints.floats = set(piece.cells.select(pl.selectors.float()).columns if piece.parses_floats(decimal) else ())
            pieces.append(piece)
        if not any(piece.cells.height for piece in pieces):
            raise InputError("there are no rows to read")
    faults, rows = Faults(), 0
    for piece in pieces:
        known = (
            (row, cause if column is None else f"{column.removeprefix(_INNER)}: {cause}")
            for row, column, cause in piece.faults
        )
        faults.extend(Faults(known), rows)
        rows += len(piece.lines)
    blank = (pl.DataFrame(height=len(piece.lines)) if not piece.cells.width else piece.cells for piece in pieces)
    frame = _unmarked(pl.concat(blank, how="diagonal_relaxed", rechunk=True), path)
    lines = np.concatenate([piece.lines for piece in pieces])
    return Table(frame, lines, dict(faults.first().rows()), pieces[0].headed, decimal)


def _unmarked(frame: pl.DataFrame, path: Path) -> pl.DataFrame:
    """Some rows may have a column in `values`, and others beside it."""
    for name in {name for name in frame.columns if _INNER + name in frame}:
        if (frame[name].is_not_null() & frame[_INNER + name].is_not_null()).any():
            raise InputError(f"{path}: {name!r} stands both in `values` and beside it: rename one")
        frame = frame.with_columns(pl.coalesce(name, _INNER + name)).drop(_INNER + name)
    return frame.rename({name: name.removeprefix(_INNER) for name in frame.columns})
