"""How a graph is doing. Its rate is sampled all the time, so that a console has a past to show as soon as it opens."""

import asyncio
import time
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from itertools import pairwise
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import msgspec

from oddlink.errors import OddlinkError
from oddlink_service.api.service import Service
from oddlink_service.metrics import SCORE_BUCKETS, Traffic
from oddlink_service.replica.replica import Replica

_SAMPLE_SECONDS = 2.0
_SAMPLES = 450
"""A quarter of an hour."""


class Status(msgspec.Struct, kw_only=True):
    """Scores and rejects are those that this process was sent since it started. The rest is of the whole graph."""

    accepted: int
    incidents: int
    """How many have ever been opened."""
    changes: int
    """It grows with every alert and verdict."""
    times: list[float]
    rates: list[float]
    """Rows accepted a second, up to each of those times."""
    score_bounds: list[float]
    score_counts: list[int]
    """The rows up to each bound and above the one before; then those above the last."""
    rejects: dict[str, int]
    skipped: int
    checkpoint_age: float
    store_persistent: bool
    store_fullness: float


class _Sample(NamedTuple):
    at: float
    position: int
    accepted: int


_samples: WeakKeyDictionary[Replica, deque[_Sample]] = WeakKeyDictionary()


async def status_of(service: Service, replica: Replica) -> Status:
    accepted, incidents, changes = await replica.read(
        lambda scorer: (_accepted(scorer), scorer.casebook.opened, scorer.casebook.changes)
    )
    spans = [(before, after) for before, after in pairwise(_samples.get(replica, ())) if after.at > before.at]
    traffic, store = service.metrics.traffic.get(replica.name) or Traffic(), service.replicas.store
    return Status(
        accepted=accepted,
        incidents=incidents,
        changes=changes,
        times=[round(after.at, 1) for _, after in spans],
        # The count falls when an older backup is restored.
        rates=[round(max(b.accepted - a.accepted, 0) / (b.at - a.at), 2) for a, b in spans],
        score_bounds=SCORE_BUCKETS.tolist(),
        score_counts=traffic.scores.tolist(),
        rejects=dict(traffic.rejects),
        skipped=replica.skipped,
        checkpoint_age=replica.checkpoint_age,
        store_persistent=store.persistent,
        store_fullness=store.fullness,
    )


@asynccontextmanager
async def sampling_rates(service: Service) -> AsyncIterator[None]:
    async def sample_all() -> None:
        while True:
            await asyncio.gather(*map(_sample, service.replicas.loaded.values()))
            await asyncio.sleep(_SAMPLE_SECONDS)

    task = asyncio.create_task(sample_all())
    try:
        yield
    finally:
        task.cancel()
        await asyncio.wait([task])


async def _sample(replica: Replica) -> None:
    """A graph whose log has not moved is not disturbed."""
    samples, position = _samples.setdefault(replica, deque(maxlen=_SAMPLES)), replica.position
    with suppress(OddlinkError):
        idle = samples and samples[-1].position == position
        accepted = samples[-1].accepted if idle else await replica.read(_accepted, fresh=False)
        samples.append(_Sample(time.time(), position, accepted))


def _accepted(scorer: Any) -> int:
    about = scorer.describe()
    return int(about.edges if scorer.model.kind == "graph" else about.rows)
