"""Sawtooth curves, whose errors are wide and yet never pass a bound."""

import numpy as np
import pytest

from oddlink.series.history import History
from oddlink.series.synthetic import metrics
from tests.series.cases import changed, scorer_for

KNOWN, HELD = 7 * 1440, slice(600, 780)


@pytest.fixture(scope="module")
def heaps():
    """The first five of 25 series climb from 500 to 1,300, each at its own pace."""
    rows, random = metrics(KNOWN + 2 * 1440, 25), np.random.default_rng(0)
    teeth = np.arange(len(rows))[:, None] / random.uniform(25, 80, 5) % 1
    return changed(rows, slice(None), slice(5), 500 + 800 * teeth + random.normal(0, 10, teeth.shape))


@pytest.mark.parametrize("level", [0, 2000])
def test_a_heap_that_stays_far_outside_its_range_alerts(heaps, level):
    scores = scorer_for(heaps[:KNOWN]).score(changed(heaps[KNOWN:], HELD, 1, level).batch())
    assert scores.alert[HELD].mean() > 0.7
    assert np.nanmedian(scores.deviations[HELD], axis=0).argmax() == 1


def test_a_heap_that_is_a_tenth_of_its_height_higher_is_quiet(heaps):
    later = History(heaps.names, heaps.values + 80 * (np.arange(25) == 1), heaps.t)[KNOWN:]
    assert scorer_for(heaps[:KNOWN]).score(later.batch()).alert.mean() < 0.005
