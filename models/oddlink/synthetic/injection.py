"""The splits and the five anomaly types of Poštuvan et al. (TMLR 2024, §3.2).

t       a known edge at a random time
c       a known edge with a wrong message
t-c     both
s-c     a known edge sent to the destination of an edge close in time, with a wrong message
t-s-c   two random nodes, at a random time, with any message
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import polars as pl

from oddlink.compiled import Array
from oddlink.errors import InputError
from oddlink.events.frames import is_logons, message_columns
from oddlink.synthetic.messages import TRIES, Messages

ANOMALY_TYPES = ("t", "c", "t-c", "s-c", "t-s-c")
CUTS = (0.70, 0.85)
"""The quantiles of time at which training and validation end."""
SHARE = 0.05
"""Anomalies added to a split, as a share of its edges."""
REFERENCE_EXPONENT = -1.5
"""An edge is drawn as a reference with its pair's count to this power, so that busy pairs do not supply them all."""
WINDOW = 10
"""Positions before or after its reference from which `s-c` takes a destination."""


class Splits(NamedTuple):
    train: pl.DataFrame
    validation: pl.DataFrame
    test: pl.DataFrame


def split_by_time(frame: pl.DataFrame) -> Splits:
    """Sort edges stably and cut them at 70% and 85%. An edge on a cut goes to the earlier part."""
    _check_edges(frame)
    frame = _in_order(frame)
    t = frame["t"].to_numpy()
    first, second = np.searchsorted(t, np.quantile(t, CUTS), side="right").tolist()
    if not first < second < len(t):
        raise InputError(f"too few distinct times ({frame['t'].n_unique():,}) to cut the edges at 70% and 85%")
    return Splits(frame[:first], frame[first:second], frame[second:])


def injected_splits(frame: pl.DataFrame, anomaly_type: str, *, share: float = SHARE, seed: int = 0) -> Splits:
    """The paper's benchmark: the three splits, with anomalies added to validation and to test, each on its own."""
    train, *later = split_by_time(frame)
    nodes = _nodes_of(frame)
    validation, test = (
        inject(part, anomaly_type, history=train, nodes=nodes, share=share, seed=stream)
        for part, stream in zip(later, np.random.SeedSequence(seed).spawn(2), strict=True)
    )
    return Splits(_labelled(train), validation, test)


def inject(
    frame: pl.DataFrame,
    anomaly_type: str,
    *,
    history: pl.DataFrame | None = None,
    nodes: pl.Series | None = None,
    share: float = SHARE,
    seed: int | np.random.SeedSequence = 0,
) -> pl.DataFrame:
    """The edges of one split and `share` as many anomalies, in time order, with ties shuffled.

    An anomaly has `label` 1 and its type as `label_name`. The pair of a structural anomaly occurs neither in `frame`
    nor in `history`, unless a hundred draws find no such pair. `nodes` are those that `t-s-c` draws from: by default,
    those of both frames.
    """
    _check_edges(frame)
    check_injection(anomaly_type, share)
    frame = _labelled(_in_order(frame))
    known = frame.select("u", "v")
    if history is not None:
        _check_edges(history)
        known = pl.concat([known, history.select("u", "v")])
    random = np.random.default_rng(seed)
    count = max(1, int(share * len(frame)))
    anomalies = _anomalies(frame, anomaly_type, count, known, _nodes_of(known) if nodes is None else nodes, random)
    anomalies = anomalies.with_columns(label=pl.lit(1, pl.Int8), label_name=pl.lit(anomaly_type))
    if "id" in frame.columns:
        # With its reference's id, an anomaly would be dropped as a duplicate.
        anomalies = anomalies.with_columns(id=pl.Series([random.bytes(8).hex() for _ in range(count)]))
    both = pl.concat([frame, anomalies], how="diagonal")
    # A `c` or `s-c` anomaly has the time of its reference, so the order of ties would give the label away.
    return both[np.lexsort((random.random(len(both)), both["t"].to_numpy()))]


def check_injection(anomaly_type: str, share: float) -> None:
    if anomaly_type not in ANOMALY_TYPES:
        raise InputError(f"unknown anomaly type {anomaly_type!r}: choose one of {', '.join(ANOMALY_TYPES)}")
    if not 0 < share <= 1:
        raise InputError(f"the share of anomalies must be above 0 and at most 1; got {share}")


