"""The alerts, incidents and mutes of one graph or one set of series."""

import heapq
import re
from collections.abc import Callable, Iterator
from itertools import islice

import msgspec

from oddlink.alerting.archive import Archive, Filed
from oddlink.alerting.case import MAX_NAMES, Case, Step
from oddlink.alerting.grouping import QUIET_ROWS, QUIET_SECONDS, Grouping
from oddlink.alerting.incidents import AlertQuery, Incident, IncidentOrder, IncidentQuery, IncidentState, Page
from oddlink.alerting.mutes import Mute, Mutes, bare, spellings
from oddlink.alerting.result import Alert, Neighbor
from oddlink.alerting.story import Story, story_of
from oddlink.alerting.turnover import Turnover
from oddlink.commands import AddMute, Command, RemoveMute, SetVerdict
from oddlink.errors import InputError, NotFoundError
from oddlink.settings import Limits
from oddlink.state.state import State

MAX_PAIRS = 10_000
"""That one verdict applies to."""
_STORM = 100
"""Incidents in one hour: ten days' worth at the default budget. Those past it are expendable."""
_SHOWN_NEIGHBORS = 10
_RANKS: dict[IncidentOrder, Callable[[Case], float]] = {
    "latest": lambda case: -case.last,
    "newest": lambda case: -case.id,
    "oldest": lambda case: case.id,
    "score": lambda case: -case.score,
    "alerts": lambda case: -case.count,
}


class _Counters(msgspec.Struct):
    incidents: int = 0
    changes: int = 0
    latest: float = 0.0
    """The time of the last alert filed; for series its row."""
    newest_alert: int = -1
    opened_at: float = 0.0
    hour: int = 0
    opened_in_hour: int = 0


