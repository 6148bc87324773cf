"""The value that is usual for a series at a running phase: one that goes on through the week."""

from typing import NamedTuple

import numpy as np

from oddlink.compiled import Array, kernel
from oddlink.series.detector import Weights

NO_WEEKEND = -1


class Profiles(NamedTuple):
    profile: Array  # (bins, series)
    weekend: Array  # (2, bins, series): for its first day and its second
    weekend_starts: Array  # (series,) running phases, or NO_WEEKEND
    weekend_once: Array  # (series,): whether the history held only one, which may have been an incident

    @classmethod
    def among(cls, weights: Weights) -> "Profiles":
        profile = weights["profile"]
        if "weekend" in weights:
            return cls(profile, weights["weekend"], weights["weekend_starts"], weights["weekend_once"])
        size = profile.shape[1]
        return cls(profile, np.empty((2, 0, 0), np.float32), np.full(size, NO_WEEKEND), np.zeros(size, bool))

    def at(self, phases: Array, observed: Array) -> Array:
        """Of (rows, series) running phases. A weekend seen once gives way where a value is nearer a weekday's."""
        usual = np.empty(phases.shape, np.float32)
        _fill(self, phases, observed, usual)
        return usual


def weekend_days(starts: Array, phases: Array, bins: int) -> Array:
    """(rows, series): the day of each series' weekend, from 0, at the rows' running phases. 2 or more for none."""
    days = np.empty((len(phases), len(starts)), np.int8)
    _days(starts, phases, bins, days)
    return days


@kernel
def _day(start: int, phase: int, bins: int) -> int:
    return 2 if start == NO_WEEKEND else (phase - start) // bins % 7


@kernel
def _days(starts: Array, phases: Array, bins: int, days: Array) -> None:
    for row in range(len(phases)):
        for series in range(len(starts)):
            days[row, series] = _day(starts[series], phases[row], bins)


@kernel
def usual_of(profiles: Profiles, phase: int, series: int) -> float:
    bins = len(profiles.profile)
    day = _day(profiles.weekend_starts[series], phase, bins)
    usual: float = profiles.weekend[day, phase % bins, series] if day < 2 else profiles.profile[phase % bins, series]
    return usual


@kernel
def _fill(profiles: Profiles, phases: Array, observed: Array, usual: Array) -> None:
    for row in range(len(phases)):
        for series in range(phases.shape[1]):
            usual[row, series] = usual_of(profiles, phases[row, series], series)
            if profiles.weekend_once[series]:
                weekday = profiles.profile[phases[row, series] % len(profiles.profile), series]
                if abs(observed[row, series] - weekday) < abs(observed[row, series] - usual[row, series]):
                    usual[row, series] = weekday
