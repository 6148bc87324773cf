"""Edges as they are sent: a JSON object, an array or NDJSON becomes an `EdgeBatch`, less the edges that are bad.

>>> reader = EdgeReader([Column("bytes", "numeric")])
>>> edges, unknown = reader.edges(b'[{"u": "a", "v": 7, "m": {"Bytes": 512, "port": 22}}, {"u": "a"}]')
>>> batch, faults = reader.batch(edges, now=1e9)
>>> len(batch), faults[1].message, unknown
(1, 'v: is missing or empty', ['m.port'])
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
from oddlink.events.layout import BESIDE, Keys, Layout, layout_of, note_unknown
from oddlink.events.loose_json import Unreadable, values_of
from oddlink.events.reading.pieces import MESSAGES
from oddlink.events.reading.roles import ColumnNames
from oddlink.events.sifting import Parsed, Sieve
from oddlink.events.values import name_of

MAX_CELLS = 8_000_000
"""Values in one body, and edges times columns in one batch. Each takes up to 32 bytes while it is read."""
MAX_CONTAINERS = 1_000_000
"""Objects and arrays in one body."""

_ARRAY = re.compile(rb"\s*\[")
_NEEDS_ESCAPES = re.compile(r'["\\\x00-\x1f]')
"""msgspec takes no field with such a name."""
_QUICK_TIMES = ("ts", "time", "timestamp")
"""The commonest other names of `t`, in order of preference. The quick decoder knows these too."""
_LAYOUTS_KEPT, _LONGEST_LAYOUT_KEPT = 64, 30_000
"""The second is in characters of keys: enough for the widest message."""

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
        self._listed = [column.name for column in columns or ()]
        self._names = ColumnNames(self._listed)
        self._layouts: dict[tuple[Keys, ...], Layout] = {}
        self._message = _message_type(columns or (), self._no_message)
        self._other_times = [name for name in _QUICK_TIMES if not self._names.find(name, ())]
        # The quick decoder fails on any key that it does not know, which leaves the body to `_edge_of`.
        m = Any if columns is None else (self._message or list[Any]) | list[Any] | None
        fields = [("m", m, None), *((name, Any, None) for name in self._other_times)]
        edge: Any = msgspec.defstruct("Edge", fields, bases=(Edge,), kw_only=True, gc=False, forbid_unknown_fields=True)
        self._array, self._lines = msgspec.json.Decoder(list[edge]), msgspec.json.Decoder(edge)

    def edges(self, body: bytes) -> tuple[list[Edge], list[str]]:
        """The edges of a body, and the first of its keys that are not read.

        The edges are not yet checked: any field may hold anything. Lists of several bodies may be joined.
        """
        check_size(body)
        if not body or body.isspace():
            raise InputError("the body is empty")
        try:
            with suppress(msgspec.DecodeError, UnicodeError):
                return self._array.decode(body) if _ARRAY.match(body) else self._lines.decode_lines(body), []
            unknown: list[str] = []
            return [self._edge_of(value, unknown) for value in values_of(body)], unknown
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

    def _edge_of(self, value: Any, unknown: list[str]) -> Edge:
        if not isinstance(value, dict):
            why = value if isinstance(value, Unreadable) else Unreadable("an edge must be an object with `u` and `v`")
            return Edge("", "", m=why)  # type: ignore[arg-type]
        places, as_given = {BESIDE: value}, None
        for name in MESSAGES:
            message = value.get(name)
            if type(message) is list and self.columns is not None and len(message) == len(self._listed):
                message = dict(zip(self._listed, message, strict=True))
            if type(message) is dict and self.columns is not None:
                places[name] = message
            elif type(message) in (dict, list) or (name == "m" and name not in self._listed):
                if as_given is not None:
                    continue
                as_given = message  # for `batch` to read without a bundle, or else to refuse
            elif message is not None:
                continue
            value.pop(name, None)
        layout = self._layout(places)
        if layout.logon:
            return Edge("", "", m=Unreadable("this is a logon and no edge: post it to `events`"))  # type: ignore[arg-type]
        if layout.unknown and layout.unknown != unknown:
            note_unknown(unknown, layout.unknown)
        t = None
        for key in layout.times:
            if (t := value[key]) is not None:
                break
        if as_given is not None:
            m = as_given
        elif layout.whole:
            place, take = layout.whole
            m = list(take(places[place]))
        else:
            given = ((column, places[place][key]) for column, place, key in reversed(layout.values))
            m = {column: found for column, found in given if found is not None} or None
        return Edge(value.get(layout.u, ""), value.get(layout.v, ""), t, m, value.get(layout.id))

    def _layout(self, places: dict[str, dict[str, Any]]) -> Layout:
        keys = (tuple(places), *map(tuple, places.values()))
        if (layout := self._layouts.get(keys)) is None:
            nested = dict(zip(places, keys[1:], strict=True))
            layout = layout_of(self._names, nested.pop(BESIDE), nested, self._listed)
            if len(self._layouts) >= _LAYOUTS_KEPT:
                self._layouts.clear()
            if sum(len(key) for some in keys for key in some) <= _LONGEST_LAYOUT_KEPT:
                self._layouts[keys] = layout
        return layout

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
    if any(_NEEDS_ESCAPES.search(column.name) for column in columns):
        return None
    names = {f"column{index}": column.name for index, column in enumerate(columns)}
    fields = [(field, Any, default) for field, default in zip(names, defaults, strict=True)]
    return msgspec.defstruct("Message", fields, rename=names, gc=False, forbid_unknown_fields=True)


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
