"""The stored alerts of a graph."""

from bisect import bisect_left, bisect_right, insort
from collections.abc import Iterator

import msgspec

from oddlink.alerting.result import Alert
from oddlink.alerting.turnover import Turnover
from oddlink.state.ledger import Ledger
from oddlink.state.state import State

_decoder = msgspec.msgpack.Decoder(Alert)


class Filed(msgspec.Struct, array_like=True, gc=False):
    """What alerts are searched by, and the whole alert encoded: as objects it takes several times the memory."""

    id: int
    incident: int
    t: float
    score: float
    kind: str
    source: str
    target: str
    account: str | None
    series: tuple[str, ...]
    """Of an alert on series: the others that it implicates."""
    encoded: bytes

    @classmethod
    def of(cls, alert: Alert) -> "Filed":
        ends = alert.source, alert.target, alert.account
        series = tuple(neighbor.node for neighbor in alert.neighbors) if alert.kind == "series" else ()
        # A copy, since the encoder's own result keeps the room that it grew by.
        encoded = bytes(memoryview(msgspec.msgpack.encode(alert)))
        return cls(alert.id, alert.incident, alert.t, alert.score, alert.kind, *ends, series, encoded)

    def alert(self) -> Alert:
        alert = _decoder.decode(self.encoded)
        alert.incident = self.incident
        return alert

    def involves(self, nodes: set[str]) -> bool:
        return (
            self.source in nodes or self.target in nodes or self.account in nodes or not nodes.isdisjoint(self.series)
        )


class Archive:
    """Every alert until the limit is reached. From then on an incident's evidence outlasts its repeats."""

    def __init__(self, state: State, limit: int) -> None:
        self._state = state
        self._evidence = state.ledger("alerts:evidence", Filed)
        self._repeats = state.ledger("alerts:repeats", Filed)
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

    def __getitem__(self, number: int) -> Filed:
        return self._ledger_of(number)[number]

    def add(self, alert: Alert, evidence: bool) -> None:
        (self._evidence if evidence else self._repeats).put(alert.id, Filed.of(alert), self._state.position)
        self._turnover.renew(alert.id, not evidence)
        self._by_incident.setdefault(alert.incident, set()).add(alert.id)
        insort(self._ids, alert.id)
        while (number := self._turnover.excess()) is not None:
            self.remove(number)

    def update(self, alert: Alert) -> None:
        self._ledger_of(alert.id).put(alert.id, Filed.of(alert), self._state.position)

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
            self._ledger_of(number).put(number, self[number], self._state.position)
            self._by_incident.setdefault(heir, set()).add(number)

    def walk(
        self, after: int | None = None, *, backwards: bool = False, incident: int | None = None
    ) -> Iterator[Filed]:
        """The alerts in order of id, from just past `after` in the direction of the walk."""
        ids = self._ids if incident is None else sorted(self._by_incident.get(incident, ()))
        if backwards:
            places = range((len(ids) if after is None else bisect_left(ids, after)) - 1, -1, -1)
        else:
            places = range(0 if after is None else bisect_right(ids, after), len(ids))
        for place in places:
            if (number := ids[place]) in self._evidence:
                yield self._evidence[number]
            elif number in self._repeats:
                yield self._repeats[number]

    def _ledger_of(self, number: int) -> Ledger[int, Filed]:
        return self._repeats if number in self._repeats else self._evidence
