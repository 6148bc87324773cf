"""Looking up stored alerts and incidents: filters, orders and pages."""

import heapq
from collections.abc import Callable, Iterator
from itertools import islice

import msgspec

from oddlink.alerting.archive import Archive
from oddlink.alerting.case import MAX_NAMES, Case
from oddlink.alerting.grouping import QUIET_ROWS, QUIET_SECONDS
from oddlink.alerting.incidents import AlertQuery, Incident, IncidentOrder, IncidentQuery, IncidentState, Page
from oddlink.alerting.mutes import spellings
from oddlink.alerting.result import Alert
from oddlink.alerting.story import Story, story_of
from oddlink.errors import InputError, NotFoundError
from oddlink.settings import Limits
from oddlink.state.state import State

_SHOWN_NEIGHBORS = 10
_RANKS: dict[IncidentOrder, Callable[[Case], float]] = {
    "latest": lambda case: -case.last,
    "newest": lambda case: -case.id,
    "oldest": lambda case: case.id,
    "score": lambda case: -case.score,
    "alerts": lambda case: -case.count,
}


class Counters(msgspec.Struct):
    incidents: int = 0
    changes: int = 0
    latest: float = 0.0
    """The time of the last alert filed; for series its row."""
    newest_alert: int = -1
    opened_at: float = 0.0
    hour: int = 0
    opened_in_hour: int = 0


