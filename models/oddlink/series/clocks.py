"""Series whose day begins an hour earlier or later than in the history, as after a change of the clocks.

Each series has its own hour, since traffic follows local time and jobs often do not. Every value votes between the
usual one and that of another hour, by which it is nearer, and counts for as much as the two differ. A fault votes both
ways, as the season rises and falls, and a late weekend has only two days' votes.
"""

import numpy as np

from oddlink.compiled import Array, Record, kernel
from oddlink.series.deviations import FLOOR
from oddlink.series.settings import SeriesSettings
from oddlink.series.usual import NO_WEEKEND, Profiles, usual_of
from oddlink.state.state import State

_DAYS = 2.25
"""An hour takes over once it leads by all the votes of so many days: more than a weekend."""

_CLOCK = np.dtype([("hour", "i8"), ("leads", "f8", 3), ("tick", "i8")])
"""The hours are, in order: as in the history, one earlier and one later. A tick that is sent in parts votes once."""


class Clocks:
    def __init__(self, state: State, profiles: Profiles, settings: SeriesSettings) -> None:
        profile, resting = profiles.profile, profiles.weekend_starts != NO_WEEKEND
        self._profiles, self._clocks = profiles, state.small("series clocks", _CLOCK, profile.shape[1])
        self._offsets = state.small("series clock offsets", np.float64, profile.shape[1])
        """How far each series lies from its usual values on the whole. Left in, that would decide its votes."""
        self._rate = min(settings.grid.step / (_DAYS * 86_400), 1.0)
        self._bins = round(len(profile) / (24 * settings.days)) if settings.days else 0
        """Of the profile, in an hour. 0 where the season is not one of whole days."""
        apart = self._an_hour_apart(profile)
        if resting.any():
            apart[resting] = (5 * apart + self._an_hour_apart(profiles.weekend).sum(axis=0))[resting] / 7
        self._enough = _DAYS * 86_400 / settings.grid.step * (apart + FLOOR**2)

    def _an_hour_apart(self, profile: Array) -> Array:
        apart: Array = ((profile - np.roll(profile, self._bins, axis=-2)) ** 2).mean(axis=-2, dtype=np.float64)
        return apart

    def at(self, phases: Array) -> Array:
        """(rows, series): the running phase of each series, by its present hour."""
        own: Array = self._by_hour(phases)[:, self._clocks["hour"]]
        return own

    def follow(self, ticks: Array, phases: Array, standard: Array, moved: Array) -> Array:
        """The same, while the rows vote. After a row at which the whole season has `moved`, all begin again."""
        if not self._bins:
            return self.at(phases)
        own = np.empty(standard.shape, np.int64)
        _vote(
            self._clocks, self._offsets, self._rate, self._enough, self._profiles, ticks, self._by_hour(phases),
            standard, moved, own,
        )  # fmt: skip
        return own

    def _by_hour(self, phases: Array) -> Array:
        by_hour: Array = phases[:, None] + [0, self._bins, -self._bins]
        return by_hour


@kernel
def _set(clock: Record, hour: int) -> None:
    clock.hour = hour
    clock.leads[0] = clock.leads[1] = clock.leads[2] = 0.0


@kernel
def _vote(
    clocks: Array,
    offsets: Array,
    rate: float,
    enough: Array,
    profiles: Profiles,
    ticks: Array,
    phases: Array,
    standard: Array,
    moved: Array,
    own: Array,
) -> None:
    """`phases` are (rows, hours)."""
    for row in range(len(phases)):
        places = phases[row]
        for series in range(len(clocks)):
            clock, value = clocks[series], standard[row, series] - offsets[series]
            own[row, series], present = places[clock.hour], usual_of(profiles, places[clock.hour], series)
            if moved[row]:
                _set(clock, 0)
            elif ticks[row] != clock.tick and not np.isnan(value):
                clock.tick = ticks[row]
                offsets[series] += rate * min(max(value - present, -1.0), 1.0)
                for hour in range(len(places)):
                    other = usual_of(profiles, places[hour], series)
                    most = (other - present) ** 2
                    vote = min(max((value - present) ** 2 - (value - other) ** 2, -most), most)
                    clock.leads[hour] = max(clock.leads[hour] + vote, 0.0)
                    if clock.leads[hour] > enough[series]:
                        _set(clock, hour)
                        break
