"""What the routes share: the settings, the tokens, the replicas and the metrics of one process."""

import asyncio
from collections.abc import Awaitable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated, Any

from fastapi import Depends, Path
from starlette.convertors import PathConvertor, register_url_convertor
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

    def score(
        self, replica: "Replica", batch: Any, explain: Explain = "alerts", learn: bool = True
    ) -> Awaitable[tuple[Any, int, int]]:
        """Store, score and count a batch, or without `learn` only score it. Its rows are `scores[start:stop]`.

        The batch takes its place in the log's order at this call, not when the answer is awaited.
        """
        if learn:
            return self._counted(replica.name, replica.submit(batch, explain))
        return replica.read(lambda scorer: (scorer.score(batch, learn=False, explain=explain), 0, len(batch)))

    async def _counted(self, graph: str, submitted: Awaitable[tuple[Any, int, int]]) -> tuple[Any, int, int]:
        scores, start, stop = await submitted
        self.metrics.count_scores(graph, scores, start, stop)
        return scores, start, stop


def service_of(connection: HTTPConnection) -> Service:
    service: Service = connection.app.state.service
    return service


async def _service(connection: HTTPConnection) -> Service:
    return service_of(connection)


TheService = Annotated[Service, Depends(_service)]
GraphName = Annotated[str, Path(description="The graph's name.", examples=["default"])]
NodeName = Annotated[str, Path(description="Percent-encoded; it may hold slashes.", examples=["alice"])]


class _AnyText(PathConvertor):
    """For `{node:name}` in a path. Starlette's `path` stops at a line break, which a name may hold."""

    regex = r"[\s\S]+"


register_url_convertor("name", _AnyText())
