"""The way in for edges: one request at a time, or a stream of them."""

import functools
import time

from fastapi import APIRouter, Request, Response, WebSocket

from oddlink.alerting.result import Neighbor
from oddlink.events.batch import Column
from oddlink.events.wire import Edge, EdgeReader
from oddlink_service.api.access import Ingest, session
from oddlink_service.api.bodies import check_rows, read_body
from oddlink_service.api.intake import Explained, Learn, RetryKey
from oddlink_service.api.openapi import documented
from oddlink_service.api.quick_route import QuickRoute
from oddlink_service.api.row_intake import RowIntake, Sifted
from oddlink_service.api.service import GraphName
from oddlink_service.api.stream import serve_stream
from oddlink_service.messages import ARROW, Answer, EdgesReply
from oddlink_service.names import check_graph_name
from oddlink_service.replica.replica import Replica

router = APIRouter(tags=["edges"], route_class=QuickRoute)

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
    is_arrow = request.headers.get("content-type", "").startswith(ARROW)
    return await (_ArrowEdges if is_arrow else _Edges)(request, graph, learn, explain).answer(body, idempotency_key)


@router.websocket("/v1/graphs/{graph}/stream")
async def stream_edges(socket: WebSocket, graph: str, learn: Learn = True, explain: Explained = "alerts") -> None:
    async with session(socket, "ingest"):
        await serve_stream(socket, _Edges(socket, check_graph_name(graph), learn, explain).take)


class _Edges(RowIntake):
    large_body_bytes = 1_000_000

    def parse(self, replica: Replica | None, bodies: list[bytes]) -> Sifted:
        reader = _reader_for(_columns_of(replica))
        parts, unknown_keys = zip(*map(reader.edges, bodies), strict=True)
        return self.sift(parts, reader.batch, unknown_keys)


class _ArrowEdges(_Edges):
    def parse(self, replica: Replica | None, bodies: list[bytes]) -> Sifted:
        from oddlink.events.wire_arrow import read_arrow  # pyarrow takes 0.1 s and 40 MB, which few need.

        check = functools.partial(check_rows, self.connection)
        (batch, faults), unknown_keys = read_arrow(bodies[0], _columns_of(replica), time.time(), check)
        return Sifted(batch, faults, [len(batch) + len(faults)], [unknown_keys] if unknown_keys else ())


def _columns_of(replica: Replica | None) -> tuple[Column, ...] | None:
    columns = replica.scorer.columns if replica else None
    return None if columns is None else tuple(columns)
