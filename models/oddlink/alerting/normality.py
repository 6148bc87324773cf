"""How much a row counts as normal traffic, so that calibration follows drift and is not dragged up by an attack."""

import math

from oddlink.alerting.burst import PLAIN_BURST
from oddlink.alerting.gauges import FAST_SECONDS, SLOW_SECONDS, kept
from oddlink.alerting.parts import BURST, EVIDENCE, FAILED
from oddlink.alerting.records import ABSENT, Records, actor_of
from oddlink.alerting.threshold import LOWEST_BUDGETED
from oddlink.alerting.youth import count_hour
from oddlink.compiled import Record, kernel

_PLAINLY_A_RUN = ((BURST, PLAIN_BURST), (FAILED, 3.0), (EVIDENCE, 8.0))
"""Raw values past which a row counts for less and less. They are fixed, so hold even if a curve was misled."""
HIGH = 2.0
_HOUR = 3_600.0
_HIGH_AN_HOUR, _HIGH_SHARE = 5.0, 0.02
"""A node's high scores count in full up to this many an hour, plus this share of the graph's normal traffic."""
_EXTREME_A_DAY, _EXTREME_SHARE = 10.0, 0.005
"""The same for those that could alert, in a day, plus this share of the node's own rows."""
_SURELY_NOT_DUE = 4.5
"""One such score uses up a node's day: a run of them is an attack, while many nodes' show that the curve is off."""
_RATIONS = ((HIGH, 0.03, 10.0, 40.0), (LOWEST_BUDGETED, 0.0025, 0.5, 8.0))
"""For all nodes together, scores from the first number up count as normal only so fast: by the second for each other
row, by the third each hour, and by the fourth at once. That is about three times the share that is due to them."""
_TRIM_STEP = 0.01
"""Points for each score above 3 that is one too many or too few: the trim follows over about forty of them."""
_LEAST_TRIM, _MOST_TRIM = -0.15, 0.3
"""So no attack can lower a score by more than a factor of two this way."""
_CROWD, _CROWD_ROWS = 0.08, 100
"""The share of the last so many rows, each a source's first new pair in an hour, at which novelty is the norm."""
_DRIFT_ROWS = 10_000


@kernel
def count_row(records: Records, row: Record, t: float) -> float:
    """Count a row that was judged, and return its weight, from 0 to 1."""
    graph, weight = records.graph[0], 1.0
    score = 0.0 if row.warming else row.score  # a first curve that discounted what it scores high would stay wrong
    elapsed = max(t - graph.pace_at, 0.0)
    _advance_pace(graph, t)
    for part, plainly in _PLAINLY_A_RUN:
        if row.raw[part] > plainly:
            weight = min(weight, math.exp(plainly - row.raw[part]))
    for end, slot in enumerate((row.parties.target, row.parties.source, row.parties.account)):
        if slot == ABSENT:
            continue
        node = records.nodes[slot]
        if score >= HIGH:
            node.high = node.high * kept(t - node.high_at, _HOUR) + 1.0
            node.high_at = max(node.high_at, t)
            weight = min(weight, ((_HIGH_AN_HOUR + _HIGH_SHARE * graph.pace) / node.high) ** 2)
        if end > 0 and node.extreme > 0.0:
            node.extreme = max(node.extreme * kept(t - node.fast.time, SLOW_SECONDS) - _EXTREME_SHARE, 0.0)
        if end > 0 and score >= LOWEST_BUDGETED:
            node.extreme += 1.0 if score < _SURELY_NOT_DUE else _EXTREME_A_DAY
            weight = min(weight, (_EXTREME_A_DAY / node.extreme) ** 1.5)
    if not _joins_crowd(records, row, t):
        weight = _ration(graph, score, weight, elapsed)
    if not math.isnan(row.fused):
        _learn_trim(graph, score, weight)
    graph.pace += weight
    graph.judged += 1
    graph.high_share += ((row.score >= HIGH) - graph.high_share) / min(graph.judged, _DRIFT_ROWS)
    return weight


@kernel
def trimmed(records: Records, score: float) -> float:
    """Benign runs are discounted like attacks, so high scores are commoner than a curve says. This takes that back."""
    return score - float(records.graph[0].trim) * min(max(score - HIGH, 0.0), 1.0)


@kernel
def _learn_trim(graph: Record, score: float, weight: float) -> None:
    """Steer the share of served scores above 3 towards one in a thousand."""
    extreme = 0.0 if score < LOWEST_BUDGETED else 1.0 if score < _SURELY_NOT_DUE else weight
    excess = extreme - weight * 10.0**-LOWEST_BUDGETED
    graph.trim = min(max(graph.trim + _TRIM_STEP * excess, _LEAST_TRIM), _MOST_TRIM)


@kernel
def _joins_crowd(records: Records, row: Record, t: float) -> bool:
    """Whether this is one of many sources that all do something new, as at a cold start or when a feed is added."""
    graph, actor = records.graph[0], records.nodes[actor_of(row.parties)]
    novel = row.new_pair and not row.failed and t >= actor.novel_from
    if novel:
        actor.novel_from = t + _HOUR
    if novel or (not row.failed and int(t / _HOUR) > int(actor.fast.time / _HOUR)):
        count_hour(graph, novel, t)
    graph.novelty += (novel - graph.novelty) / min(graph.judged + 1, _CROWD_ROWS)
    return bool(novel and graph.novelty > _CROWD)


@kernel
def crowd_discount(records: Records) -> float:
    """What a new pair is worth as evidence: little while they are everywhere."""
    return 1.0 / (1.0 + (float(records.graph[0].novelty) / _CROWD) ** 4)


@kernel
def _ration(graph: Record, score: float, weight: float, elapsed: float) -> float:
    for tier, (lowest, a_row, an_hour, at_once) in enumerate(_RATIONS):
        earned = an_hour * elapsed / _HOUR + (a_row * weight if score < HIGH else 0.0)
        graph.room[tier] = min(graph.room[tier] + earned, at_once + a_row * graph.pace)
        if score >= lowest:
            weight = min(weight, graph.room[tier])
    for tier, ration in enumerate(_RATIONS):
        if score >= ration[0]:
            graph.room[tier] -= weight
    return weight


@kernel
def _advance_pace(graph: Record, t: float) -> None:
    """In a young graph no node has a usual height yet. Until then a burst must stand out from all recent traffic."""
    if graph.judged == 0:
        graph.began = graph.pace_at = t
    age = max(t, graph.pace_at) - graph.began
    if age < FAST_SECONDS:
        graph.least_usual = graph.pace
    elif int(age / FAST_SECONDS) > int((graph.pace_at - graph.began) / FAST_SECONDS):
        an_hour = graph.pace / (1.0 - kept(age, _HOUR))  # the count has yet to fill up in the first hours
        graph.least_usual = max(0.5 * graph.pace, 0.25 * an_hour) * kept(age, SLOW_SECONDS)
    graph.pace *= kept(t - graph.pace_at, _HOUR)
    graph.pace_at = max(graph.pace_at, t)
