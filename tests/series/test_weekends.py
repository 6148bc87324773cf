"""Series that are quieter, or later, on two days of the week."""

import numpy as np
import pytest
from scipy.signal import lfilter
from scipy.special import expit

from oddlink.bundle import Bundle
from oddlink.series.history import History
from oddlink.series.refit import refitted
from oddlink.series.scorer import SeriesScorer
from oddlink.series.settings import SeriesOptions
from oddlink.series.synthetic import START
from oddlink.series.train import train
from tests.series.cases import DAY, changed, oddlink, scorer_for, untimed, written

HOUR, DAYS = DAY // 24, 28


def office(weekend=0.4, late=0, zones=(0,) * 6, step=300):
    """From a Monday. Each series' weekend begins so many hours after Saturday's midnight in UTC, as its days do."""
    random, seconds = np.random.default_rng(0), np.arange(0, DAYS * 86_400, step)
    local = seconds[:, None] / 3600 - np.array(zones)
    resting = local // 24 % 7 >= 5
    hour = (local - late * resting) % 24
    wander = lfilter([0.01], [1, -0.9], random.normal(size=len(seconds)))[:, None]
    load = (0.2 + expit(2 * (hour - 8)) * expit(17 - hour) * np.where(resting, weekend, 1)) * (1 + wander)
    return History(list("abcdef"), load + 0.01 * random.normal(size=load.shape), START + 1.0 * seconds)


def alerts(rows, first_day, last_day):
    known = round(last_day * DAY)
    return scorer_for(rows[round(first_day * DAY) : known]).score(rows[known:].batch()).alert


@pytest.mark.parametrize(("first", "last"), [(0, 7), (2, 9), (0.5, 7.5), (0, 14)])
def test_a_working_day_that_sinks_to_the_weekends_traffic_alerts(first, last):
    rows, day = office(), slice(16 * DAY + 9 * HOUR, 16 * DAY + 16 * HOUR)
    sunk = rows.values[day] * np.maximum(np.linspace(1, -0.2, 7 * HOUR), 0.5)[:, None]
    found = np.concatenate(
        [np.zeros(round(last * DAY), bool), alerts(changed(rows, day, slice(None), sunk), first, last)]
    )
    assert found[day].mean() > 0.6
    assert found[: day.start].sum() + found[17 * DAY :].sum() <= HOUR


@pytest.mark.parametrize(
    "weekends", [{"late": 2}, {"weekend": 2.0}, {"zones": (-24,) * 6}, {"zones": (-9, -9, 0, 0, 8, 8)}], ids=str
)
def test_weekends_as_in_the_history_are_quiet(weekends):
    rows = office(**weekends)
    bundle = train(rows[: 14 * DAY])
    assert bundle.training["weekends"] == 6
    assert SeriesScorer(bundle.state()).score(rows[14 * DAY :].batch()).alert.sum() <= HOUR


@pytest.mark.parametrize("step", [30, 420, 3600, 3 * 3600])
def test_a_weekend_is_expected_at_any_step(step):
    rows = office(step=step)
    noon = np.searchsorted(rows.t, START + 19.5 * 86_400)
    scorer = scorer_for(rows[:noon])
    (result,) = scorer.score(rows[noon : noon + 1].batch(), explain="all").explained.values()
    assert (result.alert, result.series[0].expected) == (False, pytest.approx(0.6, abs=0.08))


def test_an_incident_on_the_only_saturday_is_not_expected_again():
    spoiled = changed(office(), slice(5 * DAY + 11 * HOUR, 5 * DAY + 13 * HOUR), slice(None), 0.0)
    assert train(spoiled[2 * DAY : 9 * DAY]).training["weekends"] == 6
    assert alerts(spoiled, 2, 9).sum() <= HOUR


