import json
import re
import time

import pytest
from websockets.exceptions import ConnectionClosed

from oddlink.bundle import Bundle
from oddlink.series.synthetic import metrics
from oddlink.series.train import train
from oddlink_service.client import Client
from tests.incidents.attacks import GRAPH, incident_of, spray
from tests.service import Service

LATER = "2099-01-01T00:00:00Z"


@pytest.fixture(scope="module")
def running(logon_bundle):
    with Service("--model", logon_bundle, "--read-token", "only-reads", token="does-all") as service:
        yield service


@pytest.fixture
def service(running, logon_bundle):
    """With the graph as it was trained, whatever earlier tests sent."""
    with Client(running.url, token="does-all") as client:
        client.restore(Bundle.load(logon_bundle), replace=True)
    return running


def alerted(results):
    return [result["alert_id"] for result in results if result["alert"]]


def test_an_attack_becomes_one_incident_whose_alerts_are_paged_by_cursor(service, start):
    ids = alerted(spray(service, "paged", start))
    incident = incident_of(service, "paged")
    assert (incident["pattern"], incident["origin"], incident["state"]) == ("spraying", "host:paged", "open")
    assert incident["alert_count"] == len(ids) > 7
    assert service.http.get(f"{GRAPH}/incidents/{incident['id']}").json() == incident

    seen, query = [], {"incident": incident["id"], "limit": 7, "cursor": -1}
    while query["cursor"] is not None:
        page = service.http.get(f"{GRAPH}/alerts", params=query).json()
        seen, query["cursor"] = seen + page["alerts"], page["next"]
    assert [alert["id"] for alert in seen] == ids
    assert seen[-1]["edge"]["id"] == f"paged:{start}:59"
    assert service.http.get(f"{GRAPH}/alerts/{ids[-1]}").json() == seen[-1]
    late = service.http.get(f"{GRAPH}/alerts", params={"node": "host:paged", "since": start + 58}).json()
    assert [alert["t"] for alert in late["alerts"]] == [start + 58, start + 59]


def test_a_mute_withholds_alerts_and_leaves_scores_until_it_is_deleted(service, start):
    mute = service.http.post(f"{GRAPH}/mutes", json={"node": "host:quiet", "until": LATER, "note": "ours"}).json()
    assert mute in service.http.get(f"{GRAPH}/mutes").json()["mutes"]
    results = spray(service, "quiet", start)
    assert not alerted(results)
    assert max(result["score"] for result in results) > service.http.get(GRAPH).json()["threshold"]
    assert service.http.delete(f"{GRAPH}/mutes/{mute['id']}").json() == mute
    assert alerted(spray(service, "quiet", start + 100))

    service.http.post(f"{GRAPH}/mutes", json={"node": 7, "peer": "a/b", "until": time.time() + 60})
    assert service.http.delete(f"{GRAPH}/mutes", params={"node": 7}).status_code == 404
    assert service.http.delete(f"{GRAPH}/mutes", params={"node": 7, "peer": "a/b"}).status_code == 200


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "cause"),
    [
        ("GET", "/incidents?since=yesterday", None, 400, "since"),
        ("GET", "/incidents?cursor=x", None, 400, "cursor"),
        ("GET", "/incidents?order=best", None, 400, "order"),
        ("GET", "/alerts?limit=0", None, 400, "limit"),
        ("GET", "/incidents/99999", None, 404, "no incident 99999"),
        ("GET", "/alerts?incident=99999", None, 404, "no incident 99999"),
        ("PUT", "/incidents/99999/verdict", {"verdict": "benign"}, 404, "no incident 99999"),
        ("PUT", "/incidents/1/verdict", {"verdict": "maybe"}, 400, "verdict"),
        ("POST", "/mutes", {"node": "a"}, 400, "until"),
        ("POST", "/mutes", {"node": "a", "until": 3600}, 400, "future"),
        ("POST", "/mutes", {"node": "a", "per": "b", "until": LATER}, 400, "per"),
        ("DELETE", "/mutes/99999", None, 404, "no mute 99999"),
    ],
)
def test_a_bad_request_is_told_its_cause(running, method, path, body, status, cause):
    reply = running.http.request(method, GRAPH + path, json=body)
    assert reply.status_code == status
    assert cause in reply.json()["error"]


def test_a_reader_cannot_mute_or_judge(service):
    reader = {"Authorization": "Bearer only-reads"}
    assert service.http.get(f"{GRAPH}/incidents", headers=reader).status_code == 200
    assert service.http.post(f"{GRAPH}/mutes", json={"node": "a", "until": LATER}, headers=reader).status_code == 403
    assert (
        service.http.put(f"{GRAPH}/incidents/1/verdict", json={"verdict": "benign"}, headers=reader).status_code == 403
    )


