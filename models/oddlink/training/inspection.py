"""How regular a history is in structure, time and context, and so which kinds of anomaly it can show.

An anomaly stands out only against a habit. The statistics are those of Appendix D of Poštuvan et al. (TMLR 2024):
degrees and their joint distribution, and for each pair the spread of its gaps and of its messages. Each aspect is then
summed up as a regularity, from 0 (no habit) to 1. Labels play no part.
"""

from typing import Literal

import msgspec
import numpy as np
import polars as pl

from oddlink.events.batch import HOST_PREFIX, USER_PREFIX, Column
from oddlink.events.frames import is_logons, message_columns

Visibility = Literal["clear", "faint", "hidden"]

CLEAR, FAINT = 0.5, 0.15
"""Regularities. They are a rule of thumb: `oddlink evaluate` measures what a detector really finds."""
_ASPECTS = {
    "t": ("time",),
    "c": ("context",),
    "t-c": ("time", "context"),
    "s-c": ("structure", "popularity"),
    "t-s-c": ("structure", "activity", "time", "context"),
}
_LAST_SHARE = 0.3
"""Of the history: what the paper holds out."""
_GAP_BINS = 20
_LEAST_REPEATS = 100
"""With fewer, chance alone would look like a habit."""
_LOGON_RELATIONS = (("user", "destination"), ("source", "destination"), ("user", "source"))


class Spread(msgspec.Struct):
    p10: float
    median: float
    p90: float
    most: float


class Structure(msgspec.Struct):
    degrees: Spread
    """Distinct neighbors of a node, in either direction."""
    assortativity: float | None
    """The correlation of the degrees at the two ends of a pair."""
    joint_degrees: list[list[float]]
    """At [i][j], the share of pairs with degrees from 2^i and from 2^j."""
    concentration: float
    """One less the share of the nodes that would, if equally active, meet as often: 0 where all are alike."""
    regularity: float
    """The share of the last 30% of edges whose pair had occurred before."""


class Timing(msgspec.Struct):
    gap_deviations: Spread | None
    """Of each pair with two gaps or more, in seconds."""
    gap_variations: Spread | None
    """The same over the pair's mean gap: near 0 for a clock, 1 for chance, above for bursts."""
    regularity: float
    """The total variation between the gaps and those of random times, times the share of edges that follow a gap."""


class Context(msgspec.Struct):
    deviations: Spread | None
    """Of the numeric message within each pair that repeats, averaged over its columns."""
    columns: dict[str, float]
    """For each column that varies, one less the ratio of its spread within a pair to its spread overall."""
    regularity: float
    """Their mean, times the share of edges that repeat a pair."""


class Inspection(msgspec.Struct):
    relation: str
    edges: int
    nodes: int
    pairs: int
    first: float
    last: float
    tied: float
    """The share of edges with the same time as an earlier one."""
    repeated: float
    """The share with the same ends and time as an earlier one."""
    self_loops: float
    structure: Structure
    time: Timing
    context: Context | None
    shows: dict[str, Visibility]
    """By kind of anomaly."""


def inspect(frame: pl.DataFrame) -> list[Inspection]:
    """Of a frame of edges, or of each relation that a frame of logons has."""
    message = message_columns(frame)
    values = [pl.col(column.name).alias(f"m.{column.name}") for column in message]
    if not is_logons(frame):
        return [_inspect("edge", frame.select("u", "v", "t", *values), message)]
    found = []
    for ends in _LOGON_RELATIONS:
        u, v = ((USER_PREFIX if end == "user" else HOST_PREFIX) + pl.col(end) for end in ends)
        edges = frame.select(*values, u=u, v=v, t="time").drop_nulls(["u", "v"])
        if edges.height:
            found.append(_inspect("-".join(ends), edges, message))
    return found


def _inspect(relation: str, edges: pl.DataFrame, message: list[Column]) -> Inspection:
    nodes = pl.concat([edges["u"].unique(), edges["v"].unique()]).unique().sort()
    edges = edges.with_columns(pl.col("u", "v").cast(pl.Enum(nodes)).to_physical().cast(pl.Int64))
    edges = edges.with_columns(pair=pl.col("u") * len(nodes) + pl.col("v"))
    if not edges["t"].is_sorted():
        edges = edges.sort("t", maintain_order=True)
    moments = edges.select("pair", "t").unique(maintain_order=True)
    pairs = edges["pair"].n_unique()
    structure, timing = _structure(edges, len(nodes)), _timing(moments)
    context = _context(edges, message, pairs) if message else None
    regularity = {
        "structure": structure.regularity,
        "activity": structure.concentration,
        "popularity": structure.concentration / 2,  # a wrong destination is an active one, so this shows it less
        "time": timing.regularity,
        "context": context.regularity if context else 0.0,
    }
    return Inspection(
        relation=relation,
        edges=edges.height,
        nodes=len(nodes),
        pairs=pairs,
        first=edges["t"][0],
        last=edges["t"][-1],
        tied=1 - edges["t"].n_unique() / edges.height,
        repeated=1 - moments.height / edges.height,
        self_loops=(edges["u"] == edges["v"]).sum() / edges.height,  # type: ignore[arg-type]
        structure=structure,
        time=timing,
        context=context,
        shows={kind: _visibility(max(regularity[each] for each in aspects)) for kind, aspects in _ASPECTS.items()},
    )


