"""Weighted sums of a row's inputs: fitted by ridge regression, stored as a sparse matrix, and worked out."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from oddlink.compiled import Array, kernel
from oddlink.series.detector import Expectation, Lesson, Weights
from oddlink.series.graphs import NO_NEIGHBOR
from oddlink.series.inputs import MEAN, Inputs

_RIDGE = 1e-3
_ROWS_A_TERM = 4

Term = tuple[int, int]
"""A lag, or MEAN or USUAL, and a series."""


class Sum(NamedTuple):
    terms: Array  # (terms, 2)
    factors: Array
    bias: float
    spread: float = 0.0
    """The standard deviation of a regression's error."""


def packed(lesson: Lesson, *views: Iterable[Sum]) -> Weights:
    """As a sparse matrix, by rows, over the flattened inputs."""
    sums = [each for view in views for each in view]
    lags, series = np.concatenate([each.terms for each in sums]).T
    return {
        "starts": np.cumsum([0, *(len(each.terms) for each in sums)]),
        "inputs": (lags % (lesson.options.window + 3) * lesson.filled.shape[1] + series).astype(np.int32),
        "factors": np.concatenate([each.factors for each in sums]).astype(np.float32),
        "biases": np.array([each.bias for each in sums], np.float32),
    }


def regressions(lesson: Lesson, terms_of: Callable[[int], list[Term]]) -> Iterator[Sum]:
    """A ridge regression for each series, on the rows where its inputs are whole if there are enough of them."""
    window, rows = lesson.options.window, len(lesson.filled)
    filled, present = np.ascontiguousarray(lesson.filled.T), np.ascontiguousarray(~np.isnan(lesson.standard.T))

    def lagged(columns: Array, lag: int, series: int) -> Array:
        return columns[series, window - lag : rows - lag]

    for series in range(len(filled)):
        terms = terms_of(series)
        mean = np.convolve(filled[series], np.full(window, 1 / window), "valid")[:-1]
        table = np.array([mean if lag == MEAN else lagged(filled, lag, other) for lag, other in [*terms, (0, series)]])
        known = lesson.taught[window:] & lagged(present, 0, series)
        whole = np.logical_and.reduce([known, *(lagged(present, *term) for term in terms if term[0] != MEAN)])
        # A series that has hardly a value outside the rows that are held out is fitted to those too.
        choices = (whole, known, lagged(present, 0, series))
        chosen = next((each for each in choices if each.sum() > _ROWS_A_TERM * len(table)), choices[-1])
        table = table.compress(chosen, axis=1).astype(np.float64)
        count = max(1, table.shape[1])
        means = table.sum(axis=1) / count
        moments = table @ table.T / count - np.outer(means, means)
        factors = np.linalg.solve(moments[:-1, :-1] + (_RIDGE + 1 / count) * np.eye(len(terms)), moments[:-1, -1])
        spread = np.sqrt(max(moments[-1, -1] - factors @ moments[:-1, -1], 0.0))
        yield Sum(np.array(terms, np.int64).reshape(-1, 2), factors, means[-1] - factors @ means[:-1], spread)


def neighbor_terms(lesson: Lesson, series: int, least_lag: int) -> list[Term]:
    assert lesson.graph is not None
    edges = zip(lesson.graph.lags[series].tolist(), lesson.graph.neighbors[series].tolist(), strict=True)
    return [(max(lag, least_lag), neighbor) for lag, neighbor in edges if neighbor != NO_NEIGHBOR]


def relations_of(lesson: Lesson) -> list[Sum]:
    """Each series from its neighbors."""
    return list(regressions(lesson, lambda series: neighbor_terms(lesson, series, 0)))


def expect_sums(weights: Weights, inputs: Inputs, expectation: Expectation) -> None:
    rows = len(inputs.values)
    flat = Inputs(*(each.reshape(rows, -1) for each in inputs))
    sums = Expectation(*(each.reshape(rows, -1) for each in expectation))
    _sum_up(weights["starts"], weights["inputs"], weights["factors"], weights["biases"], flat, sums)


@kernel
def _sum_up(starts: Array, places: Array, factors: Array, biases: Array, inputs: Inputs, sums: Expectation) -> None:
    for row in range(len(inputs.values)):
        for each in range(len(biases)):
            total, doubt = np.float64(biases[each]), 0.0
            for term in range(starts[each], starts[each + 1]):
                total += factors[term] * inputs.values[row, places[term]]
                doubt += abs(factors[term]) * inputs.doubt[row, places[term]]
            sums.values[row, each], sums.doubt[row, each] = total, doubt
