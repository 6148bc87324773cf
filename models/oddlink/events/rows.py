"""Work on the rows of batches: joining batches, keys for retries, and reading rows back as they were sent."""

import hashlib
from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from oddlink.events.batch import Batch, EdgeBatch, LogonBatch, pack_numbers, unpack_numbers

_Batch = TypeVar("_Batch", EdgeBatch, LogonBatch)
_NO_TEXT, _NO_NUMBER, _NO_KEY = b"\0", pack_numbers([None]), bytes(8)
_ODD_STEP = np.uint64(0x9E3779B97F4A7C15)
_OPTIONAL = {"ids": _NO_TEXT, "retry_keys": _NO_KEY, "arrived": _NO_NUMBER}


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


def _messages(batch: Batch, rows: NDArray[np.intp]) -> list[dict[str, Any]]:
    """Each has its columns in order of name, and leaves out those in which it has no value."""
    chosen = rows.tolist()
    columns: list[tuple[str, list[Any]]] = [(name, _texts(cells, chosen)) for name, cells in batch.categorical.items()]
    columns += [(name, unpack_numbers(cells)[rows].tolist()) for name, cells in batch.numeric.items()]
    messages: list[dict[str, Any]] = [{} for _ in chosen]
    for name, values in sorted(columns, key=lambda column: column[0]):
        for message, value in zip(messages, values, strict=True):
            if value == value and value is not None:
                message[name] = value
    return messages


def as_sent(batch: Batch, rows: NDArray[np.intp]) -> list[dict[str, Any]]:
    """Some rows as edges or normalised events."""
    chosen, messages, times = rows.tolist(), _messages(batch, rows), unpack_numbers(batch.t)[rows].tolist()
    ids = _texts(batch.ids, chosen) if batch.ids else [None] * len(chosen)
    if isinstance(batch, EdgeBatch):
        edges = zip(_texts(batch.u, chosen), _texts(batch.v, chosen), times, messages, ids, strict=True)
        return [{"u": u, "v": v, "t": t, "m": m, "id": own_id} for u, v, t, m, own_id in edges]
    outcomes = ["failure" if batch.failed[row] else "success" for row in chosen]
    ends = (_texts(column, chosen) for column in (batch.user, batch.source, batch.destination))
    fields = ("time", "user", "source", "destination", "outcome", "id")
    events = zip(times, *ends, outcomes, ids, strict=True)
    return [message | dict(zip(fields, event, strict=True)) for message, event in zip(messages, events, strict=True)]
