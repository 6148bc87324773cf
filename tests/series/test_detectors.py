"""What every detector must do, and what sets them apart."""

import itertools

import numpy as np
import pytest
import torch

from oddlink.series import gdn_network
from oddlink.series.catalog import DETECTORS
from oddlink.series.detector import Expectation
from oddlink.series.gdn import forecast
from oddlink.series.graphs import NO_NEIGHBOR
from oddlink.series.history import History
from oddlink.series.inputs import Inputs
from oddlink.series.scorer import SeriesScorer
from oddlink.series.settings import SeriesOptions
from oddlink.series.synthetic import drifting_apart, metrics
from oddlink.series.train import train
from oddlink.state.state import State
from tests.series.cases import DAY, FAULT, changed, scorer_for, shifted


@pytest.fixture(scope="module", params=DETECTORS)
def each_bundle(request, past):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(gdn_network, "_STEPS", 200)
        return train(changed(past, slice(None), 11, 3), SeriesOptions(detector=request.param))


@pytest.fixture(scope="module")
def rough(later):
    """With holes, a gap, a late row, repeats, a series that the model lacks, and a constant one that steps."""
    random, later = np.random.default_rng(0), changed(later, slice(None), 11, 3 + (np.arange(len(later)) > 20))
    values = np.column_stack([later.values, np.where(np.arange(len(later)) > 50, 1.0, np.nan)])
    values[random.random(values.shape) < 0.03] = np.nan
    return History([*later.names, "new"], values, later.t)[np.r_[0:100, 130:200, 110, 198:520, 300]]


def test_scores_and_state_owe_nothing_to_batch_sizes_or_restarts(each_bundle, rough):
    whole = SeriesScorer(each_bundle.state())
    expected = whole.score(rough.batch())
    pieces, state, scores, deviations = [0, 1, 2, 9, 60, 170, 171, 172, 400, len(rough)], each_bundle.state(), [], []
    stored = list(state.segments())
    for position, (start, stop) in enumerate(itertools.pairwise(pieces), 1):
        scorer = SeriesScorer(State(stored))
        scorer.state.position = position
        found = scorer.score(rough[start:stop].batch())
        stored += scorer.state.segments(position - 1)
        scores.append(found.score)
        deviations.append(found.deviations)
    np.testing.assert_array_equal(np.concatenate(scores), expected.score)
    np.testing.assert_array_equal(np.concatenate(deviations), expected.deviations)
    assert SeriesScorer(State(stored)).state.digest() == whole.state.digest()
    assert np.isfinite(expected.score).all()


def test_a_score_owes_nothing_to_later_rows(each_bundle, later):
    later = changed(later, slice(None), 11, 3)
    other = changed(later, slice(300, None), slice(None), 1e9)
    first, second = (SeriesScorer(each_bundle.state()).score(rows.batch()).score for rows in (later, other))
    np.testing.assert_array_equal(first[:300], second[:300])
    assert second[300] > 6


def test_a_spike_alerts_and_its_series_is_named(each_bundle, calm):
    calm = changed(calm, slice(None), 11, 3)
    value = calm.values[:, 6].mean() + 30 * calm.values[:, 6].std()
    scores = SeriesScorer(each_bundle.state()).score(changed(calm[:200], 100, 6, value).batch())
    found = scores.results()[100]
    assert found.alert
    assert (found.series[0].name, found.series[0].observed) == ("m6", value)
    assert scores.alert[:100].sum() <= 2


def test_a_dry_run_gives_the_score_to_come_and_changes_nothing(each_bundle, rough):
    scorer = SeriesScorer(each_bundle.state())
    before = scorer.state.digest()
    dry = scorer.score(rough[np.r_[60, 0, 0]].batch(), learn=False, explain="all").score
    assert scorer.state.digest() == before
    assert dry[1] == dry[2] == scorer.score(rough[:1].batch()).score[0]


def test_two_series_that_drift_apart_within_their_bands_are_caught_by_the_graph_alone(past, later, scorer):
    inside = later.values[FAULT, :2]
    assert (inside > past.values[:, :2].min(axis=0)).all()
    assert (inside < past.values[:, :2].max(axis=0)).all()
    scores = scorer.score(later.batch())
    assert scores.alert[FAULT][75:].mean() > 0.5  # once they are fully apart
    assert scores.alert[: FAULT.start].sum() <= 2
    assert not scores.alert[FAULT.stop + 30 :].any()
    incident = max(scorer.casebook.incidents().items, key=lambda incident: incident.alert_count)
    assert set(incident.path[:2]) == {"m0", "m1"}
    assert not scorer_for(past, detector="zscore").score(later.batch()).alert[FAULT].any()


def test_gdn_still_sees_a_spike_when_its_group_has_vanished(past, calm, monkeypatch):
    monkeypatch.setattr(gdn_network, "_STEPS", 200)
    bundle, spikes = train(past, SeriesOptions(detector="gdn")), slice(100, 1000, 30)
    rows = changed(calm[:1000], spikes, 0, shifted(calm, 0, 8).values[spikes, 0])
    whole, holed = (
        SeriesScorer(bundle.state()).score(changed(rows, slice(50, None), gone, np.nan).batch()).deviations[spikes, 0]
        for gone in ([], [1, 2, 3])
    )
    assert holed.mean() > 0.8 * whole.mean()


def test_a_lone_pair_among_many_series_is_caught():
    rows = drifting_apart(metrics(1700, 100, group=2, day=DAY, seed=1), 40, 41, slice(1550, 1700))
    scores = scorer_for(rows[:1500]).score(rows[1500:].batch())
    assert scores.alert[100:].mean() > 0.5
    assert {scores.alerts[-1].source, scores.alerts[-1].target} == {"m40", "m41"}


def test_the_served_network_is_the_one_that_torch_trains():
    torch.manual_seed(0)
    network = gdn_network.Network(torch.randn(5, 8), window=4)
    neighbors = torch.tensor([[1, 2], [0, NO_NEIGHBOR], [4, 3], [NO_NEIGHBOR, NO_NEIGHBOR], [0, 1]])
    values = torch.randn(6, 7, 5)
    expected = network(values[:, 1:5].transpose(1, 2), neighbors).detach().numpy()
    served = Expectation(*np.empty((2, 6, 1, 5), "f4"))
    forecast(network.layers(neighbors), Inputs(values.numpy(), np.zeros((6, 7, 5), "f4")), served)
    np.testing.assert_allclose(served.values[:, 0], expected, atol=1e-5)
