"""TGN: a GRU memory for each node, and attention over the memories of its recent neighbors.

Rossi et al., *Temporal Graph Networks for Deep Learning on Dynamic Graphs*, 2020, with its identity message and its
last-message aggregator.
"""

from typing import Any

import torch
from torch import Tensor, nn

from oddlink.compiled import Array
from oddlink.detectors.neural.detector import NeuralDetector
from oddlink.detectors.neural.layers import Linear, TimeEncoding, dropout, hiding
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


class NeighborAttention(nn.Module):
    """Multi-head attention of one query over its neighbors.

    With one query, the key projection can be applied to the query, and the value projection to the neighbors' weighted
    sum. The result is the same as projecting every neighbor, for a tenth of the arithmetic.
    """

    def __init__(self, width: int, neighbor_width: int, heads: int) -> None:
        super().__init__()
        self.query = Linear(width, width, bias=False)
        self.key = Linear(neighbor_width, width, bias=False)
        self.value = Linear(neighbor_width, width, bias=False)
        self.output = Linear(width, width)
        self._heads = heads

    def forward(self, queries: Tensor, neighbors: Tensor, hidden: Tensor) -> Tensor:
        """Takes (nodes, width), (nodes, neighbors, neighbor_width) and (nodes, 1, neighbors)."""
        keys, values = (layer.weight.unflatten(0, (self._heads, -1)) for layer in (self.key, self.value))
        by_head = self.query(queries).unflatten(1, (self._heads, -1)).transpose(0, 1)
        wanted = torch.bmm(by_head, keys).transpose(0, 1)  # (nodes, heads, neighbor_width)
        shares = torch.baddbmm(hidden, wanted, neighbors.mT, alpha=keys.shape[1] ** -0.5).softmax(dim=-1)
        mixed = torch.bmm(torch.bmm(shares, neighbors).transpose(0, 1), values.mT)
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
        self.merge = Linear(width + sizes.memory, sizes.output)
        self.output = Linear(sizes.output, sizes.output)
        self.finish(Reach(sizes.neighbors, sizes.neighbors), sizes.output)

    def embed(self, inputs: Inputs) -> Tensor:
        time, memory = self.cell.time, inputs.memory.flatten(0, 1)
        query = torch.cat([memory, time.phase.cos().expand(len(memory), -1)], dim=1)  # an age of 0
        neighbors = [inputs.neighbor_memories, time(inputs.ages[:, :, 1:]), inputs.messages[:, :, 1:]]
        hidden = hiding(inputs.present[:, :, 1:]).view(len(memory), 1, -1)
        heard = self.attention(query, torch.cat(neighbors, dim=-1).flatten(0, 1), hidden)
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

    def _read(self, log: Edges, learned: int, asked: Array, seen: Array) -> None:
        super()._read(log, learned, asked, seen)
        self._memory.replay(log, learned, seen, self._blocks.neighborhoods, self._blocks.memories)
