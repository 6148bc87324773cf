"""OTLP/HTTP logs, in protobuf or JSON. The reply is in the encoding of the request."""

from fastapi import APIRouter, Request, Response
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsPartialSuccess, ExportLogsServiceResponse

from oddlink.events.logs.otlp import json_records, protobuf_records
from oddlink.events.logs.reader import LogReader
from oddlink_service.api.access import Ingest
from oddlink_service.api.log_intake import FormatName, check_nesting, take_shipped
from oddlink_service.api.openapi import documented
from oddlink_service.api.replies import reply

router = APIRouter(tags=["events"])

PROTOBUF = "application/x-protobuf"

_LINE = "Mar  2 02:14:07 db-01 sshd[812]: Accepted publickey for alice from 10.0.0.5 port 50522 ssh2"
_EXAMPLE = {"resourceLogs": [{"scopeLogs": [{"logRecords": [{"body": {"stringValue": _LINE}}]}]}]}


@router.post("/v1/graphs/{graph}/v1/logs", include_in_schema=False)
@router.post(
    "/v1/logs",
    **documented(
        dict[str, object], body=dict[str, object], example=_EXAMPLE, other_bodies=(PROTOBUF,), other_reply=PROTOBUF
    ),
)
async def post_otlp_logs(request: Request, grant: Ingest, format: FormatName = None) -> Response:
    """OpenTelemetry logs, to the token's graph or else `default`. Also at `/v1/graphs/{graph}/v1/logs`."""
    is_json = "json" in request.headers.get("content-type", "").lower()

    def read(body: bytes, reader: LogReader) -> None:
        if is_json:
            check_nesting(body)
        reader.read(json_records(body) if is_json else protobuf_records(body))

    taken = await take_shipped(request, grant.graph, read, format)
    # A partial success is never retried, and the Collector logs its message.
    rejected, cause = taken.rejected, next(iter(taken.causes), "")
    if is_json:
        return reply(
            {"partialSuccess": {"rejectedLogRecords": str(rejected), "errorMessage": cause}} if rejected else {}
        )
    partial = ExportLogsPartialSuccess(rejected_log_records=rejected, error_message=cause) if rejected else None
    return Response(ExportLogsServiceResponse(partial_success=partial).SerializeToString(), media_type=PROTOBUF)
