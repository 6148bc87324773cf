"""The routes of series, on a real service with a real Redis."""

import json
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pytest

from oddlink.series.history import History
from oddlink.series.train import train
from oddlink_service.client import Client
from tests.series.cases import FAULT, changed, frame_of, in_parts, scorer_for, shifted, untimed
from tests.servers import RedisServer, wait_until
from tests.service import Service


@pytest.fixture(scope="module")
def service(folder, past, tmp_path_factory):
    plain = tmp_path_factory.mktemp("untimed")
    train(untimed(past)).save(plain)
    names = ("agree", "bad", "seen", "refit", "fault", "due", "client", "parts", "counted", "joined")
    quick = tmp_path_factory.mktemp("quick")
    train(in_seconds(past)).save(quick)
    models = [*(f"{name}={folder}" for name in names), f"plain={plain}", f"quick={quick}"]
    options = ["--series-metrics", 3, "--refit-rows", 1500, *(f"--model={model}" for model in models)]
    with RedisServer() as redis, Service("--redis-url", redis.url, *options, token="s" * 32) as service:
        yield service


def in_seconds(rows):
    return History(rows.names, rows.values, rows.t // 300 + 1e9)


def sent(parts):
    return [{name: value for name, value in row.items() if value is not None} for row in frame_of(parts).to_dicts()]


def post(service, name, body, status=200, **options):
    answer = service.http.post(f"/v1/series/{name}/points", content=json.dumps(body), **options)
    assert answer.status_code == status, answer.text
    return answer.json()


def test_served_scores_are_the_offline_ones_in_any_form_and_across_a_kill(service, scorer, later, past):
    rows = frame_of(changed(later, 5, 3, float("nan"))).to_dicts()
    expected = scorer.score(changed(later, 5, 3, float("nan")).batch())
    results = [result for row in rows[:20] for result in post(service, "agree", row)["results"]]
    listed = [{"t": row["t"], "values": list(row.values())[1:]} for row in rows[20:480]]
    results += post(service, "agree", listed)["results"]
    plain = post(service, "plain", later.values[:100].tolist())["results"]
    assert "libtorch" not in Path(f"/proc/{service.process.pid}/maps").read_text()
    service.kill()
    service.start()
    plain += post(service, "plain", later.values[100].tolist())["results"]
    with service.socket("/v1/series/agree/stream") as socket:
        for row in rows[480:]:
            socket.send(json.dumps({"t": row["t"], "values": {name: row[name] for name in later.names[::-1]}}))
        results += [json.loads(socket.recv())["results"][0] for _ in rows[480:]]
    assert [result["score"] for result in results] == expected.score.tolist()
    assert [result["alert"] for result in results] == expected.alert.tolist()
    offline = scorer_for(untimed(past)).score(untimed(later[:101]).batch()).score
    assert [result["score"] for result in plain] == offline.tolist()
    incidents = service.http.get("/v1/series/agree/incidents", params={"order": "alerts"}).json()["incidents"]
    assert incidents[0]["origin"] in ("m0", "m1")
    assert "diverged at" in incidents[0]["summary"]
    assert {each["name"] for each in results[FAULT.stop - 1]["series"][:2]} == {"m0", "m1"}


def test_several_senders_get_the_offline_alerts_across_a_kill(service, scorer, calm):
    parts = in_parts(shifted(calm[:40], 4, 10, start=30), 3)
    rows = sent(parts)
    results = [post(service, "parts", row)["results"][0] for row in rows[:95]]
    service.kill()
    service.start()
    results += [post(service, "parts", row)["results"][0] for row in rows[95:]]
    assert [result["score"] for result in results] == scorer.score(parts.batch()).score.tolist()
    assert [result["alert"] for result in results[90:]] == [False, False, True] * 10
    (incident,) = service.http.get("/v1/series/parts/incidents").json()["incidents"]
    assert incident["summary"].endswith("for 10 rows.")


def test_a_step_alerts_though_all_senders_stop_within_it(service, calm):
    def alerts():
        return service.http.get("/v1/series/quick/alerts").json()["alerts"]

    rows = in_seconds(shifted(calm[:31], 0, 30, start=30))
    assert post(service, "quick", sent(in_parts(rows, 3)[:-2]))["results"][-1]["flags"] == ["partial"]
    assert not alerts()
    wait_until(lambda: service.metric("oddlink_alerts_total", graph="quick"), "the alert")
    (alert,) = alerts()
    assert (alert["t"], alert["source"]) == (rows.t[30], "m0")
    service.kill()
    service.start()
    assert alerts() == [alert]


def test_metrics_count_every_row_and_alert_and_no_partial_score(service, calm):
    assert 'oddlink_alerts_total{graph="counted",kind="series"} 0.0' in service.http.get("/metrics").text
    delays = [[0, 0, 0]] * 10 + [[0, 0, 4.5]] * 30
    rows = sent(in_parts(shifted(calm[:40], 4, 10, start=25), 3, np.array(delays))[:-10])
    rows.append(rows[-1] | {"t": int(calm.t[45])})
    results = post(service, "counted", rows)["results"]
    alerts = service.http.get("/v1/series/counted/alerts").json()["alerts"]
    assert service.metric("oddlink_alerts_total", graph="counted") == len(alerts) > sum(e["alert"] for e in results)
    assert service.metric("oddlink_edges_total", graph="counted") == len(rows)
    whole = [each["score"] for each in results if "partial" not in each.get("flags", ())]
    assert service.metric("oddlink_score_count", graph="counted") == len(whole) < len(rows) / 2


def test_a_mute_of_a_misspelt_series_is_refused(service):
    def mute(**names):
        return service.http.post("/v1/series/bad/mutes", json={"until": "2099-01-01T00:00:00Z", **names})

    assert "node: the set has no series called 'm_10'; the nearest is 'm10'" in mute(node="m_10").text
    assert [mute(node="m10", peer=peer).status_code for peer in ("cpu", "m11")] == [400, 200]


def test_the_client_sends_a_wide_frame_whose_index_is_the_time(service, scorer, later):
    expected = scorer.score(later.batch())
    with Client(service.url, token="s" * 32, graph="client", kind="series", batch_size=300) as client:
        answers = client.points(frame_of(later).to_pandas().set_index("t"))
    assert [answer.score for answer in answers] == expected.score.tolist()
    assert {each.name for each in answers[FAULT.stop - 1].series[:2]} == {"m0", "m1"}


def test_a_bad_row_is_named_and_the_rest_are_scored(service, calm):
    good = frame_of(calm[:3]).to_dicts()
    bad = [good[1] | {"m2": "high"}, good[1] | {"t": "soon"}, {"t": 5, "x": 1}, {"t": 5, "values": [1]}, {"m0": 1}, 7]
    answer = post(service, "bad", [good[0], *bad, good[0], good[2] | {"m1": float("nan"), "extra": 1, "host": "a"}])
    causes = ["m2: must be a number, not 'high'", "t: 'soon'", "none is of", "1, for 12", "t: is missing", "an object"]
    assert all(cause in result["error"] for cause, result in zip(causes, answer["results"][1:7], strict=True))
    assert (answer["accepted"], answer["duplicates"], answer["rejected"]) == (2, 1, 6)
    assert answer["results"][-1]["flags"] == ["gap", "missing", "unknown-series"]
    assert service.http.get("/v1/series/bad").json()["new_series"] == ["extra"]
    post(service, "bad", bad[0], 422)
    post(service, "nowhere", good[0], 404)
    post(service, "bad", good[0], 401, headers={"Authorization": "Bearer wrong"})


def test_a_retry_of_rows_without_times_is_stored_once(service, calm):
    body, key = calm.values[:5].tolist(), {"Idempotency-Key": "once"}
    assert [post(service, "plain", body, headers=key)["duplicates"] for _ in range(2)] == [0, 5]


def test_the_latest_rows_the_graph_and_capped_metrics_can_be_read(service, later):
    rows = frame_of(later[: FAULT.stop]).to_dicts()
    dry = post(service, "seen", rows[0], params={"learn": "false", "explain": "all"})["results"][0]
    assert list(dry["deviations"]) == later.names
    results = post(service, "seen", rows)["results"]
    assert results[0]["score"] == dry["score"]
    recent = service.http.get("/v1/series/seen/recent", params={"limit": 50}).json()
    assert recent["score"] == [result["score"] for result in results[-50:]]
    assert set(list(recent["series"])[:2]) == {"m0", "m1"}
    trace = recent["series"]["m0"]
    assert trace["observed"] == later.values[FAULT.stop - 50 : FAULT.stop, 0].tolist()
    assert trace["expected"][-1] == pytest.approx(
        next(e["expected"] for e in results[-1]["series"] if e["name"] == "m0")
    )
    span = {"since": datetime.fromtimestamp(recent["t"][3], UTC).isoformat(), "until": recent["t"][5]}
    assert service.http.get("/v1/series/seen/recent", params=span).json()["t"] == recent["t"][3:6]
    assert service.http.get("/v1/series/seen/recent", params={"series": "nothing"}).status_code == 404
    graph = service.http.get("/v1/series/seen/graph").json()
    assert {edge["neighbor"] for edge in graph["edges"][:3]} == {"m1", "m2", "m3"}
    assert service.http.get("/metrics").text.count('oddlink_series_deviation{graph="seen"') == 3
    assert service.metric("oddlink_series_deviation", graph="seen", series="m0") == graph["nodes"][0]["deviation"]
    assert service.http.put("/v1/series/seen/threshold", json={"rule": "fixed", "value": 9}).json()["threshold"] == 9
    assert "/v1/series/{name}/points" in service.http.get("/openapi.json").json()["paths"]


def test_a_refit_ends_drift_without_stopping_the_service(service, calm):
    rows = frame_of(changed(calm, slice(None), 4, calm.values[:, 4] + 2 * calm.values[:, 4].std())).to_dicts()
    service.http.put("/v1/series/refit/freeze", json={"frozen": True}).raise_for_status()
    first = post(service, "refit", rows[:1600])
    assert service.metric("oddlink_series_drifted", graph="refit") >= 1
    assert service.metric("oddlink_series_drift", graph="refit", series="m4") > 3
    assert service.http.get("/v1/series/refit").json()["model"] == first["model"]
    refitted = service.http.post("/v1/series/refit/refit", params={"rows": 1500}).json()
    second = post(service, "refit", rows[1600:])
    assert (refitted["rows"], second["model"]) == (1500, refitted["model"])
    assert first["results"][-1]["alert"]
    assert sum(result["alert"] for result in second["results"]) <= 4
    assert service.metric("oddlink_series_drifted", graph="refit") == 0


def test_a_served_refit_leaves_out_an_open_fault(service, calm):
    rows = frame_of(shifted(calm[:350], 4, 3, start=100)).to_dicts()
    post(service, "fault", rows[:300])
    assert "are left out" in service.http.post("/v1/series/fault/refit").json()["notes"][0]
    assert all(result["alert"] for result in post(service, "fault", rows[300:])["results"][2:])


def test_a_refit_that_is_due_happens_unasked(service, calm):
    model = post(service, "due", frame_of(calm[:1500]).to_dicts())["model"]
    wait_until(lambda: service.http.get("/v1/series/due").json()["model"] != model, "the refit", 120)
    assert service.http.get("/v1/series/due").json()["rows_since_fit"] == 0


def test_a_new_sender_joins_at_a_later_refit_and_one_alone_is_refused(service, calm):
    def new(row, name="new"):
        return {"t": int(calm.t[row]), name: calm.values[row, 0] + 1}

    def error(row):
        return post(service, "joined", row, 422)["results"][0]["error"]

    assert "only while those are being sent" in error(new(0))
    rows = frame_of(calm[:60]).to_dicts()
    answer = post(service, "joined", [each for at, row in enumerate(rows) for each in (row, new(at))])
    assert (answer["rejected"], answer["results"][-1]["flags"]) == (0, ["unknown-series"])
    assert "only while those are being sent" in error(new(100))
    assert "only while those are being sent" in error({"t": int(calm.t[59]), "host": "a"})
    post(service, "joined", [new(60, f"more{count}") for count in range(7)])
    assert "no room for more new series until a refit" in error(new(60, "last"))
    post(service, "joined", new(60))
    assert "are new, and wait" in str(service.http.post("/v1/series/joined/refit").json()["notes"])
    rows = frame_of(calm[61:300]).to_dicts()
    post(service, "joined", [each for at, row in enumerate(rows, 61) for each in (row, new(at))])
    assert service.http.post("/v1/series/joined/refit").json()["series"] == 13
    assert service.metric("oddlink_series_missing", graph="joined") == 1
