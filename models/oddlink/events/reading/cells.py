"""Cells as numbers and as text, however a spreadsheet spelled them."""

from collections.abc import Iterable

import polars as pl

from oddlink.errors import InputError
from oddlink.events.values import NO_VALUE, category_of

_GAP = "[ \u00a0\u202f']"
_EXPONENT = "(?:[eE][+-]?[0-9]+)?"
_WITH_POINT = rf"^[+-]?(?:[0-9]*|[1-9][0-9]{{0,2}}(?:(?:,|{_GAP})[0-9]{{3}})+)(?:\.[0-9]+)?{_EXPONENT}$"
# With no decimal comma, at most two points: 192.168.100.200 is an address.
_WITH_COMMA = (
    rf"^[+-]?(?:(?:[0-9]+|[1-9][0-9]{{0,2}}(?:(?:\.|{_GAP})[0-9]{{3}})+),[0-9]+{_EXPONENT}"
    rf"|[0-9]+{_EXPONENT}|[1-9][0-9]{{0,2}}(?:(?:\.|{_GAP})[0-9]{{3}}){{1,2}})$"
)
_POINT_OR_THOUSANDS = r"^[+-]?[1-9][0-9]{0,2}\.[0-9]{3}$"
_SAMPLE_ROWS = 1000
_EXACT_WHOLE = 2.0**53


def decimal_mark(columns: Iterable[pl.Series], semicolons: bool) -> str | None:
    """The mark that some cells need and none contradicts: `12,5` needs a comma, and `1,234` could have either.

    A spreadsheet puts `semicolons` between cells where its mark is a comma. There `1.234` must be settled too.
    """
    needed, numeric = set(), []
    for column in columns:
        cells = column.head(_SAMPLE_ROWS).drop_nulls()
        point, comma = cells.str.contains(_WITH_POINT), cells.str.contains(_WITH_COMMA)
        if 2 * (point | comma).sum() > len(cells):
            needed |= {mark for mark, only in ((".", point & ~comma), (",", comma & ~point)) if only.any()}
            numeric.append(column)
    if len(needed) == 1:
        return needed.pop()
    for column in numeric if semicolons and not needed else ():
        if len(doubtful := column.filter(column.str.contains(_POINT_OR_THOUSANDS))):
            raise _unsettled(doubtful[0], column.name, "point")
    return None


def _unsettled(cell: str, column: str, mark: str) -> InputError:
    return InputError(
        f"{cell!r} in column {column!r} has either a decimal {mark} or a {mark} between thousands, "
        "and no other number settles it: give --decimal , or --decimal ."
    )


def as_numbers(text: pl.Series, mark: str | None) -> pl.Series:
    """Float64, with null for a cell that is no number."""
    numbers = text.cast(pl.Float64, strict=False)
    if mark != "," and numbers.null_count() == text.null_count():
        return numbers
    odd = (text.str.contains(",|[.]") if mark == "," else numbers.is_null()) | numbers.is_null()
    rows = (odd & text.is_not_null()).arg_true()
    cells = text.gather(rows).str.strip_chars().str.replace("\u2212", "-", literal=True)
    point, comma = cells.str.contains(_WITH_POINT), cells.str.contains(_WITH_COMMA)
    if not (point.any() or comma.any()):
        return numbers
    unsettled = cells.filter(point & comma & cells.str.contains(",", literal=True))
    if mark is None and not unsettled.is_empty():
        raise _unsettled(unsettled[0], text.name, "comma")
    digits = cells.str.replace_all(_GAP, "")
    spelled = (
        pl.when(comma if mark == "," else comma & ~point)
        .then(digits.str.replace_all(".", "", literal=True).str.replace(",", ".", literal=True))
        .when(point)
        .then(digits.str.replace_all(",", "", literal=True))
        .otherwise(cells)
    )
    return numbers.scatter(rows, pl.select(spelled.cast(pl.Float64, strict=False)).to_series())


def not_numbers(text: pl.Series, numbers: pl.Series) -> pl.Series:
    """Which cells hold something that `as_numbers` could not read."""
    unread = numbers.is_null() & text.is_not_null()
    return unread & ~text.str.strip_chars().str.to_lowercase().is_in(list(NO_VALUE)) if unread.any() else unread


def as_text(column: pl.Series, *, trimmed: bool = False) -> pl.Series:
    """As `values.category_of` spells each value, with null for none. `trimmed` text is already so."""
    if column.dtype.is_float():
        column = column.cast(pl.Float64)
        whole = (column == column.floor()) & (column.abs() <= _EXACT_WHOLE)
        digits = column.cast(pl.Int64, strict=False).cast(pl.String)
        if whole.all():
            return digits
        others = {value: category_of(value) for value in column.filter(~whole & column.is_finite()).unique()}
        return digits.zip_with(whole, column.replace_strict(others, default=None, return_dtype=pl.String))
    text = column.cast(pl.String, strict=False)
    if trimmed or column.dtype.is_numeric():
        return text
    text = text.str.strip_chars()
    return text.replace("", None) if (text == "").any() else text
