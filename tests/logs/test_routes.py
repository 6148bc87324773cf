import gzip
import json

import polars as pl
import pytest
from google.protobuf.json_format import ParseDict
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest, ExportLogsServiceResponse

from oddlink.errors import InputError
from oddlink.events.files import read_history
from oddlink.events.options import FileOptions
from oddlink_service.api import log_intake
from oddlink_service.api.errors import TooLargeError
from oddlink_service.api.repeats import RETRY_SECONDS, Repeats
from tests.command import oddlink
from tests.logs import written
from tests.logs.conftest import HISTORY
from tests.logs.reading import read
from tests.service import Service

LIVE = written.made(300, seed=1, first=HISTORY)
PROTOBUF = {"Content-Type": "application/x-protobuf"}


def post(service, graph, records, headers=None, **query):
    body = records if isinstance(records, bytes) else written.lines(records)
    reply = service.http.post(f"/v1/graphs/{graph}/events", content=body, params=query, headers=headers)
    assert reply.status_code == 200, reply.text
    return reply.json()


def counts(reply):
    return reply["accepted"], reply["duplicates"], reply["ignored"], reply["rejected"]


def scores(reply):
    return [result["score"] for result in reply["results"]]


def protobuf(bodies):
    return ParseDict(written.otlp_json(bodies), ExportLogsServiceRequest()).SerializeToString()


@pytest.fixture(scope="module")
def offline(log_bundle, tmp_path_factory):
    """The live logons' scores from their raw file, from what `convert` makes of it, and from normalised events."""
    folder = tmp_path_factory.mktemp("offline")
    (folder / "raw.json").write_text(written.lines(map(written.winlogbeat, LIVE)))
    (folder / "own.jsonl").write_text(written.lines(map(written.normalised, LIVE)))
    oddlink("convert", folder / "raw.json", "--out", folder / "converted.jsonl")
    found = []
    for name in ("raw.json", "converted.jsonl", "own.jsonl"):
        oddlink("score", folder / name, "--model", log_bundle, "--out", folder / "scores.parquet")
        found.append(pl.read_parquet(folder / "scores.parquet")["score"].to_list())
    assert found[0] == found[1] == found[2]
    assert len(set(found[0])) > 50
    return found[0]


@pytest.mark.parametrize(
    ("graph", "write", "size"),
    [
        ("windows", written.nxlog, 300),
        ("ecs", written.ecs, 77),
        ("ocsf", written.ocsf, 13),
        ("normalised", written.normalised, 150),
    ],
)
def test_the_same_logons_score_the_same_to_the_bit_in_every_format_posted_or_read(
    log_service, offline, graph, write, size
):
    batches = (LIVE[start : start + size] for start in range(0, len(LIVE), size))
    replies = [post(log_service, graph, map(write, batch), results=True) for batch in batches]
    assert [score for reply in replies for score in scores(reply)] == offline
    assert log_service.http.get(f"/v1/graphs/{graph}/nodes/host:ws0").status_code == 200
    assert log_service.http.get(f"/v1/graphs/{graph}/nodes/host:10.1.0.1").status_code == 404


@pytest.mark.parametrize("way", ["hec", "otlp", "otlp-json"])
def test_hec_and_otlp_leave_a_graph_as_the_events_route_does(log_service, offline, way):
    events, base = [written.winlogbeat(logon) for logon in LIVE[:250]], f"/v1/graphs/{way}"
    if way == "hec":
        body = "".join(json.dumps({"event": event, "sourcetype": "_json"}) for event in events)
        reply = log_service.http.post(f"{base}/services/collector/event", content=body).json()
        assert (reply["text"], reply["code"], reply["accepted"]) == ("Success", 0, 250)
    elif way == "otlp":
        headers = PROTOBUF | {"Content-Encoding": "gzip"}
        reply = log_service.http.post(f"{base}/v1/logs", content=gzip.compress(protobuf(events)), headers=headers)
        assert (reply.status_code, reply.headers["content-type"], reply.content) == (200, "application/x-protobuf", b"")
    else:
        assert log_service.http.post(f"{base}/v1/logs", json=written.otlp_json(events)).json() == {}
    assert scores(post(log_service, way, map(written.nxlog, LIVE[250:]), results=True)) == offline[250:]


