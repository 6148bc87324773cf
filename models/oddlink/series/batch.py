"""Rows of time series in columns: what a parser makes, a log stores and a scorer reads."""

from collections.abc import Sequence

import msgspec
import numpy as np

from oddlink.compiled import Array
from oddlink.events.batch import Numbers, Texts, pack_numbers, pack_texts, unpack_numbers, unpack_texts

MAX_SERIES = 5000
"""In one set. Training holds the covariance of every pair."""
MAX_SERIES_NAME_BYTES = 1024
"""A Prometheus series is named by all of its labels."""
LARGEST_VALUE = 1e100
"""Beyond it a sum of squares could overflow. Such a value counts as missing, like an infinite one."""


class SeriesBatch(msgspec.Struct, kw_only=True, tag=True):
    """Valid by construction: names are distinct, and a value is finite or NaN, which stands for none."""

    t: Numbers
    """Seconds. NaN for a row that gives no time."""
    names: Texts
    values: Numbers
    """(rows, names), row by row."""
    retry_keys: bytes | None = None
    """One little-endian uint64 a row, 0 for none. It tells a retry of a row that gives no time."""
    arrived: Numbers | None = None
    """The wall clock when each row reached the service. None offline."""

    def __len__(self) -> int:
        return len(self.t) // 8

    @classmethod
    def of(cls, names: Sequence[str], values: Array, t: Array | None = None) -> "SeriesBatch":
        times = np.full(len(values), np.nan) if t is None else t
        return cls(t=pack_numbers(times), names=pack_texts(names), values=pack_numbers(usable(values)))

    def matrix(self) -> Array:
        return unpack_numbers(self.values).reshape(len(self), self.names.count(0))


def usable(values: Array) -> Array:
    return np.where(np.abs(values) <= LARGEST_VALUE, values, np.nan)


def concatenate(batches: Sequence[SeriesBatch]) -> SeriesBatch:
    """One batch that scores as these do in turn."""
    if len(batches) == 1:
        return batches[0]
    names = list(dict.fromkeys(name for each in dict.fromkeys(b.names for b in batches) for name in unpack_texts(each)))
    columns = {name: column for column, name in enumerate(names)}
    values, start = np.full((sum(map(len, batches)), len(names)), np.nan), 0
    for batch in batches:
        values[start : start + len(batch), [columns[name] for name in unpack_texts(batch.names)]] = batch.matrix()
        start += len(batch)
    return SeriesBatch(
        t=b"".join(batch.t for batch in batches),
        names=pack_texts(names),
        values=pack_numbers(values),
        retry_keys=b"".join(batch.retry_keys or bytes(8 * len(batch)) for batch in batches),
        arrived=b"".join(batch.arrived or pack_numbers(np.full(len(batch), np.nan)) for batch in batches),
    )
