"""Training from, and polling, a real Prometheus."""

import json
import subprocess
import time

import numpy as np
import pytest

from oddlink.bundle import Bundle
from oddlink.errors import InputError
from oddlink.series.history import History
from oddlink.series.scorer import SeriesScorer
from oddlink.series.synthetic import drifting_apart, metrics
from oddlink_service.prometheus import seconds_of_duration
from tests.incidents.receivers import Monitor
from tests.series.cases import oddlink
from tests.servers import wait_until
from tests.service import Service

PAST, MISSED, COMING = 2500, 300, 900
"""Seconds: of the history, between its end and the test's start, and from then on."""


@pytest.fixture(scope="module")
def rows():
    made = drifting_apart(metrics(PAST + MISSED + COMING, 4, day=288), 0, 1, slice(PAST + 100, PAST + 250))
    names = [f'load{{host="h{column}",zone="a \\"b\\""}}' for column in range(4)]
    return History(names, made.values, int(time.time()) - PAST - MISSED + np.arange(len(made), dtype=float))


@pytest.fixture(scope="module")
def prometheus(rows, tmp_path_factory):
    folder = tmp_path_factory.mktemp("prometheus")
    samples = (
        f"{name} {value!r} {t:.0f}\n"
        for name, column in zip(rows.names, rows.values.T.tolist(), strict=True)
        for value, t in zip(column, rows.t, strict=True)
    )
    (folder / "samples").write_text("".join(samples) + "# EOF\n")
    backfill = ["promtool", "tsdb", "create-blocks-from", "openmetrics", folder / "samples", folder / "data"]
    subprocess.run(backfill, check=True, capture_output=True)
    (folder / "prometheus.yml").write_text("global: {}\n")
    arguments = f"--config.file={folder}/prometheus.yml", f"--storage.tsdb.path={folder}/data"
    with Monitor(folder, ["prometheus"], *arguments) as prometheus:
        prometheus.start()
        yield prometheus


def train(prometheus, rows, out, *queries):
    span = "--span", f"{PAST}s", "--step", "1s", "--end", int(rows.t[PAST - 1])
    return oddlink("train", "--prometheus-url", prometheus.url, *(f"--query={q}" for q in queries), *span, "--out", out)


def test_a_model_trained_on_a_range_query_catches_up_and_goes_on_polling(prometheus, rows, tmp_path):
    train(prometheus, rows, tmp_path / "bundle", "load")
    scorer = SeriesScorer(Bundle.load(tmp_path / "bundle").state())
    held = scorer.memory.history()
    assert held.names == rows.names
    np.testing.assert_array_equal(held.values, rows.values[:PAST])
    models = "--model", f"hosts={tmp_path / 'bundle'}", "--model", f"wrong={tmp_path / 'bundle'}"
    with Service(*models, "--prometheus-url", prometheus.url, "--poll", "wrong=load{") as service:

        def polled():
            return service.http.get("/v1/series/hosts").json()["rows"]

        wait_until(lambda: polled() >= MISSED - 2, "the missed steps")
        caught_up = polled()
        wait_until(lambda: polled() > caught_up, "a later step")
        served = service.http.get("/v1/series/hosts/recent", params={"since": rows.t[PAST], "limit": 1440}).json()
        assert served["score"] == scorer.score(rows[PAST : PAST + len(served["t"])].batch()).score.tolist()
        incident = service.http.get("/v1/series/hosts/incidents", params={"order": "alerts"}).json()["incidents"][0]
        assert set(incident["path"][:2]) == set(rows.names[:2])
        assert service.metric("oddlink_series_deviation", graph="hosts", series=rows.names[0]) > 0
        assert service.metric("oddlink_series_job_failures_total", graph="wrong", job="poll") >= 1
        assert any("refused the query" in json.loads(line).get("cause", "") for line in service.log.splitlines())


def test_queries_that_lose_their_metric_names_are_told_apart_by_alias(prometheus, rows, tmp_path):
    with pytest.raises(InputError, match="write each as NAME=QUERY"):
        train(prometheus, rows, tmp_path, "sum(load)", "max(load)")
    train(prometheus, rows, tmp_path, "all=sum(load)", 'top = max by (host) (load{host=~"h0"})')
    assert Bundle.load(tmp_path).model.settings["names"] == ["all", 'top{host="h0"}']


def test_a_query_that_matches_nothing_is_named(prometheus, rows, tmp_path):
    said = train(prometheus, rows, tmp_path / "bundle", "load", "laod")
    assert "'laod' gives no series" in said
    assert "'load'" not in said


def test_what_goes_wrong_is_named_and_no_password_is(prometheus, rows, tmp_path):
    with pytest.raises(InputError, match=r"refused the query.*parse error"):
        train(prometheus, rows, tmp_path, "load{")
    with pytest.raises(InputError, match="no series for the queries"):
        train(prometheus, rows, tmp_path, "nothing")
    url = f"http://me:hunter2@{prometheus.address}/elsewhere"
    with pytest.raises(InputError, match="404") as refusal:
        oddlink("train", "--prometheus-url", url, "--query", "load", "--out", tmp_path)
    assert "hunter2" not in str(refusal.value)


def test_durations():
    assert [seconds_of_duration(text, "") for text in ("90", "500ms", "1h30m", "7d")] == [90, 0.5, 5400, 604_800]
    with pytest.raises(InputError, match="--step must be a duration"):
        seconds_of_duration("5 minutes", "--step")