@pytest.mark.parametrize("write", [written.nxlog, written.sshd], ids=["with-ids", "without"])
def test_batches_sent_twice_and_out_of_order_lose_nothing_and_count_nothing_twice(log_service, write):
    graph, batches = f"twice-{write.__name__}", [LIVE[start : start + 50] for start in (100, 0, 50)]
    replies = [post(log_service, graph, map(write, batch)) for batch in batches * 2]
    assert list(map(counts, replies)) == [(50, 0, 0, 0)] * 3 + [(0, 50, 0, 0)] * 3
    assert log_service.http.get(f"/v1/graphs/{graph}").json()["edges"] == 150


def test_identical_lines_are_a_brute_force_unless_a_key_says_that_they_are_a_retry(log_service):
    line = written.sshd(LIVE[0]._replace(t=int(LIVE[0].t), failed=True))
    assert [post(log_service, "brute", [line])["accepted"] for _ in range(2)] == [1, 1]
    assert [post(log_service, "brute", [line] * 5)["accepted"] for _ in range(2)] == [5, 0]
    keyed = [
        post(log_service, "brute", [line] * size, {"Idempotency-Key": key})
        for size, key in ((1, "a"), (1, "a"), (5, "b"))
    ]
    assert [reply["accepted"] for reply in keyed] == [1, 0, 5]


def test_a_steady_brute_force_with_no_times_is_not_one_long_retry(log_service):
    failures = [{"user": "root", "source": "10.0.0.9", "outcome": "failure"}] * 2
    assert [post(log_service, "steady", failures)["accepted"] for _ in range(6)] == [2, 0, 2, 0, 2, 0]


@pytest.mark.parametrize(("clock", "verdict"), [("07.123456", "Failed"), ("07", "Accepted")])
def test_a_line_that_is_plainly_unique_counts_once_however_it_is_regrouped(log_service, clock, verdict):
    line = f"2026-03-02T02:14:{clock}Z db1 sshd[9]: {verdict} password for root from 10.0.0.9 port {{}} ssh2"
    requests = [[1], [1], [1, 2], [1, 2, 3], [4, 4], [3, 4, 4]]
    accepted = [post(log_service, "regrouped", map(line.format, ports))["accepted"] for ports in requests]
    assert accepted == [1, 0, 1, 1, 2, 0]


def test_copies_of_a_line_in_one_request_all_count_though_others_come_between(log_service):
    line = "2026-03-02T02:14:07.{}Z db1 sshd[9]: Failed password for root from 10.0.0.9 port 1 ssh2"
    assert post(log_service, "interleaved", map(line.format, [1, 2, 1, 2, 1]))["accepted"] == 5


def test_a_repeat_of_a_line_with_a_fingerprint_is_not_its_duplicate(log_service):
    first = "2026-03-02T02:14:07.5Z db1 sshd[9]: Failed password for root from 10.0.0.9 port 1 ssh2"
    again = [first, "2026-03-02T02:14:09Z db1 last message repeated 1 time"]
    assert post(log_service, "repeated", again)["accepted"] == 2


def test_a_body_with_no_times_is_a_retry_only_for_a_while():
    repeats, first = Repeats(), 7 * RETRY_SECONDS - 1
    periods = [repeats.of("g", b"body", first + wait).key for wait in (0, 2, RETRY_SECONDS, 2 * RETRY_SECONDS)]
    assert periods[0] == periods[1] == periods[2] != periods[3]


def test_no_record_fails_the_batch_and_each_gets_its_result_in_order(log_service):
    good, bad = written.nxlog(LIVE[0]), written.nxlog(LIVE[1]) | {"EventTime": "soon"}
    reply = post(log_service, "mixed", [{"EventID": 4634}, good, "{broken", good, bad], results=True)
    assert counts(reply) == (1, 1, 1, 2)
    kinds = [next(iter(result)) for result in reply["results"]]
    assert kinds == ["ignored", "score", "error", "duplicate", "error"]
    feed = log_service.http.get("/v1/graphs/mixed/feed").json()
    assert feed["logons"] == {"windows": 2}
    assert [(cause["line"], cause["sample"][:20]) for cause in feed["rejected"]] == [
        (3, "{broken"),
        (5, '{"EventTime":"soon",'),
    ]
    assert log_service.metric("oddlink_log_rejected_total", graph="mixed") == 2


def test_a_useless_feed_makes_no_graph_and_shows_in_the_log_and_the_metrics(log_service):
    for _ in range(3):
        reply = post(log_service, "useless", map(written.okta, LIVE), format="windows")
    assert counts(reply) == (0, 0, 300, 0)
    assert len(json.dumps(reply)) < 4096
    assert log_service.http.get("/v1/graphs/useless").status_code == 404
    assert log_service.metric("oddlink_log_records_since_logon", graph="useless") == 900
    [warning] = [line for line in log_service.log.splitlines() if "no usable logon" in line and '"useless"' in line]
    assert "in the format okta, not windows" in warning


