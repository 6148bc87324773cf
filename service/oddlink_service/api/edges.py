"""The way in for edges: one request at a time, or a stream of them."""

import asyncio
import functools
import itertools
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import msgspec
import numpy as np
from fastapi import APIRouter, Header, Query, Request, Response, WebSocket

from oddlink.alerting.result import Explain, Neighbor
from oddlink.events.batch import Column
from oddlink.events.rows import retry_keys
from oddlink.events.sifting import Fault, Parsed
from oddlink.events.wire import Edge, EdgeReader
from oddlink_service.api.access import Ingest, session
from oddlink_service.api.bodies import check_rows, read_body
from oddlink_service.api.quick_route import QuickRoute
from oddlink_service.api.replies import documented, reply
from oddlink_service.api.service import GraphName, Service, service_of
from oddlink_service.api.stream import serve_stream
from oddlink_service.messages import ARROW, Answer, EdgesReply
from oddlink_service.names import check_graph_name
from oddlink_service.replica.replica import Replica

router = APIRouter(tags=["edges"], route_class=QuickRoute)

Learn = Annotated[
    bool, Query(description="False is a dry run: it changes nothing, and its edges do not see each other.")
]
Explained = Annotated[Explain, Query(description="Which results come with kind, parts, flags and neighbors.")]
RetryKey = Annotated[str | None, Header(description="The same body sent again with the same key is stored once.")]

_LARGE_BODY_BYTES = 1_000_000
"""About 10 ms of work. A larger body is read in a thread, so that health checks are answered meanwhile."""

_encoder = msgspec.json.Encoder()
_reader_for = functools.lru_cache(maxsize=256)(EdgeReader)

_EXAMPLE = [
    Edge("alice", "db-01", "2026-03-02T02:14:07Z", {"auth": "NTLM", "bytes": 512}, "dc1:88213"),
    Edge("bob", "mail", 1772417650),
]
_EXAMPLE_ALERT = Answer(
    score=6.4,
    alert=True,
    kind="s-c",
    parts={"structure": 6.4, "time": 2.1, "context": 4.0, "burst": 0.2},
    flags=["new-pair"],
    neighbors=[Neighbor("ws-114", "u", 0.7, "reached alice 4 min earlier, score 5.1")],
)


@router.post(
    "/v1/graphs/{graph}/edges",
    **documented(
        EdgesReply,
        reply_example=EdgesReply([_EXAMPLE_ALERT, Answer(score=0.3)], 2, 0, 0, "profile-5c1e0a77d2"),
        body=list[Edge],
        example=_EXAMPLE,
        other_bodies=("application/x-ndjson", ARROW),
        also={422: ("Every edge was rejected", EdgesReply)},
    ),
)
async def post_edges(
    request: Request,
    graph: GraphName,
    _: Ingest,
    learn: Learn = True,
    explain: Explained = "alerts",
    idempotency_key: RetryKey = None,
) -> Response:
    """Score an edge, an array of them, NDJSON or Arrow. A bad edge gets an error, and the rest are scored."""
    body = await read_body(request)

    def parse(reader: EdgeReader, now: float) -> Parsed:
        if request.headers.get("content-type", "").startswith(ARROW):
            from oddlink.events.wire_arrow import read_arrow  # pyarrow takes 0.1 s and 40 MB, which few need.

            parsed = read_arrow(body, reader.columns, now, functools.partial(check_rows, request))
        else:
            edges = reader.edges(body)
            check_rows(request, len(edges))
            parsed = reader.batch(edges, now)
        return with_retry_keys(parsed, idempotency_key.encode() + b"\0" + body) if idempotency_key else parsed

    answers = await (await _submit(service_of(request), graph, parse, len(body), learn, explain))
    answer = answers.reply(0, len(answers.results))
    return reply(answer, 422 if answer.results and answer.rejected == len(answer.results) else 200)


@router.websocket("/v1/graphs/{graph}/stream")
async def stream_edges(socket: WebSocket, graph: str, learn: Learn = True, explain: Explained = "alerts") -> None:
    async def take(messages: list[bytes]) -> Awaitable[list[bytes]]:
        bounds = [0]

        def parse(reader: EdgeReader, now: float) -> Parsed:
            edges: list[Edge] = []
            for message in messages:
                edges += reader.edges(message)
                bounds.append(len(edges))
            check_rows(socket, len(edges))
            return reader.batch(edges, now)

        async def replies(pending: Awaitable[Answers]) -> list[bytes]:
            answers = await pending
            return [_encoder.encode(answers.reply(start, stop)) for start, stop in itertools.pairwise(bounds)]

        return replies(await _submit(service_of(socket), graph, parse, sum(map(len, messages)), learn, explain))

    async with session(socket, "ingest"):
        check_graph_name(graph)
        await serve_stream(socket, take)


@dataclass(slots=True)
class Answers:
    """For the rows of one or more requests, good and bad."""

    results: list[Any]
    all_accepted: bool
    model: str | None

    def reply(self, start: int, stop: int) -> EdgesReply:
        results = self.results[start:stop]
        if self.all_accepted:
            return EdgesReply(results, len(results), 0, 0, self.model)
        duplicates = sum(getattr(result, "duplicate", False) for result in results)
        rejected = sum(isinstance(result, Answer) for result in results)
        return EdgesReply(results, len(results) - duplicates - rejected, duplicates, rejected, self.model)


async def _submit(
    service: Service, graph: str, parse: Callable[[EdgeReader, float], Parsed], size: int, learn: bool, explain: Explain
) -> Awaitable[Answers]:
    """Parse, and take a place in the graph's log."""
    replica = await service.existing(graph)
    columns: Sequence[Column] | None = replica.scorer.columns if replica else None
    reader = _reader_for(None if columns is None else tuple(columns))
    if size > _LARGE_BODY_BYTES:
        batch, faults = await asyncio.to_thread(parse, reader, time.time())
    else:
        batch, faults = parse(reader, time.time())
    scored = None
    if len(batch):
        replica = replica or (await service.replicas.get_or_create(graph) if learn else None)
        scored = service.score(replica, batch, explain, learn)
    if faults and learn:
        service.metrics.count_rejects(graph if replica else "", Counter(fault.cause for fault in faults.values()))
    return answers_of(replica, scored, faults, explain)


async def answers_of(
    replica: Replica | None, scored: Awaitable[tuple[Any, int, int]] | None, faults: dict[int, Fault], explain: Explain
) -> Answers:
    results, duplicates, model = [], 0, replica.scorer.model_name if replica and not scored else None
    if scored:
        scores, start, stop = await scored
        results, model = scores.for_json(start, stop, explain), scores.model
        duplicates = int(np.count_nonzero(scores.duplicate[start:stop]))
    if faults:
        rows, good = range(len(results) + len(faults)), iter(results)
        results = [Answer(error=faults[row].message) if row in faults else next(good) for row in rows]
    return Answers(results, not (faults or duplicates), model)


def with_retry_keys(parsed: Parsed, request: bytes) -> Parsed:
    """The keys depend on the body too: a key that is used again for other edges must not make duplicates of them."""
    keys = np.frombuffer(retry_keys(request, len(parsed.batch) + len(parsed.faults)), "<u8")
    parsed.batch.retry_keys = np.delete(keys, list(parsed.faults)).tobytes()
    return parsed
