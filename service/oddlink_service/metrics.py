"""Prometheus metrics. A label holds a graph's name or a word from a fixed set: never the name of a node."""

import time
from collections import Counter as Tally
from collections.abc import Collection, Iterator, Mapping

import numpy as np
from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector, disable_created_metrics
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric

from oddlink.alerting.parts import ROW_KINDS
from oddlink.scores import Scores

LATENCY_BUCKETS = (0.0001, 0.00025, 0.0005, 0.001, 0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)
SCORE_BUCKETS = np.array([0.25, 0.5, 1, 1.5, 2, 2.5, 3, 3.5, 4, 5, 6, 8, 10, 15])
CAUSES = ("shape", "missing", "name", "time", "message", "id", "record")
"""These counters exist from a graph's first row, since `increase` cannot see a series rise from nothing."""


class Traffic:
    """What this process has taken in for one graph."""

    def __init__(self) -> None:
        self.accepted = 0
        self.duplicates = 0
        self.with_unknown_keys = 0
        """Requests and messages."""
        self.rejects = Tally(dict.fromkeys(CAUSES, 0))
        self.alerts = Tally(dict.fromkeys((*ROW_KINDS, "series"), 0))
        self.scores = np.zeros(len(SCORE_BUCKETS) + 1, np.int64)
        """Rows in each bucket, the last being all that lie above."""
        self.score_sum = 0.0
        self.last_arrival = time.time()


class Metrics:
    def __init__(self) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self.registry = CollectorRegistry()
        self.traffic: dict[str, Traffic] = {}
        self._requests = Counter(
            "oddlink_requests", "Requests by route and status.", ["route", "status"], registry=self.registry
        )
        self._latency = Histogram(
            "oddlink_request_seconds",
            "From a request's arrival to its reply.",
            ["route"],
            buckets=LATENCY_BUCKETS,
            registry=self.registry,
        )
        ProcessCollector(registry=self.registry)
        self.registry.register(self)  # type: ignore[arg-type, unused-ignore]

    def of(self, graph: str) -> Traffic:
        if graph not in self.traffic:
            self.traffic[graph] = Traffic()
        return self.traffic[graph]

    def keep(self, graphs: Collection[str]) -> None:
        """Have counters for just these graphs. Rejects for a graph that does not exist are under the empty name."""
        self.traffic = {graph: self.of(graph) for graph in (*graphs, *self.traffic.keys() & {""})}

    def count_request(self, route: str, status: int, seconds: float) -> None:
        self._requests.labels(route, status).inc()
        self._latency.labels(route).observe(seconds)

    def count_rejects(self, graph: str, causes: Mapping[str, int]) -> None:
        self.of(graph).rejects.update(causes)

    def count_scores(self, graph: str, scored: Scores, start: int, stop: int) -> None:
        """Count one request's rows of a pass that it may have shared with others."""
        traffic = self.of(graph)
        traffic.last_arrival = time.time()
        duplicates = int(np.count_nonzero(scored.duplicate[start:stop]))
        traffic.duplicates += duplicates
        traffic.accepted += stop - start - duplicates
        self.count_judged(graph, scored, start, stop)

    def count_judged(self, graph: str, scored: Scores, start: int, stop: int) -> None:
        traffic = self.of(graph)
        scores, others = scored.score[start:stop], scored.not_judged(start, stop)
        if np.count_nonzero(others):
            scores = scores[~others]
        traffic.scores += np.bincount(SCORE_BUCKETS.searchsorted(scores), minlength=len(traffic.scores))
        traffic.score_sum += float(scores.sum())
        if scored.alerts:
            traffic.alerts.update(alert.kind for alert in scored.alerts_at(start, stop))

    def collect(self) -> Iterator[Metric]:
        edges = CounterMetricFamily("oddlink_edges", "Edges, events and points accepted.", labels=["graph"])
        duplicates = CounterMetricFamily("oddlink_duplicates", "Rows that had been seen before.", labels=["graph"])
        rejects = CounterMetricFamily("oddlink_rejects", "Rows refused, by cause.", labels=["graph", "cause"])
        unknown = CounterMetricFamily("oddlink_unknown_keys", "Bodies with keys that are not read.", labels=["graph"])
        alerts = CounterMetricFamily("oddlink_alerts", "Alerts, by kind.", labels=["graph", "kind"])
        scores = HistogramMetricFamily("oddlink_score", "Scores of accepted rows, bar partial ones.", labels=["graph"])
        arrival = GaugeMetricFamily(
            "oddlink_last_edge_timestamp_seconds", "When a row last came, else when this began.", labels=["graph"]
        )
        for graph, traffic in self.traffic.items():
            for cause, count in traffic.rejects.items():
                rejects.add_metric([graph, cause], count)
            if not graph:
                continue
            edges.add_metric([graph], traffic.accepted)
            duplicates.add_metric([graph], traffic.duplicates)
            unknown.add_metric([graph], traffic.with_unknown_keys)
            for kind, count in traffic.alerts.items():
                alerts.add_metric([graph, kind], count)
            bounds = [*map(str, SCORE_BUCKETS.tolist()), "+Inf"]
            scores.add_metric(
                [graph], list(zip(bounds, traffic.scores.cumsum().tolist(), strict=True)), traffic.score_sum
            )
            arrival.add_metric([graph], traffic.last_arrival)
        yield from (edges, duplicates, rejects, unknown, alerts, scores, arrival)
