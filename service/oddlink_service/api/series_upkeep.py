"""What the service does for its sets of series unasked: polls, refits, ending waits, and metrics of each series."""

import asyncio
import logging
import math
import secrets
import time
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import AsyncExitStack, asynccontextmanager

import numpy as np
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from oddlink.commands import JudgeWaiting
from oddlink.errors import InputError, OddlinkError
from oddlink.events.batch import pack_numbers
from oddlink.series.present import DRIFTED
from oddlink.series.result import SeriesScores
from oddlink_service.api.refitting import refit
from oddlink_service.api.service import Service
from oddlink_service.prometheus import Prometheus
from oddlink_service.replica.replica import Replica

_log = logging.getLogger(__name__)

_LOOK_SECONDS = 0.25
_LEASE_SECONDS = {"poll": 15.0, "refit": 900.0, "judge": 5.0}
_RETRY_SECONDS = {"poll": 5.0, "refit": 600.0, "judge": 5.0}
_LEAST_WAIT_SECONDS = 5.0
"""For the rest of a step, however short that is."""
_SETTLE_SECONDS = 10.0
"""A step is read this long after its time, or a step if that is less, so that scrapes begun before it have landed."""
_MOST_MISSED = 2000
"""Steps that are made up for after an outage."""


@asynccontextmanager
async def keeping_series(service: Service) -> AsyncIterator[None]:
    settings = service.settings
    async with AsyncExitStack() as stack:
        prometheus = Prometheus(settings.prometheus_url, settings.prometheus_token) if settings.prometheus_url else None
        if prometheus:
            stack.push_async_callback(prometheus.client.aclose)
        upkeep = _Upkeep(service, prometheus, await _given_queries(service))
        service.metrics.registry.register(upkeep)
        running = asyncio.create_task(upkeep.run())
        stack.push_async_callback(asyncio.wait, [running])
        stack.callback(running.cancel)
        yield


async def _given_queries(service: Service) -> dict[str, list[str]]:
    queries: dict[str, list[str]] = {}
    for given in service.settings.poll:
        name, _, query = given.partition("=")
        if not (service.settings.prometheus_url and query.strip()):
            raise InputError("--poll is NAME=QUERY, with the name of a set of series, and needs --prometheus-url")
        if not (await service.replicas.get(name, "series")).scorer.settings.grid.timed:
            raise InputError(f"--poll {name}: its model was trained without times, so it has no step to poll at")
        queries.setdefault(name, []).append(query)
    return queries


