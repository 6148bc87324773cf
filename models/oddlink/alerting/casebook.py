"""The alerts, incidents and mutes of one graph or one set of series."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from itertools import islice

import msgspec

from oddlink.alerting.blame import Blame
from oddlink.alerting.case import Case, Step, step_of
from oddlink.alerting.filed import Filed
from oddlink.alerting.grouping import Grouping
from oddlink.alerting.incidents import Incident
from oddlink.alerting.mutes import Mute, Mutes, bare
from oddlink.alerting.register import Register
from oddlink.alerting.result import Alert, Neighbor
from oddlink.alerting.spelling import escaped
from oddlink.alerting.turnover import Turnover
from oddlink.commands import AddMute, Command, RemoveMute, SetVerdict
from oddlink.errors import NotFoundError
from oddlink.settings import Limits
from oddlink.state.state import State

MAX_PAIRS = 10_000
"""That one verdict applies to."""
_STORM = 100
"""Incidents in one hour: ten days' worth at the default budget. Those past it are expendable."""


class Casebook(Register):
    """What is stored follows from the alerts and commands in log order, and from nothing else."""

    def __init__(self, state: State, limits: Limits, clock: Callable[[], float] | None = None) -> None:
        """`clock` gives the graph's time, or the number of rows of series so far. It tells readers open from closed."""
        super().__init__(state, limits, clock)
        self._state = state
        self._mutes = Mutes(state, limits.mutes)
        self._grouping = Grouping(self._cases, self._store)
        self._turnover = Turnover(limits.incidents)
        for case in sorted(self._cases.values(), key=lambda case: case.touched):
            self._turnover.renew(case.id, case.expendable)

    @property
    def has_mutes(self) -> bool:
        return bool(self._mutes)

    def muted(self, alert: Alert | Filed) -> bool:
        return self._mutes.withhold(alert)

    def muted_nodes(self, now: float) -> list[str]:
        return self._mutes.nodes(now)

    def file(self, alert: Alert, blame: Blame | None = None) -> None:
        """As `file_all`, for one that is in words."""
        self.file_all([filed := Filed.of(alert, blame)])
        alert.incident = filed.incident

    def file_all(self, alerts: Iterable[Filed]) -> None:
        """Store alerts and set their `incident`. They come in order of id."""
        grouping, counters = self._grouping, self._counters
        for alert in alerts:
            repeated, merged = grouping.repeated_in(alert), False
            if (case := repeated) is None:
                cases = grouping.cases_of(alert) or [self._open(alert)]
                merged = len(cases) > 1
                case = self._merge(cases, alert.arrived or 0.0) if merged else cases[0]
            step = step_of(alert)
            evidence, news = case.take(alert, step)
            grouping.link(case, alert, step, repeated is not None)
            alert.incident, alert.evidence = case.id, evidence and not case.expendable
            self._archive.add(alert)
            counters.latest = float(alert.id) if case.series else alert.t
            counters.newest_alert = alert.id
            self._touch(case, (alert.arrived or 0.0) if news or merged else None)
        self._store_counters()

    def check(self, command: Command) -> None:
        """Raise what a mute or a verdict would raise now. Other commands pass."""
        if isinstance(command, AddMute):
            self._mutes.check_add(command)
        elif isinstance(command, RemoveMute):
            self._mutes.check_remove(command.id)
        elif isinstance(command, SetVerdict):
            self._judged(command)

    def apply(self, command: AddMute | RemoveMute | SetVerdict) -> Mute | Incident | None:
        if isinstance(command, RemoveMute):
            self._mutes.remove(command.id)
            return None
        return self._mutes.add(command) if isinstance(command, AddMute) else self.set_verdict(command)

    def set_verdict(self, command: SetVerdict) -> Incident:
        """Close an incident, or the one it was merged into. What happens next opens a new one, so it is not missed."""
        case = self._judged(command)
        case.verdict, case.verdict_at, case.expendable = command.verdict, command.at, False
        self._grouping.release(case)
        self._touch(case, command.at)
        self._store_counters()
        acts: list[Step | Filed] = [*case.steps, *self._archive.walk(incident=case.id)]
        pairs = dict.fromkeys((act.account, act.source, act.target) for act in acts)
        return msgspec.structs.replace(self._view(case), pairs=list(islice(pairs, MAX_PAIRS)))

    def erase(self, node: str) -> None:
        """Delete a node's alerts and mutes. An incident that named it is counted anew from the alerts that remain."""
        mention = re.compile(rf"(?<![\w.-]){re.escape(bare(node))}(?![\w-]|\.\w)")

        def names(neighbor: Neighbor) -> bool:
            return neighbor.node == node or mention.search(neighbor.reason) is not None

        stale, spelt = set(), escaped(bare(node)).encode()
        for filed in list(self._archive.walk()):
            if node in (filed.source, filed.target, filed.account):
                self._archive.remove(filed.id)
                stale.add(filed.incident)
            elif spelt in filed.result:
                alert = filed.alert()
                alert.neighbors = [neighbor for neighbor in alert.neighbors if not names(neighbor)]
                filed.result = Filed.of(alert).result
                self._archive.update(filed)
        for case in list(self._cases.values()):
            steps = [*case.steps, *(step for links in case.links.values() for step in links.values())]
            if (
                case.id in stale
                or any(node in tally for tally in case.tallies)
                or any(node in (step.source, step.target, step.account) for step in steps)
                or any(node in way.nodes for way in case.ways_in.values())
                or any(names(neighbor) for _, neighbor in case.implicated())
            ):
                self._recount(case)
        self._mutes.erase(node)
        self._store_counters()

    def mutes(self) -> list[Mute]:
        """In the order in which they were made. Those that have ended are there until another is added."""
        return self._mutes.all()

    def _judged(self, command: SetVerdict) -> Case:
        """The case that holds most of the verdict's alerts, if it names any."""
        if not command.alerts:
            return self._heir(command.incident)
        kept = (self._archive[number] for number in command.alerts if number in self._archive)
        if not (held := Counter(alert.incident for alert in kept if alert.t == command.alerts[alert.id])):
            raise NotFoundError(f"the alerts of incident {command.incident} are gone")
        return self._cases[held.most_common(1)[0][0]]

    def _open(self, alert: Filed) -> Case:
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
        alerts = list(self._archive.walk(incident=case.id))
        if not alerts:
            self._drop(case)
            return
        taking = bool(case.links)
        self._grouping.release(case)
        fresh = Case(id=case.id, first=alerts[0].t, last=alerts[0].t, series=case.series, expendable=case.expendable)
        fresh.verdict, fresh.verdict_at = case.verdict, case.verdict_at
        self._store(fresh)
        for alert in alerts:
            fresh.take(alert, step_of(alert))
        if taking:
            self._grouping.link(fresh, alerts[-1], step_of(alerts[-1]))
        self._touch(fresh, case.revised_at)

    def _drop(self, case: Case) -> None:
        for alert in list(self._archive.walk(incident=case.id)):
            self._archive.remove(alert.id)
        self._grouping.release(case)
        self._turnover.discard(case.id)
        self._stories.pop(case.id, None)
        self._cases.remove(case.id, self._state.position)

    def _touch(self, case: Case, revised_at: float | None) -> None:
        """Store a changed case. With a time, the change is a revision. A new one may push out another."""
        self._counters.changes += 1
        case.touched = self._counters.changes
        if revised_at is not None:
            case.revision, case.revised_at = case.touched, revised_at
        self._stories.pop(case.id, None)
        self._cases.put(case.id, case, self._state.position)
        if (oldest := self._turnover.renew(case.id, case.expendable)) is not None:
            self._drop(self._cases[oldest])

    def _store_counters(self) -> None:
        self._counter_ledger.put("all", self._counters, self._state.position)

    def _store(self, case: Case) -> None:
        self._cases.put(case.id, case, self._state.position)
