import json
import subprocess
import sys

import numpy as np
import polars as pl
import pytest

from oddlink.bundle import Bundle
from oddlink.errors import OddlinkError
from oddlink.events.frames import batch_of
from oddlink.events.writing import write_frame
from oddlink.scorer import GraphScorer
from oddlink.settings import Threshold
from tests.command import oddlink

QUICK = ("--max-edges", 20_000)

pytestmark = pytest.mark.usefixtures("in_a_folder")


def graph_of(bundle):
    return GraphScorer(Bundle.load(bundle).state())


def scored(frame, bundle, *options, name="new.csv"):
    write_frame(frame, name)
    result = oddlink("score", name, "--model", bundle, "--out", "scores.parquet", *options)
    return pl.read_parquet("scores.parquet"), result


@pytest.mark.parametrize("name", ["new.csv", "new.jsonl.gz", "new.parquet"])
def test_a_file_scores_as_its_rows_do_in_the_library(edge_stream, edge_bundle, name):
    expected = graph_of(edge_bundle).score(batch_of(edge_stream))
    scores, _ = scored(edge_stream, edge_bundle, name=name)
    assert scores.columns[:6] == ["u", "v", "t", "score", "alert", "kind"]
    assert scores["score"].to_list() == expected.score.tolist()
    assert scores["alert"].to_list() == expected.alert.tolist()


def test_rows_are_scored_in_order_of_time_and_written_in_order_of_the_file(edge_stream, edge_bundle):
    stream = edge_stream.unique("t", keep="first", maintain_order=True)
    order = np.random.default_rng(0).permutation(len(stream))
    expected = graph_of(edge_bundle).score(batch_of(stream)).score
    scores, result = scored(stream[order], edge_bundle)
    assert scores["t"].to_list() == stream["t"].gather(order).to_list()
    assert scores["score"].to_list() == expected[order].tolist()
    assert "Sorted by time" in result.stderr

    as_arrived = graph_of(edge_bundle).score(batch_of(stream[order])).score
    scores, result = scored(stream[order], edge_bundle, "--keep-order")
    assert scores["score"].to_list() == as_arrived.tolist() != expected[order].tolist()
    assert "Sorted by time" not in result.stderr


def test_a_bad_row_keeps_its_place_and_changes_no_other_score(edge_stream, edge_bundle):
    good = edge_stream.head(100)
    spoilt = pl.concat([good[:40], good[40].with_columns(bytes=float("inf")), good[40:]])
    scores, result = scored(spoilt, edge_bundle)
    assert scores.select("u", "score", "alert", "error").row(40) == (
        good["u"][40],
        None,
        False,
        "bytes: 'inf' is not a finite number",
    )
    assert scores["score"].drop_nulls().to_list() == graph_of(edge_bundle).score(batch_of(good)).score.tolist()
    assert "new.csv, line 42: bytes" in result.stderr


def test_a_repeated_id_is_a_duplicate_with_no_score(edge_stream, edge_bundle):
    scores, result = scored(edge_stream.head(3).with_columns(id=pl.Series(["a", "b", "a"])), edge_bundle)
    assert scores["duplicate"].to_list() == scores["score"].is_null().to_list() == [False, False, True]
    assert "duplicates, by id" in result.stdout


def test_the_scan_is_an_incident_in_the_summary_and_in_the_file(edge_stream, edge_bundle):
    scores, result = scored(edge_stream, edge_bundle, "--incidents", "incidents.csv")
    incidents = pl.read_csv("incidents.csv")
    assert "stranger" in incidents["origin"].to_list()
    assert incidents["alert_count"].sum() == scores["alert"].sum()
    assert "stranger" in result.stdout


def test_a_threshold_given_to_score_replaces_the_bundles(edge_stream, edge_bundle):
    scores, _ = scored(edge_stream.head(300), edge_bundle, "--threshold", 1)
    assert scores["alert"].to_list() == (scores["score"] >= 1).to_list()
    assert scores["alert"].sum() > 10


