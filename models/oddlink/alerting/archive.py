"""The stored alerts of a graph."""

from bisect import bisect_left, bisect_right, insort
from collections.abc import Iterator

from oddlink.alerting.result import Alert
from oddlink.alerting.turnover import Turnover
from oddlink.state.ledger import Ledger
from oddlink.state.state import State


class Archive:
    """Every alert until the limit is reached. From then on an incident's evidence outlasts its repeats."""

    def __init__(self, state: State, limit: int) -> None:
        self._state = state
        self._evidence = state.ledger("alerts:evidence", Alert)
        self._repeats = state.ledger("alerts:repeats", Alert)
        self._turnover = Turnover(limit)
        self._by_incident: dict[int, set[int]] = {}
        self._ids: list[int] = sorted([*self._evidence, *self._repeats])
        """Ascending. It may hold ids that are gone, until they are half of it."""
        for number in self._ids:
            self._turnover.renew(number, number in self._repeats)
            self._by_incident.setdefault(self[number].incident, set()).add(number)

    def __len__(self) -> int:
        return len(self._evidence) + len(self._repeats)

    def __contains__(self, number: int) -> bool:
        return number in self._repeats or number in self._evidence

    def __getitem__(self, number: int) -> Alert:
        return self._ledger_of(number)[number]

    def add(self, alert: Alert, evidence: bool) -> None:
        (self._evidence if evidence else self._repeats).put(alert.id, alert, self._state.position)
        self._turnover.renew(alert.id, not evidence)
        self._by_incident.setdefault(alert.incident, set()).add(alert.id)
        insort(self._ids, alert.id)
        while (number := self._turnover.excess()) is not None:
            self.remove(number)

    def update(self, alert: Alert) -> None:
        self._ledger_of(alert.id).put(alert.id, alert, self._state.position)

    def remove(self, number: int) -> None:
        incident = self[number].incident
        self._by_incident[incident].remove(number)
        if not self._by_incident[incident]:
            del self._by_incident[incident]
        self._ledger_of(number).remove(number, self._state.position)
        self._turnover.discard(number)
        if len(self._ids) > 2 * len(self):
            self._ids = [kept for kept in self._ids if kept in self]

    def refile(self, incident: int, heir: int) -> None:
        for number in self._by_incident.pop(incident, set()):
            self[number].incident = heir
            self.update(self[number])
            self._by_incident.setdefault(heir, set()).add(number)

    def walk(
        self, after: int | None = None, *, backwards: bool = False, incident: int | None = None
    ) -> Iterator[Alert]:
        """The alerts in order of id, from just past `after` in the direction of the walk."""
        ids = self._ids if incident is None else sorted(self._by_incident.get(incident, ()))
        if backwards:
            places = range((len(ids) if after is None else bisect_left(ids, after)) - 1, -1, -1)
        else:
            places = range(0 if after is None else bisect_right(ids, after), len(ids))
        return (self[ids[place]] for place in places if ids[place] in self)

    def _ledger_of(self, number: int) -> Ledger[int, Alert]:
        return self._repeats if number in self._repeats else self._evidence
