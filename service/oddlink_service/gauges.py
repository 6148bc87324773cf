"""The metrics that are read off the replicas and the store at the time of a scrape."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from oddlink.errors import OddlinkError
from oddlink_service.replica.replica import Replica
from oddlink_service.replica.replicas import Replicas

_LOOK_SECONDS = 1.0
"""A graph that is busy for longer shows its last figures, so that a scrape never waits out an overload."""

# Name, help and value. A name that ends in _total is a counter's.
_OF_REPLICA: list[tuple[str, str, Callable[[Replica], float]]] = [
    ("state_bytes", "Of the working copy.", lambda replica: replica.state_bytes),
    ("checkpoint_age_seconds", "Of the oldest entry outside the checkpoint.", lambda replica: replica.checkpoint_age),
    ("queued_rows", "Rows that wait to be scored.", lambda replica: replica.queued_rows),
    ("reloads_total", "Times that the graph was loaded anew.", lambda replica: replica.reloads),
    ("skipped_entries_total", "Log entries that made scoring fail.", lambda replica: replica.skipped),
    ("incidents_total", "Incidents opened.", lambda replica: replica.scorer.casebook.opened),
    # A rule on that counter would miss an incident that comes before its graph's first scrape.
    (
        "last_incident_timestamp_seconds",
        "When an incident was last opened, else 0.",
        lambda replica: replica.scorer.casebook.opened_at,
    ),
]
_OF_ANY: list[tuple[str, str, Callable[[Any], float]]] = [
    ("threshold", "The score at which a row alerts.", lambda about: about.threshold),
    ("drift", "The recent share of scores above 2, over the 1% expected.", lambda about: about.drift),
    ("frozen", "1 while learning is frozen.", lambda about: about.frozen),
]
_OF_GRAPH: list[tuple[str, str, Callable[[Any], float]]] = [
    ("nodes", "Nodes remembered.", lambda about: about.nodes),
    ("pairs", "Pairs remembered.", lambda about: about.pairs),
    ("nodes_limit", "The most nodes.", lambda about: about.limits.nodes),
    ("pairs_limit", "The most pairs.", lambda about: about.limits.pairs),
    ("evicted_nodes_total", "Nodes that made room for others.", lambda about: about.evicted_nodes),
    ("evicted_pairs_total", "Pairs that made room for others.", lambda about: about.evicted_pairs),
    ("warming", "1 while the graph has no bundle.", lambda about: about.warming),
]


class Gauges:
    def __init__(self, replicas: Replicas) -> None:
        self._replicas = replicas
        self._descriptions: dict[str, Any] = {}

    async def refresh(self) -> None:
        async def look(replica: Replica) -> None:
            with suppress(TimeoutError, OddlinkError):
                async with asyncio.timeout(_LOOK_SECONDS):
                    self._descriptions[replica.name] = await replica.read(lambda scorer: scorer.describe(), fresh=False)

        await asyncio.gather(*map(look, self._replicas.loaded.values()))

    def collect(self) -> Iterator[Metric]:
        loaded, store = self._replicas.loaded, self._replicas.store
        described = self._descriptions = {name: about for name, about in self._descriptions.items() if name in loaded}
        graphs = {name: about for name, about in described.items() if hasattr(about, "nodes")}
        yield from _families(_OF_REPLICA, loaded)
        yield from _families(_OF_ANY, described)
        yield from _families(_OF_GRAPH, graphs)
        yield GaugeMetricFamily("oddlink_ready", "1 while the service can score.", self._replicas.ready)
        yield CounterMetricFamily("oddlink_store_errors", "Calls to the store that failed.", store.errors)
        yield GaugeMetricFamily("oddlink_store_persistent", "0 if a crash would lose edges.", store.persistent)
        yield GaugeMetricFamily("oddlink_store_fullness", "The share of Redis's maxmemory in use.", store.fullness)


def _families(table: list[tuple[str, str, Callable[[Any], float]]], sources: dict[str, Any]) -> Iterator[Metric]:
    for name, help, value in table:
        kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
        family = kind(f"oddlink_{name}", help, labels=["graph"])
        for graph, source in sources.items():
            family.add_metric([graph], value(source))
        yield family
