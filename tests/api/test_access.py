import json
import logging
import re
import socket
import subprocess

import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus

from oddlink_service.logs import JsonLines
from tests.servers import HOST
from tests.service import ODDLINK

EDGE = {"u": "a", "v": "b"}
SOCKETS = ["/v1/graphs/default/stream", "/v1/graphs/default/alerts", "/v1/series/x/stream", "/v1/series/x/alerts"]


def bearer(token):
    return {"Authorization": f"Bearer {token}" if token else ""}


def operations(service):
    for path, methods in service.http.get("/openapi.json").json()["paths"].items():
        for method in methods:
            yield method, re.sub(r"\{\w+\}", "1", path)


def test_every_route_bar_health_needs_a_token(guarded):
    for token in (None, "unknown"):
        statuses = {
            (method, path): guarded.http.request(method, path, headers=bearer(token)).status_code
            for method, path in operations(guarded)
        }
        assert len(statuses) > 30
        assert {path for (_, path), status in statuses.items() if status != 401 and "health" not in path} == {"/readyz"}


def test_a_token_tied_to_one_graph_reaches_no_other(guarded):
    for method, path in operations(guarded):
        if path.startswith(("/v1/graphs/1", "/v1/series/1", "/metrics")):
            assert guarded.http.request(method, path, headers=bearer("site-admin")).status_code == 403, path
    assert guarded.http.post("/v1/graphs/site/edges", json=EDGE, headers=bearer("site-admin")).status_code == 200
    assert guarded.http.post("/v1/graphs/default/edges", json=EDGE).status_code == 200
    assert guarded.http.get("/v1/graphs", headers=bearer("site-admin")).json() == {"graphs": ["site"], "series": []}


def test_each_role_does_only_its_own(guarded):
    def statuses(token):
        return [
            guarded.http.post("/v1/graphs/default/edges", json=EDGE, headers=bearer(token)).status_code,
            guarded.http.get("/v1/graphs/default/nodes/a", headers=bearer(token)).status_code,
            guarded.http.put("/v1/graphs/default/freeze", json={"frozen": False}, headers=bearer(token)).status_code,
            guarded.http.get("/v1/graphs/default/backup", headers=bearer(token)).status_code,
        ]

    assert statuses("ingest-one") == statuses("ingest-two") == [200, 403, 403, 403]
    assert statuses("read-only") == [403, 200, 403, 403]
    assert statuses("everything") == [200] * 4
    writes = [(method, path) for method, path in operations(guarded) if method != "get"]
    assert {guarded.http.request(*write, headers=bearer("read-only")).status_code for write in writes} == {403}


@pytest.mark.parametrize("path", SOCKETS)
@pytest.mark.parametrize(
    ("first", "status"), [(EDGE, 401), ({"token": "unknown"}, 401), ({"token": "site-admin"}, 403)]
)
def test_a_websocket_without_the_right_token_is_told_and_closed(guarded, path, first, status):
    with guarded.socket(path, additional_headers={}) as stream:
        stream.send(json.dumps(first))
        assert json.loads(stream.recv(10))["status"] == status
        with pytest.raises(ConnectionClosed, match="1008"):
            stream.recv(10)


def test_a_websocket_takes_its_token_in_the_first_message(guarded):
    with guarded.socket(SOCKETS[0], additional_headers={}) as stream:
        stream.send('{"token": "ingest-one"}')
        stream.send(json.dumps(EDGE))
        assert json.loads(stream.recv(30))["accepted"] == 1


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://elsewhere.example"},
        {"Origin": "null"},
        {"Origin": f"http://{HOST}:1"},
        {"Host": "rebound.example"},
    ],
)
def test_without_a_token_a_foreign_page_can_neither_post_nor_read(service, graph, headers):
    assert service.http.post(f"{graph}/edges", content=json.dumps(EDGE), headers=headers).status_code == 403
    assert service.http.get(graph, headers=headers).status_code == 403
    assert service.http.get(graph, headers={"Origin": service.url}).json()["edges"] == 0
    if "Origin" in headers:
        with pytest.raises(InvalidStatus, match="403"):
            service.socket(f"{graph}/alerts", origin=headers["Origin"]).close()


def test_the_log_is_json_and_holds_no_secret(guarded):
    guarded.http.get("/v1/graphs?token=everything", headers=bearer("ingest-one"))
    assert "ready" in [json.loads(line)["message"] for line in guarded.log.splitlines()]
    assert not re.search("everything|ingest-one|read-only|site-admin", guarded.log)


def test_a_name_cannot_forge_a_line_and_a_secret_that_slips_in_is_blanked():
    record = logging.makeLogRecord({"msg": 'x\n{"level": "info"}\u2028 hunter22', "store": "redis://:p@ss@db:1/0"})
    (line,) = JsonLines(["hunter22"]).format(record).splitlines()
    assert (
        json.loads(line).items() >= {"message": 'x\n{"level": "info"}\u2028 ***', "store": "redis://***@db:1/0"}.items()
    )


def refusal(folder, *arguments):
    ended = subprocess.run([ODDLINK, "serve", *arguments], cwd=folder, capture_output=True, text=True, timeout=60)
    assert (ended.returncode, len(ended.stderr.splitlines()), list(folder.iterdir())) == (2, 1, [])
    return ended.stderr


def test_it_refuses_to_listen_beyond_loopback_without_a_token(tmp_path):
    assert "without a token" in refusal(tmp_path, "--host", "0.0.0.0", "--port", "0")
    assert "token is empty" in refusal(tmp_path, "--host", "0.0.0.0", "--port", "0", "--token", "")


def test_a_port_in_use_is_one_plain_message(tmp_path):
    with socket.create_server((HOST, 0)) as taken:
        assert "cannot listen" in refusal(tmp_path, "--port", str(taken.getsockname()[1]))
