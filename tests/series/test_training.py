"""Graphs, seasons, and what training says and refuses."""

from pathlib import Path

import numpy as np
import pytest

from oddlink.errors import InputError, TrainingError
from oddlink.events.times import rfc3339
from oddlink.series import gdn_network
from oddlink.series.evaluation import evaluate, root_cause_share
from oddlink.series.files import read_labels, read_root_causes, read_series
from oddlink.series.history import History, grid_of
from oddlink.series.offline import check_fit
from oddlink.series.scorer import SeriesScorer
from oddlink.series.season import find_period
from oddlink.series.settings import Grid, SeriesOptions
from oddlink.series.synthetic import metrics
from oddlink.series.train import train
from tests.series.cases import DAY, changed, scorer_for

DATA = Path(__file__).parents[3] / "shared" / "data" / "series"


def neighbors_of(scorer, name):
    return {edge.neighbor: edge for edge in scorer.localizer.edges() if edge.series == name}


@pytest.mark.parametrize("graph", ["correlation", "dtw", "learned"])
def test_each_graph_joins_the_series_of_one_group_even_when_one_is_inverted(past, graph, monkeypatch):
    monkeypatch.setattr(gdn_network, "_STEPS", 100)
    scorer = scorer_for(changed(past, slice(None), 5, -past.values[:, 5]), graph=graph, neighbors=3)
    assert set(neighbors_of(scorer, "m0")) == {"m1", "m2", "m3"}
    assert set(neighbors_of(scorer, "m4")) == {"m5", "m6", "m7"}


def test_warping_finds_a_lag_that_correlation_misses_and_the_model_uses_it():
    random = np.random.default_rng(0)
    values = random.normal(size=(1300, 6))
    values[7:, 1] = values[:-7, 0] + 0.05 * random.normal(size=1293)
    rows = History(list("abcdef"), values)
    broken = changed(rows[1200:], slice(50, None), 1, random.normal(size=50)).batch()
    scorer = scorer_for(rows[:1200], graph="dtw", neighbors=1)
    assert neighbors_of(scorer, "b")["a"].lag == 7
    assert scorer.score(broken).alert[50:].mean() > 0.8
    assert scorer_for(rows[:1200]).score(broken).alert[50:].mean() < 0.1


def test_a_topology_is_taken_as_given(past):
    options = SeriesOptions(topology=[("from", "to"), ("m0", "m9"), ("m0", "m1"), ("m1", "ghost")])
    assert train(past, options).training["notes"] == ["these series are in the topology and not in the history: ghost"]
    edges = {(edge.series, edge.neighbor) for edge in scorer_for(past, topology=options.topology).localizer.edges()}
    assert edges == {("m0", "m9"), ("m9", "m0"), ("m0", "m1"), ("m1", "m0")}
    with pytest.raises(TrainingError, match="no edge of the topology"):
        train(past, SeriesOptions(topology=[("x", "y")]))


@pytest.mark.parametrize("period", [24, 288, 62.83])
def test_the_period_is_found_whole_or_not(period):
    ticks, random = np.arange(4000), np.random.default_rng(0)
    values = np.sin(2 * np.pi * ticks[:, None] / period + np.arange(3)) + 0.3 * random.normal(size=(4000, 3))
    assert find_period(values, ticks, Grid()) == pytest.approx(period, abs=0.05)


@pytest.mark.parametrize("wrong_by", [-3e7, 3e7])
def test_a_row_with_a_wrong_time_is_named_and_changes_nothing_else(past, wrong_by):
    t = past.t + wrong_by * (np.arange(len(past)) == 500)
    bundle, without = train(History(past.names, past.values, t)), train(past[np.arange(len(past)) != 500])
    assert f"far from all others are left out: 1, such as {rfc3339(t[500])}" in bundle.training["notes"][0]
    assert bundle.model.name == without.model.name


def test_the_season_is_found_though_the_last_rows_follow_a_long_outage(past):
    t = past.t + 3e7 * (np.arange(len(past)) >= len(past) - 100)
    assert scorer_for(History(past.names, past.values, t)).describe().period == DAY


def test_a_brief_job_that_keeps_its_time_is_expected_and_missed_when_it_fails():
    rows, row = metrics(7200, 12), np.arange(7200)
    job = 5 + np.random.default_rng(0).normal(size=7200) + 80 * ((row % 60 < 2) & (row < 7000))
    rows = changed(rows, slice(None), 11, job)
    scores = scorer_for(rows[:5760]).score(rows[5760:].batch())
    assert scores.alert[: 7000 - 5760].sum() <= 3
    found = scores.results()[7021 - 5760].series[0]
    assert (found.name, found.expected) == ("m11", pytest.approx(85, abs=10))


