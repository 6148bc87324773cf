"""What a network is given, and the head that all five end in."""

from abc import ABC, abstractmethod
from typing import Annotated, Any, ClassVar, NamedTuple

import msgspec
import torch
from torch import Tensor, nn

from oddlink.detectors.contract import KINDS
from oddlink.detectors.neural.rings import NOBODY, Reach

Count = Annotated[int, msgspec.Meta(ge=1, le=512)]
Rate = Annotated[float, msgspec.Meta(ge=0, lt=1)]


class Sizes(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The sizes of one architecture. Their defaults are those of the paper's Appendix A.3."""


class Inputs(NamedTuple):
    """Edges with their neighborhoods, whose tokens are in the order that `Neighborhoods` describes."""

    ids: Tensor  # (edges, 2, tokens) int64, only ever compared with one another
    ages: Tensor  # (edges, 2, tokens) seconds
    messages: Tensor  # (edges, 2, tokens, width); zeros for the end itself
    message: Tensor  # (edges, width): the edge's own
    memory: Tensor  # (edges, 2, memory_width): of the ends
    neighbor_memories: Tensor  # (edges, 2, tokens - 1, memory_width)

    @property
    def present(self) -> Tensor:
        return self.ids != NOBODY


class Network(nn.Module, ABC):
    """An encoder of the two ends of an edge, then the paper's head on both and on the edge's message (its Eq. 4).

    The head has an output for each kind of anomaly. Their odds add up to the odds of the paper's one output.
    """

    SIZES: ClassVar[type[Sizes]]
    BLOCK: ClassVar[int] = 16
    """Edges scored at once, a power of two: as many as keep a layer's values in the processor's cache."""
    BATCH: ClassVar[int] = 64
    """Examples in a step of training, negatives included."""
    LEARNING_RATE: ClassVar[float] = 1e-3
    """The highest of the paper's grid."""
    FAVORS_STRUCTURE: ClassVar[bool] = False
    """Whether wrong destinations get extra weight in the one logit, by the rule that `profile` uses."""

    memory_width = 0
    """Of the learned vector that each node keeps, in a network that has one."""

    @abstractmethod
    def __init__(self, sizes: Any, message_width: int, context: bool) -> None:
        """Subclasses call `finish` once their own layers are made."""
        super().__init__()
        self._message_width = message_width
        self._has_context = context

    def finish(self, reach: Reach, width: int) -> None:
        """Say what the encoder reads and how wide its embeddings are."""
        self.reach = reach
        self.context = nn.Linear(self._message_width, width) if self._has_context else None
        self.hidden = nn.Linear((3 if self._has_context else 2) * width, width)
        self.kinds = nn.Linear(width, len(KINDS))

    @abstractmethod
    def embed(self, inputs: Inputs) -> Tensor:
        """(edges, 2, width)."""

    def forward(self, inputs: Inputs) -> Tensor:
        """(edges, len(KINDS)): the log-odds of each kind against a benign edge."""
        joined = self.embed(inputs).reshape(len(inputs.ids), -1)
        if self.context is not None:
            joined = torch.cat([joined, self.context(inputs.message)], dim=1)
        logits: Tensor = self.kinds(self.hidden(joined).relu_())
        return logits
