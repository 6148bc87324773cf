"""What a detector is given, and what it must give back."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from oddlink.compiled import Array
from oddlink.graph.edges import Edges
from oddlink.progress import Progress
from oddlink.state.state import State

KINDS = ("t", "c", "t-c", "s-c", "t-s-c")
HEADS = ("overall", "structure", "time", "context")


class Logits(NamedTuple):
    """A detector's view of some edges. Higher is stranger, on the scale of log-odds."""

    heads: Array  # (edges, len(HEADS)) float32; NaN for a head that the detector does not have
    kinds: Array  # (edges,) uint8: the likeliest of KINDS, were the edge an anomaly

    @classmethod
    def absent(cls, edges: int) -> "Logits":
        return cls(np.full((edges, len(HEADS)), np.nan, np.float32), np.zeros(edges, np.uint8))


@dataclass(frozen=True)
class TrainingOptions:
    """None leaves the choice to the detector."""

    seed: int = 0
    epochs: int | None = None
    learning_rates: tuple[float, ...] | None = None
    """With more than one, each is tried and the best on the end of the history is kept."""
    max_edges: int | None = None
    """A budget of edges to train on, counted over all epochs."""
    max_minutes: float | None = None
    sampler: Literal["typed", "paper", "destination"] | None = None
    """Negatives shaped like the five anomaly types, those of the paper's Eq. 5, or those of its Eq. 1."""
    context: bool = True
    """Whether the edge's own message is an input (the paper's Eq. 4)."""
    sizes: Mapping[str, float] | None = None
    """Sizes of a network that differ from its defaults, by name."""
    hide_ties: bool = False
    device: str = "cpu"


@dataclass(frozen=True)
class History:
    """The edges to fit on, in order. None failed or is `withheld`, and no slot is given to two nodes or pairs."""

    edges: Edges
    blank_state: Callable[[], State]
    """Makes an empty state whose tables `nodes` and `pairs` have a row for every slot, for one replay."""
    place: Callable[[Array], None]
    """Given made-up EDGE records with `u`, `v` and `relation`, fills in their ids, `pair` and `reverse`."""


class Fitted(NamedTuple):
    settings: dict[str, Any]
    """As JSON."""
    weights: dict[str, Array]
    report: dict[str, Any]
    """How fitting went, for people to read."""


class Detector(ABC):
    """The first two passes over an edge: memory, then a logit.

    A detector keeps all that it remembers in the state: in columns that it declares on the tables `nodes` and `pairs`
    (whose rows the scorer reserves and touches for each edge's `u`, `v` and `pair`), or in arrays of its own.
    """

    keeps_memory: ClassVar[bool]
    """Whether its memory holds under other weights, so that a retrained model can take over a live graph."""

    fused: ClassVar[bool] = False
    """Whether burst, rarity and evidence join its logit in the score. The paper's models are served as they are."""

    @abstractmethod
    def __init__(self, state: State, message_width: int, settings: dict[str, Any], weights: dict[str, Array]) -> None:
        """Declare the detector's records in a state, which may be empty or loaded."""

    @classmethod
    @abstractmethod
    def fit(cls, history: History, options: TrainingOptions, progress: Progress) -> Fitted:
        """Train without labels."""

    @abstractmethod
    def score(self, edges: Edges) -> Logits:
        """Read each group of edges, then learn those with `learn` and not `withheld`.

        The result does not depend on how the log was cut into calls, given that no group is cut.
        """

    def learn(self, edges: Edges) -> None:
        """Change memory as `score` would, where no one needs the logits."""
        self.score(edges)

    def usual_hours(self, slot: int) -> list[int] | None:
        """How often a node is active in each hour of the day (UTC), if the detector keeps that."""
        return None

    @abstractmethod
    def erase(self, slot: int, node_id: int) -> None:
        """Remove a node from the records of other nodes, and touch those. The scorer zeroes the node's own rows."""
