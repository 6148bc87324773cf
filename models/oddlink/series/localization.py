"""Which series are at fault in a row, and which of their neighbors are implicated."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from oddlink.alerting.result import Neighbor
from oddlink.compiled import Array
from oddlink.series.deviations import pooled
from oddlink.series.graphs import NO_NEIGHBOR, Graph
from oddlink.series.history import Scaling
from oddlink.series.result import Divergence, SeriesEdge, SeriesResult
from oddlink.series.settings import View

MOST_NAMED = 10
STRAY = 3.0
"""A deviation from which a series is named. The first is named whatever its deviation."""
_UNEASY = 0.5
"""From this share of the first's deviation, the closest neighbor may be at fault too, as where two drift apart."""
_AS_CLOSE, _ROUNDING = 2.0, 1e-3
"""Times what the strongest edge lacks of 1. Of such close neighbors, the most deviant is named."""
_OF_THE_WORST = 0.2
"""Unless it has itself moved so far, it must also reach this share of the worst, which may spoil what is expected of
it. A constant series spoils none."""
_SOURCES = {
    "forecast": "the rows before",
    "relation": "the other series",
    "season": "its usual course",
    "step": "the last rows",
}


class Reading(NamedTuple):
    """Of one row."""

    deviations: Array  # (views, series)
    moves: Array  # how many ordinary moves each series lies from its course
    expected: Array  # in the series' own units, like the next
    observed: Array


class Localizer:
    def __init__(self, names: list[str], views: Sequence[View], graph: Graph, scaling: Scaling) -> None:
        self._names, self._views, self._graph, self._scaling = names, views, graph, scaling
        self._adjacent: list[dict[int, float]] = [{} for _ in names]
        for series, (neighbors, strengths) in enumerate(zip(graph.neighbors.tolist(), graph.strengths, strict=True)):
            for neighbor, strength in zip(neighbors, strengths.tolist(), strict=True):
                if neighbor != NO_NEIGHBOR:
                    self._adjacent[series][neighbor] = self._adjacent[neighbor][series] = strength

    def edges(self) -> list[SeriesEdge]:
        neighbors, strengths, lags = self._graph
        return [
            SeriesEdge(self._names[at[0]], self._names[neighbors[at]], round(float(strengths[at]), 4), int(lags[at]))
            for at in zip(*np.nonzero(neighbors != NO_NEIGHBOR), strict=True)
        ]

    def sizes(self, deviations: Array) -> Array:
        return pooled(deviations, self._views)

    def explain(self, score: float, alert: bool, reading: Reading, apart: Sequence[int] = ()) -> SeriesResult:
        """The columns `apart` are muted or another fault's, and no neighbors of this one."""
        deviations, moves, expected, observed = reading
        sizes = self.sizes(deviations)
        ranked = np.argsort(-sizes, kind="stable")  # NaN sorts last
        first = int(ranked[0])
        if np.isnan(sizes[first]):
            return SeriesResult(score, alert)
        worst = np.fmax.reduce(sizes, where=~self._scaling.constant, initial=0.0)
        stray = (sizes >= STRAY) & ((sizes >= _OF_THE_WORST * worst) | (moves >= STRAY))

        def divergence(series: int) -> Divergence:
            view = int(deviations[:, series].argmax())
            size, value = round(float(sizes[series]), 2), float(expected[series])
            return Divergence(self._names[series], size, value, float(observed[series]), self._views[view])

        neighbors, own = [], sizes.copy()
        own[list(apart)] = np.nan
        for series, reached_from in self._walk(first, own, stray & ~np.isnan(own)):
            found, share = divergence(series), round(float(sizes[series] / max(sizes[first], 1e-9)), 3)
            witness = not stray[series] and share < _UNEASY
            reason = reason_of(found) + "; it is only the closest, and seems sound" * witness
            neighbors.append(Neighbor(found.name, self._names[reached_from], share, reason, witness=witness))
        return SeriesResult(
            score,
            alert,
            kind="series",
            parts={view: round(float(size), 2) for view, size in zip(self._views, deviations[:, first], strict=True)},
            neighbors=neighbors,
            series=[divergence(series) for series in ranked[:MOST_NAMED] if series == first or stray[series]],
        )

    def _walk(self, first: int, sizes: Array, stray: Array) -> list[tuple[int, int]]:
        """Outwards along edges, through series that stray too, the most deviant next. Each with the one before it.

        Where none does, one of the closest neighbors is the one that the series has parted from.
        """
        reached, frontier = {first: first}, dict[int, int]()
        series = first
        while len(reached) <= MOST_NAMED:
            frontier = {other: series for other in self._adjacent[series] if stray[other]} | frontier
            frontier = {other: before for other, before in frontier.items() if other not in reached}
            if not frontier:
                break
            series = max(frontier, key=lambda other: sizes[other])
            reached[series] = frontier[series]
        if len(reached) > 1:
            return sorted(list(reached.items())[1:], key=lambda pair: -sizes[pair[0]])
        apart = {other: 1 - strength for other, strength in self._adjacent[first].items() if not np.isnan(sizes[other])}
        most = min(_AS_CLOSE * min(apart.values(), default=0.0) + _ROUNDING, 0.5)
        closest = [other for other in apart if apart[other] <= most]
        return [(max(closest, key=lambda other: sizes[other]), first)] if closest else []


def reason_of(found: Divergence) -> str:
    return (
        f"observed {found.observed:.6g}, expected {found.expected:.6g}: "
        f"deviation {found.deviation:.1f}, mostly against {_SOURCES[found.view]}"
    )