class Casebook:
    """What is stored follows from the alerts and commands in log order, and from nothing else."""

    def __init__(self, state: State, limits: Limits, clock: Callable[[], float] | None = None) -> None:
        """`clock` gives the graph's time, or the number of rows of series so far. It tells readers open from closed."""
        self._state = state
        self._clock = clock
        self._archive = Archive(state, limits.alerts)
        self._mutes = Mutes(state, limits.mutes)
        self._cases = state.ledger("incidents", Case)
        self._counter_ledger = state.ledger("incidents:counters", _Counters)
        self._counters = self._counter_ledger.get("all", _Counters())
        self._grouping = Grouping(self._cases, self._store)
        self._stories: dict[int, Story] = {}
        self._turnover = Turnover(limits.incidents)
        for case in sorted(self._cases.values(), key=lambda case: case.touched):
            self._turnover.renew(case.id, case.expendable)

    def muted(self, alert: Alert) -> bool:
        return self._mutes.withhold(alert)

    def file(self, alert: Alert) -> None:
        """Store an alert and set its `incident`. Alerts come in order of id."""
        cases = self._grouping.cases_of(alert) or [self._open(alert)]
        case = cases[0] if len(cases) == 1 else self._merge(cases, alert.arrived or 0.0)
        step = Step.of(alert)
        evidence, news = case.take(alert, step)
        self._grouping.link(case, alert, step)
        alert.incident = case.id
        self._archive.add(alert, evidence and not case.expendable)
        self._counters.latest = float(alert.id) if case.series else alert.t
        self._counters.newest_alert = alert.id
        self._touch(case, (alert.arrived or 0.0) if news or len(cases) > 1 else None)
        while (number := self._turnover.excess()) is not None:
            self._drop(self._cases[number])

    def check(self, command: Command) -> None:
        """Raise what a mute or a verdict would raise now. Other commands pass."""
        if isinstance(command, AddMute):
            self._mutes.check_add(command)
        elif isinstance(command, RemoveMute):
            self._mutes.check_remove(command.id)
        elif isinstance(command, SetVerdict):
            self._heir(command.incident)

    def add_mute(self, command: AddMute) -> Mute:
        return self._mutes.add(command)

    def remove_mute(self, number: int) -> None:
        self._mutes.remove(number)

    def set_verdict(self, command: SetVerdict) -> Incident:
        """Close an incident, or the one it was merged into. What happens next opens a new one, so it is not missed."""
        case = self._heir(command.incident)
        case.verdict, case.verdict_at, case.expendable = command.verdict, command.at, False
        self._grouping.release(case)
        self._touch(case, command.at)
        acts: list[Step | Filed] = [*case.steps, *self._archive.walk(incident=case.id)]
        pairs = dict.fromkeys((act.account, act.source, act.target) for act in acts)
        return msgspec.structs.replace(self._view(case), pairs=list(islice(pairs, MAX_PAIRS)))

    def erase(self, node: str) -> None:
        """Delete a node's alerts and mutes. An incident that named it is counted anew from the alerts that remain."""
        mention = re.compile(rf"(?<![\w.-]){re.escape(bare(node))}(?![\w-]|\.\w)")

        def names(neighbor: Neighbor) -> bool:
            return neighbor.node == node or mention.search(neighbor.reason) is not None

        stale = set()
        for filed in list(self._archive.walk()):
            if node in (filed.source, filed.target, filed.account):
                self._archive.remove(filed.id)
                stale.add(filed.incident)
            elif bare(node).encode() in filed.encoded:
                alert = filed.alert()
                alert.neighbors = [neighbor for neighbor in alert.neighbors if not names(neighbor)]
                self._archive.update(alert)
        for case in list(self._cases.values()):
            steps = [*case.steps, *(step for links in case.links.values() for step in links.values())]
            if (
                case.id in stale
                or any(node in tally for tally in case.tallies)
                or any(node in (step.source, step.target, step.account) for step in steps)
                or any(names(neighbor) for _, neighbor in case.neighbors.values())
            ):
                self._recount(case)
        self._mutes.erase(node)

    def mutes(self) -> list[Mute]:
        """In the order in which they were made. Those that have ended are there until another is added."""
        return self._mutes.all()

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

    def incident(self, number: int) -> Incident:
        return self._view(self._case(number))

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

    def _open(self, alert: Alert) -> Case:
        counters = self._counters
        hour = int(alert.t // 3600)
        # Alerts come a little out of order, which must not restart the count.
        if not 0 <= counters.hour - hour <= 1:
            counters.hour, counters.opened_in_hour = hour, 0
        counters.incidents += 1
        counters.opened_at = alert.arrived or 0.0
        counters.opened_in_hour += 1
        case = Case(id=counters.incidents, first=alert.t, last=alert.t, series=alert.kind == "series")
        case.expendable = counters.opened_in_hour > _STORM
        self._store(case)
        return case

    def _merge(self, cases: list[Case], at: float) -> Case:
        """The largest lives on, so that no alert is refiled more than a few times."""
        heir, *others = sorted(cases, key=lambda case: (-case.count, case.id))
        for case in others:
            heir.absorb(case)
            self._grouping.hand_over(case, heir)
            self._archive.refile(case.id, heir.id)
            case.merged_into, case.links = heir.id, {}
            self._touch(case, at)
        return heir

    def _recount(self, case: Case) -> None:
        alerts = [filed.alert() for filed in self._archive.walk(incident=case.id)]
        if not alerts:
            self._drop(case)
            return
        taking = bool(case.links)
        self._grouping.release(case)
        fresh = Case(id=case.id, first=alerts[0].t, last=alerts[0].t, series=case.series, expendable=case.expendable)
        fresh.verdict, fresh.verdict_at = case.verdict, case.verdict_at
        self._store(fresh)
        for alert in alerts:
            fresh.take(alert, Step.of(alert))
        if taking:
            self._grouping.link(fresh, alerts[-1], Step.of(alerts[-1]))
        self._touch(fresh, case.revised_at)

    def _drop(self, case: Case) -> None:
        for alert in list(self._archive.walk(incident=case.id)):
            self._archive.remove(alert.id)
        self._grouping.release(case)
        self._turnover.discard(case.id)
        self._stories.pop(case.id, None)
        self._cases.remove(case.id, self._state.position)

    def _touch(self, case: Case, revised_at: float | None) -> None:
        """Store a changed case. With a time, the change is a revision."""
        self._counters.changes += 1
        case.touched = self._counters.changes
        if revised_at is not None:
            case.revision, case.revised_at = case.touched, revised_at
        self._turnover.renew(case.id, case.expendable)
        self._stories.pop(case.id, None)
        self._store(case)
        self._counter_ledger.put("all", self._counters, self._state.position)

    def _store(self, case: Case) -> None:
        self._cases.put(case.id, case, self._state.position)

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
        neighbors = sorted(case.neighbors.values(), key=lambda pair: -pair[0])[:_SHOWN_NEIGHBORS]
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
    return [*case.sources, *case.targets, *case.accounts, *case.refused, *(case.neighbors if case.series else ())]


def _place(cursor: str | None) -> tuple[float, int] | None:
    if cursor is None:
        return None
    rank, _, number = cursor.rpartition("_")
    try:
        return float(rank), -int(number)
    except ValueError:
        raise InputError("cursor: it is not one that a page of incidents gave") from None
