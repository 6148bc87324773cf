"""The detector contract, for any network that reads neighbor rings."""

import dataclasses
from typing import Any, ClassVar

import msgspec
import numpy as np
import torch

from oddlink.compiled import Array
from oddlink.detectors.contract import KINDS, Detector, Fitted, History, Logits, TrainingOptions
from oddlink.detectors.neural.blocks import Blocks
from oddlink.detectors.neural.examples import Examples
from oddlink.detectors.neural.heads import Heads
from oddlink.detectors.neural.network import Network, Sizes
from oddlink.detectors.neural.rings import Rings, group_starts
from oddlink.errors import BundleError, InputError
from oddlink.graph.edges import Edges
from oddlink.progress import Progress
from oddlink.state.state import State


class NeuralDetector(Detector):
    """A subclass names its network."""

    keeps_memory = True
    NETWORK: ClassVar[type[Network]]
    EXAMPLES: ClassVar[type[Examples]] = Examples

    def __init__(self, state: State, message_width: int, settings: dict[str, Any], weights: dict[str, Array]) -> None:
        width = max(message_width, 1)
        with torch.random.fork_rng(devices=[]):
            self._network = self.NETWORK(self._sizes(settings["sizes"]), width, settings["context"])
        try:
            self._network.load_state_dict({name: torch.tensor(values) for name, values in weights.items()})
        except RuntimeError as error:
            raise BundleError(f"the weights do not fit the sizes of the network: {error}") from error
        self._rings = Rings(state, self._network.reach, np.float32, width)
        self._blocks = Blocks(self._network, width)
        self._heads = Heads(settings["kinds"])

    @classmethod
    def fit(cls, history: History, options: TrainingOptions, progress: Progress) -> Fitted:
        from oddlink.training.loop import fit_network  # imports scikit-learn, which serving does without

        sizes = cls._sizes(dict(options.sizes or {}))
        context = options.context and history.edges.messages.shape[1] > 0
        history = dataclasses.replace(history, edges=_with_message(history.edges))
        trained = fit_network(
            cls.NETWORK, sizes, cls.EXAMPLES, history, dataclasses.replace(options, context=context), progress
        )
        settings = {"sizes": msgspec.to_builtins(sizes), "context": context, "kinds": trained.kinds}
        return Fitted(settings, trained.weights, trained.report)

    def score(self, edges: Edges) -> Logits:
        log = _with_message(edges)
        seen = group_starts(log.records)
        by_kind = np.empty((len(seen), len(KINDS)), np.float32)
        learned = 0
        for start in range(0, len(seen), self._blocks.size):
            block = slice(start, start + self._blocks.size)
            asked = log.records[block]
            self._read(log, learned, asked, seen[block])
            by_kind[block] = self._blocks.run(len(asked))
            learned = int(seen[block][-1])
        self._learn(Edges(log.records[learned:], log.messages))
        return self._heads(by_kind)

    def learn(self, edges: Edges) -> None:
        self._learn(_with_message(edges))

    def erase(self, slot: int, node_id: int) -> None:
        self._rings.erase(node_id)

    def _learn(self, log: Edges) -> None:
        self._rings.learn(*log)

    def _read(self, log: Edges, learned: int, asked: Array, seen: Array) -> None:
        """Fill the block's buffers, learning the log as far as its last edge sees."""
        self._rings.replay(*log, learned, asked, seen, self._blocks.neighborhoods)
        self._blocks.message[: len(asked)] = log.messages[asked["row"]]

    @classmethod
    def _sizes(cls, chosen: dict[str, Any]) -> Sizes:
        try:
            return msgspec.convert(chosen, cls.NETWORK.SIZES, strict=False)
        except msgspec.ValidationError as error:
            known = ", ".join(cls.NETWORK.SIZES.__struct_fields__)
            raise InputError(f"the sizes of {cls.__name__} are {known}: {error}") from error


def _with_message(edges: Edges) -> Edges:
    """Edges without a message have one that is zero, as in the paper."""
    return edges if edges.messages.shape[1] else Edges(edges.records, np.zeros((len(edges.messages), 1), np.float32))