class _Upkeep:
    """Of the replicas of a set, the one that holds a job's lease does it."""

    def __init__(self, service: Service, prometheus: Prometheus | None, queries: dict[str, list[str]]) -> None:
        self._service, self._prometheus, self._queries = service, prometheus, queries
        self._holder = secrets.token_hex(8)
        self._jobs: dict[tuple[str, str], asyncio.Task[None]] = {}
        self._failures: Counter[tuple[str, str]] = Counter()
        self._waits: dict[tuple[str, float], float] = {}
        """By set and newest step: since when this process has seen it wait."""

    def _sets(self) -> list[Replica]:
        return [each for each in self._service.replicas.loaded.values() if each.kind == "series" and not each.closed]

    def _queries_of(self, replica: Replica) -> list[str]:
        return (self._queries.get(replica.name) or replica.scorer.settings.options.queries) if self._prometheus else []

    async def run(self) -> None:
        jobs = (
            ("poll", self._poll, self._queries_of),
            ("refit", self._refit, self._stale),
            ("judge", self._judge_waiting, self._overdue),
        )
        async with asyncio.TaskGroup() as tasks:
            while True:
                self._jobs = {key: job for key, job in self._jobs.items() if not job.done()}
                waits = ((each.name, wait.newest) for each in self._sets() if (wait := each.scorer.glance.wait))
                self._waits = {key: self._waits.get(key, time.monotonic()) for key in waits}
                for replica in self._sets():
                    for job, work, due in jobs:
                        if (replica.name, job) not in self._jobs and due(replica):
                            self._jobs[replica.name, job] = tasks.create_task(self._do(replica, job, work))
                await asyncio.sleep(_LOOK_SECONDS)

    async def _do(self, replica: Replica, job: str, work: Callable[[Replica], Awaitable[float]]) -> None:
        """`work` gives the seconds to rest."""
        rest = _RETRY_SECONDS["poll"]
        self._failures[replica.name, job] += 0
        try:
            if await self._service.replicas.store.lease(replica.name, job, self._holder, _LEASE_SECONDS[job]):
                rest = _RETRY_SECONDS[job]
                rest = await work(replica)
        except Exception as error:
            self._failures[replica.name, job] += 1
            about = {"graph": replica.name, "job": job, "cause": str(error)}
            _log.warning("a job for a set of series failed", extra=about, exc_info=not isinstance(error, OddlinkError))
        await asyncio.sleep(rest)

    async def _poll(self, replica: Replica) -> float:
        assert self._prometheus is not None
        grid, latest = await replica.read(lambda scorer: (scorer.settings.grid, scorer.memory.latest))
        settle = min(grid.step, _SETTLE_SECONDS)
        last = math.floor((time.time() - settle - grid.origin) / grid.step)
        had = round((latest - grid.origin) / grid.step)
        # A row that someone posted from the future must not stop the polling until its time.
        first = last if had > last + 1 else max(had + 1, last + 1 - _MOST_MISSED)
        if first <= last:
            start = grid.origin + first * grid.step
            history = await self._prometheus.read(self._queries_of(replica), start, grid.step, last + 1 - first)
            if set(history.names).isdisjoint(replica.scorer.names):
                raise InputError("the queries give none of the model's series")
            batch = history.batch()
            batch.arrived = pack_numbers([time.time()] * len(batch))
            await self._service.score(replica, batch, "none")
        return min(grid.origin + (last + 1) * grid.step + settle - time.time(), _LEASE_SECONDS["poll"] / 3)

    def _stale(self, replica: Replica) -> bool:
        glance = replica.scorer.glance
        return 0 < (self._service.settings.refit_rows or 0) <= glance.rows_since_fit and not glance.frozen

    async def _refit(self, replica: Replica) -> float:
        if await replica.read(lambda _: self._stale(replica)):
            await refit(replica)
        await self._service.replicas.store.release(replica.name, "refit", self._holder)
        return 0.0

    def _overdue(self, replica: Replica) -> JudgeWaiting | None:
        if wait := replica.scorer.glance.wait:
            since = self._waits.get((replica.name, wait.newest), math.inf)
            if time.monotonic() - since > max(wait.seconds, _LEAST_WAIT_SECONDS):
                return JudgeWaiting(wait.newest, time.time())
        return None

    async def _judge_waiting(self, replica: Replica) -> float:
        if command := self._overdue(replica):
            scores = await replica.command(command)
            assert isinstance(scores, SeriesScores)
            self._service.metrics.count_judged(replica.name, scores, 0, len(scores))
            self._waits.pop((replica.name, command.newest), None)
        return 0.0

    def collect(self) -> Iterator[Metric]:
        def gauge(name: str, help: str, *labels: str) -> GaugeMetricFamily:
            return GaugeMetricFamily(f"oddlink_series_{name}", help, labels=["graph", *labels])

        score = gauge("score", "Of the newest step, or of a straggler that has lately alerted.")
        drifted = gauge("drifted", "Series whose relations have moved.")
        missing = gauge("missing", "Series without a value in the last 15 steps.")
        deviation = gauge("deviation", "The latest, for the series that deviate most.", "series")
        drift = gauge("drift", "Recent errors over the history's, for the series that drift most.", "series")
        for replica in self._sets():
            glance = replica.scorer.glance
            score.add_metric([replica.name], glance.score)
            drifted.add_metric([replica.name], int((glance.drift >= DRIFTED).sum()))
            missing.add_metric([replica.name], int(np.isnan(glance.deviations).sum()))
            for family, values in ((deviation, glance.deviations), (drift, glance.drift)):
                for column in np.argsort(-values, kind="stable")[: self._service.settings.series_metrics]:
                    if not np.isnan(values[column]):
                        family.add_metric([replica.name, glance.names[column]], float(values[column]))
        failures = CounterMetricFamily("oddlink_series_job_failures", "By job.", labels=["graph", "job"])
        for labels, count in self._failures.items():
            failures.add_metric(labels, count)
        yield from (score, drifted, missing, deviation, drift, failures)
