import json

import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

from oddlink.detectors.contract import TrainingOptions
from oddlink.errors import InputError
from oddlink.scorer import GraphScorer
from oddlink.synthetic.injection import injected_splits
from oddlink.training.evaluation import evaluate, split_at_first_anomaly
from oddlink.training.metrics import measure
from oddlink.training.train import train
from oddlink_service.cli.main import app
from tests.command import oddlink
from tests.conftest import office


def attacked(history):
    """Four scans by strangers, then two logins that look like any other."""
    row = pl.int_range(pl.len())
    scan, quiet = row.is_in([600, 700, 800, 900]), row.is_in([1000, 1100])
    return history.with_columns(
        t=row.cast(pl.Float64) * 30,
        u=pl.when(scan).then(pl.format("stranger-{}", row)).otherwise("u"),
        label=(scan | quiet).cast(pl.Int8),
        label_name=pl.when(scan).then(pl.lit("scan")).when(quiet).then(pl.lit("quiet")),
    )


def test_metrics_of_a_worked_case():
    labels, scores = np.array([1, 0, 1, 0, 0]) == 1, np.array([9.0, 7.0, 7.0, 7.0, 1.0])
    # Of six pairs, four are in order and two tie. One place is left for three equal scores.
    assert measure(labels, scores) == pytest.approx((100 * 5 / 6, 100 * (1 + 2 / 4) / 2, 100 * (1 + 1 / 3) / 2))


def test_the_scores_measured_are_those_served_for_the_test_split(history):
    options = TrainingOptions(hide_ties=True)
    (run,) = evaluate(history, ["edgebank"], types=["s-c"], injection_seeds=[7], options=options).runs
    splits = injected_splits(history, "s-c", seed=7)
    scorer = GraphScorer(train(splits.train, detector="edgebank", options=options).state())
    served = scorer.score_frame(pl.concat(splits[1:]), hide_ties=True).tail(len(splits.test))
    assert np.array_equal(run.scores, served["score"])
    assert np.array_equal(run.labels, splits.test["label"] == 1)
    assert run.metrics.auc > 90


def test_types_that_need_a_message_are_left_out_or_refused(history):
    bare = history.select("u", "v", "t")
    found = evaluate(bare, ["edgebank"], injection_seeds=[0, 1], trainings=2)
    assert [(row.type, row.runs) for row in found.summaries()] == [("t", 4), ("s-c", 4), ("t-s-c", 4)]
    assert found.summaries()[0].spread.auc == pytest.approx(np.std([run.metrics.auc for run in found.runs[:4]], ddof=1))
    with pytest.raises(InputError, match="needs messages that vary"):
        evaluate(bare, ["edgebank"], types=["c"])


def test_a_files_own_anomalies_are_shared_between_validation_and_test_and_measured_by_name(history):
    frame = attacked(history)
    assert [len(split) for split in split_at_first_anomaly(frame)] == [600, 300, 250]
    found = {row.type: row for row in evaluate(frame, ["edgebank"]).summaries()}
    assert {name: row.anomalies for name, row in found.items()} == {"all": 3, "quiet": 2, "scan": 1}
    assert found["scan"].mean.auc > 95 > 80 > found["quiet"].mean.auc


def test_a_files_own_anomalies_do_not_count_among_injected_ones(history):
    (run,) = evaluate(attacked(history), ["edgebank"], types=["t"], injection_seeds=[0]).runs
    assert (run.labels.sum(), (~run.labels).sum()) == (8, 173 - 2)


def test_an_anomaly_too_early_to_train_before_is_refused(history):
    with pytest.raises(InputError, match="only 100 rows come before"):
        evaluate(attacked(history)[500:], ["edgebank"])


def test_only_as_many_rows_as_asked_are_measured(history):
    (run,) = evaluate(history, ["edgebank"], types=["t"], injection_seeds=[0], most_scored=100).runs
    assert len(run.scores) == 100


def test_logons_without_labels_are_measured_as_edges_from_account_to_destination(history):
    logons = history.select(
        time="t", user="u", source=pl.lit(None, pl.String), destination="v", outcome=pl.lit("success")
    )
    (run,) = evaluate(logons, ["edgebank"], types=["s-c"], injection_seeds=[0]).runs
    assert run.metrics.auc > 90


def test_the_command_prints_detectors_side_by_side_as_a_table_and_as_json(history, tmp_path):
    history.write_csv(tmp_path / "edges.csv")
    command = ["evaluate", str(tmp_path / "edges.csv"), "--detector", "edgebank-tw,edgebank", "--type", "s-c"]
    results = json.loads(CliRunner().invoke(app, [*command, "--json"]).stdout)["results"]
    assert [(row["detector"], row["runs"]) for row in results] == [("edgebank-tw", 3), ("edgebank", 3)]
    rows = [line.split() for line in CliRunner().invoke(app, command).stdout.splitlines()[2:]]
    assert [row[:3] for row in rows] == [["s-c", row["detector"], f"{row['mean']['auc']:.2f}"] for row in results[::-1]]


def test_the_command_says_when_labels_leave_little_to_train_on_or_go_unmeasured(tmp_path):
    rows = pl.int_range(pl.len())
    name = pl.when(rows == 400).then(pl.lit("early")).when(rows.is_in([2500, 2600, 2700])).then(pl.lit("late"))
    office(3000).with_columns(label=name.is_not_null().cast(int), label_name=name).write_csv(tmp_path / "edges.csv")
    said = " ".join(oddlink("evaluate", tmp_path / "edges.csv", "--detector", "edgebank").stderr.split())
    assert "only 400 of 3,000 rows" in said
    assert "are not measured: early." in said
