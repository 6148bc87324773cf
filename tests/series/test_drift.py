"""Changes that last: how they show, when they are learned, and what is still caught afterwards."""

import numpy as np
import pytest
from scipy.signal import lfilter

from oddlink.commands import Freeze
from oddlink.series.history import History
from oddlink.series.scorer import SeriesScorer
from oddlink.series.synthetic import drifting_apart, metrics
from oddlink.state.state import State
from tests.series.cases import DAY, PAST, changed, scorer_for, shifted

CHANGES = {
    "a step": lambda values: values + 10 * values.std(),
    "a vast step": lambda values: values - 1e4 * values.std(),
    "noise": lambda values: values + 6 * values.std() * np.random.default_rng(0).normal(size=len(values)),
    "a factor": lambda values: 3 * values,
    "a tenth": lambda values: values / 10,
}


def with_change(rows, kind, span):
    return changed(rows, span, 4, CHANGES[kind](rows.values[:, 4])[span])


@pytest.mark.parametrize(
    ("kind", "detector"), [*((kind, "graph") for kind in CHANGES), ("a vast step", "zscore"), ("a vast step", "pca")]
)
def test_a_change_of_any_size_alerts_until_it_has_lasted_and_then_hides_no_other_fault(past, calm, kind, detector):
    rows = shifted(with_change(calm[:900], kind, slice(100, None)), 9, 15, start=880)
    scores = scorer_for(past, detector=detector).score(rows.batch())
    assert scores.alert[105:340].mean() > 0.9  # an eighth of 2,000 rows
    assert scores.alert[500:880].mean() < 0.02
    assert scores.alert[883:].all()
    assert scores.results()[885].series[0].name == "m9"


@pytest.mark.parametrize("kind", ["a step", "a vast step"])
def test_a_series_at_a_new_level_is_watched_as_closely_and_not_blamed_for_its_neighbor(scorer, calm, kind):
    rows = with_change(shifted(shifted(calm[:900], 6, 20, start=880), 9, 3, start=880), kind, slice(100, None))
    rows = changed(rows, slice(700, 720), 4, rows.values[700:720, 4] + 1.5 * calm.values[:, 4].std())
    scores = scorer.score(rows.batch())
    assert scores.alert[705:720].all()
    assert scores.results()[710].series[0].name == "m4"
    assert np.argsort(-scores.deviations[880:].max(axis=0))[:2].tolist() == [6, 9]


@pytest.mark.parametrize("kind", ["a step", "a vast step", "a factor", "a tenth"])
def test_after_a_new_level_missing_values_raise_no_alerts_and_a_subtle_fault_is_caught(bundle, scorer, made, kind):
    rows = drifting_apart(made, 4, 5, slice(PAST + 900, PAST + 1050))[PAST : PAST + 1050]
    steady = SeriesScorer(bundle.state()).score(rows.batch())
    scores = scorer.score(changed(with_change(rows, kind, slice(100, None)), slice(3, 900, 20), 4, np.nan).batch())
    assert scores.alert[400:900].sum() <= 2
    assert scores.alert[900:].sum() > steady.alert[900:].sum() / 2 > 10
    assert {alert.source for alert in scores.alerts if alert.id >= 900} <= {"m4", "m5"}
    assert "m4" in scorer.describe().drifted


@pytest.mark.parametrize("step", [10, 30, 100])
def test_neighbors_that_a_change_spoils_only_a_little_are_quiet_once_it_has_lasted(step):
    random = np.random.default_rng(0)
    values = random.normal(size=(3500, 16))
    values[:, :8] += lfilter([1], [1, -0.95], random.normal(size=3500))[:, None]
    values[PAST + 100 :, 0] += step
    rows = History([f"m{column}" for column in range(16)], values)
    assert scorer_for(rows[:PAST]).score(rows[PAST:].batch()).alert[400:].mean() < 0.01


def test_a_change_lasts_no_longer_in_a_series_that_has_a_value_every_fifth_row(made):
    rows = changed(with_change(made, "a step", slice(PAST + 100, None)), np.arange(len(made)) % 5 > 0, 4, np.nan)
    alert = scorer_for(rows[:PAST]).score(rows[PAST : PAST + 900].batch()).alert
    assert alert[120:340:5].all()
    assert alert[400:].sum() <= 2


def test_a_change_that_begins_during_another_lasts_by_itself(scorer, calm):
    scores = scorer.score(shifted(with_change(calm[:900], "a step", slice(100, None)), 9, 10, start=200).batch())
    assert {result.series[0].name for result in scores.results(360, 440)} == {"m9"}
    assert scores.alert[480:].sum() <= 2


def test_a_constant_series_that_returns_to_its_level_is_soon_quiet(past, calm):
    rows = changed(calm[:1000], slice(None), 11, np.repeat([3, 0, 3], [100, 400, 500]))
    scorer = scorer_for(changed(past, slice(None), 11, 3))
    assert scorer.score(rows.batch()).alert[600:].sum() <= 2
    assert scorer.describe().drifted == []


