"""The shortcuts that the networks take, against torch's own layers and worked cases."""

import numpy as np
import pytest
import torch
from torch import nn

from oddlink.detectors.catalog import detector_class
from oddlink.detectors.cawn import CawnNetwork, CawnSizes, WalkLstm
from oddlink.detectors.contract import KINDS, TrainingOptions
from oddlink.detectors.dygformer import cooccurrences
from oddlink.detectors.neural.attention import hiding
from oddlink.detectors.neural.heads import Heads
from oddlink.detectors.neural.layers import DROPOUT_RANDOM, FeedForward, TimeEncoding, TransformerLayer, dropout
from oddlink.detectors.neural.rings import group_starts
from oddlink.detectors.tgn import NeighborAttention
from oddlink.errors import InputError
from oddlink.progress import silent
from tests.detectors.graphs import blank_state, history_of, random_edges

NEURAL = ["tgn", "cawn", "tcl", "graphmixer", "dygformer"]


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def untrained(name, **sizes):
    architecture = detector_class(name).NETWORK
    return architecture(architecture.SIZES(**sizes), 2, True).eval().requires_grad_(False)


def training_inputs(name, network, edges, start):
    examples = detector_class(name).EXAMPLES(history_of(edges), network, torch.device("cpu"))
    examples.refresh()
    reading = examples.read(edges.records, group_starts(edges.records))
    return examples.inputs(reading, np.arange(start, len(edges.records)))


@pytest.mark.parametrize("name", NEURAL)
def test_serving_gives_the_logits_that_training_saw(name):
    edges, network, start = random_edges(650, hide_ties=True), untrained(name), 580
    start = group_starts(edges.records)[start]
    expected = network(training_inputs(name, network, edges, start)).logsumexp(dim=1)
    weights = {key: values.numpy() for key, values in network.state_dict().items()}
    detector = detector_class(name)(blank_state(), 2, {"sizes": {}, "context": True, "kinds": KINDS}, weights)
    detector.learn(edges._replace(records=edges.records[:start]))
    served = detector.score(edges._replace(records=edges.records[start:])).heads[:, 0]
    assert served.std() > 0.005
    np.testing.assert_allclose(served, expected, rtol=0, atol=1.4e-4)  # half a step of the grid


@pytest.mark.parametrize("name", NEURAL)
def test_threads_change_no_logit_and_no_memory(name, monkeypatch):
    edges, weights = random_edges(600), {key: values.numpy() for key, values in untrained(name).state_dict().items()}
    found = []
    for threads in (1, 3):
        monkeypatch.setattr("oddlink.detectors.neural.detector.thread_count", lambda threads=threads: threads)
        state = blank_state()
        detector = detector_class(name)(state, 2, {"sizes": {}, "context": True, "kinds": KINDS}, weights)
        found.append((detector.score(edges).heads.tobytes(), state.digest()))
    assert found[0] == found[1]


@pytest.mark.parametrize(("name", "sizes"), [(name, {}) for name in NEURAL[1:]] + [("dygformer", {"patch": 4})])
def test_the_age_of_padding_does_not_count(name, sizes):
    network = untrained(name, **sizes)
    inputs = training_inputs(name, network, random_edges(60), 50)
    assert not inputs.present.all()
    torch.testing.assert_close(network(inputs._replace(ages=inputs.ages + 500 * ~inputs.present)), network(inputs))


@pytest.mark.parametrize("name", NEURAL)
def test_a_network_has_about_the_papers_100_000_weights(name):
    assert 70_000 < sum(weights.numel() for weights in untrained(name).parameters()) < 120_000


def test_the_time_encoding_is_the_cosine_of_nine_decades_of_frequency():
    expected = np.cos(np.array([[0.0], [7.0], [900.0]]) * 10.0 ** -np.linspace(0, 9, 10))
    np.testing.assert_allclose(TimeEncoding(10)(torch.tensor([0.0, 7.0, 900.0])).detach(), expected, atol=1e-3)


def test_dropout_drops_its_share_anew_each_time_and_keeps_the_mean():
    first, second = (dropout(torch.ones(100, 100), 0.4, True) for _ in range(2))
    assert (first == 0).float().mean() == pytest.approx(0.4, abs=0.02)
    assert first.mean() == pytest.approx(1, abs=0.03)
    assert ((first == 0) & (second == 0)).float().mean() == pytest.approx(0.16, abs=0.02)


def test_relu_and_dropout_in_place_give_the_values_and_gradients_of_the_two_apart():
    values, found = torch.randn(5, 3, 4), []
    for relu in (torch.relu_, torch.relu):
        torch.manual_seed(0)
        DROPOUT_RANDOM.set(np.random.default_rng(0))
        layer = FeedForward(4, 16, relu, 0.3)
        output = layer(values)
        found.append([output, *torch.autograd.grad(output.square().sum(), list(layer.parameters()))])
    torch.testing.assert_close(*found)


