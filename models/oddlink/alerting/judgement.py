"""The alerting pass: it puts every part of a row's score on one scale, fuses them, and then learns the row."""

import math
from typing import NamedTuple

import numpy as np

from oddlink.alerting.calibration import calibrated, observe
from oddlink.alerting.evidence import failure_evidence, learn_failure, learn_oddity, node_evidence, path_evidence
from oddlink.alerting.gauges import FAST_SECONDS, add, kept, surprise
from oddlink.alerting.localization import SUSPICIOUS, is_hub, localize, note_contact
from oddlink.alerting.rarity import attribute_rarity, learn_attributes, learn_pair, pair_rarity, trust
from oddlink.alerting.records import ABSENT, PARTIES, Records, actor_of, read_parties
from oddlink.alerting.threshold import note_score
from oddlink.compiled import Array, Record, kernel, wipe
from oddlink.detectors.contract import HEADS, KINDS, Logits
from oddlink.graph.edges import BENIGN, MALICIOUS, PLAIN, U_ROLE, V_ROLE, group_end
from oddlink.graph.neighborhood import ring_tag

PARTS = ("learned", *HEADS[1:], "burst", "rarity", "evidence", "path", "failures")
LEARNED, BURST, RARITY, EVIDENCE, PATH, FAILED = 0, *range(len(HEADS), len(PARTS))
FUSED = len(PARTS)
"""A relation has a curve for each part, and then this one for the score."""
_OF_EDGE = RARITY + 1
"""The parts below this are read for each edge against its relation's curve, and a row takes the highest."""

_WEIGHTS = np.array([[1.0, 0, 0, 0, 0.05, 0.01, 0.05, 0.02, 0.0], [0.1, 0, 0, 0, 0.05, 0.1, 0.3, 0.3, 0.3]])
"""Of the parts, for a plain edge and for a logon. The fused value is the log of the weighted sum of 1 / share."""
_ODD_FROM = 1.0
"""The part of a new pair's score above this is its oddity."""
_SUSPICION_PER_DAY = 3.0
"""How fast a pair lives down an alert, in units of the fused value: a factor of twenty a day."""
_VERDICT_CAP = 1.0
"""No part of an edge on a pair judged benign scores above this."""
_HIGH = 2.0
_LOUD_SECONDS = 3_600.0
_LOUD_FLOOR, _LOUD_SHARE = 5.0, 0.02
"""A node's high scores count as normal up to this many an hour, plus this share of the graph's normal traffic."""
_DRIFT_ROWS = 10_000
QUIET_START = 300
"""Rows before a graph with no bundle can alert."""

ROW_KINDS = (*KINDS, "burst")
_CONTEXT_KIND, _STRUCTURE_KIND, _BURST_KIND = (ROW_KINDS.index(kind) for kind in ("c", "s-c", "burst"))
_LN_10 = math.log(10.0)

JUDGEMENT = np.dtype(
    [
        ("score", "f8"),
        ("threshold", "f8"),
        ("fused", "f8"),
        ("parts", "f4", (len(PARTS),)),  # NaN for one that does not apply
        ("raw", "f4", (len(PARTS),)),  # of the row's own parts; of the others, that of its highest edge
        ("oddity", "f4"),
        ("familiarity", "f4"),  # the trust in the account's pair with its source, or else with its destination
        ("parties", PARTIES),
        ("hubs", "u1", (3,)),
        ("alert", "?"),
        ("kind", "u1"),
        ("relation", "u1"),
        *((flag, "?") for flag in ("new_pair", "new_node", "self_loop", "late", "ahead", "failed")),
    ],
    align=True,
)
EDGE_RAW = np.dtype([("raw", "f4", (_OF_EDGE,))])


class Scales(NamedTuple):
    curves: Array  # (relations, FUSED + 1); the first relation of a logon also has the curves of its row
    alarm: Array  # one record


