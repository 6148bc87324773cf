"""Series whose seasons swing ever wider, or have taken another width."""

import numpy as np
import pytest
from scipy.signal import lfilter
from scipy.special import expit

from oddlink.bundle import Bundle
from oddlink.commands import Freeze
from oddlink.series.history import History
from oddlink.series.scorer import SeriesScorer
from oddlink.series.synthetic import START
from tests.series.cases import DAY, changed, scorer_for

DAYS, KNOWN = 56, 14 * DAY
DATES = np.arange(DAYS * DAY) / DAY
NOON = slice(51 * DAY + 130, 51 * DAY + 154)


def services(traffic=1.0, weekend=0.4, sample=0):
    """Three services, each with its requests, and a CPU and a latency that have a base. Samples differ in noise."""
    random, hour, columns = np.random.default_rng(0), DATES % 1 * 24, []
    for late in range(3):
        wander = lfilter([0.01], [1, -0.9], random.normal(size=len(DATES)))
        busy = expit(1.5 * (hour - 8 - late)) * expit(18 + late - hour) * np.where(DATES % 7 >= 5, weekend, 1)
        load, noise = (0.15 + busy) * (1 + wander) * traffic, random.normal(size=(3, len(DATES)))
        noise = np.roll(noise, 1000 * sample, axis=1)
        columns += [1000 * load * (1 + 0.01 * noise[0]), 5 + 30 * load + 0.3 * noise[1], 20 + 10 * load + noise[2] / 3]
    return History([f"m{at}" for at in range(9)], np.column_stack(columns), START + 300.0 * np.arange(len(DATES)))


def alerts(rows):
    return np.concatenate([np.zeros(KNOWN, bool), scorer_for(rows[:KNOWN]).score(rows[KNOWN:].batch()).alert])


@pytest.mark.parametrize(("rate", "weekend"), [(0.005, 0.4), (-0.005, 0.4), (0.01, 1.0)])
def test_steady_growth_is_quiet_and_hides_no_fault(rate, weekend):
    rows = services((1 + rate) ** DATES, weekend)
    rows = changed(rows, NOON, 0, 0.7 * rows.values[NOON, 0])
    found = alerts(rows)
    assert found[NOON].mean() > 0.9
    assert found[KNOWN : NOON.start].mean() < 0.005


def test_growth_shows_as_drift():
    rows = services(1.01**DATES)
    scorer = scorer_for(rows[:KNOWN])
    scorer.score(rows[KNOWN:].batch())
    assert {"m0", "m3", "m6"} <= set(scorer.describe().drifted)


def test_a_frozen_set_follows_no_growth():
    rows = services(1.01**DATES)
    scorer = scorer_for(rows[:KNOWN])
    scorer.apply(Freeze(frozen=True))
    assert scorer.score(rows[KNOWN:].batch()).alert[-7 * DAY :].mean() > 0.2


def test_a_series_that_grows_while_its_neighbors_do_not_alerts():
    rows = services()
    rows = changed(rows, slice(None), 1, 5 + (rows.values[:, 1] - 5) * 1.01 ** np.maximum(DATES - 16, 0))
    raised = scorer_for(rows[:KNOWN]).score(rows[KNOWN:].batch()).alerts
    assert sum(alert.source == "m1" for alert in raised) > 4 * DAY


def test_a_creep_is_not_taken_for_steps_where_traffic_grows_and_days_differ():
    rows = services(1.01**DATES * np.random.default_rng(0).normal(1, 0.02, DAYS).repeat(DAY), weekend=1.0)
    rows = changed(rows, slice(None), 1, 5 + (rows.values[:, 1] - 5) * 1.01 ** np.maximum(DATES - 16, 0))
    raised = scorer_for(rows[:KNOWN]).score(rows[KNOWN:].batch()).alerts
    assert sum(alert.source == "m1" for alert in raised) > 2 * DAY


@pytest.mark.parametrize("rise", [0, 0.02])
def test_a_change_of_the_clocks_is_followed_during_growth(rise):
    rows = services(1.01**DATES)
    rows = History(rows.names, rows.values + rise * DATES[:, None] * rows.values[:KNOWN].std(axis=0), rows.t)
    earlier = changed(rows, slice(35 * DAY, -12), slice(None), rows.values[35 * DAY + 12 :])[:-DAY]
    found = alerts(earlier)
    assert found[35 * DAY : 37 * DAY].mean() > 0.05
    assert found[42 * DAY :].mean() < 0.01


def test_a_leak_is_no_growth():
    rows = services()
    found = alerts(changed(rows, slice(None), 2, rows.values[:, 2] + 2 * np.maximum(DATES - 21, 0)))
    assert found[21 * DAY : 26 * DAY].mean() > 0.1


@pytest.mark.parametrize("factor", [0.8, 1.2])
def test_a_small_step_alerts_for_three_days_and_its_end_briefly(factor):
    found = alerts(services(np.where((DATES >= 21) & (DATES < 36), factor, 1.0))).reshape(-1, DAY).mean(axis=1)
    assert found[21] > 0.2
    assert found[25:36].mean() < 0.01
    assert found[37:].mean() < 0.01


def test_a_latency_is_watched_closely_after_its_load_has_doubled():
    rows = services(np.where(DATES >= 21.4, 2.0, 1.0))
    night = slice(30 * DAY + 24, 30 * DAY + 48)
    found = alerts(changed(rows, night, 2, rows.values[night, 2] + 8))
    assert found[night].mean() > 0.9
    assert found[25 * DAY : night.start].mean() < 0.01


def test_growth_is_followed_alike_in_any_batches_and_after_saving():
    rows = services(1.01**DATES)[: 28 * DAY]
    whole, pieces, scores = scorer_for(rows[:KNOWN]), scorer_for(rows[:KNOWN]), []
    for start in range(KNOWN, len(rows), 401):
        scores.append(pieces.score(rows[start : start + 401].batch()).score)
        pieces = SeriesScorer(Bundle.of(pieces.state, {}).state())
    np.testing.assert_array_equal(np.concatenate(scores), whole.score(rows[KNOWN:].batch()).score)


def test_a_fault_of_two_days_is_not_followed_where_each_time_comes_in_three_rows():
    samples = [services(np.where((DATES >= 21) & (DATES < 23), 1.12, 1.0), sample=at) for at in range(3)]
    rows, values = samples[0], np.stack([each.values for each in samples], axis=1).reshape(-1, 9)
    thrice = History(rows.names, values, (rows.t[:, None] + [-60, 0, 60]).ravel())[3 * KNOWN : 3 * 26 * DAY]
    found = scorer_for(rows[:KNOWN], error_window=100_000).score(thrice.batch()).alert
    assert found[3 * 8 * DAY : 3 * 9 * DAY].mean() > 0.2
    assert found[3 * 9 * DAY + 36 :].mean() < 0.005
