import gzip
import json
import tomllib

import pytest

from oddlink.errors import InputError
from oddlink.events.files import read_history
from oddlink.events.logs import files
from oddlink.events.logs.files import is_raw_log, read_logs
from tests.command import oddlink
from tests.logs import written

LOGONS = written.made(40)


def saved(folder, name, text):
    path = folder / name
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(gzip.compress(text.encode()) if name.endswith(".gz") else text.encode())
    return path


def test_convert_reads_a_folder_and_says_why_each_other_record_was_passed_over(tmp_path):
    other = "Jan  5 08:00:00 srv1 CRON[1]: a job"
    saved(tmp_path, "logs/auth.log.2.gz", written.lines([other, written.sshd(LOGONS[0]), other]))
    saved(tmp_path, "logs/dc.json", written.lines([written.nxlog(LOGONS[1]), '{"EventID": 46']))
    saved(tmp_path, "logs/empty.log", "")
    saved(tmp_path, "logs/.hidden", written.sshd(LOGONS[2]))
    result = oddlink("convert", tmp_path / "logs", "--out", tmp_path / "events.jsonl")
    events = [json.loads(line) for line in (tmp_path / "events.jsonl").read_text().splitlines()]
    fields = ("time", "user", "source", "destination", "outcome")
    assert [[event[field] for field in fields] for event in events] == [
        [written.normalised(logon)[field] for field in fields] for logon in LOGONS[:2]
    ]
    assert f"2: a syslog line that is not sshd's ({tmp_path}/logs/auth.log.2.gz, line 1)" in result.stderr
    assert f"1: not valid JSON: input data was truncated ({tmp_path}/logs/dc.json, line 2)" in result.stderr
    assert "empty.log: the file holds no records" in result.stderr


@pytest.mark.parametrize("write", written.WRITERS)
@pytest.mark.parametrize("suffix", ["jsonl", "csv"])
def test_what_convert_writes_is_read_as_the_raw_log_is(tmp_path, write, suffix):
    odd = [LOGONS[0]._replace(number=50 + n, user=user) for n, user in enumerate(("WS1$", "=cmd", "007", "-"))]
    log = saved(tmp_path, "raw.log", written.lines(map(write, LOGONS + odd)))
    oddlink("convert", log, "--out", tmp_path / f"events.{suffix}")
    raw, converted = (read_history([path]).frame for path in (log, tmp_path / f"events.{suffix}"))
    assert raw.height == len(LOGONS) + len(odd)
    assert converted.select(raw.columns).equals(raw)
    assert [name for name in converted.columns if name in raw.columns or converted[name].count()] == raw.columns


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        (b"", [], "holds no records"),
        (b'{"EventID": 4634}\n', [], "Windows event 4634 is not a logon"),
        (b'{"who": "a", "where": "b"}\n', [], r"keys: who, where.*--mapping"),
        (written.sshd(LOGONS[0]).encode(), ["--format", "okta"], "in the format sshd, not okta"),
        (written.sshd(LOGONS[0]).encode("utf-16"), [], "save UTF-16 as UTF-8"),
        (gzip.compress(written.sshd(LOGONS[0]).encode())[:-9], [], "damaged or cut short"),
    ],
)
def test_a_file_with_no_logon_is_an_error_that_names_the_likely_cause(tmp_path, content, options, cause):
    (tmp_path / "log").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        oddlink("convert", tmp_path / "log", *options, "--out", tmp_path / "events.jsonl")
    assert not (tmp_path / "events.jsonl").exists()


def test_convert_will_not_write_over_a_log(tmp_path):
    log = saved(tmp_path, "dc.jsonl", written.lines(map(written.nxlog, LOGONS)))
    with pytest.raises(InputError, match="one of the files to read"):
        oddlink("convert", tmp_path, "--out", log)


def test_an_old_syslog_takes_its_year_from_the_day_given(tmp_path):
    log = saved(tmp_path, "auth.log", f"Dec 30 10:00:00 db1 sshd[1]: {written.sshd_message(LOGONS[0])}")
    assert json.loads(oddlink("convert", log, "--as-of", "2018-01-04").stdout)["time"] == "2017-12-30T10:00:00Z"


@pytest.mark.parametrize("indent", [None, 1])
def test_a_file_is_cut_into_blocks_only_between_records(tmp_path, monkeypatch, indent):
    text = "".join(json.dumps(written.okta(logon), indent=indent) + "\n" for logon in LOGONS)
    log = saved(tmp_path, "okta.json", text + "{damaged\n")
    whole = read_logs([log])
    monkeypatch.setattr(files, "_BLOCK", 700)
    monkeypatch.setattr(files, "_RECORDS_A_FRAME", 7)
    cut = read_logs([log])
    assert cut.frame.height == len(LOGONS)
    assert cut.frame.equals(whole.frame)
    assert cut.passed_over("rejected")[0][1].line == text.count("\n") + 1


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (json.dumps({"Records": [written.cloudtrail(LOGONS[0]) | {"eventName": "GetObject"}] * 2000}), True),
        ("Jan  5 08:00:00 srv1 CRON[1]: a job\n" * 3, True),
        (written.lines(map(written.normalised, LOGONS)), False),
        ('{"u": "a", "v": "b", "t": 1, "EventID": 4624}\n', False),
        ("u,v,t\na,b,1\n", False),
        ("1,a@x.example,b@x.example\n2,b@x.example,a@x.example\n", False),
        ("2026-01-05T08:00:00Z a b\n", False),
    ],
    ids=range(7),
)
def test_a_raw_log_is_told_from_a_table(tmp_path, text, expected):
    assert is_raw_log(saved(tmp_path, "file", text)) is expected


def test_suggested_names_join_what_the_logs_give_away_and_nothing_ambiguous(tmp_path):
    def logon(user, address="10.0.0.9", domain="CORP"):
        return written.nxlog(LOGONS[0]._replace(user=user, address=address, failed=False)) | {
            "TargetDomainName": domain
        }

    records = [logon("ws1$", "10.0.0.1"), logon("ws2$", "10.0.0.2"), logon("ws3$", "10.0.0.2")]
    records += [logon(f"user{n}", domain=domain) for n in range(6) for domain in ("CORP", "ad.corp.example")]
    records += [logon(user, domain="PARTNER") for user in ("user0", *"abcde")]
    log, names = saved(tmp_path, "dc.json", written.lines(records)), tmp_path / "names.toml"
    assert "10.0.0.1 seems to be ws1" in oddlink("convert", log, "--suggest-names", names).stderr
    assert tomllib.loads(names.read_text()) == {"domains": {"corp": ["ad"]}, "hosts": {"ws1": ["10.0.0.1"]}}
    joined = oddlink("convert", log, "--names", names)
    assert "seems to be" not in joined.stderr
    assert "@ad" not in joined.stdout
