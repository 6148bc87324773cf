"""A case: the running totals that are stored for an incident. Its size is capped, however many alerts it takes."""

from operator import itemgetter
from typing import Literal

import msgspec

from oddlink.alerting.blame import Part
from oddlink.alerting.filed import Filed, neighbors_in
from oddlink.alerting.result import Neighbor

Verdict = Literal["benign", "malicious"]

MAX_NAMES = 500
"""In each tally. A summary then says "500 or more"."""
MAX_STEPS = 128
MAX_EVIDENCE = 100
MAX_NEIGHBORS = 24
_FIRST_ALERTS = 20
"""So many are evidence whatever they hold. Later ones must bring something new."""
STEPS_OF_ONE_KIND = 24
"""Failures, or successes of one source: a scan must leave room for the hop that follows it."""
_FEW = 8
"""A new name is news while its tally has no more than this."""
_NOT_ADDED = MAX_NAMES + 1


class Step(msgspec.Struct, frozen=True, gc=False):
    """One node acting on another, as an alert first showed it."""

    source: str
    target: str
    account: str | None
    failed: bool
    t: float
    score: float
    alert: int


def step_of(alert: Filed) -> Step:
    return Step(alert.source, alert.target, alert.account, alert.failed, alert.t, alert.score, alert.id)


class WayIn(msgspec.Struct, frozen=True, gc=False):
    """How a source was reached, as one of its alerts' neighbors show: an intruder's first hops often do not alert."""

    weight: float
    nodes: tuple[str, ...]
    """The hop before it, and then where that chain of odd edges began, if that is known and elsewhere."""


