"""Detectors whose expected values are weighted sums of inputs, fitted in closed form.

`graph` is a graph network of one linear layer, with its own weight on each edge. It expects each value four times: from
the mean of the series' window and its neighbors' last values, which a fault does not drag along at once; from its
neighbors' values in the same row; from the season; and as the next step after its own and its neighbors' last values.
`zscore` is the season alone. `pca` rebuilds the row from the history's main components.
"""

from collections.abc import Iterator

import numpy as np

from oddlink.series.detector import Detector, Expectation, Lesson, Weights
from oddlink.series.graphs import covariance
from oddlink.series.inputs import MEAN, USUAL, Inputs
from oddlink.series.stand_ins import stand_in, stand_ins
from oddlink.series.sums import Sum, Term, expect_sums, neighbor_terms, packed, regressions, relations_of

_OWN_LAGS = (1, 2, 3, MEAN)
_KEPT_VARIANCE = 0.9


def _own(series: int) -> list[Term]:
    return [(lag, series) for lag in _OWN_LAGS]


def _seasonal(lesson: Lesson) -> Iterator[Sum]:
    return (Sum(np.array([(USUAL, series)]), np.ones(1), 0.0) for series in range(lesson.filled.shape[1]))


def _fit_graph(lesson: Lesson) -> Weights:
    relations = relations_of(lesson)
    return stand_ins(lesson, relations) | packed(
        lesson,
        regressions(lesson, lambda series: [(MEAN, series), *neighbor_terms(lesson, series, 1)]),
        relations,
        _seasonal(lesson),
        regressions(lesson, lambda series: _own(series) + neighbor_terms(lesson, series, 1)),
    )


def _fit_pca(lesson: Lesson) -> Weights:
    size = lesson.filled.shape[1]
    variances, components = np.linalg.eigh(covariance(lesson.standard[lesson.taught]).astype(np.float64))
    needed = 1 + np.searchsorted(np.cumsum(variances[::-1]), _KEPT_VARIANCE * variances.sum())
    main = components[:, size - min(int(needed), size - 1) :]
    everyone = np.column_stack([np.zeros(size, np.int64), np.arange(size)])
    rebuilt = (Sum(everyone, factors, 0.0) for factors in main @ main.T)
    return stand_ins(lesson, relations_of(lesson)) | packed(lesson, rebuilt)


def _expect_with_stand_ins(weights: Weights, inputs: Inputs, expectation: Expectation) -> None:
    stand_in(weights, inputs)
    expect_sums(weights, inputs, expectation)


GRAPH = Detector(("forecast", "relation", "season", "step"), _fit_graph, _expect_with_stand_ins, uses_graph=True)
ZSCORE = Detector(("season",), lambda lesson: packed(lesson, _seasonal(lesson)), expect_sums)
PCA = Detector(("relation",), _fit_pca, _expect_with_stand_ins, all_pairs=True)
ALONE = Detector(
    ("step", "season"), lambda lesson: packed(lesson, regressions(lesson, _own), _seasonal(lesson)), expect_sums
)
"""Each series by itself: what training compares a graph with."""
