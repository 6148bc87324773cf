"""The parts of a score, and how they are fused.

Each part is on one scale, -log10 of the share of normal traffic that is as high. The fused value is the log of a
weighted sum of the odds against those shares, so a part with a hundredth of another's weight must be a hundred times
rarer to count as much. That value is calibrated in its turn, and is then the score.
"""

import math

import numpy as np

from oddlink.compiled import Array, Record, kernel
from oddlink.detectors.contract import HEADS, KINDS
from oddlink.graph.edges import PLAIN

PARTS = ("learned", *HEADS[1:], "burst", "rarity", "evidence", "path", "failures")
LEARNED, BURST, RARITY, EVIDENCE, PATH, FAILED = 0, *range(len(HEADS), len(PARTS))
EDGE_PARTS = RARITY + 1
"""The parts below this are read for each edge against its relation's curve, and a row takes the highest."""
FUSED = len(PARTS)
"""A relation has a curve for each part, and then this one."""

PLAIN_ROW, LOGON_ROW = range(2)
"""Also the relations that hold the curves of such a row's own parts, and of its score."""

_WEIGHTS = (
    # On plain edges the network is the best judge. The others step in for what it takes to be normal, such as a flood.
    {"learned": 1.0, "burst": 0.001, "rarity": 0.03, "evidence": 0.03, "path": 0.01},
    # A company has hundreds of odd logons a day. What marks an intruder is that they pile up, or form a path.
    {"learned": 0.003, "burst": 0.00005, "rarity": 0.001, "evidence": 1.0, "path": 0.3, "failures": 0.3},
)
_FULLY_TRAINED = 4_000
"""Edges. A network that was fitted on a tenth as many keeps a ten-thousandth of its weight; rarity takes the rest."""

_SLOPES = {
    "burst": (0.8, 0.8),
    "rarity": (0.1, 0.25),
    "evidence": (0.5, 0.5),
    "path": (0.6, 0.6),
    "failures": (0.8, 0.8),
}
SLOPES = np.array([_SLOPES.get(part, (0.1, 0.6)) for part in PARTS])
"""The least and most points of score that a part's tail gains for each unit of its raw value.

A part that is mostly zero has few peaks, and many of them are attacks: a fitted slope would flatten under an attack.
"""

_FLOORS = {"burst": (0.8, 0.5), "evidence": (0.5, 1.0), "failures": (0.8, 1.0)}
FLOORS = np.array([*(_FLOORS.get(part, (0.0, 0.0)) for part in PARTS), (1 / math.log(10.0), -1.0)])
"""For each part and the fused value, a line about a point below what clean traffic gives. It holds where a history is
full of attacks, as that of any host on the internet is."""
_FAMILIAR_LOGON = 3.0
"""On pairs that are trusted there is no evidence to gather, so an odd hour or message weighs this much more."""

ROW_KINDS = (*KINDS, "burst")
_CONTEXT_KIND, _STRUCTURE_KIND, _BURST_KIND = (ROW_KINDS.index(kind) for kind in ("c", "s-c", "burst"))
_NOTHING = 1e-6
LN_10 = math.log(10.0)


def fusion_weights(fitted_edges: int) -> Array:
    """(2, parts): for a plain edge and for a logon."""
    weights = np.array([[of_row.get(part, 0.0) for part in PARTS] for of_row in _WEIGHTS])
    trained = min(fitted_edges / _FULLY_TRAINED, 1.0) ** 4
    weights[:, RARITY] = np.maximum(weights[:, RARITY], (1.0 - trained) * weights[:, LEARNED])
    weights[:, LEARNED] *= trained
    return weights


@kernel
def fuse(row: Record, weights: Array) -> float:
    """Also sets the row's kind, after the part that weighs most.

    A failure got no one anywhere, and is mostly a slip of the hand. It counts only as evidence.
    """
    total, heaviest, top = _NOTHING, 0.0, LEARNED
    for part in range(EVIDENCE if row.failed else 0, len(PARTS)):
        if weights[part] > 0.0 and row.parts[part] > 0.0:
            term = weights[part] * (math.exp(row.parts[part] * LN_10) - 1.0)
            if part == LEARNED and row.relation != PLAIN and row.oddity == 0.0:
                term *= _FAMILIAR_LOGON
            total += term
            if term > heaviest:
                heaviest, top = term, part
    if top in (BURST, FAILED):
        row.kind = _BURST_KIND
    elif top != LEARNED and not (row.oddity > 0.0 and row.kind > _STRUCTURE_KIND):
        row.kind = _STRUCTURE_KIND if row.oddity > 0.0 or row.new_pair else _CONTEXT_KIND
    return math.log(total)
