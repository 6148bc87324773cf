"""Errors that reach the same size again and again, and never pass it, as those of a sawtooth of memory do.

Their spread is wide, so by itself it would call a value far past that bound ordinary.
"""

import numpy as np

from oddlink.compiled import Array, kernel

_BLOCKS, _FEWEST_ROWS = 24, 24
"""The bound must be neared in most parts of the history, each of so many rows at least."""
_NEARED, _ROOM = 0.8, 1.15
"""Shares of the highest error but for two parts', which may be incidents."""
_SPARED = 2
_NORMAL, _FAR = 3.0, 4.0
"""Errors of a normal distribution pass the first in any history that is long enough, and hardly the second."""


def bound_of(sizes: Array) -> float:
    """Of a history's errors in units of their spread. 0 for none."""
    if len(sizes) < _BLOCKS * _FEWEST_ROWS:
        return 0.0
    peaks = np.sort(sizes[len(sizes) % _BLOCKS :].reshape(_BLOCKS, -1).max(axis=1))
    highest = float(peaks[-1 - _SPARED])
    return _ROOM * highest if _NEARED * highest <= peaks[_BLOCKS // 4] and highest < _NORMAL else 0.0


@kernel
def stretched(size: float, bound: float) -> float:
    """An error in units of the spread. Past a bound it grows as much faster as the tail is lighter than normal."""
    return size + (size - bound) * (_FAR / bound) ** 2 if 0.0 < bound < size else size
