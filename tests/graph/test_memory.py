import numpy as np
import polars as pl
import pytest

from oddlink.events.frames import batch_of
from oddlink.graph.directory import Directory
from oddlink.graph.encoding import Encoder, Encoding, Scale
from oddlink.graph.memory import Features, Memory
from oddlink.passes import place
from oddlink.settings import Limits
from oddlink.state.state import State
from tests.graph import slow_memory


def read(frame, hide_ties=False, limits=Limits()):
    """The kernel's features for each row, and the order in which it learned the rows."""
    state, encoder = State(), Encoder(Encoding([], [Scale(name, 0.0, 0.0, 1.0) for name in frame.columns[3:]]))
    directory, memory = Directory(state, limits), Memory(state, encoder.encoding.width)
    edges, _ = place(directory, encoder, batch_of(frame), np.arange(len(frame)), True, hide_ties)
    features, order = Features.zeros(len(frame), encoder.encoding.width), edges.records["row"].astype(np.int64)
    memory.replay(edges, order, features)
    return features.named, order


def rough_stream(seed, count=250):
    """A third of the edges tie with the one before, a tenth are late, and one in ten is a self-loop."""
    random = np.random.default_rng(seed)
    t = 1.7e9 + np.cumsum(random.choice([0, 1, 7, 300], count, p=[1 / 3, 1 / 6, 1 / 4, 1 / 4]))
    t -= (random.random(count) < 0.1) * random.integers(1, 200, count)
    u, v = (random.zipf(1.3, (2, count)) % 25).astype(str)
    v = np.where(random.random(count) < 0.1, u, v)
    return pl.DataFrame({"u": u, "v": v, "t": t, "a": random.normal(2, 1, count), "b": random.normal(-2, 1, count)})


def assert_agree(found, expected, path):
    if not isinstance(expected, dict):
        tolerance = 0.02 if "message" in path else 1e-3  # means of messages are kept in steps of 1/512
        np.testing.assert_allclose(found, expected, rtol=1e-3, atol=tolerance, err_msg=path)
        return
    for name, value in expected.items():
        assert_agree(found[name], value, f"{path}.{name}")


@pytest.mark.parametrize("hide_ties", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_the_kernel_agrees_with_the_slow_rules(seed, hide_ties):
    frame = rough_stream(seed)
    features, order = read(frame, hide_ties)
    edges = [slow_memory.Edge(u, v, t, np.array(m)) for u, v, t, *m in frame[order].iter_rows()]
    for step, (row, edge) in enumerate(zip(order, edges, strict=True)):
        seen = step
        while hide_ties and seen and edges[seen - 1].t == edge.t:
            seen -= 1
        assert_agree(features[row], slow_memory.features(edge, edges[:seen]), f"row {row}")


def test_shared_neighbors_bring_two_strangers_close():
    friends = [(u, f"friend-{number}") for number in range(12) for u in ("a", "b")]
    others = [("c", f"other-{number}") for number in range(12)]
    u, v = zip(*friends, *others, ("a", "c"), ("a", "b"), strict=True)
    features, _ = read(pl.DataFrame({"u": u, "v": v, "t": np.arange(len(u), dtype=float)}))
    far, near = features["closeness"][-2:]
    assert near["two_hops"] > 0.85 > 0.5 > far["two_hops"]
    assert near["shared_beyond_chance"] > 10 > 3 > far["shared_beyond_chance"]


def test_an_unusual_hour_has_a_small_share():
    t = 86_400.0 * np.repeat(np.arange(30), 10) + 9 * 3600 + np.tile(np.arange(10), 30)
    frames = (pl.DataFrame({"u": "a", "v": "b", "t": np.append(t, t[-1] + hours * 3600)}) for hours in (24, 12))
    usual, unusual = (read(frame)[0]["u_hour"][-1] for frame in frames)
    assert usual > 100 > 1 > unusual


def test_a_node_in_an_evicted_slot_inherits_nothing():
    names = [f"n{number}" for number in range(600)]
    frame = pl.DataFrame({"u": names[::2], "v": names[1::2], "t": np.arange(300.0), "a": 1.0})
    features, _ = read(frame, limits=Limits(nodes=100, pairs=100))
    for counts in (features["pair"]["count"], features["u"]["recency"]["count"], features["closeness"]["shared_ring"]):
        assert not counts.any()