def _anomalies(
    frame: pl.DataFrame,
    anomaly_type: str,
    count: int,
    known: pl.DataFrame,
    nodes: pl.Series,
    random: np.random.Generator,
) -> pl.DataFrame:
    columns = frame.select(column.name for column in message_columns(frame))
    messages = Messages(columns, len(frame))
    if anomaly_type in ("c", "t-c") and not messages.vary:
        cause = "all these edges have the same one" if columns.width else "these edges have none"
        raise InputError(f"type {anomaly_type} gives an edge a wrong message, but {cause}: choose t, s-c or t-s-c")

    rows = _references(frame, count, random)
    edges = frame.select("u", "v", "t")[rows]
    if anomaly_type == "s-c":

        def nearby_pairs(places: Array) -> pl.DataFrame:
            offsets = random.integers(1, WINDOW + 1, len(places)) * random.choice((-1, 1), len(places))
            others = np.clip(rows[places] + offsets, 0, len(frame) - 1)
            return pl.DataFrame({"u": frame["u"][rows[places]], "v": frame["v"][others]})

        edges = edges.with_columns(_unseen_pairs(nearby_pairs, count, known))
    if anomaly_type == "t-s-c":

        def any_pairs(places: Array) -> pl.DataFrame:
            return pl.DataFrame({end: nodes[random.integers(len(nodes), size=len(places))] for end in "uv"})

        edges = edges.with_columns(_unseen_pairs(any_pairs, count, known))
        rows = random.integers(len(frame), size=count)
    elif "c" in anomaly_type:
        rows = messages.unlike(rows, random)
    if "t" in anomaly_type:
        edges = edges.with_columns(t=pl.Series(_random_times(frame["t"].to_numpy(), count, random)))
    return edges.with_columns(column[rows] for column in columns)


def _references(frame: pl.DataFrame, count: int, random: np.random.Generator) -> Array:
    counts = frame.select(pl.len().over("u", "v")).to_series().to_numpy().astype(float)
    weights = counts**REFERENCE_EXPONENT * (frame["label"] == 0).to_numpy()
    if not weights.any():
        raise InputError("every edge is already labelled as an anomaly, so none can serve as a normal one to perturb")
    return random.choice(len(frame), count, p=weights / weights.sum())


def _unseen_pairs(draw: Callable[[Array], pl.DataFrame], count: int, known: pl.DataFrame) -> pl.DataFrame:
    """One pair for each of `count` places, drawn again while it is among `known`. The last try stands."""
    known = known.unique()
    places = np.arange(count)
    tries = []
    for _ in range(TRIES):
        tries.append(draw(places).with_columns(place=pl.Series(places)))
        places = tries[-1].join(known, on=("u", "v"), how="semi")["place"].sort().to_numpy()
        if not len(places):
            break
    return pl.concat(tries).unique("place", keep="last").sort("place").drop("place")


def _random_times(t: Array, count: int, random: np.random.Generator) -> Array:
    drawn = random.uniform(t[0], t[-1], count)
    # Among times with fractions, a whole number would mark the anomaly.
    return np.floor(drawn) if (t == np.floor(t)).all() else drawn


def _labelled(frame: pl.DataFrame) -> pl.DataFrame:
    """With `label` and `label_name`. Anomalies that the edges already had keep their labels."""
    return frame.with_columns(
        label=pl.col("label").fill_null(0) if "label" in frame.columns else pl.lit(0, pl.Int8),
        label_name=pl.col("label_name") if "label_name" in frame.columns else pl.lit(None, pl.String),
    )


def _in_order(frame: pl.DataFrame) -> pl.DataFrame:
    return frame if frame["t"].is_sorted() else frame.sort("t", maintain_order=True)


def _nodes_of(frame: pl.DataFrame) -> pl.Series:
    return pl.concat([frame["u"], frame["v"]]).unique().sort()


def _check_edges(frame: pl.DataFrame) -> None:
    if is_logons(frame):
        raise InputError("the five anomaly types are defined for edges (u, v, t), and these are logons")
    if frame.is_empty():
        raise InputError("there are no edges")
