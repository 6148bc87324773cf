"""Evidence that outlasts one edge: oddity that piles up on a node, and odd edges that form a path.

A row's oddity is how surprising its untrusted pairs are. Only a row with some draws on what has piled up, so a victim's
everyday logons stay quiet.
"""

import math

from oddlink.alerting.gauges import SLOW_SECONDS, add, kept, level_at
from oddlink.alerting.records import ABSENT, FAILING, ODDITY, Records, is_there, point_at
from oddlink.compiled import Record, kernel
from oddlink.graph.edges import PLAIN, ROLES, SOURCE_TO_DESTINATION, U_ROLE, USER_TO_DESTINATION

_ODD_FROM, _ODD_UP_TO = 1.0, 4.0
"""The stretch of a new pair's score that is its oddity."""
_FAILED = 0.5
_AT_CONSOLE = 0.25
"""A logon from a host to itself is someone sitting down at it."""
_IMPLIED = 0.25
"""Two hosts are mostly new to each other because the account is new to one of them, which is counted already.

Not so where a settled host that was only ever a destination turns into a source: that counts in full.
"""
_ROVING_PEERS = 50.0
"""With this many peers, as a help desk or a patch server has, one more is half as odd."""
_UNSETTLED, _SETTLING_EDGES = 0.4, 10.0
_OUT_OF_NOWHERE = 2.5
"""The weight of an account that acts from a known host without having logged on to it, as a stolen one does."""
_PILE = 4.0
"""Oddity adds up in full to about here, and as a logarithm beyond."""
_SLIPS = 2.0
"""Failures that say nothing about the success that follows them."""

PATH_SECONDS = 86_400.0
"""How long an edge into a node keeps most of its bearing on edges out of it."""
_SAME_ACCOUNT, _OWN_ACCOUNT = 0.8, 0.5
"""The weight of a path where the account stays the same, or changes to one that is at home on the host in the middle,
or has just logged on to it.

A change to any other account weighs 1: it is the first sign of lateral movement in Ho et al. 2021.
"""
_AT_ONCE, _AT_ONCE_SECONDS = 0.6, 3_600.0
"""A change of account weighs so much more while the edge in is fresh, since chance then explains it least."""


@kernel
def edge_oddity(records: Records, edge: Record, row: Record, score: float) -> float:
    """How much it says of an intruder that this edge, with this score, is on a new pair."""
    oddity = max(min(score, _ODD_UP_TO) - _ODD_FROM, 0.0)
    if edge.relation == PLAIN:
        return oddity
    oddity *= (_FAILED if edge.failed else 1.0) * (_AT_CONSOLE if row.parties.source == row.parties.target else 1.0)
    peers, settled = float(records.nodes[edge.u].peers[U_ROLE[edge.relation]]), settledness(records, edge.u)
    if edge.relation == SOURCE_TO_DESTINATION:
        own = 1.0 if row.parties.account == ABSENT else _IMPLIED + (1.0 - _IMPLIED) * settled / (1.0 + peers)
        return oddity * own / (1.0 + peers / _ROVING_PEERS)
    # All is new to a new account, and anyone is new to a new machine.
    if edge.relation == USER_TO_DESTINATION:
        return oddity * (_UNSETTLED + (1.0 - _UNSETTLED) * settled) / (1.0 + peers / _ROVING_PEERS)
    machine = settledness(records, edge.v)
    unexplained = settled * machine * (1.0 - float(row.arrived))
    return oddity * (_UNSETTLED + (1.0 - _UNSETTLED) * machine) * (1.0 + (_OUT_OF_NOWHERE - 1.0) * unexplained)


@kernel
def settledness(records: Records, slot: int) -> float:
    """From 0 to 1: whether a node has habits."""
    habit = 0.0
    for role in range(ROLES):
        habit = max(habit, records.favorites[slot, role].weight)
    return habit / (habit + _SETTLING_EDGES)


@kernel
def arrival(records: Records, edge: Record, parties: Record) -> float:
    """For the edge of an account and its source, from 0 to 1: how lately the account logged on to that host."""
    if parties.source == parties.target:
        return 1.0
    way_in = records.pairs[edge.reverse]
    return kept(edge.t - way_in.fast.time, PATH_SECONDS) if way_in.weight > 0.0 else 0.0


@kernel
def learn_arrival(records: Records, edge: Record, parties: Record) -> None:
    if edge.relation == USER_TO_DESTINATION and not edge.failed:
        point_at(records.pairs[edge.pair].came_from, records, parties.source if _is_hop(parties) else ABSENT)


@kernel
def node_evidence(records: Records, row: Record, t: float, worth: float) -> float:
    """The row's oddity, and what its source or its account has piled up beyond the usual.

    Both are already discounted to the `worth` of a new pair, so the row draws on the pile as if it were not.
    """
    oddity, piled = float(row.oddity), 0.0
    if oddity <= 0.0:
        return 0.0
    for slot in (row.parties.source, row.parties.account):
        if slot != ABSENT:
            slow = records.nodes[slot].slow
            failing = max(level_at(slow, FAILING, t, SLOW_SECONDS) - slow.usual[FAILING] - _SLIPS, 0.0)
            excess = level_at(slow, ODDITY, t, SLOW_SECONDS) - slow.usual[ODDITY] + _FAILED * failing
            piled = max(piled, excess / (1.0 + slow.usual[ODDITY] / _PILE))
    return oddity + min(oddity / worth, 1.0) * _PILE * math.log1p(piled / _PILE)


@kernel
def _entry_oddity(entry: Record, t: float) -> float:
    oddity: float = entry.oddity * kept(t - entry.time, PATH_SECONDS) if entry.oddity > 0.0 else 0.0
    return oddity


@kernel
def _is_hop(parties: Record) -> bool:
    return bool(parties.source != ABSENT and parties.target != ABSENT and parties.source != parties.target)


@kernel
def path_evidence(records: Records, row: Record, t: float) -> float:
    """How odd this edge out of a node and the edge that led into it are together."""
    parties = row.parties
    if row.oddity <= 0.0 or not _is_hop(parties):
        return 0.0
    entry = records.nodes[parties.source].entry
    if not is_there(entry.peer, records) or entry.peer.slot == parties.target:  # an answer is not a hop
        return 0.0
    weight = _SAME_ACCOUNT
    if parties.account != ABSENT and entry.account.slot != parties.account:
        weight = 1.0 + _AT_ONCE * kept(t - entry.time, _AT_ONCE_SECONDS)
        for at_home in (row.familiarity, row.arrived):
            weight *= 1.0 - (1.0 - _OWN_ACCOUNT) * at_home
    return 2.0 * math.sqrt(row.oddity * _entry_oddity(entry, t)) * weight


@kernel
def learn_oddity(records: Records, row: Record, t: float, may_settle: bool) -> None:
    """For the first success on an odd pair."""
    parties, oddity = row.parties, float(row.oddity)
    for slot in (parties.source, parties.account):
        if slot != ABSENT:
            add(records.nodes[slot].slow, ODDITY, oddity, t, SLOW_SECONDS, may_settle)
    if not _is_hop(parties):
        return
    entry, before = records.nodes[parties.target].entry, records.nodes[parties.source].entry
    if oddity > _entry_oddity(entry, t):
        chained = _entry_oddity(before, t) > 0.25 * oddity and is_there(before.origin, records)
        point_at(entry.origin, records, before.origin.slot if chained else parties.source)
        point_at(entry.peer, records, parties.source)
        point_at(entry.account, records, parties.account)
        entry.time, entry.oddity, entry.score = t, oddity, row.score