class Case(msgspec.Struct, kw_only=True, gc=False):
    """A tally counts alerts by name."""

    id: int
    first: float
    last: float
    series: bool = False
    expendable: bool = False
    """Whether it was opened in a storm of incidents, so that it makes room before others do."""
    touched: int = 0
    """Orders the cases by their last change."""
    revision: int = 0
    """Orders the cases by their last change that is worth telling a receiver."""
    revised_at: float = 0.0
    """The wall clock of that change. Offline it is 0."""
    last_alert: int = 0
    arrived: float | None = None
    count: int = 0
    failures: int = 0
    last_failure: float = 0.0
    new_pairs: int = 0
    at_home: int = 0
    score: float = 0.0
    kind: str = ""
    """That of the alert with the highest score."""
    sources: dict[str, int] = {}
    targets: dict[str, int] = {}
    accounts: dict[str, int] = {}
    """Those that logged on."""
    refused: dict[str, int] = {}
    """The accounts that failed to."""
    at_fault: dict[str, Part] = {}
    """Of series, like the next."""
    step: float = 0.0
    """Seconds between rows that have times."""
    steps: list[Step] = []
    alike: dict[str, int] = {}
    """How many steps are successes of each source, and under the empty name how many are failures."""
    evidence: list[int] = []
    """The ids of the alerts that tell the story."""
    neighbors: dict[str, tuple[float, Neighbor]] = {}
    """The sum of each one's weights, and its heaviest mention."""
    unread: bytes = b""
    """In their place, the result of its only alert, if that is a plain edge on no path: most get no other."""
    ways_in: dict[str, WayIn] = {}
    """By source."""
    links: dict[str, dict[str, Step]] = {}
    """By kind and name, what a later alert may join it through. See `Grouping`."""
    crowd: list[int] = []
    """The cases that were opened at the same hub just before it."""
    merged_into: int | None = None
    verdict: Verdict | None = None
    verdict_at: float | None = None

    @property
    def tallies(self) -> tuple[dict[str, int], ...]:
        return self.sources, self.targets, self.accounts, self.refused

    def implicated(self) -> list[tuple[float, Neighbor]]:
        """The values of `neighbors`."""
        return (
            [(each.weight, each) for each in neighbors_in(self.unread)] if self.unread else [*self.neighbors.values()]
        )

    def take(self, alert: Filed, step: Step) -> tuple[bool, bool]:
        """Count an alert. Returns whether it is evidence, and whether it is news to one who knew the case before."""
        fewest = _count(self.sources, alert.source)
        if (names := _count(self.targets, alert.target)) < fewest:
            fewest = names
        if alert.account is not None:
            fewest = min(fewest, _count(self.refused if alert.failed else self.accounts, alert.account))
        if alert.blame is not None:
            self.step = alert.blame.step
            for name, deviation in alert.blame.named.items():
                fewest = min(fewest, self._blame(name, Part(alert.id, alert.t, 1, deviation)))
        count = self.count = self.count + 1
        if alert.failed:
            self.failures, self.last_failure = self.failures + 1, max(self.last_failure, alert.t)
        self.new_pairs += alert.new_pair
        self.at_home += alert.at_home
        if alert.t > self.last:
            self.last = alert.t
        elif alert.t < self.first:
            self.first = alert.t
        self.last_alert, self.arrived = alert.id, alert.arrived
        if alert.score > self.score or count == 1:
            self.score, self.kind = alert.score, alert.kind

        news = fewest <= _FEW or count & (count - 1) == 0
        telling = news or count <= _FIRST_ALERTS
        new_step = (telling or fewest != _NOT_ADDED) and self._offer(step)
        evidence = (telling or new_step) and len(self.evidence) < MAX_EVIDENCE
        if evidence:
            self.evidence.append(alert.id)
        if evidence or news or self.series:
            self._take_neighbors(alert)
        return evidence, news

    def add_step(self, step: Step) -> bool:
        """Keep a step, unless one like it is kept or there is no room."""
        if len(self.steps) >= MAX_STEPS:
            return False
        for kept in self.steps:
            if kept.target == step.target and _act_of(kept) == _act_of(step):
                return False
        self.steps.append(step)
        kind = "" if step.failed else step.source
        self.alike[kind] = self.alike.get(kind, 0) + 1
        return True

    def absorb(self, other: "Case") -> None:
        """Add another case's totals to these."""
        for mine, theirs in zip(self.tallies, other.tallies, strict=True):
            for name, count in theirs.items():
                _count(mine, name, count)
        for name, part in other.at_fault.items():
            self._blame(name, part)
        self.count += other.count
        self.failures, self.last_failure = self.failures + other.failures, max(self.last_failure, other.last_failure)
        self.new_pairs += other.new_pairs
        self.at_home += other.at_home
        self.first, self.last = min(self.first, other.first), max(self.last, other.last)
        if other.score > self.score:
            self.score, self.kind = other.score, other.kind
        for step in other.steps:
            self.add_step(step)
        self.evidence = sorted(self.evidence + other.evidence)[:MAX_EVIDENCE]
        self._read()
        for total, neighbor in other.implicated():
            self._implicate(neighbor, total)
        for source, way in other.ways_in.items():
            self._note_way_in(source, way)
        self.expendable = self.expendable and other.expendable

    def _blame(self, name: str, part: Part) -> int:
        """Returns how many series are plainly at fault, if this one has just become so; else `_NOT_ADDED`."""
        known = self.at_fault.get(name)
        if known is None and len(self.at_fault) >= MAX_NAMES:
            return _NOT_ADDED
        part = self.at_fault[name] = known.joined(part) if known else part
        newly = part.plain and not (known and known.plain)
        return sum(each.plain for each in self.at_fault.values()) if newly else _NOT_ADDED

    def _offer(self, step: Step) -> bool:
        return self.alike.get("" if step.failed else step.source, 0) < STEPS_OF_ONE_KIND and self.add_step(step)

    def _take_neighbors(self, alert: Filed) -> None:
        if self.count == 1 and alert.account is None and not (self.series or alert.on_path):
            self.unread = alert.result
            return
        self._read()
        neighbors = neighbors_in(alert.result)
        for neighbor in neighbors:
            self._implicate(neighbor, 0.0 if neighbor.witness else neighbor.weight)
        if (alert.account is not None or alert.on_path) and (leads := alert.leads(neighbors)):
            origin = [each.node for each in neighbors if each.trail == "origin" and leads[0].trail == "entry"]
            self._note_way_in(alert.source, WayIn(leads[0].weight, (leads[0].node, *origin)))

    def _read(self) -> None:
        if self.unread:
            self.neighbors, self.unread = {each.node: (total, each) for total, each in self.implicated()}, b""

    def _note_way_in(self, source: str, way: WayIn) -> None:
        known = self.ways_in.get(source)
        if way.weight > known.weight if known else len(self.ways_in) < MAX_NEIGHBORS:
            self.ways_in[source] = way

    def _implicate(self, neighbor: Neighbor, weight: float) -> None:
        neighbors = self.neighbors
        if known := neighbors.get(neighbor.node):
            total, heaviest = known
            neighbors[neighbor.node] = total + weight, neighbor if neighbor.weight > heaviest.weight else heaviest
            return
        neighbors[neighbor.node] = weight, neighbor
        if len(neighbors) > MAX_NEIGHBORS:
            del neighbors[min(neighbors.values(), key=itemgetter(0))[1].node]


def _act_of(step: Step) -> tuple[str, str, str | None, bool]:
    return step.source, step.target, step.account, step.failed


def commonest(tally: dict[str, int]) -> str:
    """The name with most alerts; of equals, the first seen."""
    return max(tally, key=tally.__getitem__)


def _count(tally: dict[str, int], name: str, alerts: int = 1) -> int:
    """Returns how many names the tally has, if this one was added; else `_NOT_ADDED`."""
    if name in tally:
        tally[name] += alerts
    elif len(tally) < MAX_NAMES:
        tally[name] = alerts
        return len(tally)
    return _NOT_ADDED
