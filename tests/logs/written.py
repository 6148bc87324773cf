"""Made-up logons, written as each vendor lays them out and at the size of real records. The benchmark uses them too."""

import json
import random
from datetime import UTC, datetime
from typing import NamedTuple

START = 1_767_600_000  # Monday 5 January 2026, 08:00 UTC
_PROSE = "This sentence stands for the text that Windows renders into each event.\r\n\t" * 24


class Made(NamedTuple):
    number: int
    t: float
    user: str
    address: str
    host: str
    failed: bool

    @property
    def stamp(self):
        return datetime.fromtimestamp(self.t, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")

    @property
    def outcome(self):
        return "failure" if self.failed else "success"


def made(count, seed=0, first=0, users=60):
    """One about every 10 s. Each user keeps to one address and three servers."""
    chance, logons = random.Random(seed), []
    for number in range(first, first + count):
        user = chance.randrange(users)
        host = f"srv{(user + chance.choice((0, 0, 1, 7))) % max(12, users // 10)}"
        t = (START * 1000 + number * 10_000 + chance.randrange(9000)) / 1000
        logons.append(
            Made(number, t, f"user{user}", f"10.1.{user // 250}.{user % 250 + 1}", host, chance.random() < 0.03)
        )
    return logons


def _event_data(logon):
    padding = "SubjectUserName SubjectDomainName TransmittedServices LmPackageName ProcessName RestrictedAdminMode"
    return dict.fromkeys([*padding.split(), "TargetOutboundUserName", "TargetOutboundDomainName"], "-") | {
        "SubjectUserSid": "S-1-0-0",
        "SubjectLogonId": "0x0",
        "TargetUserSid": f"S-1-5-21-1000000001-2000000002-3000000003-{logon.number % 9000}",
        "TargetUserName": logon.user.upper(),
        "TargetDomainName": "CORP",
        "TargetLogonId": hex(logon.number + 70_000),
        "TargetLinkedLogonId": "0x0",
        "LogonType": "3",
        "LogonProcessName": "Kerberos",
        "AuthenticationPackageName": "Kerberos",
        "WorkstationName": "-",
        "LogonGuid": f"{{{logon.number:08x}-0000-4000-8000-000000000000}}",
        "KeyLength": "0",
        "ProcessId": "0x0",
        "IpAddress": f"::ffff:{logon.address}",
        "IpPort": str(49152 + logon.number % 16000),
        "ImpersonationLevel": "%%1833",
        "VirtualAccount": "%%1843",
        "ElevatedToken": "%%1843",
    }


def nxlog(logon):
    return {
        "EventTime": logon.stamp,
        "Hostname": f"{logon.host.upper()}.corp.example",
        "Keywords": -9214364837600034816,
        "EventType": f"AUDIT_{logon.outcome.upper()}",
        "SeverityValue": 2,
        "Severity": "INFO",
        "EventID": 4625 if logon.failed else 4624,
        "SourceName": "Microsoft-Windows-Security-Auditing",
        "ProviderGuid": "{00000000-0000-4000-8000-000000000001}",
        "Version": 2,
        "Task": 12544,
        "OpcodeValue": 0,
        "RecordNumber": logon.number + 1,
        "ProcessID": 700,
        "ThreadID": 4100,
        "Channel": "Security",
        "Message": _PROSE,
        "Category": "Logon",
        "Opcode": "Info",
        **_event_data(logon),
        "EventReceivedTime": logon.stamp,
        "SourceModuleName": "eventlog",
        "SourceModuleType": "im_msvistalog",
    }


def winlogbeat(logon):
    code, uuid = "4625" if logon.failed else "4624", "00000000-0000-4000-8000-000000000002"
    system = dict.fromkeys(("family", "platform", "type"), "windows") | {"version": "10.0", "build": "20348.1"}
    return {
        "@timestamp": logon.stamp,
        "@version": "1",
        "ecs": {"version": "8.0.0"},
        "agent": {"type": "winlogbeat", "version": "8.15.0", "name": logon.host, "id": uuid, "ephemeral_id": uuid},
        "host": {"name": logon.host, "hostname": logon.host, "id": uuid, "architecture": "x86_64", "os": system}
        | {"ip": ["10.2.0.1", "fe80::1"], "mac": ["00-00-5E-00-53-01"]},
        "event": {"code": code, "kind": "event", "action": "Logon", "outcome": logon.outcome, "created": logon.stamp},
        "log": {"level": "information"},
        "tags": ["beats_input_codec_plain_applied"],
        "message": _PROSE,
        "winlog": {
            "api": "wineventlog",
            "channel": "Security",
            "computer_name": f"{logon.host}.corp.example",
            "event_id": code,
            "record_id": logon.number + 1,
            "keywords": [f"Audit {logon.outcome.title()}"],
            "opcode": "Info",
            "task": "Logon",
            "version": 2,
            "process": {"pid": 700, "thread": {"id": 4100}},
            "provider_name": "Microsoft-Windows-Security-Auditing",
            "provider_guid": f"{{{uuid}}}",
            "activity_id": f"{{{uuid}}}",
            "event_data": _event_data(logon),
        },
    }


def ecs(logon):
    return {
        "@timestamp": logon.stamp,
        "event": {
            "category": ["authentication"],
            "type": ["start"],
            "outcome": logon.outcome,
            "id": f"e{logon.number}",
        },
        "user.name": f"CORP\\{logon.user}",
        "source": {"ip": logon.address},
        "host": {"name": logon.host.upper()},
        "network.protocol": "kerberos",
        "winlog": {"logon": {"type": "Network"}},
    }


def ocsf(logon):
    return {
        "class_uid": 3002,
        "activity_id": 1,
        "time": round(logon.t * 1000),
        "status_id": 2 if logon.failed else 1,
        "auth_protocol_id": 2,
        "logon_type_id": 3,
        "user": {"name": f"{logon.user}@corp.example"},
        "src_endpoint": {"ip": logon.address},
        "dst_endpoint": {"hostname": f"{logon.host}.corp.example"},
        "metadata": {"uid": f"o{logon.number}", "version": "1.3.0"},
    }


def normalised(logon):
    ends = {"user": f"{logon.user}@corp", "source": logon.address, "destination": logon.host}
    attributes = {"auth": "kerberos", "logon_type": "network"}
    return {"time": logon.stamp, **ends, "outcome": logon.outcome, "id": f"n{logon.number}", **attributes}


def okta(logon):
    return {
        "uuid": f"k{logon.number}",
        "published": logon.stamp,
        "eventType": "user.authentication.sso",
        "actor": {"type": "User", "alternateId": f"{logon.user}@corp.example"},
        "client": {"ipAddress": logon.address},
        "outcome": {"result": logon.outcome.upper()},
        "target": [{"type": "AppUser", "alternateId": logon.user}, {"type": "AppInstance", "alternateId": logon.host}],
    }


def entra(logon):
    properties = {
        "id": f"a{logon.number}",
        "createdDateTime": logon.stamp,
        "userPrincipalName": f"{logon.user}@corp.example",
        "ipAddress": logon.address,
        "resourceDisplayName": logon.host,
        "status": {"errorCode": 50126 if logon.failed else 0},
    }
    return {
        "time": logon.stamp,
        "operationName": "Sign-in activity",
        "category": "SignInLogs",
        "properties": properties,
    }


def cloudtrail(logon):
    return {
        "eventID": f"c{logon.number}",
        "eventTime": logon.stamp,
        "eventSource": "sts.amazonaws.com",
        "eventName": "AssumeRole",
        "sourceIPAddress": logon.address,
        "userIdentity": {"type": "IAMUser", "arn": f"arn:aws:iam::111100002222:user/{logon.user}"},
        "requestParameters": {"roleArn": f"arn:aws:iam::111100002222:role/{logon.host}"},
    } | ({"errorCode": "AccessDenied"} if logon.failed else {})


def zeek(logon):
    ends = {"id.orig_h": logon.address, "id.resp_h": "10.2.0.9", "service": f"cifs/{logon.host}.corp.example"}
    request = {"request_type": "TGS", "client": f"{logon.user}/CORP.EXAMPLE", "success": not logon.failed}
    return {"ts": logon.t, "uid": f"C{logon.number}", **ends, **request}


def sshd_message(logon):
    verdict = "Failed" if logon.failed else "Accepted"
    return (
        f"{verdict} password for {logon.user}@corp.example from {logon.address} port {40000 + logon.number % 9999} ssh2"
    )


def sshd(logon):
    return f"{logon.stamp} {logon.host} sshd[{logon.number % 30000}]: {sshd_message(logon)}"


def lanl(logon):
    account, outcome = f"{logon.user}@CORP", "Fail" if logon.failed else "Success"
    return f"{int(logon.t)},{account},{account},{logon.address},{logon.host},Kerberos,Network,LogOn,{outcome}"


WRITERS = (nxlog, winlogbeat, ecs, ocsf, normalised, okta, entra, cloudtrail, zeek, sshd, lanl)


def as_line(record):
    return record if isinstance(record, str) else json.dumps(record, separators=(",", ":"))


def lines(records):
    return "".join(as_line(record) + "\n" for record in records)


def otlp_json(bodies):
    return {"resourceLogs": [{"scopeLogs": [{"logRecords": [{"body": otlp_value(body)} for body in bodies]}]}]}


def otlp_value(value):
    if isinstance(value, dict):
        return {"kvlistValue": {"values": [{"key": key, "value": otlp_value(each)} for key, each in value.items()]}}
    if isinstance(value, list):
        return {"arrayValue": {"values": [otlp_value(each) for each in value]}}
    kind = {str: "stringValue", bool: "boolValue", int: "intValue", float: "doubleValue"}[type(value)]
    return {kind: str(value) if kind == "intValue" else value}