def test_a_dry_run_makes_no_graph(log_service):
    assert len(scores(post(log_service, "dry", map(written.ecs, LIVE[:3]), learn=False, results=True))) == 3
    assert log_service.http.get("/v1/graphs/dry").status_code == 404


def test_a_body_of_32_mb_is_read_and_a_larger_one_or_too_many_records_are_refused(log_service):
    padded = written.lines(written.ocsf(logon) | {"message": "x" * 999_000} for logon in LIVE[:32]).encode()
    assert post(log_service, "large", gzip.compress(padded, 1), {"Content-Encoding": "gzip"})["accepted"] == 32
    for body in (gzip.compress(b" " * 34_000_000, 1), gzip.compress(b"[" + b"{}," * 5_000_000, 1)):
        reply = log_service.http.post("/v1/graphs/large/events", content=body, headers={"Content-Encoding": "gzip"})
        assert reply.status_code == 413


def test_a_gzipped_log_is_read_with_no_header_to_say_so(log_service):
    assert (
        post(log_service, "rotated", gzip.compress(written.lines(map(written.sshd, LIVE)).encode()))["accepted"] == 300
    )


def test_hec_and_otlp_go_to_the_tokens_graph(log_service):
    http, line = log_service.http, written.sshd_message(LIVE[0])
    splunk = {"Authorization": "Splunk for-site-b-only"}
    envelope = {"event": line, "host": "db1", "time": "1767600000.5"}
    assert http.post("/services/collector", json=envelope, headers=splunk).json()["accepted"] == 1
    assert http.post("/services/collector/raw?host=db2", content=line, headers=splunk).json()["accepted"] == 1
    assert http.post("/v1/logs", json=written.otlp_json([written.sshd(LIVE[1])]), headers=splunk).status_code == 200
    assert http.get("/v1/graphs/site-b").json()["edges"] == 3
    assert http.get("/v1/graphs/site-b/nodes/host:db2").status_code == 200
    assert http.post("/v1/graphs/default/v1/logs", json={}, headers=splunk).status_code == 403
    assert http.post("/services/collector/event", json=envelope, headers={"Authorization": ""}).status_code == 401


def test_shippers_health_checks_are_answered(log_service):
    assert log_service.http.head("/v1/graphs/default/events").status_code == 200
    assert log_service.http.get("/services/collector/health/1.0").json()["code"] == 17


def test_otlp_reports_rejected_records_as_a_partial_success_and_refuses_what_is_not_otlp(log_service):
    http, path = log_service.http, "/v1/graphs/partial/v1/logs"
    bodies = [written.ocsf(LIVE[0]), written.ocsf(LIVE[1]) | {"time": "soon"}]
    partial = ExportLogsServiceResponse.FromString(http.post(path, content=protobuf(bodies), headers=PROTOBUF).content)
    assert partial.partial_success.rejected_log_records == 1
    assert "soon" in partial.partial_success.error_message
    misshapen = written.otlp_json(bodies[:1])
    misshapen["resourceLogs"][0]["scopeLogs"][0]["logRecords"] += [7, {"attributes": [{"key": 1}]}]
    assert http.post(path, json=misshapen).json()["partialSuccess"]["rejectedLogRecords"] == "2"
    assert http.post(path, content=b"\xff\xff", headers=PROTOBUF).status_code == 400
    assert http.post(path, json=[1]).status_code == 400


def test_too_many_lines_are_refused_before_any_is_read(monkeypatch):
    monkeypatch.setattr(log_intake, "MAX_RECORDS", 3)
    reader = read(text="")
    with pytest.raises(TooLargeError):
        log_intake.read_as_text(b"junk\n" * 5, reader)
    assert reader.records == 0
    log_intake.read_as_text(json.dumps(written.nxlog(LIVE[0]), indent=1).encode(), reader)
    assert len(reader.logons) == 1


def test_hec_answers_the_probe_of_dockers_log_driver(log_service):
    assert log_service.http.options("/services/collector/event/1.0", headers={"Authorization": ""}).status_code == 200


@pytest.fixture(scope="module")
def two_replicas(tmp_path_factory):
    store = "--data-dir", tmp_path_factory.mktemp("shared")
    with Service(*store) as one, Service(*store) as other:
        yield one, other


