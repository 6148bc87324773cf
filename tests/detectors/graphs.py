"""Edges made by hand, below the scorer. A node's number is its slot and its id."""

import numpy as np

from oddlink.detectors.contract import History
from oddlink.graph.edges import EDGE, Edges
from oddlink.state.state import State

NODES = 40


def edges_of(u, v, t, messages=None, hide_ties=False):
    records = np.zeros(len(t), EDGE)
    records["u"] = records["u_id"] = u
    records["v"] = records["v_id"] = v
    records["pair"] = records["u"] * NODES + records["v"]
    records["t"], records["row"], records["learn"] = t, np.arange(len(t)), True
    records["ends_group"] = np.append(np.diff(t) != 0, True) if hide_ties else True
    return Edges(records, np.zeros((len(t), 0), np.float32) if messages is None else np.float32(messages))


def random_edges(count, width=2, hide_ties=False):
    random = np.random.default_rng(0)
    u, v = random.integers(1, NODES, (2, count))
    return edges_of(u, v, np.cumsum(random.integers(0, 4, count) * 50), random.normal(size=(count, width)), hide_ties)


def blank_state():
    state = State()
    state.table("nodes").use(NODES)
    state.table("pairs").use(NODES**2)
    return state


def history_of(edges):
    def place(records):
        records["u_id"], records["v_id"] = records["u"], records["v"]
        pairs = records["u"] * NODES + records["v"]
        records["pair"] = np.where(np.isin(pairs, edges.records["pair"]), pairs, 0)

    return History(edges, blank_state, place)
