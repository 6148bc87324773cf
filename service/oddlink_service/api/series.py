"""The routes of a set of series: rows in, and what the set is and has lately seen."""

from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, Path, Query, Request, Response, WebSocket

from oddlink.errors import NotFoundError
from oddlink.series.result import RecentRows, SeriesGraph, SeriesInfo, SeriesNode
from oddlink.series.settings import FEWEST_ROWS
from oddlink.series.wire import Newcomers, Point, PointReader
from oddlink_service.api.access import Admin, Ingest, Read, session
from oddlink_service.api.bodies import read_body
from oddlink_service.api.graphs import Freezing, NewThreshold, described, freeze, set_threshold
from oddlink_service.api.intake import Explained, Learn, RetryKey
from oddlink_service.api.openapi import documented
from oddlink_service.api.refitting import refit
from oddlink_service.api.replies import reply
from oddlink_service.api.row_intake import RowIntake, Sifted
from oddlink_service.api.service import TheService, service_of
from oddlink_service.api.stream import serve_stream
from oddlink_service.api.times import Span
from oddlink_service.messages import PointAnswer, PointsReply
from oddlink_service.replica.replica import Replica

router = APIRouter(tags=["series"], prefix="/v1/series/{name}")

SetName = Annotated[str, Path(description="The name of the set of series.", examples=["default"])]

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
    return await _Points(request, name, learn, explain).answer(await read_body(request), idempotency_key)


@router.websocket("/stream")
async def stream_points(socket: WebSocket, name: str, learn: Learn = True, explain: Explained = "alerts") -> None:
    async with session(socket, "ingest"):
        points = _Points(socket, name, learn, explain)
        await points.replica()  # A name that does not exist closes the socket at once.
        await serve_stream(socket, points.take)


class _Points(RowIntake):
    large_body_bytes = 200_000

    async def replica(self) -> Replica:
        return await service_of(self.connection).replicas.get(self.name, "series")

    def parse(self, replica: Replica | None, bodies: list[bytes]) -> Sifted:
        assert replica is not None
        settings = replica.scorer.settings
        reader = PointReader(settings.names, settings.grid.timed, Newcomers.of(replica.scorer.glance, settings))
        return self.sift(list(map(reader.points, bodies)), reader.batch)


@router.get("", **documented(SeriesInfo))
async def get_series(name: SetName, _: Read, request: Request) -> Response:
    """Its series, model, threshold and drift."""
    return await described(request)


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
    span: Span,
    series: Annotated[
        list[str] | None,
        Query(description=f"Repeat it for several. Left out: the {_TRACES} of highest peak deviation."),
    ] = None,
    limit: Annotated[int, Query(description="The latest so many rows.", ge=1)] = 360,
) -> Response:
    """The latest rows: their scores, and observed and expected values."""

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
    """Train anew on the latest rows, less those of faults, and roll the model out. Scoring goes on meanwhile."""
    bundle = await refit(await service.replicas.get(name, "series"), rows)
    return reply(Refitted(bundle.model.name, *(bundle.training[fact] for fact in ("rows", "series", "notes"))))


@router.put("/freeze", **documented(SeriesInfo, body=Freezing, example=Freezing(True)))
async def put_series_freeze(name: SetName, _: Admin, request: Request) -> Response:
    """Freeze the error statistics and the calibration, and hold back refits that are due; or let them go on."""
    return await freeze(request)


@router.put("/threshold", **documented(SeriesInfo, body=NewThreshold, example=NewThreshold("z", 6)))
async def put_series_threshold(name: SetName, _: Admin, request: Request) -> Response:
    """Set the rule for the score at which a row alerts."""
    return await set_threshold(request)
