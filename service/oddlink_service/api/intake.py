"""What every way in does, for edges, logs and rows of series alike: find the graph, parse, and count what is lost."""

import asyncio
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Annotated, ClassVar, TypeVar

from fastapi import Header, Query
from starlette.requests import HTTPConnection

from oddlink.alerting.result import Explain
from oddlink_service.api.service import Service, service_of
from oddlink_service.replica.replica import Replica

Learn = Annotated[
    bool, Query(description="False is a dry run: it changes nothing, and its rows do not see each other.")
]
Explained = Annotated[Explain, Query(description="Which results come with kind, parts, flags and neighbors.")]
RetryKey = Annotated[str | None, Header(description="The same body sent again with the same key is stored once.")]

_Parsed = TypeVar("_Parsed")


@dataclass(slots=True)
class Intake:
    """One request or WebSocket, to the graph or the set of series of this name."""

    connection: HTTPConnection
    name: str
    learn: bool
    explain: Explain

    large_body_bytes: ClassVar[int]
    """About 10 ms of parsing. A larger body is read in a thread, so that health checks are answered meanwhile."""

    @property
    def service(self) -> Service:
        return service_of(self.connection)

    async def replica(self) -> Replica | None:
        """None where the first good row is to make it."""
        return await self.service.existing(self.name)

    async def parsed(self, size: int, parse: Callable[[], _Parsed]) -> _Parsed:
        return await asyncio.to_thread(parse) if size > self.large_body_bytes else parse()

    async def new_graph(self) -> Replica | None:
        """For good rows that have none. A dry run makes none."""
        return await self.service.replicas.get_or_create(self.name) if self.learn else None

    def count_unread(self, replica: Replica | None, rejects: Mapping[str, int], with_unknown_keys: int) -> None:
        """Rows that were rejected, by cause, and bodies with keys that were not read."""
        if self.learn:
            graph, metrics = self.name if replica else "", self.service.metrics
            metrics.count_rejects(graph, rejects)
            metrics.of(graph).with_unknown_keys += with_unknown_keys
