"""Bad input, alerts, commands and roll-outs."""

import numpy as np
import pytest

from oddlink.bundle import Bundle
from oddlink.commands import AddMute, SetThreshold
from oddlink.errors import BundleError
from oddlink.series.batch import concatenate
from oddlink.series.history import History
from oddlink.series.scorer import SeriesScorer
from oddlink.series.synthetic import metrics
from oddlink.series.train import train
from oddlink.settings import Threshold
from tests.series.cases import DAY, FAULT, changed, scorer_for, shifted, untimed


def test_scores_mean_what_they_say_on_normal_rows():
    rows = metrics(24_000, 8, day=DAY, seed=2)
    scores = scorer_for(rows[:6000]).score(rows[6000:].batch(), record=False)
    assert 0.1 / 1.5 < (scores.score > 1).mean() < 0.1 * 1.5
    assert 0.004 < (scores.score > 2).mean() < 0.02
    assert scores.alert.mean() < 0.003


def test_the_order_of_columns_and_joined_batches_change_nothing(bundle, later):
    backwards = History(later.names[::-1], later.values[:, ::-1], later.t)
    joined = concatenate([later[:10].batch(), backwards[10:].batch()])
    first, *others = (SeriesScorer(bundle.state()).score(b).score for b in (later.batch(), backwards.batch(), joined))
    np.testing.assert_array_equal(others, [first, first])


@pytest.mark.parametrize("hole", [np.nan, np.inf, 1e300])
def test_a_series_that_vanishes_raises_no_alerts_and_is_judged_again_on_its_return(scorer, calm, hole):
    scores = scorer.score(changed(calm[:700], slice(100, 600), 0, hole).batch())
    assert scores.alert.sum() <= 2
    assert np.isnan(scores.deviations[100:600, 0]).all()
    assert np.isfinite(scores.deviations[600:]).all()
    assert scores.results()[100].flags == ["missing"]


@pytest.mark.parametrize("gone", [[2], [2, 3]])
@pytest.mark.parametrize("detector", ["graph", "pca"])
def test_series_that_vanish_hide_no_fault_of_their_neighbors(past, later, gone, detector):
    scores = scorer_for(past, detector=detector).score(changed(later, slice(50, None), gone, np.nan).batch())
    assert scores.alert[FAULT].mean() > 0.2
    assert scores.alert[: FAULT.start].sum() <= 2
    assert {alert.source for alert in scores.alerts if FAULT.start <= alert.id < FAULT.stop} <= {"m0", "m1"}


def test_a_fault_is_still_caught_among_missing_values(scorer, later):
    holes = np.nonzero(np.random.default_rng(0).random(later.values.shape) < 0.1)
    scores = scorer.score(changed(later, *holes, np.nan).batch())
    assert scores.alert[FAULT].mean() > 0.2
    assert scores.alert[: FAULT.start].sum() <= 2


def test_a_gap_raises_no_alert(scorer, calm):
    scores = scorer.score(calm[np.r_[0:10, 900:950]].batch())
    assert not scores.alert.any()
    assert [row for row, result in enumerate(scores.results()) if result.flags == ["gap"]] == [10]


def test_a_late_row_is_scored_in_its_own_window_and_a_wrong_time_disturbs_no_other(scorer, calm):
    t = calm.t.copy()
    t[30] += 80_000
    scores = scorer.score(History(calm.names, calm.values, t)[np.r_[0:10, 11:20, 10, 20:200]].batch())
    assert scores.results()[19].flags == ["late"]
    assert not np.delete(scores.alert, 30).any()
    assert not any(result.flags for result in scores.results(32))


def test_a_repeated_row_changes_nothing_and_a_corrected_one_is_scored(scorer, calm):
    first = scorer.score(calm[:20].batch())
    before = scorer.state.digest()
    again = scorer.score(calm[5:20].batch())
    assert again.duplicate.all()
    np.testing.assert_array_equal(again.score, first.score[5:])
    assert scorer.state.digest() == before
    assert scorer.score(changed(calm[19:20], 0, 3, 0.0).batch()).alerts[0].source == "m3"


def test_the_series_of_one_time_may_come_in_several_rows(scorer, later):
    values = np.repeat(later.values, 2, axis=0)
    values[::2, 1::2] = values[1::2, ::2] = np.nan
    scores = scorer.score(History(later.names, values, np.repeat(later.t, 2)).batch())
    assert not scores.duplicate.any()
    assert scores.alert[: 2 * FAULT.start].sum() <= 2
    assert scores.alerts[-1].source in ("m0", "m1")


def test_rows_without_times_need_not_begin_where_the_history_ended():
    ticks, random = np.arange(3000)[:, None], np.random.default_rng(0)
    rows = History(list("abc"), np.sin(2 * np.pi * ticks / 100 + np.arange(3)) + 0.05 * random.normal(size=(3000, 3)))
    scores = scorer_for(rows[:2000], detector="zscore").score(rows[2037:].batch())
    assert scores.alert[20:].mean() < 0.01


