"""Series that change their manner for good: they turn noisy or flat, or burst again and again."""

import numpy as np
import pytest

from oddlink.commands import Freeze
from oddlink.series.scorer import SeriesScorer
from oddlink.series.synthetic import drifting_apart
from oddlink.state.state import State
from tests.series.cases import DAY, PAST, changed, scorer_for, shifted

MANNERS = {
    "noisy": lambda values: values + 6 * values.std() * np.random.default_rng(0).normal(size=len(values)),
    "zero": np.zeros_like,
    "stuck": lambda values: np.full_like(values, values.mean() + 2 * values.std()),
}


def broken(rows, manner, span):
    return changed(rows, span, 4, MANNERS[manner](rows.values[:, 4])[span])


def bursting(rows, span):
    """For two rows in every twenty."""
    chosen = np.arange(len(rows))[span]
    chosen = chosen[chosen % 20 < 2]
    return changed(rows, chosen, 9, rows.values[chosen, 9] + 8 * rows.values[:, 9].std())


@pytest.mark.parametrize("manner", MANNERS)
def test_a_broken_series_is_soon_quiet_and_its_neighbors_are_still_watched(scorer, calm, manner):
    scores = scorer.score(shifted(broken(calm[:1500], manner, slice(100, None)), 5, 1.5, start=1480).batch())
    assert scores.alert[105:200].mean() > 0.5
    assert scores.alert[600:1480].sum() <= 2
    assert scores.alert[1485:].all()
    assert scores.results()[1490].series[0].name == "m5"


@pytest.mark.parametrize("manner", MANNERS)
def test_only_the_broken_series_is_listed_as_drifted(scorer, calm, manner):
    scorer.score(broken(calm[:1500], manner, slice(100, None)).batch())
    assert scorer.describe().drifted == ["m4"]


def test_a_flat_series_is_expected_at_its_level_and_alerts_when_it_moves(scorer, calm):
    rows = broken(calm[:900], "zero", slice(100, None))
    scores = scorer.score(changed(rows, slice(880, None), 4, 1.5 * calm.values[:, 4].std()).batch())
    found = scores.results()[890].series[0]
    assert (found.name, found.expected) == ("m4", pytest.approx(0, abs=0.01 * found.observed))


@pytest.mark.parametrize("manner", MANNERS)
def test_a_series_that_is_mended_is_watched_against_its_neighbors_again(scorer, made, manner):
    rows = drifting_apart(made, 4, 5, slice(PAST + 1700, PAST + 1850))[PAST : PAST + 1850]
    scores = scorer.score(broken(rows, manner, slice(100, 800)).batch())
    assert scores.alert[920:1700].sum() <= 2
    assert scores.alert[1700:].sum() > 10
    assert {alert.source for alert in scores.alerts if alert.id >= 1700} <= {"m4", "m5"}


def test_bursts_alert_until_they_have_lasted_and_then_hide_no_subtle_fault(bundle, scorer, made):
    rows = drifting_apart(made, 0, 1, slice(PAST + 900, PAST + 1050))[PAST : PAST + 1050]
    steady = SeriesScorer(bundle.state()).score(rows.batch())
    scores = scorer.score(bursting(rows, slice(100, None)).batch())
    assert scores.alert[101:300:20].all()
    assert scores.alert[400:900].sum() <= 2
    assert scores.alert[900:].sum() > steady.alert[900:].sum() / 2 > 10
    assert "m9" in scorer.describe().drifted


def test_a_series_whose_bursts_have_ended_is_watched_as_before(scorer, calm):
    scores = scorer.score(shifted(bursting(calm[:800], slice(100, 600)), 9, 1.5, start=780).batch())
    assert scores.alert[785:].all()


def test_a_fault_that_lasts_longer_than_the_bursts_is_not_covered_with_them(scorer, calm):
    scores = scorer.score(shifted(bursting(calm[:800], slice(100, None)), 9, 3, start=700).batch())
    assert scores.alert[400:700].sum() <= 2
    assert scores.alert[760:].all()


def test_a_count_that_rests_at_night_is_learned_when_it_doubles_and_still_watched(made):
    busy = 200 * np.maximum(np.sin(2 * np.pi * np.arange(len(made)) / DAY), 0)
    rows = changed(made, slice(None), 11, np.random.default_rng(0).poisson(busy))
    noon = 12 * DAY + DAY // 4
    doubled = changed(rows, slice(PAST, None), 11, 2 * rows.values[PAST:, 11])
    scores = scorer_for(rows[:PAST]).score(changed(doubled, slice(noon, noon + 20), 11, 0)[PAST : noon + 20].batch())
    assert scores.alert[:DAY].sum() > DAY / 4
    assert scores.alert[4 * DAY : -20].sum() <= 2
    assert scores.alert[-19:].all()
    assert scores.results()[-10].series[0].expected == pytest.approx(400, rel=0.1)


