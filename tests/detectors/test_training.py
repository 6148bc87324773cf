import numpy as np
import pytest
import torch

from oddlink.detectors.catalog import detector_class
from oddlink.detectors.contract import KINDS, TrainingOptions
from oddlink.errors import InputError, TrainingError
from oddlink.progress import silent
from oddlink.training import loop
from oddlink.training.negatives import BENIGN, sampler
from tests.detectors.graphs import blank_state, edges_of, history_of, random_edges

SMALL = {"time": 8, "output": 16, "neighbors": 3, "layers": 1, "dropout": 0}


def fit(edges, name="graphmixer", **options):
    return detector_class(name).fit(history_of(edges), TrainingOptions(**{"sizes": SMALL} | options), silent)


def signed_messages(count):
    """Each source always sends the same message, so a wrong one shows only beside that source's earlier ones."""
    random = np.random.default_rng(0)
    u = random.integers(1, 20, count)
    return edges_of(u, u + 19, np.arange(count) * 10, np.where(u % 2, 1, -1)[:, None])


def drawn(name, edges, count):
    sample = sampler(history_of(edges), name, 0, len(edges.records)).draw(np.full(count, 150), np.random.default_rng(0))
    return [column[sample.labels != BENIGN] for column in sample]


def test_the_papers_sampler_changes_one_of_three_things_equally_often():
    edges = random_edges(300)
    made, _, labels = drawn("paper", edges, 3000)
    for kind, field in {"s-c": "v", "t": "t", "c": "row"}.items():
        chosen = made[labels == KINDS.index(kind)]
        assert len(chosen) == pytest.approx(1000, abs=80)
        assert [name for name in ("u", "v", "t", "row") if (chosen[name] != edges.records[150][name]).any()] == [field]
        assert len(np.unique(chosen[field])) > 30


def test_the_old_sampler_changes_only_destinations_and_no_sampler_swaps_equal_messages():
    assert {KINDS[label] for label in drawn("destination", random_edges(300), 100)[2]} == {"s-c"}
    assert {KINDS[label] for label in drawn("paper", random_edges(300, width=0), 100)[2]} == {"t", "s-c"}


@pytest.mark.parametrize("name", ["paper", "typed"])
def test_with_ties_hidden_a_negative_sees_exactly_the_edges_before_its_time(name):
    edges = random_edges(300, hide_ties=True)
    made, seen, _ = drawn(name, edges, 1000)
    assert np.array_equal(seen, [(edges.records["t"] < t).sum() for t in made["t"]])


def test_a_typed_negative_may_fall_on_a_pair_that_only_the_held_out_edges_have():
    edges = edges_of([1, 2] * 50 + [2], [2, 1] * 50 + [2], range(101))
    made = sampler(history_of(edges), "typed", 0, 100).draw(np.arange(100), np.random.default_rng(0)).records
    assert ((made["u"] == 2) & (made["v"] == 2)).any()


@pytest.mark.parametrize("context", [True, False])
def test_a_wrong_message_is_caught_only_with_context(context):
    edges = signed_messages(1000)
    fitted = fit(edges, sampler="paper", context=context, epochs=6, learning_rates=(0.02,))
    detector = detector_class("graphmixer")(blank_state(), 1, fitted.settings, fitted.weights)
    detector.learn(edges._replace(records=edges.records[:950]))
    asked = edges.records[950:970].copy()
    asked["learn"] = False
    right, wrong = (
        detector.score(edges._replace(records=asked, messages=m)) for m in (edges.messages, -edges.messages)
    )
    raised = wrong.heads[:, 0] - right.heads[:, 0]
    assert (raised > 0.5).all() if context else not raised.any()


def test_tgns_memory_cell_is_trained():
    short, long = (fit(random_edges(700), "tgn", sizes=None, max_edges=edges).weights for edges in (1, 400))
    assert np.abs(short["cell.gru.weight_hh"] - long["cell.gru.weight_hh"]).max() > 1e-3


@pytest.mark.parametrize(("options", "edges"), [({"max_edges": 130}, 130), ({"epochs": 2}, 380)])
def test_training_spends_its_budget(options, edges):
    assert fit(random_edges(200), sampler="paper", **options).report["edges_trained"] == edges


def test_training_ends_when_its_minutes_are_over():
    assert fit(random_edges(200), max_minutes=1e-9).report["edges_trained"] <= 32


def test_training_stops_when_it_no_longer_improves(monkeypatch):
    monkeypatch.setattr(loop, "PATIENCE", 3)
    monkeypatch.setattr(loop, "FEWEST_EDGES_BETWEEN_CHECKS", 1)
    report = fit(random_edges(200), epochs=50).report
    checks = report["held_out_auc_by_check"]
    assert report["stopped_early"]
    assert len(checks) == np.argmax(checks) + 4


def test_the_best_learning_rate_is_kept_with_the_weights_that_it_alone_would_give():
    edges = signed_messages(600)
    searched = fit(edges, epochs=3, learning_rates=(1e-7, 0.02, 1e30))
    assert searched.report["learning_rate"] == 0.02
    assert list(searched.report["held_out_auc_by_rate"]) == ["1e-07", "0.02", "1e+30"]
    alone = fit(edges, epochs=3, learning_rates=(0.02,))
    assert all(np.array_equal(values, alone.weights[name]) for name, values in searched.weights.items())


def test_another_seed_gives_other_weights_and_the_callers_generator_is_left_alone():
    before = torch.get_rng_state()
    first, second = (fit(random_edges(100), max_edges=10, seed=seed).weights["hidden.weight"] for seed in (0, 1))
    assert not np.array_equal(first, second)
    assert torch.equal(before, torch.get_rng_state())


def test_threads_share_a_step_and_reach_the_weights_of_one_thread(monkeypatch):
    def weights(threads, dropout):
        monkeypatch.setattr(loop, "thread_count", lambda: threads)
        return fit(random_edges(200), max_edges=150, sizes=SMALL | {"dropout": dropout}).weights["token.weight"]

    np.testing.assert_allclose(weights(3, 0), weights(1, 0), rtol=0, atol=1e-5)
    assert np.array_equal(weights(3, 0.4), weights(3, 0.4))


def test_training_that_diverges_says_so():
    with pytest.raises(TrainingError, match="diverged"):
        fit(random_edges(200), epochs=1, learning_rates=(1e30,))


@pytest.mark.parametrize("device", ["cuda:99", "abacus", "meta"])
def test_a_device_that_cannot_train_is_refused(device):
    with pytest.raises(InputError, match=f"device '{device}' cannot be used"):
        fit(random_edges(100), device=device)
