"""The detector contract, for any network that reads neighbor rings."""

import dataclasses
import threading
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
from oddlink.detectors.neural.threads import in_threads, one_core, thread_count
from oddlink.errors import BundleError, InputError
from oddlink.graph.edges import Edges
from oddlink.progress import Progress
from oddlink.state.state import State


class NeuralDetector(Detector):
    """A subclass names its network."""

    keeps_memory = True
    NETWORK: ClassVar[type[Network]]
    EXAMPLES: ClassVar[type[Examples]] = Examples

    @torch.inference_mode(False)  # a plan is recorded by the version counters that this mode lacks
    def __init__(self, state: State, message_width: int, settings: dict[str, Any], weights: dict[str, Array]) -> None:
        width = max(message_width, 1)
        with torch.random.fork_rng(devices=[]):
            self._network = self.NETWORK(self._sizes(settings["sizes"]), width, settings["context"])
        try:
            self._network.load_state_dict({name: torch.tensor(values) for name, values in weights.items()})
        except RuntimeError as error:
            raise BundleError(f"the weights do not fit the sizes of the network: {error}") from error
        self._rings = Rings(state, self._network.reach, np.float32, width)
        with one_core():
            self._blocks = [Blocks(self._network, width) for _ in range(thread_count())]
        self._heads = Heads(settings["kinds"], settings.get("structure_prior", 0.0))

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
        prior = {"structure_prior": trained.structure_prior} if cls.NETWORK.FAVORS_STRUCTURE else {}
        return Fitted(settings | prior, trained.weights, trained.report | prior)

    def score(self, edges: Edges) -> Logits:
        log = _with_message(edges)
        seen = group_starts(log.records)
        by_kind = np.empty((len(seen), len(KINDS)), np.float32)
        size = self._network.BLOCK
        starts, reading, learned = iter(range(0, len(seen), size)), threading.Lock(), 0

        def score_blocks(thread: int) -> None:
            """Blocks are read one at a time and in order. Only the network runs side by side."""
            nonlocal learned
            blocks = self._blocks[thread]
            while True:
                with reading:
                    if (start := next(starts, None)) is None:
                        return
                    block = slice(start, start + size)
                    self._read(log, learned, log.records[block], seen[block], blocks)
                    learned = int(seen[block][-1])
                by_kind[block] = blocks.run(len(seen[block]))

        with one_core():
            in_threads(score_blocks, min(len(self._blocks), 1 + len(seen) // (size + 1)))
            self._learn(Edges(log.records[learned:], log.messages))
        return self._heads(by_kind)

    def learn(self, edges: Edges) -> None:
        with one_core():
            self._learn(_with_message(edges))

    def erase(self, slot: int, node_id: int) -> None:
        self._rings.erase(node_id)

    def _learn(self, log: Edges) -> None:
        self._rings.learn(*log)

    def _read(self, log: Edges, learned: int, asked: Array, seen: Array, blocks: Blocks) -> None:
        """Fill the block's buffers, learning the log as far as its last edge sees."""
        self._rings.replay(*log, learned, asked, seen, blocks.neighborhoods)
        blocks.message[: len(asked)] = log.messages[asked["row"]]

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
