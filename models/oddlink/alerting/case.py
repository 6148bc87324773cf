"""A case: the running totals that are stored for an incident. Its size is capped, however many alerts it takes."""

from typing import Literal

import msgspec

from oddlink.alerting.result import Alert, Neighbor

Verdict = Literal["benign", "malicious"]

MAX_NAMES = 500
"""In each tally. A summary then says "500 or more"."""
MAX_STEPS = 128
MAX_EVIDENCE = 100
MAX_NEIGHBORS = 24
_FIRST_ALERTS = 20
"""So many are evidence whatever they hold. Later ones must bring something new."""
_STEPS_OF_ONE_KIND = 24
"""Failures, or successes of one source: a scan must leave room for the hop that follows it."""
_FEW = 8
"""A new name is news while its tally has no more than this."""


class Step(msgspec.Struct, frozen=True, gc=False):
    """One node acting on another, as an alert first showed it."""

    source: str
    target: str
    account: str | None
    failed: bool
    t: float
    score: float
    alert: int

    @classmethod
    def of(cls, alert: Alert) -> "Step":
        return cls(alert.source, alert.target, alert.account, alert.failed, alert.t, alert.score, alert.id)


class Case(msgspec.Struct, kw_only=True):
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
    new_pairs: int = 0
    score: float = 0.0
    kind: str = ""
    """That of the alert with the highest score."""
    sources: dict[str, int] = {}
    targets: dict[str, int] = {}
    accounts: dict[str, int] = {}
    """Those that logged on."""
    refused: dict[str, int] = {}
    """The accounts that failed to."""
    steps: list[Step] = []
    evidence: list[int] = []
    """The ids of the alerts that tell the story."""
    neighbors: dict[str, tuple[float, Neighbor]] = {}
    """The sum of each one's weights, and its heaviest mention."""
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

    def take(self, alert: Alert, step: Step) -> tuple[bool, bool]:
        """Count an alert. Returns whether it is evidence, and whether it is news to one who knew the case before."""
        named = [(self.sources, alert.source), (self.targets, alert.target)]
        if alert.account is not None:
            named.append((self.refused if alert.failed else self.accounts, alert.account))
        grown = [len(tally) for tally, name in named if _count(tally, name)]
        self.count += 1
        self.failures += alert.failed
        self.new_pairs += "new-pair" in alert.flags
        self.first, self.last = min(self.first, alert.t), max(self.last, alert.t)
        self.last_alert, self.arrived = alert.id, alert.arrived
        if alert.score > self.score or self.count == 1:
            self.score, self.kind = alert.score, alert.kind

        doubled = self.count & (self.count - 1) == 0
        news = doubled or min(grown, default=MAX_NAMES) <= _FEW
        early = self.count <= _FIRST_ALERTS
        new_step = (early or news or bool(grown)) and self._offer(step)
        evidence = (early or news or new_step) and len(self.evidence) < MAX_EVIDENCE
        if evidence:
            self.evidence.append(alert.id)
        if evidence or news or self.series:
            for neighbor in alert.neighbors:
                self._implicate(neighbor, neighbor.weight)
        return evidence, news

    def add_step(self, step: Step) -> bool:
        """Keep a step, unless one like it is kept or there is no room."""
        what = (step.source, step.target, step.account, step.failed)
        if len(self.steps) >= MAX_STEPS or any((s.source, s.target, s.account, s.failed) == what for s in self.steps):
            return False
        self.steps.append(step)
        return True

    def absorb(self, other: "Case") -> None:
        """Add another case's totals to these."""
        for mine, theirs in zip(self.tallies, other.tallies, strict=True):
            for name, count in theirs.items():
                _count(mine, name, count)
        self.count += other.count
        self.failures += other.failures
        self.new_pairs += other.new_pairs
        self.first, self.last = min(self.first, other.first), max(self.last, other.last)
        if other.score > self.score:
            self.score, self.kind = other.score, other.kind
        for step in other.steps:
            self.add_step(step)
        self.evidence = sorted(self.evidence + other.evidence)[:MAX_EVIDENCE]
        for total, neighbor in other.neighbors.values():
            self._implicate(neighbor, total)
        self.expendable = self.expendable and other.expendable

    def _offer(self, step: Step) -> bool:
        if len(self.steps) >= MAX_STEPS:
            return False
        if step.failed:
            alike = sum(kept.failed for kept in self.steps)
        else:
            alike = sum(kept.source == step.source and not kept.failed for kept in self.steps)
        return alike < _STEPS_OF_ONE_KIND and self.add_step(step)

    def _implicate(self, neighbor: Neighbor, weight: float) -> None:
        total, heaviest = self.neighbors.get(neighbor.node, (0.0, neighbor))
        self.neighbors[neighbor.node] = (total + weight, neighbor if neighbor.weight > heaviest.weight else heaviest)
        if len(self.neighbors) > MAX_NEIGHBORS:
            del self.neighbors[min(self.neighbors, key=lambda node: self.neighbors[node][0])]


def commonest(tally: dict[str, int]) -> str:
    """The name with most alerts; of equals, the first seen."""
    return max(tally, key=tally.__getitem__)


def _count(tally: dict[str, int], name: str, alerts: int = 1) -> bool:
    """Returns whether the name was added."""
    if name in tally:
        tally[name] += alerts
        return False
    if len(tally) >= MAX_NAMES:
        return False
    tally[name] = alerts
    return True
