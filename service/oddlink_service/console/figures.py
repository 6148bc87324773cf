"""The numbers behind a report's charts. However many rows were scored, each is a few thousand values at most."""

import math
from collections.abc import Mapping

import msgspec
import numpy as np
import polars as pl

from oddlink.compiled import Array

_SLICES = 600
_RECALLS = np.linspace(0, 1, 201)
_LOWEST_THRESHOLD, _HIGHEST_THRESHOLD = 1, 100
_ABOVE_THRESHOLD = 4
"""How far past the threshold in use the trade is drawn, if any score is that high."""
_SHORTEST_SECONDS = 600.0
"""A shorter stream counts as this long, as it does for the budget."""


class Course(msgspec.Struct):
    """The highest score in each slice of time that has rows, apart for those labelled as anomalies."""

    t: list[float]
    normal: list[float | None]
    anomalous: list[float | None]


class Trade(msgspec.Struct):
    """What each threshold would raise."""

    per: str
    thresholds: list[float]
    incidents: list[float]
    false_incidents: list[float]
    caught: list[float]
    """The share of the labelled anomalies."""


class Line(msgspec.Struct):
    name: str
    precision: list[float]


class Curve(msgspec.Struct):
    name: str
    recall: list[float]
    lines: list[Line]


def course_of(rows: pl.DataFrame) -> Course:
    """`rows` has `t`, `score` and `label`, which is true, false or null."""
    first, last = _span(rows)
    width = (last - first) / _SLICES or 1.0
    anomalous, score = pl.col("label").fill_null(False), pl.col("score").round(2)
    slices = (
        rows.with_columns(pl.col("t").clip(first, last))
        .group_by(t=first + width * ((pl.col("t") - first) / width).floor())
        .agg(normal=score.filter(~anomalous).max(), anomalous=score.filter(anomalous).max())
        .sort("t")
    )
    return Course(*(slices[name].to_list() for name in Course.__struct_fields__))


def trade_of(rows: pl.DataFrame, threshold: float, timed: bool = True) -> Trade:
    """`rows` also has `group`. A group stands for one incident at any threshold that its highest score reaches."""
    lowest = min(_LOWEST_THRESHOLD, math.floor(threshold))
    highest = np.clip(rows["score"].to_numpy().max(), threshold + 1, threshold + _ABOVE_THRESHOLD)
    thresholds = np.arange(10 * lowest, 10 * math.ceil(min(highest, _HIGHEST_THRESHOLD)) + 1) / 10
    peaks = rows.filter(pl.col("score") >= lowest).group_by("group").agg(pl.col("score").max(), pl.col("label").any())
    first, last = _span(rows)
    per, periods = ("a day", max(last - first, _SHORTEST_SECONDS) / 86_400) if timed else ("in all", 1.0)

    def reaching(some: pl.DataFrame, whole: float) -> list[float]:
        counts = len(some) - np.searchsorted(np.sort(some["score"].to_numpy()), thresholds)
        return [float(f"{value:.4g}") for value in counts / whole]

    anomalies = rows.filter("label")
    return Trade(
        per,
        thresholds.tolist(),
        reaching(peaks, periods),
        reaching(peaks.filter(~pl.col("label")), periods),
        reaching(anomalies, len(anomalies) or 1),
    )


def line_of(name: str, labels: Array, scores: Array) -> Line:
    """At each recall, the precision of the highest threshold that reaches it. `labels` holds both values."""
    from sklearn.metrics import precision_recall_curve  # a second to import, and most reports have no labels

    precision, recall, _ = precision_recall_curve(labels, scores)
    precision, recall = precision[-2::-1], recall[-2::-1]
    return Line(name, precision[np.searchsorted(recall, _RECALLS - 1e-9)].round(4).tolist())


def curves_of(lines: Mapping[str, list[Line]]) -> list[Curve]:
    return [Curve(name, _RECALLS.round(3).tolist(), some) for name, some in lines.items()]


def _span(rows: pl.DataFrame) -> tuple[float, float]:
    """From the first row to the last, bar the few of a wrong clock that lie far outside the others."""
    t = rows["t"].to_numpy()
    low, high = np.quantile(t, 0.001, method="lower"), np.quantile(t, 0.999, method="higher")
    near = t[(t >= 2 * low - high) & (t <= 2 * high - low)] if high > low else t
    return float(near.min()), float(near.max())
