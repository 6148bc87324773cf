"""What a replica needs of a scorer, and the little in which graphs and sets of series differ."""

import functools
from collections.abc import Callable, Hashable, Sequence
from pkgutil import resolve_name
from typing import Any, Literal, NamedTuple

from oddlink.bundle import Bundle, Model
from oddlink.errors import BundleError
from oddlink.events import rows
from oddlink.events.batch import Batch, EdgeBatch, LogonBatch
from oddlink.series import batch as series
from oddlink.state.state import State

KindName = Literal["graph", "series"]
Rows = Batch | series.SeriesBatch

Scorer = Any
"""A `GraphScorer` or a `SeriesScorer`. A route knows which from the kind that it asked for."""


class Kind(NamedTuple):
    noun: str
    scorer: str
    """Imported on first use, so that a service without series does not wait for theirs."""
    batches: tuple[type, ...]
    concatenate: Callable[[Sequence[Any]], Rows]
    columns: Callable[[Any], tuple[Hashable, int]]
    """Which columns a batch has, and how many."""


def _message_columns(batch: Batch) -> tuple[Hashable, int]:
    return (*batch.numeric, None, *batch.categorical), len(batch.numeric) + len(batch.categorical)


def _series_columns(batch: series.SeriesBatch) -> tuple[Hashable, int]:
    return batch.names, batch.names.count(0)


KINDS: dict[KindName, Kind] = {
    "graph": Kind("graph", "oddlink.scorer:GraphScorer", (EdgeBatch, LogonBatch), rows.concatenate, _message_columns),
    "series": Kind(
        "set of series",
        "oddlink.series.scorer:SeriesScorer",
        (series.SeriesBatch,),
        series.concatenate,
        _series_columns,
    ),
}


@functools.cache
def scorer_class(kind: KindName) -> Any:
    return resolve_name(KINDS[kind].scorer)


def scorer_of(state: State) -> Scorer:
    """A scorer whose first call will not wait for a compiler."""
    scorer = scorer_class(Model.in_state(state).kind)(state)
    scorer.warm_up()
    return scorer


def check_bundle(bundle: Bundle) -> None:
    """Raise unless a bundle can be served, before anything of it is stored."""
    try:
        model = scorer_of(bundle.state()).model
    except (LookupError, TypeError, ValueError) as error:
        raise BundleError(f"the bundle's state is damaged, or does not fit its model: {error!r}") from error
    if model.name != bundle.model.name:
        raise BundleError("the bundle's state belongs to another model than its manifest names")