def test_the_season_follows_a_change_of_the_clocks():
    ticks, random = np.arange(3500), np.random.default_rng(0)
    turns = 2 * np.pi * (ticks + 12 * (ticks > 2100))[:, None] / DAY
    values = np.sin(turns + np.arange(3)) + 0.03 * random.normal(size=(3500, 3))
    rows = History(list("abc"), values, 1.7e9 + 300.0 * ticks)
    scores = scorer_for(rows[:2000], detector="zscore").score(rows[2000:].batch())
    assert scores.alert[110:250].mean() > 0.5
    assert scores.alert[700:].mean() < 0.02


def test_an_alert_gives_expected_and_observed_values_and_walks_the_graph(scorer, calm):
    scorer.score(shifted(calm[:200], 4, 3, start=190).batch())
    alert = scorer.casebook.alert(195)
    found = alert.edge["series"][0]
    assert (alert.kind, alert.source, alert.t) == ("series", "m4", calm.t[195])
    assert found["expected"] == pytest.approx(calm.values[195, 4], abs=calm.values[:200, 4].std())
    assert alert.target == alert.neighbors[0].node
    assert {neighbor.node for neighbor in alert.neighbors} <= {"m5", "m6", "m7"}
    assert f"observed {calm.values[195, int(alert.target[1:])]:.6g}, expected" in alert.neighbors[0].reason


def test_a_fault_is_not_blamed_on_the_series_that_are_expected_from_it(scorer, calm):
    rows = shifted(shifted(calm[:200], 4, 30, start=190), 9, 3, start=190)
    scores = scorer.score(rows.batch())
    assert np.argsort(-scores.deviations[190:].max(axis=0))[:2].tolist() == [4, 9]
    for name in ("m5", "m6", "m7"):
        trace = scorer.recent.read(scorer.recent.places(10), {name: scorer.columns[name]}).series[name]
        assert trace.expected == pytest.approx(trace.observed, abs=2 * calm.values[:, scorer.columns[name]].std())


def test_a_series_that_leaves_a_level_that_was_learned_is_blamed(scorer, calm):
    scores = scorer.score(changed(calm, slice(1900), 4, shifted(calm, 4, 2).values[:1900, 4]).batch())
    assert scores.alert[1950:].any()
    assert {alert.source for alert in scores.alerts if alert.id >= 1900} == {"m4"}


def test_expected_values_are_steady_and_stay_behind_when_a_series_strays(scorer, calm):
    scorer.score(shifted(calm[:600], 4, 2, start=500).batch())
    expected = np.array(scorer.recent.read(scorer.recent.places(600), {"m4": 4}).series["m4"].expected)
    healthy = calm.values[:600, 4]
    assert np.abs(np.diff(expected[:500])).mean() < np.abs(np.diff(healthy[:500])).mean()
    assert np.abs(expected - healthy)[:500].max() < healthy.std()
    assert np.abs(expected - healthy)[500:].mean() < 0.5 * calm.values[:, 4].std()


def test_a_mute_withholds_one_series_and_hides_no_other(scorer, calm):
    scorer.apply(AddMute("m4", None, 2e9, "", 0))
    scores = scorer.score(shifted(shifted(calm[:200], 4, 20, start=100), 9, 4, start=150).batch())
    assert scores.score[100:].min() > 3
    assert not scores.alert[100:150].any()
    assert scores.results()[120].flags == ["muted"]
    assert scores.alert[155:].all()
    assert {alert.source for alert in scores.alerts if alert.id >= 155} == {"m9"}


@pytest.mark.parametrize("times", [lambda rows: rows, untimed])
def test_a_refit_takes_in_new_series_and_keeps_alerts_rule_and_window(past, calm, times):
    scorer = scorer_for(times(past))
    scorer.apply(SetThreshold(Threshold("fixed", 3.5)))
    moved = shifted(calm, 4, 1.5)
    moved = times(History([*calm.names[1:], "new"], np.roll(moved.values, -1, axis=1), calm.t))
    assert scorer.score(moved[:1200].batch()).results()[0].flags == ["missing", "unknown-series"]
    refitted = train(scorer.memory.history()[-1200:], scorer.settings.options)
    scorer.score(moved[1200:1210].batch())
    incidents = scorer.casebook.opened
    scorer.roll_out(refitted)
    about = scorer.describe()
    assert (about.series, about.new_series, about.drifted) == (moved.names, [], [])
    assert (about.rows, about.rows_since_fit, about.threshold) == (1210, 0, 3.5)
    assert scorer.casebook.opened == incidents > 0
    scores = scorer.score(moved[1210:].batch())
    assert not any(result.flags for result in scores.results())
    assert scores.alert.mean() < 0.01
    assert scorer.memory.history().values[-len(scores) - 1, 0] == moved.values[1209, 0]
    assert times is untimed or scorer.score(moved[1205:1206].batch()).duplicate.all()


def test_a_bundle_of_edges_is_refused(scorer, edge_bundle):
    with pytest.raises(BundleError, match="for a graph of edges"):
        scorer.check_roll_out(Bundle.load(edge_bundle))


@pytest.mark.parametrize("factor", [0, 100])
def test_the_expected_value_does_not_follow_a_fault(scorer, calm, factor):
    rows = changed(calm[:120], slice(100, None), 4, factor * calm.values[100:120, 4])
    expected = [result.series[0].expected for result in scorer.score(rows.batch()).results(100)]
    np.testing.assert_allclose(expected, calm.values[100:120, 4], atol=1.5 * calm.values[:, 4].std())
