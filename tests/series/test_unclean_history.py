"""Histories that hold incidents and jobs, which must not hide the faults that come later."""

import numpy as np
import pytest

from oddlink.series.scorer import SeriesScorer
from oddlink.series.synthetic import metrics
from oddlink.series.train import train
from tests.series.cases import changed, scorer_for

DAY = 1440
KNOWN, NOON = 7 * DAY, slice(700, 730)
CLEAN = metrics(KNOWN + 4 * DAY, 12, seed=3)
JOBS = [0, 1, 2, 3]


def raised(rows, where, columns, deviations):
    """A made-up series lies about nine standard deviations above 0, whatever has been put into it."""
    values = rows.values.copy()
    values[np.ix_(np.arange(len(rows))[where], columns)] += deviations * np.median(values[:, columns], axis=0) / 9
    return changed(rows, slice(None), slice(None), values)


def nightly(jitter=0, late_from=None):
    rows, random = CLEAN, np.random.default_rng(0)
    for day in range(len(rows) // DAY):
        start = day * DAY + 120 + 60 * (late_from is not None and day >= late_from)
        rows = raised(rows, slice(start, start + 40 + random.integers(-jitter, jitter + 1)), JOBS, 20)
    return rows


@pytest.mark.parametrize("length", [30, 120])
def test_a_past_incident_is_named_and_hides_no_smaller_fault_of_another_series(length):
    bundle = train(raised(CLEAN[:KNOWN], slice(5000, 5000 + length), [0], 30))
    (note,) = bundle.training["notes"]
    assert "seems to hold incidents" in note
    assert "m0 for" in note
    assert note.endswith("from 2026-01-08T11:20:00Z")
    alerts = SeriesScorer(bundle.state()).score(raised(CLEAN[KNOWN:], NOON, [5], 1.5).batch()).alert
    assert alerts[NOON].mean() > 0.8
    assert alerts[800:].mean() < 0.005


def test_a_clean_history_is_said_to_hold_no_incident():
    assert train(CLEAN[:KNOWN]).training["notes"] == []


def test_spikes_that_come_several_times_a_day_do_not_each_alert():
    spikes = np.random.default_rng(0).choice(len(CLEAN), 110, replace=False)
    rows = raised(CLEAN, spikes, [0], np.random.default_rng(1).uniform(2, 4, (110, 1)))
    alerts = scorer_for(rows[:KNOWN]).score(rows[KNOWN:].batch()).alert
    assert alerts[spikes[spikes >= KNOWN] - KNOWN].mean() < 0.5


@pytest.mark.parametrize("jitter", [0, 5])
def test_a_nightly_job_is_quiet_and_hides_no_fault_by_day_or_while_it_runs(jitter):
    rows, night = nightly(jitter), slice(DAY + 122, DAY + 150)
    scorer = scorer_for(rows[:KNOWN])
    alerts = scorer.score(raised(raised(rows[KNOWN:], NOON, [5], 1.5), night, [9], 1.5).batch()).alert
    assert min(alerts[NOON].mean(), alerts[night].mean()) > 0.8
    assert alerts.reshape(-1, DAY)[[0, 2, 3], 110:190].sum() <= 0.002 * 3 * DAY  # twice the share that may alert


def test_a_nightly_job_that_fails_to_run_alerts():
    scores = scorer_for(nightly()[:KNOWN]).score(CLEAN[KNOWN : KNOWN + 300].batch())
    assert scores.alert[125:155].mean() > 0.8
    assert scores.results()[140].series[0].name in {f"m{job}" for job in JOBS}


def test_a_nightly_job_is_quiet_again_three_days_after_a_change_of_the_clocks():
    rows = nightly(late_from=7)
    alerts = scorer_for(rows[:KNOWN]).score(rows[KNOWN:].batch()).alert.reshape(-1, DAY)[:, 110:250].sum(axis=1)
    assert alerts[0] > 40
    assert alerts[3:].sum() <= 3


@pytest.mark.parametrize("weekdays", [{0, 1, 2, 3, 4}, {6}])
def test_a_job_of_some_weekdays_is_quiet_after_two_weeks_of_history(weekdays):
    rows = metrics(21 * DAY, 12, seed=3)
    day, minute = np.divmod(np.arange(len(rows)), DAY)
    running = np.isin(day % 7, list(weekdays)) & (minute >= 120) & (minute < 160)
    rows = raised(rows, running, JOBS, 20)
    bundle = train(rows[: 14 * DAY])
    alerts = SeriesScorer(bundle.state()).score(raised(rows[14 * DAY :], NOON, [5], 1.5).batch()).alert
    assert bundle.training["notes"] == []
    assert alerts[NOON].mean() > 0.8
    assert alerts.reshape(-1, DAY)[:, 110:190].sum() <= 3


def test_one_incident_in_ten_days_is_no_weekly_routine():
    rows = raised(metrics(12 * DAY, 12, seed=3), np.add.outer([4 * DAY, 11 * DAY], np.arange(700, 730)).ravel(), [0], 9)
    assert scorer_for(rows[: 10 * DAY]).score(rows[10 * DAY :].batch()).alert[DAY:][NOON].mean() > 0.8
