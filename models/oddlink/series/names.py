"""Which columns of a file, or keys of a row, are series."""

import re

from oddlink.errors import InputError
from oddlink.events.reading.roles import folded
from oddlink.series.batch import MAX_SERIES_NAME_BYTES

_TIMES = ("t", "ts", "time", "timestamp", "datetime", "eventtime", "unixtime", "epoch", "date", "ds")
_LABELS = ("label", "labels", "isanomaly", "anomaly", "groundtruth")
_ROW_NUMBER = re.compile(r"|id|idx|index|row|rownumber|unnamed[0-9]+|indexlevel0")


def time_rank(name: str) -> int | None:
    """None unless it is a usual name for the time; of several such, the lowest is meant."""
    return _TIMES.index(folded(name)) if folded(name) in _TIMES else None


def is_label(name: str) -> bool:
    return folded(name) in _LABELS or name.lower().startswith("label_")


def is_row_number(name: str) -> bool:
    return _ROW_NUMBER.fullmatch(folded(name)) is not None


def check_name(name: str) -> None:
    try:
        size = len(name.encode())
    except UnicodeEncodeError:
        size = 0
    if not 0 < size <= MAX_SERIES_NAME_BYTES or "\0" in name:
        raise InputError(f"{name[:40]!r} cannot name a series: use up to {MAX_SERIES_NAME_BYTES:,} bytes of text")
