"""Rows of series as they are sent: a JSON object, an array or NDJSON becomes a `SeriesBatch`, less the bad rows.

>>> reader = PointReader(["cpu", "disk"], timed=True)
>>> batch, faults = reader.batch(reader.points(b'[{"t": 60, "values": [0.5, null]}, {"t": 120, "cpu": "high"}]'), 1e9)
>>> len(batch), faults[1].message
(1, "cpu: must be a number, not 'high'")
"""

import math
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Any

import msgspec
import numpy as np
from msgspec import Meta

from oddlink.errors import InputError
from oddlink.events.batch import pack_numbers
from oddlink.events.loose_json import Unreadable, values_of
from oddlink.events.sifting import Fault
from oddlink.events.times import check_time, seconds
from oddlink.events.values import NOT_FINITE, number_of
from oddlink.events.wire import MAX_CELLS, BatchTooLargeError, check_size
from oddlink.series.batch import MAX_SERIES, SeriesBatch
from oddlink.series.gathering import PATIENCE
from oddlink.series.names import check_name, is_label, is_label_kind, is_row_number, time_rank
from oddlink.series.present import Glance
from oddlink.series.settings import SeriesSettings

_PLAIN = {float, int, type(None)}
_NO_TIMES = "without times, new series must come in the same row as those"


class Point(msgspec.Struct, omit_defaults=True):
    """One row. The values may also stand beside `t`, as in a line of a file."""

    values: Annotated[
        dict[str, float | None] | list[float | None], Meta(description="By name, or in the order of the set's series.")
    ]
    t: Annotated[
        float | str | None, Meta(description="RFC 3339, or epoch seconds, ms, µs or ns. Left out: the time of arrival.")
    ] = None


class _RefusalError(Exception):
    def __init__(self, cause: str, message: str) -> None:
        self.fault = Fault(cause, message)


@dataclass
class Newcomers:
    """When a row with none of the model's series is a new sender's. Otherwise it is likelier sent to the wrong set."""

    heard: float = math.nan
    """When the model's series were last sent."""
    before: float = 0.0
    """Seconds by which a row may lie before that, and after."""
    after: float = 0.0
    full_with: Collection[str] | None = None

    @classmethod
    def of(cls, glance: Glance, settings: SeriesSettings) -> "Newcomers":
        step = settings.grid.step
        return cls(glance.heard, settings.keep_rows * step, 2 * PATIENCE * step, glance.full_with)

    def why_not(self, t: float, names: Collection[str]) -> str | None:
        if not (names and -self.before < t - self.heard <= self.after):
            return "new series are taken only while those are being sent"
        if self.full_with is not None and set(names).isdisjoint(self.full_with):
            return "there is no room for more new series until a refit"
        return None


class PointReader:
    def __init__(self, names: Sequence[str], timed: bool, newcomers: Newcomers | None = None) -> None:
        self._names, self._known, self._timed = list(names), set(names), timed
        self._newcomers = newcomers or Newcomers()

    def points(self, body: bytes) -> list[Any]:
        """The rows of a body, not yet checked. Lists of several bodies may be joined."""
        check_size(body)
        if not body or body.isspace():
            raise InputError("the body is empty")
        try:
            points = values_of(body)
        except RecursionError:
            raise InputError("the body is nested too deeply") from None
        if points and not any(isinstance(point, dict | list | Unreadable) for point in points):
            return [points]
        if self._timed and len(points) > 1:
            lacking = Unreadable("t: is missing, and several rows cannot all have the time of arrival")
            return [lacking if isinstance(each, dict | list) and self._time(each) is None else each for each in points]
        return points

    def batch(self, points: Sequence[Any], now: float) -> tuple[SeriesBatch, dict[int, Fault]]:
        """`now` is the time of arrival. The faults are by the rows' places among all."""
        times, rows, faults = list[float](), list[Any](), dict[int, Fault]()
        others: dict[str, dict[int, float]] = {}
        _check_cells(len(points), len(self._names))
        for place, point in enumerate(points):
            try:
                t, values, unknown = self._read(point, now)
            except _RefusalError as refusal:
                faults[place] = refusal.fault
                continue
            for name, value in unknown.items():
                others.setdefault(name, {})[len(rows)] = value
            times.append(t)
            rows.append(values)
        if len(others) > MAX_SERIES:
            raise BatchTooLargeError(f"the rows name more than {MAX_SERIES:,} series that the model lacks")
        _check_cells(len(rows), len(self._names) + len(others))
        matrix = np.full((len(rows), len(self._names) + len(others)), np.nan)
        matrix[:, : len(self._names)] = np.array(rows).reshape(len(rows), len(self._names))
        for column, cells in enumerate(others.values(), len(self._names)):
            matrix[list(cells), column] = list(cells.values())
        batch = SeriesBatch.of([*self._names, *others], matrix, np.array(times))
        batch.arrived = pack_numbers([now] * len(rows))
        return batch, faults

    def _time(self, point: dict[str, Any] | list[Any]) -> Any:
        if isinstance(point, list):
            return None
        ranked = [(rank, key) for key in point.keys() - self._known if (rank := time_rank(key)) is not None]
        return point[min(ranked)[1]] if ranked else None

    def _read(self, point: Any, now: float) -> tuple[float, Any, dict[str, float]]:
        if not isinstance(point, dict | list):
            why = point.why if isinstance(point, Unreadable) else "a row must be an object, or a list of values"
            raise _RefusalError("shape", why)
        try:
            given = self._time(point)
            t = math.nan if given is None else check_time(seconds(given), now)
        except InputError as error:
            raise _RefusalError("time", f"t: {error}") from None
        values = point["values"] if isinstance(point, dict) and isinstance(point.get("values"), dict | list) else point
        when = now if given is None else t
        if isinstance(values, list):
            if len(values) != len(self._names):
                raise _RefusalError("shape", f"values: there are {len(values)}, for {len(self._names)} series")
            self._newcomers.heard = when
            return t, self._numbers(values), {}
        unknown = {}
        for name in sorted(values.keys() - self._known):
            if not (time_rank(name) is not None or is_label(name) or is_label_kind(name) or is_row_number(name)):
                with suppress(InputError):  # Text beside the series, such as a host's name.
                    check_name(name)
                    unknown[name] = number_of(values[name])
        if not self._known.isdisjoint(values):
            self._newcomers.heard = when
        elif bar := self._newcomers.why_not(when, unknown) if self._timed else _NO_TIMES:
            instead = "".join(f"; this row has {name!r:.100}" for name in list(unknown)[:1])
            message = f"values: none is of the model's series, such as {self._names[0]!r}{instead}; {bar}"
            raise _RefusalError("missing", message)
        return t, self._numbers(list(map(values.get, self._names))), unknown

    def _numbers(self, values: list[Any]) -> Any:
        """As in a file, a value that is not finite is a missing one: Prometheus and pandas both give them."""
        if _PLAIN.issuperset(map(type, values)):
            with suppress(OverflowError):
                return np.array(values, np.float64)
        numbers = np.full(len(values), np.nan)
        for column, value in enumerate(values):
            try:
                numbers[column] = number_of(value)
            except InputError as error:
                if str(error) != NOT_FINITE:
                    raise _RefusalError("message", f"{self._names[column]}: {error}") from None
        return numbers


def _check_cells(rows: int, series: int) -> None:
    if rows * series > MAX_CELLS:
        raise BatchTooLargeError(f"rows times series come to more than {MAX_CELLS:,}: send smaller batches")
