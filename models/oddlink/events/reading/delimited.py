"""CSV and its kin, as people save them: any usual separator, a title above the header, empty rows, padded cells.

Polars reads a block whose lines are all regular. Any other block is read line by line, so that a bad line is named and
costs no other.
"""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from oddlink.errors import InputError
from oddlink.events import times
from oddlink.events.reading.pieces import Fault, Hints, Piece, check_names, list_names
from oddlink.events.writing import FORMULA

_SPACES = " "
_SEPARATORS = ("\t", ";", ",", "|", _SPACES)
"""Where two fit, the first wins: a comma is often inside a cell, and a tab hardly ever."""
_SAMPLE_LINES = 100
_MAX_RECORD_LINES = 50
"""A quote that is still open after so many lines was never meant to hold a line break."""
_MAX_WIDTH = 20_000
_PREAMBLE = re.compile(r"(?:[#%]|sep=.$)")
_GUARDED = re.compile(f"^'({FORMULA})")
_JODIE_FEATURES = "comma_separated_list_of_features"


class _Shape(NamedTuple):
    separator: str
    names: list[str]
    headed: bool
    skipped: int
    """Lines above the first row."""


def pieces(blocks: Iterator[str], hints: Hints) -> Iterator[Piece]:
    top = next(blocks).split("\n", _SAMPLE_LINES)
    shape = _shape(top[:_SAMPLE_LINES], hints)
    line = shape.skipped + 1
    for block in _with_closed_quotes(itertools.chain(["\n".join(top[shape.skipped :])], blocks)):
        body = block.rstrip("\n")
        rows = body.count("\n") + 1
        cells = _read_regular(body, rows, shape, hints.floats)
        if cells is None:
            piece = _read_by_line(body.split("\n"), line, shape)
        else:
            piece = Piece(cells, np.arange(line, line + rows))
        if "'" in body:
            piece.cells = piece.cells.with_columns(pl.selectors.string().str.replace(_GUARDED.pattern, "${1}"))
        piece.untyped, piece.headed, piece.semicolons = shape.names, shape.headed, shape.separator == ";"
        yield piece
        line += rows - 1 + len(block) - len(body)


def _shape(sample: list[str], hints: Hints) -> _Shape:
    numbered = [(number, line) for number, line in enumerate(sample) if re.search(r"[^\s,;|]", line)]
    if not hints.header:
        for (number, line), separator in itertools.product(numbered, _SEPARATORS):
            cells = _split(line.removeprefix("# "), separator)
            prose = separator == _SPACES and not _is_wide(numbered, _SPACES, len(cells))
            if hints.is_header(cells) and not prose:
                below = [_split(line, separator) for later, line in numbered if later > number]
                return _Shape(separator, _names(cells, below), True, number + 1)
    numbered = list(itertools.dropwhile(lambda each: _PREAMBLE.match(each[1]), numbered))
    if not numbered:
        raise InputError("the file has no rows")
    separator = _separator([line for _, line in numbered])
    rows = {number: _split(line, separator) for number, line in numbered}
    width = _commonest(max(_filled_width(cells), 1) for cells in rows.values())
    start = _first_row(rows, width)
    below = [cells for number, cells in rows.items() if number > start]
    if hints.header:
        if len(hints.header) not in (width, len(rows[start])):
            raise InputError(f"--header gives {len(hints.header)} names, and the rows have {width} fields")
        own_header = bool(below) and any(map(_is_value, below[0])) and not any(map(_is_value, rows[start]))
        return _Shape(separator, _names(hints.header, below), True, start + 1 if own_header else numbered[0][0])
    if _looks_like(rows[start], below[0] if below else rows[start]):
        width = max(width, _commonest(map(len, below)))
        return _Shape(separator, [str(position + 1) for position in range(width)], False, numbered[0][0])
    return _Shape(separator, _names(rows[start], below), True, start + 1)


def _first_row(rows: dict[int, list[str]], width: int) -> int:
    """Of the table itself: a title is narrower than it, and a row of group names has fewer names than the header."""
    wide = [number for number, cells in rows.items() if 2 * sum(map(bool, cells)) > width] or list(rows)
    worded = list(itertools.takewhile(lambda number: not any(map(_is_value, rows[number])), wide))
    if not 0 < len(worded) < len(wide):
        return wide[0]
    return max(worded, key=lambda number: len(set(filter(None, rows[number]))))


def _is_wide(numbered: list[tuple[int, str]], separator: str, width: int) -> bool:
    return _commonest(len(_split(line, separator)) for _, line in numbered) == width


def _separator(lines: list[str]) -> str:
    """The one that cuts the most lines into the same number of cells."""

    def regular_lines(separator: str) -> int:
        widths = Counter(len(_split(line, separator)) for line in lines)
        return max((count for width, count in widths.items() if width > 1), default=0)

    best = max(_SEPARATORS[:-1], key=regular_lines)
    if 2 * regular_lines(best) > len(lines):
        return best
    # One column of dates and times has a space in every line but its header.
    return _SPACES if 2 * regular_lines(_SPACES) > len(lines) and len(lines[0].split()) > 1 else best


def _commonest(widths: Iterable[int]) -> int:
    counts = Counter(widths)
    return max(counts, key=lambda width: (counts[width], width), default=0)


def _filled_width(cells: Sequence[str]) -> int:
    return max((position for position, cell in enumerate(cells, 1) if cell), default=0)


def _looks_like(first: Sequence[str], second: Sequence[str]) -> bool:
    """Whether a first row is data: it has numbers and times where the next has them."""
    if len(first) > 3 and list(first) == [str(position) for position in range(len(first))]:
        return False  # pandas' own names for columns
    above = [cell for cell, below in zip(first, second, strict=False) if cell and _is_value(below)]
    return bool(above) and all(map(_is_value, above))


