import gzip
import json
import re
from urllib.parse import quote

import pytest

NAMES = ["a/b/../c", "<b>&\"'", "שלום", "50%?#", "line\nbreak", ".."]


def test_an_object_an_array_ndjson_and_gzip_are_one_thing(service, graph, edges):
    line = json.dumps(edges[0]).encode()
    bodies = [
        (line, {}),
        (b"[" + line + b"]", {}),
        (line + b"\n", {}),
        (gzip.compress(line), {"Content-Encoding": "gzip"}),
        (gzip.compress(line), {}),
    ]
    replies = [service.http.post(f"{graph}/edges?learn=false", content=body, headers=h).json() for body, h in bodies]
    assert replies[0]["model"] == service.http.get(graph).json()["model"]
    assert [replies[0][count] for count in ("accepted", "duplicates", "rejected")] == [1, 0, 0]
    assert replies == [replies[0]] * len(bodies)


@pytest.mark.parametrize(
    ("path", "body", "status", "said"),
    [
        ("/v1/graphs/default/edges", '[{"u": "a"}, {"v": "b"}]', 422, "u: is missing"),
        ("/v1/graphs/default/edges", "[]", 200, '"accepted":0'),
        ("/v1/graphs/default/edges", '[{"u": ', 400, "not JSON"),
        ("/v1/graphs/default/edges", "", 400, "empty"),
        ("/v1/graphs/default/edges?explain=some", "[]", 400, "explain"),
        ("/v1/graphs/default/edges?learn=perhaps", "[]", 400, "learn"),
        ("/v1/graphs/a%20b/edges", '{"u": 1, "v": 2}', 400, "name"),
        ("/v1/nothing", "{}", 404, "Not Found"),
    ],
)
def test_a_refusal_is_json_that_names_the_cause(service, path, body, status, said):
    reply = service.http.post(path, content=body)
    assert (reply.status_code, reply.headers["content-type"]) == (status, "application/json")
    assert said in reply.text


def test_explain_chooses_which_results_say_more(service, graph, edges):
    service.http.put(f"{graph}/threshold", json={"rule": "fixed", "value": 1}).raise_for_status()
    found = {
        explain: service.http.post(f"{graph}/edges?learn=false&explain={explain}", json=edges[:200]).json()["results"]
        for explain in ("none", "alerts", "all")
    }
    alerts = [result["alert"] for result in found["none"]]
    assert 0 < sum(alerts) < 200
    assert [["parts" in result for result in results] for results in found.values()] == [
        [False] * 200,
        alerts,
        [True] * 200,
    ]


def test_only_a_good_edge_that_is_learned_makes_a_graph(service, new_graph):
    graph, edge = f"/v1/graphs/{new_graph(None)}", {"u": "a", "v": "b", "m": {"port": 22}}
    assert service.http.post(f"{graph}/edges", json={"u": "a"}).status_code == 422
    assert "warming" in service.http.post(f"{graph}/edges?learn=false", json=edge).json()["results"][0]["flags"]
    assert service.http.get(graph).status_code == 404
    assert "warming" in service.http.post(f"{graph}/edges", json=edge).json()["results"][0]["flags"]
    assert service.http.get(graph).json().items() >= {"edges": 1, "nodes": 2, "warming": True}.items()
    assert graph.rpartition("/")[2] in service.http.get("/v1/graphs").json()["graphs"]


def test_any_name_has_a_page_and_can_be_found(service, graph):
    service.http.post(f"{graph}/edges", json=[{"u": name, "v": "hub"} for name in NAMES]).raise_for_status()
    for name in NAMES:
        node = service.http.get(f"{graph}/nodes/{quote(name, safe='').replace('.', '%2E')}").json()
        assert (node["node"], [peer["node"] for peer in node["neighbors"]]) == (name, ["hub"])
    assert service.http.get(f"{graph}/nodes", params={"text": "A/B"}).json() == {"nodes": ["a/b/../c"]}


