"""How a pair comes to be trusted: at once if it is nothing special, and by the clock if it was suspicious.

So an attack does not clear itself by repetition, while a change that lasts, and that no one calls malicious, settles.
"""

import math

from oddlink.alerting.records import Records, point_at
from oddlink.compiled import Record, kernel
from oddlink.graph.edges import BENIGN, MALICIOUS, U_ROLE, V_ROLE

_DAY = 86_400.0
_SECONDS_TO_TRUST = 4 * _DAY
"""The time that an analyst has for a verdict, over a long weekend."""
_FIRST_TRUST = 0.01
_COMMON = 1.0
"""The rarity up to which a new pair is trusted at once. At one point more, each edge earns it a hundredth."""
_SUSPICION_PER_DAY = 0.7
"""How fast a pair lives down an alert, in points of score."""
_BENEFIT_OF_DOUBT = 1.0
"""By how much less a pair's later edges start, so that an alert which barely made the threshold is not repeated."""
_ODD, _SETTLED = 3.0, 2.5
"""The detector's score that makes a day odd for a trusted pair, and what is left of it once that is a habit."""
_HABIT_BEGINS, _HABIT_DAYS = 2.0, 6.0
_HABIT_HALF_LIFE = 28.0
"""In days, so that a weekly job becomes a habit too."""


@kernel
def pair_weight(pair: Record, edge: Record) -> float:
    """The edges that a pair is credited with, as of this edge."""
    weight = float(pair.weight)
    if 0.0 < weight < 1.0 and not edge.withheld:
        return min(weight + max(float(edge.t - pair.fast.time), 0.0) / _SECONDS_TO_TRUST, 1.0)
    return weight


@kernel
def trust(records: Records, edge: Record) -> float:
    """From 0, for a pair never learned, to 1."""
    return 1.0 if edge.verdict == BENIGN else min(pair_weight(records.pairs[edge.pair], edge), 1.0)


@kernel
def suspicion(pair: Record, edge: Record) -> float:
    """What is left of the score with which an untrusted pair alerted, or minus infinity."""
    if pair.suspicion == 0.0 or pair.weight >= 1.0 or edge.verdict == BENIGN:
        return -math.inf
    days = max(edge.t - pair.fast.time, 0.0) / _DAY if edge.verdict != MALICIOUS and not edge.withheld else 0.0
    return float(pair.suspicion - _SUSPICION_PER_DAY * days)


@kernel
def _odd_days(pair: Record, edge: Record) -> float:
    days: float = pair.odd_days * 0.5 ** (max(int(edge.t // _DAY) - pair.odd_on - 1, 0) / _HABIT_HALF_LIFE)
    return days


@kernel
def allowing_for_habit(pair: Record, edge: Record, learned: float) -> float:
    """A detector's weights stand still, so what it finds odd on a trusted pair day after day has to settle here."""
    if learned <= _SETTLED or pair.odd_days <= _HABIT_BEGINS or edge.verdict == MALICIOUS:
        return learned
    left = (_HABIT_DAYS - _odd_days(pair, edge)) / (_HABIT_DAYS - _HABIT_BEGINS)
    return _SETTLED + (learned - _SETTLED) * min(max(left, 0.0), 1.0)


@kernel
def learn_habit(pair: Record, edge: Record, learned: float) -> None:
    day = int(edge.t // _DAY)
    if learned > _ODD and pair.weight >= 1.0 and not edge.withheld and day > pair.odd_on:
        pair.odd_days, pair.odd_on = _odd_days(pair, edge) + 1.0, day


@kernel
def learn_trust(records: Records, edge: Record, row: Record, rarity: float) -> None:
    """Before the pair's gauge is advanced, since that holds its last time."""
    pair = records.pairs[edge.pair]
    left = suspicion(pair, edge)
    if left > -math.inf:
        pair.suspicion = left
    elif row.alert and pair.weight < 1.0 and not edge.failed and edge.t - records.graph[0].began > _DAY:
        pair.suspicion = row.score - _BENEFIT_OF_DOUBT  # not on a graph's first day, when every routine is new
    if edge.withheld:
        return
    gain = 1.0
    if edge.verdict != BENIGN and (row.alert or (pair.weight < 1.0 and rarity > _COMMON)):
        gain = 0.0 if row.alert else 100.0 ** (_COMMON - rarity)
    weight = max(pair_weight(pair, edge) + gain, _FIRST_TRUST)
    earned = min(weight, 1.0) - min(pair.weight, 1.0)
    pair.weight = weight
    records.graph[0].peers[edge.relation] += earned
    for slot, role, peer in ((edge.u, U_ROLE[edge.relation], edge.v), (edge.v, V_ROLE[edge.relation], edge.u)):
        records.nodes[slot].peers[role] += earned
        favorite = records.favorites[slot, role]
        if pair.weight > favorite.weight and peer != slot:
            favorite.weight = pair.weight
            point_at(favorite.peer, records, peer)
