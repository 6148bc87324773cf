"""Which columns of a file or keys of a row are series, by the usual names of edge files, and what those are called."""

import msgspec
import numpy as np

from oddlink.compiled import Array
from oddlink.errors import InputError
from oddlink.events import frames
from oddlink.events.reading.roles import LABEL_KINDS, LABEL_NAMES, ROW_NUMBER, TIME_NAMES, folded
from oddlink.series.batch import MAX_SERIES_NAME_BYTES

_TIMES = (*TIME_NAMES, "ds")
"""The last is Prophet's."""
_ALSO_METRICS = ("anomaly", "attack")
"""A label may be called so, and so may a score or a count."""


def time_rank(name: str) -> int | None:
    """None unless it is a usual name for the time; of several such, the lowest is meant."""
    return _TIMES.index(folded(name)) if folded(name) in _TIMES else None


def is_label(name: str, numbers: Array | None = None) -> bool:
    """A column's numbers decide, where its name could be a metric's."""
    if numbers is not None and (folded(name) in _ALSO_METRICS or name.lower().startswith("label_")):
        return bool(np.isin(numbers[~np.isnan(numbers)], (-1, 0, 1)).all())
    return folded(name) in LABEL_NAMES or frames.is_label(name.lower())


def is_label_kind(name: str) -> bool:
    """Such as the number of a type of attack."""
    return folded(name) in LABEL_KINDS


def is_row_number(name: str) -> bool:
    return folded(name) == "id" or ROW_NUMBER.fullmatch(folded(name)) is not None


def check_name(name: str) -> None:
    try:
        size = len(name.encode())
    except UnicodeEncodeError:
        size = 0
    if not 0 < size <= MAX_SERIES_NAME_BYTES or "\0" in name:
        raise InputError(f"{name[:40]!r} cannot name a series: use up to {MAX_SERIES_NAME_BYTES:,} bytes of text")


def series_name(labels: dict[str, str], alias: str | None = None) -> str:
    """As Prometheus writes a series, with its labels in order."""
    pairs = (f"{key}={msgspec.json.encode(labels[key]).decode()}" for key in sorted(labels.keys() - {"__name__"}))
    name = (alias or labels.get("__name__", "")) + (f"{{{inside}}}" if (inside := ",".join(pairs)) else "")
    check_name(name or "value")
    return name or "value"
