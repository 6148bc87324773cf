"""Rows as the bodies of requests: a frame of edges as Arrow, anything else as JSON."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple, Protocol, runtime_checkable

import msgspec

from oddlink.errors import InputError
from oddlink.events.wire import Edge
from oddlink_service.messages import ARROW


@runtime_checkable
class Frame(Protocol):
    """A table of Polars, pandas or pyarrow."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


Edges = Frame | Iterable[Edge | Mapping[str, Any]]


class Bodies(NamedTuple):
    batches: Iterator[Any]
    """Each can be sliced."""
    encode: Callable[[Any], bytes]
    media_type: str


def as_json(rows: Frame | Iterable[Any], size: int) -> Bodies:
    if isinstance(rows, Frame):
        rows = (row for batch in _table(rows).to_batches(size) for row in batch.to_pylist())
    if isinstance(rows, Mapping | Edge | str):
        raise InputError("give a list of rows, also where there is only one")
    remaining = iter(rows)
    return Bodies(iter(lambda: list(itertools.islice(remaining, size)), []), _encoder.encode, "application/json")


def _table(frame: Any) -> Any:
    """As in the library, a pandas index that has a name counts as a column."""
    import pyarrow as pa

    try:
        if not hasattr(frame, "iloc"):
            return pa.table(frame)
        named = [name for name in frame.index.names if name is not None and name not in frame.columns]
        return pa.Table.from_pandas(frame.reset_index(named) if named else frame, preserve_index=False)
    except (pa.ArrowException, ValueError) as error:
        raise InputError(f"the frame cannot be sent: {error}") from error


def as_arrow(frame: Any, size: int) -> Bodies:
    import pyarrow as pa

    table = _table(frame)
    if missing := [name for name in ("u", "v") if name not in table.column_names]:
        raise InputError(f"the frame has no column `{missing[0]}`: name the ends `u` and `v`, and the time `t`")

    def plain(column: Any) -> Any:
        """A slice of views or of a dictionary would take all the column's strings along."""
        if pa.types.is_dictionary(column.type):
            chunks = [plain(chunk.dictionary).take(chunk.indices) for chunk in column.chunks]
            return pa.chunked_array(chunks) if chunks else column
        return column.cast(pa.large_string()) if pa.types.is_string_view(column.type) else column

    def encode(batch: Any) -> bytes:
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, batch.schema) as writer:
            writer.write_table(batch)
        return bytes(sink.getvalue())

    table = pa.table(list(map(plain, table.columns)), table.column_names)
    return Bodies((table.slice(start, size) for start in range(0, len(table), size)), encode, ARROW)


def _as_builtin(value: Any) -> Any:
    """For NumPy's scalars and arrays, pandas's timestamps, and mappings that are not dicts."""
    for method in ("tolist", "isoformat"):
        if hasattr(value, method):
            return getattr(value, method)()
    if isinstance(value, Mapping):
        return dict(value)
    raise InputError(f"a {type(value).__name__} cannot be sent as JSON")


_encoder = msgspec.json.Encoder(enc_hook=_as_builtin)
