"""From bodies to replies, for edges and for rows of series alike: parse, take a place in the log, answer each row."""

import asyncio
import itertools
import time
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

import msgspec
import numpy as np
from fastapi import Header, Query, Response
from starlette.requests import HTTPConnection

from oddlink.alerting.result import Explain
from oddlink.events.rows import retry_keys
from oddlink.events.sifting import Fault
from oddlink_service.api.bodies import check_rows
from oddlink_service.api.replies import reply
from oddlink_service.api.service import service_of
from oddlink_service.messages import Answer, EdgesReply
from oddlink_service.replica.kinds import Rows
from oddlink_service.replica.replica import Replica

Learn = Annotated[
    bool, Query(description="False is a dry run: it changes nothing, and its rows do not see each other.")
]
Explained = Annotated[Explain, Query(description="Which results come with kind, parts, flags and neighbors.")]
RetryKey = Annotated[str | None, Header(description="The same body sent again with the same key is stored once.")]

Sifted = tuple[Rows, dict[int, Fault], list[int]]
"""The good rows; the bad ones, by their place among all; and how many rows each body held."""

_encoder = msgspec.json.Encoder()


@dataclass(slots=True)
class Intake(ABC):
    """One request or WebSocket, to the graph or the set of series of this name."""

    connection: HTTPConnection
    name: str
    learn: bool
    explain: Explain

    large_body_bytes: ClassVar[int]
    """About 10 ms of parsing. A larger body is read in a thread, so that health checks are answered meanwhile."""

    @abstractmethod
    async def replica(self) -> Replica | None:
        """None where the first good row is to make it."""

    @abstractmethod
    def parse(self, replica: Replica | None, bodies: list[bytes]) -> Sifted: ...

    def sift(
        self,
        bodies: list[bytes],
        rows_of: Callable[[bytes], list[Any]],
        batch_of: Callable[[list[Any], float], tuple[Rows, dict[int, Fault]]],
    ) -> Sifted:
        """The rows of all the bodies, checked as one batch."""
        parts = list(map(rows_of, bodies))
        rows = list(itertools.chain.from_iterable(parts)) if parts[1:] else parts[0]
        check_rows(self.connection, len(rows))
        return *batch_of(rows, time.time()), list(map(len, parts))

    async def answer(self, body: bytes, retry_key: str | None) -> Response:
        [answer] = await (await self._submit([body], retry_key))
        return reply(answer, 422 if answer.results and answer.rejected == len(answer.results) else 200)

    async def take(self, messages: list[bytes]) -> Awaitable[list[bytes]]:
        """For `serve_stream`."""
        return _encoded(await self._submit(messages, None))

    async def _submit(self, bodies: list[bytes], retry_key: str | None) -> Awaitable[list[EdgesReply]]:
        """The rows have their place in the log's order once this returns."""
        service, replica = service_of(self.connection), await self.replica()
        if sum(map(len, bodies)) > self.large_body_bytes:
            batch, faults, sizes = await asyncio.to_thread(self.parse, replica, bodies)
        else:
            batch, faults, sizes = self.parse(replica, bodies)
        if retry_key:
            # The keys depend on the body too: a key that is used again for other rows must not make them duplicates.
            keys = np.frombuffer(retry_keys(retry_key.encode() + b"\0" + bodies[0], sizes[0]), "<u8")
            batch.retry_keys = np.delete(keys, list(faults)).tobytes()
        scored = None
        if len(batch):
            replica = replica or (await service.replicas.get_or_create(self.name) if self.learn else None)
            scored = service.score(replica, batch, self.explain, self.learn)
        if faults and self.learn:
            causes = Counter(fault.cause for fault in faults.values())
            service.metrics.count_rejects(self.name if replica else "", causes)
        return self._replies(replica, scored, faults, sizes)

    async def _replies(
        self,
        replica: Replica | None,
        scored: Awaitable[tuple[Any, int, int]] | None,
        faults: dict[int, Fault],
        sizes: list[int],
    ) -> list[EdgesReply]:
        results, duplicates, model = [], 0, replica.scorer.model_name if replica and not scored else None
        if scored:
            scores, start, stop = await scored
            results, model = scores.for_json(start, stop, self.explain), scores.model
            duplicates = int(np.count_nonzero(scores.duplicate[start:stop]))
        if faults:
            rows, good = range(len(results) + len(faults)), iter(results)
            results = [Answer(error=faults[row].message) if row in faults else next(good) for row in rows]
        parts = [results[start:stop] for start, stop in itertools.pairwise(itertools.accumulate(sizes, initial=0))]
        if faults or duplicates:
            return [_counted(part, model) for part in parts]
        return [EdgesReply(part, len(part), 0, 0, model) for part in parts]


def _counted(results: list[Any], model: str | None) -> EdgesReply:
    duplicates = sum(getattr(result, "duplicate", False) for result in results)
    rejected = sum(isinstance(result, Answer) for result in results)
    return EdgesReply(results, len(results) - duplicates - rejected, duplicates, rejected, model)


async def _encoded(replies: Awaitable[list[EdgesReply]]) -> list[bytes]:
    return list(map(_encoder.encode, await replies))