@pytest.mark.parametrize("what", ["/nodes/user:leaver", ""])
def test_no_sample_of_the_feed_outlives_an_erasure_or_its_graph_on_any_replica(two_replicas, what):
    def quoting():
        return ["leaver" in service.http.get("/v1/graphs/erased/feed").text for service in two_replicas]

    head = b"Mar  2 02:14:07 db1 sshd[9]: "
    lines = head + b"Accepted password for leaver from 10.0.0.5 port 22 ssh2\n" + head + b"session opened for leaver"
    for service in two_replicas:
        post(service, "erased", lines, {"Idempotency-Key": what + service.url})
    assert quoting() == [True, True]
    assert two_replicas[0].http.delete("/v1/graphs/erased" + what).status_code == 204
    assert quoting() == [False, False]


def test_an_events_attribute_is_found_under_any_spelling_and_an_unknown_one_is_named(log_service):
    event = {"time": LIVE[0].t, "user": "user1@corp", "destination": "srv1", "outcome": "success"}

    def score(**attributes):
        return scores(post(log_service, "default", [event | attributes], learn=False, results=True))

    assert score(LogonType="batch") == score(logon_type="batch") != score()
    assert post(log_service, "default", [event | {"colour": "red"}])["unknown_keys"] == ["colour"]
    assert log_service.http.get("/v1/graphs/default/feed").json()["unknown_keys"] == ["colour"]


def test_a_bundle_keeps_a_lookalike_apart_and_without_one_the_feed_tells_of_the_merger(log_service):
    line = "2026-03-02T02:14:07Z srv1.{} sshd[1]: Accepted password for alice from 10.0.0.5 port 1 ssh2"
    records = [line.format(domain) for domain in ("corp.example", "test.example")]
    for graph, apart in (("default", ["srv1.test.example"]), ("lookalike", [])):
        post(log_service, graph, records)
        [collision] = log_service.http.get(f"/v1/graphs/{graph}/feed").json()["name_collisions"]
        assert (collision["name"], collision["apart"], len(collision["merged"])) == ("srv1", apart, 2 - len(apart))
        assert log_service.http.get(f"/v1/graphs/{graph}/nodes/host:srv1.test.example").is_success == bool(apart)
    log_service.http.delete("/v1/graphs/lookalike/nodes/host:srv1")
    assert log_service.http.get("/v1/graphs/lookalike/feed").json()["name_collisions"] == []


def test_prompts_for_a_second_factor_are_no_failures_and_hide_no_success(log_service):
    def sign_ins(code):
        row = {"createdDateTime": LIVE[0].stamp, "ipAddress": "203.0.113.7", "appDisplayName": "Mail"}
        row["status"] = {"errorCode": code}
        return [row | {"id": f"s{number}", "userPrincipalName": f"u{number}@corp.example"} for number in range(60)]

    assert [read(sign_ins(code)[0]).logons[0].failed for code in (50074, 50126, 0)] == [None, True, False]
    assert [post(log_service, "prompts", sign_ins(code))["accepted"] for code in (50074, 50074, 0)] == [60, 0, 60]
    incidents = log_service.http.get("/v1/graphs/prompts/incidents").json()["incidents"]
    assert not [incident for incident in incidents if "spray" in json.dumps(incident)]


@pytest.mark.parametrize(
    ("column", "words"), [("result", ("failure", "success")), ("Status", ("Denied", "OK")), ("success", (False, True))]
)
def test_an_outcome_under_another_name_is_read_from_a_file_and_from_a_request(log_service, tmp_path, column, words):
    events = [{"time": 5, "user": "ann", "source": "ws1", "destination": "db", column: word} for word in words]
    pl.DataFrame(events).write_csv(tmp_path / "logons.csv")
    assert read_history([tmp_path / "logons.csv"]).frame["outcome"].to_list() == ["failure", "success"]
    assert [logon.failed for logon in read(*events).logons] == [True, False]
    assert counts(post(log_service, f"outcome-{column}", events)) == (2, 0, 0, 0)


def test_a_status_that_is_no_outcome_is_refused_unless_it_is_listed_or_the_rows_are_edges(tmp_path):
    path = tmp_path / "rows.csv"
    path.write_text("time,user,source,destination,status\n5,ann,ws1,db,403\n")
    with pytest.raises(InputError, match="status: '403' is neither success nor failure"):
        read_history([path])
    assert read_history([path], FileOptions(m=["status"])).frame["status"].to_list() == ["403"]
    path.write_text("time,user,destination,status\n5,ann,db,403\n")
    assert read_history([path]).frame.columns == ["u", "v", "t", "status"]
