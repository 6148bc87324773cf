"""Edges sent as an Arrow IPC stream: columns `u`, `v`, `t` and `id`, and the message's columns beside them.

The values mean what they would in JSON. A few bytes of Arrow can stand for a great many, so sizes are checked before
any value is read.
"""

import struct
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddlink.errors import InputError
from oddlink.events.batch import MAX_NAME_BYTES, Column
from oddlink.events.layout import layout_of, note_unknown
from oddlink.events.reading.roles import ColumnNames, is_time_name
from oddlink.events.sifting import Parsed, Sieve
from oddlink.events.values import name_of
from oddlink.events.wire import BatchTooLargeError, check_cells

MAX_TEXT_BYTES = 64_000_000
"""Of all the strings in a body, counting one each time that it is used."""

_FIELDS = ("u", "v", "t", "id")
# Places of fields in the tables of Arrow's Message.fbs.
_MESSAGE_HEADER, _DICTIONARY_DATA, _BATCH_COMPRESSION = 2, 1, 3


def read_arrow(
    body: bytes, columns: Sequence[Column] | None, now: float, check_rows: Callable[[int], None]
) -> tuple[Parsed, list[str]]:
    """The edges, and the first of the columns that are not read. `columns` are the bundle's, if there is one."""
    try:
        table = _table(body, check_rows)
    except (pa.ArrowException, OSError, EOFError, UnicodeError, struct.error) as error:
        raise InputError(f"the body is not a valid Arrow IPC stream: {error}") from error
    given = dict(zip(table.column_names, table.columns, strict=True))
    layout = layout_of(ColumnNames(column.name for column in columns or ()), tuple(given), {})
    keys, unknown = {column: key for column, _, key in reversed(layout.values)}, list[str]()
    if columns is None:
        keys = {name: name for name in layout.unknown if _is_name(name)}
        columns = [Column(name, _kind(given[name])) for name in keys]
    else:
        note_unknown(unknown, layout.unknown)
    check_cells(len(table), len(columns))
    nothing = [None] * len(table)
    u, v, ids = (_objects(given[name]) if name in given else nothing for name in (layout.u, layout.v, layout.id))
    message = [
        (column, (_numbers if column.kind == "numeric" else _objects)(given[keys[column.name]]))
        for column in columns
        if column.name in keys
    ]
    return Sieve().edges(u, v, _times(given[layout.times[0]]) if layout.times else nothing, ids, message, now), unknown


def _table(body: bytes, check_rows: Callable[[int], None]) -> pa.Table:
    for message in pa.ipc.MessageReader.open_stream(body):
        if message.metadata_version != pa.ipc.MetadataVersion.V5 or _is_compressed(message):
            raise InputError("the Arrow stream must be of version 5, with no compression of its own: gzip the body")
    table = pa.ipc.open_stream(body).read_all()
    check_rows(len(table))
    check_cells(len(table), max(0, table.num_columns - len(_FIELDS)))
    if len(set(table.column_names)) < table.num_columns:
        raise InputError("two columns have one name")
    for field in table.schema:
        kind = field.type.value_type if pa.types.is_dictionary(field.type) else field.type
        plain = _is_number(kind) or _is_text(kind) or pa.types.is_boolean(kind) or pa.types.is_null(kind)
        if not (plain or (pa.types.is_timestamp(field.type) and is_time_name(field.name[:MAX_NAME_BYTES]))):
            raise InputError(f"the column {field.name[:80]!r} holds neither numbers, text nor booleans")
    table.validate()
    if sum(_text_bytes(chunk) for column in table.columns for chunk in column.chunks) > MAX_TEXT_BYTES:
        raise BatchTooLargeError(f"the body's strings come to more than {MAX_TEXT_BYTES:,} bytes")
    table.validate(full=True)
    return table


def _is_compressed(message: pa.ipc.Message) -> bool:
    """pyarrow has no way to ask, and would inflate a buffer to whatever size it claims."""
    if message.type == "schema":
        return False
    flat = message.metadata.to_pybytes()

    def child(table: int, field: int) -> int:
        """Where a FlatBuffers table keeps another, or 0 if it has none."""
        fields = table - struct.unpack_from("<i", flat, table)[0]
        slot = 4 + 2 * field
        present = slot < struct.unpack_from("<H", flat, fields)[0]
        offset = struct.unpack_from("<H", flat, fields + slot)[0] if present else 0
        return int(table + offset + struct.unpack_from("<I", flat, table + offset)[0]) if offset else 0

    header = child(struct.unpack_from("<I", flat)[0], _MESSAGE_HEADER)
    return bool(child(child(header, _DICTIONARY_DATA) if message.type == "dictionary" else header, _BATCH_COMPRESSION))


def _text_bytes(array: pa.Array) -> int:
    if pa.types.is_dictionary(array.type):
        if len(array.dictionary) > MAX_TEXT_BYTES:
            return len(array.dictionary)
        lengths = _lengths(array.dictionary)
        used = pc.sum(pa.array(lengths).take(array.indices)).as_py() if len(lengths) else 0
        return int(len(array.dictionary) + lengths.sum() + (used or 0))
    return int(_lengths(array).sum())


def _lengths(array: pa.Array) -> np.ndarray:
    """Of each string, from buffers whose sizes are checked and whose contents are not yet."""
    if not (_is_text(array.type) and len(array)):
        return np.zeros(0, np.int64)
    places = array.buffers()[1]
    if pa.types.is_string_view(array.type):
        return np.frombuffer(places, "<u4", 4 * len(array))[::4].astype(np.int64)
    offsets = np.frombuffer(places, "<i8" if pa.types.is_large_string(array.type) else "<i4", len(array) + 1)
    return np.diff(offsets).clip(0, MAX_TEXT_BYTES + 1).astype(np.int64)


def _is_number(kind: pa.DataType) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_float32(kind) or pa.types.is_float64(kind))


def _is_text(kind: pa.DataType) -> bool:
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind) or pa.types.is_string_view(kind))


def _is_name(name: str) -> bool:
    try:
        return name_of(name) != ""
    except InputError as error:
        raise InputError(f"a column's name {error}") from None


def _kind(column: pa.ChunkedArray) -> Any:
    kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    return "numeric" if _is_number(kind) else "categorical"


def _objects(column: pa.ChunkedArray) -> list[Any]:
    quick = _is_text(column.type) or (_is_number(column.type) and not column.null_count)
    values: list[Any] = column.to_numpy().tolist() if quick else column.to_pylist()
    return values


def _numbers(column: pa.ChunkedArray) -> Sequence[Any]:
    """As the sieve takes them: NaN for a value left out, and infinite for a NaN that was sent."""
    if not _is_number(column.type):
        return [np.inf if value != value else value for value in _objects(column)]
    numbers = column.to_numpy().astype("<f8", copy=False)
    if np.count_nonzero(np.isnan(numbers)) > column.null_count:
        numbers = np.where(np.isnan(numbers) & column.is_valid().to_numpy(), np.inf, numbers)
    return np.ascontiguousarray(numbers).view(np.float64).data


def _times(column: pa.ChunkedArray) -> Sequence[Any]:
    if not pa.types.is_timestamp(column.type):
        return _objects(column)
    ticks = column.cast(pa.int64()).to_pylist()
    per_second = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}[column.type.unit]
    return [None if tick is None else tick * 10**6 // per_second / 1e6 for tick in ticks]
