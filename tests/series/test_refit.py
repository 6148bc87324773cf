"""What a refit learns of incidents, and what it leaves out."""

import numpy as np
import pytest

from oddlink.bundle import Bundle
from oddlink.commands import AddMute, Freeze, RemoveMute, SetThreshold, SetVerdict
from oddlink.errors import TrainingError
from oddlink.events.batch import pack_numbers
from oddlink.series.refit import refitted
from oddlink.series.scorer import SeriesScorer
from oddlink.settings import Threshold
from tests.series.cases import DAY, PAST, changed, scorer_for, shifted, untimed


@pytest.fixture
def scorer(scorer):
    """Without chance alerts, and frozen, so that an incident lasts as long as its fault."""
    scorer.apply(SetThreshold(Threshold("fixed", 4)))
    scorer.apply(Freeze(True))
    return scorer


def refit(scorer, rows=None):
    bundle = refitted(scorer.kept(), scorer.settings, rows)
    scorer.roll_out(bundle)
    return bundle


def left_out(scorer):
    """Counted from the first row after the history."""
    return set((np.flatnonzero(scorer.kept()[1]) - PAST).tolist())


def judge(scorer, verdict, incident=1):
    scorer.apply(SetVerdict(incident, verdict, 0.0))


@pytest.mark.parametrize("times", [lambda rows: rows, untimed])
def test_a_fault_that_is_open_goes_on_alerting_after_a_refit(past, calm, times):
    scorer, rows = scorer_for(times(past)), times(shifted(calm[:400], 4, 3, start=100))
    batch = rows[:300].batch()
    batch.arrived = pack_numbers([2e9] * 300)
    before = scorer.score(batch)
    assert set(range(100, 300)) <= left_out(scorer) <= set(range(300))
    assert "rows of 2,300 are left out" in refit(scorer).training["notes"][0]
    assert scorer.recent.read(scorer.recent.places(300), {}).score == before.score.tolist()
    after = scorer.score(rows[300:].batch())
    assert after.alert[2:].all()
    assert not any(result.flags for result in after.results())


def test_a_fault_that_is_over_is_left_out_only_while_it_is_judged_malicious(scorer, calm):
    rows = changed(calm[:700], slice(100, 500), 4, shifted(calm, 4, 3).values[100:500, 4])
    scorer.score(rows.batch())
    assert not left_out(scorer)
    judge(scorer, "malicious")
    assert set(range(100, 500)) <= left_out(scorer) <= set(range(40, 580))
    refit(scorer)
    assert scorer.score(shifted(calm, 4, 3)[700:750].batch(), record=False).alert[2:].all()
    judge(scorer, "benign")
    history, faulty, _ = scorer.kept()
    np.testing.assert_array_equal(history.values[PAST : PAST + 700], rows.values)
    assert not faulty.any()


@pytest.mark.parametrize(("verdict", "stop", "left"), [("benign", 200, False), ("malicious", 900, True)])
def test_a_verdict_holds_for_as_long_as_the_fault_goes_on(scorer, calm, verdict, stop, left):
    rows = shifted(calm, 4, 3, start=100)
    scorer.score(rows[:150].batch())
    judge(scorer, verdict)
    scorer.score(rows[150:stop].batch())
    assert scorer.casebook.opened == 2
    assert (120 in left_out(scorer), 170 in left_out(scorer), stop - 1 in left_out(scorer)) == (left,) * 3


def test_a_lasting_change_is_learned_and_a_new_fault_during_it_is_not(scorer, calm):
    rows = shifted(shifted(calm, 4, 3), 9, 4, start=1500)
    scorer.score(rows[:1500].batch())
    assert not left_out(scorer)
    scorer.score(rows[1500:1600].batch())
    assert scorer.casebook.opened == 2
    refit(scorer, 1600)
    assert {alert.source for alert in scorer.score(rows[1600:1700].batch()).alerts} == {"m9"}
    assert scorer.score(shifted(calm, 4, 3)[1700:].batch()).alert[30:].mean() < 0.02


def test_a_refit_with_too_few_rows_left_says_why(scorer, calm):
    scorer.score(shifted(calm[:200], 4, 3).batch())
    with pytest.raises(TrainingError, match="there are 0: 150 rows of 150 are left out"):
        refit(scorer, 150)


