"""Splunk's HTTP Event Collector, as far as its senders need it. It has no acknowledgements: a 200 means stored."""

import msgspec
from fastapi import APIRouter, Request, Response

from oddlink.events.logs.logon import Envelope
from oddlink.events.logs.reader import LogReader
from oddlink_service.api.access import Ingest
from oddlink_service.api.health import ready
from oddlink_service.api.log_intake import FormatName, read_as_text, take_shipped
from oddlink_service.api.openapi import documented
from oddlink_service.api.replies import reply
from oddlink_service.api.service import TheService

router = APIRouter(tags=["events"])

_BASE = "/services/collector"
_SUCCESS, _HEALTHY = 0, 17  # Splunk's codes


class HecEnvelope(msgspec.Struct):
    """One record. Send them back to back. `time` and `host` stand in where the event has none."""

    event: str | dict[str, object]
    time: float | None = None
    host: str | None = None


class HecReply(msgspec.Struct):
    """Splunk's two fields, then what became of the records."""

    text: str
    code: int
    accepted: int
    duplicates: int
    ignored: int
    rejected: int


async def post_hec_events(request: Request, grant: Ingest, format: FormatName = None) -> Response:
    """Splunk HEC, to the token's graph or else `default`. Also under `/v1/graphs/{graph}`, and at `/raw` for lines."""

    def read(body: bytes, reader: LogReader) -> None:
        reader.context.envelope = Envelope(host=request.query_params.get("host", ""))
        read_as_text(body, reader)

    taken = await take_shipped(request, grant.graph, read, format)
    return reply(HecReply("Success", _SUCCESS, taken.accepted, taken.duplicates, taken.ignored, taken.rejected))


async def hec_health(service: TheService) -> Response:
    """As `/readyz`."""
    await ready(service)
    return reply({"text": "HEC is healthy", "code": _HEALTHY})


_EXAMPLE = HecEnvelope("Mar  2 02:14:07 db-01 sshd[812]: Accepted publickey for alice from 10.0.0.5 port 50522 ssh2")

router.post(f"{_BASE}/event", **documented(HecReply, body=HecEnvelope, example=_EXAMPLE))(post_hec_events)
for _base in (_BASE, "/v1/graphs/{graph}" + _BASE):
    for _path in ("/event", "", "/event/1.0", "/raw", "/raw/1.0"):
        if _base + _path != f"{_BASE}/event":
            router.post(_base + _path, include_in_schema=False)(post_hec_events)
        # Docker's log driver asks this, with no token, and starts no container unless it gets a 200.
        router.options(_base + _path, include_in_schema=False)(hec_health)
    for _path in ("/health", "/health/1.0"):
        router.api_route(_base + _path, methods=["GET", "HEAD"], include_in_schema=False)(hec_health)
