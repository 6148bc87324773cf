"""The contract of a detector for series: from a row's inputs to the values that it expects."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from oddlink.compiled import Array
from oddlink.progress import Progress
from oddlink.series.graphs import Graph
from oddlink.series.inputs import Inputs
from oddlink.series.settings import SeriesOptions, View

Weights = dict[str, Array]


class Lesson(NamedTuple):
    """What a detector is fitted to."""

    standard: Array  # (rows, series), one row a tick, NaN for no value
    filled: Array  # the same without holes
    taught: Array  # (rows,) bool: the rest is held out
    graph: Graph | None  # None asks a detector to learn one, and to give it back among its weights
    options: SeriesOptions
    progress: Progress


class Expectation(NamedTuple):
    """Both are (rows, views, series), in standard units."""

    values: Array
    doubt: Array  # the error that doubtful inputs could explain


class Detector(NamedTuple):
    views: tuple[View, ...]
    fit: Callable[[Lesson], Weights]
    expect: Callable[[Weights, Inputs, Expectation], None]
    """Fills the expectation. A row's result must not depend on the rows that come with it, even in its last bit."""
    refitted: bool = True
    """Whether it is cheap enough to fit once for each part of the history that is held out."""
    uses_graph: bool = False
    """Whether it expects a series from its neighbors, so that training can say what the graph adds."""
    learns_graph: bool = False
    """Whether its fit makes a graph where the lesson has none. That graph is then its default."""
    all_pairs: bool = False
    """Whether its work grows with the square of the number of series."""

    def expectation(self, weights: Weights, inputs: Inputs) -> Expectation:
        shape = (len(inputs.values), len(self.views), inputs.values.shape[2])
        expectation = Expectation(np.empty(shape, np.float32), np.empty(shape, np.float32))
        self.expect(weights, inputs, expectation)
        return expectation
