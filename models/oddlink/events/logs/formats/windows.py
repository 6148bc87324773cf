"""Windows Security events: Winlogbeat's, NXLog's, Fluent Bit's, the OpenTelemetry Collector's, other JSON, XML."""

import html
import re
from typing import Any

import msgspec

from oddlink.events.logs.envelopes import envelope_of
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
from oddlink.events.logs.names import LOCAL_ACCOUNTS

_CODE_KEYS = ("EventID", "EventCode", "EventId", "event_id")
_NESTING = ("Event", "System", "EventData", "event_data")
_MARKS = (*_CODE_KEYS[:3], "winlog", "winlog.event_id", *_NESTING)
_TARGET = {"TargetUserName": 5, "TargetDomainName": 6}
_POSITIONS = {
    "4624": {**_TARGET, "LogonType": 8, "AuthenticationPackageName": 10, "WorkstationName": 11, "IpAddress": 18},
    "4625": {**_TARGET, "LogonType": 10, "AuthenticationPackageName": 12, "WorkstationName": 13, "IpAddress": 19},
    "4648": {**_TARGET, "SubjectUserName": 1, "SubjectDomainName": 2, "TargetServerName": 8},
    "4768": {"TargetUserName": 0, "TargetDomainName": 1, "ServiceName": 3, "Status": 6, "IpAddress": 9},
    "4769": {"TargetUserName": 0, "TargetDomainName": 1, "ServiceName": 2, "IpAddress": 6, "Status": 8},
    "4771": {"TargetUserName": 0, "ServiceName": 2, "Status": 4, "IpAddress": 6},
    "4776": {"TargetUserName": 1, "Workstation": 2, "Status": 3},
}
"""The events that are logons, and where each keeps its data when that is a bare list, as Fluent Bit's is."""
_XML_VALUE = re.compile(
    r"""<Data Name=["'](\w+)["']>([^<]*)|<(EventID|Computer|EventRecordID)(?: [^<>]*)?>([^<]*)"""
    r"""|<TimeCreated (SystemTime)=["']([^"'<]*)"""
)


class _Event(msgspec.Struct):
    """What the layouts have in common."""

    computer: str
    number: str
    stamp: Any
    data: Record


def is_event(record: Record, context: Context) -> bool:
    return not record.keys().isdisjoint(_MARKS) and _code(record).isdigit()


def _code(record: Record) -> str:
    if type(code := record.get("EventID")) is int:
        return str(code)
    if type(winlog := record.get("winlog")) is dict and (code := winlog.get("event_id")):
        return text(code)
    code = (
        first(record, *_CODE_KEYS) or at(record, "winlog.event_id") or ("winlog" in record and at(record, "event.code"))
    )
    code = code or part(part(record, "Event") or record, "System").get("EventID")
    return text(first(code, "id", "#text", "Value") if type(code) is dict else code)


def _event(record: Record, code: str) -> _Event:
    if winlog := _undotted(record) if "winlog.event_id" in record else part(record, "winlog"):
        computer = text(winlog.get("computer_name")) or text_at(record, "host.name")
        stamp = first(winlog, "time_created") or record.get("@timestamp")
        return _Event(computer, text(winlog.get("record_id")), stamp, part(winlog, "event_data"))
    system = data = record
    if not record.keys().isdisjoint(_NESTING):
        record = part(record, "Event") or record
        system = part(record, "System") or record
        data = part(record, "EventData") or part(record, "event_data") or record
    computer = first(system, "Computer", "Hostname", "ComputerName", "computer", "computer_name", "MachineName")
    number = first(system, "RecordNumber", "EventRecordID", "EventRecordId", "record_id", "record_number")
    stamp = first(system, "TimeCreated", "SystemTime", "EventTime", "system_time", "TimeGenerated")
    if type(stamp) is dict:
        stamp = first(part(stamp, "#attributes") or stamp, "SystemTime", "@SystemTime")
    if type(inserts := data.get("StringInserts")) is list:
        data = {name: inserts[place] for name, place in _POSITIONS[code].items() if place < len(inserts)} | data
    elif type(items := data.get("Data") or data.get("data")) is list:
        data = data | _by_name(items)
    return _Event(text(computer), text(number), stamp, data)


def _undotted(record: Record) -> Record:
    winlog = {key.removeprefix("winlog."): value for key, value in record.items() if key.startswith("winlog.")}
    return {"event_data": {key.removeprefix("event_data."): value for key, value in winlog.items()}} | winlog


def _by_name(items: list[Any]) -> Record:
    """Event data as a list: of `{name: value}`, or of `{"Name": name, "#text": value}`."""
    data: Record = {}
    for item in items:
        if type(item) is dict:
            name = text(first(item, "@Name", "Name"))
            data |= {name: first(item, "#text", "Value", "text")} if name else item
    return data


def read_event(record: Record, context: Context) -> Reading:
    code = _code(record)
    if code not in _POSITIONS:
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
        # Any machine logs this for its own accounts too, and nothing tells them apart: the built-in ones stay local.
        destination, failed = "", _failed(record, data)
        domain = "" if user.lower() in LOCAL_ACCOUNTS else computer.partition(".")[2]
        attributes = {"auth": "ntlm", "logon_type": "validation"}
    else:
        service = text(data.get("ServiceName")) or text_at(record, "service.name")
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
    if not (stamp or shipped):
        stamp = envelope_of(record).time  # Splunk's export, Vector and Graylog put their own beside the event's fields
    time = own = context.time(stamp or shipped)
    if shipped and stamp is not shipped and type(stamp) is str and not (context.names.zone or is_zoned(stamp)):
        time = context.time(shipped)  # NXLog writes local time, and does not say where
    # Record numbers start again when a log is cleared, so the time is part of the id.
    computer = event.computer.lower()
    return time, f"{computer}:{event.number}:{int(own or 0)}" if computer and event.number else ""


def _is_xml(line: str, context: Context) -> bool:
    return line.startswith("<Event") and "<EventID" in line


def _read_xml(line: str, context: Context) -> Reading:
    found = _XML_VALUE.finditer(line)
    return read_event(
        {each[1] or each[3] or each[5]: html.unescape(each[each.lastindex or 0]) for each in found}, context
    )


FORMAT = Format(is_event, read_event, _is_xml, _read_xml)
