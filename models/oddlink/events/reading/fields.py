"""The columns that are not the message: ends, id, outcome, label and time."""

from collections.abc import Callable

import numpy as np
import polars as pl
from numpy.typing import NDArray

from oddlink.errors import InputError
from oddlink.events import times
from oddlink.events.batch import MAX_NAME_BYTES
from oddlink.events.reading.cells import as_numbers, as_text
from oddlink.events.reading.faults import Faults
from oddlink.events.reading.roles import is_outcome_name, outcome_words
from oddlink.events.values import NO_VALUE

_BENIGN = ["-", "false", "no", "n", "normal", "normal.", "benign", "none", "background"]
_UNLABELLED = [*(NO_VALUE - set(_BENIGN)), "unknown", "nan"]
_PLAIN_LABELS = ["true", "yes", "y"]
_DAY_OR_MONTH_FIRST = r"^\D*[0-9]{1,2}[ ,./-]+[0-9]{1,2}[ ,./-]"


def names(cells: pl.Series, field: str, faults: Faults) -> pl.Series:
    """Of nodes, or ids."""
    if cells.dtype.is_nested() or cells.dtype == pl.Object:
        raise InputError(f"column {cells.name!r} holds {cells.dtype.base_type()} values, and {field} must be text")
    if cells.dtype == pl.Boolean or cells.dtype.is_float():
        wrong = cells.is_not_null() if cells.dtype == pl.Boolean else (cells != cells.floor()) | ~cells.is_finite()
        faults.add(wrong, field, "is neither text nor a whole number", cells)
    text = as_text(cells)
    faults.add_for_text(text, field, MAX_NAME_BYTES)
    return text


def renamed(text: pl.Series, rule: Callable[[str], str]) -> pl.Series:
    changes = {name: new or None for name in text.drop_nulls().unique() if (new := rule(name)) != name}
    return text.replace(changes) if changes else text


def outcomes(cells: pl.Series, faults: Faults) -> pl.Series:
    text, name = as_text(cells).str.to_lowercase(), cells.name or "outcome"
    words = {word: "failure" if failed else "success" for word, failed in outcome_words(name).items()}
    way_out = "for plain edges, give --u and --v" if is_outcome_name(name) else "if it is no outcome, list it in --m"
    faults.add(text.is_null(), name, "is missing")
    faults.add(~text.is_in(list(words)), name, f"is neither success nor failure ({way_out})", cells)
    return text.replace(words)


def labels(cells: pl.Series) -> tuple[pl.Series, pl.Series | None]:
    """0 or 1 for each row, and where the column names attacks, those names."""
    numbers = cells.cast(pl.Float64, strict=False).fill_nan(None)
    label = pl.select(pl.when(numbers >= 0).then(numbers > 0)).to_series()
    if numbers.null_count() == cells.null_count() or cells.dtype.is_numeric():
        return label.cast(pl.Int8), None
    text = cells.cast(pl.String)
    word = pl.select(pl.when(numbers.is_null()).then(text.str.to_lowercase())).to_series()
    attack = pl.select(pl.when(~word.is_in(_UNLABELLED)).then(~word.is_in(_BENIGN))).to_series()
    name = pl.select(pl.when(attack & ~word.is_in(_PLAIN_LABELS)).then(text)).to_series()
    return label.fill_null(attack).cast(pl.Int8), name if name.count() else None


def with_day(clock: pl.Series, day: pl.Series) -> pl.Series:
    """Where a time is a time of day alone, the date from the column beside it goes before it."""
    if clock.dtype not in (pl.String, pl.Time) or day.dtype not in (pl.String, pl.Date):
        return clock
    text = clock.dt.to_string("%T%.f") if clock.dtype == pl.Time else clock
    return (day.cast(pl.String) + " " + text).zip_with(text.str.contains("^[0-9]{1,2}:"), text)


class Times:
    """A time column, gathered in pieces. Dates such as 03/04/2026 wait until all of them can settle their order."""

    def __init__(self, spelling: str | None, counts_seconds: bool) -> None:
        times.check_spelling(spelling)
        self._spelling = spelling
        self._may_be_excel = spelling is None and not counts_seconds
        self._seconds: list[NDArray[np.float64]] = []
        self._rows = 0
        self._waiting: list[pl.DataFrame] = []

    def add(self, cells: pl.Series, mark: str | None) -> None:
        if cells.dtype.is_nested() or cells.dtype in (pl.Object, pl.Binary, pl.Time):
            raise InputError(f"column {cells.name!r} holds {cells.dtype.base_type()} values, which are not times")
        self._may_be_excel &= not cells.dtype.is_temporal()
        if not (cells.dtype.is_numeric() or cells.dtype.is_temporal()):
            cells = cells.cast(pl.String)
        if cells.dtype != pl.String:
            found = times.seconds_of_column(cells, self._spelling)
        else:
            found = self._of_text(cells, mark)
        unread = pl.Series(np.isnan(found)) & cells.is_not_null()
        if unread.any():
            rows = unread.arg_true()
            text = cells.gather(rows).cast(pl.String)
            self._waiting.append(pl.DataFrame({"row": rows.cast(pl.Int64) + self._rows, "text": text}))
        self._seconds.append(found)
        self._rows += len(cells)

    def _of_text(self, cells: pl.Series, mark: str | None) -> NDArray[np.float64]:
        if self._spelling and self._spelling not in (*times.UNITS, times.EXCEL):
            return times.seconds_of_column(cells, self._spelling)
        dated = cells.str.contains(":", literal=True).fill_null(False)
        found = np.full(len(cells), np.nan)
        if not dated.all():
            found = times.seconds_of_column(as_numbers(cells, mark), self._spelling)
        if np.isnan(found).any():
            rows = (pl.Series(np.isnan(found)) & ~cells.str.contains(_DAY_OR_MONTH_FIRST)).arg_true()
            found[rows.to_numpy()] = times.seconds_of_column(cells.gather(rows))
        return found

    def finish(self, field: str, now: float, faults: Faults) -> NDArray[np.float64]:
        """Seconds, with NaN for each row at fault."""
        t = np.concatenate(self._seconds)
        self._seconds.clear()
        if self._waiting:
            rows, waiting = pl.concat(self._waiting)
            self._waiting.clear()
            distinct = waiting.unique(maintain_order=True)
            found = pl.Series(times.seconds_of_column(distinct, self._spelling))
            t[rows.to_numpy()] = settled = waiting.replace_strict(distinct, found).to_numpy()
            unread = pl.Series(np.isnan(settled))
            text = pl.DataFrame({"row": rows, "text": waiting}).filter(unread)
            hint = " in the format given" if self._spelling else ""
            faults.add_at(text["row"], field, f"is not a time{hint}", text["text"])
        if self._spelling is None and (pattern := times.pattern_of_digits(t)):
            raise InputError(
                f"every time reads both as a count and as a date in digits: give --time-format '{pattern}', "
                "or --time-format s or ms for a count"
            )
        if self._may_be_excel:
            times.check_not_excel(t, now)
        faults.add(np.isnan(t), field, "is missing")
        impossible = ~times.possible_times(t, now) & ~np.isnan(t)
        faults.add(impossible & (t < 0), field, "is negative, or before 1970")
        faults.add(impossible, field, "is more than a day ahead of the clock")
        t[impossible] = np.nan
        return t