def _visibility(regularity: float) -> Visibility:
    return "clear" if regularity >= CLEAR else "faint" if regularity >= FAINT else "hidden"


def _structure(edges: pl.DataFrame, nodes: int) -> Structure:
    links = edges.select(low=pl.min_horizontal("u", "v"), high=pl.max_horizontal("u", "v")).unique()
    low, high = links.filter(pl.col("low") != pl.col("high")).sort("low", "high").to_numpy().T
    near, far = np.concatenate([low, high]), np.concatenate([high, low])
    degrees = np.bincount(near, minlength=nodes)
    scales = np.log2(np.maximum(degrees, 1)).astype(np.int64)
    joint = np.zeros((scales.max() + 1,) * 2)
    np.add.at(joint, (scales[near], scales[far]), 1 / max(len(near), 1))
    varies = len(near) > 0 and np.ptp(degrees[near]) > 0
    last = edges["pair"].is_first_distinct().tail(max(1, round(_LAST_SHARE * edges.height)))
    ends = np.bincount(np.concatenate([edges["u"], edges["v"]]), minlength=nodes).astype(float)
    alike = ends.sum() * (ends.sum() - 1) / max(nodes * float(ends @ (ends - 1)), 1.0)
    return Structure(
        degrees=_quantiles(pl.Series(degrees)),
        assortativity=float(np.corrcoef(degrees[near], degrees[far])[0, 1]) if varies else None,
        joint_degrees=joint.round(6).tolist(),
        concentration=max(1 - float(alike), 0.0),
        regularity=1 - float(last.to_numpy().mean()),
    )


def _timing(moments: pl.DataFrame) -> Timing:
    span = moments["t"][-1] - moments["t"][0]
    gaps = (
        moments.sort("pair", maintain_order=True)
        .with_columns(gap=pl.col("t").diff(), times=pl.len().over("pair"))
        .filter(pl.col("pair") == pl.col("pair").shift())
    )
    by_pair = gaps.group_by("pair").agg(deviation=pl.col("gap").std(), mean=pl.col("gap").mean()).drop_nulls()
    regularity = 0.0
    if gaps.height >= _LEAST_REPEATS:
        # Were a pair's times drawn at random over the span, this chance of a shorter gap would be uniform.
        shorter = 1 - (1 - gaps["gap"].to_numpy() / span) ** gaps["times"].to_numpy()
        shares = np.histogram(shorter, bins=_GAP_BINS, range=(0, 1))[0] / gaps.height
        regularity = float(np.abs(shares - 1 / _GAP_BINS).sum() / 2 * gaps.height / moments.height)
    return Timing(_spread(by_pair["deviation"]), _spread(by_pair["deviation"] / by_pair["mean"]), regularity)


def _context(edges: pl.DataFrame, message: list[Column], pairs: int) -> Context:
    numeric = [f"m.{column.name}" for column in message if column.kind == "numeric"]
    deviations = edges.group_by("pair").agg(pl.col(numeric).std()).drop("pair") if numeric else None
    ratios = {
        column.name: (_numeric_ratio if column.kind == "numeric" else _categorical_ratio)(
            edges.select("pair", value=pl.nth(edges.get_column_index(f"m.{column.name}"))).drop_nulls()
        )
        for column in message
    }
    columns = {name: max(0.0, 1 - ratio) for name, ratio in ratios.items() if ratio is not None}
    repeats = edges.height - pairs
    enough = bool(columns) and repeats >= _LEAST_REPEATS
    return Context(
        deviations=None if deviations is None else _spread(deviations.mean_horizontal()),
        columns=columns,
        regularity=float(np.mean(list(columns.values()))) * repeats / edges.height if enough else 0.0,
    )


def _numeric_ratio(values: pl.DataFrame) -> float | None:
    """The pooled standard deviation within pairs, over the overall one."""
    by_pair = values.group_by("pair").agg(variance=pl.col("value").var(), freedom=pl.len() - 1).drop_nulls()
    overall = values.select(pl.col("value").var()).item()
    if by_pair.is_empty() or not 0 < overall < np.inf:
        return None
    return float(np.sqrt(np.average(by_pair["variance"], weights=by_pair["freedom"]) / overall))


def _categorical_ratio(values: pl.DataFrame) -> float | None:
    """The chance that two edges of one pair differ, over the chance that any two do."""
    count = pl.col("len").cast(pl.Float64)
    differ = 1 - (count * (count - 1)).sum() / (count.sum() * (count.sum() - 1))
    counts = values.group_by("pair", "value").len()
    by_pair = counts.group_by("pair").agg(differ=differ, freedom=count.sum() - 1).filter(pl.col("freedom") > 0)
    overall = values.group_by("value").len().select(differ).item()
    if by_pair.is_empty() or not overall > 0:
        return None
    return float(np.average(by_pair["differ"], weights=by_pair["freedom"]) / overall)


def _spread(values: pl.Series) -> Spread | None:
    finite = values.filter(values.is_finite())
    return None if finite.is_empty() else _quantiles(finite)


def _quantiles(values: pl.Series) -> Spread:
    return Spread(*np.quantile(values.to_numpy(), [0.1, 0.5, 0.9, 1]).tolist())
