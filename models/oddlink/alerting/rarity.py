"""Rarity: how seldom this pair occurs, and this source sends these attributes. It needs no training."""

import math

import numpy as np

from oddlink.alerting.records import Records, point_at
from oddlink.compiled import Array, Record, kernel
from oddlink.graph.edges import BENIGN, U_ROLE, V_ROLE
from oddlink.graph.hashing import NO_HASH

_UNSEEN_PEERS = 0.5
_BACK_OFF = 2.0
"""Edges' worth of the graph's own attribute shares that a node starts with."""
_RAREST_ATTRIBUTE = 1e-3
_ATTRIBUTES_KEPT = 8_000
"""Counts of attributes are halved at this total, and so forget."""
_SECONDS_TO_TRUST = 2 * 86_400.0
"""A pair that keeps alerting gains trust by the clock, and not by repetition."""
_MOST_TRUST_AT_ONCE = 0.25


@kernel
def trust(records: Records, edge: Record) -> float:
    """From 0, for a pair never learned, to 1."""
    return 1.0 if edge.verdict == BENIGN else min(float(records.pairs[edge.pair].weight), 1.0)


@kernel
def pair_rarity(records: Records, edge: Record) -> float:
    """-log of the pair's smoothed count, which is -log p(source) - log p(destination | source) up to a constant.

    The smoothing is Witten and Bell's, backed off as in Kneser and Ney: a pair never seen gets the count that one
    expects of two nodes with so many peers.
    """
    u_peers = records.nodes[edge.u].peers[U_ROLE[edge.relation]] + _UNSEEN_PEERS
    v_peers = records.nodes[edge.v].peers[V_ROLE[edge.relation]] + _UNSEEN_PEERS
    expected = u_peers * v_peers / (records.graph[0].peers[edge.relation] + 1.0)
    weight = records.pairs[edge.pair].weight
    return -math.log(weight * min(weight, 1.0) ** 2 + expected)


@kernel
def _counter(table: Record, attribute: np.uint64) -> int:
    return int(np.int64(attribute >> np.uint64(32)) & (len(table.counts) - 1))


@kernel
def attribute_rarity(records: Records, slot: int, attributes: Array, row: int) -> float:
    """-log p(attribute | node), summed over a row's categorical attributes."""
    node, graph = records.nodes[slot].attributes, records.graph[0].attributes
    share, rarity = 1.0, 0.0
    for column in range(len(attributes)):
        attribute = attributes[column, row]
        if attribute != NO_HASH:
            overall = graph.counts[_counter(graph, attribute)]
            own = node.counts[_counter(node, attribute)] if overall else 0  # else it shares a counter with another
            smoothed = (own + _BACK_OFF * (overall + 0.5) / (graph.total + 1.0)) / (node.total + _BACK_OFF)
            share *= min(max(smoothed, _RAREST_ATTRIBUTE), 1.0)
            if share < 1e-200:
                share, rarity = 1.0, rarity - math.log(share)
    return rarity - math.log(share) if share < 1.0 else rarity


@kernel
def learn_attributes(table: Record, attributes: Array, row: int) -> None:
    for column in range(len(attributes)):
        if attributes[column, row] != NO_HASH:
            counter = _counter(table, attributes[column, row])
            table.counts[counter] += table.counts[counter] < 0xFFFF
    table.total += 1
    if table.total >= _ATTRIBUTES_KEPT:
        table.total //= 2
        for counter in range(len(table.counts)):
            table.counts[counter] -= table.counts[counter] // 2


@kernel
def learn_pair(records: Records, edge: Record, alerted: bool) -> None:
    """Before the pair's gauge is advanced, since that holds its last time."""
    pair = records.pairs[edge.pair]
    gain = 1.0
    if alerted and edge.verdict != BENIGN:
        waited = max(edge.t - pair.fast.time, 0.0) if pair.fast.time > 0.0 else 0.0
        gain = min(waited / _SECONDS_TO_TRUST, _MOST_TRUST_AT_ONCE)
    trusted = min(pair.weight + gain, 1.0) - min(pair.weight, 1.0)
    pair.weight += gain
    records.graph[0].peers[edge.relation] += trusted
    for slot, role, peer in ((edge.u, U_ROLE[edge.relation], edge.v), (edge.v, V_ROLE[edge.relation], edge.u)):
        records.nodes[slot].peers[role] += trusted
        favorite = records.favorites[slot, role]
        if pair.weight > favorite.weight and peer != slot:
            favorite.weight = pair.weight
            point_at(favorite.peer, records, peer)
