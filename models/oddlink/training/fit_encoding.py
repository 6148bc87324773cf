"""Choosing a message's encoding from a sample of the history."""

import numpy as np
import polars as pl

from oddlink.events.frames import batch_of, message_columns
from oddlink.graph.encoding import MAX_WIDTH, SKETCH_WIDTH, Encoder, Encoding, Scale

_SAMPLE = 50_000
_OFTEN = 0.01
_MOST_DISTINCT = 0.5
"""A categorical column with more distinct values than this share of its rows is a label for each row."""


def fit_encoder(history: pl.DataFrame) -> Encoder:
    sample = history.gather_every(max(1, len(history) // _SAMPLE))
    columns = message_columns(history)
    numeric = [_scale(sample[column.name]) for column in columns if column.kind == "numeric"]
    categorical = [
        column.name
        for column in columns
        if column.kind == "categorical" and sample[column.name].n_unique() <= _MOST_DISTINCT * len(sample)
    ]
    optional = [column.name for column in columns if sample[column.name].null_count() > _OFTEN * len(sample)]
    room = MAX_WIDTH - (SKETCH_WIDTH if categorical else 0)
    if len(numeric) <= room:
        return Encoder(Encoding(columns, numeric, categorical, optional))
    standardised = Encoder(Encoding(columns, numeric)).encode(batch_of(sample)).vectors
    variances, directions = np.linalg.eigh(np.cov(standardised, rowvar=False))
    projection = directions[:, ::-1][:, :room] / np.sqrt(max(variances[-room:].mean(), 1e-9))
    return Encoder(Encoding(columns, numeric, categorical, optional, room), np.ascontiguousarray(projection))


def _scale(column: pl.Series) -> Scale:
    """Amounts that span orders of magnitude, such as bytes, are read on a logarithmic scale."""
    values = column.drop_nulls().drop_nans().to_numpy().clip(-1e100, 1e100)
    if not len(values):
        return Scale(column.name, 0.0, 0.0, 1.0)
    unit = 0.0
    if values.min() >= 0 < values.max():
        low, middle = np.quantile(values[values > 0], [0.05, 0.5])
        if values.max() > 20 * middle:
            unit = max(float(low), 1e-100)
            values = np.arcsinh(values / unit)
    spread = float(values.std())
    constant = spread <= 1e-9 * abs(values.mean())
    return Scale(
        column.name, unit, float(values.mean()), max(abs(float(values.mean())), 1.0) / 10 if constant else spread
    )
