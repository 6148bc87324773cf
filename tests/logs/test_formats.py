import copy
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from oddlink.errors import InputError
from oddlink.events.batch import MAX_NAME_BYTES, Column, unpack_numbers, unpack_texts
from oddlink.events.logs.catalog import FORMATS
from oddlink.events.logs.columns import logon_batch, logon_frame
from tests.logs import written
from tests.logs.reading import NOW, at, one, parties, read, why

LOGON = written.Made(7, at(2026, 3, 2, 2, 14, 7), "alice", "10.0.0.5", "db1", True)
STAMP = "2026-03-02T02:14:07.123456789Z"


def windows(code, **data):
    return {"EventID": code, "Computer": "DC1.corp.example", "EventRecordID": 9, "TimeCreated": STAMP, **data}


def syslog(message, head="Mar  2 02:14:07 db1 sshd[9]:"):
    return f"{head} {message}"


@pytest.mark.parametrize("write", written.WRITERS)
@pytest.mark.parametrize("failed", [False, True])
def test_each_format_is_known_by_its_own_fields_and_gives_the_logon_that_was_written(write, failed):
    logon = one(write(LOGON._replace(failed=failed)))
    aws = write is written.cloudtrail
    user, destination = ("alice@111100002222", "111100002222:role/db1") if aws else ("alice@corp", "db1")
    assert (logon.time, *parties(logon)) == (LOGON.t, user, "10.0.0.5", destination, failed)


def test_every_format_has_a_writer_and_so_is_held_to_the_tests_here():
    written_by_all = read(*(write(LOGON) for write in written.WRITERS)).tally.logons
    assert set(written_by_all) == FORMATS.keys() - {"mapped"}


@pytest.mark.parametrize(
    ("event", "expected"),
    [
        (
            windows(4624, TargetUserName="Bob", TargetDomainName="CORP", SubjectUserName="DC1$", IpAddress="10.0.0.5"),
            ("bob@corp", "10.0.0.5", "dc1", False),
        ),
        (
            windows(
                "4625", TargetUserName="Administrator", TargetDomainName="DC1", IpAddress="-", WorkstationName="WS1"
            ),
            ("administrator@dc1", "ws1", "dc1", True),
        ),
        (
            windows(
                4648,
                TargetUserName="adm",
                TargetDomainName="CORP",
                TargetServerName="FS1.corp.example",
                IpAddress="10.9.9.9",
            ),
            ("adm@corp", "dc1", "fs1", False),
        ),
        (
            windows(4768, TargetUserName="bob", TargetDomainName="CORP.EXAMPLE", IpAddress="10.0.0.5", Status="0x6"),
            ("bob@corp", "10.0.0.5", "", True),
        ),
        (
            windows(
                4769, TargetUserName="bob@CORP.EXAMPLE", ServiceName="FS1$", IpAddress="::ffff:10.0.0.5", Status="0x0"
            ),
            ("bob@corp", "10.0.0.5", "fs1", False),
        ),
        (
            windows(4769, TargetUserName="bob@CORP.EXAMPLE", ServiceName="krbtgt", IpAddress="10.0.0.5", Status=0),
            ("bob@corp", "10.0.0.5", "", False),
        ),
        (
            windows(4771, TargetUserName="bob", ServiceName="krbtgt/CORP", IpAddress="10.0.0.5", Status="0x18"),
            ("bob@corp", "10.0.0.5", "", True),
        ),
        (
            windows(4776, TargetUserName="Bob", Workstation="\\\\WS1", Status="0xC000006A"),
            ("bob@corp", "ws1", "", True),
        ),
        (windows(4776, TargetUserName="Administrator", Workstation="WS1"), ("administrator@dc1", "ws1", "", None)),
        (windows(4776, StringInserts=["package", "bob", "WS1", "0x0"]), ("bob@corp", "ws1", "", False)),
    ],
)
def test_each_windows_event_names_its_own_parties(event, expected):
    assert parties(one(event)) == expected


