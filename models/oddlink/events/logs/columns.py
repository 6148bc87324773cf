"""Logons in columns: a batch for the service, a frame for a history."""

import math
from collections.abc import Sequence
from typing import Any

import polars as pl

from oddlink.events.batch import Column, LogonBatch, pack_numbers, pack_texts
from oddlink.events.logs.logon import Logon


def logon_batch(logons: Sequence[Logon], columns: Sequence[Column] | None, now: float) -> LogonBatch:
    """`columns` are the bundle's message, if there is one. A logon with no time takes `now`."""
    ids = [logon.id for logon in logons]
    batch = LogonBatch(
        t=pack_numbers([now if logon.time is None else logon.time for logon in logons]),
        user=pack_texts([logon.user for logon in logons]),
        source=pack_texts([logon.source for logon in logons]),
        destination=pack_texts([logon.destination for logon in logons]),
        failed=bytes([logon.failed is True for logon in logons]),
        ids=pack_texts(ids) if any(ids) else None,
        arrived=pack_numbers([now]) * len(logons),
    )
    kinds = None if columns is None else {column.name: column.kind for column in columns}
    for name, values in _attributes(logons).items():
        types = set(map(type, values))
        if float in types and (kinds is None or kinds.get(name) == "numeric"):
            batch.numeric[name] = pack_numbers([value if type(value) is float else math.nan for value in values])
        if str in types and (kinds is None or kinds.get(name) == "categorical"):
            texts = [value if type(value) is str else "" for value in values]
            if any(texts):
                batch.categorical[name] = pack_texts(texts)
    return batch


def logon_frame(logons: Sequence[Logon]) -> pl.DataFrame:
    """With `id` and every attribute that some logon has, though it be null throughout."""
    texts = {
        "user": [logon.user for logon in logons],
        "source": [logon.source for logon in logons],
        "destination": [logon.destination for logon in logons],
        "outcome": ["failure" if logon.failed else "success" for logon in logons],
        "id": [logon.id for logon in logons],
    }
    columns = [pl.Series("time", [logon.time for logon in logons], pl.Float64)]
    for name, values in (texts | _attributes(logons)).items():
        if set(map(type, values)) - {type(None)} == {float}:
            columns.append(pl.Series(name, values, pl.Float64))
        else:
            columns.append(pl.Series(name, values, pl.String, strict=False).replace("", None))
    return pl.DataFrame(columns)


def _attributes(logons: Sequence[Logon]) -> dict[str, list[Any]]:
    rows = [logon.attributes for logon in logons]
    return {name: [row.get(name) for row in rows] for name in sorted(set().union(*rows))}
