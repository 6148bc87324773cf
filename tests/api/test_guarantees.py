"""One answer, no peeking, and acknowledged means stored: through real processes, on both stores."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from oddlink.bundle import Bundle
from oddlink.scorer import GraphScorer
from oddlink_service.client import Client

ROWS = 1500


@pytest.fixture(params=["redis", "sqlite"])
def service(request):
    return request.getfixturevalue(f"on_{request.param}")


@pytest.fixture(scope="module")
def offline(edge_bundle, edge_stream):
    scored = GraphScorer(Bundle.load(edge_bundle).state()).score_frame(edge_stream[:ROWS])
    assert scored["score"].n_unique() > ROWS / 10
    return scored.select("score", "alert").rows()


def post(service, graph, edges, size=ROWS, **options):
    batches = [edges[start : start + size] for start in range(0, len(edges), size)]
    replies = [service.http.post(f"{graph}/edges", json=batch, **options).raise_for_status() for batch in batches]
    return [result for reply in replies for result in reply.json()["results"]]


def verdicts(results):
    return [(result["score"], result["alert"]) for result in results]


@pytest.mark.parametrize(("size", "rows"), [(1, 200), (37, ROWS), (1000, ROWS)])
def test_rest_agrees_with_offline_to_the_bit(service, graph, edges, offline, size, rows):
    assert verdicts(post(service, graph, edges[:rows], size)) == offline[:rows]


def test_a_websocket_that_does_not_wait_gets_the_same_answers_in_order(service, graph, edges, offline):
    messages = [*edges[:1000], edges[1000:1037], edges[1037:ROWS]]
    with service.socket(f"{graph}/stream", max_queue=None) as socket:
        for message in messages:
            socket.send(json.dumps(message))
        replies = [json.loads(socket.recv(30)) for _ in messages]
    assert [reply["accepted"] for reply in replies] == [1] * 1000 + [37, ROWS - 1037]
    assert verdicts(result for reply in replies for result in reply["results"]) == offline


def test_a_frame_sent_as_arrow_gets_the_same_answers(service, new_graph, edge_stream, offline):
    with Client(service.url, graph=new_graph(), batch_size=400) as client:
        assert [(answer.score, answer.alert) for answer in client.score(edge_stream[:ROWS]).results] == offline


def test_explanations_do_not_depend_on_the_size_of_requests(service, new_graph, edges):
    whole, pieces = (
        post(service, f"/v1/graphs/{new_graph()}", edges[:300], size, params={"explain": "all"}) for size in (300, 37)
    )
    assert whole == pieces
    assert all("parts" in result for result in whole)


def test_a_new_process_carries_on_after_kill_9(service, graph, edges, offline):
    key = {"Idempotency-Key": "before the kill"}
    before = post(service, graph, edges[:600], 37) + post(service, graph, edges[600:700], headers=key)
    service.kill()
    if redis := getattr(service, "redis", None):
        # Nothing of the dead process is at hand: only the bundle and the URL.
        for file in service.folder.iterdir():
            assert file.name == "log", f"{file} would carry state beside {redis.url}"
    service.start()
    assert all(result["duplicate"] for result in post(service, graph, edges[600:700], headers=key))
    assert verdicts(before + post(service, graph, edges[700:ROWS])) == offline
    assert service.http.get(graph).json()["edges"] == ROWS


def test_a_dry_run_changes_nothing_and_its_edges_do_not_see_one_another(service, graph, edges, offline):
    stranger = edges[0] | {"u": "stranger", "id": "once"}
    before = service.http.get(graph).json()
    dry = post(service, graph, [edges[0], stranger, stranger, edges[0]], params={"learn": "false"})
    assert verdicts(dry)[0] == verdicts(dry)[3] == offline[0]
    assert dry[1] == dry[2]
    assert service.http.get(graph).json() == before
    assert service.http.get(f"{graph}/nodes/stranger").status_code == 404
    assert verdicts(post(service, graph, edges[:ROWS])) == offline
    assert "duplicate" not in post(service, graph, [stranger])[0]


def test_a_retry_changes_state_once(service, graph, edges, offline):
    named = [edge | {"id": number} for number, edge in enumerate(edges[:100])]
    first = post(service, graph, named)
    assert post(service, graph, named) == [{"duplicate": True, "score": result["score"]} for result in first]
    with ThreadPoolExecutor(4) as pool:
        tries = pool.map(lambda _: post(service, graph, edges[100:200], headers={"Idempotency-Key": "k"}), range(4))
        assert sorted(sum("duplicate" in result for result in results) for results in tries) == [0, 100, 100, 100]
    # The same key on other edges must not swallow them.
    assert verdicts(post(service, graph, edges[200:ROWS], headers={"Idempotency-Key": "k"})) == offline[200:]


def test_edges_without_ids_are_never_merged(service, graph, edges):
    for _ in range(2):
        post(service, graph, [edges[0]] * 3)
    assert service.http.get(graph).json()["edges"] == 6


def test_bad_edges_change_nothing_for_the_good(service, graph, edges, offline):
    bad = [{"u": "x"}, edges[5] | {"t": 1e10}, edges[5] | {"m": [1] * 99}, 7]
    results = post(service, graph, [*edges[:5], *bad, *edges[5:ROWS]])
    assert [result["error"][:2] for result in results[5:9]] == ["v:", "t:", "m:", "an"]
    assert verdicts(results[:5] + results[9:]) == offline