def test_a_short_refit_keeps_the_season_or_says_that_it_cannot(scorer):
    assert scorer.describe().period == DAY
    assert not any("season" in note for note in refit(scorer, 2 * DAY + 20).training["notes"])
    assert scorer.describe().period == DAY
    assert "the season of 288 rows is dropped: the rows must span it twice" in refit(scorer, DAY).training["notes"]


def test_a_refit_on_the_latest_rows_keeps_the_older_ones(scorer, made):
    scorer.score(made[PAST : PAST + 300].batch())
    assert refit(scorer, DAY).training["rows"] == DAY
    np.testing.assert_array_equal(scorer.kept()[0].values, made.values[: PAST + 300])
    refit(scorer)
    assert scorer.describe().period == DAY


def test_a_refit_on_the_latest_rows_drops_a_series_that_is_gone(scorer, calm):
    scorer.score(changed(calm[:300], slice(None), 11, np.nan).batch())
    refit(scorer, DAY)
    assert scorer.kept()[0].names == calm.names[:11]


@pytest.mark.parametrize("times", [lambda rows: rows, untimed])
def test_a_refit_leaves_out_the_values_of_a_muted_fault_and_keeps_them(past, calm, times):
    scorer, rows = scorer_for(times(past)), times(shifted(calm[:500], 4, -30, start=100))
    rows = changed(rows, slice(200, None), 4, calm.values[200:500, 4])
    scorer.apply(AddMute("m4", None, 2e9, "", 0))
    scorer.score(rows[:150].batch())
    scorer = SeriesScorer(Bundle.of(scorer.state, {}).state())
    scorer.score(rows[150:400].batch())
    for _ in range(2):
        assert "values are left out, for faults of muted series" in refit(scorer).training["notes"][0]
    history, _, muted = scorer.kept()
    assert muted[PAST + 100 : PAST + 200, 4].all()
    assert muted.sum() < 160
    np.testing.assert_array_equal(history.values[PAST:], rows.values[:400])
    scorer.apply(RemoveMute(1))
    assert scorer.score(shifted(rows[400:], 4, 5, start=50).batch()).alert[52:].all()


def test_a_refit_learns_a_muted_change_that_has_lasted(scorer, calm):
    scorer.apply(AddMute("m4", None, 2e9, "", 0))
    rows = shifted(calm[:400], 4, 30, start=100)
    scorer.score(rows[:300].batch())
    assert scorer.kept().muted.any()
    scorer.score(rows[300:].batch())
    assert not scorer.kept().muted.any()


def test_a_refit_learns_the_values_between_two_muted_faults(scorer, calm):
    scorer.apply(AddMute("m4", None, 2e9, "", 0))
    scorer.score(changed(calm[:250], np.r_[20:30, 200:210], 4, -1e3).batch())
    assert scorer.kept().muted[PAST + np.array([25, 120, 205]), 4].tolist() == [True, False, True]


def test_a_refit_learns_a_change_that_was_muted_midway_and_has_become_normal(scorer, calm):
    rows = shifted(calm[:450], 4, 10, start=100)
    scorer.apply(Freeze(False))
    scorer.score(rows[:200].batch())
    scorer.apply(AddMute("m4", None, 2e9, "", 0))
    assert scorer.score(rows[200:].batch()).raised["muted"][:100].all()
    assert not scorer.kept().muted.any()


def test_a_refit_learns_a_muted_fault_that_keeps_coming_back(scorer, calm):
    scorer.apply(AddMute("m4", None, 2e9, "", 0))
    rows = changed(calm[:400], np.r_[20:25, 170:175, 320:325], 4, -1e3)
    scorer.score(rows[:300].batch())
    assert scorer.kept().muted.any()
    scorer.score(rows[300:].batch())
    assert not scorer.kept().muted.any()


def test_a_refit_on_the_rows_of_a_muted_step_learns_it(scorer, calm):
    scorer.apply(AddMute("m4", None, 2e9, "", 0))
    rows = shifted(calm[:320], 4, 30, start=100)
    scorer.score(rows[:300].batch())
    refit(scorer, 200)
    assert scorer.names == calm.names
    assert scorer.score(rows[300:].batch()).deviations[:, 4].max() < 4
