"""Columns of JSON values, checked and packed for a batch.

`values` and `times` say what one value means. Here a whole column is tried at once, and only one that holds something
unusual is read value by value. Either way a value's meaning owes nothing to the others in its column.
"""

import math
import re
import struct
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime
from itertools import compress
from typing import Annotated, Any, NamedTuple, TypeVar

import msgspec
import numpy as np

from oddlink.errors import InputError
from oddlink.events.batch import (
    MAX_NAME_BYTES,
    MAX_VALUE_BYTES,
    Column,
    EdgeBatch,
    Numbers,
    Texts,
    pack_numbers,
    pack_texts,
    unpack_numbers,
)
from oddlink.events.times import check_time, possible_times, seconds, seconds_of_numbers
from oddlink.events.values import BOOLEANS, category_of, name_of, number_of

T = TypeVar("T")

_MOMENTS = list[Annotated[datetime, msgspec.Meta(tz=True)]]
_BEYOND_MICROSECONDS = re.compile(r"(?<=\.[0-9]{6})[0-9]+")
"""msgspec would round these digits, where `seconds` drops them."""

_FEW = 3
"""So few times are read sooner one by one."""


class Fault(NamedTuple):
    """Why a row was rejected."""

    cause: str
    """One of `shape`, `missing`, `name`, `time`, `message` and `id`."""
    message: str


class Parsed(NamedTuple):
    batch: EdgeBatch
    """The good edges, in order."""
    faults: dict[int, Fault]
    """The bad ones, by their place among all."""


class Sieve:
    """Packs columns into a batch, and notes the first fault of each row. A column of float64 may be a memoryview."""

    def __init__(self) -> None:
        self.faults: dict[int, Fault] = {}

    def reject(self, row: int, cause: str, message: str) -> None:
        self.faults.setdefault(row, Fault(cause, message))

    def edges(
        self,
        u: Sequence[Any],
        v: Sequence[Any],
        t: Sequence[Any],
        ids: Sequence[Any],
        message: Sequence[tuple[Column, Sequence[Any]]],
        now: float,
    ) -> Parsed:
        batch = EdgeBatch(
            u=self._ends("u", u),
            v=self._ends("v", v),
            t=self._times(t, now),
            ids=self._ids(ids),
            numeric=self._numbers({column.name: values for column, values in message if column.kind == "numeric"}),
            categorical={
                column.name: self._categories(column.name, values)
                for column, values in message
                if column.kind == "categorical"
            },
            arrived=struct.pack("<d", now) * len(u),
        )
        if not self.faults:
            return Parsed(batch, {})
        good = [row not in self.faults for row in range(len(u))]
        u, v, t, ids = (list(compress(values, good)) for values in (u, v, t, ids))
        message = [(column, list(compress(values, good))) for column, values in message]
        return Parsed(Sieve().edges(u, v, t, ids, message, now).batch, self.faults)

    def _ends(self, field: str, values: Sequence[Any]) -> Texts:
        texts = self._texts(field, "name", values, name_of, MAX_NAME_BYTES)
        if not all(texts):
            for row, text in enumerate(texts):
                if not text:
                    self.reject(row, "missing", f"{field}: is missing or empty")
        return pack_texts(texts)

    def _ids(self, values: Sequence[Any]) -> Texts | None:
        if values.count(None) == len(values):
            return None
        return pack_texts(self._texts("id", "id", values, name_of, MAX_NAME_BYTES))

    def _categories(self, name: str, values: Sequence[Any]) -> Texts:
        texts = self._texts(f"m.{name}", "message", values, category_of, MAX_VALUE_BYTES)
        return pack_texts(texts if BOOLEANS.keys().isdisjoint(texts) else [BOOLEANS.get(text, text) for text in texts])

    def _numbers(self, columns: dict[str, Sequence[Any]]) -> dict[str, Numbers]:
        """A NaN here is a value left out: the readers give a NaN that was sent as infinite."""
        packed = {
            name: _as_doubles(values) or _as_doubles([math.nan if value is None else value for value in values])
            for name, values in columns.items()
        }
        if all(packed.values()) and _is_finite(b"".join(packed.values())):
            return packed
        for name, values in columns.items():
            if not (packed[name] and _is_finite(packed[name])):
                given = [None if value != value else value for value in values]
                packed[name] = pack_numbers(self._one_by_one(f"m.{name}", "message", given, number_of, math.nan))
        return packed

    def _times(self, values: Sequence[Any], now: float) -> Numbers:
        """A time that is left out is `now`."""
        kinds = set(map(type, values)) if len(values) > _FEW else None
        found = None
        if kinds and kinds <= {int, float} and (packed := _as_doubles(values)):
            found = seconds_of_numbers(unpack_numbers(packed))
        elif kinds == {str}:
            found = _of_rfc3339(values)
        if found is not None and possible_times(found, now).all():
            return pack_numbers(found)

        def read(value: object) -> float:
            return now if value is None else check_time(seconds(value), now)

        return pack_numbers(self._one_by_one("t", "time", values, read, now))

    def _texts(
        self, field: str, cause: str, values: Sequence[Any], read: Callable[[Any], str], most_bytes: int
    ) -> list[str]:
        return (
            _as_plain_texts(values, most_bytes)
            or _as_plain_texts([str(v) if type(v) is int else "" if v is None else v for v in values], most_bytes)
            or self._one_by_one(field, cause, values, read, "")
        )

    def _one_by_one(self, field: str, cause: str, values: Sequence[Any], read: Callable[[Any], T], none: T) -> list[T]:
        found = []
        for row, value in enumerate(values):
            try:
                found.append(read(value))
            except InputError as error:
                self.reject(row, cause, f"{field}: {error}")
                found.append(none)
        return found


def _as_doubles(values: Sequence[Any]) -> Numbers:
    """Empty unless all are numbers."""
    try:
        return values.tobytes() if isinstance(values, memoryview) else struct.pack(f"<{len(values)}d", *values)
    except (struct.error, OverflowError):
        return b""


def _is_finite(numbers: Numbers) -> bool:
    """Or left out."""
    return not np.count_nonzero(np.isinf(unpack_numbers(numbers)))


def _as_plain_texts(values: Sequence[Any], most_bytes: int) -> list[str] | None:
    with suppress(TypeError, UnicodeEncodeError):
        texts = list(map(str.strip, values))
        whole = "".join(texts)
        longest = max(map(len, texts if whole.isascii() else map(str.encode, texts)), default=0)
        if longest <= most_bytes and "\0" not in whole:
            return texts
    return None


def _of_rfc3339(values: Sequence[str]) -> np.ndarray | None:
    texts = _BEYOND_MICROSECONDS.sub("", "\0".join(values)).split("\0") if max(map(len, values)) > 27 else values
    with suppress(msgspec.ValidationError, UnicodeEncodeError, OverflowError):
        if len(texts) == len(values):
            return np.array(list(map(datetime.timestamp, msgspec.convert(texts, _MOMENTS))))
    return None
