"""The alerting pass as the scorer sees it: its records in the state, and the operator's handles on them."""

from typing import NamedTuple

import numpy as np

from oddlink.alerting.calibration import CURVE, PART_TAIL, SCORE_TAIL, restart
from oddlink.alerting.judgement import JUDGEMENT, READING, Scales, Sitting, judge
from oddlink.alerting.localization import MOST_NEIGHBORS, SUSPECT
from oddlink.alerting.parts import FLOORS, FUSED, LN_10, SLOPES, fusion_weights
from oddlink.alerting.records import CONTACT, CONTACTS, FAVORITE, GRAPH, NODE, PAIR, Records
from oddlink.alerting.threshold import ALARM, rule_of, set_rule
from oddlink.compiled import Array
from oddlink.detectors.contract import HEADS, Logits
from oddlink.graph.edges import RELATIONS, ROLES
from oddlink.settings import Threshold
from oddlink.state.state import State

_QUIET_COLD, _QUIET_TRAINED = 300, 50
"""Rows of its kind, edge or logon, that a graph must have calibrated on before one can alert."""
_STEADY_LOGITS, _STEADY_SCORES = 200_000, 40_000
"""Rows that the windows of the quietest graphs keep."""
_CONDEMNED = 9.0
"""The least score of an edge on a pair judged malicious."""


class Judged(NamedTuple):
    judgements: Array  # (rows,) of JUDGEMENT
    suspects: Array  # (rows, MOST_NEIGHBORS) of SUSPECT


class Judge:
    def __init__(self, state: State, fused: bool, fitted_edges: int) -> None:
        """`fitted_edges` is how many the detector was trained on."""
        self._nodes, self._pairs = state.table("nodes"), state.table("pairs")
        self._nodes.declare("alerting", NODE)
        self._nodes.declare("contacts", CONTACT, CONTACTS)
        self._nodes.declare("favorites", FAVORITE, ROLES)
        self._pairs.declare("alerting", PAIR)
        self._graph = state.small("alerting", GRAPH, 1)
        curves = state.small("curves", CURVE, len(RELATIONS), FUSED + 1)
        curves["tail_share"] = PART_TAIL
        curves["slopes"][:, :FUSED] = SLOPES
        curves["tail_share"][:, FUSED] = SCORE_TAIL
        curves["far_slope"][:, FUSED] = 1 / LN_10
        curves["floor"] = FLOORS if fused else 0.0
        curves["least_mass"][:, : len(HEADS)], curves["least_mass"][:, FUSED] = _STEADY_LOGITS, _STEADY_SCORES
        curves["forgets_youth"][:, len(HEADS) :] = fused
        alarm, quiet_rows = state.small("alarm", ALARM, 1), _QUIET_TRAINED if fitted_edges else _QUIET_COLD
        self._scales = Scales(curves, alarm, fusion_weights(fitted_edges), fused, quiet_rows)

    def judge(self, edges: Array, logits: Logits, attributes: Array, localize_all: bool, frozen: bool) -> Judged:
        """Score each row from what came before it, then learn it. `attributes` is (columns, rows)."""
        rows = attributes.shape[1]
        out = Judged(np.zeros(rows, JUDGEMENT), np.zeros((rows, MOST_NEIGHBORS), SUSPECT))
        sitting = Sitting(edges, logits, attributes, np.empty(len(edges), READING), *out, localize_all, frozen)
        judge(self.records(), self._scales, sitting)
        return out

    def records(self) -> Records:
        nodes = self._nodes
        return Records(nodes["alerting"], nodes["contacts"], nodes["favorites"], self._pairs["alerting"], self._graph)

    @property
    def level(self) -> float:
        return float(self._scales.alarm[0]["level"])

    @property
    def drift(self) -> float:
        """The recent share of scores above 2, over the 1% that it should be."""
        return float(self._graph[0]["high_share"]) / 0.01

    @property
    def threshold(self) -> Threshold:
        return rule_of(self._scales.alarm[0])

    def set_threshold(self, threshold: Threshold) -> None:
        curves = self._scales.curves[:, FUSED]
        set_rule(self._scales.alarm[0], threshold, curves[curves["total"].argmax()])

    def recalibrate_detector(self, edges_by_relation: list[int]) -> None:
        """Calibrate the detector's logits on the edges to come alone, of which there are so many."""
        for relation, edges in enumerate(edges_by_relation):
            for head in range(len(HEADS) if edges else 0):
                restart(self._scales.curves[relation, head], edges)

    def adopt_calibration(self, other: "Judge") -> None:
        """Take the curves that belong with another model's weights."""
        self._scales.curves[:, : len(HEADS)] = other._scales.curves[:, : len(HEADS)]
        self._scales.curves["refitted_at"][:, : len(HEADS)] = self._scales.alarm[0]["now"]

    def condemn(self, pair: int) -> None:
        """Take back what was learned of a pair. With its verdict, it then alerts whenever it occurs."""
        self._pairs["alerting"][pair]["weight"] = 0.0
        self._pairs["alerting"][pair]["suspicion"] = _CONDEMNED
