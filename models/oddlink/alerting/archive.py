"""The stored alerts of a graph."""

from bisect import bisect_left, bisect_right
from collections import defaultdict, deque
from collections.abc import Iterator

from oddlink.alerting.filed import Filed
from oddlink.alerting.turnover import expendable_goes
from oddlink.state.state import State


class Archive:
    """Every alert until the limit is reached. From then on an incident's evidence outlasts its repeats."""

    def __init__(self, state: State, limit: int) -> None:
        self._state = state
        self._limit = limit
        self._alerts = state.ledger("alerts", Filed)
        self._by_incident: defaultdict[int, set[int]] = defaultdict(set)
        for alert in self._alerts.values():
            self._by_incident[alert.incident].add(alert.id)
        self._line_up()

    def _line_up(self) -> None:
        self._ids = sorted(self._alerts)
        """Ascending. It and the tiers may hold ids that are gone, until those are half of it."""
        self._tiers = deque[int](), deque[int]()
        """The repeats, and the evidence."""
        for alert in map(self._alerts.get, self._ids):
            self._tiers[alert.evidence].append(alert.id)
        self._counts = [len(tier) for tier in self._tiers]

    def __contains__(self, number: int) -> bool:
        return number in self._alerts

    def __getitem__(self, number: int) -> Filed:
        return self._alerts[number]

    def add(self, alert: Filed) -> None:
        """Its id is above all before it."""
        number, counts = alert.id, self._counts
        self._alerts.put(number, alert, self._state.position)
        self._by_incident[alert.incident].add(number)
        self._ids.append(number)
        self._tiers[alert.evidence].append(number)
        counts[alert.evidence] += 1
        if counts[0] + counts[1] > self._limit:
            tier = self._tiers[not expendable_goes(counts[0], self._limit)]
            while (oldest := tier.popleft()) not in self._alerts:
                pass
            self.remove(oldest)

    def update(self, alert: Filed) -> None:
        """Store one that was changed in place."""
        self._alerts.put(alert.id, alert, self._state.position)

    def remove(self, number: int) -> None:
        alert = self._alerts[number]
        others = self._by_incident[alert.incident]
        others.remove(number)
        if not others:
            del self._by_incident[alert.incident]
        self._alerts.remove(number, self._state.position)
        self._counts[alert.evidence] -= 1
        if len(self._ids) > 2 * sum(self._counts):
            self._line_up()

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
