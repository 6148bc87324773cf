"""`profile`: the graph's memory, read by a small network that was trained to tell real edges from perturbed ones."""

from typing import Any

import numpy as np

from oddlink.compiled import Array
from oddlink.detectors.contract import HEADS, Detector, Fitted, History, Logits, TrainingOptions
from oddlink.detectors.profile.network import Network, run
from oddlink.graph.edges import Edges
from oddlink.graph.memory import SKIP, Features, Memory
from oddlink.progress import Progress
from oddlink.state.state import State


class Profile(Detector):
    """With no weights it only keeps memory, for a model to take over later, and its logits are NaN."""

    keeps_memory = True
    fused = True

    def __init__(self, state: State, message_width: int, settings: dict[str, Any], weights: dict[str, Array]) -> None:
        self._memory = Memory(state, message_width)
        self._width = message_width
        self._network = Network(**{name: np.array(array) for name, array in weights.items()}) if weights else None

    @classmethod
    def fit(cls, history: History, options: TrainingOptions, progress: Progress) -> Fitted:
        from oddlink.detectors.profile.fitting import fit_network  # imports torch, which serving does without

        return fit_network(history, options, progress)

    def score(self, edges: Edges) -> Logits:
        count = len(edges.records)
        if self._network is None:
            self.learn(edges)
            return Logits.absent(count)
        features = Features.zeros(count, self._width)
        self._memory.replay(edges, np.arange(count), features)
        logits = run(self._network, features)
        if not self._width:
            logits.heads[:, HEADS.index("context")] = np.nan
        return logits

    def learn(self, edges: Edges) -> None:
        self._memory.replay(edges, np.full(len(edges.records), SKIP), Features.zeros(0, self._width))

    def usual_hours(self, slot: int) -> list[int]:
        return self._memory.hours(slot)

    def erase(self, slot: int, node_id: int) -> None:
        self._memory.erase(node_id)
