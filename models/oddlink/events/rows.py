"""Work on the rows of batches: joining batches, keys for retries, and reading rows back as they were sent."""

import hashlib
from collections.abc import Sequence
from itertools import compress, repeat
from typing import Any, TypeVar

import msgspec
import numpy as np
from numpy.typing import NDArray

from oddlink.events.batch import Batch, EdgeBatch, LogonBatch, pack_numbers, unpack_numbers

_Batch = TypeVar("_Batch", EdgeBatch, LogonBatch)
_NO_TEXT, _NO_NUMBER, _NO_KEY = b"\0", pack_numbers([None]), bytes(8)
_ODD_STEP = np.uint64(0x9E3779B97F4A7C15)
_OPTIONAL = {"ids": _NO_TEXT, "retry_keys": _NO_KEY, "arrived": _NO_NUMBER}
_EVENT_FIELDS = ("time", "user", "source", "destination", "outcome", "id")
_encode = msgspec.msgpack.Encoder().encode


def retry_keys(key: bytes, rows: int) -> bytes:
    """A key for each row of a request, from its idempotency key or its bytes."""
    seed = np.frombuffer(hashlib.sha256(key).digest(), "<u8", 1)
    return bytes(np.maximum(seed + np.arange(rows, dtype=np.uint64) * _ODD_STEP, 1).astype("<u8"))


def concatenate(batches: Sequence[_Batch]) -> _Batch:
    """One batch of many. Where a batch lacks a column, its rows have no value there."""
    first = batches[0]
    if len(batches) == 1:
        return first

    def joined(columns: list[bytes | None], no_value: bytes) -> bytes:
        if None not in columns:
            return b"".join(columns)  # type: ignore[arg-type]
        return b"".join(column or no_value * len(batch) for column, batch in zip(columns, batches, strict=True))

    fields: dict[str, Any] = {}
    for field in first.__struct_fields__:
        columns = [getattr(batch, field) for batch in batches]
        if field in ("numeric", "categorical"):
            no_value = _NO_NUMBER if field == "numeric" else _NO_TEXT
            names = sorted(set().union(*columns))
            fields[field] = {name: joined([column.get(name) for column in columns], no_value) for name in names}
        elif any(columns):
            fields[field] = joined(columns, _OPTIONAL.get(field, b""))
    return type(first)(**fields) if "t" in fields else first


def _texts(column: bytes, rows: list[int]) -> list[str | None]:
    values = column.decode().split("\0")
    return [values[row] or None for row in rows]


def fields_of(batch: Batch, rows: NDArray[np.intp]) -> dict[str, list[Any]]:
    """Some rows' columns but for the message, as those of edges or of normalised events."""
    chosen, times = rows.tolist(), unpack_numbers(batch.t)[rows].tolist()
    ids = _texts(batch.ids, chosen) if batch.ids else [None] * len(chosen)
    if isinstance(batch, EdgeBatch):
        return {"u": _texts(batch.u, chosen), "v": _texts(batch.v, chosen), "t": times, "id": ids}
    ends = {end: _texts(getattr(batch, end), chosen) for end in ("user", "source", "destination")}
    outcomes = ["failure" if batch.failed[row] else "success" for row in chosen]
    return {"time": times, **ends, "outcome": outcomes, "id": ids}


def pack_rows(batch: Batch, rows: NDArray[np.intp], fields: dict[str, list[Any]]) -> list[bytes]:
    """Each row by itself, for `as_sent`: an array in MessagePack of the message's names, their values and the `fields`.

    It leaves out the columns in which the row has no value, so it owes nothing to the rest of its batch.
    """
    chosen = rows.tolist()
    numeric = {name: unpack_numbers(cells)[rows] for name, cells in batch.numeric.items()}
    categorical = {name: _texts(cells, chosen) for name, cells in batch.categorical.items()}
    message = [*categorical.items(), *((name, values.tolist()) for name, values in numeric.items())]
    message.sort(key=lambda column: column[0])
    names, columns = [name for name, _ in message], [values for _, values in message]
    rest = zip(*fields.values(), strict=True)
    if all(map(all, categorical.values())) and not np.isnan(list(numeric.values())).any():
        return list(map(_encode, zip(repeat(msgspec.Raw(_encode(names))), *columns, rest)))
    packed = []
    for *values, others in zip(*columns, rest, strict=True):
        given = [value is not None and value == value for value in values]
        packed.append(_encode((list(compress(names, given)), *compress(values, given), others)))
    return packed


def as_sent(packed: bytes) -> dict[str, Any]:
    """A row of `pack_rows` as an edge or a normalised event. One that was packed as a map is that already."""
    row: dict[str, Any] | list[Any] = msgspec.msgpack.decode(packed)
    if isinstance(row, dict):
        return row
    names, *values, fields = row
    message = dict(zip(names, values, strict=True))
    if len(fields) == len(_EVENT_FIELDS):
        return message | dict(zip(_EVENT_FIELDS, fields, strict=True))
    u, v, t, own_id = fields
    return {"u": u, "v": v, "t": t, "m": message, "id": own_id}
