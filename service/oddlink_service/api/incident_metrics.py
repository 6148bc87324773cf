"""The metrics of incidents. They come from the stored state, so every replica shows the same, also after a restart."""

from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from oddlink_service.api.service import Service


class _Incidents:
    def __init__(self, service: Service) -> None:
        self._replicas = service.replicas

    def collect(self) -> Iterator[Metric]:
        opened = CounterMetricFamily("oddlink_incidents", "Incidents opened.", labels=["graph"])
        # A rule on the counter would miss an incident that comes before its graph's first scrape.
        latest = GaugeMetricFamily(
            "oddlink_last_incident_timestamp_seconds", "When an incident was last opened, else 0.", labels=["graph"]
        )
        for name, replica in self._replicas.loaded.items():
            opened.add_metric([name], replica.scorer.casebook.opened)
            latest.add_metric([name], replica.scorer.casebook.opened_at)
        yield from (opened, latest)


@asynccontextmanager
async def counting_incidents(service: Service) -> AsyncIterator[None]:
    service.metrics.registry.register(_Incidents(service))  # type: ignore[arg-type, unused-ignore]
    yield