@pytest.mark.parametrize(
    "change",
    [
        lambda day: 0.2 * day,
        lambda day: -0.5 * (day >= 12),
        lambda day: -0.5 * np.isin(day // 1, [8, 9]),
        lambda day: -0.5 * (day // 1 == 12),
    ],
    ids=["a trend", "a step on Saturday", "two days of midweek", "one Saturday"],
)
def test_no_other_change_is_taken_for_a_weekend(change):
    rows = office(weekend=1.0)[: 14 * DAY]
    moved = changed(rows, slice(None), 0, rows.values[:, 0] + change(np.arange(len(rows)) / DAY))
    assert train(moved).training["weekends"] == 0


def test_an_incident_that_filled_the_only_weekend_is_not_demanded_of_later_ones():
    spoiled = changed(office(weekend=1.0), slice(5 * DAY, 7 * DAY), slice(None), office().values[5 * DAY : 7 * DAY])
    assert alerts(spoiled, 0, 10).sum() <= HOUR


@pytest.mark.parametrize("holiday", [4, 7])
def test_a_holiday_beside_a_weekend_does_not_hide_it(holiday):
    rows = office()[: 14 * DAY]
    rested = changed(rows, slice(holiday * DAY, (holiday + 1) * DAY), slice(None), rows.values[5 * DAY : 6 * DAY])
    assert train(rested).training["weekends"] == 6


def test_a_change_of_the_clocks_in_the_history_leaves_the_season_a_day():
    rows = changed(office(), slice(6 * DAY, None), slice(None), office(zones=(-1,) * 6).values[6 * DAY :])
    bundle = train(rows[: 14 * DAY])
    assert (SeriesScorer(bundle.state()).settings.period, bundle.training["weekends"]) == (DAY, 6)


@pytest.mark.parametrize(("step", "day", "factor"), [(300, 18.7, 2), (300, 18.7, 0.6), (60, 16.5, 0.6)])
def test_traffic_that_is_multiplied_for_good_is_learned_on_any_day(step, day, factor):
    rows = office(step=step)
    since = slice(np.searchsorted(rows.t, START + day * 86_400), None)
    rows, known = changed(rows, since, 0, factor * rows.values[since, 0]), len(rows) // 2
    found = scorer_for(rows[:known]).score(rows[known:].batch()).alert.reshape(14, -1).mean(axis=1)
    assert found[round(day) - 14] > 0.2
    assert found[9:].mean() < 0.01


def test_a_daily_fault_is_not_learned_because_its_series_sits_a_little_high():
    rows, row = office(), np.arange(DAYS * DAY)
    fault = (row >= 14 * DAY) * (0.08 + 2 * np.isin(row % DAY // HOUR, range(9, 17)))
    found = alerts(changed(rows, slice(None), 0, rows.values[:, 0] + 3 + fault), 0, 14)
    assert found.reshape(-1, DAY)[:, 9 * HOUR : 17 * HOUR].mean(axis=1).min() > 0.9


def test_rows_without_times_have_no_weekend():
    assert train(untimed(office()[: 14 * DAY])).training["weekends"] == 0


def test_weekends_are_scored_alike_in_any_batches_and_after_saving(tmp_path):
    rows = office(late=1)
    assert "differ in 6 of the series" in oddlink(
        "train", written(rows[: 9 * DAY], tmp_path / "h.csv"), "--out", tmp_path / "m"
    )
    whole, pieces = scorer_for(rows[: 9 * DAY]), SeriesScorer(Bundle.load(tmp_path / "m").state())
    scores = [pieces.score(rows[start : start + 37].batch()).score for start in range(9 * DAY, len(rows), 37)]
    np.testing.assert_array_equal(np.concatenate(scores), whole.score(rows[9 * DAY :].batch()).score)


@pytest.mark.parametrize("saturday", [1.0, 0.7])
def test_a_sunday_that_differs_from_its_saturday_is_quiet_and_hides_no_outage(saturday):
    sundays = np.arange(DAYS * DAY)[:, None] // DAY % 7 == 6
    rows = changed(office(), slice(None), slice(None), np.where(sundays, office(0.3).values, office(saturday).values))
    outage = slice(20 * DAY + 11 * HOUR, 20 * DAY + 14 * HOUR)
    found = np.concatenate([np.zeros(14 * DAY, bool), alerts(changed(rows, outage, slice(None), 0.2), 0, 14)])
    assert found[outage].mean() > 0.9
    assert found[: outage.start].sum() + found[21 * DAY :].sum() <= HOUR


@pytest.mark.parametrize("weekday", [2, 6])
def test_a_weekly_job_is_quiet_a_week_after_a_change_of_the_clocks(weekday):
    rows, (day, row) = office(weekend=1.0), np.divmod(np.arange(DAYS * DAY), DAY)
    running = (day % 7 == weekday) & np.isin(row // HOUR + (day >= 14), [4, 5])
    rows = changed(rows, slice(None), 5, running + 0.01 * np.random.default_rng(1).normal(size=len(rows)))
    assert alerts(rows, 0, 14).reshape(-1, DAY)[7 + weekday].sum() <= 1


@pytest.mark.parametrize("step", [15, 30])
def test_one_weekend_of_short_steps_serves_both_its_days(step):
    rows, day = office(step=step), 86_400 // step
    sunday = slice(6 * day + 11 * day // 24, 6 * day + 12 * day // 24)
    later = changed(rows[7 * day : 14 * day], sunday, slice(None), 0.2)
    found = scorer_for(rows[: 7 * day]).score(later.batch()).alert
    assert found[sunday].mean() > 0.9
    assert found[: sunday.start].mean() < 0.005


def test_a_refit_keeps_the_weekend_at_a_short_step_or_says_that_it_is_gone():
    rows, day = office(step=15), 86_400 // 15
    scorer = scorer_for(rows[: 9 * day])
    scorer.score(rows[9 * day : 11 * day].batch())
    assert refitted(scorer.kept(), scorer.settings).training["weekends"] == 6
    assert "show no weekends" in refitted(scorer.kept(), scorer.settings, 3 * day).training["notes"][0]


def test_training_says_when_too_few_rows_are_kept_for_a_weekend():
    (note,) = train(office()[: 14 * DAY], SeriesOptions(keep_rows=1000)).training["notes"]
    assert note.endswith(f"--keep-rows {14 * DAY} holds two weeks")
