"""How widely a series swings through its season, whatever its level."""

import numpy as np

from oddlink.compiled import Array
from oddlink.series.hindsight import mean
from oddlink.series.medians import median

_CLEAR = 8.0
"""Times the median error. A smaller swing cannot be measured."""
_FEWEST_VALUES = 3


def swings_of(standard: Array, usual: Array) -> Array:
    """Of (rows, series): how many times as far as usual the high rows lie from the low. NaN where that is not clear."""
    errors, above = standard - usual, usual - usual.mean(axis=0)
    ends = [(side * above > above.std(axis=0) / 2) & ~np.isnan(errors) for side in (-1, 1)]
    low, high = (mean(np.where(end, usual, np.nan)) for end in ends)
    at_low, at_high = (median(np.where(end, errors, np.nan), _FEWEST_VALUES) for end in ends)
    slope = (at_high - at_low) / np.where(high > low, high - low, np.nan)
    scatter = median(np.abs(errors - at_low - slope * (usual - low)), _FEWEST_VALUES)
    return np.where((high - low) * np.maximum(1 + slope, 1) > _CLEAR * scatter, 1 + slope, np.nan)
