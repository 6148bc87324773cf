"""A report: one page, with no other file and no request, of what a command scored."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
import numpy as np
import polars as pl

from oddlink.alerting.casebook import Casebook
from oddlink.alerting.grouping import QUIET_ROWS, QUIET_SECONDS
from oddlink.alerting.incidents import AlertQuery, Incident, IncidentQuery
from oddlink.alerting.result import Alert
from oddlink.compiled import Array
from oddlink.errors import NotFoundError
from oddlink.events.frames import is_logons, time_column
from oddlink.graph.description import NodeInfo
from oddlink.scorer import GraphScorer
from oddlink.series.result import SeriesGraph, SeriesNode
from oddlink_service.console.figures import Course, Line, Trade, course_of, curves_of, line_of, trade_of
from oddlink_service.console.page import report_page

if TYPE_CHECKING:
    from oddlink.series.scorer import SeriesScorer

_INCIDENTS, _ALERTS_EACH, _NODES_EACH, _PAIRS_EACH = 10, 100, 12, 40


class Told(msgspec.Struct):
    incident: Incident
    alerts: list[Alert]
    labelled: bool | None
    """Whether one of its alerts is of a labelled anomaly. None where no row is."""


class Run(msgspec.Struct):
    """One model on one stream."""

    name: str
    threshold: float
    labelled: bool
    course: Course
    trade: Trade
    incident_count: int
    incidents: list[Told]
    nodes: list[NodeInfo] = []
    graph: SeriesGraph | None = None


class Measures(msgspec.Struct):
    header: Sequence[str]
    rows: list[list[str]]
    note: str
    labels: int
    """How many of the first columns are words."""


class Report:
    """Add runs as they end, while their scorers are at hand, and then write."""

    def __init__(self) -> None:
        self._runs: dict[str, Run] = {}
        self._lines: dict[str, dict[str, Line]] = {}

    def add_edges(self, name: str, frame: pl.DataFrame, scores: pl.Series, scorer: GraphScorer) -> None:
        """The last rows that the scorer took and filed alerts for, in that order. A duplicate has no score.

        Of runs with one name, the first is kept.
        """
        if name in self._runs:
            return
        t = pl.col(time_column(frame))
        actor = pl.coalesce("source", "user") if is_logons(frame) else pl.col("u")
        label = pl.col("label") == 1 if "label" in frame.columns else pl.lit(None, pl.Boolean)
        rows = frame.select(t=t, score=scores, label=label, group=pl.struct(actor, t // QUIET_SECONDS))
        about = scorer.describe()
        if run := self._add(name, rows.drop_nulls("score"), scorer.casebook, about.edges, about.threshold, True):
            for node in dict.fromkeys(node for told in run.incidents for node in _nodes_of(told.incident)):
                with suppress(NotFoundError):
                    run.nodes.append(scorer.node(node, _PAIRS_EACH))

    def add_series(
        self, name: str, t: Array | None, labels: Array | None, scores: Array, scorer: "SeriesScorer"
    ) -> None:
        """As `add_edges`, with a curve. A duplicate's score is NaN. Rows without times count on from the history."""
        if labels is not None:
            self.add_curve("Row by row.", name, labels[~np.isnan(scores)], scores[~np.isnan(scores)])
        about = scorer.describe()
        columns = {"t": about.latest - np.arange(len(scores))[::-1] if t is None else t, "score": scores}
        rows = pl.DataFrame(columns, nan_to_null=True).with_columns(
            label=pl.lit(None, pl.Boolean) if labels is None else pl.Series(labels, dtype=pl.Boolean),
            group=pl.col("t") // (QUIET_ROWS * about.step) if about.step else pl.int_range(pl.len()) // QUIET_ROWS,
        )
        accepted = None if about.step else about.rows
        if run := self._add(name, rows.drop_nulls("score"), scorer.casebook, accepted, about.threshold, t is not None):
            run.graph = SeriesGraph([SeriesNode(each, None, 0.0) for each in scorer.names], scorer.localizer.edges())

    def add_curve(self, chart: str, line: str, labels: Array, scores: Array) -> None:
        """Precision against recall, if there are both anomalies and normal rows. Of lines of one name, the first."""
        if labels.any() and not labels.all() and line not in self._lines.get(chart, ()):
            self._lines.setdefault(chart, {})[line] = line_of(line, labels, scores)

    def add_own_curve(self, line: str, labels: pl.Series, scores: pl.Series) -> None:
        """For a file's labels, of which some may be missing."""
        known = pl.DataFrame({"label": labels == 1, "score": scores}).drop_nulls()
        self.add_curve("On the file's labels.", line, known["label"].to_numpy(), known["score"].to_numpy())

    def write(self, path: Path, title: str, facts: Mapping[str, object], measures: Measures | None = None) -> None:
        data = {
            "title": title,
            "facts": {name[0].upper() + name[1:]: _written(value) for name, value in facts.items()},
            "table": measures,
            "curves": curves_of({chart: list(lines.values()) for chart, lines in self._lines.items()}),
            "runs": list(self._runs.values()),
        }
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(report_page(title, msgspec.json.encode(data)), "utf-8")

    def _add(
        self, name: str, rows: pl.DataFrame, casebook: Casebook, accepted: int | None, threshold: float, timed: bool
    ) -> Run | None:
        """An alert's id is its row's number among all `accepted`. Without that count it goes by its time."""
        if rows.is_empty():
            return None
        places = rows["label"].arg_true().to_numpy().astype(np.int64)
        anomalies = rows["t"].to_numpy()[places] if accepted is None else accepted - len(rows) + places
        top = casebook.incidents(IncidentQuery(since=rows["t"].to_numpy().min(), order="score", limit=_INCIDENTS))
        told = [_told(incident, casebook, anomalies, "t" if accepted is None else "id") for incident in top.items]
        figures = course_of(rows), trade_of(rows, threshold, timed)
        run = self._runs[name] = Run(name, threshold, len(anomalies) > 0, *figures, top.total or 0, told)
        return run


def _told(incident: Incident, casebook: Casebook, anomalies: Array, key: str) -> Told:
    """With the alerts that tell its story and its highest, then others that are spread over its time."""
    alerts = casebook.alerts(AlertQuery(incident=incident.id, limit=incident.alert_count)).items
    labelled = bool(np.isin([getattr(alert, key) for alert in alerts], anomalies).any()) if len(anomalies) else None
    kept = {*incident.alerts[: _ALERTS_EACH // 2], *(alert.id for alert in alerts[:: len(alerts) // _ALERTS_EACH + 1])}
    highest = max(alerts, key=lambda alert: alert.score, default=None)
    return Told(incident, [alert for alert in alerts if alert.id in kept or alert is highest], labelled)


def _nodes_of(incident: Incident) -> Iterable[str]:
    steps = sorted(incident.steps, key=lambda step: step.failed)
    accounts = list(dict.fromkeys(step.account for step in steps if step.account))
    others = [*(neighbor.node for neighbor in incident.neighbors), *(step.target for step in steps)]
    return list(dict.fromkeys([incident.origin, *accounts[:3], *incident.path, *others]))[:_NODES_EACH]


def _written(value: object) -> str:
    return f"{value:,}" if isinstance(value, int) else str(value)