def test_freeze_and_threshold_take_only_what_makes_sense(service, graph):
    assert service.http.put(f"{graph}/freeze", json={"frozen": True}).json()["frozen"] is True
    assert service.http.put(f"{graph}/threshold", json={"rule": "fixed", "value": 4.5}).json()["threshold"] == 4.5
    for path, body in [
        ("freeze", {"freeze": False}),
        ("threshold", {"value": 3}),
        ("threshold", {"rule": "z", "value": 0}),
    ]:
        assert service.http.put(f"{graph}/{path}", json=body).status_code == 400
    assert service.http.get(graph).json().items() >= {"frozen": True, "threshold": 4.5}.items()


def test_a_bad_message_on_a_stream_costs_only_itself(service, graph, edges):
    good = json.dumps(edges[0])
    with service.socket(f"{graph}/stream") as socket:
        for message in ['{"token": "not needed"}', good, "{", good.encode(), '{"u": 1}', good]:
            socket.send(message)
        replies = [json.loads(socket.recv(30)) for _ in range(5)]
    assert [reply.get("accepted", reply.get("status")) for reply in replies] == [1, 400, 1, 0, 1]


def test_metrics_count_what_came_and_hold_no_node(service, graph, edges):
    name = graph.rpartition("/")[2]
    service.http.put(f"{graph}/threshold", json={"rule": "fixed", "value": 1})
    twice = edges[100] | {"u": "secret-node", "id": "x"}
    reply = service.http.post(
        f"{graph}/edges", json=[*edges[:100], twice, twice, {"u": 1}, edges[0] | {"t": -1}]
    ).json()
    service.http.get(f"{graph}/nodes/secret-node")
    scores = [result["score"] for result in reply["results"] if "alert" in result]
    expected = [
        ("oddlink_edges_total", {}, 101),
        ("oddlink_duplicates_total", {}, 1),
        ("oddlink_rejects_total", {"cause": "missing"}, 1),
        ("oddlink_rejects_total", {"cause": "time"}, 1),
        ("oddlink_alerts_total", {}, sum(score >= 1 for score in scores)),
        ("oddlink_score_bucket", {"le": "0.5"}, sum(score <= 0.5 for score in scores)),
        ("oddlink_nodes", {}, service.http.get(graph).json()["nodes"]),
    ]
    assert [
        (metric, labels, service.metric(metric, graph=name, **labels)) for metric, labels, _ in expected
    ] == expected
    assert service.metric("oddlink_state_bytes", graph=name) > 0
    text = service.http.get("/metrics").text
    assert 'oddlink_request_seconds_bucket{le="0.0001",route="/v1/graphs/{graph}/edges"}' in text
    assert "oddlink_checkpoint_age_seconds{" in text
    assert "secret-node" not in text


def test_the_example_in_openapi_is_accepted(service):
    operation = service.http.get("/openapi.json").json()["paths"]["/v1/graphs/{graph}/edges"]["post"]
    example = operation["requestBody"]["content"]["application/json"]["example"]
    assert service.http.post("/v1/graphs/example/edges?learn=false", json=example).json()["accepted"] == len(example)


def test_the_docs_page_loads_only_what_the_service_has(service):
    links = re.findall(r'(?:src|href)="([^"]+)"', service.http.get("/docs").text)
    assert len(links) >= 2
    assert all(link.startswith("/") and service.http.get(link).status_code == 200 for link in links)


def test_a_value_counts_wherever_a_file_may_have_it_and_an_unknown_key_is_named(service, graph, edges):
    ends, t = {"u": edges[0]["u"], "v": edges[0]["v"]}, edges[0]["t"]

    def score(**rest):
        reply = service.http.post(f"{graph}/edges?learn=false", json=ends | rest).json()
        assert "unknown_keys" not in reply
        return reply["results"][0]["score"]

    expected = score(t=t, m={"bytes": 9e9})
    assert expected > score(t=t)
    assert expected == score(datetime=t, m={"Bytes": 9e9}) == score(event_time=t, attributes={"bytes": 9e9})
    assert expected == score(Timestamp=t, m={}, bytes=9e9)
    with service.socket(f"{graph}/stream") as socket:
        for message in ({"bytes": 1}, {"size": 1}):
            socket.send(json.dumps(ends | {"m": message}))
        assert [json.loads(socket.recv()).get("unknown_keys") for _ in range(2)] == [None, ["m.size"]]
    assert service.metric("oddlink_unknown_keys_total", graph=graph.rpartition("/")[2]) == 1