class Sitting(NamedTuple):
    """One call of the pass."""

    edges: Array
    logits: Logits
    attributes: Array
    edge_raws: Array  # (edges,) scratch
    judgements: Array  # (rows,) zeros
    suspects: Array  # (rows, MOST_NEIGHBORS) zeros
    localize_all: bool
    fused: bool
    frozen: bool
    quiet_rows: int


@kernel
def judge(records: Records, scales: Scales, sitting: Sitting) -> None:
    edges, start = sitting.edges, 0
    while start < len(edges):
        end = group_end(edges, start)
        first = start
        while first < end:
            last = _row_end(edges, first, end)
            _read_row(records, scales, sitting, first, last)
            first = last
        while start < end:
            last = _row_end(edges, start, end)
            if edges[start].learn:
                _learn_row(records, scales, sitting, start, last)
            start = last


@kernel
def _row_end(edges: Array, first: int, end: int) -> int:
    last = first + 1
    while last < end and edges[last].row == edges[first].row:
        last += 1
    return last


@kernel
def _clear(records: Records, edge: Record) -> None:
    for slot, node_id, fresh in ((edge.u, edge.u_id, edge.clear_u), (edge.v, edge.v_id, edge.clear_v)):
        if fresh:
            wipe(records.nodes, slot)
            wipe(records.contacts, slot)
            wipe(records.favorites, slot)
            records.nodes[slot].tag = ring_tag(node_id)
    if edge.clear_pair:
        wipe(records.pairs, edge.pair)


@kernel
def _burst(records: Records, edge: Record) -> float:
    if edge.failed:
        return 0.0
    return max(
        surprise(records.pairs[edge.pair].fast, 0, 1.0, edge.t, FAST_SECONDS),
        surprise(records.nodes[edge.u].fast, U_ROLE[edge.relation], 1.0, edge.t, FAST_SECONDS),
        surprise(records.nodes[edge.v].fast, V_ROLE[edge.relation], 1.0, edge.t, FAST_SECONDS),
    )


@kernel
def _suspicion(pair: Record, edge: Record) -> float:
    """What is left of the alert that an untrusted pair raised."""
    if pair.weight >= 1.0 or edge.verdict == BENIGN:
        return 0.0
    days = 0.0 if edge.verdict == MALICIOUS else max(edge.t - pair.fast.time, 0.0) / 86_400.0
    return max(float(pair.suspicion) - _SUSPICION_PER_DAY * days, 0.0)


@kernel
def _read_edge(records: Records, scales: Scales, sitting: Sitting, index: int, out: Record) -> float:
    """Add one edge's parts to its row's. Returns its highest."""
    edge, raw = sitting.edges[index], sitting.edge_raws[index].raw
    for head in range(len(HEADS)):
        raw[head] = sitting.logits.heads[index, head]
    raw[BURST] = raw[RARITY] = np.nan
    if sitting.fused:
        raw[BURST] = _burst(records, edge)
        raw[RARITY] = pair_rarity(records, edge) + attribute_rarity(records, edge.u, sitting.attributes, edge.row)

    highest, rarity, learned = 0.0, 0.0, -1.0
    for part in range(_OF_EDGE):
        if math.isnan(raw[part]):
            continue
        score = calibrated(scales.curves[edge.relation, part], np.float64(raw[part]))
        if edge.verdict == BENIGN:
            score = min(score, _VERDICT_CAP)
        if not score <= out.parts[part]:
            out.parts[part], out.raw[part] = score, raw[part]
            if part == LEARNED:
                out.kind = sitting.logits.kinds[index]
        highest = max(highest, score)
        rarity = score if part == RARITY else rarity
        learned = score if part == LEARNED else learned

    trusted = trust(records, edge)
    odd = rarity if learned < 0.0 else 0.5 * (rarity + learned)
    out.oddity += (1.0 - trusted) * max(odd - _ODD_FROM, 0.0)
    if edge.u == out.parties.account:
        out.familiarity = trusted
    out.new_pair |= records.pairs[edge.pair].fast.time == 0.0 and records.pairs[edge.pair].weight == 0.0
    out.new_node |= edge.clear_u or edge.clear_v or edge.u == 0 or edge.v == 0
    out.self_loop |= edge.u_id == edge.v_id
    return highest


