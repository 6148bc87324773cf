"""The simulated days. Times count seconds from the first midnight, and the office keeps UTC."""

from dataclasses import dataclass
from datetime import date

import numpy as np

from oddlink.compiled import Array

MINUTE = 60.0
HOUR = 3_600.0
DAY = 86_400.0
OFFICE_OPENS = 9 * HOUR
OFFICE_HOURS = 8 * HOUR
_PATCH_CYCLE = 14
_PATCH_DAY = 9
"""The second Wednesday, counted from a Monday."""


@dataclass(frozen=True)
class Calendar:
    first: date
    length: int

    @property
    def days(self) -> Array:
        return np.arange(self.length)

    @property
    def end(self) -> float:
        return self.length * DAY

    @property
    def workdays(self) -> Array:
        return np.flatnonzero(self.is_workday(self.days))

    @property
    def patch_days(self) -> Array:
        return np.flatnonzero((self.days + self.first.weekday()) % _PATCH_CYCLE == _PATCH_DAY)

    def is_workday(self, day: Array) -> Array:
        return np.asarray((day + self.first.weekday()) % 7 < 5)
