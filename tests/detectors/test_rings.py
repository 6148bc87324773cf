import numpy as np
import pytest

from oddlink.detectors.edgebank import EdgeBank, WindowedEdgeBank
from oddlink.detectors.neural.rings import Neighborhoods, Reach, Rings, group_starts
from oddlink.graph.edges import BLANK
from tests.detectors.graphs import blank_state, edges_of, random_edges


def read_all(edges, reach):
    found = Neighborhoods.empty(len(edges.records), reach, np.float32, edges.messages.shape[1])
    for buffer in found:
        buffer[:] = 7  # as left by an earlier block
    rings = Rings(blank_state(), reach, np.float32, edges.messages.shape[1])
    rings.replay(*edges, 0, edges.records, group_starts(edges.records), found)
    return found


@pytest.mark.parametrize("hide_ties", [False, True])
def test_two_hops_are_those_that_a_search_of_the_whole_log_finds(hide_ties):
    edges, reach = random_edges(300, width=1, hide_ties=hide_ties), Reach(ring=5, first_hop=3, second_hop=2)
    log = list(zip(*(edges.records[field].tolist() for field in "uvt"), edges.messages[:, 0].tolist(), strict=True))
    found = read_all(edges, reach)
    for index, (*ends, now, _) in enumerate(log):
        past = [edge for edge in log[:index] if edge[2] < now or not hide_ties]

        def newest(node, count, before, past=past, now=now):
            ring = [(v if u == node else u, t, m) for u, v, t, m in reversed(past) if node in (u, v)][: reach.ring]
            return ([(peer, now - t, m) for peer, t, m in ring if t < before] + [(0, 0, 0)] * count)[:count]

        for end, node in enumerate(ends):
            first = newest(node, reach.first_hop, np.inf)
            second = [token for peer, age, _ in first for token in newest(peer, reach.second_hop, now - age)]
            tokens = zip(found.ids[index, end], found.ages[index, end], found.payloads[index, end, :, 0], strict=True)
            assert list(tokens) == [(node, 0, 0), *first, *second]


def test_ages_keep_their_seconds_at_todays_epoch_and_a_late_edge_has_none_below_zero():
    found = read_all(edges_of([1, 1, 1], [2, 3, 4], 1.8e9 + np.array([0, 3, 1]), np.ones((3, 1))), Reach(2, 2))
    assert found.ages[1:, 0].tolist() == [[0, 3, 0], [0, 0, 1]]


def test_a_node_that_is_given_anothers_slot_inherits_nothing():
    edges = edges_of([1, 2, 1], [2, 3, 3], [0, 1, 2], np.ones((3, 1)))
    edges.records["u_id"][1] = 99
    found = read_all(edges, Reach(2, 1, 1))
    assert found.ids[1, 0].tolist() == [99, 0, 0]
    assert (found.ids[2, 0, 1], found.slots[2, 0, 1]) == (2, BLANK)


def strange(bank, edges):
    return (bank(blank_state(), 0, {}, {}).score(edges).heads[:, 0] > 0).tolist()


def test_edgebank_knows_directed_pairs():
    assert strange(EdgeBank, edges_of([1, 2, 1, 1], [2, 1, 2, 3], range(4))) == [True, True, False, True]


@pytest.mark.parametrize(("edges_since", "forgotten"), [(14, False), (15, True)])
def test_the_windowed_edgebank_knows_the_newest_15_of_100_edges(edges_since, forgotten):
    v = [3] * (99 - edges_since) + [2] + [3] * edges_since + [2]
    edges = edges_of([1] * 101, v, range(101))
    assert strange(WindowedEdgeBank, edges)[-1] == forgotten
    assert not strange(EdgeBank, edges)[-1]
