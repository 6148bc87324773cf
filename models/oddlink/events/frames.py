"""A history in memory: a Polars frame of edges or of logons, and its way into a batch.

Edges have `u`, `v` (String) and `t` (Float64 seconds). Logons have `time`, `user`, `source`, `destination` (String, or
null where the log gives none) and `outcome`. Either may have `id`, `label` (Int8) and `label_*`. Every other column is
part of the message: Float64 where it is numeric, String where it is categorical, null where a row has no value.
"""

import polars as pl

from oddlink.events.batch import Batch, Column, EdgeBatch, LogonBatch, Numbers, Texts, pack_numbers

EDGE_FIELDS = ("u", "v", "t")
LOGON_FIELDS = ("time", "user", "source", "destination", "outcome")


def is_logons(frame: pl.DataFrame) -> bool:
    names = set(frame.columns)
    return names.issuperset(LOGON_FIELDS) and not names.issuperset(EDGE_FIELDS)


def time_column(frame: pl.DataFrame) -> str:
    return "time" if is_logons(frame) else "t"


def is_label(name: str) -> bool:
    return name == "label" or name.startswith("label_")


def message_columns(frame: pl.DataFrame) -> list[Column]:
    fields = ("id", *(LOGON_FIELDS if is_logons(frame) else EDGE_FIELDS))
    return [
        Column(name, "numeric" if dtype.is_numeric() else "categorical")
        for name, dtype in frame.schema.items()
        if name not in fields and not is_label(name)
    ]


def batch_of(frame: pl.DataFrame) -> Batch:
    """The rows of a frame, which a reader has already checked."""
    message = message_columns(frame)
    t = _numbers(frame[time_column(frame)])
    numeric = {column.name: _numbers(frame[column.name]) for column in message if column.kind == "numeric"}
    categorical = {column.name: _texts(frame[column.name]) for column in message if column.kind == "categorical"}
    ids = _texts(frame["id"]) if "id" in frame.columns else None
    if not is_logons(frame):
        return EdgeBatch(
            t=t, numeric=numeric, categorical=categorical, ids=ids, u=_texts(frame["u"]), v=_texts(frame["v"])
        )
    return LogonBatch(
        t=t,
        numeric=numeric,
        categorical=categorical,
        ids=ids,
        user=_texts(frame["user"]),
        source=_texts(frame["source"]),
        destination=_texts(frame["destination"]),
        failed=frame["outcome"].cast(pl.String).eq_missing("failure").to_numpy().tobytes(),
    )


def _numbers(column: pl.Series) -> Numbers:
    return pack_numbers(column.cast(pl.Float64).to_numpy())


def _texts(column: pl.Series) -> Texts:
    if column.is_empty():
        return b""
    joined: bytes = column.cast(pl.String).fill_null("").str.join("\0").cast(pl.Binary).item()
    return joined + b"\0"
