"""Detectors whose expected values are weighted sums of inputs, fitted in closed form.

`graph` is a graph network of one linear layer, with its own weight on each edge. It expects each value four times: from
the mean of the series' window and its neighbors' last values, which a fault does not drag along at once; from its
neighbors' values in the same row; from the season; and as the next step after its own and its neighbors' last values.
`zscore` is the season alone. `pca` rebuilds the row from the history's main components.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from oddlink.compiled import Array, kernel
from oddlink.series.detector import Detector, Expectation, Lesson, Weights
from oddlink.series.graphs import NO_NEIGHBOR, covariance
from oddlink.series.inputs import MEAN, USUAL, Inputs

_OWN_LAGS = (1, 2, 3, MEAN)
_RIDGE = 1e-3
_ROWS_A_TERM = 4
_KEPT_VARIANCE = 0.9
_SWEEPS = 3
"""Missing series that are neighbors stand in for one another, a little more surely each time."""

_Term = tuple[int, int]
"""A lag, or MEAN or USUAL, and a series."""


class _Sum(NamedTuple):
    terms: Array  # (terms, 2)
    factors: Array
    bias: float
    spread: float = 0.0
    """The standard deviation of a regression's error."""


def _packed(lesson: Lesson, *views: Iterable[_Sum]) -> Weights:
    """As a sparse matrix, by rows, over the flattened inputs."""
    sums = [each for view in views for each in view]
    lags, series = np.concatenate([each.terms for each in sums]).T
    return {
        "starts": np.cumsum([0, *(len(each.terms) for each in sums)]),
        "inputs": (lags % (lesson.options.window + 3) * lesson.filled.shape[1] + series).astype(np.int32),
        "factors": np.concatenate([each.factors for each in sums]).astype(np.float32),
        "biases": np.array([each.bias for each in sums], np.float32),
    }


def _regressions(lesson: Lesson, terms_of: Callable[[int], list[_Term]]) -> Iterator[_Sum]:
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
        yield _Sum(np.array(terms, np.int64).reshape(-1, 2), factors, means[-1] - factors @ means[:-1], spread)


def _own(series: int) -> list[_Term]:
    return [(lag, series) for lag in _OWN_LAGS]


def _seasonal(lesson: Lesson) -> Iterator[_Sum]:
    return (_Sum(np.array([(USUAL, series)]), np.ones(1), 0.0) for series in range(lesson.filled.shape[1]))


def _fit_graph(lesson: Lesson) -> Weights:
    graph = lesson.graph
    assert graph is not None

    def neighbors(series: int, least_lag: int) -> list[_Term]:
        edges = zip(graph.lags[series].tolist(), graph.neighbors[series].tolist(), strict=True)
        return [(max(lag, least_lag), neighbor) for lag, neighbor in edges if neighbor != NO_NEIGHBOR]

    relations = list(_regressions(lesson, lambda series: neighbors(series, 0)))
    return {"spreads": np.array([each.spread for each in relations], np.float32)} | _packed(
        lesson,
        _regressions(lesson, lambda series: [(MEAN, series), *neighbors(series, 1)]),
        relations,
        _seasonal(lesson),
        _regressions(lesson, lambda series: _own(series) + neighbors(series, 1)),
    )


def _fit_pca(lesson: Lesson) -> Weights:
    size = lesson.filled.shape[1]
    variances, components = np.linalg.eigh(covariance(lesson.standard[lesson.taught]).astype(np.float64))
    needed = 1 + np.searchsorted(np.cumsum(variances[::-1]), _KEPT_VARIANCE * variances.sum())
    main = components[:, size - min(int(needed), size - 1) :]
    everyone = np.column_stack([np.zeros(size, np.int64), np.arange(size)])
    return _packed(lesson, (_Sum(everyone, factors, 0.0) for factors in main @ main.T))


def _expect(weights: Weights, inputs: Inputs, expectation: Expectation) -> None:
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


def _expect_by_graph(weights: Weights, inputs: Inputs, expectation: Expectation) -> None:
    size = len(weights["spreads"])
    starts, biases = weights["starts"][size:], weights["biases"][size:]  # of the second view, the relation
    _stand_in(starts, weights["inputs"], weights["factors"], biases, weights["spreads"], inputs)
    _expect(weights, inputs, expectation)


@kernel
def _stand_in(starts: Array, places: Array, factors: Array, biases: Array, spreads: Array, inputs: Inputs) -> None:
    """A missing value becomes what its neighbors imply, where that is surer than its last one.

    Otherwise a series that has vanished would leave all that is expected from it in doubt, and hide their faults.
    """
    size, lags = len(spreads), inputs.values.shape[1] + MEAN
    for row in range(len(inputs.values)):
        values, doubts = inputs.values[row], inputs.doubt[row]
        for lag in range(lags - 1, -1, -1):
            for _ in range(_SWEEPS):
                surer = False
                for series in range(size):
                    if doubts[lag, series] <= spreads[series]:
                        continue
                    total, doubt = np.float64(biases[series]), np.float64(spreads[series])
                    for term in range(starts[series], starts[series + 1]):
                        earlier, other = lag + places[term] // size, places[term] % size
                        if earlier >= lags:
                            doubt = np.float64(np.inf)
                            break
                        total += factors[term] * values[earlier, other]
                        doubt += abs(factors[term]) * doubts[earlier, other]
                    if np.float32(doubt) < doubts[lag, series]:
                        values[lag, series], doubts[lag, series], surer = total, doubt, True
                if not surer:
                    break


GRAPH = Detector(("forecast", "relation", "season", "step"), _fit_graph, _expect_by_graph, uses_graph=True)
ZSCORE = Detector(("season",), lambda lesson: _packed(lesson, _seasonal(lesson)), _expect)
PCA = Detector(("relation",), _fit_pca, _expect, all_pairs=True)
ALONE = Detector(
    ("step", "season"), lambda lesson: _packed(lesson, _regressions(lesson, _own), _seasonal(lesson)), _expect
)
"""Each series by itself: what training compares a graph with."""