@kernel
def _read_row(records: Records, scales: Scales, sitting: Sitting, first: int, last: int) -> None:
    edges = sitting.edges[first:last]
    lead, out = edges[0], sitting.judgements[edges[0].row]
    family = 0 if lead.relation == PLAIN else 1
    read_parties(edges, out.parties)
    out.late, out.ahead, out.failed = lead.late, lead.ahead, lead.failed
    for part in range(len(PARTS)):
        out.parts[part] = out.raw[part] = np.nan
    highest, suspicion, benign = -1.0, 0.0, True
    for index in range(first, last):
        edge = sitting.edges[index]
        _clear(records, edge)
        score = _read_edge(records, scales, sitting, index, out)
        if score > highest:
            highest, out.relation = score, edge.relation
        suspicion = max(suspicion, _suspicion(records.pairs[edge.pair], edge))
        benign &= edge.verdict == BENIGN

    if sitting.fused:
        out.raw[EVIDENCE] = node_evidence(records, out.parties, np.float64(out.oddity), lead.t)
        out.raw[PATH] = path_evidence(records, out.parties, np.float64(out.oddity), lead.t)
        if family:
            counts = lead.failed and not benign
            out.raw[FAILED] = (
                failure_evidence(records, out.parties, np.float64(out.familiarity), lead.t) if counts else 0.0
            )
        for part in range(_OF_EDGE, len(PARTS)):
            if not math.isnan(out.raw[part]):
                out.parts[part] = calibrated(scales.curves[family, part], np.float64(out.raw[part]))
        out.fused = max(_fuse(out, family), suspicion if suspicion > 0.0 else -np.inf)
    else:
        out.fused = out.parts[LEARNED] * _LN_10

    if not math.isnan(out.fused):
        out.score = np.rint(calibrated(scales.curves[family, FUSED], out.fused) * 1e4) / 1e4
    out.threshold = scales.alarm[0].level
    out.alert = out.score >= out.threshold and records.graph[0].judged >= sitting.quiet_rows
    if out.alert or sitting.localize_all:
        localize(records, edges, out.parties, out.score, sitting.suspects[lead.row])
        for end, slot in enumerate((out.parties.account, out.parties.source, out.parties.target)):
            out.hubs[end] = slot != ABSENT and is_hub(records, slot)


@kernel
def _fuse(out: Record, family: int) -> float:
    """Also names the row's kind, after the part that weighs most."""
    total, heaviest, top = 0.0, 0.0, LEARNED
    for part in range(len(PARTS)):
        if _WEIGHTS[family, part] > 0.0 and not math.isnan(out.parts[part]):
            term = _WEIGHTS[family, part] * (math.exp(min(out.parts[part], 100.0) * _LN_10) if out.parts[part] else 1.0)
            total += term
            if term > heaviest:
                heaviest, top = term, part
    if top in (BURST, FAILED):
        out.kind = _BURST_KIND
    elif top != LEARNED and not (out.oddity > 0.0 and out.kind > _STRUCTURE_KIND):
        out.kind = _STRUCTURE_KIND if out.oddity > 0.0 or out.new_pair else _CONTEXT_KIND
    return math.log(total)


@kernel
def _normal_weight(records: Records, out: Record, t: float) -> float:
    """How much a row counts as normal traffic. One node's run of high scores soon counts for nothing."""
    graph, weight = records.graph[0], 1.0
    graph.pace *= kept(t - graph.pace_at, _LOUD_SECONDS)
    graph.pace_at = max(graph.pace_at, t)
    if out.score >= _HIGH:
        allowed = _LOUD_FLOOR + _LOUD_SHARE * graph.pace
        for slot in (out.parties.account, out.parties.source, out.parties.target):
            if slot != ABSENT:
                node = records.nodes[slot]
                node.loud = node.loud * kept(t - node.loud_at, _LOUD_SECONDS) + 1.0
                node.loud_at = max(node.loud_at, t)
                weight = min(weight, (allowed / node.loud) ** 2)
    graph.pace += weight
    graph.judged += 1
    graph.high_share += ((out.score >= _HIGH) - graph.high_share) / min(graph.judged, _DRIFT_ROWS)
    return weight


