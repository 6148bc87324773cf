"""Evidence that outlasts one edge: oddity and failures that pile up on a node, and odd edges that form a path.

Only an edge that is odd itself draws on it, so a victim's everyday logons stay quiet.
"""

import math

from oddlink.alerting.gauges import FAST_SECONDS, SLOW_SECONDS, add, kept, level_at, surprise
from oddlink.alerting.records import ABSENT, FAILING, FAILURES, ODDITY, Records, is_there, point_at
from oddlink.compiled import Record, kernel
from oddlink.graph.edges import BLANK

PATH_SECONDS = 86_400.0
"""How long an odd edge into a node keeps most of its bearing on edges out of it."""
_SAME_ACCOUNT = 0.7
"""The weight of a path on which the account stays the same, against one on which it changes (Ho et al. 2021)."""
_FAMILIAR_FAILURE = 0.25
"""The weight of a failure where the account is known to log on, which is mostly a mistyped password."""


@kernel
def node_evidence(records: Records, parties: Record, oddity: float, t: float) -> float:
    """This row's oddity, and what its source or its account has piled up beyond the usual."""
    if oddity <= 0.0:
        return 0.0
    piled = 0.0
    for slot in (parties.source, parties.account):
        if slot != ABSENT:
            slow = records.nodes[slot].slow
            failing = max(level_at(slow, FAILING, t, SLOW_SECONDS) - slow.usual[FAILING], 0.0)
            piled = max(piled, level_at(slow, ODDITY, t, SLOW_SECONDS) - slow.usual[ODDITY] + failing)
    return oddity + min(oddity, 1.0) * 2.0 * math.log1p(piled / 2.0)


@kernel
def _entry_oddity(entry: Record, t: float) -> float:
    oddity: float = entry.oddity * kept(t - entry.time, PATH_SECONDS) if entry.oddity > 0.0 else 0.0
    return oddity


@kernel
def path_evidence(records: Records, parties: Record, oddity: float, t: float) -> float:
    """How odd this edge out of a node and the edge that led into it are together."""
    if oddity <= 0.0 or parties.source == ABSENT or parties.target == ABSENT or parties.source == parties.target:
        return 0.0
    entry = records.nodes[parties.source].entry
    if not is_there(entry.peer, records) or entry.peer.slot == parties.target:  # an answer is not a hop
        return 0.0
    switched = parties.account != ABSENT and entry.account.slot != parties.account
    return 2.0 * math.sqrt(oddity * _entry_oddity(entry, t)) * (1.0 if switched else _SAME_ACCOUNT)


@kernel
def _failure_weight(trust: float) -> float:
    return 1.0 - (1.0 - _FAMILIAR_FAILURE) * trust


@kernel
def failure_evidence(records: Records, parties: Record, trust: float, t: float) -> float:
    """For a failed logon: how far failures exceed the usual, in minutes or over a day. `trust` is in its account there."""
    highest = 0.0
    for slot in (parties.source, parties.account, parties.target):
        if slot != ABSENT:
            node = records.nodes[slot]
            highest = max(highest, surprise(node.fast, FAILURES, _failure_weight(trust), t, FAST_SECONDS))
            highest = max(highest, surprise(node.slow, FAILING, _failure_weight(trust), t, SLOW_SECONDS))
    return highest


@kernel
def learn_failure(records: Records, parties: Record, trust: float, t: float, may_settle: bool) -> None:
    for end, slot in enumerate((parties.target, parties.source, parties.account)):
        if slot != ABSENT and (end == 0 or slot != parties.target):
            add(records.nodes[slot].fast, FAILURES, _failure_weight(trust), t, FAST_SECONDS, may_settle)
            add(records.nodes[slot].slow, FAILING, _failure_weight(trust), t, SLOW_SECONDS, may_settle)


@kernel
def learn_oddity(records: Records, parties: Record, oddity: float, score: float, t: float, may_settle: bool) -> None:
    """For a success that was odd."""
    for slot in (parties.source, parties.account):
        if slot != ABSENT:
            add(records.nodes[slot].slow, ODDITY, oddity, t, SLOW_SECONDS, may_settle)
    if parties.source == ABSENT or parties.target == ABSENT or parties.source == parties.target:
        return
    entry, before = records.nodes[parties.target].entry, records.nodes[parties.source].entry
    if oddity > _entry_oddity(entry, t):
        chained = _entry_oddity(before, t) > 0.25 * oddity and is_there(before.origin, records)
        point_at(entry.origin, records, before.origin.slot if chained else parties.source)
        point_at(entry.peer, records, parties.source)
        point_at(entry.account, records, max(parties.account, BLANK))
        entry.time, entry.oddity, entry.score = t, oddity, score
