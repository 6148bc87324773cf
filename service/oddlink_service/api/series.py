"""The routes of a set of series: rows in, and what the set is and has lately seen."""

import asyncio
import itertools
import time
from collections import Counter
from collections.abc import Awaitable
from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, Path, Query, Request, Response, WebSocket

from oddlink.commands import Freeze, SetThreshold
from oddlink.errors import NotFoundError
from oddlink.events.sifting import Parsed
from oddlink.series.result import RecentRows, SeriesGraph, SeriesInfo, SeriesNode
from oddlink.series.settings import FEWEST_ROWS
from oddlink.series.wire import Point, PointReader
from oddlink.settings import Threshold
from oddlink_service.api.access import Admin, Ingest, Read, session
from oddlink_service.api.bodies import check_rows, read_body, read_json
from oddlink_service.api.edges import Answers, Explained, Learn, RetryKey, answers_of, with_retry_keys
from oddlink_service.api.graphs import Freezing, NewThreshold
from oddlink_service.api.incidents import time_in
from oddlink_service.api.refitting import refit
from oddlink_service.api.replies import documented, reply
from oddlink_service.api.service import TheService, service_of
from oddlink_service.api.stream import serve_stream
from oddlink_service.messages import PointAnswer, PointsReply
from oddlink_service.replica.replica import Replica

router = APIRouter(tags=["series"], prefix="/v1/series/{name}")

SetName = Annotated[str, Path(description="The name of the set of series.", examples=["default"])]

_LARGE_BODY_BYTES = 200_000
"""About 10 ms of work. A larger body is read in a thread."""
_TRACES = 8


class Refitted(msgspec.Struct):
    model: str
    rows: int
    series: int
    notes: list[str]


@router.post(
    "/points",
    **documented(
        PointsReply,
        reply_example=PointsReply([PointAnswer(score=0.3)], 1, 0, 0, "graph-5c1e0a77d2"),
        body=list[Point],
        example=[Point({"cpu": 0.42, "requests": 1250}, "2026-03-02T02:14:00Z")],
        other_bodies=("application/x-ndjson",),
        also={422: ("Every row was rejected", PointsReply)},
    ),
)
async def post_points(
    request: Request,
    name: SetName,
    _: Ingest,
    learn: Learn = True,
    explain: Explained = "alerts",
    idempotency_key: RetryKey = None,
) -> Response:
    """Score a row, an array of rows or NDJSON. A bad row gets an error, and the rest are scored."""
    body = await read_body(request)
    _bounds, pending = await _submit(request, name, [body], learn, explain, idempotency_key)
    answers = await pending
    answer = answers.reply(0, len(answers.results))
    return reply(answer, 422 if answer.results and answer.rejected == len(answer.results) else 200)


@router.websocket("/stream")
async def stream_points(socket: WebSocket, name: str, learn: Learn = True, explain: Explained = "alerts") -> None:
    async def replies(bounds: list[int], pending: Awaitable[Answers]) -> list[bytes]:
        answers = await pending
        return [msgspec.json.encode(answers.reply(start, stop)) for start, stop in itertools.pairwise(bounds)]

    async def take(messages: list[bytes]) -> Awaitable[list[bytes]]:
        return replies(*await _submit(socket, name, messages, learn, explain))

    async with session(socket, "ingest"):
        await service_of(socket).replicas.get(name, "series")
        await serve_stream(socket, take)


async def _submit(
    connection: Request | WebSocket,
    name: str,
    bodies: list[bytes],
    learn: bool,
    explain: Explained,
    key: str | None = None,
) -> tuple[list[int], Awaitable[Answers]]:
    """Parse, and take a place in the set's log. Also gives where each body's rows begin and end."""
    service, bounds = service_of(connection), [0]
    replica = await service.replicas.get(name, "series")
    settings = replica.scorer.settings
    reader = PointReader(settings.names, settings.grid.timed)

    def parse() -> Parsed:
        points: list[Any] = []
        for body in bodies:
            points += reader.points(body)
            bounds.append(len(points))
        check_rows(connection, len(points))
        parsed = Parsed(*reader.batch(points, time.time()))  # type: ignore[arg-type]
        return with_retry_keys(parsed, key.encode() + b"\0" + bodies[0]) if key else parsed

    batch, faults = await asyncio.to_thread(parse) if sum(map(len, bodies)) > _LARGE_BODY_BYTES else parse()
    scored = service.score(replica, batch, explain, learn) if len(batch) else None
    if faults and learn:
        service.metrics.count_rejects(name, Counter(fault.cause for fault in faults.values()))
    return bounds, answers_of(replica, scored, faults, explain)


