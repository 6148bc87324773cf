"""The series that an alert blames, and the part that each has in an incident."""

import msgspec

_PLAIN = 6.0
"""A deviation that chance hardly reaches."""
_FEWEST_ALERTS = 3


class Blame(msgspec.Struct, array_like=True, frozen=True, gc=False):
    named: dict[str, float] = {}
    """Each one's deviation, or 0 if it has not itself moved: a faulty neighbor may have misled it."""
    fellows: tuple[str, ...] = ()
    """Those of them whose fault is the source's."""
    apart: bool = False
    """Whether the alerts just before it may be another fault's."""
    step: float = 0.0
    """Seconds between the set's rows, where they have times."""


class Part(msgspec.Struct, array_like=True, frozen=True, gc=False):
    alert: int
    """The first that named the series."""
    t: float
    """The earliest time among those that did."""
    alerts: int
    peak: float

    def joined(self, other: "Part") -> "Part":
        return Part(
            min(self.alert, other.alert), min(self.t, other.t), self.alerts + other.alerts, max(self.peak, other.peak)
        )

    @property
    def plain(self) -> bool:
        """Whether the series was surely at fault, however briefly."""
        return self.alerts >= _FEWEST_ALERTS and self.peak >= _PLAIN
