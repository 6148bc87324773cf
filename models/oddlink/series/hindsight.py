"""The latest rows that a set keeps, looked at again under another scaling. Nothing here changes the state."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from oddlink.compiled import Array
from oddlink.series.deviations import CLIP, FLOOR, Rows, variance_of
from oddlink.series.history import Scaling
from oddlink.series.inputs import USUAL
from oddlink.series.memory import Memory
from oddlink.series.usual import Profiles

FITS, OFF = 2.0, 4.0
"""Mean squares, in units of what is ordinary: under the first a series is as expected; past the second it is not."""
_SAMPLED_ROWS = 192
_FEWEST_VALUES = 5


class Stretch(NamedTuple):
    values: Array  # (rows, series), as they were sent
    usual: Array  # the same shape, in standard units
    sample: Array  # the ticks of those rows that are worth expecting again
    known: Array  # (series,): whether the sample holds enough of its values


@dataclass(frozen=True)
class Hindsight:
    memory: Memory
    profiles: Profiles
    scaling: Scaling
    """The one in use."""
    phases_at: Callable[[Array], Array]
    """Takes ticks."""
    expect: Callable[[Array, Array, Scaling], Rows]
    """Takes windows in standard units, their phases, and the scaling."""
    rows_at_once: int
    ordinary_move: Array

    def latest(self, rows: int) -> Stretch:
        ticks = self.memory.latest_ticks(rows)
        values = self.memory.values(ticks)
        # Unevenly spaced, to fall in with no cycle. NumPy promises that this generator never changes.
        chosen = np.sort(np.random.RandomState(0).permutation(len(ticks))[:_SAMPLED_ROWS])
        known = np.count_nonzero(~np.isnan(values[chosen]), axis=0) >= _FEWEST_VALUES
        return Stretch(
            values, self.profiles.at(self.phases_at(ticks), self.scaling.standard(values)), ticks[chosen], known
        )

    def off_course(self, stretch: Stretch, scaling: Scaling, course: Array | float = 0.0) -> Array:
        """(rows, series) squares of each value's distance from its usual one, in ordinary moves."""
        ordinary = np.where(scaling.constant, 1.0, self.ordinary_move)
        apart = scaling.standard(stretch.values) - scaling.usual(stretch.usual)
        return squares(apart - course, np.minimum(ordinary**2 + FLOOR**2, scaling.bands**2 / OFF))

    def misses(self, stretch: Stretch, scaling: Scaling) -> tuple[Array, Array, Array]:
        """For the sample: (rows, views, series) errors and doubts, and each value less its usual one."""
        pieces = []
        for ticks in np.split(stretch.sample, range(self.rows_at_once, len(stretch.sample), self.rows_at_once)):
            rows = self.expect(scaling.standard(self.memory.windows(ticks)), self.phases_at(ticks), scaling)
            pieces.append((rows.observed[:, None] - rows.expected, rows.doubt, rows.moves[:, USUAL]))
        errors, doubt, courses = map(np.concatenate, zip(*pieces, strict=True))
        return errors, doubt, courses

    def misfits(self, stretch: Stretch, scaling: Scaling, statistics: Array) -> Array:
        """(views, series): the sample's mean square errors, by these statistics."""
        errors, doubt, _ = self.misses(stretch, scaling)
        return mean(squares(errors - statistics["centre"], variance_of(statistics) + doubt**2))


def squares(errors: Array, variance: Array) -> Array:
    clipped: Array = np.minimum(errors**2 / variance, CLIP**2)
    return clipped


def mean(sample: Array) -> Array:
    """Over the rows that have a value; 0 without any."""
    means: Array = np.nansum(sample, axis=0) / np.maximum(np.count_nonzero(~np.isnan(sample), axis=0), 1)
    return means
