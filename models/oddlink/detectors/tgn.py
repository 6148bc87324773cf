"""TGN: a GRU memory for each node, and attention over the memories of its recent neighbors.

Rossi et al., *Temporal Graph Networks for Deep Learning on Dynamic Graphs*, 2020, with its identity message and its
last-message aggregator.
"""

from typing import Any

import torch
from torch import Tensor, nn

from oddlink.compiled import Array
from oddlink.detectors.neural.attention import hiding
from oddlink.detectors.neural.blocks import Blocks
from oddlink.detectors.neural.detector import NeuralDetector
from oddlink.detectors.neural.layers import TimeEncoding, dropout
from oddlink.detectors.neural.network import Count, Inputs, Network, Rate, Sizes
from oddlink.detectors.neural.node_memory import MemoryExamples, NodeMemory
from oddlink.detectors.neural.rings import Reach
from oddlink.graph.edges import Edges
from oddlink.state.state import State


class TgnSizes(Sizes, frozen=True):
    time: Count = 50
    memory: Count = 50
    output: Count = 50
    neighbors: Count = 10
    heads: Count = 2
    dropout: Rate = 0.1

    def __post_init__(self) -> None:
        if (self.memory + self.time) % self.heads:
            raise ValueError("the sum of memory and time must be a multiple of heads")


class _MemoryCell(nn.Module):
    def __init__(self, sizes: TgnSizes, message_width: int) -> None:
        super().__init__()
        self.time = TimeEncoding(sizes.time)
        self.gru = nn.GRUCell(2 * sizes.memory + message_width + sizes.time, sizes.memory)

    def forward(self, own: Tensor, other: Tensor, message: Tensor, gaps: Tensor) -> Tensor:
        memory: Tensor = self.gru(torch.cat([own, other, message, self.time(gaps)], dim=1), own)
        return memory


def _weighted_sum(wanted: Tensor, hidden: Tensor, neighbors: Tensor) -> tuple[Tensor, Tensor]:
    shares = torch.baddbmm(hidden, wanted, neighbors.mT).softmax(dim=-1)
    return torch.bmm(shares, neighbors), shares


class _WeightedSum(torch.autograd.Function):
    """Autograd would find the gradient of every column of every neighbor, in a third of the time of a whole step."""

    @staticmethod
    def forward(context: Any, wanted: Tensor, hidden: Tensor, *parts: Tensor) -> Tensor:
        neighbors = torch.cat(parts, dim=-1)
        summed, shares = _weighted_sum(wanted, hidden, neighbors)
        context.save_for_backward(wanted, neighbors, shares)
        context.widths = [part.shape[-1] for part in parts]
        return summed

    @staticmethod
    def backward(context: Any, of_sum: Tensor) -> tuple[Tensor | None, ...]:
        wanted, neighbors, shares = context.saved_tensors
        learned, *given = context.widths
        of_shares = torch.bmm(of_sum, neighbors.mT)
        of_logits = shares * (of_shares - (shares * of_shares).sum(dim=-1, keepdim=True))
        directions = torch.cat([of_sum[..., :learned], wanted[..., :learned]], dim=1)
        of_learned = torch.bmm(torch.cat([shares.mT, of_logits.mT], dim=-1), directions)
        return torch.bmm(of_logits, neighbors), None, of_learned, *[None] * len(given)


class NeighborAttention(nn.Module):
    """Multi-head attention of one query over its neighbors.

    With one query, the key projection can be applied to the query, and the value projection to the neighbors' weighted
    sum. The result is the same as projecting every neighbor, for a tenth of the arithmetic.
    """

    def __init__(self, width: int, neighbor_width: int, heads: int) -> None:
        super().__init__()
        self.query = nn.Linear(width, width, bias=False)
        self.key = nn.Linear(neighbor_width, width, bias=False)
        self.value = nn.Linear(neighbor_width, width, bias=False)
        self.output = nn.Linear(width, width)
        self._heads = heads

    def forward(self, queries: Tensor, hidden: Tensor, learned: Tensor, *given: Tensor) -> Tensor:
        """Takes (nodes, width), (nodes, 1, neighbors), and the columns of (nodes, neighbors, neighbor_width) in parts.

        No gradient flows to the `given` parts.
        """
        keys, values = (layer.weight.view(self._heads, -1, layer.in_features) for layer in (self.key, self.value))
        by_head = self.query(queries).unflatten(1, (self._heads, -1)).transpose(0, 1)
        wanted = torch.bmm(by_head * keys.shape[1] ** -0.5, keys).transpose(0, 1)  # (nodes, heads, neighbor_width)
        if torch.is_grad_enabled():
            summed = _WeightedSum.apply(wanted, hidden, learned, *given)  # type: ignore[no-untyped-call]
        else:
            summed = _weighted_sum(wanted, hidden, torch.cat([learned, *given], dim=-1))[0]
        mixed = torch.bmm(summed.transpose(0, 1), values.mT)
        output: Tensor = self.output(mixed.transpose(0, 1).flatten(1))
        return output


class TgnNetwork(Network):
    SIZES = TgnSizes
    BLOCK = 128
    BATCH = 256
    LEARNING_RATE = 3e-3  # its batches are four times as large

    def __init__(self, sizes: TgnSizes, message_width: int, context: bool) -> None:
        super().__init__(sizes, message_width, context)
        width = sizes.memory + sizes.time
        self.memory_width = sizes.memory
        self._rate = sizes.dropout
        self.cell = _MemoryCell(sizes, message_width)
        self.attention = NeighborAttention(width, width + message_width, sizes.heads)
        self.norm = nn.LayerNorm(width)
        self.merge = nn.Linear(width + sizes.memory, sizes.output)
        self.output = nn.Linear(sizes.output, sizes.output)
        self.finish(Reach(sizes.neighbors, sizes.neighbors), sizes.output)

    def embed(self, inputs: Inputs) -> Tensor:
        time, memory = self.cell.time, inputs.memory.flatten(0, 1)
        query = torch.cat([memory, time.phase.cos().expand(len(memory), -1)], dim=1)  # an age of 0
        neighbors = [time(inputs.ages[:, :, 1:]), inputs.neighbor_memories, inputs.messages[:, :, 1:]]
        hidden = hiding(inputs.present[:, :, 1:]).view(len(memory), 1, -1)
        heard = self.attention(query, hidden, *(part.flatten(0, 1) for part in neighbors))
        attended = self.norm(query + dropout(heard, self._rate, self.training))
        embeddings: Tensor = self.output(self.merge(torch.cat([attended, memory], dim=1)).relu_())
        return embeddings.view(len(inputs.ids), 2, -1)


class Tgn(NeuralDetector):
    keeps_memory = False
    NETWORK = TgnNetwork
    EXAMPLES = MemoryExamples

    def __init__(self, state: State, message_width: int, settings: dict[str, Any], weights: dict[str, Array]) -> None:
        super().__init__(state, message_width, settings, weights)
        cell = self._network.get_submodule("cell")
        self._memory = NodeMemory(state, cell, self._network.memory_width, max(message_width, 1))

    def erase(self, slot: int, node_id: int) -> None:
        super().erase(slot, node_id)
        self._memory.erase(node_id)

    def _learn(self, log: Edges) -> None:
        super()._learn(log)
        self._memory.learn(log)

    def _read(self, log: Edges, learned: int, asked: Array, seen: Array, blocks: Blocks) -> None:
        super()._read(log, learned, asked, seen, blocks)
        self._memory.replay(log, learned, seen, blocks.neighborhoods, blocks.memories)
