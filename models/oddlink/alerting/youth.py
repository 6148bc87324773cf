"""A young graph: new pairs are everywhere and its curves rest on little, so only what is plain to see may alert."""

import math

from oddlink.alerting.gauges import SLOW_SECONDS, add, kept, level_at, surprise
from oddlink.alerting.parts import BURST, EVIDENCE, FAILED, LN_10
from oddlink.alerting.records import Records
from oddlink.compiled import Record, kernel
from oddlink.graph.edges import PLAIN, USER_TO_DESTINATION

_YOUNG, _YOUTH_SECONDS = 0.08, 7 * SLOW_SECONDS
"""The share of its sources' hours with a new pair at which one is worth half in a new graph, and how that fades."""
_LEAST_WORTH = 0.05
_INFANCY = 2 * SLOW_SECONDS
"""For about this long a burst is measured against all of the graph's traffic, and so says much more."""
_FAN_SECONDS = 3_600.0
_USUAL_FAN, _USUAL_FAN_SHARE = 10.0, 0.03
"""New pairs of one source in an hour, or its share of all: so only a few sources at a time can stand out."""
_TEMPERED_FROM = 2.0


@kernel
def count_hour(graph: Record, novel: bool, t: float) -> None:
    """By sources and hours, so that it depends neither on how talkative a feed is nor on any one source."""
    left = kept(t - graph.actor_hours_at, SLOW_SECONDS)
    graph.actor_hours[0], graph.actor_hours[1] = left * graph.actor_hours[0] + 1.0, left * graph.actor_hours[1] + novel
    graph.actor_hours_at = max(graph.actor_hours_at, t)
    graph.youth = graph.actor_hours[1] / graph.actor_hours[0] * kept(t - graph.began, _YOUTH_SECONDS) / _YOUNG


@kernel
def youth_discount(records: Records) -> float:
    """What a new pair is worth as evidence while routines are still being seen for the first time: about a week."""
    return max(1.0 / (1.0 + float(records.graph[0].youth) ** 2), _LEAST_WORTH)


@kernel
def _fans_out(records: Records, edge: Record) -> bool:
    new = records.pairs[edge.pair].weight == 0.0 and not edge.withheld
    return bool(new and edge.relation in (PLAIN, USER_TO_DESTINATION) and edge.t - records.graph[0].began < _INFANCY)


@kernel
def fan(records: Records, edge: Record) -> float:
    """A burst of new pairs from one source or account: a scan, before any of them counts as evidence."""
    if not _fans_out(records, edge):
        return 0.0
    usual = max(_USUAL_FAN, _USUAL_FAN_SHARE * level_at(records.graph[0].fan, 0, edge.t, _FAN_SECONDS))
    return surprise(records.nodes[edge.u].fan, 0, 1.0, edge.t, _FAN_SECONDS, usual)


@kernel
def learn_fan(records: Records, edge: Record) -> None:
    """Before the pair is learned."""
    if _fans_out(records, edge):
        add(records.nodes[edge.u].fan, 0, 1.0, edge.t, _FAN_SECONDS, False)
        add(records.graph[0].fan, 0, 1.0, edge.t, _FAN_SECONDS, False)


@kernel
def tempered(records: Records, row: Record, score: float, t: float) -> float:
    """A young curve's tail is not to be believed either way, so a high score stays near what the parts vouch for."""
    if score > _TEMPERED_FROM:
        ceiling = max(math.log1p(math.exp(row.fused)) / LN_10, _TEMPERED_FROM)
        for part in (BURST, EVIDENCE, FAILED):  # these count runs, and have fixed slopes
            if row.parts[part] > ceiling:
                ceiling = float(row.parts[part])
        score = min(score, ceiling + youth_discount(records) ** 2 * (score - ceiling))
    if row.parts[BURST] > _TEMPERED_FROM:
        score = max(score, row.parts[BURST] * kept(t - records.graph[0].began, _INFANCY))
    return score
