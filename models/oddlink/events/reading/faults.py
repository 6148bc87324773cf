"""The first thing wrong with each row of a table."""

from collections.abc import Iterable

import numpy as np
import polars as pl
from numpy.typing import NDArray

_SHOWN_CHARACTERS = 40
_ERRORS = pl.Schema({"row": pl.Int64, "error": pl.String})


class Faults:
    def __init__(self, known: Iterable[tuple[int, str]] = ()) -> None:
        self._found = [pl.DataFrame(list(known), _ERRORS, orient="row")]

    def add(self, bad: pl.Series | NDArray[np.bool_], field: str, cause: str, cells: pl.Series | None = None) -> None:
        """With `cells`, the cause follows the cell's own text."""
        if bad.any():
            rows = pl.Series(bad).arg_true()
            self.add_at(rows, field, cause, None if cells is None else cells.gather(rows))

    def add_at(self, rows: pl.Series, field: str, cause: str, cells: pl.Series | None) -> None:
        error = pl.lit(f"{field}: {cause}")
        if cells is not None:
            shown = cells.cast(pl.String).fill_null("").str.head(_SHOWN_CHARACTERS).str.replace_all(r"\p{Cc}", " ")
            error = pl.lit(f"{field}: '" + shown + f"' {cause}")
        self._found.append(pl.DataFrame({"row": rows.cast(pl.Int64)}).with_columns(error=error))

    def extend(self, piece: "Faults", first_row: int) -> None:
        self._found.append(piece.first().with_columns(pl.col("row") + first_row))

    def add_for_text(self, text: pl.Series, field: str, most_bytes: int) -> None:
        self.add(text.str.len_bytes() > most_bytes, field, f"is longer than {most_bytes:,} bytes")
        self.add(text.str.contains("\0", literal=True), field, "holds a NUL character")

    def first(self) -> pl.DataFrame:
        return pl.concat(self._found).unique("row", keep="first", maintain_order=True).sort("row")