@pytest.mark.parametrize(
    ("before", "after", "fault"),
    [
        (lambda random: np.zeros(PAST), lambda random: random.poisson(0.5, 1000), 1e6),
        (lambda random: random.poisson(0.02, PAST), lambda random: random.normal(1e8, 5e6, 1000), 1e12),
        (lambda random: random.poisson(0.02, PAST), lambda random: np.full(1000, 1e90), 1e91),
        (lambda random: random.poisson(0.02, PAST), lambda random: np.full(1000, -3.0), 1000),
    ],
)
def test_an_idle_series_that_becomes_busy_is_still_watched(past, calm, before, after, fault):
    random = np.random.default_rng(0)
    scorer = scorer_for(changed(past, slice(None), 11, before(random)))
    rows = changed(changed(calm[:1000], slice(None), 11, after(random)), slice(980, None), 11, fault)
    alert = scorer.score(rows.batch()).alert
    assert alert[600:980].mean() < 0.02
    assert alert[983:].all()


def test_a_burst_during_a_change_blinds_no_neighbor(scorer, calm):
    rows = with_change(shifted(calm[:500], 6, 2, start=480), "a step", slice(100, None))
    scores = scorer.score(changed(rows, slice(285, 320), 4, 100 * calm.values[0, 4]).batch())
    assert scores.alert[400:480].sum() <= 2
    assert {result.series[0].name for result in scores.results(485) if result.alert} == {"m6"}
    assert scores.alert[485:].all()


def test_a_series_returns_though_its_neighbor_is_at_fault(scorer, calm):
    rows = with_change(shifted(calm[:800], 5, 10, start=580), "a step", slice(100, 600))
    assert {result.series[0].name for result in scorer.score(rows.batch()).results(720)} == {"m5"}


@pytest.mark.parametrize("wrong_by", [-300_000, 3e7])
def test_a_wrong_time_on_the_row_at_which_a_change_has_lasted_does_not_prolong_it(scorer, calm, wrong_by):
    rows = with_change(calm[:700], "a step", slice(100, None))
    t = rows.t + wrong_by * (np.arange(700) == 349)
    assert scorer.score(History(rows.names, rows.values, t).batch()).alert[360:].sum() <= 2


def test_a_wild_value_during_a_change_does_not_blind_the_series(scorer, calm):
    rows = with_change(shifted(calm[:900], 4, 3, start=880), "a step", slice(100, None))
    scores = scorer.score(changed(rows, slice(200, 208), 4, 1e5 * calm.values[0, 4]).batch())
    assert scores.alert[885:].all()


@pytest.mark.parametrize("kind", CHANGES)
def test_a_series_that_returns_from_a_change_is_soon_quiet_and_watched_as_before(scorer, calm, kind):
    rows = with_change(shifted(calm[:1200], 4, 1.5, start=1180), kind, slice(100, 600))
    scores = scorer.score(rows.batch())
    assert scores.alert[720:1180].mean() < 0.02
    assert scores.alert[1185:].all()


@pytest.mark.parametrize("kind", ["a step", "a factor"])
def test_a_dip_to_the_old_level_does_not_undo_a_change(scorer, calm, kind):
    rows = with_change(calm[:1200], kind, np.r_[100:600, 720:1200])
    alert = scorer.score(rows.batch()).alert
    assert alert[602:630].all()
    assert alert[830:].sum() <= 2


def test_a_slow_drift_alerts_before_it_is_learned():
    caught = 0
    for seed in range(5):
        rows = metrics(PAST + 1300, 12, day=DAY, seed=seed)
        creep = np.minimum(np.arange(1300) / 1000, 1)[:, None] * rows.values[:, :2].std(axis=0) * [1, -1]
        later = changed(rows[PAST:], slice(None), [0, 1], rows.values[PAST:, :2] + creep)
        caught += scorer_for(rows[:PAST]).score(later.batch(), record=False).alert.sum() >= 5
    assert caught >= 4


def test_a_change_is_learned_at_the_same_row_in_any_batches_and_across_restarts(bundle, calm):
    rows = with_change(calm[:800], "a step", slice(100, 600))
    whole, scorer, pieces = SeriesScorer(bundle.state()).score(rows.batch()), SeriesScorer(bundle.state()), []
    for start in range(0, len(rows), 37):
        pieces.append(scorer.score(rows[start : start + 37].batch()))
        scorer = SeriesScorer(State(scorer.state.segments()))
    np.testing.assert_array_equal(np.concatenate([piece.score for piece in pieces]), whole.score)
    np.testing.assert_array_equal(np.concatenate([piece.deviations for piece in pieces]), whole.deviations)


