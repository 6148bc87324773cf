"""Edges as they are sent: a JSON object, an array or NDJSON becomes an `EdgeBatch`, less the edges that are bad.

>>> reader = EdgeReader([Column("bytes", "numeric")])
>>> batch, faults = reader.batch(reader.edges(b'[{"u": "a", "v": 7, "m": [512]}, {"u": "a"}]'), now=1e9)
>>> len(batch), faults[1].message
(1, 'v: is missing or empty')
"""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated, Any

import msgspec
from msgspec import Meta
from msgspec.structs import astuple

from oddlink.errors import InputError
from oddlink.events.batch import MAX_COLUMNS, MAX_NAME_BYTES, Column
from oddlink.events.loose_json import Unreadable, values_of
from oddlink.events.sifting import Parsed, Sieve
from oddlink.events.values import name_of

MAX_CELLS = 8_000_000
"""Values in one body, and edges times columns in one batch. Each takes up to 32 bytes while it is read."""
MAX_CONTAINERS = 1_000_000
"""Objects and arrays in one body."""

_ARRAY = re.compile(rb"\s*\[")
_NEEDS_ESCAPES = re.compile(r'["\\\x00-\x1f]')
"""msgspec takes no field with such a name."""

Value = str | float | bool | None


class BatchTooLargeError(InputError):
    """A body that holds more than one batch may."""


class Edge(msgspec.Struct, gc=False, omit_defaults=True):
    """One interaction: `u` acted on `v` at time `t`."""

    u: str | int
    v: str | int
    t: Annotated[
        float | str | None, Meta(description="RFC 3339, or epoch seconds, ms, µs or ns. Left out: the time of arrival.")
    ] = None
    m: Annotated[
        dict[str, Value] | list[Value] | None, Meta(description="By column name, or in the bundle's column order.")
    ] = None
    id: Annotated[str | int | None, Meta(description="An edge whose id was seen before is a duplicate.")] = None


class EdgeReader:
    """Reads edges for a bundle's message columns, or with None for a graph that has no bundle."""

    def __init__(self, columns: Sequence[Column] | None) -> None:
        self.columns = columns
        self._no_message = tuple(math.nan if column.kind == "numeric" else "" for column in columns or ())
        self._message = _message_type(columns or (), self._no_message)
        # Where there are columns, an edge without `m` fails this decoder, since it may hold them beside `u` and `v`.
        m = ("m", (self._message or dict[str, Any]) | list[Any]) if columns else ("m", Any, None)
        self._other_times = other_times(columns)
        fields = [m, *((name, Any, None) for name in self._other_times)]
        edge: Any = msgspec.defstruct("Edge", fields, bases=(Edge,), kw_only=True, gc=False)
        self._array, self._lines = msgspec.json.Decoder(list[edge]), msgspec.json.Decoder(edge)

    def edges(self, body: bytes) -> list[Edge]:
        """The edges of a body, not yet checked: any field may hold anything. Lists of several bodies may be joined."""
        check_size(body)
        if not body or body.isspace():
            raise InputError("the body is empty")
        try:
            with suppress(msgspec.DecodeError, UnicodeError):
                edges: list[Edge] = self._array.decode(body) if _ARRAY.match(body) else self._lines.decode_lines(body)
                return edges
            return list(map(self._edge_of, values_of(body)))
        except RecursionError:
            raise InputError("the body is nested too deeply") from None

    def batch(self, edges: Sequence[Edge], now: float) -> Parsed:
        """`now` is the time of arrival."""
        check_cells(len(edges), len(self._no_message))
        sieve = Sieve()
        messages = [edge.m for edge in edges]
        kinds: set[type] = set(map(type, messages))
        if Unreadable in kinds:
            for row, message in enumerate(messages):
                if isinstance(message, Unreadable):
                    sieve.reject(row, "shape", message.why)
        if self.columns is not None:
            message_columns = list(zip(self.columns, self._by_position(messages, kinds, sieve), strict=False))
        else:
            message_columns = _by_name(messages, sieve) if kinds != {type(None)} else []
        ends = [edge.u for edge in edges], [edge.v for edge in edges]
        times = [edge.t for edge in edges]
        for name in self._other_times if None in times else ():
            times = [getattr(edge, name, None) if t is None else t for edge, t in zip(edges, times, strict=True)]
        return sieve.edges(*ends, times, [edge.id for edge in edges], message_columns, now)

    def _edge_of(self, value: Any) -> Edge:
        if not isinstance(value, dict):
            why = value if isinstance(value, Unreadable) else Unreadable("an edge must be an object with `u` and `v`")
            return Edge("", "", m=why)  # type: ignore[arg-type]
        message = value.get("m")
        if self.columns and not isinstance(message, dict | list):
            # A line of a file: the columns stand beside `u` and `v`, and one of them may be called `m`.
            message = value if message is None or any(column.name == "m" for column in self.columns) else message
        t = next((value[name] for name in ("t", *self._other_times) if value.get(name) is not None), None)
        return Edge(value.get("u", ""), value.get("v", ""), t, message, value.get("id"))

    def _by_position(self, messages: list[Any], kinds: set[type], sieve: Sieve) -> list[Sequence[Any]]:
        if kinds == {self._message}:
            return list(zip(*map(astuple, messages), strict=True))
        if kinds == {list} and set(map(len, messages)) == {len(self._no_message)}:
            return list(zip(*messages, strict=True))
        return list(zip(*(self._in_order(row, message, sieve) for row, message in enumerate(messages)), strict=True))

    def _in_order(self, row: int, message: Any, sieve: Sieve) -> Sequence[Any]:
        width = len(self._no_message)
        if isinstance(message, msgspec.Struct):
            return astuple(message)
        if isinstance(message, dict):
            return [message.get(column.name) for column in self.columns or ()]
        if isinstance(message, list):
            if len(message) == width:
                return message
            sieve.reject(row, "message", f"m: has {len(message)} values, and the model's message has {width}")
        elif message is not None:
            sieve.reject(row, "message", "m: must be an object or a list")
        return self._no_message


