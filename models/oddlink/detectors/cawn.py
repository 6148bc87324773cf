"""CAWN: walks of two hops back in time from each end, on which a node is known only by where it occurs.

Wang et al., *Inductive Representation Learning in Temporal Networks via Causal Anonymous Walks*, ICLR 2021. Each hop
takes the most recent neighbors, so the walks from an end form a tree, and a step that they share is computed once.
"""

import math

import torch
from torch import Tensor, nn

from oddlink.detectors.neural.detector import NeuralDetector
from oddlink.detectors.neural.layers import TimeEncoding, TransformerLayer
from oddlink.detectors.neural.network import Count, Inputs, Network, Rate, Sizes
from oddlink.detectors.neural.rings import Reach

_STEPS = 3
"""The end itself, and two hops."""
_COUNT_SCALE = 3.0
"""Times the log of 1 + a count: one occurrence then weighs about as much as a token's time encoding. As a share of the
walks, it is 1/6 or 1/36, and a short training hardly learns that the two ends know one another."""


class CawnSizes(Sizes, frozen=True):
    time: Count = 25
    position: Count = 25
    output: Count = 25
    neighbors: Count = 6
    """At each hop: an end has the square of this many walks."""
    ring: Count = 32
    """A second hop is found among this many of the neighbor's latest edges."""
    heads: Count = 8
    dropout: Rate = 0.1

    def __post_init__(self) -> None:
        if not self.neighbors <= min(self.ring, 16):
            raise ValueError("neighbors must be at most 16, and at most ring")


class WalkLstm(nn.Module):
    """A bidirectional LSTM along every walk of a tree, read at the walk's last node."""

    def __init__(self, width: int, hidden: int, branches: int) -> None:
        super().__init__()
        self.gates = nn.Linear(width, 4 * hidden)  # input, output, candidate, forget
        self.recurrent = nn.Linear(hidden, 4 * hidden, bias=False)
        self.backward_gates = nn.Linear(width, 3 * hidden)  # its first step has nothing to forget
        self._branches = branches

    def forward(self, tokens: Tensor, last: Tensor) -> Tensor:
        """From (trees, tokens, width) to (trees * walks, 2 * hidden).

        `last` is each walk's last token among those of all trees: one before the second hop, where the walk is short.
        """
        trees, branches = len(tokens), self._branches
        root, first, second = self.gates(tokens).split([1, branches, branches**2], dim=1)
        root_state, root_cell = _step(root, None)
        first_state, first_cell = _step(first + self.recurrent(root_state), root_cell)
        second = second.view(trees, branches, branches, -1) + self.recurrent(first_state)[:, :, None]
        second_state, _ = _step(second, first_cell[:, :, None])
        ahead = torch.cat([root_state, first_state, second_state.flatten(1, 2)], dim=1)
        back, _ = _step(self.backward_gates(tokens), None, ahead.shape[-1])
        return torch.cat([ahead, back], dim=-1).flatten(0, 1).index_select(0, last)


def _step(gates: Tensor, cell: Tensor | None, hidden: int | None = None) -> tuple[Tensor, Tensor]:
    """One step of an LSTM. tanh(x) is 2 * sigmoid(2x) - 1, which is four times as fast."""
    taken, shown, candidate, *forgotten = torch.split(torch.sigmoid(gates), hidden or gates.shape[-1] // 4, dim=-1)
    new_cell = taken * (candidate - 0.5)  # half the cell, of a candidate whose weights hold the inner factor
    if cell is not None:
        new_cell = torch.addcmul(new_cell, forgotten[0], cell)
    return shown * torch.sigmoid(4 * new_cell).mul(2).sub_(1), new_cell


def _whole_vectors(width: float) -> int:
    """The nearest multiple of 8. Values left over past the last full register take several times as long."""
    return 8 * max(round(width / 8), 1)


class CawnNetwork(Network):
    SIZES = CawnSizes
    FAVORS_STRUCTURE = True

    landing: Tensor
    walks: Tensor

    def __init__(self, sizes: CawnSizes, message_width: int, context: bool) -> None:
        super().__init__(sizes, message_width, context)
        branches = sizes.neighbors
        hop = torch.tensor([0] + [1] * branches + [2] * branches**2)
        landing = torch.eye(_STEPS)[hop]
        self.register_buffer("landing", torch.block_diag(landing, landing), persistent=False)  # type: ignore[no-untyped-call]
        self.register_buffer("walks", torch.arange(branches**2), persistent=False)
        self.time = TimeEncoding(sizes.time)
        self.position = nn.Sequential(
            nn.Linear(_STEPS, sizes.position), nn.ReLU(), nn.Linear(sizes.position, sizes.position)
        )
        # The original gives node features and messages `output` columns each, and sizes its layers by their sum.
        half = (sizes.time + sizes.position + 2 * sizes.output) / 2
        hidden, position_hidden = _whole_vectors(half), _whole_vectors(sizes.position / 2)
        width = math.ceil(half / sizes.heads) * sizes.heads
        self.feature_lstm = WalkLstm(sizes.time + sizes.position + message_width, hidden, branches)
        self.position_lstm = WalkLstm(sizes.position, position_hidden, branches)
        self.walk = nn.Linear(2 * (hidden + position_hidden), width)
        self.across_walks = TransformerLayer(width, sizes.heads, sizes.dropout)
        self.output = nn.Linear(width, sizes.output)
        self.finish(Reach(sizes.ring, branches, branches), sizes.output)

    def positions(self, ids: Tensor) -> Tensor:
        """(edges, 2 * tokens, 2, steps): how often a token's node is in each end's tree, at each step."""
        ids = ids.flatten(1)
        same = ids[:, :, None] == ids[:, None]
        return (same.float() @ self.landing).view(*ids.shape, 2, _STEPS)

    def embed(self, inputs: Inputs) -> Tensor:
        edges, _, count = inputs.ids.shape
        position = (
            self.position(_COUNT_SCALE * self.positions(inputs.ids).log1p()).sum(dim=2).view(2 * edges, count, -1)
        )
        tokens = torch.cat([self.time(inputs.ages).flatten(0, 1), position, inputs.messages.flatten(0, 1)], dim=-1)
        last = self._last_tokens(inputs.present.flatten(0, 1))
        walks = self.walk(torch.cat([self.feature_lstm(tokens, last), self.position_lstm(position, last)], dim=-1))
        walks = walks.view(2 * edges, len(self.walks), -1)
        embeddings: Tensor = self.output(self.across_walks(walks, walks).mean(dim=1))
        return embeddings.view(edges, 2, -1)

    def _last_tokens(self, present: Tensor) -> Tensor:
        trees, count = present.shape
        first = 1 + self.walks // self.reach.first_hop
        second = 1 + self.reach.first_hop + self.walks
        last = torch.where(present[:, second], second, first * present[:, first])
        return (last + count * torch.arange(trees, device=last.device)[:, None]).flatten()


class Cawn(NeuralDetector):
    NETWORK = CawnNetwork