DATA = {"TargetUserName": "bob", "TargetDomainName": "CORP", "IpAddress": "10.0.0.5", "LogonType": 10}
SYSTEM = {"EventID": 4624, "Computer": "DC1.corp.example", "EventRecordID": 9}
XML = (
    f"<Event xmlns='x'><System><EventID>4624</EventID><TimeCreated SystemTime='{STAMP}'/><EventRecordID>9"
    "</EventRecordID><Computer>DC1.corp.example</Computer></System><EventData>"
    + "".join(f"<Data Name='{name}'>{value}</Data>" for name, value in DATA.items())
    + "</EventData></Event>"
)
WINLOG = {"event_id": "4624", "computer_name": "DC1.corp.example", "record_id": "9"}
OTEL = {"event_id": {"id": 4624}, "computer": "DC1.corp.example", "record_id": 9, "system_time": STAMP}
INSERTS = [*"-----", "bob", "CORP", "-", 10, *"---------", "10.0.0.5"]


@pytest.mark.parametrize(
    "layout",
    [
        windows(4624, EventData=DATA),
        windows(4624, StringInserts=INSERTS),
        {"Event": {"System": SYSTEM | {"TimeCreated": {"#attributes": {"SystemTime": STAMP}}}, "EventData": DATA}},
        OTEL | {"event_data": DATA},
        OTEL | {"event_data": {"data": [{name: value} for name, value in DATA.items()]}},
        {"@timestamp": STAMP, "winlog": WINLOG | {"event_data": DATA}},
        {"@timestamp": STAMP}
        | {f"winlog.{name}": value for name, value in WINLOG.items()}
        | {f"winlog.event_data.{name}": value for name, value in DATA.items()},
        {"@timestamp": STAMP, "user": {"name": "bob", "domain": "CORP"}, "source": {"ip": "10.0.0.5"}}
        | {"winlog": WINLOG | {"event_data": {"LogonType": "10"}}},
        XML,
        {"event": XML, "sourcetype": "XmlWinEventLog"},
    ],
)
def test_every_layout_of_one_windows_event_gives_one_logon_with_one_id(layout):
    assert one(layout) == one(windows(4624, **DATA))
    assert one(layout).time == at(2026, 3, 2, 2, 14, 7, 123456)


def test_a_windows_id_differs_once_the_log_is_cleared_and_not_when_the_event_is_shipped_again():
    event = {**SYSTEM, **DATA, "EventTime": "2026-03-02 03:14:07"}
    first, again = (one(event | {"@timestamp": f"2026-03-02T02:14:{second}Z"}) for second in ("08", "50"))
    assert first.id == again.id != one(event | {"EventTime": "2026-04-01 00:00:00"}).id
    assert first.time == at(2026, 3, 2, 2, 14, 8)
    assert one(event, naming={"timezone": "Europe/Paris"}).time == at(2026, 3, 2, 2, 14, 7)