def other_times(columns: Sequence[Column] | None) -> list[str]:
    """What else senders call `t`. Passed over, it would give a whole history the time of its arrival."""
    return [name for name in ("ts", "time", "timestamp") if all(column.name != name for column in columns or ())]


def check_cells(rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise BatchTooLargeError(f"the edges' messages have more than {MAX_COLUMNS:,} columns between them")
    if rows * columns > MAX_CELLS:
        raise BatchTooLargeError(f"edges times columns come to more than {MAX_CELLS:,}: send smaller batches")


def check_size(body: bytes) -> None:
    """Counting marks is far quicker than making the objects that they stand for."""
    if len(body) > 2 * MAX_CONTAINERS:
        if body.count(b"{") + body.count(b"[") > MAX_CONTAINERS or body.count(b"\n") > 4 * MAX_CONTAINERS:
            raise BatchTooLargeError(
                f"the body holds more than {MAX_CONTAINERS:,} objects and arrays: send smaller batches"
            )
        if body.count(b",") > MAX_CELLS:
            raise BatchTooLargeError(f"the body holds more than {MAX_CELLS:,} values: send smaller batches")


def _message_type(columns: Sequence[Column], defaults: Sequence[object]) -> Any:
    """A struct is decoded in half the time of a dict, and turns into columns faster too."""
    if not columns or any(_NEEDS_ESCAPES.search(column.name) for column in columns):
        return None
    names = {f"column{index}": column.name for index, column in enumerate(columns)}
    fields = [(field, Any, default) for field, default in zip(names, defaults, strict=True)]
    return msgspec.defstruct("Message", fields, rename=names, gc=False)


def _by_name(messages: list[Any], sieve: Sieve) -> list[tuple[Column, Sequence[Any]]]:
    """Without a bundle a number is numeric and all else categorical, value by value. A list's columns are m0, m1..."""
    found: dict[tuple[str, bool], list[Any]] = {}
    for row, message in enumerate(messages):
        if message is None or row in sieve.faults:
            continue
        if not isinstance(message, dict | list):
            sieve.reject(row, "message", "m: must be an object or a list")
        elif len(message) > MAX_COLUMNS:
            sieve.reject(row, "message", f"m: has {len(message):,} values, and the limit is {MAX_COLUMNS:,}")
        else:
            named = message.items() if isinstance(message, dict) else ((f"m{i}", v) for i, v in enumerate(message))
            for name, value in named:
                key = name, type(value) in (int, float)
                if key not in found:
                    if not _can_name_a_column(name):
                        sieve.reject(row, "message", f"m: a key is empty, or not up to {MAX_NAME_BYTES} bytes of text")
                        break
                    check_cells(len(messages), len(found) + 1)
                    found[key] = [None] * len(messages)
                found[key][row] = value
    return [
        (Column(name, "numeric" if numeric else "categorical"), values) for (name, numeric), values in found.items()
    ]


def _can_name_a_column(name: str) -> bool:
    with suppress(InputError):
        return name_of(name) != ""
    return False
