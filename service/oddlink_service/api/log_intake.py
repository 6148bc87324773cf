"""From a body of logs to its reply, whichever protocol brought it."""

import itertools
import re
import time
from collections.abc import Callable
from typing import Annotated

import msgspec
from fastapi import Query, Request

from oddlink.events.batch import LogonBatch
from oddlink.events.logs.catalog import FORMATS
from oddlink.events.logs.columns import logon_batch
from oddlink.events.logs.reader import LogReader, TooManyRecordsError
from oddlink.events.logs.tally import Tally
from oddlink.events.rows import retry_keys
from oddlink_service.api.bodies import read_body
from oddlink_service.api.errors import TooLargeError
from oddlink_service.api.intake import Intake
from oddlink_service.api.repeats import Repeat
from oddlink_service.messages import Answer, EventsReply
from oddlink_service.names import check_graph_name
from oddlink_service.replica.replica import Replica

FormatName = Annotated[str | None, Query(description=f"One of {', '.join(FORMATS)}. Left out, each record tells.")]

MAX_RECORDS = 1_000_000
"""In one request. 32 MB of the shortest real lines, LANL's, are about 600,000."""

_MOST_CONTAINERS = 4 * MAX_RECORDS
"""Objects, arrays and lines in a body. Decoding `{},{},...` takes 25 times its size in memory."""
_RECORD_LINE = re.compile(rb'\n[^\s"\[\]}<]|\n<\d')
"""A line that is not more of the JSON or XML above it."""
_ROWS_AN_ENTRY = 50_000
_CAUSES_IN_REPLY = 3
"""Fluent Bit reads only 4 KB of a reply."""


class Ignored(msgspec.Struct):
    """The answer for a record that is no logon."""

    ignored: str


def read_as_text(body: bytes, reader: LogReader) -> None:
    check_nesting(body)
    # Counting them is far quicker than reading a million records to refuse the next.
    if body.count(b"\n") > MAX_RECORDS and any(itertools.islice(_RECORD_LINE.finditer(body), MAX_RECORDS, None)):
        raise TooLargeError(f"the request holds more than {MAX_RECORDS:,} records: send smaller batches")
    reader.read_text(body.decode("utf-8-sig", "replace"))


def check_nesting(body: bytes) -> None:
    if len(body) > _MOST_CONTAINERS and sum(map(body.count, (b"{", b"[", b"\n"))) > _MOST_CONTAINERS:
        raise TooLargeError(f"the body holds over {_MOST_CONTAINERS:,} objects, arrays and lines: send smaller batches")


class LogIntake(Intake):
    connection: Request
    large_body_bytes = 200_000

    async def take(
        self, read: Callable[[bytes, LogReader], None], format: str | None, results: bool = False
    ) -> EventsReply:
        """Read the request's records with `read`, then store and score its logons."""
        service, graph = self.service, check_graph_name(self.name)
        replica, now = await self.replica(), time.time()
        columns, naming = (replica.scorer.columns, replica.scorer.naming) if replica else (None, None)
        names = service.feeds.names(graph, naming, self.learn)
        reader = LogReader(names, now, format=format, columns=columns, timeless=True, most=MAX_RECORDS)
        body = await read_body(self.connection, service.settings.max_log_bytes)
        rows = min(_ROWS_AN_ENTRY, service.settings.max_queued_rows)

        def parse() -> list[LogonBatch]:
            try:
                read(body, reader)
            except TooManyRecordsError as error:
                raise TooLargeError(str(error)) from None
            logons = reader.logons
            return [logon_batch(logons[start : start + rows], columns, now) for start in range(0, len(logons), rows)]

        batches = await self.parsed(len(body), parse)
        repeat = None
        if self.learn and batches:
            repeat = self._add_retry_keys(batches, body, reader, now)
            replica = replica or await self.new_graph()
        answer = await self._scored(replica, batches, results)
        if repeat:
            repeat.answered += 1
        answer.unknown_keys = reader.context.unknown_keys
        _add_passed_over(answer, reader)
        if self.learn:
            service.feeds.count(graph, replica, reader.tally, answer.unknown_keys)
        if answer.rejected or answer.unknown_keys:
            self.count_unread(replica, {"record": answer.rejected}, bool(answer.unknown_keys))
        return answer

    def _add_retry_keys(self, batches: list[LogonBatch], body: bytes, reader: LogReader, now: float) -> Repeat | None:
        """One line that comes twice may be two wrong passwords. Several that come twice, byte for byte, are a retry."""
        key, repeat = self.connection.headers.get("idempotency-key", "").encode(), None
        without_id = [logon for logon in reader.logons if not logon.id]
        if not without_id or (reader.records < 2 and not key):
            return None
        if not key and any(logon.time is None for logon in without_id):
            repeat = self.service.repeats.of(self.name, body, now)
            key = repeat.key
        keys = retry_keys(key + b"\0" + body, len(reader.logons))
        for batch in batches:
            batch.retry_keys, keys = keys[: 8 * len(batch)], keys[8 * len(batch) :]
        return repeat

    async def _scored(self, replica: Replica | None, batches: list[LogonBatch], results: bool) -> EventsReply:
        answer = EventsReply(0, 0, 0, 0, 0, replica.scorer.model_name if replica else None, {}, [] if results else None)
        for batch in batches:
            share = await self.service.score(replica, batch, self.explain, self.learn)
            duplicates = share.duplicates
            answer.accepted += len(batch) - duplicates
            answer.duplicates += duplicates
            answer.alerts += share.alerts
            answer.model = share.scores.model
            if answer.results is not None:
                answer.results += share.results(self.explain)
        return answer


async def take_shipped(
    request: Request, graph: str, read: Callable[[bytes, LogReader], None], format: str | None
) -> EventsReply:
    """For a protocol that has no place for results. `graph` is for a path that names none."""
    return await LogIntake(request, request.path_params.get("graph", graph), True, "none").take(read, format)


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