def test_machine_accounts_and_changes_of_credential_are_tagged():
    assert one(windows(4624, **DATA | {"TargetUserName": "WS1$"})).attributes["account"] == "machine"
    explicit = windows(4648, **DATA, TargetServerName="fs1", SubjectDomainName="CORP")
    tags = [one(explicit | {"SubjectUserName": name}).attributes["credential"] for name in ("eve", "BOB")]
    assert tags == ["switched", ""]
    netonly = windows(4624, **DATA | {"LogonType": 9}, TargetOutboundUserName="adm", TargetOutboundDomainName="CORP")
    assert one(netonly).attributes["credential"] == "switched"


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        (windows(4634, **DATA), "4634"),
        (windows(4768, TargetUserName="DC1$", IpAddress="::1"), "fewer than two"),
        (written.ocsf(LOGON) | {"activity_id": 2}, "logoff"),
        (written.ocsf(LOGON) | {"class_uid": 4001}, "4001"),
        (written.ecs(LOGON) | {"event": {"category": "authentication", "type": "end"}}, "logoff"),
        (written.ecs(LOGON) | {"event": {"category": ["network"], "outcome": "success"}}, "network"),
        (written.okta(LOGON) | {"eventType": "user.session.end"}, "user.session.end"),
        (written.okta(LOGON) | {"outcome": {"result": "CHALLENGE"}}, "not decided"),
        (written.entra(LOGON) | {"category": "AuditLogs", "properties": {}}, "AuditLogs"),
        (written.cloudtrail(LOGON) | {"eventName": "ListBuckets"}, "no sign-in"),
        (written.zeek(LOGON) | {"error_msg": "KDC_ERR_PREAUTH_REQUIRED"}, "asking for the password"),
        ({"ts": 1, "id.orig_h": "10.0.0.1", "id.resp_h": "10.0.0.2", "auth_attempts": 0}, "saw no logon"),
        ({"ts": 1, "id.orig_h": "10.0.0.1", "id.resp_h": "10.0.0.2", "proto": "tcp"}, "none of ntlm"),
        ("1,U1@DOM1,U1@DOM1,C1,C1,?,Network,LogOff,Success", "logoff"),
        (syslog("Invalid user x from 10.0.0.5 port 1"), "neither Accepted nor Failed"),
        (syslog("Accepted password for x from 10.0.0.5 port 1 ssh2", "Mar  2 02:14:07 db1 sudo:"), "not sshd's"),
        ({"u": "a", "v": "b"}, "an edge"),
    ],
)
def test_a_record_that_is_no_logon_is_ignored_with_its_cause(record, cause):
    assert cause in why(record, "ignored")


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        (windows(4624, **DATA) | {"TimeCreated": "yesterday"}, "time: 'yesterday'"),
        (windows(4624, **DATA) | {"TimeCreated": "2099-01-01T00:00:00Z"}, "ahead of the clock"),
        (windows(4624, **DATA) | {"TimeCreated": None}, "time: the record has none"),
        (syslog("Accepted password for alice fro"), "cut short"),
        (written.normalised(LOGON) | {"outcome": "maybe"}, "outcome:"),
        (written.normalised(LOGON) | {"user": "x" * 300}, "user:"),
        (written.normalised(LOGON) | {"source": {"ip": "10.0.0.5"}}, "source:"),
        (written.normalised(LOGON) | {"source": "-", "destination": None}, "at least two"),
        ({"time": 1, "user": "a", "outcome": "success", "id": 1, "auth": "x"}, "at least two"),
        ({"time": 1, "user": "a", "destination": "b"}, "outcome:"),
        ("1521911721.6\tCab\t10.0.0.1", "#fields"),
        ("lorem ipsum", "neither JSON nor"),
    ],
)
def test_a_bad_record_is_rejected_with_its_cause(record, cause):
    assert cause in why(record, "rejected")


@pytest.mark.parametrize("write", written.WRITERS)
@pytest.mark.parametrize("envelope", [{}, {"time": 5, "host": "relay", "source": "a", "sourcetype": "b", "fields": {}}])
def test_every_format_reads_the_same_inside_a_hec_envelope_and_as_a_shippers_message(write, envelope):
    record = write(LOGON)
    assert one({"event": record} | envelope) == one({"message": written.as_line(record)} | envelope) == one(record)


def test_a_named_format_reads_only_its_own_and_says_what_the_rest_look_like():
    assert why(written.okta(LOGON), "ignored", format="windows") == "an object in the format okta, not windows"
    assert one(written.winlogbeat(LOGON), format="ecs") == one(written.winlogbeat(LOGON), format="windows")
    with pytest.raises(InputError, match="choose from cloudtrail"):
        read(format="cef")


ACCEPTED = "Accepted publickey for Alice from 10.0.0.5 port 1 ssh2: ED25519 SHA256:abc"


@pytest.mark.parametrize(
    "record",
    [
        syslog(ACCEPTED),
        syslog(ACCEPTED, "<38>Mar 02 02:14:07 DB1.corp.example sshd-session[9]:"),
        syslog(ACCEPTED, "Mar  2 2026 02:14:07.000 db1 auth.info sshd[9]:"),
        syslog(ACCEPTED, "2026-03-02T03:14:07.000000+01:00 db1 sshd-auth[9]:"),
        syslog(ACCEPTED, "2026-03-02T02:14:07+0000 db1 /usr/sbin/sshd:"),
        syslog(ACCEPTED, '<38>1 2026-03-02T02:14:07Z db1 sshd 9 - [meta a="\\"]"][b c="d"]'),
        {"MESSAGE": ACCEPTED, "_COMM": "sshd", "_HOSTNAME": "db1", "__REALTIME_TIMESTAMP": "1772417647000000"},
        {"MESSAGE": list(ACCEPTED.encode()), "PROGRAM": "sshd", "HOST": "db1", "ISODATE": "2026-03-02T02:14:07Z"},
        {"message": ACCEPTED, "appname": "sshd", "host": "relay", "hostname": "db1", "timestamp": LOGON.stamp},
        {"date": NOW, "log": syslog(ACCEPTED) + "\n"},
        {"@timestamp": "2026-05-05T00:00:00Z", "event": {"dataset": "system.auth"}, "message": syslog(ACCEPTED)},
        {"time": LOGON.t, "host": "db1", "source": "/var/log/secure", "event": ACCEPTED},
    ],
)
def test_sshd_reads_alike_in_every_stamp_and_envelope(record):
    logon = one(record)
    assert (logon.time, *parties(logon)) == (LOGON.t, "Alice", "10.0.0.5", "db1", False)