def _is_value(cell: str) -> bool:
    return bool(re.fullmatch(r"[+-]?[0-9.,]+(?:[eE][+-]?[0-9]+)?|[0-9][0-9 ./:TZAPM+-]+", cell)) or times.is_time(cell)


def _names(header: Sequence[str], below: list[list[str]]) -> list[str]:
    names = [_GUARDED.sub(r"\1", name) for name in header[: max(_filled_width(header), 1)]]
    if names[-1] == _JODIE_FEATURES and below:
        names[-1:] = list_names(_commonest(map(len, below)) - len(names) + 1)
    if len(names) > _MAX_WIDTH:
        raise InputError(f"the table has {len(names):,} columns, and at most {_MAX_WIDTH:,} are read")
    names = [name or f"Unnamed: {position}" for position, name in enumerate(names)]
    check_names(names)
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise InputError(f"{count} columns are called {name!r}: give each its own name")
    return names


def _split(line: str, separator: str) -> list[str]:
    if '"' not in line:
        return line.split() if separator == _SPACES else [cell.strip() for cell in line.split(separator)]
    try:
        return [
            cell.strip() for cell in next(csv.reader([line.strip(" ")], delimiter=separator, skipinitialspace=True))
        ]
    except csv.Error:
        return [line]


def _with_closed_quotes(blocks: Iterator[str]) -> Iterator[str]:
    """Move a block's last lines to the next one where they begin a quoted cell that they do not end."""
    carried = ""
    for block in blocks:
        block, carried = carried + block, ""
        if '"' in block and block.count('"') % 2:
            for line in reversed(block.removesuffix("\n").rsplit("\n", _MAX_RECORD_LINES)[1:]):
                carried = f"{line}\n{carried}"
                if line.count('"') % 2:
                    block = block.removesuffix("\n")[: 1 - len(carried)]
                    break
            else:
                carried = ""
        yield block
    if carried:
        yield carried


def _read_regular(body: str, rows: int, shape: _Shape, floats: set[str]) -> pl.DataFrame | None:
    """The cells, if each line is one row with a field for every column."""
    separator, names = shape.separator, shape.names
    if ('"' in body and f'{separator} "' in body) or (separator == _SPACES and ("  " in body or "\t" in body)):
        return None
    spare = len(names)
    header = separator.join(map(str, range(spare + 1)))
    data = f"{header}\n{body}\n".encode()
    for parsed in (floats, set()) if floats else (floats,):
        schema = {str(position): pl.Float64 if name in parsed else pl.String for position, name in enumerate(names)}
        try:
            cells = pl.read_csv(data, separator=separator, schema={**schema, str(spare): pl.String})
            break
        except pl.exceptions.PolarsError:
            continue
    else:
        return None
    if cells.height != rows or cells.drop_in_place(str(spare)).null_count() < rows:
        return None
    cells.columns = names
    if cells[names[-1]].has_nulls() and len(names) > 1:
        # Polars gives null both for an empty field and for one that is not there.
        lines = pl.Series([body]).str.split("\n").explode()
        if (lines.str.count_matches(separator, literal=True) < len(names) - 1).any():
            return None
    if " " in body or (separator != "\t" and "\t" in body):
        cells = cells.with_columns(pl.selectors.string().str.strip_chars())
    if '"' in body or " " in body or "\t" in body:
        text = pl.selectors.string()
        cells = cells.with_columns(pl.when(text != "").then(text))
    if cells[names[0]].has_nulls() and cells.select(pl.all_horizontal(pl.all().is_null()).any()).item():
        return None
    return cells


def _read_by_line(lines: list[str], first_line: int, shape: _Shape) -> Piece:
    width = len(shape.names)
    rows: list[list[str]] = []
    numbers, faults = [], []
    at = 0
    while at < len(lines):
        cells, used, cause = _record(lines, at, shape.separator, width)
        if any(cells):
            if cause is None and (len(cells) < width or any(cells[width:])):
                cause = f"the row has {len(cells)} field{'s' * (len(cells) != 1)}, and the table has {width} columns"
            if cause:
                faults.append(Fault(len(rows), None, cause))
            rows.append(cells if len(cells) == width else (cells + [""] * width)[:width])
            numbers.append(first_line + at)
        at += used
    columns = zip(*rows, strict=True) if rows else [()] * width
    table = pl.DataFrame(
        pl.Series(name, column, dtype=pl.String).replace("", None)
        for name, column in zip(shape.names, columns, strict=True)
    )
    return Piece(table, np.array(numbers, dtype=np.int64), faults)


def _record(lines: list[str], at: int, separator: str, width: int) -> tuple[list[str], int, str | None]:
    """The cells of the row that begins at a line, how many lines it takes, and what is wrong with its quotes."""
    if '"' not in lines[at]:
        return _split(lines[at], separator), 1, None
    following = (lines[each].rstrip(" ") + "\n" for each in range(at, min(at + _MAX_RECORD_LINES, len(lines))))
    reader = csv.reader(following, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        cells = [cell.strip() for cell in next(reader)]
        if reader.line_num == 1 or len(cells) >= width:
            return cells, reader.line_num, None
    except csv.Error:
        if re.search(rf'" +{re.escape(separator)}', lines[at]) and not lines[at].count('"') % 2:
            return _split(lines[at], separator), 1, None
    return _split(lines[at].replace('"', ""), separator), 1, "a quote is not closed, or text follows it"
