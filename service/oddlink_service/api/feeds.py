"""What each graph's feed of logs has come to in this process: its counts, its samples, and its rules for names."""

import logging
import time
import weakref
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from oddlink.events.layout import note_unknown
from oddlink.events.logs.names import Names
from oddlink.events.logs.rules import overlaid
from oddlink.events.logs.shortened import Collision
from oddlink.events.logs.tally import Tally
from oddlink_service.replica.replica import Replica

_WARNING_SECONDS = 60
"""Between two warnings of one kind about one feed."""
_BARREN_RECORDS = 1000
"""With no logon among them. In a healthy Security log or auth.log, about one record in ten is a logon."""

_log = logging.getLogger(__name__)


@dataclass
class Feed:
    tally: Tally = field(default_factory=Tally)
    since_logon: int = 0
    """Records since the last request that held a logon."""
    unknown_keys: list[str] = field(default_factory=list)
    warned: dict[str, float] = field(default_factory=dict)
    erasures: object = None
    """The graph and its erasures, as they were when the samples were taken. None while there is no graph."""


class Feeds:
    def __init__(self, naming: dict[str, Any], most: int) -> None:
        """`naming` is the operator's, which takes the place of a bundle's."""
        self._naming, self._most = naming, most
        self._names: dict[tuple[str, bool], tuple[dict[str, Any], Names]] = {}
        self.by_graph: dict[str, Feed] = {}

    def names(self, graph: str, naming: dict[str, Any] | None, learn: bool) -> Names:
        """The rules for a graph that stores this `naming`. They remember what they meet, so dry runs have their own."""
        naming = naming or {}
        stored, names = self._names.pop((graph, learn), (None, None))
        if names is None or not (stored is naming or stored == naming):
            names = Names(overlaid(naming, self._naming))
        self._names[graph, learn] = naming, names
        if len(self._names) > self._most:
            del self._names[next(iter(self._names))]
        return names

    def collisions(self, graph: str) -> list[Collision]:
        """Call `of` first, which drops those from before an erasure."""
        known = self._names.get((graph, True)) if graph in self.by_graph else None
        return known[1].shortened.collisions() if known else []

    def count(self, graph: str, replica: Replica | None, tally: Tally, unknown_keys: list[str]) -> None:
        """Count a request, and warn of what the sender will never see: it does not read the reply."""
        # A feed with no logon makes no graph, so the cap on graphs does not bound these names.
        if graph not in self.by_graph and len(self.by_graph) >= self._most:
            del self.by_graph[min(self.by_graph, key=lambda name: self.by_graph[name].tally.logons.total())]
        feed = self.of(graph, replica) or self.by_graph.setdefault(graph, Feed(erasures=_erasures(replica)))
        feed.tally.add(tally)
        note_unknown(feed.unknown_keys, unknown_keys)
        passed_over = tally.count("ignored") + tally.count("rejected")
        feed.since_logon = 0 if tally.logons else feed.since_logon + passed_over
        barren = not feed.tally.logons or feed.since_logon >= _BARREN_RECORDS or tally.unknown == passed_over
        if passed_over and not tally.logons and barren:
            self._warn("the feed yields no usable logon", graph, feed, tally)
        elif tally.count("rejected"):
            self._warn("the feed has records that are rejected", graph, feed, tally)

    def of(self, graph: str, replica: Replica | None) -> Feed | None:
        """The feed, less all that it quotes from before an erasure, whichever replica that was asked of."""
        feed, erasures = self.by_graph.get(graph), _erasures(replica)
        if feed and feed.erasures != erasures:
            self._names.pop((graph, True), None)
            if replica is None:  # deleted
                del self.by_graph[graph]
                return None
            feed.tally.causes, feed.unknown_keys, feed.erasures = Tally().causes, [], erasures
        return feed

    def _warn(self, what: str, graph: str, feed: Feed, tally: Tally) -> None:
        now = time.monotonic()
        if what not in feed.warned or now - feed.warned[what] >= _WARNING_SECONDS:
            feed.warned[what] = now
            counts = {"ignored": tally.count("ignored"), "rejected": tally.count("rejected")}
            cause = (tally.commonest("rejected") or tally.commonest("ignored"))[0].cause
            _log.warning(what, extra={"graph": graph, **counts, "cause": cause, "see": f"/v1/graphs/{graph}/feed"})

    def collect(self) -> Iterator[Metric]:
        logons = CounterMetricFamily("oddlink_log_logons", "Logons read from logs.", labels=["graph", "format"])
        ignored = CounterMetricFamily("oddlink_log_ignored", "Records of logs that are no logons.", labels=["graph"])
        rejected = CounterMetricFamily("oddlink_log_rejected", "Records of logs that are unusable.", labels=["graph"])
        barren = GaugeMetricFamily("oddlink_log_records_since_logon", "Records since the last logon.", labels=["graph"])
        for graph, feed in list(self.by_graph.items()):
            for name, count in feed.tally.logons.items():
                logons.add_metric([graph, name], count)
            ignored.add_metric([graph], feed.tally.count("ignored"))
            rejected.add_metric([graph], feed.tally.count("rejected"))
            barren.add_metric([graph], feed.since_logon)
        yield from (logons, ignored, rejected, barren)


def _erasures(replica: Replica | None) -> object:
    """A graph that is deleted and made again has another replica."""
    return replica and (weakref.ref(replica), replica.erasures)
