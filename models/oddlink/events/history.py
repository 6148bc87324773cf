"""What was read from files or from a frame, with an account of how."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

_BAD_ROWS_SHOWN = 5


class ColumnReading(NamedTuple):
    name: str
    """In the file."""
    role: str
    """A field, `numeric`, `categorical` or `left out`."""
    why: str = ""


@dataclass
class FileHistory:
    ordered: pl.DataFrame
    """The valid rows, in the order in which to replay them."""
    rows: NDArray[np.int64]
    """For each of those, its place among all rows of the input, bad ones included."""
    bad: pl.DataFrame
    """The bad rows: `row`, `place`, `error`, and whatever could be read of their ends, time, id and label."""
    moved: int
    """How many rows are earlier in time than some row above them, if sorting moved them."""
    columns: list[ColumnReading]
    notes: list[str] = field(default_factory=list)
    naming: dict[str, Any] | None = None
    """The rules by which the names of logons were read."""

    @property
    def frame(self) -> pl.DataFrame:
        """The valid rows, in the order of the input."""
        return self.ordered[np.argsort(self.rows)] if self.moved else self.ordered

    def remarks(self) -> list[str]:
        """All that a user should hear about the reading."""
        remarks = list(self.notes)
        if self.bad.height:
            remarks.append(describe_bad_rows(self.bad, self.bad.height + self.ordered.height))
        if self.moved:
            remarks.append(
                f"Sorted by time: {counted(self.moved, 'row')} came after a later one. "
                "--keep-order replays rows as they arrived."
            )
        return remarks


def describe_bad_rows(bad: pl.DataFrame, total: int) -> str:
    shown = [f"  {place}: {error}" for place, error in bad.head(_BAD_ROWS_SHOWN).select("place", "error").rows()]
    more = [f"  and {bad.height - len(shown):,} more"] * (bad.height > len(shown))
    return "\n".join([f"{bad.height:,} of {counted(total, 'row')} cannot be used:", *shown, *more])


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
