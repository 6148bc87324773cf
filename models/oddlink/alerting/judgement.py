"""The alerting pass: for each row, read every part of its score, fuse them and decide; then learn the row."""

import math
from typing import NamedTuple

import numpy as np

from oddlink.alerting.burst import PLAIN_BURST, burst, learn_burst
from oddlink.alerting.calibration import calibrated, observe
from oddlink.alerting.evidence import arrival, edge_oddity, learn_arrival, learn_oddity, node_evidence, path_evidence
from oddlink.alerting.failures import failure_evidence, learn_failure, refusal, weather
from oddlink.alerting.gauges import hold
from oddlink.alerting.localization import SUSPICIOUS, is_hub, localize, note_contact
from oddlink.alerting.normality import count_row, crowd_discount, trimmed
from oddlink.alerting.parts import (
    BURST,
    EDGE_PARTS,
    EVIDENCE,
    FAILED,
    FUSED,
    LEARNED,
    LN_10,
    LOGON_ROW,
    PARTS,
    PATH,
    PLAIN_ROW,
    RARITY,
    fuse,
)
from oddlink.alerting.rarity import learn_attributes, rarity
from oddlink.alerting.records import ABSENT, PARTIES, Records, actor_of, read_parties
from oddlink.alerting.threshold import note_score
from oddlink.alerting.trust import allowing_for_habit, learn_habit, learn_trust, suspicion, trust
from oddlink.alerting.youth import fan, learn_fan, tempered, youth_discount
from oddlink.compiled import Array, Record, kernel
from oddlink.detectors.contract import HEADS, Logits
from oddlink.graph.edges import (
    BENIGN,
    BLANK,
    BURSTS_ARE_USUAL,
    FAILING_IS_USUAL,
    MALICIOUS,
    PLAIN,
    USER_TO_SOURCE,
    group_end,
)
from oddlink.graph.neighborhood import ring_tag
from oddlink.intrinsics import AHEAD, prefetch, wipe

FLAGS = ("new_pair", "new_node", "self_loop", "late", "ahead", "failed", "warming")
_VERDICT_CAP = 1.0
"""No part of an edge on a pair judged benign scores above this, but for a burst or failures that were not judged."""
_PLAIN_TO_SEE = 5.0
"""Failures that score this alert even in a graph that has seen nothing else: about sixty in a row."""
_DECIMALS = 1e4

JUDGEMENT = np.dtype(
    [
        ("score", "f8"),
        ("threshold", "f8"),
        ("fused", "f8"),
        ("parts", "f4", (len(PARTS),)),  # NaN for one that does not apply
        ("raw", "f4", (len(PARTS),)),  # of a part that each edge has, that of the highest
        ("oddity", "f4"),
        ("familiarity", "f4"),  # the trust in the account's pair with its source, or else with its destination
        ("arrived", "f4"),  # how lately the account logged on to its source
        ("parties", PARTIES),
        ("hubs", "u1", (3,)),
        ("alert", "?"),
        ("kind", "u1"),
        ("relation", "u1"),
        *((flag, "?") for flag in FLAGS),
    ],
    align=True,
)
READING = np.dtype([("raw", "f4", (EDGE_PARTS,)), ("rarity", "f4"), ("learned", "f4")])
"""What is kept of one edge between reading and learning."""


class Scales(NamedTuple):
    curves: Array  # (relations, FUSED + 1)
    alarm: Array  # one record
    weights: Array  # see `fusion_weights`
    fused: bool  # else the score is the detector's logit alone
    quiet_rows: int  # before which nothing alerts


