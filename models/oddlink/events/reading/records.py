"""Tables whose cells have types: JSON Lines, Parquet and frames in memory. A message may be nested in them."""

import io
import itertools
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from operator import attrgetter
from typing import Any

import msgspec
import numpy as np
import polars as pl

from oddlink.errors import InputError
from oddlink.events.batch import MAX_COLUMNS
from oddlink.events.reading.cells import as_text
from oddlink.events.reading.pieces import Fault, Hints, Piece, check_names, list_names

_CELLS_A_PIECE = 4_000_000
_PIECES_AT_ONCE = 4
"""Of Parquet. A row group that is cut is decoded twice, and writers put up to a million rows in one."""
_RECORDS_A_PIECE = 50_000
_DTYPES = {str: pl.String, bool: pl.Boolean, float: pl.Float64}
_decode = msgspec.json.Decoder(dict[str, Any]).decode
_KEPT_OR_NAN = re.compile(r'((?>"(?>[^"\\\n]++|\\.)*+"?|[^"NI-]++|-(?!I))++)|NaN|-?Infinity')


def of_json_lines(blocks: Iterator[str], hints: Hints) -> Iterator[Piece]:
    first = 1
    for block in blocks:
        lines = _with_nulls(block, hints).split("\n")
        numbers = [number for number, line in enumerate(lines, first) if line and not line.isspace()]
        yield _of_json([lines[number - first] for number in numbers], numbers, hints)
        first += len(lines) - 1


def of_json_array(text: str, hints: Hints) -> Iterator[Piece]:
    """Its records are numbered in place of lines."""
    try:
        records = msgspec.json.decode(_with_nulls(text, hints), type=list[msgspec.Raw])
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"this begins like a JSON array and is not one: {error}") from error
    for start in range(0, len(records), _RECORDS_A_PIECE):
        some = records[start : start + _RECORDS_A_PIECE]
        yield _of_json(some, range(start + 1, start + 1 + len(some)), hints)


def _with_nulls(text: str, hints: Hints) -> str:
    if hints.nan_is_null and ("NaN" in text or "Infinity" in text):
        return _KEPT_OR_NAN.sub(lambda found: found[1] or "null", text)
    return text


def of_parquet(file: io.BufferedReader, hints: Hints) -> Iterator[Piece]:
    """A few row groups at a time."""
    try:
        table = pl.scan_parquet(file if isinstance(file.raw, io.FileIO) and file.seekable() else file.read())
        total, width = table.select(pl.len()).collect().item(), len(table.collect_schema())
        rows = _PIECES_AT_ONCE * _rows_a_piece(width)
        for start in range(0, max(total, 1), rows):
            yield from of_frame(table.slice(start, rows).collect(), hints, first=1 + start)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise InputError(f"the Parquet data is damaged or cut short: {str(error).splitlines()[0]}") from error


def _rows_a_piece(width: int) -> int:
    return _CELLS_A_PIECE // max(width, 1)


def of_frame(frame: pl.DataFrame, hints: Hints, first: int = 0) -> Iterator[Piece]:
    """Its rows are numbered from `first`, in place of lines."""
    check_names(frame.columns)
    rows = _rows_a_piece(frame.width)
    for start in range(0, max(frame.height, 1), rows):
        cells, faults = frame.slice(start, rows), list[Fault]()
        for name in set(hints.nested).intersection(cells.columns):
            if cells[name].dtype.is_nested():
                cells = cells.drop(name).hstack(_unnested(cells[name], hints, faults))
        yield Piece(cells, first + start + np.arange(cells.height), faults)


def _unnested(message: pl.Series, hints: Hints, faults: list[Fault]) -> list[pl.Series]:
    if message.dtype == pl.Struct:
        check_names(message.struct.fields)
        return [column.alias(hints.prefix + column.name) for column in message.struct.unnest()]
    values = message.arr.to_list() if message.dtype == pl.Array else message
    if not isinstance(values.dtype, pl.List) or values.dtype.inner.is_nested():
        raise InputError(f"{message.name} is a map or a list of records: write it as a struct, or as columns")
    widths = values.list.len()
    names = _listed(hints, widths.drop_nulls().head(100).to_list())
    faults += [
        Fault(row, None, _wrong_width(message.name, widths[row], names)) for row in (widths != len(names)).arg_true()
    ]
    return [values.list.get(at, null_on_oob=True).alias(hints.prefix + name) for at, name in enumerate(names)]


def _listed(hints: Hints, widths: list[int]) -> Sequence[str]:
    if hints.listed is None and widths:
        hints.listed = list_names(max(widths, key=widths.count))
    return hints.listed or []


def _wrong_width(field: str, width: int, names: Sequence[str]) -> str:
    return f"{field}: the list has {width} values, for {len(names)} columns"