@pytest.mark.parametrize(("factor", "large"), [(0.05, False), (1.15, True)])
def test_a_flat_series_that_comes_back_at_another_level_is_learned_and_watched(scorer, calm, factor, large):
    rows = changed(calm[:1500], slice(700, None), 4, factor * calm.values[700:1500, 4])
    rows = broken(broken(rows, "zero", slice(100, 700)), "zero", slice(1480, None))
    alert = scorer.score(rows.batch()).alert
    assert alert[702:730].all() == large
    assert alert[1100:1480].sum() <= 2
    assert alert[1481:].all()


@pytest.mark.parametrize("manner", ["zero", "stuck"])
def test_a_flat_series_returns_while_frozen(scorer, calm, manner):
    rows = broken(calm[:1200], manner, slice(100, 800))
    scorer.score(rows[:700].batch())
    scorer.apply(Freeze(True))
    assert scorer.score(rows[700:].batch()).alert[220:].sum() <= 2


def test_bursts_that_disturb_a_third_of_all_rows_are_learned_too(scorer, calm):
    rows = changed(calm[:900], np.arange(900) % 60 < 5, 9, calm.values[0, 9] + 60 * calm.values[:, 9].std())
    assert scorer.score(rows.batch()).alert[400:].sum() <= 2


def test_bursts_stay_learned_through_a_neighbors_outage(scorer, calm):
    rows = changed(bursting(calm[:900], slice(None)), slice(500, 620), 8, 0)
    assert scorer.score(rows.batch()).alert[660:].sum() <= 2


def test_the_blips_of_a_constant_series_do_not_cover_its_storm(past, calm):
    errors = 3.0 * (np.arange(800) % 20 < 3)
    errors[790:] = 3000
    scores = scorer_for(changed(past, slice(None), 11, 0)).score(changed(calm[:800], slice(None), 11, errors).batch())
    assert scores.alert[791:].all()


def test_a_flat_series_does_not_alert_on_small_blips(scorer, calm):
    rows = changed(broken(calm[:900], "zero", slice(None)), slice(0, None, 100), 4, 0.2 * calm.values[:, 4].std())
    assert scorer.score(rows.batch()).alert[300:].sum() <= 2


def test_a_fault_that_comes_once_a_season_is_never_taken_for_bursts(past, calm):
    daily = np.flatnonzero(np.arange(2000) % DAY < 10)
    rows = changed(calm, daily, 9, calm.values[daily, 9] + 8 * calm.values[:, 9].std())
    assert scorer_for(past, error_window=10_000).score(rows.batch()).alert[daily].all()


def test_bursts_are_not_learned_while_frozen(scorer, calm):
    scorer.apply(Freeze(True))
    assert scorer.score(bursting(calm[:800], slice(100, None)).batch()).alert[101::20].all()


@pytest.mark.parametrize("manner", MANNERS)
def test_manners_are_learned_at_the_same_rows_in_any_batches_and_across_restarts(bundle, scorer, calm, manner):
    rows = bursting(broken(calm[:1000], manner, slice(100, 800)), slice(50, None))
    whole, pieces = SeriesScorer(bundle.state()).score(rows.batch()), []
    for start in range(0, len(rows), 37):
        pieces.append(scorer.score(rows[start : start + 37].batch()).score)
        scorer = SeriesScorer(State(scorer.state.segments()))
    np.testing.assert_array_equal(np.concatenate(pieces), whole.score)


def test_a_series_that_has_vanished_is_no_longer_drifted_by_its_neighbors_fault(scorer, calm):
    scorer.score(shifted(calm[:200], 4, 30).batch())
    assert "m5" in scorer.describe().drifted
    scorer.score(changed(calm[200:700], slice(None), 5, np.nan).batch())
    assert "m5" not in scorer.describe().drifted


@pytest.mark.parametrize(("least", "negative"), [(0.0, False), (-0.01, True)])
def test_an_expected_value_is_negative_only_for_a_series_that_has_been(made, least, negative):
    rows = changed(made, slice(None), 4, np.maximum(made.values[:, 4] - np.median(made.values[:, 4]), least))
    scorer = scorer_for(rows[:PAST])
    scorer.score(rows[PAST : PAST + 600].batch())
    assert (scorer.recent.held().expected[:, 4].min() < 0) == negative