@pytest.mark.parametrize(
    ("message", "user"),
    [
        (
            "Failed password for invalid user a from 10.0.0.1 port 2 ssh2 from 6.6.6.6 port 9 ssh2",
            "a from 10.0.0.1 port 2 ssh2",
        ),
        (
            "Failed password for invalid user a from 10.0.0.1 port 2 ssh2: x from 6.6.6.6 port 9 ssh2",
            "a from 10.0.0.1 port 2 ssh2: x",
        ),
        ("Failed publickey for root from 6.6.6.6 port 9 ssh2: RSA-CERT ID x from 10.0.0.1 port 2 ssh2", "root"),
        ("Failed none for invalid user  from 6.6.6.6 port 9 ssh2", ""),
        ("Failed keyboard-interactive/pam for invalid user " + "é" * 200 + " from 6.6.6.6 port 9 ssh2", "é" * 125),
    ],
)
def test_a_name_that_the_client_chose_cannot_forge_the_source_or_hide_the_attempt(message, user):
    assert parties(one(syslog(message))) == (user, "6.6.6.6", "db1", True)


def test_a_line_end_inside_a_message_cannot_forge_a_second_record():
    forged = {"MESSAGE": "Invalid user x\n" + syslog(ACCEPTED), "_COMM": "sshd", "_HOSTNAME": "db1"}
    assert why(forged, "ignored")


def test_a_repeated_message_counts_each_time():
    failed = "Failed password for root from 6.6.6.6 port 9 ssh2"
    repeats = syslog(f"message repeated 4 times: [ {failed}]"), "Mar  2 02:14:09 db1 last message repeated 2 times"
    logons = read(syslog(failed), *repeats).logons
    assert [logon.time - LOGON.t for logon in logons] == [0, 0, 0, 0, 0, 2, 2]


@pytest.mark.parametrize(
    ("stamp", "now", "expected"),
    [
        ("Dec 31 23:59:00", at(2027, 1, 1), at(2026, 12, 31, 23, 59)),
        ("Jan  1 00:30:00", at(2026, 12, 31, 23), at(2027, 1, 1, 0, 30)),
        ("Feb 29 12:00:00", at(2027, 1, 1), at(2024, 2, 29, 12)),
    ],
)
def test_a_classic_stamp_takes_the_latest_year_that_is_not_in_the_future(stamp, now, expected):
    assert one(syslog(ACCEPTED, f"{stamp} db1 sshd[9]:"), now=now).time == expected


def test_the_rules_zone_applies_only_to_stamps_that_name_none():
    paris = {"timezone": "Europe/Paris"}
    assert one(syslog(ACCEPTED), naming=paris).time == LOGON.t - 3600
    assert one(written.sshd(LOGON), naming=paris).time == LOGON.t


def test_rows_of_one_entra_sign_in_merge_but_a_failure_does_not_swallow_the_success():
    failure, success = (written.entra(LOGON._replace(failed=failed))["properties"] for failed in (True, False))
    analytics = {"Id": "a7", "UserPrincipalName": "alice@corp.example", "IPAddress": "10.0.0.5", "ResultType": "0"}
    logons = read({"value": [failure, success]}, analytics | {"TimeGenerated": LOGON.stamp}).logons
    assert [logon.failed for logon in logons] == [True, False, False]
    assert logons[0].id != logons[1].id == logons[2].id


def test_cloudtrail_names_a_session_for_its_role_or_its_person_and_never_for_a_placeholder():
    def user(**identity):
        event = written.cloudtrail(LOGON._replace(failed=False)) | {"userIdentity": identity}
        return one({"Records": [event]}).user

    assert user(arn="arn:aws:sts::1:assumed-role/deploy/session-1688") == "deploy@1"
    assert user(arn="arn:aws:sts::1:assumed-role/sso/Alice@corp.example") == "alice@corp"
    assert user(userName="HIDDEN_DUE_TO_SECURITY_REASONS", accountId="1") == ""
    login = {"eventName": "ConsoleLogin", "responseElements": {"ConsoleLogin": "Failure"}}
    assert one(written.cloudtrail(LOGON._replace(failed=False)) | login).failed


