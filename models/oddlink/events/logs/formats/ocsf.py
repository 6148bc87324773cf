"""Open Cybersecurity Schema Framework, class 3002: Authentication."""

import re

from oddlink.events.logs.fields import Record, first, part, text
from oddlink.events.logs.formats.cloudtrail import identity_of_arn
from oddlink.events.logs.logon import SERVICE_TICKET, TICKET, Context, Format, Logon, Reading, auth, logon_type

_AUTHENTICATION = "3002"
_LOGOFF = "2"
_ACTIVITY_TYPES = {"3": TICKET, "4": SERVICE_TICKET, "5": SERVICE_TICKET, "6": TICKET}
_PROTOCOLS = {"1": "ntlm", "2": "kerberos", "4": "oidc", "5": "saml", "6": "oauth", "10": "radius"}
_URL = re.compile(r"[a-z]+://([^/?#]+)")


def _is_event(record: Record, context: Context) -> bool:
    return "class_uid" in record or "type_uid" in record


def _read_event(record: Record, context: Context) -> Reading:
    kind = text(record.get("type_uid"))
    event_class = text(record.get("class_uid")) or kind[:-2]
    activity = text(record.get("activity_id")) or kind[-2:].lstrip("0")
    if event_class != _AUTHENTICATION:
        return f"OCSF class {event_class[:8]} is not Authentication"
    if activity == _LOGOFF:
        return "a logoff"
    names, origin, target = context.names, part(record, "src_endpoint"), part(record, "dst_endpoint")
    host = text(first(target, "hostname", "name")) or text(target.get("ip"))
    service = text(target.get("svc_name")) or text(part(record, "service").get("name"))
    if url := _URL.match(service):
        service = url[1]
    if activity in _ACTIVITY_TYPES:  # the endpoint is then the controller that gave the ticket
        destination = names.principal(service) if _ACTIVITY_TYPES[activity] == SERVICE_TICKET else ""
    else:
        host = host or ("" if service else text(part(record, "device").get("hostname")))
        destination = names.host(host) or names.host(text(target.get("ip"))) or names.service(service)
    metadata = part(record, "metadata")
    destination = destination or (
        "" if origin or host else names.service(text(part(metadata, "product").get("vendor_name")))
    )
    source = names.host(text(origin.get("ip"))) or names.host(text(first(origin, "hostname", "name")))
    attributes = {
        "auth": _PROTOCOLS.get(text(record.get("auth_protocol_id"))) or auth(text(record.get("auth_protocol"))),
        "logon_type": _ACTIVITY_TYPES.get(activity)
        or (record.get("logon_type_id") != 0 and logon_type(text(record.get("logon_type_id"))))
        or logon_type(text(record.get("logon_type"))),
    }
    time = context.time(first(record, "time", "time_dt"))
    return Logon(
        time, _user(record, host, context), source, destination, _failed(record), text(metadata.get("uid")), attributes
    )


def _user(record: Record, host: str, context: Context) -> str:
    """The account that logged on. The actor is whoever asked, and stands in only where there is no user."""
    user = part(record, "user") or part(part(record, "actor"), "user")
    uid = text(user.get("uid"))
    if uid.startswith("arn:"):
        return context.names.user(*identity_of_arn(uid), "", True)
    any_case = part(part(record, "device"), "os").get("type_id") == 100  # Windows
    return context.names.user(text(first(user, "name", "email_addr")) or uid, text(user.get("domain")), host, any_case)


def _failed(record: Record) -> bool | None:
    by_id = {"1": False, "2": True}.get(text(record.get("status_id")))
    return {"success": False, "failure": True}.get(text(record.get("status")).lower()) if by_id is None else by_id


FORMAT = Format(_is_event, _read_event)
