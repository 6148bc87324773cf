"""Which series are neighbors: by correlation, by dynamic time warping, or as the user says. gdn_network learns them."""

from typing import NamedTuple

import numpy as np

from oddlink.compiled import Array

NO_NEIGHBOR = -1
_WARPED_ROWS = 1000
_MOST_GIVEN = 64


class Graph(NamedTuple):
    """Each is (series, places), strongest neighbor first."""

    neighbors: Array
    strengths: Array  # from 0 to 1
    lags: Array  # rows by which the neighbor moves earlier

    @classmethod
    def among(cls, weights: dict[str, Array]) -> "Graph":
        return cls(*(weights[name] for name in cls._fields))


def strongest(similarity: Array, count: int) -> Graph:
    """Each series' most similar others. A similarity of 0 makes no edge."""
    similarity = similarity.copy()
    np.fill_diagonal(similarity, 0)
    order = np.argsort(-similarity, axis=1, kind="stable")[:, :count]
    strengths = np.take_along_axis(similarity, order, axis=1).astype(np.float32)
    neighbors = np.where(strengths > 0, order, NO_NEIGHBOR).astype(np.int32)
    return Graph(neighbors, np.clip(strengths, 0, 1), np.zeros_like(neighbors))


def covariance(standard: Array) -> Array:
    """Of each pair over the rows where both have a value."""
    missing = np.isnan(standard)
    values = np.where(missing, np.float32(0), standard)
    if missing.any():
        present = (~missing).astype(np.float32)
        # A pair that was seen together only briefly must not look like a close one.
        together = np.maximum(present.T @ present, min(50, len(standard)))
    else:
        together = np.float32(len(standard))
    found: Array = values.T @ values / together
    return found


def by_correlation(standard: Array, count: int) -> Graph:
    return strongest(np.abs(covariance(standard)), count)


def by_topology(standard: Array, names: list[str], pairs: list[tuple[str, str]]) -> Graph:
    """Edges run both ways. A hub keeps those of its neighbors that it correlates with most."""
    columns = {name: column for column, name in enumerate(names)}
    given = np.zeros((len(names), len(names)), bool)
    for first, second in pairs:
        if first in columns and second in columns:
            given[columns[first], columns[second]] = given[columns[second], columns[first]] = True
    similarity = np.where(given, np.maximum(np.abs(covariance(standard)), 1e-6), 0)
    return strongest(similarity, min(max(1, int(given.sum(axis=1).max())), _MOST_GIVEN))


def by_warping(filled: Array, count: int, longest_lag: int) -> Graph:
    """Series of the same or the opposite shape, up to a lag, over the latest rows."""
    from dtaidistance import dtw

    shapes = filled[-_WARPED_ROWS:].T.astype(np.float64, order="C")
    spread = shapes.std(axis=1, keepdims=True)
    shapes = (shapes - shapes.mean(axis=1, keepdims=True)) / np.maximum(spread, 1e-9)
    size, rows = shapes.shape
    # Without a price on each step aside, warping makes any two noisy series look alike.
    rules = {"window": longest_lag + 1, "penalty": 2.0}
    distance, sign = np.zeros((size, size)), np.ones((size, size))
    for first in range(size):
        for second in range(first):
            both = [
                dtw.distance_fast(shapes[first], way * shapes[second], use_pruning=False, **rules)
                for way in (1.0, -1.0)
            ]
            distance[first, second] = distance[second, first] = min(both)
            sign[first, second] = sign[second, first] = 1.0 if both[0] <= both[1] else -1.0
    # Unwarped, this would be the correlation.
    graph = strongest((1 - distance**2 / (2 * rows)) * (spread > 1e-9) * (spread > 1e-9).T, count)
    for series, place in np.argwhere(graph.neighbors != NO_NEIGHBOR):
        neighbor = graph.neighbors[series, place]
        path = np.array(dtw.warping_path_fast(shapes[series], sign[series, neighbor] * shapes[neighbor], **rules))
        graph.lags[series, place] = np.clip(np.median(path[:, 0] - path[:, 1]), 0, longest_lag)
    return graph
