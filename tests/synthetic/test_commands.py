import polars as pl
import pytest

from oddlink.errors import InputError
from oddlink.events.files import read_history
from oddlink.synthetic.company.simulation import CAMPAIGNS, midnight, simulate
from oddlink.synthetic.paper_graph import paper_graph
from tests.command import oddlink

SMALL = ("--nodes", 100, "--edges", 4_000, "--dimensions", 25)

pytestmark = pytest.mark.usefixtures("in_a_folder")


def read(path):
    return read_history([path]).frame


@pytest.mark.parametrize("name", ["graph.csv", "graph.jsonl.gz", "graph.parquet"])
def test_synth_writes_a_file_that_reads_back_as_the_graph(name):
    oddlink("synth", "--out", name, "--seed", 4, *SMALL)
    assert read(name).equals(paper_graph(nodes=100, edges=4_000, dimensions=25, seed=4))


def test_inject_writes_the_whole_graph_or_its_history_apart():
    oddlink("synth", "--out", "graph.csv", *SMALL)
    oddlink("inject", "graph.csv", "--type", "s-c", "--out", "whole.csv")
    oddlink("inject", "graph.csv", "--type", "s-c", "--out", "live.csv", "--train-out", "history.csv")
    graph, whole, history, live = map(read, ("graph.csv", "whole.csv", "history.csv", "live.csv"))
    assert whole.filter(label=0).select(graph.columns).sort(pl.all()).equals(graph.sort(pl.all()))
    assert len(history) == pytest.approx(0.7 * len(graph), abs=1)
    assert history["label"].sum() == 0
    assert live["label"].sum() == pytest.approx(0.05 * 0.3 * len(graph), abs=2)
    assert whole.tail(len(live)).equals(live)


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
def test_simulate_writes_a_clean_history_and_live_days_that_read_back(suffix):
    said = oddlink(
        "simulate", "--users", 30, "--days", 6, "--out", f"live.{suffix}", "--train-out", f"past.{suffix}"
    ).stdout
    expected = simulate(users=30, days=6)
    live, past = read(f"live.{suffix}"), read(f"past.{suffix}")
    assert live.select(expected.columns).equals(expected.filter(pl.col("time") >= midnight(3)))
    assert len(past) + len(live) == len(expected)
    assert past["label"].sum() == 0
    assert all(name in said for name in CAMPAIGNS)


def test_simulate_passes_on_its_options():
    options = ("--seed", 2, "--attack", "scan", "--campaigns", 3, "--attacks-from", 5, "--shift-day", 2)
    oddlink("simulate", "--users", 30, "--days", 6, "--out", "a.parquet", *options)
    expected = simulate(users=30, days=6, seed=2, attacks=["scan"], campaigns=3, attacks_from=5, shift_day=2)
    assert pl.read_parquet("a.parquet").equals(expected)
    oddlink("simulate", "--users", 30, "--days", 6, "--out", "b.parquet", "--no-attacks", "--start", "2024-02-29")
    clean = pl.read_parquet("b.parquet")
    assert clean["label"].sum() == 0
    assert clean["time"][0] == pytest.approx(1_709_164_800, abs=3_600)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("inject", "graph.csv", "--type", "c", "--out", "out.csv"), "these edges have none"),
        (("inject", "graph.csv", "--type", "x", "--out", "out.csv"), "unknown anomaly type"),
        (("inject", "graph.csv", "--type", "t", "--out", "./graph.csv"), "would be overwritten"),
        (("simulate", "--out", "out.csv", "--train-out", "out.csv"), "two outputs"),
        (("simulate", "--out", "out.csv", "--no-attacks", "--attack", "scan"), "not both"),
        (("synth", "--out", "out.xlsx"), "end its name in"),
    ],
)
def test_a_refused_command_writes_nothing(tmp_path, arguments, cause):
    paper_graph(nodes=100, edges=1_000, dimensions=0).write_csv("graph.csv")
    before = (tmp_path / "graph.csv").read_bytes()
    with pytest.raises(InputError, match=cause):
        oddlink(*arguments)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]
