"""What the routes share: the settings, the tokens, the replicas and the metrics of one process."""

import asyncio
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated, Any

from fastapi import Depends, Path
from starlette.requests import HTTPConnection

from oddlink.alerting.result import Explain
from oddlink_service.metrics import Metrics
from oddlink_service.settings import Settings
from oddlink_service.tokens import Tokens

if TYPE_CHECKING:
    from oddlink_service.replica.replica import Replica
    from oddlink_service.replica.replicas import Replicas


@dataclass
class Service:
    settings: Settings
    tokens: Tokens
    replicas: "Replicas"
    metrics: Metrics = field(default_factory=Metrics)
    started: asyncio.Event = field(default_factory=asyncio.Event)
    """Set once the graphs are loaded and the kernels warm. Until then every request bar the health checks waits."""
    inflating: asyncio.Lock = field(default_factory=asyncio.Lock)
    """Held while a body is decompressed: its size is not known, and so not counted, until that is done."""

    async def score(
        self, replica: "Replica", batch: Any, explain: Explain = "alerts", learn: bool = True
    ) -> tuple[Any, int, int]:
        """Store, score and count a batch, or without `learn` only score it. Its rows are `scores[start:stop]`."""
        if not learn:
            return await replica.read(lambda scorer: scorer.score(batch, learn=False, explain=explain)), 0, len(batch)
        scores, start, stop = await replica.submit(batch, explain)
        self.metrics.count_scores(replica.name, scores, start, stop)
        return scores, start, stop


def service_of(connection: HTTPConnection) -> Service:
    service: Service = connection.app.state.service
    return service


async def _service(connection: HTTPConnection) -> Service:
    return service_of(connection)


TheService = Annotated[Service, Depends(_service)]
GraphName = Annotated[str, Path(description="The graph's name.", examples=["default"])]
