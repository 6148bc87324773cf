"""What shippers and exports put round a record: lists such as `Records`, and objects that carry one line or event."""

import contextlib
from typing import NamedTuple

from oddlink.events.logs.fields import Record, at, first, text, text_at
from oddlink.events.logs.logon import NO_ENVELOPE, Envelope

_LISTS = ("Records", "records", "value", "Events", "events", "data.events", "hits.hits", "logEvents")
"""CloudTrail; Azure's Event Hubs; the Graph API; CloudTrail's lookup; Okta's event hooks; Elasticsearch; CloudWatch."""
_OBJECTS = ("event", "_source", "detail", "result")
"""Splunk's HEC; Elasticsearch; EventBridge; Splunk's export."""
_TEXTS = ("message", "MESSAGE", "log", "_raw", "CloudTrailEvent", "event", "event.original", "line")
_TIMES = ("__REALTIME_TIMESTAMP", "ISODATE", "timestamp", "@timestamp", "date", "time", "_time")
_HOSTS = ("_HOSTNAME", "hostname", "HOST", "logsource", "log.syslog.hostname", "host.hostname", "host.name", "host")
_PROGRAMS = ("SYSLOG_IDENTIFIER", "_COMM", "appname", "ident", "PROGRAM", "program", "process.name")
_IDS = ("__CURSOR", "log.record.uid")
_KEYS = frozenset(key for path in (*_TIMES, *_HOSTS, *_PROGRAMS, *_IDS) for key in (path, path.partition(".")[0]))


class Wrapped(NamedTuple):
    """A record with what its shipper said about it."""

    content: object
    envelope: Envelope
    fields: Record | None = None
    """Read in the content's place if no format knows that: a sender may put the event there, and only a title here."""


def envelope_of(record: Record, outer: Envelope = NO_ENVELOPE) -> Envelope:
    if record.keys().isdisjoint(_KEYS):
        return outer
    return Envelope(
        first(record, *_TIMES) or outer.time,
        text_at(record, *_HOSTS) or outer.host,
        text_at(record, *_PROGRAMS) or outer.program,
        text(first(record, *_IDS)) or outer.id,
    )


def unwrapped(record: Record, outer: Envelope) -> Wrapped | None:
    """What an object that no format knows holds, if it holds anything."""
    fields = record["fields"] if type(record.get("fields")) is dict else None
    # Logstash and the Beats have an `event` of their own beside the message.
    for key in () if "message" in record else _OBJECTS:
        if type(content := record.get(key)) is dict:
            return Wrapped(content, envelope_of(record, outer), fields)
    for path in _TEXTS:
        content = at(record, path)
        if type(content) is list and path == "MESSAGE":  # journald's way with text that is not UTF-8
            with contextlib.suppress(TypeError, ValueError):
                content = bytes(content).decode(errors="replace")
        if type(content) is str or (type(content) is dict and path == "message"):
            return Wrapped(content, envelope_of(record, outer), fields)
    return next((Wrapped(content, outer) for path in _LISTS if type(content := at(record, path)) is list), None)