class Register:
    """The side of a casebook that only reads."""

    def __init__(self, state: State, limits: Limits, clock: Callable[[], float] | None) -> None:
        self._clock = clock
        self._archive = Archive(state, limits.alerts)
        self._cases = state.ledger("incidents", Case)
        self._counter_ledger = state.ledger("incidents:counters", Counters)
        self._counters: Counters = self._counter_ledger.get("all", Counters())
        self._stories: dict[int, Story] = {}

    def alert(self, number: int) -> Alert:
        if number not in self._archive:
            raise NotFoundError(f"there is no alert {number}")
        return self._archive[number].alert()

    def alerts(self, query: AlertQuery | None = None) -> Page[Alert]:
        query = query or AlertQuery()
        incident = None if query.incident is None else self._heir(query.incident).id
        nodes = None if query.node is None else set(spellings(query.node))
        passing = (
            alert
            for alert in self._archive.walk(query.cursor, backwards=query.order == "newest", incident=incident)
            if (query.since is None or alert.t >= query.since)
            and (query.until is None or alert.t <= query.until)
            and (query.min_score is None or alert.score >= query.min_score)
            and (query.kind is None or alert.kind == query.kind)
            and (nodes is None or alert.involves(nodes))
        )
        found = list(islice(passing, query.limit + 1))
        cursor = str(found[-2].id) if len(found) > query.limit else None
        return Page([filed.alert() for filed in found[: query.limit]], cursor)

    def last_before(self, arrived: float) -> int:
        """The id of the last alert that reached the service before a time, or -1."""
        earlier = (filed for filed in self._archive.walk(backwards=True) if (filed.arrived or 0.0) < arrived)
        return next((filed.id for filed in earlier), -1)

    def incident(self, number: int) -> Incident:
        return self._view(self._case(number))

    def times_of(self, incident: int) -> dict[int, float]:
        """Of the stored alerts that tell an incident's story, by id."""
        return {number: self._archive[number].t for number in self._case(incident).evidence if number in self._archive}

    def incidents(self, query: IncidentQuery | None = None) -> Page[Incident]:
        query = query or IncidentQuery()
        rank = _RANKS[query.order]
        ranked = [(rank(case), -case.id) for case in self._passing(query)]
        start = _place(query.cursor)
        found = heapq.nsmallest(query.limit + 1, (place for place in ranked if start is None or place > start))
        cursor = f"{found[-2][0]!r}_{-found[-2][1]}" if len(found) > query.limit else None
        return Page([self.incident(-number) for _, number in found[: query.limit]], cursor, len(ranked))

    def revised(self, revision: int, at: float, limit: int) -> list[Incident]:
        """The incidents that were revised after this revision or after this time, lowest revision first.

        The time finds those whose revision has been used before, as it is once an older backup is restored.
        """
        cases = (case for case in self._cases.values() if case.revision > revision or case.revised_at > at)
        return [self._view(case) for case in heapq.nsmallest(limit, cases, key=lambda case: case.revision)]

    @property
    def changes(self) -> int:
        """A number that grows with every alert and verdict. No revision is above it."""
        return self._counters.changes

    @property
    def opened(self) -> int:
        """How many incidents there have ever been."""
        return self._counters.incidents

    @property
    def opened_at(self) -> float:
        """The wall clock when the last one was opened, or 0."""
        return self._counters.opened_at

    @property
    def newest_alert(self) -> int:
        """The id of the last alert filed, or -1."""
        return self._counters.newest_alert

    def _case(self, number: int) -> Case:
        if number not in self._cases:
            raise NotFoundError(f"there is no incident {number}")
        return self._cases[number]

    def _heir(self, number: int) -> Case:
        case = self._case(number)
        while case.merged_into is not None:
            case = self._case(case.merged_into)
        return case

    def _now(self) -> float:
        return self._clock() if self._clock else self._counters.latest

    def _story(self, case: Case) -> Story:
        if case.id not in self._stories:
            self._stories[case.id] = story_of(case)
        return self._stories[case.id]

    def _passing(self, query: IncidentQuery) -> Iterator[Case]:
        now, text = self._now(), query.text.casefold() if query.text else None
        verdict = None if query.verdict == "none" else query.verdict
        nodes = None if query.node is None else set(spellings(query.node))
        return (
            case
            for case in self._cases.values()
            if (case.merged_into is None if query.state is None else _state_of(case, now) == query.state)
            and (query.since is None or case.last >= query.since)
            and (query.until is None or case.first <= query.until)
            and (query.min_score is None or case.score >= query.min_score)
            and (query.arrived_since is None or (case.arrived or 0.0) >= query.arrived_since)
            and (query.verdict is None or case.verdict == verdict)
            and (nodes is None or self._names(case, nodes))
            and (query.pattern is None or self._story(case).pattern == query.pattern)
            and (text is None or text in "\0".join([self._story(case).summary, *_nodes_of(case)]).casefold())
        )

    def _names(self, case: Case, nodes: set[str]) -> bool:
        if not nodes.isdisjoint(_nodes_of(case)):
            return True
        overflowed = case.count > MAX_NAMES and any(len(tally) >= MAX_NAMES for tally in case.tallies)
        return overflowed and any(alert.involves(nodes) for alert in self._archive.walk(incident=case.id))

    def _view(self, case: Case) -> Incident:
        story = self._story(case)
        implicated = [pair for pair in case.implicated() if not (case.series and pair[1].node == story.path[0])]
        neighbors = sorted(implicated, key=lambda pair: -pair[0])[:_SHOWN_NEIGHBORS]
        return Incident(
            id=case.id,
            state=_state_of(case, self._now()),
            merged_into=case.merged_into,
            summary=story.summary,
            pattern=story.pattern,
            first=case.first,
            last=case.last,
            arrived=case.arrived,
            score=case.score,
            kind=case.kind,
            origin=story.path[0],
            path=story.path,
            neighbors=[neighbor for _, neighbor in neighbors],
            alert_count=case.count,
            alerts=[number for number in case.evidence if number in self._archive],
            steps=sorted(case.steps, key=lambda step: (step.t, step.alert)),
            verdict=case.verdict,
            verdict_at=case.verdict_at,
            revision=case.revision,
            revised_at=case.revised_at,
        )


def _state_of(case: Case, now: float) -> IncidentState:
    if case.merged_into is not None:
        return "merged"
    quiet = now - case.last_alert > QUIET_ROWS if case.series else now - case.last > QUIET_SECONDS
    return "closed" if quiet or case.verdict else "open"


def _nodes_of(case: Case) -> list[str]:
    return [
        *case.sources,
        *case.targets,
        *case.accounts,
        *case.refused,
        *((*case.neighbors, *case.at_fault) if case.series else ()),
    ]


def _place(cursor: str | None) -> tuple[float, int] | None:
    if cursor is None:
        return None
    rank, _, number = cursor.rpartition("_")
    try:
        return float(rank), -int(number)
    except ValueError:
        raise InputError("cursor: it is not one that a page of incidents gave") from None
