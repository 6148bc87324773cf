"""The part of a set's state that a new bundle replaces."""

import itertools

from oddlink.bundle import Bundle
from oddlink.series.memory import SPARES
from oddlink.state.segment import Segment, TableSegment, unpack
from oddlink.state.state import State


def take_fitted(state: State, bundle: Bundle) -> None:
    """The model, with the statistics and rows that go with it. All else stays."""
    theirs = [segment for segment in map(unpack, bundle.segments) if _is_fitted(segment)]
    ours = (each for each in state.segments() if isinstance(each, TableSegment) and not _is_fitted(each))
    state.take_tables(State(itertools.chain(theirs, ours)))
    spares = state.ledger(SPARES, int)
    for name in list(spares):
        spares.remove(name, state.position)
    for name, column in bundle.state().ledger(SPARES, int).items():
        spares.put(name, column, state.position)
    bundle.model.put_in(state)


def _is_fitted(segment: Segment) -> bool:
    """Whether a segment is of a table whose shape or meaning comes from the model."""
    return isinstance(segment, TableSegment) and segment.name.removeprefix("small:").startswith("series")
