"""Windows Security events: Winlogbeat's, NXLog's, flat or nested JSON, the OpenTelemetry Collector's, and XML lines."""

import html
import re
from typing import Any, NamedTuple

from oddlink.events.logs.fields import Record, at, first, part, text, text_at
from oddlink.events.logs.logon import (
    SERVICE_TICKET,
    TICKET,
    Context,
    Format,
    Logon,
    Reading,
    auth,
    credential,
    is_zoned,
    logon_type,
)

_LOGONS = frozenset(("4624", "4625", "4648", "4768", "4769", "4771", "4776"))
_CODE_KEYS = ("EventID", "EventCode", "EventId", "event_id")
_MARKS = frozenset((*_CODE_KEYS[:3], "winlog", "winlog.event_id", "event_data", "Event", "System", "EventData"))
_XML_VALUE = re.compile(
    r"""<Data Name=["'](\w+)["']>([^<]*)|<(EventID|Computer|EventRecordID)(?: [^<>]*)?>([^<]*)"""
    r"""|<TimeCreated (SystemTime)=["']([^"'<]*)"""
)


class _Event(NamedTuple):
    """What the layouts have in common."""

    code: str
    computer: str
    number: str
    stamp: Any
    data: Record


def is_event(record: Record, context: Context) -> bool:
    return not record.keys().isdisjoint(_MARKS) and _code(record).isdigit()


def _code(record: Record) -> str:
    code = (
        first(record, *_CODE_KEYS) or at(record, "winlog.event_id") or ("winlog" in record and at(record, "event.code"))
    )
    code = code or part(part(record, "Event") or record, "System").get("EventID")
    return text(first(code, "id", "#text", "Value") if type(code) is dict else code)


def _event(record: Record, code: str) -> _Event:
    if winlog := _winlog(record):
        computer = text(winlog.get("computer_name")) or text_at(record, "host.name")
        stamp = first(winlog, "time_created") or record.get("@timestamp")
        return _Event(code, computer, text(winlog.get("record_id")), stamp, part(winlog, "event_data"))
    record = part(record, "Event") or record
    system = part(record, "System") or record
    computer = first(system, "Computer", "Hostname", "ComputerName", "computer", "computer_name", "MachineName")
    number = first(system, "RecordNumber", "EventRecordID", "EventRecordId", "record_id", "record_number")
    stamp = first(system, "TimeCreated", "SystemTime", "EventTime", "system_time", "TimeGenerated")
    if type(stamp) is dict:
        stamp = first(part(stamp, "#attributes") or stamp, "SystemTime", "@SystemTime")
    data = part(record, "EventData") or part(record, "event_data") or record
    return _Event(code, text(computer), text(number), stamp, _by_name(first(data, "Data", "data")) or data)


def _winlog(record: Record) -> Record:
    if "winlog.event_id" not in record:
        return part(record, "winlog")
    winlog = {key.removeprefix("winlog."): value for key, value in record.items() if key.startswith("winlog.")}
    return {"event_data": {key.removeprefix("event_data."): value for key, value in winlog.items()}} | winlog


def _by_name(items: object) -> Record:
    """Event data as a list: of `{name: value}`, or of `{"Name": name, "#text": value}`."""
    data: Record = {}
    for item in items if type(items) is list else ():
        if type(item) is dict:
            name = text(first(item, "@Name", "Name"))
            data |= {name: first(item, "#text", "Value", "text")} if name else item
    return data


def read_event(record: Record, context: Context) -> Reading:
    code = _code(record)
    if code not in _LOGONS:
        return f"Windows event {code[:8]} is not a logon"
    event = _event(record, code)
    data, names = event.data, context.names
    computer = event.computer or context.envelope.host
    # Elasticsearch's ingest pipeline moves some of the event's data to ECS fields.
    user = text(data.get("TargetUserName")) or text_at(record, "user.target.name", "user.name")
    domain = text(data.get("TargetDomainName")) or text_at(record, "user.target.domain", "user.domain")
    source = names.host(text(data.get("IpAddress")) or text_at(record, "source.ip")) or names.host(
        text(first(data, "WorkstationName", "Workstation")) or text_at(record, "source.domain")
    )
    service = text(data.get("ServiceName")) or (text_at(record, "service.name") if code == "4769" else "")
    failed: bool | None
    if code in ("4624", "4625"):
        destination, failed = names.host(computer), code == "4625"
        attributes = {
            "auth": auth(text(data.get("AuthenticationPackageName"))),
            "logon_type": logon_type(text(data.get("LogonType"))),
        }
        if attributes["logon_type"] == "new-credentials":  # runas /netonly, and passing the hash
            other = text(data.get("TargetOutboundUserName")), text(data.get("TargetOutboundDomainName"))
            accounts = (names.user(*account, computer, True) for account in ((user, domain), other))
            attributes["credential"] = credential(*accounts)
    elif code == "4648":
        source, destination, failed = names.host(computer), names.host(text(data.get("TargetServerName"))), False
        actor = names.user(text(data.get("SubjectUserName")), text(data.get("SubjectDomainName")), computer, True)
        attributes = {
            "logon_type": "explicit",
            "credential": credential(actor, names.user(user, domain, computer, True)),
        }
    elif code == "4776":
        # The machine that checks the password holds the account, so a controller's domain is the account's.
        destination, failed, domain = "", _failed(record, data), domain or computer.partition(".")[2]
        attributes = {"auth": "ntlm", "logon_type": "validation"}
    else:
        destination = names.principal(service) if code == "4769" else ""
        failed = code == "4771" or _failed(record, data)
        domain = domain or (service.partition("/")[2] if code != "4769" else "") or computer.partition(".")[2]
        attributes = {"auth": "kerberos", "logon_type": SERVICE_TICKET if code == "4769" else TICKET}
    time, own_id = _time_and_id(record, event, context)
    return Logon(time, names.user(user, domain, computer, True), source, destination, failed, own_id, attributes)


def _failed(record: Record, data: Record) -> bool | None:
    if status := text(data.get("Status")) or text_at(record, "winlog.logon.failure.status"):
        return bool(status.lower().strip("0x"))
    stated = text_at(record, "EventType", "event.outcome", "winlog.keywords", "keywords").lower()
    return True if "fail" in stated else False if "success" in stated else None


def _time_and_id(record: Record, event: _Event, context: Context) -> tuple[float | None, str]:
    stamp = event.stamp
    if type(stamp) is str and stamp.startswith("/Date("):
        stamp = stamp[6:19]  # PowerShell's milliseconds
    shipped = record.get("@timestamp")
    time = own = context.time(stamp or shipped)
    if shipped and stamp is not shipped and type(stamp) is str and not (context.names.zone or is_zoned(stamp)):
        time = context.time(shipped)  # NXLog writes local time, and does not say where
    # Record numbers start again when a log is cleared, so the time is part of the id.
    computer = event.computer.lower()
    return time, f"{computer}:{event.number}:{own or 0:.0f}" if computer and event.number else ""


def _is_xml(line: str, context: Context) -> bool:
    return line.startswith("<Event") and "<EventID" in line


def _read_xml(line: str, context: Context) -> Reading:
    found = _XML_VALUE.finditer(line)
    return read_event(
        {each[1] or each[3] or each[5]: html.unescape(each[each.lastindex or 0]) for each in found}, context
    )


FORMAT = Format(is_event, read_event, _is_xml, _read_xml)