def test_a_logon_is_one_row_that_names_its_highest_edge(logon_stream, logon_bundle):
    stream = logon_stream.head(2000)
    scores, _ = scored(stream, logon_bundle)
    assert scores["score"].to_list() == graph_of(logon_bundle).score(batch_of(stream)).score.tolist()
    for row in scores.unique("relation").iter_rows(named=True):
        ends = [f"{'user' if end == 'user' else 'host'}:{row[end]}" for end in row["relation"].split("-")]
        assert [row["u"], row["v"]] == ends


def test_edges_are_not_scored_by_a_model_of_logons(edge_stream, logon_bundle):
    with pytest.raises(OddlinkError, match="the bundle was trained on logons"):
        scored(edge_stream, logon_bundle)


def test_train_says_how_it_read_and_the_bundle_keeps_the_choices(edge_history, edge_stream):
    swapped = {"u": "dst", "v": "src"}
    write_frame(edge_history.head(1500).rename(swapped).with_row_index().with_columns(label=0), "history.csv")
    chosen = ("--u", "dst", "--v", "src", "--threshold", 5, "--max-nodes", 5000)
    lines = oddlink("train", "history.csv", "--out", "first", *chosen, *QUICK).stdout.splitlines()
    said = {line.split()[0]: " ".join(line.split()[1:]) for line in lines}
    assert [said[name] for name in ("dst", "auth", "bytes", "index", "label", "edges")] == [
        "u, the source",
        "message, categorical",
        "message, numeric",
        "left out a row number",
        "label, never a feature",
        "1,500",
    ]
    scores, _ = scored(edge_stream.head(5).rename(swapped), "first")
    assert scores["u"].to_list() == edge_stream["u"].head(5).to_list()

    write_frame(edge_stream.with_columns(hops=1), "later.csv")
    result = oddlink("train", "later.csv", "--out", "second", "--like", "first", *QUICK)
    assert "'hops'" in result.stderr
    second = graph_of("second").describe()
    assert (second.rule, second.limits.nodes) == (Threshold("fixed", 5), 5000)
    graph_of("first").check_roll_out(Bundle.load("second"), replace_memory=False)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("train", "none.csv", "--out", "."), "is not a bundle"),
        (("train", "none.csv", "--out", "few.csv/bundle"), "is not a folder"),
        (("train", "none.csv", "--out", "b", "--detector", "best"), "no detector is called"),
        (("train", "none.csv", "--out", "b", "--epochs", 0), "--epochs must be above 0"),
        (("train", "none.csv", "--out", "b", "--learning-rate", "fast"), "needs a number"),
        (("train", "none.csv", "--out", "b", "--budget", 1, "--threshold", 4), "only one of"),
        (("train", "none.csv", "--out", "b"), "none.csv: no such file"),
        (("train", "few.csv", "--out", "b"), "at least 300"),
        (("score", "few.csv", "--model", "b", "--out", "few.csv"), "would be overwritten"),
        (("score", "few.csv", "--model", "b", "--out", "scores.xlsx"), "end its name in"),
        (("score", "few.csv", "--model", "b", "--out", "scores.csv"), "no such bundle"),
    ],
)
def test_a_command_that_cannot_work_says_why_and_writes_nothing(tmp_path, arguments, cause):
    (tmp_path / "few.csv").write_text("u,v,t\na,b,1\n")
    with pytest.raises(OddlinkError, match=cause):
        oddlink(*arguments)
    assert [path.name for path in tmp_path.iterdir()] == ["few.csv"]


def test_bad_input_is_exit_status_2_and_one_message():
    command = [sys.executable, "-c", "from oddlink_service.cli.main import main; main()", "inspect", "none.csv"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (2, "oddlink: none.csv: no such file\n")


def test_inspect_prints_text_or_json_and_no_control_code(edge_history):
    write_frame(edge_history.rename({"auth": "auth\x1b[31m"}), "history.csv")
    text = oddlink("inspect", "history.csv").stdout
    assert "auth\\x1b[31m" in text
    assert "\x1b" not in text
    (found,) = json.loads(oddlink("inspect", "history.csv", "--json").stdout)["relations"]
    assert (found["edges"], found["shows"]["s-c"], found["shows"]["t"]) == (6000, "clear", "hidden")
