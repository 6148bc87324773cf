import numpy as np
import polars as pl
import pytest

from oddlink.errors import InputError
from oddlink.synthetic.injection import injected_splits
from oddlink.synthetic.paper_graph import paper_graph


@pytest.fixture(scope="module")
def graph():
    return paper_graph(dimensions=25)


@pytest.fixture(scope="module")
def pairs(graph):
    t = pl.col("t")
    return graph.group_by("u", "v").agg(n=pl.len(), span=t.max() - t.min(), spread=t.diff().std() / t.diff().mean())


def test_the_default_sizes_are_the_papers(graph, pairs):
    assert len(graph) == pytest.approx(1_002_325, rel=0.01)
    assert graph["t"].n_unique() == pytest.approx(997_256, rel=0.01)
    assert 9_700 < pl.concat([graph["u"], graph["v"]]).n_unique() <= 10_000
    assert len(pairs) == 20_000
    assert graph["t"].is_sorted()
    assert 0 <= graph["t"][0] < graph["t"][-1] <= 1e8


def test_six_times_as_many_pairs_lie_within_communities_as_between(pairs):
    within = (pairs["u"].str.tail(1) == pairs["v"].str.tail(1)).sum()
    assert within / (len(pairs) - within) == pytest.approx(6, rel=0.06)
    assert not (pairs["u"] == pairs["v"]).any()


def test_a_pair_recurs_evenly_for_a_hundredth_of_the_span(pairs):
    assert pairs["span"].mean() == pytest.approx(1e6, rel=0.02)
    assert pairs["span"].std() == pytest.approx(5e5, rel=0.04)
    # A gap is the difference of two times, each with a jitter of 5%.
    assert pairs["spread"].mean() == pytest.approx(0.05 * np.sqrt(2), rel=0.06)


def test_a_message_is_a_block_of_four_ones_set_by_the_classes_of_the_ends():
    graph = paper_graph(nodes=200, edges=20_000)
    messages = graph.drop("u", "v", "t").to_numpy()
    block = messages.argmax(axis=1) // 4
    noise = messages - (np.arange(100) // 4 == block[:, None])
    assert noise.std() == pytest.approx(0.05, rel=0.01)
    assert set(block) == set(range(25))
    classes = set(zip(graph["u"], block // 5, strict=True)) | set(zip(graph["v"], block % 5, strict=True))
    assert len(classes) == len(dict(classes))


@pytest.mark.parametrize(
    ("anomaly_type", "published"), [("t", 60.86), ("c", 49.52), ("t-c", 61.02), ("s-c", 98.43), ("t-s-c", 99.03)]
)
def test_the_rule_never_seen_this_pair_gets_the_papers_edgebank_auc(graph, anomaly_type, published):
    splits = injected_splits(graph, anomaly_type)
    edges = pl.concat(part.select("u", "v", "t", "label") for part in splits)
    test = edges.with_columns(new=pl.col("t") == pl.col("t").min().over("u", "v")).tail(len(splits.test))
    auc = 50 + 50 * (test.filter(label=1)["new"].mean() - test.filter(label=0)["new"].mean())
    assert auc == pytest.approx(published, abs=0.7)


def test_the_seed_decides_the_graph():
    first, again, other = (paper_graph(nodes=100, edges=2_000, seed=seed) for seed in (1, 1, 2))
    assert first.equals(again)
    assert not first.equals(other)
    assert paper_graph(nodes=100, edges=2_000, seed=1, dimensions=0).equals(first.select("u", "v", "t"))


@pytest.mark.parametrize(
    ("sizes", "cause"),
    [
        ({"nodes": 100}, "too few for 20,000"),
        ({"nodes": -5}, "too few"),
        ({"nodes": 10**12}, "at most 10,000,000 nodes"),
        ({"edges": 0}, "at least 50 edges"),
        ({"edges": 10**7}, "at most 9,090,909 edges"),
        ({"dimensions": 8}, "from 25 dimensions"),
    ],
)
def test_impossible_sizes_are_refused(sizes, cause):
    with pytest.raises(InputError, match=cause):
        paper_graph(**sizes)