def test_zeek_tsv_follows_its_header_and_an_outcome_that_is_missing_is_marked():
    header = "#separator \\x09", "#path\tntlm", "#fields\tts\tuid\tid.orig_h\tid.resp_h\tusername\tdomainname\tsuccess"
    rows = "5.25\tCa\t10.0.0.5\t10.0.0.6\tJos\\xc3\\xa9\tCORP\tF", "6.5\tCa\t10.0.0.5\t10.0.0.6\t-\t(empty)\t-"
    first, second = read(*header, *rows).logons
    assert parties(first) == ("josé@corp", "10.0.0.5", "10.0.0.6", True)
    assert (second.user, second.failed, second.attributes["outcome_stated"]) == ("", None, "no")
    assert first.id != second.id


def test_a_normalised_event_keeps_its_names_and_its_labels_are_never_attributes():
    event = {"ts": 5, "user": "Alice", "src": "WS1.corp", "destination": 7, "outcome": "Success", "bytes": 3}
    logon = one(event | {"label": 1, "label_name": "scan", "attributes": {"mfa": True, "label_origin": "x"}})
    assert (logon.time, *parties(logon)) == (5, "Alice", "WS1.corp", "7", False)
    assert logon.attributes == {"bytes": 3.0, "mfa": "true"}


def test_a_batch_holds_the_bundles_columns_in_the_bundles_kinds():
    columns = [Column("port", "categorical"), Column("bytes", "numeric"), Column("auth", "numeric")]
    event = {"user": "a", "destination": "b", "outcome": "failure", "port": 22, "bytes": "1.5", "other": "x"}
    batch = logon_batch(read(event, written.sshd(LOGON), columns=columns, timeless=True).logons, columns, NOW)
    assert {name: unpack_texts(texts) for name, texts in batch.categorical.items()} == {"port": ["22", ""]}
    assert list(batch.numeric) == ["bytes"]
    assert unpack_numbers(batch.numeric["bytes"])[0] == 1.5
    assert list(unpack_numbers(batch.t)) == [NOW, LOGON.t]


ODD = [None, "", "-", "\0", "x" * 2000, "a@b\\c/d:e", -1, 10**40, 1e300, True, [], [[]], [{}], [None], {}, {"id": {}}]


def _paths(record, above=()):
    for key, value in record.items() if isinstance(record, dict) else enumerate(record):
        yield (*above, key)
        if isinstance(value, dict | list):
            yield from _paths(value, (*above, key))


def _survives(text):
    logons = read(text=text, timeless=True).logons
    batch = logon_batch(logons, None, NOW)
    for column in (batch.user, batch.source, batch.destination, batch.ids or b"\0" * len(logons)):
        assert len(unpack_texts(column)) == len(logons)
        assert all(len(name.encode()) <= MAX_NAME_BYTES for name in unpack_texts(column))
    return logons


@pytest.mark.parametrize("write", [write for write in written.WRITERS if isinstance(write(LOGON), dict)])
def test_no_value_in_any_field_raises_or_breaks_a_batchs_limits(write):
    records = []
    for *above, key in _paths(write(LOGON)):
        for odd in ODD:
            inner = record = copy.deepcopy(write(LOGON))
            for step in above:
                inner = inner[step]
            inner[key] = odd
            records.append(json.dumps(record))
    logons = _survives("\n".join(records))
    assert 0 < logon_frame(logons).height < len(records)


@settings(derandomize=True, max_examples=400, deadline=None)
@given(
    st.sampled_from([*(written.as_line(write(LOGON)) for write in written.WRITERS[2:]), XML, syslog(ACCEPTED)]),
    st.data(),
)
def test_no_damage_to_a_line_raises_or_breaks_a_batchs_limits(line, data):
    start = data.draw(st.integers(0, len(line)))
    _survives(
        line[:start]
        + data.draw(st.text('{}[]",:\\\n\0 09é٣', max_size=4))
        + line[start + data.draw(st.integers(0, 9)) :]
    )
