"""The way in for authentication logs, raw or normalised. `hec` and `otlp` come this way too."""

import asyncio
import itertools
import re
import time
from collections.abc import Callable
from typing import Annotated

import msgspec
import numpy as np
from fastapi import APIRouter, Query, Request, Response

from oddlink.alerting.result import Explain
from oddlink.events.batch import LogonBatch
from oddlink.events.logs.catalog import FORMATS
from oddlink.events.logs.columns import logon_batch
from oddlink.events.logs.reader import LogReader, TooManyRecordsError
from oddlink.events.logs.tally import Cause, Tally
from oddlink.events.rows import retry_keys
from oddlink_service.api.access import Ingest, Read
from oddlink_service.api.bodies import read_body
from oddlink_service.api.errors import TooLargeError
from oddlink_service.api.feeds import Feed
from oddlink_service.api.intake import Explained, Learn
from oddlink_service.api.quick_route import QuickRoute
from oddlink_service.api.replies import documented, reply
from oddlink_service.api.service import GraphName, Service, TheService, service_of
from oddlink_service.messages import Answer, EventsReply
from oddlink_service.names import check_graph_name
from oddlink_service.replica.replica import Replica

router = APIRouter(tags=["events"], route_class=QuickRoute)

FormatName = Annotated[str | None, Query(description=f"One of {', '.join(FORMATS)}. Left out, each record tells.")]

MAX_RECORDS = 1_000_000
"""In one request. 32 MB of the shortest real lines, LANL's, are about 600,000."""

_MOST_CONTAINERS = 4 * MAX_RECORDS
"""Objects, arrays and lines in a body. Decoding `{},{},...` takes 25 times its size in memory."""
_RECORD_LINE = re.compile(rb'\n[^\s"\[\]}<]|\n<\d')
"""A line that is not more of the JSON or XML above it."""
_LARGE_BODY_BYTES = 200_000
"""About 10 ms of the slowest format. A larger body is read in a thread, so that health checks are still answered."""
_ROWS_AN_ENTRY = 50_000
_CAUSES_IN_REPLY = 3
"""Fluent Bit reads only 4 KB of a reply."""


class Event(msgspec.Struct, omit_defaults=True):
    """A normalised event: at least two of the three ends. Any other key is an attribute."""

    outcome: str
    """`success` or `failure`."""
    time: str | float | None = None
    user: str | None = None
    source: str | None = None
    destination: str | None = None
    id: str | None = None


class Ignored(msgspec.Struct):
    """The answer for a record that is no logon."""

    ignored: str


class FeedReply(msgspec.Struct):
    """What this process has made of a graph's logs since it started. Each cause has a recent record as its sample."""

    logons: dict[str, int]
    """By format."""
    records_since_logon: int
    rejected: list[Cause]
    ignored: list[Cause]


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
    return reply(await take_logs(request, graph, read_as_text, format, explain if results else None, learn))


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
    return reply(FeedReply(tally.logons, feed.since_logon, tally.commonest("rejected"), tally.commonest("ignored")))


def read_as_text(body: bytes, reader: LogReader) -> None:
    check_nesting(body)
    # Counting them is far quicker than reading a million records to refuse the next.
    if body.count(b"\n") > MAX_RECORDS and any(itertools.islice(_RECORD_LINE.finditer(body), MAX_RECORDS, None)):
        raise TooLargeError(f"the request holds more than {MAX_RECORDS:,} records: send smaller batches")
    reader.read_text(body.decode("utf-8-sig", "replace"))


def check_nesting(body: bytes) -> None:
    if len(body) > _MOST_CONTAINERS and sum(map(body.count, (b"{", b"[", b"\n"))) > _MOST_CONTAINERS:
        raise TooLargeError(f"the body holds over {_MOST_CONTAINERS:,} objects, arrays and lines: send smaller batches")


async def take_logs(
    request: Request,
    graph: str,
    read: Callable[[bytes, LogReader], None],
    format: str | None,
    explain: Explain | None = None,
    learn: bool = True,
) -> EventsReply:
    """Read a request's records with `read`, then store and score its logons. With `explain`, list the results."""
    service = service_of(request)
    check_graph_name(graph)
    replica, feeds, now = await service.existing(graph), service.feeds, time.time()
    columns, naming = (replica.scorer.columns, replica.scorer.naming) if replica else (None, None)
    reader = LogReader(feeds.names(graph, naming), now, format=format, columns=columns, timeless=True, most=MAX_RECORDS)
    body = await read_body(request, service.settings.max_log_bytes)
    rows = min(_ROWS_AN_ENTRY, service.settings.max_queued_rows)

    def parse() -> list[LogonBatch]:
        try:
            read(body, reader)
        except TooManyRecordsError as error:
            raise TooLargeError(str(error)) from None
        logons = reader.logons
        return [logon_batch(logons[start : start + rows], columns, now) for start in range(0, len(logons), rows)]

    batches = await asyncio.to_thread(parse) if len(body) > _LARGE_BODY_BYTES else parse()
    if learn and batches:
        _add_retry_keys(batches, request, body, reader, now)
        replica = replica or await service.replicas.get_or_create(graph)
    answer = await _scored(service, replica, batches, explain, learn)
    if learn:
        feeds.count(graph, replica, reader.tally)
        if rejected := reader.tally.count("rejected"):
            service.metrics.count_rejects(graph if replica else "", {"record": rejected})
    _add_passed_over(answer, reader)
    return answer


def _add_retry_keys(batches: list[LogonBatch], request: Request, body: bytes, reader: LogReader, now: float) -> None:
    """One line that comes twice may be two wrong passwords. Several that come twice, byte for byte, are a retry."""
    key = request.headers.get("idempotency-key", "").encode()
    without_id = [logon for logon in reader.logons if not logon.id]
    if not without_id or (reader.records < 2 and not key):
        return
    if not key and any(logon.time is None for logon in without_id):
        key = b"\0%d" % service_of(request).feeds.period(body, now)
    keys = retry_keys(key + b"\0" + body, len(reader.logons))
    for batch in batches:
        batch.retry_keys, keys = keys[: 8 * len(batch)], keys[8 * len(batch) :]


async def _scored(
    service: Service, replica: Replica | None, batches: list[LogonBatch], explain: Explain | None, learn: bool
) -> EventsReply:
    answer = EventsReply(0, 0, 0, 0, 0, replica.scorer.model_name if replica else None, {}, [] if explain else None)
    for batch in batches:
        scores, start, stop = await service.score(replica, batch, explain or "none", learn)
        duplicates = int(np.count_nonzero(scores.duplicate[start:stop]))
        answer.accepted += len(batch) - duplicates
        answer.duplicates += duplicates
        answer.alerts += int(np.count_nonzero(scores.alert[start:stop]))
        answer.model = scores.model
        if answer.results is not None:
            answer.results += scores.for_json(start, stop, explain)
    return answer


def _add_passed_over(answer: EventsReply, reader: LogReader) -> None:
    tally: Tally = reader.tally
    answer.ignored, answer.rejected = tally.count("ignored"), tally.count("rejected")
    causes = [*tally.commonest("rejected"), *tally.commonest("ignored")]
    answer.causes = {cause.cause: cause.count for cause in causes[:_CAUSES_IN_REPLY]}
    if answer.results is not None and reader.passed_over:
        scored, answer.results, taken = answer.results, [], 0
        for before, fate, cause in reader.passed_over:
            answer.results += scored[taken:before]
            answer.results.append(Ignored(cause) if fate == "ignored" else Answer(error=cause))
            taken = before
        answer.results += scored[taken:]
