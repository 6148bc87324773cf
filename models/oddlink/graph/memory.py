"""The graph's memory: plain statistics of pairs, nodes and the whole graph, and the features read from them.

It knows no scores and no weights, so a retrained model can take it over.
"""

import math
from typing import NamedTuple

import numpy as np

from oddlink.compiled import Array, Record, kernel
from oddlink.graph.edges import BLANK, RELATIONS, ROLES, U_ROLE, V_ROLE, Edges, group_end
from oddlink.graph.neighborhood import (
    CLOSENESS,
    NEIGHBORHOOD,
    learn_acquaintance,
    learn_ring,
    read_closeness,
    ring_tag,
)
from oddlink.graph.rhythm import RECENCY, REGULARITY, RHYTHM, learn_rhythm, read_recency, read_regularity
from oddlink.intrinsics import AHEAD, prefetch, wipe
from oddlink.state.state import State

SKIP = -1
"""In place of a row of features: do not read this edge."""

_MEAN_UNIT = 512.0
"""Running means of messages are int16 in steps of one over this, which halves a pair's size."""
_PAIR_MESSAGES, _ROLE_MESSAGES, _ROLE_EDGES = 8, 128, 32
"""About how many of the latest edges weigh in a pair's mean message, a role's, and a role's share of new peers."""
_HOURS_KEPT = 30_000
"""A histogram of hours is halved at this total, and so forgets."""

_ROLE = np.dtype([("rhythm", RHYTHM), ("last_new", "f8"), ("peers", "u4"), ("new_share", "f4")], align=True)
_NODE = np.dtype([("neighborhood", NEIGHBORHOOD), ("hours", "u2", (24 + 1,))], align=True)  # the last is the total
_GRAPH = np.dtype([("rhythm", RHYTHM), ("hours", "u2", (24 + 1,)), ("week", "u2", (168 + 1,))], align=True)

_ROLE_FEATURES = np.dtype([("recency", RECENCY), ("peers", "f4"), ("new_share", "f4"), ("since_new", "f4")])
_MESSAGE_FEATURES = np.dtype([("distance", "f4"), ("cosine", "f4"), ("z", "f4")])
FEATURES = np.dtype(
    [
        ("pair", RECENCY),
        ("reverse", RECENCY),
        ("graph", RECENCY),
        ("u", _ROLE_FEATURES),
        ("v", _ROLE_FEATURES),
        ("u_opposite", _ROLE_FEATURES),  # u as a destination
        ("v_opposite", _ROLE_FEATURES),  # v as a source
        ("pair_gaps", REGULARITY),
        ("u_gaps", REGULARITY),
        ("v_gaps", REGULARITY),
        ("closeness", CLOSENESS),
        ("pair_message", _MESSAGE_FEATURES),
        ("u_message", _MESSAGE_FEATURES),
        ("v_message", _MESSAGE_FEATURES),
        *((name, "f4") for name in ("u_hour", "v_hour", "graph_hour", "graph_hour_of_week", "self_loop")),
        ("relation", "f4", (len(RELATIONS) - 1,)),
    ]
)
MESSAGE_FEATURES = ("pair_message", "u_message", "v_message")


class Features(NamedTuple):
    named: Array  # (edges,) of FEATURES
    context: Array  # (edges, 3 * width) float32: the message, then the mean message of u and that of v

    @classmethod
    def zeros(cls, edges: int, width: int) -> "Features":
        return cls(np.zeros(edges, FEATURES), np.zeros((edges, 3 * width), np.float32))


class _Records(NamedTuple):
    nodes: Array
    roles: Array  # (nodes, ROLES)
    role_means: Array  # (nodes, ROLES, width)
    pairs: Array
    pair_means: Array  # (pairs, width)
    graphs: Array  # one for each relation
    message: Array  # (width,): that of the edge in hand


class Memory:
    def __init__(self, state: State, width: int) -> None:
        self._state = state
        self._nodes, self._pairs = state.table("nodes"), state.table("pairs")
        self._nodes.declare("memory", _NODE)
        self._nodes.declare("roles", _ROLE, ROLES)
        self._nodes.declare("message_means", np.int16, ROLES, width)
        self._pairs.declare("memory", RHYTHM)
        self._pairs.declare("message_means", np.int16, width)
        self._graphs = state.small("memory", _GRAPH, len(RELATIONS))
        self._scratch = np.zeros(width, np.float32)

    def replay(self, edges: Edges, rows: Array, features: Features) -> None:
        """Read each edge into its row of `features`, which is zeros, or SKIP it; then learn it."""
        nodes, pairs = self._nodes, self._pairs
        means = nodes["message_means"], pairs["message_means"]
        records = _Records(
            nodes["memory"], nodes["roles"], means[0], pairs["memory"], means[1], self._graphs, self._scratch
        )
        _replay(records, edges, rows, features)

    def hours(self, slot: int) -> list[int]:
        hours: list[int] = self._nodes["memory"][slot]["hours"][:-1].tolist()
        return hours

    def erase(self, node_id: int) -> None:
        """Take a node out of the rings. Sketches hold sums over many nodes, from which none can be read back."""
        rings = self._nodes["memory"]["neighborhood"]["ring"][: self._nodes.used]
        found = rings == ring_tag(np.uint64(node_id))
        rings[found] = 0
        self._nodes.touch(np.flatnonzero(found.any(axis=1)), self._state.position)