def test_a_week_is_preferred_to_a_day_only_where_weekends_differ():
    ticks, grid = np.arange(24 * 7 * 5), Grid(True, 0, 3600)
    daily = np.sin(2 * np.pi * ticks / 24) + 0.1 * np.random.default_rng(0).normal(size=len(ticks))
    assert find_period(daily[:, None], ticks, grid) == 24
    assert find_period((daily - 2 * (ticks // 24 % 7 >= 5))[:, None], ticks, grid) == 168
    assert find_period(np.random.default_rng(0).normal(size=(840, 3)), ticks, grid) == 0


@pytest.mark.parametrize("seed", range(5))
def test_times_that_jitter_by_a_fifth_of_the_step_still_give_it(seed):
    t = 1.7e9 + 300 * (np.arange(2000) + np.random.default_rng(seed).uniform(-0.2, 0.2, 2000))
    assert grid_of(t, np.zeros((len(t), 1), bool)).step == 300


def test_times_that_jitter_give_the_step_and_its_offset():
    grid = grid_of(
        1e9 + 7 + 15 * np.arange(500) + np.random.default_rng(0).uniform(-1, 1, 500), np.zeros((500, 1), bool)
    )
    assert grid.step == 15
    assert (grid.origin - 1e9) % 15 == pytest.approx(7, abs=0.2)


@pytest.mark.parametrize("kind", ["noise", "walks", "one season"])
def test_training_says_when_the_graph_adds_nothing(kind, bundle):
    values = np.random.default_rng(1).normal(size=(2000, 10))
    season = 3 * np.sin(2 * np.pi * np.arange(2000) / 100)[:, None]
    values = {"noise": values, "walks": values.cumsum(axis=0), "one season": values + season}[kind]
    assert "the graph adds nothing" in train(History(list("abcdefghij"), values)).training["notes"][0]
    assert (bundle.training["helped"], bundle.training["notes"]) == (12, [])


def test_empty_constant_and_ever_growing_series_are_named(past, calm):
    rows = changed(changed(changed(past, slice(None), 0, np.nan), slice(None), 1, 5.0), slice(None), 2, past.t)
    notes = "\n".join(train(rows).training["notes"])
    assert all(each in notes for each in ("left out: m0", "large deviation: m1", "rate instead: m2"))
    scorer = scorer_for(changed(past, slice(None), 1, 0.0))
    scores = scorer.score(changed(changed(calm[:100], slice(None), 1, 0.0), 60, 1, 1.0).batch())
    assert not scores.alert[:60].any()
    assert scores.alerts[0].source == "m1"


def test_a_history_with_a_glitch_holes_a_gap_and_repeats_still_catches_the_fault(past, later):
    random = np.random.default_rng(0)
    dirty = changed(changed(past, 700, 0, 1e12), *np.nonzero(random.random(past.values.shape) < 0.05), np.nan)
    scorer = scorer_for(dirty[random.permutation(np.r_[0:900, 1000:2000, 5:20])])
    assert scorer.settings.period == DAY
    scores = scorer.score(later.batch())
    assert scores.alert[475:550].mean() > 0.3
    assert scores.alert[:400].sum() <= 2


@pytest.mark.parametrize("size", [1, 2])
@pytest.mark.parametrize("detector", ["graph", "pca"])
def test_the_smallest_histories_train(size, detector, past):
    rows = History(past.names[:size], past.values[:200, :size])
    assert np.isfinite(scorer_for(rows[:100], detector=detector).score(rows[100:].batch()).score).all()


def test_what_cannot_be_trained_is_refused(past):
    with pytest.raises(TrainingError, match="at least 100 rows, and there are 99"):
        train(past[:99])
    with pytest.raises(TrainingError, match="no series has 30 values"):
        train(changed(past, slice(10, None), slice(None), np.nan))
    with pytest.raises(TrainingError, match="at least twice"):
        train(past, SeriesOptions(period=1440))
    with pytest.raises(TrainingError, match="dtw takes at most 1,000 series"):
        train(History(list(map(str, range(1001))), np.zeros((100, 1001))), SeriesOptions(graph="dtw"))
    with pytest.raises(TrainingError, match="pca takes at most 1,000 series"):
        train(History(list(map(str, range(1001))), np.zeros((100, 1001))), SeriesOptions(detector="pca"))
    with pytest.raises(InputError, match="no detector 'arima'"):
        SeriesOptions(detector="arima")


def test_root_cause_is_the_share_of_true_series_in_as_many_top_places():
    deviations = np.array([[9, 1, 1, 1], [1, 5, 7, np.nan], [0, 0, 1, 2.0]])
    assert root_cause_share(deviations, list("abcd"), [(0, 1, ["a", "b"]), (2, 2, ["d"])]) == (0.5 + 1) / 2


@pytest.mark.skipif(not DATA.exists(), reason="the public ASD data is not in ../shared/data")
def test_the_default_meets_its_targets_on_asd():
    figures = []
    for server in (DATA / "asd").iterdir():
        past, later = (read_series(server / f"{part}.csv.gz").history for part in ("train", "test"))
        causes = read_root_causes(server / "root_causes.txt", later.names)
        figures.append(evaluate(past, later, read_labels(server / "test_labels.csv.gz"), causes))
    assert np.mean([each.ap for each in figures]) >= 0.5
    assert np.mean([each.root_cause for each in figures]) >= 0.85


def test_scrapes_that_were_joined_at_different_seconds_keep_their_step(past):
    values = np.repeat(past.values, 2, axis=0)
    values[::2, :4] = values[1::2, 4:] = np.nan
    joined = History(past.names, values, np.add.outer(past.t, [0, 7]).ravel())
    scorer = scorer_for(joined)
    assert (scorer.settings.grid.step, scorer.settings.period) == (300, DAY)
    np.testing.assert_array_equal(scorer.memory.history().values, past.values)
    assert check_fit(scorer, joined) == []


def test_a_counter_is_named_though_it_is_read_more_often_than_scraped(past):
    notes = train(changed(past, slice(None), 3, np.arange(len(past)) // 8)).training["notes"]
    assert [note.endswith("give a counter's rate instead: m3") for note in notes] == [True]


def test_a_series_that_began_late_in_the_last_season_is_kept_and_named(past):
    bundle = train(changed(changed(past, slice(-100), 4, np.nan), slice(-250), 5, np.nan))
    assert SeriesScorer(bundle.state()).names == past.names
    assert any("only a part of the season" in note and note.endswith(": m4") for note in bundle.training["notes"])