def test_the_transformer_layer_is_torchs():
    ours, theirs = TransformerLayer(8, 2, 0.0), nn.TransformerEncoderLayer(8, 2, 32, 0.0, batch_first=True)
    for part in ("weight", "bias"):
        joined = torch.cat([getattr(ours.attention.query, part), getattr(ours.attention.key_value, part)])
        setattr(theirs.self_attn, f"in_proj_{part}", nn.Parameter(joined))
    theirs.self_attn.out_proj = ours.attention.output
    theirs.linear1, theirs.linear2 = ours.feed_forward.up, ours.feed_forward.down
    tokens, present = torch.randn(3, 5, 8), torch.arange(5) < torch.tensor([[1], [3], [5]])
    expected = theirs(tokens, src_key_padding_mask=~present)
    torch.testing.assert_close(ours(tokens, tokens, hiding(present)), expected)
    torch.testing.assert_close(ours(tokens[:, :1], tokens, hiding(present)), expected[:, :1])


def test_tgns_attention_and_its_gradients_are_torchs():
    ours, theirs = NeighborAttention(8, 11, 2), nn.MultiheadAttention(8, 2, kdim=11, vdim=11, batch_first=True)
    theirs.q_proj_weight, theirs.k_proj_weight = ours.query.weight, ours.key.weight
    theirs.v_proj_weight, theirs.out_proj = ours.value.weight, ours.output
    queries, neighbors = torch.randn(3, 8), torch.randn(3, 5, 11, requires_grad=True)
    present = torch.arange(5) < torch.tensor([[1], [3], [5]])
    expected, _ = theirs(queries[:, None], neighbors, neighbors, key_padding_mask=~present)
    found = ours(queries, hiding(present)[:, None], neighbors[..., :4], neighbors[..., 4:].detach())
    torch.testing.assert_close(found, expected[:, 0])
    learned = [neighbors, *ours.parameters()]
    wanted, given = (torch.autograd.grad(output.square().sum(), learned) for output in (expected, found))
    torch.testing.assert_close(given[0][..., :4], wanted[0][..., :4])
    torch.testing.assert_close(given[1:], wanted[1:])


@pytest.mark.parametrize("walk", [[0], [0, 2], [0, 1, 4], [0, 2, 5]])
def test_cawns_lstm_over_a_tree_is_torchs_over_each_walk(walk):
    ours, theirs = WalkLstm(3, 4, branches=2), nn.LSTM(3, 4, bidirectional=True)

    def as_torchs(weights):
        taken, shown, candidate, *forgotten = weights.split(4)
        return torch.cat([taken, forgotten[0] if forgotten else taken, candidate / 2, shown])

    weights = {key: torch.zeros_like(values) for key, values in theirs.state_dict().items()}
    weights["weight_hh_l0"] = as_torchs(ours.recurrent.weight)
    for suffix, layer in (("", ours.gates), ("_reverse", ours.backward_gates)):
        weights |= {f"weight_ih_l0{suffix}": as_torchs(layer.weight), f"bias_ih_l0{suffix}": as_torchs(layer.bias)}
    theirs.load_state_dict(weights)
    tokens = torch.randn(1, 7, 3)
    torch.testing.assert_close(ours(tokens, torch.tensor(walk[-1:]))[0], theirs(tokens[0, walk])[0][-1])


def test_cawn_knows_a_node_by_how_often_each_ends_walks_reach_it_at_each_step():
    ids = torch.tensor([[[1, 2, 3, 3, 4, 5, 3], [2, 1, 1, 3, 6, 6, 6]]])
    positions = CawnNetwork(CawnSizes(neighbors=2), 1, True).positions(ids)[0]
    assert positions[0].tolist() == [[1, 0, 0], [0, 2, 0]]  # node 1
    assert positions[2].tolist() == [[0, 1, 2], [0, 0, 1]]  # node 3


def test_a_neighbor_is_counted_in_the_sequences_of_both_ends():
    a, b, c = 1, 2, 3
    counts = cooccurrences(torch.tensor([[[a, b, a, 0], [b, b, a, c]]]))[0].tolist()
    assert counts[0][:3] == [[2, 1], [1, 2], [2, 1]]
    assert counts[1] == [[1, 2], [1, 2], [2, 1], [0, 1]]


def test_a_heads_odds_are_the_sum_of_its_trained_kinds():
    logits = Heads(["t", "s-c", "t-s-c"], 0.0)(np.log(np.float32([[1, 100, 100, 2, 5]])))
    np.testing.assert_allclose(np.exp(logits.heads[0]), [8, 7, 1, np.nan], rtol=1e-3)
    assert KINDS[logits.kinds[0]] == "t-s-c"


def test_a_prior_multiplies_the_odds_of_a_wrong_destination_and_does_not_change_the_kind():
    logits = Heads(["t", "s-c", "t-s-c"], np.log(10))(np.log(np.float32([[1, 100, 100, 2, 5]])))
    np.testing.assert_allclose(np.exp(logits.heads[0]), [26, 25, 1, np.nan], rtol=1e-3)
    assert KINDS[logits.kinds[0]] == "t-s-c"


@pytest.mark.parametrize(
    ("sizes", "cause"), [({"patch": 5}, "multiple of patch"), ({"depth": 2}, "unknown field"), ({"layers": 0}, ">= 1")]
)
def test_sizes_that_make_no_network_are_refused(sizes, cause):
    with pytest.raises(InputError, match=cause):
        detector_class("dygformer").fit(history_of(random_edges(100)), TrainingOptions(sizes=sizes), silent)
