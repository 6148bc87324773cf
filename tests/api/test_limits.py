import gzip
import json
import socket
from contextlib import ExitStack, suppress

import psutil
import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus

from scripts.flood import flood
from tests.servers import HOST, wait_until

EDGES, EDGE = "/v1/graphs/default/edges", {"u": "a", "v": "b"}


def half_sent(service, promised, sent):
    """A request that has stopped in mid-body."""
    connection = socket.create_connection((HOST, service.port), timeout=10)
    head = f"POST {EDGES} HTTP/1.1\r\nHost: {HOST}\r\nAuthorization: Bearer everything\r\nContent-Length: {promised}"
    connection.sendall(head.encode() + b"\r\n\r\n" + b" " * sent)
    return connection


def answers(service, status, body=EDGE):
    return wait_until(lambda: [r for r in [service.http.post(EDGES, json=body)] if r.status_code == status], status)[0]


def test_a_body_that_is_too_large_is_refused_before_it_is_sent(guarded):
    with half_sent(guarded, 10**12, 0) as connection:
        assert connection.recv(100).startswith(b"HTTP/1.1 413")


@pytest.mark.parametrize(
    ("body", "encoding", "status", "said"),
    [
        (iter([b" " * 150_000] * 2), "", 413, "200,000 bytes"),
        (json.dumps([EDGE] * 1001), "", 413, "1,001 rows"),
        (b"[" * 100_000, "", 400, "nested"),
        (gzip.compress(b"[]")[:-4], "gzip", 400, "gzip"),
        (b"[]", "br", 415, "Content-Encoding"),
    ],
    ids=["chunked", "rows", "nesting", "cut-gzip", "encoding"],
)
def test_past_a_limit_the_cause_is_named(guarded, body, encoding, status, said):
    reply = guarded.http.post(EDGES, content=body, headers={"Content-Encoding": encoding})
    assert (reply.status_code, said in reply.json()["error"]) == (status, True)


def test_a_head_that_never_ends_is_cut_off(guarded):
    with socket.create_connection((HOST, guarded.port), timeout=10) as connection:
        connection.sendall(b"GET /healthz HTTP/1.1\r\nX: " + b"x" * 66_000)
        assert connection.recv(100).startswith(b"HTTP/1.1 400")


def test_a_decompression_bomb_is_refused_without_being_inflated(service):
    process, bomb = psutil.Process(service.process.pid), gzip.compress(bytes(10_000_000)) * 1000  # 10 GB
    before = process.memory_info().rss
    for path in (EDGES, "/v1/graphs/default/events", "/v1/logs"):
        headers = {"Content-Encoding": "gzip", "Content-Type": "application/json"}
        assert service.http.post(path, content=bomb, headers=headers).status_code == 413
    assert process.memory_info().rss < before + 300_000_000
    assert service.ready()


def test_a_message_that_is_too_large_closes_its_socket(guarded):
    with guarded.socket("/v1/graphs/default/stream") as stream:
        stream.send(json.dumps([EDGE] * 1001))
        assert json.loads(stream.recv(10))["status"] == 413
        stream.send(" " * 200_001)
        with pytest.raises(ConnectionClosed):
            stream.recv(10)


def _socket_if_room(service):
    with suppress(InvalidStatus):
        return service.socket("/v1/graphs/default/stream").__enter__()
    return None


def test_too_many_connections_are_429_while_health_answers_and_then_it_recovers(guarded):
    with ExitStack() as stack:
        for _ in range(8):
            stack.enter_context(wait_until(lambda: _socket_if_room(guarded), "room for a WebSocket"))
        assert _socket_if_room(guarded) is None
        refusal = guarded.http.post(EDGES, json=EDGE)
        assert (refusal.status_code, refusal.headers["retry-after"]) == (429, "1")
        assert guarded.ready()
    answers(guarded, 200)


def test_too_many_bytes_at_once_are_429_and_then_it_recovers(guarded):
    large = EDGE | {"padding": "x" * 150_000}

    def statuses_beside_another():
        with half_sent(guarded, 200_000, 190_000):
            return [guarded.http.post(EDGES, json=body).status_code for body in (EDGE, large, EDGE)]

    # Whichever of the two large bodies comes second is refused.
    wait_until(lambda: statuses_beside_another() == [200, 429, 200], "the second large body to be refused")
    answers(guarded, 200, large)


def test_graphs_are_made_up_to_their_cap(guarded):
    statuses = [guarded.http.post(f"/v1/graphs/extra{number}/edges", json=EDGE).status_code for number in range(5)]
    assert len(guarded.http.get("/v1/graphs").json()["graphs"]) == 4
    assert statuses[0] == 200
    assert 400 < statuses[-1] < 500
    for number in range(5):
        guarded.http.delete(f"/v1/graphs/extra{number}")


def test_a_stream_whose_replies_are_not_read_holds_no_one_up(service, graph, edges):
    message = json.dumps(edges[:1000])
    with service.socket(f"{graph}/stream?explain=all", max_queue=1, close_timeout=0) as stream:
        for _ in range(20):
            stream.send(message)
        wait_until(lambda: service.http.get(graph).json()["edges"] == 20_000, "the unread edges to be scored")
        assert service.http.post(f"{graph}/edges", json=EDGE).json()["accepted"] == 1
        assert [json.loads(stream.recv(30))["accepted"] for _ in range(20)] == [1000] * 20


def test_while_redis_is_down_it_says_503_and_then_recovers(on_redis):
    with on_redis.socket("/v1/graphs/default/stream") as stream:
        on_redis.redis.kill()
        try:
            assert "retry-after" in answers(on_redis, 503).headers
            stream.send(json.dumps(EDGE))
            assert json.loads(stream.recv(30))["status"] == 503
            wait_until(lambda: not on_redis.ready(), "readiness to fail")
            assert on_redis.http.get("/healthz").status_code == 200
            assert on_redis.metric("oddlink_store_errors_total") > 0
        finally:
            on_redis.redis.start()
        answers(on_redis, 200)
        stream.send(json.dumps(EDGE))
        assert json.loads(stream.recv(30))["accepted"] == 1
    wait_until(on_redis.ready, "readiness")


def test_a_flood_of_one_off_names_leaves_the_established_nodes():
    outcome = flood(names=100_000, max_nodes=2000)
    assert (outcome.forgotten, outcome.nodes <= 2000, outcome.evicted > 95_000) == (0, True, True)
    assert outcome.exit_status == 0