class Sitting(NamedTuple):
    """One call of the pass."""

    edges: Array
    logits: Logits
    attributes: Array  # (columns, rows)
    readings: Array  # (edges,)
    judgements: Array  # (rows,) zeros
    suspects: Array  # (rows, MOST_NEIGHBORS) zeros
    localize_all: bool
    frozen: bool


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
def _read_row(records: Records, scales: Scales, sitting: Sitting, first: int, last: int) -> None:
    edges = sitting.edges[first:last]
    lead, row = edges[0], sitting.judgements[edges[0].row]
    family = PLAIN_ROW if lead.relation == PLAIN else LOGON_ROW
    read_parties(edges, row.parties)
    row.late, row.ahead, row.failed = lead.late, lead.ahead, lead.failed
    for part in range(len(PARTS)):
        row.parts[part] = row.raw[part] = np.nan
    highest, lingering, excused = -1.0, -math.inf, True
    for index in range(first, last):
        edge = sitting.edges[index]
        _prepare(records, edge, sitting.edges[min(index + AHEAD, len(sitting.edges) - 1)])
        score = _read_edge(records, scales, sitting, index, row)
        if score > highest:
            highest, row.relation = score, edge.relation
        lingering = max(lingering, suspicion(records.pairs[edge.pair], edge))
        excused &= _is_excused(edge, FAILING_IS_USUAL)

    if scales.fused:
        if row.failed:
            row.oddity *= 1.0 - weather(records, row.parties)
        worth = youth_discount(records)
        row.oddity *= worth
        row.raw[EVIDENCE] = node_evidence(records, row, lead.t, worth)
        row.raw[PATH] = path_evidence(records, row, lead.t)
        if family == LOGON_ROW:
            row.raw[FAILED] = 0.0 if excused else failure_evidence(records, row, lead.t)
        for part in range(EDGE_PARTS, len(PARTS)):
            if not math.isnan(row.raw[part]):
                row.parts[part] = calibrated(scales.curves[family, part], np.float64(row.raw[part]))
        row.fused = fuse(row, scales.weights[family])
    else:
        row.fused = row.parts[LEARNED] * LN_10
    if not math.isnan(row.fused):
        score = calibrated(scales.curves[family, FUSED], row.fused)
        if scales.fused:
            score = tempered(records, row, score, lead.t)
        score = max(trimmed(records, score), lingering)
        row.score = np.rint(score * _DECIMALS) / _DECIMALS
    row.threshold = scales.alarm[0].level
    row.warming = scales.curves[family, FUSED].seen < scales.quiet_rows
    row.alert = row.score >= row.threshold and (not row.warming or row.parts[FAILED] >= _PLAIN_TO_SEE)
    if row.alert or sitting.localize_all:
        localize(records, edges, row, sitting.suspects[lead.row])
        for end, slot in enumerate((row.parties.account, row.parties.source, row.parties.target)):
            row.hubs[end] = slot != ABSENT and is_hub(records, slot)


@kernel
def _is_excused(edge: Record, excuse: int) -> bool:
    return bool(edge.verdict == BENIGN and edge.excuses & excuse)


@kernel
def _prepare(records: Records, edge: Record, coming: Record) -> None:
    """Zero the slots that this edge was just given, and start fetching those of one that is coming."""
    for slot, node_id, fresh in ((edge.u, edge.u_id, edge.clear_u), (edge.v, edge.v_id, edge.clear_v)):
        if fresh:
            wipe(records.nodes, slot)
            wipe(records.contacts, slot)
            wipe(records.favorites, slot)
            records.nodes[slot].tag = ring_tag(node_id)
    if edge.clear_pair:
        wipe(records.pairs, edge.pair)
    prefetch(records.pairs, coming.pair)
    for slot in (coming.u, coming.v):
        prefetch(records.nodes, slot)
        prefetch(records.favorites, slot)


@kernel
def _read_edge(records: Records, scales: Scales, sitting: Sitting, index: int, row: Record) -> float:
    """Add one edge's parts to its row's. Returns its highest."""
    edge, reading = sitting.edges[index], sitting.readings[index]
    for head in range(len(HEADS)):
        reading.raw[head] = sitting.logits.heads[index, head]
    reading.raw[BURST] = max(burst(records, edge, trust(records, edge)), fan(records, edge)) if scales.fused else np.nan
    reading.raw[RARITY] = rarity(records, edge, sitting.attributes) if scales.fused else np.nan

    highest, reading.rarity, reading.learned, learned = 0.0, 0.0, 0.0, np.nan
    for part in range(EDGE_PARTS):
        if math.isnan(reading.raw[part]):
            continue
        score = calibrated(scales.curves[edge.relation, part], np.float64(reading.raw[part]))
        if edge.verdict == BENIGN and (part != BURST or _is_excused(edge, BURSTS_ARE_USUAL)):
            score = min(score, _VERDICT_CAP)
        if part == LEARNED and scales.fused:
            reading.learned = score
            score = allowing_for_habit(records.pairs[edge.pair], edge, score)
        if not score <= row.parts[part]:
            row.parts[part], row.raw[part] = score, reading.raw[part]
            if part == LEARNED:
                row.kind = sitting.logits.kinds[index]
        highest = max(highest, score)
        if part == LEARNED:
            learned = score
        elif part == RARITY:
            reading.rarity = score

    trusted = trust(records, edge)
    if edge.relation == USER_TO_SOURCE:
        row.arrived = arrival(records, edge, row.parties)
    if trusted < 1.0:
        score = reading.rarity if math.isnan(learned) else 0.5 * (reading.rarity + learned)
        row.oddity += (1.0 - trusted) * crowd_discount(records) * edge_oddity(records, edge, row, score)
    if edge.u == row.parties.account:
        row.familiarity = trusted
    row.new_pair |= records.pairs[edge.pair].weight == 0.0
    row.new_node |= edge.clear_u or edge.clear_v or BLANK in (edge.u, edge.v)
    row.self_loop |= edge.u_id == edge.v_id
    return highest


