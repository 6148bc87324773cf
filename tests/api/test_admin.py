import io
import json
import tarfile

import pytest

from oddlink.bundle import Bundle
from oddlink.commands import SetThreshold
from oddlink.detectors.contract import TrainingOptions
from oddlink.errors import InputError
from oddlink.scorer import GraphScorer
from oddlink.settings import Threshold
from oddlink.training.train import train
from oddlink_service.client import RefusedError
from tests import command


@pytest.fixture
def name(new_graph):
    return new_graph()


@pytest.fixture
def oddlink(service, name):
    def run(*arguments, graph=name):
        return command.oddlink(*arguments, "--url", service.url, "--graph", graph).stdout

    return run


def results(service, name, edges):
    return service.http.post(f"/v1/graphs/{name}/edges", json=edges).json()["results"]


def test_a_roll_out_keeps_live_memory_and_can_be_rolled_back(
    service, name, oddlink, edge_bundle, edge_history, tmp_path
):
    old = Bundle.load(edge_bundle)
    new = train(edge_history, like=old, options=TrainingOptions(seed=1, max_edges=20_000))
    new.save(tmp_path)
    results(service, name, {"u": "newcomer", "v": "server-1"})
    for folder, bundle in ((tmp_path, new), (edge_bundle, old)):
        assert bundle.model.name in oddlink("admin", "roll-out", folder)
        reply = service.http.post(f"/v1/graphs/{name}/edges", json={"u": "a", "v": "b"}).json()
        assert reply["model"] == bundle.model.name
        assert service.http.get(f"/v1/graphs/{name}/nodes/newcomer").status_code == 200
    assert new.model.name != old.model.name


@pytest.mark.parametrize("damage", ["weights", "cut", "not-tar"])
def test_a_damaged_bundle_is_refused_and_the_old_one_serves_on(service, graph, edge_bundle, damage):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        archive.add(edge_bundle, "my-bundle")
    whole, weights = packed.getvalue(), (edge_bundle / "weights.safetensors").read_bytes()
    damaged = {"weights": whole.replace(weights, weights[::-1]), "cut": whole[:3000], "not-tar": b"{}"}[damage]
    before = service.http.get(graph).json()
    assert service.http.put(f"{graph}/model", content=damaged).status_code == 400
    assert service.http.get(graph).json() == before
    assert service.http.put(f"{graph}/model", content=whole).json() == {"model": before["model"]}


def test_a_restored_backup_scores_as_the_graph_would_have(service, name, new_graph, oddlink, edges, tmp_path):
    results(service, name, edges[:500])
    oddlink("admin", "backup", "--out", tmp_path / "backup")
    expected, copy = results(service, name, edges[500:1200]), new_graph(None)
    oddlink("admin", "restore", tmp_path / "backup", graph=copy)
    assert results(service, copy, edges[500:1200]) == expected
    with pytest.raises(RefusedError, match="409"):
        oddlink("admin", "restore", tmp_path / "backup")
    oddlink("admin", "restore", tmp_path / "backup", "--replace")
    assert results(service, name, edges[500:1200]) == expected


def test_erasing_and_deleting_need_a_yes(service, name, oddlink):
    results(service, name, {"u": "erase/me", "v": "server-1"})
    with pytest.raises(RefusedError, match="no node called 'erase'"):
        oddlink("admin", "erase", "erase", "--yes")
    for words, path in ((["erase", "erase/me"], f"{name}/nodes/erase%2Fme"), (["delete"], name)):
        with pytest.raises(InputError, match="--yes"):
            oddlink("admin", *words)
        assert service.http.get(f"/v1/graphs/{path}").status_code == 200
        oddlink("admin", *words, "--yes")
        assert service.http.get(f"/v1/graphs/{path}").status_code == 404
    assert name not in oddlink("admin", "list").split()
    assert "erase/me" not in service.log


def test_the_switches_show_in_the_graph(oddlink):
    oddlink("admin", "freeze")
    oddlink("admin", "threshold", "fixed", 4.5)
    lines = [line.split() for line in oddlink("admin", "show").splitlines()]
    assert ["frozen", "yes"] in lines
    assert ["threshold", "4.5"] in lines
    assert ["rule", "fixed", "4.5"] in lines
    assert ["frozen", "no"] in [line.split() for line in oddlink("admin", "thaw").splitlines()]


def test_send_posts_a_file_in_time_order_and_tail_prints_its_alerts(
    service, name, new_graph, oddlink, edges, edge_stream, tmp_path
):
    expected = [result["score"] for result in results(service, new_graph(), edges) if result["alert"]]
    cut = int((edge_stream["t"] > edge_stream["t"][700]).arg_max())
    edge_stream[cut:].write_csv(tmp_path / "later.csv")
    edge_stream[:cut].rename({"u": "src", "v": "dst"}).write_ndjson(tmp_path / "earlier.jsonl")
    lines = [line.split() for line in oddlink("send", tmp_path / "later.csv", tmp_path / "earlier.jsonl").splitlines()]
    assert ["accepted", "2,000"] in lines
    assert ["alerts", str(len(expected))] in lines
    printed = oddlink("tail", "--after", -1, "--count", len(expected), "--json").splitlines()
    assert [json.loads(line)["score"] for line in printed] == expected
    assert "stranger -> server-" in oddlink("tail", "--after", -1, "--count", len(expected))


def test_send_says_when_it_makes_a_graph_since_the_name_may_be_a_slip(service, edge_stream, tmp_path):
    edge_stream[:5].write_csv(tmp_path / "few.csv")
    words = "send", tmp_path / "few.csv", "--url", service.url, "--graph", "defualt"
    assert ["no graph called defualt" in command.oddlink(*words).stderr for _ in range(2)] == [True, False]
    service.http.delete("/v1/graphs/defualt")


def test_send_posts_logons_as_they_are_scored_offline(
    new_graph, oddlink, logon_bundle, logon_stream, service, tmp_path
):
    name, logons = new_graph(logon_bundle), logon_stream[:2000]
    logons.write_csv(tmp_path / "logons.csv")
    service.http.put(f"/v1/graphs/{name}/threshold", json={"rule": "fixed", "value": 2})
    oddlink("send", tmp_path / "logons.csv", "--batch-size", 300, graph=name)
    scorer = GraphScorer(Bundle.load(logon_bundle).state())
    scorer.apply(SetThreshold(Threshold("fixed", 2)))
    expected = scorer.score_frame(logons).filter("alert")["score"].to_list()
    alerts = service.http.get(f"/v1/graphs/{name}/alerts?limit=2000").json()["alerts"]
    assert [alert["score"] for alert in alerts] == expected != []


@pytest.mark.parametrize("header", ["u,v,t,note", "user,destination,time,outcome"])
def test_a_file_that_is_sent_twice_counts_once_and_its_equal_rows_all_count(new_graph, oddlink, tmp_path, header):
    (tmp_path / "rows.csv").write_text(header + "\nann,db,1700000000,failure" * 5)
    name = new_graph(None)

    def accepted(*options):
        lines = oddlink("send", tmp_path / "rows.csv", "--batch-size", 2, *options, graph=name).splitlines()
        return next(line.split()[1] for line in lines if "accepted" in line)

    assert [accepted(), accepted(), accepted("--again")] == ["5", "0", "5"]
