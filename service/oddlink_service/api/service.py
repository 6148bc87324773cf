"""What the routes share: the settings, the tokens, the replicas and the metrics of one process."""

import asyncio
from collections.abc import Awaitable
from dataclasses import dataclass, field
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Path
from starlette.convertors import PathConvertor, register_url_convertor
from starlette.requests import HTTPConnection

from oddlink.alerting.result import Explain
from oddlink.errors import NotFoundError
from oddlink.events.logs.rules import load_naming
from oddlink.scorer import GraphScorer
from oddlink_service.api.feeds import Feeds
from oddlink_service.api.repeats import Repeats
from oddlink_service.gauges import Gauges
from oddlink_service.metrics import Metrics
from oddlink_service.replica.replica import Replica
from oddlink_service.replica.replicas import Replicas
from oddlink_service.replica.waiting import Share
from oddlink_service.settings import Settings
from oddlink_service.tokens import Tokens


@dataclass
class Service:
    settings: Settings
    tokens: Tokens
    replicas: Replicas
    metrics: Metrics = field(default_factory=Metrics)
    started: asyncio.Event = field(default_factory=asyncio.Event)
    """Set once the graphs are loaded and the kernels warm. Until then every request bar the health checks waits."""
    inflating: asyncio.Lock = field(default_factory=asyncio.Lock)
    """Held while a body is decompressed: its size is not known, and so not counted, until that is done."""
    repeats: Repeats = field(default_factory=Repeats)
    gauges: Gauges = field(init=False)
    feeds: Feeds = field(init=False)

    def __post_init__(self) -> None:
        self.gauges = Gauges(self.replicas)
        self.feeds = Feeds(load_naming(self.settings.names, self.settings.mapping), 2 * self.settings.max_graphs)
        self.metrics.registry.register(self.gauges)
        self.metrics.registry.register(self.feeds)

    async def existing(self, graph: str) -> Replica | None:
        """Only a good row that is to be learned makes a graph, so a request first looks whether there is one."""
        try:
            return await self.replicas.get(graph, "graph")
        except NotFoundError:
            return None

    def score(
        self, replica: Replica | None, batch: Any, explain: Explain = "alerts", learn: bool = True
    ) -> Awaitable[Share]:
        """Store, score and count a batch, or without `learn` only score it.

        The batch takes its place in the log's order at this call, not when the answer is awaited. A dry run needs no
        replica: it is then scored as on a new graph.
        """

        def dry_run(scorer: Any) -> Share:
            return Share(scorer.score(batch, learn=False, explain=explain), 0, len(batch))

        if replica is None:
            return asyncio.to_thread(lambda: dry_run(GraphScorer.cold()))
        return self._counted(replica.name, replica.submit(batch, explain)) if learn else replica.read(dry_run)

    async def _counted(self, graph: str, submitted: Awaitable[Share]) -> Share:
        share = await submitted
        self.metrics.count_scores(graph, *share)
        return share


def service_of(connection: HTTPConnection) -> Service:
    service: Service = connection.app.state.service
    return service


async def replica_of(connection: HTTPConnection) -> Replica:
    """The graph or the set of series that the path names."""
    replicas, path = service_of(connection).replicas, connection.path_params
    return await (replicas.get(path["graph"], "graph") if "graph" in path else replicas.get(path["name"], "series"))


async def _service(connection: HTTPConnection) -> Service:
    return service_of(connection)


TheService = Annotated[Service, Depends(_service)]
GraphName = Annotated[str, Path(description="The graph's name.", examples=["default"])]
NodeName = Annotated[str, Path(description="Percent-encoded; it may hold slashes.", examples=["alice"])]


class _AnyText(PathConvertor):
    """For `{node:name}` in a path. Starlette's `path` stops at a line break, which a name may hold."""

    regex = r"[\s\S]+"


register_url_convertor("name", _AnyText())


def for_graphs_and_series(routes: APIRouter, tag: str) -> APIRouter:
    """The same routes under a graph's path and under that of a set of series."""

    # These two only show the path's parameter in OpenAPI.
    async def of_graph(graph: GraphName) -> None: ...
    async def of_series(name: Annotated[str, Path(description="The name of the set of series.")]) -> None: ...

    router = APIRouter(tags=[tag])
    router.include_router(routes, prefix="/v1/graphs/{graph}", dependencies=[Depends(of_graph)])
    router.include_router(
        routes,
        prefix="/v1/series/{name}",
        dependencies=[Depends(of_series)],
        generate_unique_id_function=lambda route: f"{route.name}_of_series",
    )
    return router
