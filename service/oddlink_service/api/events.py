"""The way in for authentication logs, raw or normalised."""

from typing import Annotated

import msgspec
from fastapi import APIRouter, Query, Request, Response

from oddlink.events.logs.shortened import Collision
from oddlink.events.logs.tally import Cause
from oddlink_service.api.access import Ingest, Read
from oddlink_service.api.feeds import Feed
from oddlink_service.api.intake import Explained, Learn
from oddlink_service.api.log_intake import FormatName, LogIntake, read_as_text
from oddlink_service.api.openapi import documented
from oddlink_service.api.quick_route import QuickRoute
from oddlink_service.api.replies import reply
from oddlink_service.api.service import GraphName, TheService
from oddlink_service.messages import EventsReply
from oddlink_service.names import check_graph_name

router = APIRouter(tags=["events"], route_class=QuickRoute)

_COLLISIONS_SHOWN = 100


class Event(msgspec.Struct, omit_defaults=True):
    """A normalised event: at least two of the three ends. Any other key is an attribute."""

    outcome: str
    """`success` or `failure`."""
    time: str | float | None = None
    user: str | None = None
    source: str | None = None
    destination: str | None = None
    id: str | None = None


class FeedReply(msgspec.Struct):
    """What this process has made of a graph's logs since it started. Each cause has a recent record as its sample."""

    logons: dict[str, int]
    """By format."""
    records_since_logon: int
    rejected: list[Cause]
    ignored: list[Cause]
    unknown_keys: list[str]
    """The first attributes of normalised events that the bundle has no columns for."""
    name_collisions: list[Collision]
    """The first hosts and domains that have several full names."""


@router.post(
    "/v1/graphs/{graph}/events",
    **documented(
        EventsReply,
        reply_example=EventsReply(1, 0, 0, 0, 0, "profile-5c1e0a77d2"),
        body=list[Event],
        example=[Event("success", "2026-03-02T02:14:07Z", "alice@corp", "ws-114", "db-01", "dc1:88213")],
        other_bodies=("application/x-ndjson", "text/plain"),
    ),
)
async def post_events(
    request: Request,
    graph: GraphName,
    _: Ingest,
    format: FormatName = None,
    results: Annotated[bool, Query(description="Add a result for each record.")] = False,
    learn: Learn = True,
    explain: Explained = "alerts",
) -> Response:
    """Score logs: an object, an array, NDJSON, objects back to back or plain lines. No record fails the request."""
    intake = LogIntake(request, graph, learn, explain if results else "none")
    return reply(await intake.take(read_as_text, format, results))


@router.head("/v1/graphs/{graph}/events", include_in_schema=False)
async def probe_events(graph: GraphName, _: Ingest) -> Response:
    """A shipper's health check."""
    check_graph_name(graph)
    return Response()


@router.get("/v1/graphs/{graph}/feed", **documented(FeedReply))
async def get_feed(graph: GraphName, _: Read, service: TheService) -> Response:
    """Why records of this graph's logs were ignored or rejected, with a sample for each cause."""
    replica = await service.existing(graph)
    if replica:
        await replica.read(lambda _: None)  # to learn of erasures, or of its deletion
    feed = service.feeds.of(graph, replica)
    if feed is None:
        await service.replicas.get(graph, "graph")
        feed = Feed()
    tally = feed.tally
    causes = tally.commonest("rejected"), tally.commonest("ignored")
    collisions = service.feeds.collisions(graph)[:_COLLISIONS_SHOWN]
    return reply(FeedReply(tally.logons, feed.since_logon, *causes, feed.unknown_keys, collisions))
