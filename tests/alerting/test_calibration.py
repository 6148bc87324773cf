import numpy as np
import pytest

from oddlink.alerting.calibration import CURVE, SCORE_TAIL, calibrated, observe
from oddlink.alerting.threshold import ALARM, PEAK, note_score, set_rule
from oddlink.settings import Threshold

DAY = 86_400


class Stream:
    """Raw values at a steady rate from a thousand sources, calibrated and held against a threshold."""

    def __init__(self, a_day, threshold=Threshold()):
        self.curve, self.alarm, self.peaks = np.zeros(1, CURVE)[0], np.zeros(1, ALARM)[0], np.zeros(1000, PEAK)
        self.curve["tail_share"] = SCORE_TAIL
        set_rule(self.alarm, threshold, self.curve)
        self.step, self.rows = DAY / a_day, 0

    def run(self, values):
        scores, alerts = np.zeros(len(values)), 0
        for index, value in enumerate(values.tolist()):
            self.rows += 1
            score = scores[index] = calibrated(self.curve, value)
            alerts += score >= self.alarm["level"]
            observe(self.curve, value, 1.0, self.rows * self.step)
            note_score(self.alarm, self.peaks[self.rows % 1000], self.curve, score, 1.0, self.rows * self.step)
        return scores, alerts


@pytest.mark.parametrize(
    "draw",
    [
        lambda random, count: random.normal(-4, 2, count),
        lambda random, count: random.exponential(1.5, count),
        lambda random, count: random.standard_t(4, count),
    ],
    ids=["normal", "exponential", "heavy"],
)
def test_a_score_is_the_share_that_is_as_high_also_a_week_after_a_shift(draw):
    stream, random = Stream(a_day=5_000), np.random.default_rng(0)
    stream.run(draw(random, 10_000))
    before, _ = stream.run(draw(random, 30_000))
    stream.run(draw(random, 35_000) + 3)
    after, _ = stream.run(draw(random, 30_000) + 3)
    for scores in (before, after):
        assert 0.08 < (scores > 1).mean() < 0.12
        assert 0.007 < (scores > 2).mean() < 0.014
        assert 0.0005 < (scores > 3).mean() < 0.002


def test_scores_rise_with_the_value_and_do_not_saturate():
    stream = Stream(a_day=5_000)
    stream.run(np.random.default_rng(0).normal(0, 1, 5_000))
    scores = [calibrated(stream.curve, value) for value in (-2.0, 0.0, 1.0, 3.0, 5.0, 50.0, 5e3, 5e6)]
    assert (np.diff(scores) > 0).all()
    assert scores[1] == pytest.approx(np.log10(2), abs=0.03)


def test_a_value_that_many_share_gets_their_share():
    stream = Stream(a_day=5_000)
    stream.run(np.where(np.arange(5_000) % 20 == 0, 5.0, -5.0))
    assert calibrated(stream.curve, -5.0) == 0
    assert calibrated(stream.curve, 5.0) == pytest.approx(-np.log10(0.05), abs=0.05)


def test_the_budget_holds_alerts_under_so_many_a_day():
    stream, random = Stream(a_day=20_000, threshold=Threshold("budget", 5)), np.random.default_rng(0)
    stream.run(random.normal(0, 1, 40_000))
    _, alerts = stream.run(random.normal(0, 1, 120_000))
    assert 1.5 < alerts / 6 <= 5


def test_the_budget_never_sets_the_threshold_below_three():
    stream = Stream(a_day=100)
    stream.run(np.random.default_rng(0).normal(0, 1, 3_000))
    assert stream.alarm["level"] == 3


def test_a_robust_z_of_three_is_the_normal_tail_there():
    stream = Stream(a_day=20_000, threshold=Threshold("z", 3))
    stream.run(np.random.default_rng(0).normal(1, 2, 40_000))
    assert stream.alarm["level"] == pytest.approx(-np.log10(0.00135), abs=0.2)


def test_a_fixed_threshold_stays():
    stream = Stream(a_day=20_000, threshold=Threshold("fixed", 1.5))
    _, alerts = stream.run(np.random.default_rng(0).normal(0, 1, 20_000))
    assert alerts / 20_000 == pytest.approx(10**-1.5, rel=0.25)
