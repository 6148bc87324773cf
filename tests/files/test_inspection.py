import numpy as np
import polars as pl
import pytest

from oddlink.synthetic.paper_graph import paper_graph
from oddlink.training.inspection import inspect


def test_the_statistics_of_a_hand_worked_graph():
    rows = [("a", "b", 0, 1), ("a", "b", 10, 2), ("a", "b", 40, 3), ("a", "c", 40, 9), ("a", "c", 40, 9)]
    rows += [("d", "a", 50, 5), ("d", "d", 60, 5)]
    (found,) = inspect(pl.DataFrame(rows, ["u", "v", "t", "x"], orient="row").cast({"t": float, "x": float}))
    assert (found.edges, found.nodes, found.pairs) == (7, 4, 4)
    assert (found.tied, found.repeated, found.self_loops) == pytest.approx((2 / 7, 1 / 7, 1 / 7))
    assert (found.structure.degrees.median, found.structure.degrees.most) == (1, 3)
    assert found.structure.assortativity == pytest.approx(-1)  # a star
    assert found.structure.joint_degrees == [[0, 0.5], [0.5, 0]]
    assert found.time.gap_deviations.median == pytest.approx(200**0.5)  # gaps of 10 and 30
    assert found.context.deviations.most == pytest.approx(1)


def test_the_papers_graph_shows_every_kind():
    (found,) = inspect(paper_graph(nodes=200, edges=20_000, dimensions=25))
    assert set(found.shows.values()) == {"clear"}
    assert found.context.deviations.median == pytest.approx(0.05, abs=0.01)  # the paper's Figure 4


@pytest.mark.parametrize(("nodes", "structure"), [(10, "clear"), (5000, "hidden")])
def test_chance_has_no_habit_of_time_or_context(nodes, structure):
    random, edges = np.random.default_rng(0), 20_000
    frame = pl.DataFrame(
        {
            "u": random.integers(nodes, size=edges).astype(str),
            "v": random.integers(nodes, size=edges).astype(str),
            "t": random.uniform(0, 1e6, edges),
            "x": random.normal(size=edges),
            "auth": random.choice(["a", "b", "c"], edges),
        }
    )
    (found,) = inspect(frame)
    assert [found.shows[kind] for kind in ("t", "c", "s-c")] == ["hidden", "hidden", structure]


def test_popular_nodes_show_structure_where_no_pair_repeats():
    random = np.random.default_rng(0)
    ends = {"u": random.integers(3000, size=20_000), "v": 3000 + random.zipf(1.3, 20_000) % 3000}
    frame = pl.DataFrame(ends).cast(pl.String).unique(maintain_order=True).with_columns(t=pl.int_range(pl.len()) * 1.0)
    (found,) = inspect(frame)
    assert [found.shows[kind] for kind in ("t", "s-c", "t-s-c")] == ["hidden", "faint", "clear"]


def test_one_edge_is_inspected():
    (found,) = inspect(pl.DataFrame({"u": ["a"], "v": ["a"], "t": [0.0], "x": [1.0], "k": ["k"]}))
    assert set(found.shows.values()) == {"hidden"}


def test_logons_are_inspected_by_relation(logon_history):
    found = inspect(logon_history.with_columns(source=pl.lit(None, pl.String)))
    assert [each.relation for each in found] == ["user-destination"]