@router.get("", **documented(SeriesInfo))
async def get_series(name: SetName, _: Read, service: TheService) -> Response:
    """Its series, model, threshold and drift."""
    return await _described(await service.replicas.get(name, "series"))


@router.get("/graph", **documented(SeriesGraph))
async def get_series_graph(name: SetName, _: Read, service: TheService) -> Response:
    """Each series with its latest deviation and its drift, and the edges between them."""

    def graph_of(scorer: Any) -> SeriesGraph:
        nodes = zip(scorer.names, scorer.glance.deviations.tolist(), scorer.glance.drift.tolist(), strict=True)
        return SeriesGraph([SeriesNode(*node) for node in nodes], scorer.localizer.edges())

    return reply(await (await service.replicas.get(name, "series")).read(graph_of))


@router.get("/recent", **documented(RecentRows))
async def get_recent_rows(
    name: SetName,
    _: Read,
    service: TheService,
    series: Annotated[
        list[str] | None,
        Query(description=f"Repeat it for several. Left out: the {_TRACES} of highest peak deviation."),
    ] = None,
    since: Annotated[str | None, Query(description="RFC 3339, or seconds.")] = None,
    until: Annotated[str | None, Query(description="RFC 3339, or seconds.")] = None,
    limit: Annotated[int, Query(description="The latest so many rows.", ge=1)] = 360,
) -> Response:
    """The latest rows: their scores, and observed and expected values."""
    span = time_in("since", since), time_in("until", until)

    def rows_of(scorer: Any) -> RecentRows:
        if strange := [each for each in series or () if each not in scorer.columns]:
            raise NotFoundError(f"the model has no series called {strange[0]!r}")
        places = scorer.recent.places(limit, *span)
        chosen = series or [scorer.names[column] for column in scorer.recent.most_deviant(places, _TRACES)]
        rows: RecentRows = scorer.recent.read(places, {each: scorer.columns[each] for each in chosen})
        return rows

    return reply(await (await service.replicas.get(name, "series")).read(rows_of))


@router.post("/refit", **documented(Refitted))
async def post_refit(
    name: SetName,
    _: Admin,
    service: TheService,
    rows: Annotated[int | None, Query(description="Left out: all that are kept.", ge=FEWEST_ROWS)] = None,
) -> Response:
    """Train anew on the latest rows, and roll the model out to every replica. Scoring goes on meanwhile."""
    bundle = await refit(await service.replicas.get(name, "series"), rows)
    return reply(Refitted(bundle.model.name, *(bundle.training[fact] for fact in ("rows", "series", "notes"))))


@router.put("/freeze", **documented(SeriesInfo, body=Freezing, example=Freezing(True)))
async def put_series_freeze(name: SetName, _: Admin, service: TheService, request: Request) -> Response:
    """Freeze the error statistics and the calibration, and hold back refits that are due; or let them go on."""
    replica = await service.replicas.get(name, "series")
    await replica.command(Freeze((await read_json(request, Freezing)).frozen))
    return await _described(replica)


@router.put("/threshold", **documented(SeriesInfo, body=NewThreshold, example=NewThreshold("z", 6)))
async def put_series_threshold(name: SetName, _: Admin, service: TheService, request: Request) -> Response:
    """Set the rule for the score at which a row alerts."""
    replica = await service.replicas.get(name, "series")
    given = await read_json(request, NewThreshold)
    await replica.command(SetThreshold(Threshold(given.rule, given.value)))
    return await _described(replica)


async def _described(replica: Replica) -> Response:
    return reply(await replica.read(lambda scorer: scorer.describe()))
