"""Rarity: how seldom this pair occurs, and this source sends these attributes. It needs no training."""

import math

import numpy as np

from oddlink.alerting.records import Records
from oddlink.alerting.trust import pair_weight
from oddlink.compiled import Array, Record, kernel
from oddlink.graph.edges import U_ROLE, V_ROLE
from oddlink.graph.hashing import NO_HASH

_UNSEEN_PEERS = 0.5
_BACK_OFF = 2.0
"""Edges' worth of the graph's own attribute shares that a node starts with."""
_RAREST_ATTRIBUTE, _RAREST_MESSAGE = 1e-3, 1e-200
_ATTRIBUTE_WEIGHT = 0.5
"""Attributes mostly change together, so the product of their shares overstates how rare they are."""
_ATTRIBUTES_KEPT = 8_000
"""Counts of attributes are halved at this total, and so forget."""


@kernel
def rarity(records: Records, edge: Record, attributes: Array) -> float:
    """-log p(source) - log p(destination | source) - log p(attributes | source), up to a constant."""
    return -math.log(_pair_count(records, edge) * _attributes_share(records, edge, attributes) ** _ATTRIBUTE_WEIGHT)


@kernel
def _pair_count(records: Records, edge: Record) -> float:
    """Smoothed as by Witten and Bell, and backed off as by Kneser and Ney.

    A pair never seen gets the count that one expects of two nodes with so many peers, and one that is not yet trusted
    little more.
    """
    u_peers = records.nodes[edge.u].peers[U_ROLE[edge.relation]] + _UNSEEN_PEERS
    v_peers = records.nodes[edge.v].peers[V_ROLE[edge.relation]] + _UNSEEN_PEERS
    expected: float = u_peers * v_peers / (records.graph[0].peers[edge.relation] + 1.0)
    weight = pair_weight(records.pairs[edge.pair], edge)
    return weight * min(weight, 1.0) ** 2 + expected


@kernel
def _counter(table: Record, attribute: np.uint64) -> int:
    return int(np.int64(attribute >> np.uint64(32)) & (len(table.counts) - 1))


@kernel
def _attributes_share(records: Records, edge: Record, attributes: Array) -> float:
    node, graph, share = records.nodes[edge.u].attributes, records.graph[0].attributes, 1.0
    for column in range(len(attributes)):
        attribute = attributes[column, edge.row]
        if attribute != NO_HASH:
            overall = graph.counts[_counter(graph, attribute)]
            own = node.counts[_counter(node, attribute)] if overall else 0  # else it shares a counter with another
            smoothed = (own + _BACK_OFF * (overall + 0.5) / (graph.total + 1.0)) / (node.total + _BACK_OFF)
            share = max(share * min(max(smoothed, _RAREST_ATTRIBUTE), 1.0), _RAREST_MESSAGE)
    return share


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