@kernel
def _learn_row(records: Records, scales: Scales, sitting: Sitting, first: int, last: int) -> None:
    lead = sitting.edges[first]
    out, family = sitting.judgements[lead.row], 0 if lead.relation == PLAIN else 1
    weight = _normal_weight(records, out, lead.t)
    may_settle = not sitting.frozen
    for index in range(first, last):
        may_settle &= sitting.edges[index].verdict != MALICIOUS

    if may_settle and not math.isnan(out.fused):
        for index in range(first, last):
            for part in range(_OF_EDGE):
                raw = np.float64(sitting.edge_raws[index].raw[part])
                if not math.isnan(raw):
                    observe(scales.curves[sitting.edges[index].relation, part], raw, weight, lead.t)
        for part in range(_OF_EDGE, len(PARTS)):
            if not math.isnan(out.raw[part]):
                observe(scales.curves[family, part], np.float64(out.raw[part]), weight, lead.t)
        curve = scales.curves[family, FUSED]
        observe(curve, out.fused, weight, lead.t)
        note_score(scales.alarm[0], records.nodes[actor_of(out.parties)].peak, curve, out.score, weight, lead.t)

    _learn_attributes(records, sitting, lead, out, may_settle)
    for index in range(first, last):
        _learn_edge(records, sitting.edges[index], out, may_settle)
    if lead.failed:
        learn_failure(records, out.parties, np.float64(out.familiarity), lead.t, may_settle)
    elif out.oddity > 0.0:
        learn_oddity(records, out.parties, np.float64(out.oddity), out.score, lead.t, may_settle)
    if out.alert:
        for slot in (out.parties.account, out.parties.source, out.parties.target):
            if slot != ABSENT:
                records.nodes[slot].fast.alerted = records.nodes[slot].slow.alerted = True


@kernel
def _learn_attributes(records: Records, sitting: Sitting, lead: Record, out: Record, may_settle: bool) -> None:
    """Those of a row that alerts count once an hour."""
    first_this_hour = int(lead.t / 3600.0) > int(records.pairs[lead.pair].fast.time / 3600.0) > 0
    if len(sitting.attributes) and may_settle and not lead.failed and (first_this_hour or not out.alert):
        learn_attributes(records.graph[0].attributes, sitting.attributes, lead.row)
        for slot in (out.parties.account, out.parties.source):
            if slot != ABSENT:
                learn_attributes(records.nodes[slot].attributes, sitting.attributes, lead.row)


@kernel
def _learn_edge(records: Records, edge: Record, out: Record, may_settle: bool) -> None:
    pair = records.pairs[edge.pair]
    if pair.weight < 1.0:
        left = _suspicion(pair, edge) if may_settle else np.float64(pair.suspicion)
        pair.suspicion = out.fused if out.alert and left == 0.0 and not edge.failed else left
    if not edge.withheld:
        learn_pair(records, edge, out.alert)
    amount = 0.0 if edge.failed else 1.0
    add(pair.fast, 0, amount, edge.t, FAST_SECONDS, may_settle)
    add(records.nodes[edge.u].fast, U_ROLE[edge.relation], amount, edge.t, FAST_SECONDS, may_settle)
    add(records.nodes[edge.v].fast, V_ROLE[edge.relation], amount, edge.t, FAST_SECONDS, may_settle)
    pair.fast.alerted |= out.alert
    if out.score >= SUSPICIOUS:
        note_contact(records, edge, out.score)
