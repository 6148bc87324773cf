"""The results of a history that was read from files or a frame, as tables in the order of the input."""

import dataclasses
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import msgspec
import numpy as np
import polars as pl
from numpy.typing import NDArray

from oddlink.alerting.incidents import Incident, IncidentQuery
from oddlink.alerting.result import Explain, Result
from oddlink.bundle import Bundle
from oddlink.errors import BundleError, InputError
from oddlink.events.batch import HOST_PREFIX, USER_PREFIX
from oddlink.events.frames import EDGE_FIELDS, LOGON_FIELDS, batch_of, is_logons, message_columns, time_column
from oddlink.events.history import FileHistory
from oddlink.events.options import FileOptions
from oddlink.events.times import COUNTS_BELOW
from oddlink.progress import Progress, silent
from oddlink.scorer import GraphScorer

_ROWS_A_BATCH = 8_192
_NEIGHBORS = pl.List(pl.Struct({"node": pl.String, "of": pl.String, "weight": pl.Float64, "reason": pl.String}))
_EXPLANATION: dict[str, Any] = {
    "score": pl.Float64,
    "alert": pl.Boolean,
    "kind": pl.String,
    "flags": pl.List(pl.String),
    "neighbors": _NEIGHBORS,
}
_INCIDENT: dict[str, Any] = {
    "id": pl.Int64,
    "score": pl.Float64,
    "summary": pl.String,
    "first": pl.Float64,
    "last": pl.Float64,
    "alert_count": pl.Int64,
    "kind": pl.String,
    "pattern": pl.String,
    "origin": pl.String,
    "path": pl.List(pl.String),
    "neighbors": _NEIGHBORS,
}


def scorer_of(bundle: Bundle) -> GraphScorer:
    """One that carries on from the end of the bundle's history."""
    if bundle.model.kind != "graph":
        raise BundleError("this is a bundle of time series, not of edges: use `oddlink series`")
    return GraphScorer(bundle.state())


def as_trained(options: FileOptions, bundle: Bundle) -> FileOptions:
    """Columns that were chosen for training need not be chosen again, and times count as they did there."""
    counts_seconds = bundle.training.get("last", COUNTS_BELOW) < COUNTS_BELOW
    return dataclasses.replace(options, as_trained=bundle.training.get("fields"), counts_seconds=counts_seconds)


def check_fit(history: FileHistory, bundle: Bundle) -> None:
    """A model of logons has no normal for plain edges, nor the other way round."""
    logons = is_logons(history.ordered)
    if bundle.training.get("logons", logons) != logons:
        given, trained = ("logons", "plain edges") if logons else ("plain edges", "logons")
        advice = "choose the ends with --u and --v" if logons else "they need user, source, destination and outcome"
        raise InputError(f"the input holds {given}, and the bundle was trained on {trained}: {advice}")


def scores(
    history: FileHistory, scorer: GraphScorer, *, hide_ties: bool = False, progress: Progress = silent
) -> pl.DataFrame:
    """A row for each row that was read; a bad one has an `error`. Alerts are filed in the scorer's casebook."""
    frame = history.ordered
    given = set(frame.columns) - {column.name for column in message_columns(frame)}
    table = frame[[name for name in frame.columns if name in given]].hstack(
        scorer.score_frame(frame, hide_ties=hide_ties, record=True, progress=progress).drop("logit")
    )
    if not is_logons(frame):
        table = table.drop("relation")
    if "id" in given:
        table = table.with_columns(duplicate=pl.col("score").is_null())
    table = table.with_columns(error=pl.lit(None, pl.String))
    if history.moved or history.bad.height:
        bad = history.bad.drop("place", "row").with_columns(alert=False)
        places = np.concatenate([history.rows, history.bad["row"].to_numpy()])
        sources = np.empty(len(places), np.uint32)
        sources[places] = np.arange(len(places))
        # Column by column, so that the results are never in memory twice.
        table = pl.concat([table, bad], how="diagonal", rechunk=False)
        table = pl.DataFrame([table.drop_in_place(name).rechunk().gather(sources) for name in table.columns])
    if not is_logons(frame):
        return _first(table, *EDGE_FIELDS, "score", "alert", "kind")
    return _first(_with_highest_edge(table), *LOGON_FIELDS, "score", "alert", "kind", "relation", *EDGE_FIELDS)