def test_a_change_is_learned_from_rows_that_come_far_apart(past, calm):
    rows = with_change(calm[:700], "a vast step", slice(100, None))
    scores = scorer_for(past, keep_rows=512).score(
        History(rows.names, rows.values, past.t[-1] + 9300 * np.arange(1, 701)).batch()
    )
    assert scores.deviations[340, 4] > 100
    assert scores.deviations[360:, 4].max() < 5


@pytest.mark.parametrize("seed", range(12))
def test_any_changes_give_finite_scores_that_do_not_depend_on_the_batches(seed):
    random = np.random.default_rng(seed)
    rows = metrics(2400, 6, day=144, seed=seed)
    values, t = rows.values.copy(), rows.t.copy()
    values[:, 4], values[:, 5] = 3, random.poisson(0.03, len(values))
    kinds = [*CHANGES.values(), np.negative, np.zeros_like, lambda old: old + 1e90, lambda old: old * np.nan]
    for start in random.integers(800, 2200, 5):
        span, kind = slice(start, start + random.integers(20, 900)), kinds[random.integers(len(kinds))]
        for column in random.choice(6, 2):
            values[span, column] = kind(values[span, column])
    t[random.integers(800, 2400, 6)] += random.choice([-1e6, 3e7], 6)
    rows = History(rows.names, values, t)
    whole, cut = (scorer_for(rows[:800], error_window=800, keep_rows=512) for _ in range(2))
    scores = whole.score(rows[800:].batch()).score
    assert np.isfinite(scores).all()
    pieces = np.split(np.arange(800, 2400), np.unique(random.integers(1, 1600, 40)))
    np.testing.assert_array_equal(np.concatenate([cut.score(rows[piece].batch()).score for piece in pieces]), scores)


def test_a_lasting_change_shows_as_drift_and_is_learned_unless_frozen(bundle, calm):
    rolling, frozen = SeriesScorer(bundle.state()), SeriesScorer(bundle.state())
    frozen.apply(Freeze(True))
    assert rolling.describe().drifted == []
    moved = shifted(calm, 4, 1.5).batch()
    alerts = [scorer.score(moved, record=False).alert for scorer in (rolling, frozen)]
    assert alerts[0][:200].mean() > 0.9
    assert alerts[0][-500:].mean() < 0.05
    assert alerts[1][-500:].mean() > 0.9
    assert "m4" in rolling.describe().drifted
    assert set(rolling.describe().drifted) <= {"m4", "m5", "m6", "m7"}
    assert frozen.describe().drift > 50


@pytest.mark.parametrize("levels", [(3, 4, 5), (0, 1, 7), (5, 0, 1)])
def test_a_constant_series_alerts_on_each_step_until_the_level_has_held(past, calm, levels):
    scorer = scorer_for(changed(past, slice(None), 11, levels[0]))
    rows = changed(calm[:1500], slice(None), 11, np.repeat(levels, [100, 900, 500]))
    alert = scorer.score(rows.batch()).alert
    assert alert[np.r_[101:350, 1001:1250]].all()  # an eighth of 2,000 rows each
    assert alert[np.r_[0:100, 350:1000, 1250:1500]].sum() <= 3
    assert scorer.describe().drifted == ["m11"]
    assert scorer.recent.held().expected[-1, 11] == pytest.approx(levels[2])


@pytest.mark.parametrize("step", [100, 350])
def test_a_constant_series_that_has_stepped_hides_no_other_fault(past, later, step):
    steady, stepped = (scorer_for(changed(past, slice(None), 11, 3)) for _ in range(2))
    rows = changed(later, slice(None), 11, 3)
    found = [steady.score(rows.batch()), stepped.score(changed(rows, slice(step, None), 11, 4).batch())]
    named = [sum(each["name"] == "m0" for alert in scores.alerts for each in alert.edge["series"]) for scores in found]
    assert named[1] >= 0.95 * named[0] > 10


def test_a_constant_series_that_begins_to_vary_gets_a_scale(past, calm):
    values = np.random.default_rng(0).normal(50, 5, 1000)
    values[900] = 150
    scores = scorer_for(changed(past, slice(None), 11, 0)).score(changed(calm[:1000], slice(None), 11, values).batch())
    assert scores.alert[260:900].mean() < 0.01
    assert scores.results()[900].series[0].name == "m11"


def test_a_new_level_is_not_adopted_from_blips_or_while_frozen(past, calm):
    rolling, frozen = (scorer_for(changed(past, slice(None), 11, 3)) for _ in range(2))
    blips = np.arange(1500) % 200 >= 150
    deviations = rolling.score(changed(calm[:1500], slice(None), 11, 3 + blips).batch()).deviations[:, 11]
    assert deviations[1140] < 2 < 10 < deviations[1390]
    frozen.apply(Freeze(True))
    assert frozen.score(changed(calm[:600], slice(None), 11, 4).batch()).alert[1:].all()
