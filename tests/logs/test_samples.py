"""Public samples, each logon checked against its raw record by a second, plain reading of the vendor's fields."""

import gzip
import json
import re
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path

import pytest

from oddlink.errors import InputError
from oddlink.events.logs.files import read_logs

LOGS = Path(__file__).parents[3] / "shared" / "data" / "logs"
pytestmark = pytest.mark.skipif(not LOGS.is_dir(), reason="the public sample logs are not here")


def logons(path, format=None, now=None):
    try:
        logs = read_logs([path], format=format, timeless=True, now=now)
    except InputError:
        return []
    assert not logs.passed_over("rejected")
    return logs.frame.select("time", "user", "source", "destination", "outcome").rows()


def records(path):
    return (
        [json.loads(line) for line in path.read_text().splitlines()]
        if path.suffix == ".jsonl"
        else [json.loads(path.read_text())]
    )


def seconds(stamp):
    moment = datetime.fromisoformat(stamp)
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def host(*names):
    for name in names:
        name = (name or "-").lower().removeprefix("::ffff:")
        if name not in ("-", "::1", "127.0.0.1", "localhost", "krbtgt"):
            return name if name[0].isdigit() or ":" in name else name.split(".")[0].rstrip("$")
    return None


def bare(rows):
    """Without the accounts' domains."""
    return [(time, user and user.split("@")[0], *rest) for time, user, *rest in rows]


def outcome(failed):
    return "failure" if failed else "success"


@pytest.mark.parametrize("path", sorted(LOGS.glob("win*/*")), ids=lambda path: path.name)
def test_windows(path):
    expected = []
    for record in records(path):
        winlog = record.get("winlog", {})
        data, computer = winlog.get("event_data", record), winlog.get("computer_name", record.get("Hostname"))
        code, address = (
            int(winlog.get("event_id", record.get("EventID"))),
            data.get("IpAddress", record.get("source", {}).get("ip")),
        )
        ends = {
            4624: (host(address, data.get("WorkstationName")), host(computer)),
            4625: (host(address, data.get("WorkstationName")), host(computer)),
            4648: (host(computer), host(data.get("TargetServerName"))),
            4768: (host(address), None),
            4769: (host(address), host(data.get("ServiceName"))),
            4771: (host(address), None),
            4776: (host(data.get("Workstation")), None),
        }.get(code, (None, None))
        user, stamp = (
            data.get("TargetUserName", "").lower().split("@")[0] or None,
            record.get("@timestamp", record.get("EventTime")),
        )
        if [user, *ends].count(None) < 2:
            expected.append(
                (stamp and seconds(stamp), user, *ends, outcome(code == 4625 or data.get("Status", "0x0") != "0x0"))
            )
    assert bare(logons(path)) == bare(logons(path, "windows")) == expected


def test_one_account_is_one_node_in_every_kind_of_windows_event():
    users = {row[1] for row in logons(LOGS / "windows_otrf")}
    assert {user for user in users if "pgustavo" in user} == {"pgustavo@theshire"}
    assert {"system@workstation5", "system@workstation6"} < users


def test_sshd():
    expected = []
    for line in (LOGS / "sshd" / "auth.log").read_text().splitlines():
        if found := re.search(
            r"(?:repeated (\d+) times: \[ )?(Accepted|Failed) \w+ for (?:invalid user )?(.*) from (\S+)", line
        ):
            time = datetime.strptime(f"2017 {line[:15]}", "%Y %b %d %H:%M:%S").replace(tzinfo=UTC).timestamp()
            logon = time, found[3].strip() or None, host(found[4]), line.split()[3], outcome(found[2] == "Failed")
            expected += [logon] * int(found[1] or 1) if logon[1:3] != (None, None) else []
    assert logons(LOGS / "sshd" / "auth.log", now=seconds("2017-05-01")) == expected
    assert Counter(row[-1] for row in expected)["success"] == 226


def test_lanl():
    rows = [line.lower().split(",") for line in (LOGS / "lanl" / "auth.txt").read_text().splitlines()]
    assert logons(LOGS / "lanl" / "auth.txt") == [
        (int(row[0]), row[2].removesuffix("@?"), row[3], row[4], outcome(row[8] == "fail"))
        for row in rows
        if row[7] != "logoff"
    ]


@pytest.mark.parametrize("log", ["ntlm", "kerberos", "ssh"])
def test_zeek(log):
    rows = map(json.loads, gzip.decompress((LOGS / "zeek" / f"{log}.json.gz").read_bytes()).splitlines())
    expected = [
        (
            seconds(row["ts"]),
            row.get("username", "").lower().split("\\")[-1].split("@")[0] or None,
            row["id.orig_h"],
            row["id.resp_h"],
            outcome(row.get("success", row.get("auth_success")) is False),
        )
        for row in rows
        if row.get("auth_attempts") != 0
    ]
    assert logons(LOGS / "zeek" / f"{log}.log.gz") == logons(LOGS / "zeek" / f"{log}.json.gz")
    assert bare(logons(LOGS / "zeek" / f"{log}.json.gz")) == expected


@pytest.mark.parametrize("path", sorted(LOGS.glob("cloudtrail/*")), ids=lambda path: path.name)
def test_cloudtrail(path):
    for record, (time, user, source, destination, result) in zip(records(path), bare(logons(path)), strict=True):
        identity = record["userIdentity"]
        assert user == identity.get("invokedBy", re.split("[:/]", identity.get("arn", ""))[-1].split("@")[0])
        assert (time, source) == (seconds(record["eventTime"]), record["sourceIPAddress"])
        role = (record["requestParameters"] or {}).get("roleArn", record.get("errorMessage", record["eventSource"]))
        assert destination.split("/")[-1] == role.split("/")[-1].lower()
        assert result == outcome("errorCode" in record)


@pytest.mark.parametrize("path", sorted(LOGS.glob("entra/*")), ids=lambda path: path.name)
def test_entra(path):
    row = records(path)[0]["properties"]
    user = row.get("userPrincipalName", row.get("servicePrincipalName")).lower().split("@")[0]
    resource = row.get("resourceDisplayName", row.get("appDisplayName")).lower()
    failed = row["status"]["errorCode"] not in (0, 50158)  # the second is a prompt for an outside challenge
    expected = seconds(row["createdDateTime"]), user, row["ipAddress"], resource, outcome(failed)
    assert bare(logons(path)) == [expected]


@pytest.mark.parametrize("path", sorted(LOGS.glob("okta/*")), ids=lambda path: path.name)
def test_okta(path):
    [record] = records(path)
    by_type = {each["type"]: each["alternateId"].lower() for each in (*record["target"], record["actor"])}
    ends = by_type["User"].split("@")[0], record["client"]["ipAddress"], by_type.get("AppInstance")
    assert bare(logons(path)) == [(seconds(record["published"]), *ends, record["outcome"]["result"].lower())]


@pytest.mark.parametrize("path", sorted(LOGS.glob("ocsf/*")), ids=lambda path: path.name)
def test_ocsf(path):
    [record] = records(path)
    source, target = record.get("src_endpoint", {}), record.get("dst_endpoint", {})
    service = target["svc_name"].split("/")[2] if "svc_name" in target else record["metadata"]["product"]["vendor_name"]
    user = record["user"].get("name", record["actor"]["user"]["name"]).lower()
    ends = user, host(source.get("ip"), source.get("name")), host(target.get("hostname")) or service.lower()
    assert bare(logons(path)) == [(record["time"] / 1000, *ends, outcome(record.get("status_id") == 2))]