def _first(table: pl.DataFrame, *names: str) -> pl.DataFrame:
    return table[[*names, *(name for name in table.columns if name not in names)]]


def _with_highest_edge(table: pl.DataFrame) -> pl.DataFrame:
    """`u`, `v` and `t` of a logon are those of its edge that scored highest."""
    relation = pl.col("relation")
    user, source = USER_PREFIX + pl.col("user"), HOST_PREFIX + pl.col("source")
    destination = HOST_PREFIX + pl.col("destination")
    return table.with_columns(
        u=pl.when(relation == "source-destination").then(source).when(relation.is_not_null()).then(user),
        v=pl.when(relation == "user-source").then(source).when(relation.is_not_null()).then(destination),
        t=pl.col("time"),
    )


def incidents(history: FileHistory, scorer: GraphScorer) -> list[Incident]:
    """Those of a history that the scorer has scored, highest score first."""
    since = float(history.ordered[time_column(history.ordered)].to_numpy().min())
    query = IncidentQuery(since=since, order="score", limit=scorer.casebook.opened + 1)
    return scorer.casebook.incidents(query).items


def incident_table(found: Sequence[Incident]) -> pl.DataFrame:
    return pl.DataFrame(msgspec.to_builtins(found), _INCIDENT)


def explanations(history: FileHistory, scorer: GraphScorer, rows: Sequence[int] | None) -> pl.DataFrame:
    """The full results of some rows of the input, in the order asked for; by default, of those that alert."""
    frame, total = history.ordered, history.ordered.height + history.bad.height
    errors = dict(history.bad.select("row", "error").rows())
    for row in rows or ():
        if not 0 <= row < total:
            raise InputError(f"there is no row {row}: they are counted from 0 to {total - 1:,}")
        if row in errors:
            raise InputError(f"row {row} has no score: {errors[row]}")
    found = dict(_explained(frame, scorer, None if rows is None else np.isin(history.rows, rows)))
    places = np.array(list(found), np.int64)
    parts = dict.fromkeys(name for result in found.values() for name in result.parts or ())
    table = pl.DataFrame({"row": history.rows[places]}).with_columns(
        *frame[places][list(LOGON_FIELDS if is_logons(frame) else EDGE_FIELDS)],
        *pl.DataFrame(msgspec.to_builtins(list(found.values())), _EXPLANATION),
        *(pl.Series(f"part:{name}", [(each.parts or {}).get(name) for each in found.values()]) for name in parts),
    )
    if rows is None:
        return table.sort("row")
    return pl.DataFrame({"row": rows}, {"row": pl.Int64}).join(table, on="row", how="left", maintain_order="left")


def _explained(
    frame: pl.DataFrame, scorer: GraphScorer, wanted: NDArray[np.bool_] | None
) -> Iterator[tuple[int, Result]]:
    """Explaining costs far more than scoring, so a batch holds either wanted rows alone or none."""
    end = frame.height if wanted is None else int(np.flatnonzero(wanted).max(initial=-1)) + 1
    turns = [] if wanted is None else (np.flatnonzero(np.diff(wanted[:end])) + 1).tolist()
    for start, stop in pairwise(sorted({*range(0, end, _ROWS_A_BATCH), *turns, end})):
        explain: Explain = "alerts" if wanted is None else "all" if wanted[start] else "none"
        scored = scorer.score(batch_of(frame[start:stop]), explain=explain, record=False)
        for at, result in enumerate(scored.results(explain=explain) if scored.rows else (), start):
            if isinstance(result, Result) and (wanted is not None or result.alert):
                yield at, result