@kernel
def _learn_row(records: Records, scales: Scales, sitting: Sitting, first: int, last: int) -> None:
    lead = sitting.edges[first]
    row = sitting.judgements[lead.row]
    weight = count_row(records, row, lead.t)
    may_settle = not sitting.frozen
    for index in range(first, last):
        may_settle &= sitting.edges[index].verdict != MALICIOUS
    if may_settle and not math.isnan(row.fused):
        _calibrate(records, scales, sitting, first, last, weight)
    if may_settle and len(sitting.attributes) and not lead.failed:
        _learn_attributes(records, sitting.attributes, lead, row)

    for index in range(first, last):
        edge = sitting.edges[index]
        if may_settle:
            learn_habit(records.pairs[edge.pair], edge, np.float64(sitting.readings[index].learned))
        learn_fan(records, edge)
        learn_trust(records, edge, row, np.float64(sitting.readings[index].rarity))
        learn_arrival(records, edge, row.parties)
        learn_burst(records, edge, may_settle)
        records.pairs[edge.pair].fast.alerted |= row.alert
        if sitting.readings[index].raw[BURST] > PLAIN_BURST:
            hold(records.pairs[edge.pair].fast)
        if row.score >= SUSPICIOUS:
            note_contact(records, edge, row.score)
    records.nodes[actor_of(row.parties)].refused_by = refusal(row.parties) if lead.failed else 0
    if lead.failed:
        learn_failure(records, row, lead.t, may_settle)
    elif row.oddity > 0.0 and row.new_pair:
        learn_oddity(records, row, lead.t, may_settle)
    if row.alert:
        for slot in (row.parties.account, row.parties.source, row.parties.target):
            if slot != ABSENT:
                records.nodes[slot].fast.alerted = True


@kernel
def _calibrate(records: Records, scales: Scales, sitting: Sitting, first: int, last: int, weight: float) -> None:
    lead = sitting.edges[first]
    row, curves = sitting.judgements[lead.row], scales.curves[PLAIN_ROW if lead.relation == PLAIN else LOGON_ROW]
    for index in range(first, first if lead.failed else last):  # failures are full of new pairs, and would hide others
        for part in range(EDGE_PARTS):
            raw = np.float64(sitting.readings[index].raw[part])
            if not math.isnan(raw):
                observe(scales.curves[sitting.edges[index].relation, part], raw, weight, lead.t)
    for part in range(EDGE_PARTS, len(PARTS)):
        if not math.isnan(row.raw[part]):
            observe(curves[part], np.float64(row.raw[part]), weight, lead.t)
    observe(curves[FUSED], row.fused, weight, lead.t)
    note_score(scales.alarm[0], records.nodes[actor_of(row.parties)].peak, curves[FUSED], row.score, weight, lead.t)


@kernel
def _learn_attributes(records: Records, attributes: Array, lead: Record, row: Record) -> None:
    """Those of a row that alerts, or whose pair is not yet trusted, count once an hour."""
    pair = records.pairs[lead.pair]
    if (pair.weight >= 1.0 and not row.alert) or int(lead.t / 3600.0) > int(pair.fast.time / 3600.0) > 0:
        learn_attributes(records.graph[0].attributes, attributes, lead.row)
        for slot in (row.parties.account, row.parties.source):
            if slot != ABSENT:
                learn_attributes(records.nodes[slot].attributes, attributes, lead.row)
