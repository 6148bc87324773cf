"""Burst: far more edges in ten minutes than is usual at the height of a day, on a pair or at either of its ends."""

from oddlink.alerting.gauges import FAST_SECONDS, add, surprise
from oddlink.alerting.records import Records
from oddlink.compiled import Record, kernel
from oddlink.graph.edges import PLAIN, U_ROLE, USER_TO_SOURCE, V_ROLE

PLAIN_BURST = 3.0
"""A raw value that chance does not explain: fifteen edges where two are usual, or three times a high count."""
_FAN_OF_LOGONS = 0.5
"""Logons to many hosts at once, or from many known ones, are how patches, backups and mornings look."""


@kernel
def _at_ends(records: Records, edge: Record) -> float:
    """Repeats of a pair within one timestamp are the pair's burst, and count once for its ends."""
    pair = records.pairs[edge.pair].fast
    return 0.0 if pair.time == edge.t and pair.level[0] > 0.0 else 1.0


@kernel
def burst(records: Records, edge: Record, trust: float) -> float:
    if edge.failed:
        return 0.0
    least, at_ends = records.graph[0].least_usual, _at_ends(records, edge)
    of_pair = surprise(records.pairs[edge.pair].fast, 0, 1.0, edge.t, FAST_SECONDS, least)
    of_u = surprise(records.nodes[edge.u].fast, U_ROLE[edge.relation], at_ends, edge.t, FAST_SECONDS, least)
    of_v = surprise(records.nodes[edge.v].fast, V_ROLE[edge.relation], at_ends, edge.t, FAST_SECONDS, least)
    if edge.relation == PLAIN:
        return max(of_pair, of_u, of_v)
    if edge.relation == USER_TO_SOURCE:
        return _FAN_OF_LOGONS * max(of_pair, of_u, of_v)
    return max(of_pair, _FAN_OF_LOGONS * of_u, max(_FAN_OF_LOGONS * of_v, of_v - 1.0) if trust > 0.0 else of_v)


@kernel
def learn_burst(records: Records, edge: Record, may_settle: bool) -> None:
    amount, at_ends = (0.0, 0.0) if edge.failed else (1.0, _at_ends(records, edge))
    add(records.pairs[edge.pair].fast, 0, amount, edge.t, FAST_SECONDS, may_settle)
    add(records.nodes[edge.u].fast, U_ROLE[edge.relation], at_ends, edge.t, FAST_SECONDS, may_settle)
    add(records.nodes[edge.v].fast, V_ROLE[edge.relation], at_ends, edge.t, FAST_SECONDS, may_settle)
