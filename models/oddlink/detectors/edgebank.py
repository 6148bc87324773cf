"""EdgeBank: an edge is normal if its directed pair was seen before. It has no weights.

Poursafaei et al., *Towards Better Evaluation for Dynamic Link Prediction*, NeurIPS 2022.
"""

from typing import Any, ClassVar

import numpy as np

from oddlink.compiled import Array, kernel
from oddlink.detectors.contract import HEADS, KINDS, Detector, Fitted, History, Logits, TrainingOptions
from oddlink.errors import InputError
from oddlink.graph.edges import BLANK, Edges, group_end
from oddlink.progress import Progress
from oddlink.state.state import State


class EdgeBank(Detector):
    """Remembers every pair."""

    keeps_memory = True
    WINDOW: ClassVar[float] = 1.0
    """The newest share of all edges so far in which a pair must have occurred."""

    def __init__(self, state: State, message_width: int, settings: dict[str, Any], weights: dict[str, Array]) -> None:
        self._state = state
        self._learned = state.small("edgebank.learned", np.int64, 1)
        state.table("pairs").declare("edgebank.latest", np.int64)  # the pair's last edge, counted from 1

    @classmethod
    def fit(cls, history: History, options: TrainingOptions, progress: Progress) -> Fitted:
        if options.sizes:
            raise InputError("EdgeBank has no sizes to set")
        return Fitted({"window": cls.WINDOW}, {}, {})

    def score(self, edges: Edges) -> Logits:
        heads = Logits.absent(len(edges.records)).heads
        latest = self._state.table("pairs")["edgebank.latest"]
        _replay(edges.records, latest, self._learned, self.WINDOW, heads[:, HEADS.index("overall")])
        heads[:, HEADS.index("structure")] = heads[:, HEADS.index("overall")]
        return Logits(heads, np.full(len(heads), KINDS.index("s-c"), np.uint8))

    def erase(self, slot: int, node_id: int) -> None:
        """No record names a node."""


class WindowedEdgeBank(EdgeBank):
    """Remembers the pairs of the newest 15% of edges, as the paper's EdgeBank-tw does."""

    WINDOW = 0.15


@kernel
def _replay(records: Array, latest: Array, learned: Array, window: float, logits: Array) -> None:
    start = 0
    while start < len(records):
        stop = group_end(records, start)
        for index in range(start, stop):
            edge = records[index]
            if edge.clear_pair:
                latest[edge.pair] = 0
            logits[index] = -1.0 if latest[edge.pair] > (1 - window) * learned[0] else 1.0
        for index in range(start, stop):
            edge = records[index]
            if edge.learn and not edge.withheld:
                learned[0] += 1
                if edge.pair != BLANK:
                    latest[edge.pair] = learned[0]
        start = stop