def test_the_stream_starts_from_now_and_resumes_from_a_cursor(service, start):
    spray(service, "before", start)
    with service.socket(f"{GRAPH}/alerts", additional_headers={}) as socket:
        ids = alerted(spray(service, "live", start))
        socket.send(json.dumps({"token": "only-reads"}))
        assert [json.loads(socket.recv(10))["id"] for _ in ids] == ids
    missed = alerted(spray(service, "missed", start))
    with service.socket(f"{GRAPH}/alerts?cursor={ids[-2]}") as socket:
        assert [json.loads(socket.recv(10))["id"] for _ in range(1 + len(missed))] == [ids[-1], *missed]


@pytest.mark.parametrize(("path", "status"), [("/v1/graphs/slip/alerts", 404), (f"{GRAPH}/alerts?cursor=x", 400)])
def test_the_stream_says_why_it_closes(service, path, status):
    with service.socket(path) as socket:
        assert json.loads(socket.recv(10))["status"] == status
        with pytest.raises(ConnectionClosed):
            socket.recv(10)


def test_a_reader_that_has_stopped_holds_up_neither_scoring_nor_another_reader(service, start):
    service.http.put(f"{GRAPH}/threshold", json={"rule": "fixed", "value": 0.01}).raise_for_status()
    with service.socket(f"{GRAPH}/alerts", max_queue=1, close_timeout=0.1) as stopped:
        # Enough to fill the buffers of a loopback socket.
        flood = alerted(spray(service, "loud" * 50, start, accounts=8000))
        with service.socket(f"{GRAPH}/alerts") as socket:
            ids = alerted(spray(service, "after", start))
            assert [json.loads(socket.recv(10))["id"] for _ in ids] == ids
        assert len(flood) > 7000
        assert [json.loads(stopped.recv(10))["id"] for _ in flood + ids] == flood + ids


def test_a_set_of_series_has_the_same_routes(running):
    history, path = metrics(1230, 8, day=100), "/v1/series/plant"
    with Client(running.url, token="does-all", graph="plant", kind="series") as client:
        client.restore(train(history[:1200]))
    history.values[1220:, 5] *= 2
    rows = [
        {"t": t, "values": dict(zip(history.names, values, strict=True))}
        for t, values in zip(history.t[1200:].tolist(), history.values[1200:].tolist(), strict=True)
    ]
    with running.socket(f"{path}/alerts") as socket:
        ids = alerted(running.http.post(f"{path}/points", json=rows[:25]).json()["results"])
        assert len(ids) == 5
        assert json.loads(socket.recv(10))["id"] == ids[0]
    (incident,) = running.http.get(f"{path}/incidents", params={"node": "m5"}).json()["incidents"]
    assert (incident["origin"], incident["state"]) == ("m5", "open")
    clock = time.strftime("%H:%M", time.gmtime(history.t[1220]))
    assert re.fullmatch(rf"series m5.* diverged at {clock} UTC, for 5 rows\.", incident["summary"])

    running.http.post(f"{path}/mutes", json={"node": "m5", "until": LATER}).raise_for_status()
    assert not alerted(running.http.post(f"{path}/points", json=rows[25:]).json()["results"])
    judged = running.http.put(f"{path}/incidents/{incident['id']}/verdict", json={"verdict": "benign"})
    assert judged.json()["state"] == "closed"
    assert running.http.get("/v1/graphs/plant/incidents").status_code == 404


def test_incidents_verdicts_mutes_and_the_freeze_survive_a_stop_and_a_kill(service, start):
    for end, source in ((service.stop, "stopped"), (service.kill, "killed")):
        spray(service, source, start)
        spray(service, f"{source}-on", start)
        judged = service.http.put(
            f"{GRAPH}/incidents/{incident_of(service, source)['id']}/verdict", json={"verdict": "malicious"}
        ).json()
        assert (judged["state"], judged["verdict"]) == ("closed", "malicious")
        service.http.post(f"{GRAPH}/mutes", json={"node": f"{source}-muted", "until": LATER}).raise_for_status()
        service.http.put(f"{GRAPH}/freeze", json={"frozen": source == "stopped"}).raise_for_status()
        paths = ["/incidents", "/alerts?order=newest", "/mutes"]
        before = [service.http.get(GRAPH + path).json() for path in paths]
        going_on = incident_of(service, f"{source}-on")

        end()
        service.start()
        assert [service.http.get(GRAPH + path).json() for path in paths] == before
        assert service.http.get(GRAPH).json()["frozen"] is (source == "stopped")
        assert not alerted(spray(service, f"{source}-muted", start))
        more = alerted(spray(service, f"{source}-on", start + 100))
        after = incident_of(service, f"{source}-on")
        assert more
        assert (after["id"], after["alert_count"]) == (going_on["id"], going_on["alert_count"] + len(more))
