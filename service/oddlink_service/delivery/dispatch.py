"""Keeps a courier going for each graph and each outlet of the settings, and shows their work in the metrics."""

import asyncio
import secrets
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, suppress

import httpx
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from oddlink.errors import OddlinkError
from oddlink_service.api.service import Service
from oddlink_service.delivery.alertmanager import Alertmanager
from oddlink_service.delivery.courier import Courier
from oddlink_service.delivery.findings import FindingsFile
from oddlink_service.delivery.outlet import TIMEOUT_SECONDS, Outlet, checked_url
from oddlink_service.delivery.webhook import Webhook
from oddlink_service.settings import Settings

_LOOK_SECONDS = 0.25
_LOOKS_TO_A_LISTING = 40
"""The store is asked this seldom for graphs that another replica made, and may have died with."""


@asynccontextmanager
async def delivering(service: Service) -> AsyncIterator[None]:
    settings = service.settings
    if not (settings.webhook_url or settings.alertmanager_url or settings.findings_file):
        yield
        return
    if settings.public_url:
        checked_url(settings.public_url, "--public-url")
    # Without a cap, so that a receiver that hangs cannot take the connections of one that works.
    async with httpx.AsyncClient(timeout=TIMEOUT_SECONDS, limits=httpx.Limits(max_connections=None)) as client:
        dispatch = _Dispatch(service, outlets_of(settings, client))
        service.metrics.registry.register(dispatch)  # type: ignore[arg-type, unused-ignore]
        running = asyncio.create_task(dispatch.run())
        try:
            yield
        finally:
            running.cancel()
            await asyncio.wait([running])


def outlets_of(settings: Settings, client: httpx.AsyncClient) -> dict[str, Outlet]:
    """By name: `webhook`, `webhook-2` and so on. A receiver that is given twice counts once."""
    ways: dict[str, list[Outlet]] = {
        "webhook": [Webhook(client, url, settings.webhook_secret) for url in settings.webhook_url],
        "alertmanager": [Alertmanager(client, url) for url in settings.alertmanager_url],
        "findings": [FindingsFile(settings.findings_file)] if settings.findings_file else [],
    }
    return {
        f"{way}-{place}" if place > 1 else way: outlet
        for way, outlets in ways.items()
        for place, outlet in enumerate({outlet.key: outlet for outlet in outlets}.values(), 1)
    }


class _Dispatch:
    def __init__(self, service: Service, outlets: dict[str, Outlet]) -> None:
        self._replicas = service.replicas
        self._url = service.settings.public_url
        self._outlets = outlets
        self._holder = secrets.token_hex(8)
        self._couriers: dict[tuple[str, str], tuple[Courier, asyncio.Task[None]]] = {}

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            while True:
                for _ in range(_LOOKS_TO_A_LISTING):
                    self._assign(tasks)
                    await asyncio.sleep(_LOOK_SECONDS)
                with suppress(OddlinkError):
                    for name in await self._replicas.names():
                        with suppress(OddlinkError):
                            await self._replicas.get(name)

    def _assign(self, tasks: asyncio.TaskGroup) -> None:
        self._couriers = {key: work for key, work in self._couriers.items() if not work[1].done()}
        for name, replica in self._replicas.loaded.items():
            for way, outlet in self._outlets.items():
                if (name, way) not in self._couriers and not replica.closed:
                    courier = Courier(replica, way, outlet, self._replicas.store, self._holder, self._url)
                    self._couriers[name, way] = courier, tasks.create_task(courier.run())

    def collect(self) -> Iterator[Metric]:
        labels = ["graph", "way"]
        delivered = CounterMetricFamily("oddlink_deliveries", "Revisions of incidents delivered.", labels=labels)
        failures = CounterMetricFamily("oddlink_delivery_failures", "Tries that failed.", labels=labels)
        stalled = GaugeMetricFamily("oddlink_delivery_stalled_seconds", "Since tries began to fail.", labels=labels)
        for key, (courier, _) in self._couriers.items():
            delivered.add_metric(key, courier.delivered)
            failures.add_metric(key, courier.failures)
            stalled.add_metric(key, time.time() - courier.failing_since if courier.failing_since else 0)
        yield from (delivered, failures, stalled)
