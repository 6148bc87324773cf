"""Rows gathered from pieces, with where each came from and what is wrong with it."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from oddlink.events.reading.faults import Faults


class Gathered:
    def __init__(self) -> None:
        self.rows = 0
        self.faults = Faults()
        self._chunks: dict[str, list[tuple[int, pl.Series]]] = {}
        self._lines: list[NDArray[np.int64]] = []
        self._sources: list[tuple[int, str]] = []

    def add(self, source: str, lines: NDArray[np.int64], columns: dict[str, pl.Series], faults: Faults) -> None:
        """`source` is what goes before a line's number, such as `edges.csv, line`."""
        for name, column in columns.items():
            chunks = self._chunks.setdefault(name, [])
            if column.count():
                chunks.append((self.rows, column))
        self.faults.extend(faults, self.rows)
        self._lines.append(lines)
        self._sources.append((self.rows, source))
        self.rows += len(lines)

    def names(self) -> list[str]:
        return list(self._chunks)

    def take(self, name: str, dtype: pl.DataType) -> pl.Series:
        """A whole column, with null where a piece did not have it. Its pieces are let go."""
        parts, end = [], 0
        for start, chunk in [*self._chunks.pop(name, ()), (self.rows, pl.Series(dtype=dtype))]:
            if start > end:
                parts.append(pl.repeat(None, start - end, dtype=dtype, eager=True))
            parts.append(chunk)
            end = start + len(chunk)
        return pl.concat(parts, rechunk=False).alias(name)

    def lines(self) -> NDArray[np.int64]:
        return np.concatenate(self._lines)

    def bad_rows(self) -> pl.DataFrame:
        """`row`, `place` and `error`."""
        bad = self.faults.first()
        rows = bad["row"].to_numpy()
        starts, sources = zip(*self._sources, strict=True)
        source = pl.Series(sources).gather(np.searchsorted(starts, rows, side="right") - 1)
        return bad.with_columns(place=source + " " + pl.Series(self.lines()[rows]).cast(pl.String))