@kernel
def _replay(records: _Records, edges: Edges, rows: Array, features: Features) -> None:
    start = 0
    while start < len(edges.records):
        end = group_end(edges.records, start)
        for index in range(start, end):
            edge = edges.records[index]
            _clear(records, edge)
            _prefetch(records, edges.records[min(index + AHEAD, len(edges.records) - 1)])
            if rows[index] != SKIP:
                _complete(records, edge, edges.messages[edge.row])
                _read(records, edge, records.message, features.named[rows[index]], features.context[rows[index]])
        for index in range(start, end):
            edge = edges.records[index]
            if edge.learn and not edge.withheld:
                _complete(records, edge, edges.messages[edge.row])
                _learn(records, edge, records.message)
        start = end


@kernel
def _complete(records: _Records, edge: Record, message: Array) -> None:
    """Copy a message to `records.message`. What the sender left out is as usual for the pair, or else the source."""
    for axis in range(len(message)):
        records.message[axis] = message[axis]
    if edge.unknown:
        known = records.pairs[edge.pair].count > 0
        mean = records.pair_means[edge.pair] if known else records.role_means[edge.u, U_ROLE[edge.relation]]
        for axis in range(len(message)):
            if edge.unknown >> axis & 1:
                records.message[axis] = mean[axis] / _MEAN_UNIT


@kernel
def _clear(records: _Records, edge: Record) -> None:
    for slot, fresh in ((edge.u, edge.clear_u), (edge.v, edge.clear_v)):
        if fresh:
            wipe(records.nodes, slot)
            wipe(records.roles, slot)
            wipe(records.role_means, slot)
    if edge.clear_pair:
        wipe(records.pairs, edge.pair)
        wipe(records.pair_means, edge.pair)


@kernel
def _prefetch(records: _Records, edge: Record) -> None:
    for slot in (edge.u, edge.v):
        prefetch(records.nodes, slot)
        prefetch(records.roles, slot)
        prefetch(records.role_means, slot)
    prefetch(records.pairs, edge.pair)
    prefetch(records.pairs, edge.reverse)
    prefetch(records.pair_means, edge.pair)


@kernel
def _read(records: _Records, edge: Record, message: Array, out: Record, context: Array) -> None:
    u_role, v_role = U_ROLE[edge.relation], V_ROLE[edge.relation]
    u, v = records.roles[edge.u, u_role], records.roles[edge.v, v_role]
    pair, graph = records.pairs[edge.pair], records.graphs[edge.relation]
    turn = int(np.int64(graph.rhythm.count))

    read_recency(pair, edge, turn, out.pair)
    read_recency(records.pairs[edge.reverse], edge, turn, out.reverse)
    read_recency(graph.rhythm, edge, turn, out.graph)
    out.graph.count = out.graph.edges_since = 0.0  # they tell only how old the graph is
    _read_role(u, edge, turn, out.u)
    _read_role(v, edge, turn, out.v)
    _read_role(records.roles[edge.u, v_role], edge, turn, out.u_opposite)
    _read_role(records.roles[edge.v, u_role], edge, turn, out.v_opposite)
    read_regularity(pair, out.pair.since, out.pair_gaps)
    read_regularity(u.rhythm, out.u.recency.since, out.u_gaps)
    read_regularity(v.rhythm, out.v.recency.since, out.v_gaps)

    u_node, v_node = records.nodes[edge.u], records.nodes[edge.v]
    read_closeness(u_node.neighborhood, v_node.neighborhood, edge, out.closeness)
    hour = int(edge.stamp / 3600.0)
    out.u_hour = _share_of_hour(u_node.hours, hour)
    out.v_hour = _share_of_hour(v_node.hours, hour)
    out.graph_hour = _share_of_hour(graph.hours, hour)
    out.graph_hour_of_week = _share_of_hour(graph.week, hour)
    out.self_loop = edge.u_id == edge.v_id
    if edge.relation:
        out.relation[edge.relation - 1] = 1.0

    u_mean, v_mean = records.role_means[edge.u, u_role], records.role_means[edge.v, v_role]
    _read_message(pair, records.pair_means[edge.pair], message, out.pair_message)
    _read_message(u.rhythm, u_mean, message, out.u_message)
    _read_message(v.rhythm, v_mean, message, out.v_message)
    width = len(message)
    for axis in range(width):
        context[axis] = message[axis]
        context[width + axis] = u_mean[axis] * np.float32(1.0 / _MEAN_UNIT)
        context[2 * width + axis] = v_mean[axis] * np.float32(1.0 / _MEAN_UNIT)


