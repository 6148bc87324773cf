"""Edges and logons in columns: what a parser makes, a log stores and a scorer reads.

A batch is valid by construction. Parsers check every row against the limits below before they build one, because an
entry that cannot be scored would stop every replica that reads the log.
"""

from collections.abc import Sequence
from typing import Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

MAX_NAME_BYTES = 250
"""Of a node's name or an id, in UTF-8. With the prefix of a logon's node, a name fills 255 bytes."""
MAX_VALUE_BYTES = 1024
"""Of one categorical value of a message."""
MAX_COLUMNS = 1024
"""Of a message."""
MAX_TIME = 253_402_300_800.0
"""The year 10000, in seconds. Times run from 0 to here."""
MAX_SECONDS_AHEAD = 86_400.0
"""Of the wall clock."""

USER_PREFIX = "user:"
HOST_PREFIX = "host:"

Texts = bytes
"""A column of strings in UTF-8, each ended by a NUL, which none may hold. The empty string stands for no value."""
Numbers = bytes
"""A column of little-endian float64. NaN stands for no value."""


def pack_texts(values: Sequence[str]) -> Texts:
    return ("\0".join(values) + "\0").encode() if values else b""


def unpack_texts(texts: Texts) -> list[str]:
    return texts.decode().split("\0")[:-1]


def pack_numbers(values: Sequence[float | None] | NDArray[np.floating]) -> Numbers:
    return np.asarray(values, dtype="<f8").tobytes()


def unpack_numbers(numbers: Numbers) -> NDArray[np.float64]:
    return np.frombuffer(numbers, dtype="<f8")


class Column(msgspec.Struct, frozen=True):
    """One part of the message, as a bundle knows it."""

    name: str
    kind: Literal["numeric", "categorical"]


class _Rows(msgspec.Struct, kw_only=True, tag=True):
    """What edges and logons have in common. Every column has one value for each row."""

    t: Numbers
    """Seconds."""
    numeric: dict[str, Numbers] = {}
    """The message's numeric columns by name. With a bundle, a column has the kind that the bundle gives it."""
    categorical: dict[str, Texts] = {}
    ids: Texts | None = None
    """A row whose id was seen before is a duplicate."""
    retry_keys: bytes | None = None
    """One little-endian uint64 a row, 0 for none: it stands in for the id of a row that has none. See `retry_keys`."""
    arrived: Numbers | None = None
    """The wall clock when each row reached the service. None offline."""

    def __len__(self) -> int:
        return len(self.t) // 8


class EdgeBatch(_Rows, kw_only=True):
    """Plain edges. Neither end is empty."""

    u: Texts
    v: Texts


class LogonBatch(_Rows, kw_only=True):
    """Authentication events, with names normalised and not yet prefixed. At least two ends of each are there."""

    user: Texts
    source: Texts
    destination: Texts
    failed: bytes
    """One byte a row: 1 for a failure, 0 for a success."""


Batch = EdgeBatch | LogonBatch
