"""Evidence that outlasts one edge: oddity and failures that pile up on a node, and odd edges that form a path.

A row's oddity is how surprising its untrusted pairs are. Only a row with some draws on what has piled up, so a victim's
everyday logons stay quiet.
"""

import math

from oddlink.alerting.gauges import FAST_SECONDS, SLOW_SECONDS, add, kept, level_at, surprise
from oddlink.alerting.records import ABSENT, FAILING, FAILURES, ODDITY, Records, actor_of, is_there, point_at
from oddlink.compiled import Record, kernel
from oddlink.graph.edges import PLAIN, ROLES, SOURCE_TO_DESTINATION, U_ROLE, USER_TO_SOURCE

_ODD_FROM, _ODD_UP_TO = 1.0, 4.0
"""The stretch of a new pair's score that is its oddity. No one edge is worth more than three points."""
_FAILED = 0.5
_AT_CONSOLE = 0.25
"""A logon from a host to itself is someone sitting down at it."""
_IMPLIED = 0.25
"""Two hosts are mostly new to each other because the account is new to one of them, which is counted already."""
_ROVING_PEERS = 50.0
"""With this many peers, as a help desk or a patch server has, one more is half as odd."""
_UNSETTLED, _SETTLING_EDGES = 0.4, 10.0
_PILE = 4.0
"""Oddity adds up in full to about here, and as a logarithm beyond."""
_SLIPS = 2.0
"""Failures that say nothing about the success that follows them."""

PATH_SECONDS = 86_400.0
"""How long an odd edge into a node keeps most of its bearing on edges out of it."""
_SAME_ACCOUNT, _OWN_ACCOUNT = 0.8, 0.5
"""The weight of a path where the account stays the same, or changes to one that is at home on the host in the middle.

A change to any other account weighs 1: it is the first sign of lateral movement in Ho et al. 2021.
"""
_FAMILIAR_FAILURE = 0.25
"""The weight of a failure where the account is known to log on, which is mostly a mistyped password."""


@kernel
def edge_oddity(records: Records, edge: Record, parties: Record, score: float) -> float:
    """How much it says of an intruder that this edge, with this score, is on a new pair."""
    oddity = max(min(score, _ODD_UP_TO) - _ODD_FROM, 0.0)
    if edge.relation == PLAIN:
        return oddity
    oddity *= (_FAILED if edge.failed else 1.0) * (_AT_CONSOLE if parties.source == parties.target else 1.0)
    if edge.relation != USER_TO_SOURCE:
        oddity /= 1.0 + records.nodes[edge.u].peers[U_ROLE[edge.relation]] / _ROVING_PEERS
    if edge.relation == SOURCE_TO_DESTINATION:
        return oddity * (1.0 if parties.account == ABSENT else _IMPLIED)
    # All is new to a new account, and anyone is new to a new machine.
    habit = 0.0
    for role in range(ROLES):
        habit = max(habit, records.favorites[edge.v if edge.relation == USER_TO_SOURCE else edge.u, role].weight)
    return oddity * (_UNSETTLED + (1.0 - _UNSETTLED) * habit / (habit + _SETTLING_EDGES))


@kernel
def node_evidence(records: Records, row: Record, t: float) -> float:
    """The row's oddity, and what its source or its account has piled up beyond the usual."""
    oddity, piled = float(row.oddity), 0.0
    if oddity <= 0.0:
        return 0.0
    for slot in (row.parties.source, row.parties.account):
        if slot != ABSENT:
            slow = records.nodes[slot].slow
            failing = max(level_at(slow, FAILING, t, SLOW_SECONDS) - slow.usual[FAILING] - _SLIPS, 0.0)
            excess = level_at(slow, ODDITY, t, SLOW_SECONDS) - slow.usual[ODDITY] + _FAILED * failing
            piled = max(piled, excess / (1.0 + slow.usual[ODDITY] / _PILE))
    return oddity + min(oddity, 1.0) * _PILE * math.log1p(piled / _PILE)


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
    switched = parties.account != ABSENT and entry.account.slot != parties.account
    weight: float = 1.0 - (1.0 - _OWN_ACCOUNT) * row.familiarity if switched else _SAME_ACCOUNT
    return 2.0 * math.sqrt(row.oddity * _entry_oddity(entry, t)) * weight


@kernel
def _failure_weight(row: Record) -> float:
    return 1.0 - (1.0 - _FAMILIAR_FAILURE) * float(row.familiarity)


@kernel
def _failing(node: Record, added: float, t: float) -> float:
    return max(
        surprise(node.fast, FAILURES, added, t, FAST_SECONDS, 0.0),
        surprise(node.slow, FAILING, added, t, SLOW_SECONDS, 0.0),
    )


@kernel
def failure_evidence(records: Records, row: Record, t: float) -> float:
    """How far failures exceed the usual, in minutes or over a day: for a failure, and for the success that ends them.

    A host that is being sprayed from many sources shows it, but its own users' slips are not part of that.
    """
    highest, weight, parties = 0.0, _failure_weight(row), row.parties
    if not row.failed:
        actor = records.nodes[actor_of(parties)]
        if not actor.refused or parties.account == ABSENT:
            return 0.0
        return min(_failing(actor, 0.0, t), _failing(records.nodes[parties.account], 0.0, t))
    for slot, share in ((parties.source, 1.0), (parties.account, 1.0), (parties.target, 0.5 * (1.0 - row.familiarity))):
        if slot != ABSENT:
            highest = max(highest, share * _failing(records.nodes[slot], weight, t))
    return highest


@kernel
def learn_failure(records: Records, row: Record, t: float, may_settle: bool) -> None:
    for end, slot in enumerate((row.parties.target, row.parties.source, row.parties.account)):
        if slot != ABSENT and (end == 0 or slot != row.parties.target):
            add(records.nodes[slot].fast, FAILURES, _failure_weight(row), t, FAST_SECONDS, may_settle)
            add(records.nodes[slot].slow, FAILING, _failure_weight(row), t, SLOW_SECONDS, may_settle)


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
