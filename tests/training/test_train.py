import numpy as np
import polars as pl
import pytest
import torch

from oddlink.bundle import Bundle
from oddlink.detectors.contract import KINDS, TrainingOptions
from oddlink.detectors.profile.fitting import build, served
from oddlink.detectors.profile.network import NAMED, inputs_of, run
from oddlink.errors import BundleError, InputError, TrainingError
from oddlink.events.frames import batch_of
from oddlink.graph.memory import Features
from oddlink.scorer import GraphScorer
from oddlink.synthetic.injection import injected_splits
from oddlink.synthetic.paper_graph import paper_graph
from oddlink.training.metrics import auc
from oddlink.training.train import train
from tests.conftest import office

TINY = TrainingOptions(max_edges=10_000)


def test_the_served_network_agrees_with_torch():
    random, width = np.random.default_rng(0), NAMED + 3 * 5
    features = Features.zeros(200, 5)
    features.named.view(np.float32)[:] = random.lognormal(0, 3, 200 * NAMED) * random.choice([-1, 1], 200 * NAMED)
    features.context[:] = random.normal(size=(200, 15))
    inputs, mean, spread = inputs_of(features), random.normal(size=width), random.uniform(0.5, 2, width)
    raw = features.named.view(np.float32).reshape(200, NAMED)
    np.testing.assert_allclose(inputs[:, :NAMED], np.sign(raw) * np.log2(1 + abs(raw)), atol=0.01)

    torch.manual_seed(0)
    layers = build(width)
    logits = run(served(layers, np.full(width, -8.0), np.full(width, 8.0), mean, spread), features)
    classes = layers(torch.tensor((inputs.clip(-8, 8) - mean) / spread, dtype=torch.float32)).detach()
    np.testing.assert_allclose(logits.heads[:, 0], classes[:, 1:].logsumexp(1) - classes[:, 0], atol=1e-4)
    timed = [1 + KINDS.index(kind) for kind in ("t", "t-c", "t-s-c")]
    np.testing.assert_allclose(logits.heads[:, 2], classes[:, timed].logsumexp(1) - classes[:, 0], atol=1e-4)
    assert logits.kinds.tolist() == classes[:, 1:].argmax(1).tolist()


@pytest.fixture(scope="module")
def paper():
    frame = paper_graph(nodes=400, edges=60_000, dimensions=50)
    return frame, train(injected_splits(frame, "t").train, options=TrainingOptions(hide_ties=True))


@pytest.mark.parametrize("kind", KINDS)
def test_each_type_of_anomaly_is_found_without_labels_and_named(paper, kind):
    frame, bundle = paper
    live = injected_splits(frame, kind).validation
    scored = GraphScorer(bundle.state()).score_frame(live, hide_ties=True)
    assert auc(live["label"].to_numpy(), scored["score"].to_numpy()) > 95
    assert scored.filter(live["label"] == 1)["kind"].mode().to_list() == [kind]


def test_with_ties_hidden_their_order_changes_no_score(paper):
    frame, bundle = paper
    live = injected_splits(frame, "c").validation.with_columns(
        pl.col("t") // 20_000 * 20_000, label_row=pl.int_range(pl.len())
    )
    shuffled = live.sample(fraction=1, shuffle=True, seed=1).sort("t", maintain_order=True)
    first, second = (
        GraphScorer(bundle.state()).score_frame(rows, hide_ties=True)["score"] for rows in (live, shuffled)
    )
    assert first[shuffled["label_row"]].to_list() == second.to_list()


@pytest.mark.parametrize("columns", [[], ["bytes"], ["auth"]], ids=["none", "numeric", "categorical"])
def test_any_kind_of_message_trains_and_takes_what_it_never_saw(columns):
    history = office(1000)
    scorer = GraphScorer(train(history.select("u", "v", "t", *columns), options=TINY).state())
    unseen = {"u": "new", "v": "newer", "t": history["t"][-1] + 1, "auth": ["telnet", None], "bytes": [1e300, None]}
    assert scorer.score_frame(pl.DataFrame(unseen))["score"].is_finite().all()


def test_labels_and_runs_do_not_change_a_bundle():
    history = office(600)
    labelled = history.with_columns(label=pl.int_range(600).cast(pl.Int8, strict=False) % 2, label_name=pl.col("u"))
    assert train(history, options=TINY).segments == train(labelled, options=TINY).segments


@pytest.mark.parametrize(
    ("history", "cause"),
    [(office(299), "299 usable rows"), (office(1000).with_columns(t=5.0), "one timestamp")],
    ids=["short", "one-timestamp"],
)
def test_a_history_that_fits_nothing_says_why(history, cause):
    with pytest.raises(TrainingError, match=cause):
        train(history)


def test_a_retrained_model_takes_over_the_live_memory(edge_bundle, edge_stream):
    served_now = Bundle.load(edge_bundle)
    scorer, newer = GraphScorer(served_now.state()), office(1000, seed=5)
    scorer.score(batch_of(edge_stream))
    with pytest.raises(BundleError, match="--like"):
        scorer.roll_out(train(newer, options=TINY), replace_memory=False)
    assert scorer.model == served_now.model
    retrained = train(newer, like=served_now, options=TINY)
    scorer.roll_out(retrained, replace_memory=False)
    assert (scorer.describe().model, scorer.node("stranger").count) == (retrained.model.name, 30)


def test_a_device_that_cannot_train_is_named():
    with pytest.raises(InputError, match="device 'abacus' cannot be used"):
        train(office(400), options=TrainingOptions(device="abacus"))


def test_only_its_owner_may_read_a_bundle(edge_bundle):
    assert {path.stat().st_mode & 0o777 for path in edge_bundle.iterdir()} == {0o600}
