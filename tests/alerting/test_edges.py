"""What alerts among plain edges, what goes on alerting, and what settles."""

import numpy as np
import polars as pl
import pytest

from oddlink.bundle import Bundle
from oddlink.commands import AddMute, Freeze, SetVerdict
from oddlink.events.frames import batch_of
from oddlink.scorer import GraphScorer
from oddlink.training.train import train
from tests.conftest import QUICK, office

DAY = 86_400


def edges(u, v, t, auth="kerberos", size=400.0):
    return pl.DataFrame({"t": np.asarray(t, float)}).with_columns(
        u=pl.Series(np.resize(u, len(t))), v=pl.Series(np.resize(v, len(t))), auth=pl.lit(auth), bytes=size
    )


def amid(graph, extra, days):
    """The results of some edges, given in seconds from now, sent amid so many days of normal traffic."""
    now = graph.describe().time
    normal = office(int(days * DAY / 30), seed=int(now), start=now).with_columns(label=False)
    stream = pl.concat([normal, extra.with_columns(pl.col("t") + now, label=True)], how="diagonal")
    stream = stream.sort("t", maintain_order=True)
    return graph.score_frame(stream, record=True).filter(stream["label"])


def test_a_flood_on_a_known_pair_alerts_as_a_burst_to_its_end(graph):
    flood = amid(graph, edges("person-1", "server-1", np.arange(20_000) / 2), days=0.2)
    assert flood["alert"][300:].all()
    assert set(flood["kind"][300:]) == {"burst"}


def test_repeats_within_a_timestamp_are_a_burst_of_their_pair_and_not_of_its_ends(graph):
    now = graph.describe().time + 60
    flood = graph.score_frame(edges("person-1", "server-1", [now] * 3000))
    bystander = graph.score_frame(edges("person-2", "server-1", [now + 1]))
    assert flood["alert"][-1000:].all()
    assert bystander["part:burst"][0] < 3


def test_a_flood_does_not_change_what_other_edges_score(graph, edge_stream):
    probe = batch_of(edges("stranger", "server-3", [edge_stream["t"][0]], "telnet", 1e6))
    before = graph.score(probe, learn=False).score[0]
    graph.score_frame(edges("person-1", "server-1", edge_stream["t"][0] + np.arange(50_000) / 500))
    assert graph.score(probe, learn=False).score[0] == pytest.approx(before, abs=0.7)
    assert graph.describe().threshold < 3.3 < before


def test_a_scan_alerts_and_names_the_hosts_scanned_before(graph, edge_stream):
    results = graph.score(batch_of(edge_stream)).results()
    scan = [result for result, u in zip(results, edge_stream["u"], strict=True) if u == "stranger"]
    assert sum(result.alert for result in scan) >= 28
    assert sum(result.alert for result in results) <= 30 + 8
    assert "new-pair" in scan[-1].flags
    assert scan[-1].neighbors[0].node.startswith("server-")
    assert scan[-1].neighbors[0].reason.startswith("was reached by stranger ")


def test_a_hop_names_the_node_that_led_to_it(graph):
    now = graph.describe().time
    hops = edges(["stranger", "person-7"], ["person-7", "person-50"], [now + 10, now + 250], "telnet", 1e6)
    result = graph.score(batch_of(hops), explain="all").results(explain="all")[1]
    assert (result.neighbors[0].node, result.neighbors[0].of) == ("stranger", "u")
    assert result.neighbors[0].reason.startswith("reached person-7 4 min earlier, score ")
    assert result.parts["path"] > 3


def test_an_odd_edge_does_not_clear_itself_by_repetition(graph):
    repeats = amid(graph, edges("stranger", "server-3", 60 + 120.0 * np.arange(100), "telnet", 1e6), days=0.2)
    assert repeats["alert"].all()


def test_a_lasting_change_settles_within_a_week(graph):
    hourly = amid(graph, edges("new-job", "server-3", 3600.0 * np.arange(1, 8 * 24), "telnet", 1e6), days=8)
    assert hourly["alert"][0]
    assert not hourly["alert"][-48:].any()


def test_a_nightly_burst_settles_within_a_week(graph):
    nights = np.concatenate([day * DAY + 600 + np.arange(600) / 2 for day in range(8)])
    alerts = amid(graph, edges("person-1", "server-1", nights), days=8)["alert"].to_numpy().reshape(8, -1)
    assert alerts[0].sum() > 300
    assert alerts[-1].sum() <= 2


def test_a_nightly_edge_that_the_network_finds_odd_on_a_known_pair_settles_within_a_week(graph):
    nightly = amid(graph, edges("person-1", "server-1", 600 + DAY * np.arange(8.0), "telnet", 1e6), days=8)
    assert nightly["alert"][:3].all()
    assert not nightly["alert"][-2:].any()


def test_nothing_settles_while_learning_is_frozen(graph):
    graph.apply(Freeze(True))
    hourly = amid(graph, edges("new-job", "server-3", 3600.0 * np.arange(1, 8 * 24), "telnet", 1e6), days=8)
    assert hourly["alert"].all()


