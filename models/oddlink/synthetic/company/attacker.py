"""What an attacker has to work with: a foothold, a timetable, and the credentials that lie on each host."""

import numpy as np
import polars as pl
from numpy.random import Generator

from oddlink.compiled import Array
from oddlink.synthetic.company.calendar import DAY, OFFICE_HOURS, OFFICE_OPENS
from oddlink.synthetic.company.logons import Method, network
from oddlink.synthetic.company.organisation import Company

_CLOSING_MARGIN = 120.0
"""Seconds kept free at the end of the last day, for the logons that trail a campaign's last step."""


def privileged_credentials(company: Company, benign: pl.DataFrame) -> pl.DataFrame:
    """Each `host` on which an admin's or a service's secret can be stolen, that `user`, and from what `time`.

    A desktop session leaves the secret on its destination, and a running service has it at its source. A network logon
    leaves nothing on the host that it reaches.
    """
    return (
        benign.filter(pl.col("user") >= company.staff.count, ~pl.col("failed"))
        .group_by(
            "user", host=pl.when(method=Method.DESKTOP.value).then("destination").otherwise("source").cast(pl.Int64)
        )
        .agg(pl.col("time").min())
        .sort("host", "user")
    )


class Attacker:
    """One campaign's actor, who holds the workstation and the password of one person: the victim."""

    def __init__(
        self, company: Company, credentials: pl.DataFrame, victim: int, first_day: int, slow: bool, random: Generator
    ) -> None:
        self.company = company
        self.credentials = credentials
        self.victim = victim
        self.foothold = int(company.staff.workstation[victim])
        self.slow = slow
        self.random = random
        self._first_day = first_day
        self._passes_hashes = random.random() < 0.4

    def count(self, fast: tuple[int, int], slow: tuple[int, int]) -> int:
        low, high = slow if self.slow else fast
        return round(self._log_uniform(low, high))

    def timetable(self, steps: int, *, fast: tuple[float, float], slow: tuple[float, float], manual: bool) -> Array:
        """When each step is taken. The typical gap, in seconds, is drawn from the range for this attacker's pace.

        A tool runs round the clock. Manual work hides in office hours: always if it is slow, else half the time. A
        campaign that would not fit in the days left is hurried, not cut short.
        """
        random, calendar = self.random, self.company.calendar
        gaps = self._log_uniform(*(slow if self.slow else fast)) * random.uniform(0.3, 1.7, steps)
        elapsed = np.cumsum(gaps) - gaps[0]
        days = calendar.workdays[calendar.workdays >= self._first_day]
        opens, hours = OFFICE_OPENS, OFFICE_HOURS
        if not (manual and len(days) and (self.slow or random.random() < 0.5)):
            days, opens, hours = calendar.days[self._first_day :], 0.0, DAY
        room = len(days) * hours - _CLOSING_MARGIN
        elapsed *= room / max(room, elapsed[-1])
        day, within = np.divmod(elapsed + random.random() * (room - elapsed[-1]), hours)
        return np.asarray(days[day.astype(int)] * DAY + opens + within)

    def logons(
        self, time: Array, user: Array | int, source: Array | int, target: Array | int, failed: Array | bool = False
    ) -> pl.DataFrame:
        """Network logons from inside: by NTLM if the attacker's tools pass hashes, else as the staff's are made."""
        made = network(self.company, time, user, source, target, self.random, failed)
        return made.with_columns(method=pl.lit(Method.NTLM.value, pl.Int32)) if self._passes_hashes else made

    def address(self) -> int:
        """A place on the internet."""
        return int(self.company.hosts.addresses(1, self.random)[0])

    def _log_uniform(self, low: float, high: float) -> float:
        return float(low * (high / low) ** self.random.random())
