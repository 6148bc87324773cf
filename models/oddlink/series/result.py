"""What users get back for a row of series, and what they can read of a set."""

from dataclasses import dataclass, field

import msgspec
import numpy as np

from oddlink.alerting.result import Alert, Duplicate, Explain, Result
from oddlink.compiled import Array
from oddlink.series.settings import View
from oddlink.settings import Threshold


class Divergence(msgspec.Struct, gc=False):
    """One series in one row."""

    name: str
    deviation: float
    """Its smoothed error, in units of its own past errors."""
    expected: float
    observed: float
    view: View
    """What the expected value rests on."""


class SeriesResult(Result, omit_defaults=True, gc=False):
    """The answer for one row. `parts` are the deviations of the series most at fault, by view."""

    series: list[Divergence] | None = None
    """Those at fault, the most deviant first."""
    deviations: dict[str, float] | None = None
    """Of every series that the row gave, under `explain=all`."""


@dataclass
class SeriesScores:
    """The outcome of one pass. It shares nothing with the state."""

    model: str
    names: list[str]
    score: Array
    alert: Array
    duplicate: Array
    deviations: Array  # (rows, series); NaN for no value, and in a duplicate
    alerts: list[Alert] = field(default_factory=list)
    explained: dict[int, SeriesResult] = field(default_factory=dict)
    flags: dict[str, Array] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.score)

    def flags_of(self, row: int) -> list[str]:
        return [flag for flag, raised in self.flags.items() if raised[row]]

    def results(self, start: int = 0, stop: int | None = None, explain: Explain = "alerts") -> list[Result | Duplicate]:
        return [self._result(row, explain) for row in range(start, len(self) if stop is None else stop)]

    def _result(self, row: int, explain: Explain) -> Result | Duplicate:
        score, alert = float(self.score[row]), bool(self.alert[row])
        if self.duplicate[row]:
            return Duplicate(True, score)
        result = self.explained.get(row)
        if result is None or explain == "none" or not (alert or explain == "all"):
            # A sender must hear of values that went unused, such as those of a misspelt series.
            return SeriesResult(score, alert, flags=None if explain == "none" else self.flags_of(row) or None)
        if explain == "alerts":
            return result
        pairs = zip(self.names, np.round(self.deviations[row].astype(np.float64), 4).tolist(), strict=True)
        return msgspec.structs.replace(result, deviations={name: value for name, value in pairs if value == value})


class SeriesInfo(msgspec.Struct, kw_only=True):
    rows: int
    """Accepted since the set was seeded."""
    series: list[str]
    """In the order in which a list of values is read."""
    new_series: list[str]
    """Sent, and not in the model. A refit takes them in."""
    model: str
    detector: str
    graph: str
    step: float | None
    """Seconds between rows. None where the history had no times."""
    period: float
    """Of the season, in rows. 0 for none."""
    latest: float
    threshold: float
    rule: Threshold
    frozen: bool
    drift: float
    """The share of the series whose relations have moved."""
    drifted: list[str]


class SeriesEdge(msgspec.Struct):
    """`neighbor` helps to predict `series`."""

    series: str
    neighbor: str
    strength: float
    lag: int
    """Rows by which the neighbor moves earlier."""


class SeriesNode(msgspec.Struct):
    name: str
    deviation: float | None
    """In the latest row that gave it a value."""
    drift: float


class SeriesGraph(msgspec.Struct):
    nodes: list[SeriesNode]
    edges: list[SeriesEdge]


class Trace(msgspec.Struct):
    """Of one series. Null where a row had no value."""

    observed: list[float | None]
    expected: list[float | None]
    deviation: list[float | None]


class RecentRows(msgspec.Struct):
    """In the order of their times."""

    t: list[float]
    score: list[float]
    threshold: list[float]
    alert: list[bool]
    series: dict[str, Trace]