@kernel
def _read_role(role: Record, edge: Record, turn: int, out: Record) -> None:
    read_recency(role.rhythm, edge, turn, out.recency)
    out.peers = role.peers
    out.new_share = 50.0 * role.new_share
    out.since_new = out.recency.since + (role.rhythm.last - role.last_new)


@kernel
def _share_of_hour(histogram: Array, hour: int) -> float:
    """Ten times the count around this hour over that of an average hour, drawn towards it while counts are small."""
    hours = len(histogram) - 1
    around = histogram[(hour - 1) % hours] + 2.0 * histogram[hour % hours] + histogram[(hour + 1) % hours]
    share: float = 10.0 * (around + 1.0) / (4.0 * histogram[hours] / hours + 1.0)
    return share


@kernel
def _read_message(rhythm: Record, mean: Array, message: Array, out: Record) -> None:
    if rhythm.count == 0:
        return
    product = mean_squares = squares = np.float32(0.0)
    for axis in range(len(message)):
        usual = mean[axis] * np.float32(1.0 / _MEAN_UNIT)
        product += usual * message[axis]
        mean_squares += usual * usual
        squares += message[axis] * message[axis]
    distance = math.sqrt(max(float(squares - 2.0 * product + mean_squares), 0.0))
    out.distance = distance
    out.cosine = product / (math.sqrt(squares * mean_squares) + 1e-6)
    out.z = distance / (rhythm.message_spread + 0.1) if rhythm.count > 1 else 0.0


@kernel
def _learn(records: _Records, edge: Record, message: Array) -> None:
    pair, graph = records.pairs[edge.pair], records.graphs[edge.relation]
    u_node, v_node = records.nodes[edge.u], records.nodes[edge.v]
    new_pair = pair.count == 0
    if new_pair and edge.u != edge.v and (edge.reverse == BLANK or records.pairs[edge.reverse].count == 0):
        learn_acquaintance(u_node.neighborhood, v_node.neighborhood, edge)
    learn_ring(u_node.neighborhood, edge.v_id)
    learn_ring(v_node.neighborhood, edge.u_id)

    hour = int(edge.stamp / 3600.0)
    if graph.rhythm.count == 0 or edge.t != graph.rhythm.last:  # a mail to a hundred people is one sign of life
        _count_hour(graph.hours, hour)
        _count_hour(graph.week, hour)
    learn_rhythm(graph.rhythm, edge.t, 0)
    turn = int(np.int64(graph.rhythm.count))
    learn_rhythm(pair, edge.t, turn)
    _learn_message(pair, records.pair_means[edge.pair], message, _PAIR_MESSAGES)

    for slot, role_number in ((edge.u, U_ROLE[edge.relation]), (edge.v, V_ROLE[edge.relation])):
        role = records.roles[slot, role_number]
        if role.rhythm.count == 0 or edge.t != role.rhythm.last:
            _count_hour(records.nodes[slot].hours, hour)
        learn_rhythm(role.rhythm, edge.t, turn)
        _learn_message(role.rhythm, records.role_means[slot, role_number], message, _ROLE_MESSAGES)
        role.new_share += (new_pair - role.new_share) / min(np.int64(role.rhythm.count), _ROLE_EDGES)
        if new_pair:
            role.peers += 1
            role.last_new = max(role.last_new, edge.t)


@kernel
def _count_hour(histogram: Array, hour: int) -> None:
    hours = len(histogram) - 1
    histogram[hour % hours] += 1
    histogram[hours] += 1
    if histogram[hours] >= _HOURS_KEPT:
        for index in range(hours + 1):
            histogram[index] //= 2


@kernel
def _learn_message(rhythm: Record, mean: Array, message: Array, memory: int) -> None:
    """After `learn_rhythm` has counted the edge."""
    step, squares = np.float32(1.0 / min(int(np.int64(rhythm.count)), memory)), np.float32(0.0)
    for axis in range(len(message)):
        off = min(max(message[axis] * np.float32(_MEAN_UNIT), np.float32(-32_000)), np.float32(32_000)) - mean[axis]
        mean[axis] += np.int32(np.rint(off * step))
        squares += off * off
    if rhythm.count > 1:
        distance = math.sqrt(squares) / _MEAN_UNIT
        rhythm.message_spread += (distance - rhythm.message_spread) / min(np.int64(rhythm.count) - 1, memory)
