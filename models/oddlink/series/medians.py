"""Medians of many columns with holes. `np.nanmedian` takes them one by one, and warns of the empty ones."""

import numpy as np

from oddlink.compiled import Array


def middle(values: Array) -> tuple[Array, Array, Array]:
    """Along the first axis: the two middle values, and how many there are."""
    ranked, counts = np.sort(values, axis=0), np.count_nonzero(~np.isnan(values), axis=0)  # NaN sorts last
    low, high = np.take_along_axis(ranked, np.array([(counts - 1) // 2, counts // 2]), axis=0)
    return low, high, counts


def median(values: Array, fewest: int) -> Array:
    """Along the first axis. NaN where there are fewer values."""
    low, high, counts = middle(values)
    medians: Array = np.where(counts >= fewest, (low + high) / 2, np.nan)
    return medians
