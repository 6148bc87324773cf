"""OpenTelemetry's logs, in protobuf or JSON, as records in their envelopes."""

import base64
import contextlib
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec
from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue

from oddlink.errors import InputError
from oddlink.events.logs.envelopes import Wrapped, envelope_of
from oddlink.events.logs.fields import Record
from oddlink.events.logs.framing import Damaged, Numbered
from oddlink.events.logs.logon import Envelope


def protobuf_records(body: bytes) -> Iterator[Numbered]:
    try:
        request = ExportLogsServiceRequest.FromString(body)
    except DecodeError:
        raise InputError("the body is not OTLP logs in protobuf; JSON needs Content-Type: application/json") from None
    number = 0
    for logs in request.resource_logs:
        resource = envelope_of(_protobuf_pairs(logs.resource.attributes))
        for record in (record for scope in logs.scope_logs for record in scope.log_records):
            number += 1
            time = record.time_unix_nano or record.observed_time_unix_nano
            yield number, _wrapped(_protobuf_value(record.body), _protobuf_pairs(record.attributes), time, resource)


def json_records(body: bytes) -> Iterator[Numbered]:
    try:
        request = msgspec.json.decode(body.decode("utf-8-sig", "replace"), type=_Request)
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"the body is not OTLP logs in JSON: {error}") from None
    number = 0
    for logs in request.resource_logs or ():
        resource = Envelope()
        with contextlib.suppress(*_MISSHAPEN):
            resource = envelope_of(_json_pairs((logs.resource or {}).get("attributes")))
        for record in (record for scope in logs.scope_logs or () for record in scope.log_records or ()):
            number += 1
            try:
                time = int(record.get("timeUnixNano") or 0) or int(record.get("observedTimeUnixNano") or 0)
                yield (
                    number,
                    _wrapped(_json_value(record.get("body")), _json_pairs(record.get("attributes")), time, resource),
                )
            except _MISSHAPEN:
                yield number, Damaged("not an OTLP log record", msgspec.json.encode(record).decode())


class _Scope(msgspec.Struct, rename="camel"):
    log_records: list[Any] | None = None


class _Resource(msgspec.Struct, rename="camel"):
    resource: Record | None = None
    scope_logs: list[_Scope] | None = None


class _Request(msgspec.Struct, rename="camel"):
    resource_logs: list[_Resource] | None = None


_MISSHAPEN = (AttributeError, KeyError, TypeError, ValueError, OverflowError, RecursionError)


def _wrapped(body: object, attributes: Record, nanoseconds: int, resource: Envelope) -> Wrapped:
    """A sender puts the event in the body, or else in the attributes."""
    envelope = envelope_of(attributes, resource) if attributes else resource
    envelope = envelope._replace(time=nanoseconds // 1000 / 1e6 if nanoseconds else None)
    return Wrapped(attributes, envelope) if body in (None, "") else Wrapped(body, envelope, attributes)


def _protobuf_pairs(pairs: Iterable[KeyValue]) -> Record:
    # Nearly every value is a string, and asking which kind it is takes as long as reading it.
    return {pair.key: pair.value.string_value or _protobuf_value(pair.value) for pair in pairs}


def _protobuf_value(value: AnyValue) -> object:
    kind = value.WhichOneof("value")
    if kind == "kvlist_value":
        return _protobuf_pairs(value.kvlist_value.values)
    if kind == "array_value":
        return [_protobuf_value(each) for each in value.array_value.values]
    if kind == "bytes_value":
        return value.bytes_value.decode(errors="replace")
    return getattr(value, kind) if kind else None


def _json_pairs(pairs: Any) -> Record:
    return {pair["key"].strip(): _json_value(pair.get("value")) for pair in pairs or ()}


def _json_value(value: Any) -> object:
    for kind, content in (value or {}).items():
        if kind == "kvlistValue":
            return _json_pairs(content.get("values"))
        if kind == "arrayValue":
            return [_json_value(each) for each in content.get("values") or ()]
        if kind == "bytesValue":
            return base64.b64decode(content).decode(errors="replace")
        return int(content) if kind == "intValue" else content
    return None
