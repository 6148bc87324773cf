"""Elastic Common Schema, with dotted or nested keys."""

import re

from oddlink.events.logs.fields import Record, at, text, text_at
from oddlink.events.logs.formats import windows
from oddlink.events.logs.logon import Context, Format, Logon, Reading, auth, credential, logon_type
from oddlink.events.logs.rules import listed

_MARKS = frozenset(("event", "event.category", "event.outcome", "event.action", "winlog", "winlog.event_id"))
_HEC_KEYS = frozenset(("event", "time", "host", "source", "sourcetype", "index", "fields"))
"""Splunk's envelope has an `event` too."""
_LOGOFF = re.compile(r"log(?:ged)?[ _-]?(?:off|out)|sign[ _-]?out|session[ ._-]?(?:end|close)", re.IGNORECASE)
_LOGON = re.compile(r"log(?:ged)?[ _-]?(?:on|in)|sign[ _-]?in|auth", re.IGNORECASE)
_PROTOCOLS = {"kerberos": "kerberos", "krb": "kerberos", "ntlm": "ntlm", "radius": "radius", "ldap": "ldap"}


def _is_event(record: Record, context: Context) -> bool:
    """A document that a Beat or Logstash only wrapped has none of these, and its `message` is read instead."""
    if record.keys().isdisjoint(_MARKS) or record.keys() <= _HEC_KEYS:
        return False
    return bool(text_at(record, "event.category", "event.outcome", "event.action", "winlog.event_id"))


def _read_event(record: Record, context: Context) -> Reading:
    if windows.is_event(record, context):
        return windows.read_event(record, context)
    categories, action = at(record, "event.category"), text_at(record, "event.action")
    if categories and "authentication" not in listed(categories):
        return f"ECS category {text(categories)[:40]} is not authentication"
    if "end" in listed(at(record, "event.type")) or _LOGOFF.search(action):
        return "a logoff"
    if not categories and action and not _LOGON.search(action):
        return f"ECS action {action[:40]} is not a logon"
    names = context.names
    host = text_at(record, "host.name", "host.hostname")
    target = text_at(record, "destination.domain", "destination.address", "destination.ip")
    destination = names.host(target) or names.host(host) or names.service(text_at(record, "service.name"))
    source = names.host(text_at(record, "source.ip")) or names.host(
        text_at(record, "source.domain", "source.address", "client.ip", "client.address")
    )
    any_case = text_at(record, "host.os.type", "host.os.family") == "windows"
    actor, user = (
        names.user(text_at(record, *name), text_at(record, domain), target or host, any_case)
        for *name, domain in (("user.name", "user.email", "user.domain"), ("user.target.name", "user.target.domain"))
    )
    attributes = {
        "auth": auth(text_at(record, "system.auth.ssh.method", "winlog.event_data.AuthenticationPackageName"))
        or _PROTOCOLS.get(text_at(record, "network.protocol").lower(), ""),
        "logon_type": logon_type(text_at(record, "winlog.logon.type", "winlog.event_data.LogonType")),
        "credential": credential(actor, user),
    }
    failed = {"success": False, "failure": True}.get(text_at(record, "event.outcome").lower())
    time = context.time(record.get("@timestamp") or at(record, "event.created"))
    return Logon(time, user or actor, source, destination, failed, text_at(record, "event.id"), attributes)


FORMAT = Format(_is_event, _read_event)
