"""Logs as viewers, SIEMs and other systems' syslogs save them."""

import pytest

from oddlink.events.logs import files
from tests.logs.reading import at, one, parties, read

STAMP, T = "2026-03-02T02:14:07Z", at(2026, 3, 2, 2, 14, 7)
ACCEPTED = "sshd[9]: Accepted password for alice from 10.0.0.5 port 22 ssh2"


def xml(user, gap=""):
    return gap.join(
        [
            "<Event xmlns='http://schemas.microsoft.com/win/2004/08/events/event'>",
            f"<System><EventID>4624</EventID><TimeCreated SystemTime='{STAMP}'/><Computer>db1</Computer></System>",
            "<EventData><Data Name='Privileges'>one\r\n\t\ttwo</Data>",
            f"<Data Name='TargetUserName'>{user}</Data></EventData>",
            "</Event>",
        ]
    )


@pytest.mark.parametrize("gap", ["", "\n", "\r\n  "])
@pytest.mark.parametrize("between", ["", "\r\n"])
@pytest.mark.parametrize("layout", ["{}", '<?xml version="1.0" encoding="utf-8"?>\r\n<Events>{}</Events>\r\n'])
def test_every_xml_event_is_read_wherever_the_lines_end(tmp_path, monkeypatch, gap, between, layout):
    path = tmp_path / "security.xml"
    path.write_text(layout.format(between.join(xml(user, gap) for user in "abc")))
    monkeypatch.setattr(files, "_BLOCK", 10)
    logs = files.read_logs([path])
    assert logs.frame["user"].to_list() == ["a", "b", "c"]
    assert not logs.passed_over("rejected") + logs.passed_over("ignored")


def test_an_xml_event_that_is_cut_short_costs_only_itself():
    reader = read(text=f"{xml('a')[:120]}\n{STAMP} db1 {ACCEPTED}\n{xml('b')}\n<Eventually\n<?xml\n")
    assert [logon.user for logon in reader.logons] == ["alice", "b"]
    causes = {cause.cause: (cause.count, cause.line) for cause in reader.tally.commonest("rejected")}
    assert causes == {
        "an XML event that is cut short": (1, 1),
        "a line that is neither JSON nor in a known format": (2, 5),
    }


@pytest.mark.parametrize("key", ["_time", "timestamp"])
def test_a_flat_windows_event_takes_the_time_that_its_exporter_put_beside_it(key):
    assert one({"result": {key: STAMP, "EventCode": "4624", "Computer": "db1", "TargetUserName": "a"}}).time == T


@pytest.mark.parametrize(
    "record",
    [
        f"Mar  2 02:14:07 <auth.info> db1 {ACCEPTED}",
        f"Mar  2 02:14:07 db1 auth|security:info {ACCEPTED}",
        {"messageType": "DATA_MESSAGE", "logEvents": [{"id": "1", "message": f"Mar  2 02:14:07 db1 {ACCEPTED}"}]},
    ],
)
def test_sshd_is_read_from_freebsd_aix_and_cloudwatch(record):
    logon = one(record)
    assert (logon.time, *parties(logon)) == (T, "alice", "10.0.0.5", "db1", False)
