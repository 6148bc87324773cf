"""Results are written as JSON by a kernel. Here they are held to Python's own formatting, and to worked cases."""

import json

import msgspec
import numpy as np
import polars as pl
import pytest

from oddlink.alerting import localization
from oddlink.alerting.explanation import NOT_FILED, explain_rows
from oddlink.alerting.incidents import AlertQuery, IncidentQuery
from oddlink.alerting.spelling import put_rounded, put_thousands
from oddlink.bundle import Bundle
from oddlink.commands import AddMute, Erase, SetThreshold
from oddlink.events.frames import batch_of
from oddlink.graph.edges import PLAIN, SOURCE_TO_DESTINATION, USER_TO_SOURCE
from oddlink.scorer import GraphScorer
from oddlink.settings import Limits, Threshold

AWKWARD = ['say "hi"', "back\\slash", "line\nbreak\ttab\x01\x7f", "{end} ünï 日本", "x" + "\x02" * 249]


def spelt(put, *arguments):
    out = np.zeros(40, np.uint8)
    return out[: put(out, 0, *arguments)].tobytes().decode()


def test_numbers_are_spelt_as_python_spells_them():
    random = np.random.default_rng(0)
    values = [0.0, 0.25, 0.995, 9.99996, -1.5, *(10 ** random.uniform(-5, 6, 2000)).astype(np.float32).tolist()]
    for value in values:
        assert spelt(put_rounded, value, 1) == f"{value:.1f}"
        assert spelt(put_rounded, value, 4) == repr(round(value, 4))
        assert spelt(put_thousands, int(abs(value)) ** 2) == f"{int(abs(value)) ** 2:,}"


@pytest.mark.parametrize(
    ("why", "words"),
    [
        (("CONTACT", PLAIN, False, True, 89.4, 2.25), "was reached by host:ws 89 s earlier (failed), score 2.2"),
        (("ENTRY", SOURCE_TO_DESTINATION, True, False, 90, 5.0), "reached host:ws 2 min earlier, score 5.0"),
        (("ORIGIN", PLAIN, True, False, 7200, 0), "began a chain of odd edges that reached host:ws 2 h earlier"),
        (("CONTACT", USER_TO_SOURCE, True, False, 3e5, 3.0), "logged on from host:ws 3 days earlier, score 3.0"),
        (("USUAL_PEER", USER_TO_SOURCE, True, False, 0, 12_005), "is the usual account from host:ws (12,005 so far)"),
        (("NEW_PEER", USER_TO_SOURCE, False, False, 0, 0), "is a new source for host:ws"),
    ],
)
def test_each_reason_is_put_into_words(why, words):
    graph, logon = GraphScorer.cold(), {"time": 1.0, "user": "ann", "source": "ws", "destination": "db"}
    batch = batch_of(pl.DataFrame([logon | {"outcome": "success"}]))
    _, judged = graph.judge(batch, learn=True, explain="none", hide_ties=False, record=False)
    suspect, directory = judged.suspects[0, 3], graph.passes.directory
    slot = directory.slot_of("host:db")
    suspect["peer"] = slot, graph.passes.judge.records().nodes[slot]["tag"]
    suspect["weight"], suspect["of"], suspect["reason"] = 0.704, localization.SOURCE, getattr(localization, why[0])
    suspect["relation"], suspect["inbound"], suspect["failed"], suspect["age"], suspect["value"] = why[1:]
    (result,) = explain_rows(batch, judged, directory, np.array([0]), np.array([False]), np.array([NOT_FILED]), False)
    (neighbor,) = json.loads(result)["neighbors"]
    assert neighbor.pop("trail", None) == {"ENTRY": "entry", "ORIGIN": "origin"}.get(why[0])
    assert neighbor == {"node": "host:db", "of": "source", "weight": 0.7, "reason": words}


def storm(edge_bundle, edge_stream, size):
    """Most edges alert, and many have awkward names. Returns the graph, and each result."""
    graph = GraphScorer(Bundle.load(edge_bundle).state())
    graph.apply(SetThreshold(Threshold("fixed", 0.2)))
    graph.apply(AddMute("person-3", None, 1e12, "", 0.0))
    renamed = {f"{kind}-{n}": name[:-1] + kind[0] for kind in ("person", "server") for n, name in enumerate(AWKWARD, 4)}
    stream = edge_stream.head(600).with_columns(pl.col("u", "v").replace(renamed))
    scored = (graph.score(batch_of(piece), explain="all") for piece in stream.iter_slices(size))
    return graph, [result for scores in scored for result in scores.results(explain="all")], set(renamed.values())


def test_results_alerts_and_incidents_are_the_same_at_any_size_of_batch(edge_bundle, edge_stream):
    (whole, results, awkward), (single, one_by_one, _) = (storm(edge_bundle, edge_stream, size) for size in (600, 1))
    assert results == one_by_one
    assert whole.state.digest() == single.state.digest()
    assert whole.casebook.incidents(IncidentQuery(limit=1000)) == single.casebook.incidents(IncidentQuery(limit=1000))
    assert awkward <= {neighbor.node for result in results for neighbor in result.neighbors}
    assert any("muted" in result.flags and not result.alert and result.alert_id is None for result in results)
    alerts = whole.casebook.alerts(AlertQuery(limit=1000)).items
    told = [(each.alert_id, each.score, each.parts, each.flags, each.neighbors) for each in results if each.alert]
    assert [(each.id, each.score, each.parts, each.flags, each.neighbors) for each in alerts] == told


def test_erasing_finds_a_name_that_json_escapes(edge_bundle, edge_stream):
    graph, _, _ = storm(edge_bundle, edge_stream, 600)

    def mentions():
        return msgspec.json.encode(graph.casebook.alerts(AlertQuery(limit=1000))).count(b'say \\"hip')

    assert mentions()
    graph.apply(Erase('say "hip'))
    assert not mentions()


def test_a_neighbor_is_named_even_if_a_later_edge_of_the_batch_evicts_it():
    names = [f"n{number}" for number in range(400)]
    chain = pl.DataFrame({"u": names[:-1], "v": names[1:], "t": np.arange(399.0)})
    fan = chain.with_columns(u=pl.col("u").gather(np.arange(399) // 2 * 2))

    def neighbors(size):
        graph = GraphScorer.cold(Limits(nodes=100))
        scored = (graph.score(batch_of(piece), explain="all") for piece in fan.iter_slices(size))
        return [[each.node for each in one.neighbors] for scores in scored for one in scores.results(explain="all")]

    assert neighbors(399) == neighbors(1)
    assert "n51" in neighbors(399)[51]


def test_an_alert_says_whether_its_account_is_at_home_on_the_source(logon_bundle, logon_history):
    graph = GraphScorer(Bundle.load(logon_bundle).state())
    graph.apply(SetThreshold(Threshold("fixed", 0.001)))
    usual = logon_history.filter(outcome="success").drop_nulls(["user", "source", "destination"])
    user, source = usual.group_by("user", "source").len().sort("len", "user").row(-1)[:2]
    logons = {"user": [user, "stranger"], "source": source, "destination": ["new-1", "new-2"], "outcome": "success"}
    graph.score(batch_of(pl.DataFrame({"time": logon_history["time"].max(), **logons})))
    assert [alert.at_home for alert in graph.casebook.alerts().items] == [True, False]
