"""An incident as its readers get it, and the questions that they may ask of a casebook."""

from typing import Generic, Literal, TypeVar

import msgspec

from oddlink.alerting.case import Step, Verdict
from oddlink.alerting.result import Neighbor
from oddlink.alerting.story import Pattern

Item = TypeVar("Item")
IncidentState = Literal["open", "closed", "merged"]
IncidentOrder = Literal["latest", "newest", "oldest", "score", "alerts"]
"""By last alert, by id down or up, by highest score, or by number of alerts."""


class Incident(msgspec.Struct, kw_only=True):
    """Alerts that belong together. Times are in seconds."""

    id: int
    state: IncidentState
    """Closed once it has a verdict, or has been quiet for long. Only the next hop of its path then opens it again."""
    merged_into: int | None
    summary: str
    pattern: Pattern
    first: float
    last: float
    arrived: float | None
    """When its latest alert reached the service."""
    score: float
    """The highest of its alerts."""
    kind: str
    """That alert's kind."""
    origin: str
    path: list[str]
    """The nodes from the origin on."""
    neighbors: list[Neighbor]
    alert_count: int
    alerts: list[int]
    """The ids of the alerts that tell its story, a hundred at most."""
    steps: list[Step]
    """Who acted on whom, each once, in order of time."""
    verdict: Verdict | None
    verdict_at: float | None
    revision: int
    """It grows when an incident opens, merges, gets a verdict, doubles its alerts, or gains one of its first names."""
    revised_at: float
    """The wall clock of that change."""
    pairs: list[tuple[str | None, str, str]] = []
    """The (account, source, target) of its alerts. Only the answer to a verdict lists them."""


class Page(msgspec.Struct, Generic[Item]):
    items: list[Item]
    next: str | None
    """The cursor of the page after this one, if there is one."""
    total: int | None = None
    """Of incidents: how many pass the filters."""


class AlertQuery(msgspec.Struct, kw_only=True):
    """A filter that is None passes all."""

    since: float | None = None
    until: float | None = None
    node: str | None = None
    min_score: float | None = None
    kind: str | None = None
    incident: int | None = None
    order: Literal["oldest", "newest"] = "oldest"
    cursor: int | None = None
    """The id of the last alert that was read."""
    limit: int = 100


class IncidentQuery(msgspec.Struct, kw_only=True):
    """A filter that is None passes all, except that merged incidents come only when `state` asks for them."""

    since: float | None = None
    until: float | None = None
    node: str | None = None
    min_score: float | None = None
    arrived_since: float | None = None
    state: IncidentState | None = None
    verdict: Verdict | Literal["none"] | None = None
    pattern: Pattern | None = None
    text: str | None = None
    """Part of the summary or of a node's name, in either case."""
    order: IncidentOrder = "latest"
    cursor: str | None = None
    limit: int = 100