def _of_json(texts: Sequence[str | msgspec.Raw], lines: Sequence[int], hints: Hints) -> Piece:
    faults: list[Fault] = []
    columns = _columns_of_alike(texts, hints) or _columns_of_any(texts, hints, faults)
    mixed: set[str] = set()
    cells = pl.DataFrame([_series(name, values, faults, mixed) for name, values in columns.items()])
    return Piece(cells, np.array(lines, dtype=np.int64), faults, mixed)


def _columns_of_alike(texts: Sequence[str | msgspec.Raw], hints: Hints) -> dict[str, list[Any]]:
    """Nothing, unless all records have the keys of the first. Structs are decoded in a third of the time of dicts."""
    try:
        first = _decode(texts[0])
        nested = {name: first[name] for name in hints.nested if name in first}
        if not all(isinstance(part, dict) and len(part) <= MAX_COLUMNS for part in (first, *nested.values())):
            return {}
        record = _struct_of(first, {name: _struct_of(message, {}) for name, message in nested.items()})
        columns = _fields(list(map(msgspec.json.Decoder(record).decode, texts)), first)
    except (IndexError, ValueError, msgspec.DecodeError, RecursionError):  # a ValueError is for a key with a quote
        return {}
    for name, keys in nested.items():
        columns |= {hints.prefix + key: values for key, values in _fields(columns.pop(name), keys).items()}
    return columns


def _struct_of(keys: Collection[str], types: dict[str, type]) -> type:
    check_names(keys)
    names = {f"field{place}": key for place, key in enumerate(keys)}
    fields = [(field, types.get(key, Any)) for field, key in names.items()]
    return msgspec.defstruct("Record", fields, rename=names, forbid_unknown_fields=True, gc=False)


def _fields(structs: list[Any], keys: Iterable[str]) -> dict[str, list[Any]]:
    return {key: list(map(attrgetter(f"field{place}"), structs)) for place, key in enumerate(keys) if key}


def _columns_of_any(texts: Sequence[str | msgspec.Raw], hints: Hints, faults: list[Fault]) -> dict[str, list[Any]]:
    records: list[dict[str, Any]] = []
    for text in texts:
        try:
            records.append(_decode(text))
        except (msgspec.DecodeError, RecursionError) as error:
            faults.append(Fault(len(records), None, f"the row is not a JSON object ({error})"))
            records.append({})
    columns = _columns(records)
    for name in hints.nested:
        if {dict, list}.intersection(map(type, columns.get(name, ()))):
            messages = _messages(name, columns.pop(name), hints, faults)
            columns |= {hints.prefix + key: values for key, values in _columns(messages).items()}
    return columns


def _columns(records: list[dict[str, Any]]) -> dict[str, list[Any]]:
    keys = dict.fromkeys(itertools.chain.from_iterable(records))
    if len(keys) * len(records) > 50 * _CELLS_A_PIECE:
        raise InputError(f"the records have {len(keys):,} different keys: a key should name a column, not hold a value")
    check_names(keys)
    return {key: list(map(dict.get, records, itertools.repeat(key))) for key in keys if key}


def _messages(field: str, values: list[Any], hints: Hints, faults: list[Fault]) -> list[dict[str, Any]]:
    if set(map(type, values)) == {dict}:
        return values
    names = _listed(hints, [len(value) for value in values if isinstance(value, list)][:100])
    messages = []
    for row, value in enumerate(values):
        if isinstance(value, list) and len(value) == len(names):
            value = dict(zip(names, value, strict=True))
        elif value is not None and not isinstance(value, dict):
            listed = isinstance(value, list)
            cause = _wrong_width(field, len(value), names) if listed else f"{field}: must be an object or a list"
            faults.append(Fault(row, None, cause))
            value = None
        messages.append(value or {})
    return messages


def _series(name: str, values: list[Any], faults: list[Fault], mixed: set[str]) -> pl.Series:
    types = set(map(type, values)) - {type(None)}
    if types & {dict, list}:
        for row, value in enumerate(values):
            if isinstance(value, dict | list):
                faults.append(Fault(row, name, "must be text or a number, not a list or an object"))
                values[row] = None
        types -= {dict, list}
    if not types or types in ({str}, {bool}, {float}):
        return pl.Series(name, values, _DTYPES[types.pop()] if types else pl.Null)
    if types == {int}:
        whole = pl.Series(name, values, dtype=pl.Int64, strict=False)
        if whole.null_count() == values.count(None):
            return whole
    if types == {int, float}:
        numbers = pl.Series(name, values, dtype=pl.Float64, strict=False)
        if numbers.null_count() == values.count(None) and not (numbers.abs() >= 2.0**53).any():
            return numbers
    mixed.add(name)
    floats = as_text(pl.Series([value if isinstance(value, float) else None for value in values], dtype=pl.Float64))
    rest = [value if value is None or isinstance(value, str) else str(value).lower() for value in values]
    return floats.fill_null(as_text(pl.Series(rest, dtype=pl.String))).alias(name)
