"""The stored alerts of a graph."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator

from oddlink.alerting.filed import Filed
from oddlink.alerting.turnover import Turnover
from oddlink.state.ledger import Ledger
from oddlink.state.state import State


class Archive:
    """Every alert until the limit is reached. From then on an incident's evidence outlasts its repeats."""

    def __init__(self, state: State, limit: int) -> None:
        self._state = state
        self._evidence = state.ledger("alerts:evidence", Filed)
        self._repeats = state.ledger("alerts:repeats", Filed)
        self._turnover = Turnover(limit)
        self._alerts: dict[int, Filed] = {**self._evidence, **self._repeats}
        self._by_incident: defaultdict[int, set[int]] = defaultdict(set)
        self._ids = sorted(self._alerts)
        """Ascending. It may hold ids that are gone, until they are half of it."""
        for number in self._ids:
            self._turnover.add(number, number in self._repeats)
            self._by_incident[self[number].incident].add(number)

    def __len__(self) -> int:
        return len(self._alerts)

    def __contains__(self, number: int) -> bool:
        return number in self._alerts

    def __getitem__(self, number: int) -> Filed:
        return self._alerts[number]

    def add(self, alert: Filed, evidence: bool) -> None:
        """Its id is above all before it."""
        number = alert.id
        (self._evidence if evidence else self._repeats).put(number, alert, self._state.position)
        self._alerts[number] = alert
        self._by_incident[alert.incident].add(number)
        self._ids.append(number)
        if (oldest := self._turnover.add(number, not evidence)) is not None:
            self.remove(oldest)

    def update(self, alert: Filed) -> None:
        self._alerts[alert.id] = alert
        self._ledger_of(alert.id).put(alert.id, alert, self._state.position)

    def remove(self, number: int) -> None:
        incident = self._alerts.pop(number).incident
        others = self._by_incident[incident]
        others.remove(number)
        if not others:
            del self._by_incident[incident]
        self._ledger_of(number).remove(number, self._state.position)
        self._turnover.discard(number)
        if len(self._ids) > 2 * len(self._alerts):
            self._ids = sorted(self._alerts)

    def refile(self, incident: int, heir: int) -> None:
        for number in self._by_incident.pop(incident, ()):
            self[number].incident = heir
            self.update(self[number])
            self._by_incident[heir].add(number)

    def walk(
        self, after: int | None = None, *, backwards: bool = False, incident: int | None = None
    ) -> Iterator[Filed]:
        """The alerts in order of id, from just past `after` in the direction of the walk."""
        ids = self._ids if incident is None else sorted(self._by_incident.get(incident, ()))
        if backwards:
            places = range((len(ids) if after is None else bisect_left(ids, after)) - 1, -1, -1)
        else:
            places = range(0 if after is None else bisect_right(ids, after), len(ids))
        return filter(None, map(self._alerts.get, map(ids.__getitem__, places)))

    def _ledger_of(self, number: int) -> Ledger[int, Filed]:
        return self._repeats if number in self._repeats else self._evidence
