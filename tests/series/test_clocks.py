"""A day that begins an hour earlier or later than in the history."""

import numpy as np
import pytest
from scipy.signal import lfilter
from scipy.special import expit

from oddlink.series.history import History
from oddlink.series.synthetic import START
from tests.series.cases import DAY, changed, scorer_for

HOUR, DAYS, KNOWN = DAY // 24, 20, 8 * DAY


def office(traffic=0, backup=0):
    """Six series follow office hours and one a nightly job. Each kind comes so many hours late, for all or each day."""
    random, ticks = np.random.default_rng(0), np.arange(DAYS * DAY)
    local, jobs = ((ticks - HOUR * np.repeat(np.broadcast_to(late, DAYS), DAY)) % DAY for late in (traffic, backup))
    wander = lfilter([0.03], [1, -0.9], random.normal(size=len(ticks)))
    load = (0.2 + expit((local - 8 * HOUR) / 3) * expit((17 * HOUR - local) / 6)) * (1 + wander)
    values = np.column_stack([*[load] * 6, (jobs >= 2 * HOUR) & (jobs < 3 * HOUR)])
    return History(list("abcdefg"), values + 0.01 * random.normal(size=values.shape), START + 300.0 * ticks)


def on(days, hours):
    return hours * np.isin(np.arange(DAYS), days)


def alerts_a_day(rows):
    return scorer_for(rows[:KNOWN], detector="zscore").score(rows[KNOWN:].batch()).alert.reshape(-1, DAY).sum(axis=1)


@pytest.mark.parametrize("hours", [1, -1])
@pytest.mark.parametrize("kinds", [["traffic"], ["backup"], ["traffic", "backup"]])
def test_each_series_follows_its_own_clock_there_and_back(kinds, hours):
    alerts = alerts_a_day(office(**dict.fromkeys(kinds, on(range(8, 14), hours))))
    assert min(alerts[0], alerts[6]) >= HOUR
    assert max(*alerts[4:6], *alerts[10:]) <= 3


def test_a_job_that_is_late_for_a_weekend_is_expected_on_time_after_it():
    alerts = alerts_a_day(office(backup=on([9, 10, 16, 17], 1)))
    assert min(alerts[[1, 2, 8, 9]]) >= HOUR
    assert max(*alerts[3:8], *alerts[10:]) <= 3


def test_a_job_that_fails_night_after_night_moves_no_clock():
    alerts = alerts_a_day(changed(office(), slice(KNOWN, KNOWN + 4 * DAY), 6, 0.0))
    assert min(alerts[:4]) >= HOUR / 2
    assert max(alerts[4:]) <= 3


def test_the_hour_changes_at_the_same_row_in_any_batches():
    rows = office(traffic=on(range(8, DAYS), 1))
    whole, pieces = scorer_for(rows[:KNOWN]), scorer_for(rows[:KNOWN])
    scores = [pieces.score(rows[start : start + 37].batch()).score for start in range(KNOWN, len(rows), 37)]
    np.testing.assert_array_equal(np.concatenate(scores), whole.score(rows[KNOWN:].batch()).score)


def test_a_step_that_is_sent_in_parts_votes_once():
    rows = office(backup=on([8], 1))
    later = rows[KNOWN:][np.repeat(np.arange(3 * DAY), 4)]
    later = changed(later, slice(None), 0, later.values[:, 0] + 1e-9 * np.arange(len(later)))
    alerts = scorer_for(rows[:KNOWN], detector="zscore").score(later.batch()).alert.reshape(3, -1).sum(axis=1)
    assert alerts[0] >= HOUR
    assert alerts[1:].sum() <= 12


def test_a_history_that_ends_after_a_change_of_the_clocks_hands_on_the_new_hour():
    assert alerts_a_day(office(backup=on(range(5, DAYS), 1))).max() <= 3
