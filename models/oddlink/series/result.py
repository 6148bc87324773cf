"""What users get back for a row of series, and what they can read of a set."""

from bisect import bisect_left
from dataclasses import dataclass, field

import msgspec
import numpy as np

from oddlink.alerting.result import Alert, Duplicate, Explain, Result
from oddlink.compiled import Array
from oddlink.scores import Scores
from oddlink.series.settings import View
from oddlink.settings import Threshold

_FLAGS = ("late", "gap", "missing", "partial", "other-time", "unknown-series", "muted", "new-fault")


class Divergence(msgspec.Struct, gc=False):
    """One series in one row."""

    name: str
    deviation: float
    """Its smoothed error, as far as it has moved itself, in units of its own past errors."""
    expected: float
    observed: float
    view: View
    """The one in which it deviates most. The expected value blends them all."""


class SeriesResult(Result, omit_defaults=True, gc=False):
    """The answer for one row. `parts` are the deviations of the series most at fault, by view."""

    series: list[Divergence] | None = None
    """Those at fault, the most deviant first."""
    deviations: dict[str, float] | None = None
    """Of every series that the row gave, under `explain=all`."""


@dataclass(kw_only=True)
class SeriesScores(Scores):
    names: list[str]
    deviations: Array  # (rows, series); NaN for no value, and in a duplicate
    raised: dict[str, Array]
    """For each flag, the rows that carry it."""
    alert_rows: list[int] = field(default_factory=list)
    """For each of the `alerts`, the row at which it was raised."""

    @classmethod
    def blank(cls, count: int, model: str, names: list[str]) -> "SeriesScores":
        return cls(
            score=np.zeros(count),
            alert=np.zeros(count, bool),
            duplicate=np.zeros(count, bool),
            model=model,
            names=names,
            deviations=np.full((count, len(names)), np.nan, np.float32),
            raised={flag: np.zeros(count, bool) for flag in _FLAGS},
        )

    def answer_with(self, steps: "SeriesScores", rows: Array, others: Array) -> None:
        """Give each of these rows, one for each step, the worst alert among its steps, or else its own step.

        `others` marks the steps that are of another time than their row.
        """
        self.alerts += steps.alerts
        self.alert_rows += rows[steps.alert_rows].tolist()
        order = np.lexsort((others, -steps.score * steps.alert, rows))
        rows, firsts = np.unique(rows[order], return_index=True)
        chosen = order[firsts]
        self.score[rows], self.alert[rows] = steps.score[chosen], steps.alert[chosen]
        self.deviations[rows] = steps.deviations[chosen]
        for flag, raised in (steps.raised | {"other-time": others}).items():
            self.raised[flag][rows] |= raised[chosen]
        pairs = zip(rows.tolist(), chosen.tolist(), strict=True)
        self.explained.update((row, steps.explained[step]) for row, step in pairs if step in steps.explained)

    def alerts_at(self, start: int, stop: int) -> list[Alert]:
        return self.alerts[bisect_left(self.alert_rows, start) : bisect_left(self.alert_rows, stop)]

    def not_judged(self, start: int, stop: int) -> Array:
        not_judged: Array = super().not_judged(start, stop) | self.raised["partial"][start:stop]
        return not_judged

    def flags_of(self, row: int) -> list[str] | None:
        return [flag for flag, rows in self.raised.items() if rows[row]] or None

    def results(self, start: int = 0, stop: int | None = None, explain: Explain = "alerts") -> list[Result | Duplicate]:
        """Flags come without an alert too: a sender must hear of values that went unused, such as a misspelt one."""
        results = super().results(start, stop, explain)
        for row, result in enumerate(results if explain != "none" else (), start):
            if isinstance(result, Result):
                result.flags = self.flags_of(row)
            if isinstance(result, SeriesResult) and explain == "all":
                pairs = zip(self.names, self.deviations[row].astype(np.float64).round(4).tolist(), strict=True)
                deviations = {name: value for name, value in pairs if value == value}
                results[row - start] = msgspec.structs.replace(result, deviations=deviations)
        return results


class SeriesInfo(msgspec.Struct, kw_only=True):
    rows: int
    """Judged since the set was seeded. A step that came in parts is one."""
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
    """The time of the last row."""
    rows_since_fit: int
    threshold: float
    rule: Threshold
    frozen: bool
    drift: float
    """The recent share of scores above 2, over the 1% that is expected."""
    drifted: list[str]
    """The series whose relations have moved."""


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
    """Its latest, unless it has had no value for 15 steps."""
    drift: float
    """Its recent errors over those of the history: about 1 or less, and at most 4."""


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