@pytest.mark.parametrize(("verdict", "alerts"), [("benign", False), ("malicious", True)])
def test_a_verdict_decides_whether_a_pair_alerts_from_then_on(graph, verdict, alerts):
    assert amid(graph, edges("stranger", "server-3", [60], "telnet", 1e6), days=0.01)["alert"].all()
    (incident,) = (i for i in graph.casebook.incidents().items if i.origin == "stranger")
    graph.apply(SetVerdict(incident.id, verdict, 0.0))
    later = amid(graph, edges("stranger", "server-3", 3600.0 * np.arange(7 * 24), "telnet", 1e6), days=7)
    assert set(later["alert"]) == {alerts}


def test_a_benign_verdict_on_one_edge_does_not_excuse_a_flood_and_one_on_the_flood_does(graph):
    for count, alerts in ((1, True), (3000, True), (3000, False)):
        sent = amid(graph, edges("stranger", "server-3", 60 + np.arange(count) / 5, "telnet", 1e6), days=0.01)
        assert sent["alert"][-1] == alerts
        for incident in graph.casebook.incidents().items:
            graph.apply(SetVerdict(incident.id, "benign", 0.0))


@pytest.mark.parametrize(("rows", "seconds"), [(400, 600), (1000, 3600), (3000, 4 * 3600)])
@pytest.mark.parametrize("attack", ["scan", "flood"])
def test_a_scan_or_a_flood_alerts_in_a_graphs_first_hours(rows, seconds, attack):
    cold = GraphScorer.cold()
    normal = office(rows).with_columns(t=1e9 + pl.int_range(rows) * seconds / rows)
    assert not cold.score_frame(normal)["alert"].any()
    targets = [f"host-{n}" for n in range(200)] if attack == "scan" else ["server-3"] * 20_000
    sent = edges("person-1", targets, 1e9 + seconds + np.linspace(1, 60, len(targets)))
    assert cold.score_frame(sent)["alert"][-100:].all()


@pytest.mark.parametrize("gap", [0.05, 1.0, 2.0])
def test_a_steady_feed_to_one_host_is_quiet_from_a_cold_start(gap):
    feed = edges([f"client-{n}" for n in range(9)], "server", 1e9 + gap * np.arange(40_000))
    assert not GraphScorer.cold().score_frame(feed)["alert"].any()


@pytest.mark.parametrize("columns", [["auth"], ["bytes"], ["auth", "bytes"]], ids="-".join)
def test_a_value_that_is_left_out_is_no_anomaly(graph, edge_bundle, edge_stream, columns):
    normal = edge_stream.filter(pl.col("u") != "stranger")
    whole = GraphScorer(Bundle.load(edge_bundle).state()).score_frame(normal)["score"]
    assert (graph.score_frame(normal.drop(columns))["score"] > 2).mean() < (whole > 2).mean() + 0.003


@pytest.mark.parametrize(("drifts", "alerts"), [(False, True), (True, False)], ids=["once", "drifting"])
def test_a_number_far_past_the_history_alerts_unless_it_drifted_there(edge_history, edge_stream, drifts, alerts):
    def with_level(frame, offset):
        return frame.with_columns(level=np.random.default_rng(0).normal(offset, 1, len(frame)))

    graph = GraphScorer(train(with_level(edge_history, 0), options=QUICK).state())
    normal = office(30_000, seed=1, start=edge_history["t"][-1])
    offsets = np.linspace(0, 20, len(normal)) if drifts else np.where(np.arange(len(normal)) % 2000 == 1999, 20, 0)
    found = graph.score_frame(with_level(normal, offsets))["alert"]
    assert set(found[1999::2000]) == {alerts}
    assert found.mean() < 0.01


def test_a_mute_withholds_the_alert_and_leaves_the_score(graph):
    now = graph.describe().time
    odd = batch_of(edges("stranger", "server-3", [now + 60], "telnet", 1e6))
    unmuted = graph.score(odd, learn=False).results()[0]
    graph.apply(AddMute("stranger", None, now + DAY, "", now))
    muted = graph.score(odd).results()[0]
    assert (unmuted.alert, muted.alert, muted.score) == (True, False, unmuted.score)
    assert "muted" in muted.flags
    assert not graph.casebook.alerts().items


def test_a_graph_with_no_bundle_is_quiet_while_all_is_new_and_then_catches_attacks(edge_history, edge_stream):
    graph = GraphScorer.cold()
    young = graph.score(batch_of(edge_history))
    assert young.alert.mean() < 0.005
    assert graph.casebook.opened <= 10 * 2  # the budget, for two days
    assert all("warming" in result.flags for result in young.results())
    assert graph.score_frame(edge_stream).filter(edge_stream["u"] == "stranger")["alert"].sum() >= 20
    assert amid(graph, edges("person-1", "server-1", np.arange(1000) / 10), days=0.01)["alert"][500:].all()
