"""TCL: a transformer over each end's recent edges, and attention from each end to the other's.

Wang et al., *TCL: Transformer-based Dynamic Graph Modelling via Contrastive Learning*, 2021.
"""

import torch
from torch import Tensor, nn

from oddlink.detectors.neural.attention import hiding
from oddlink.detectors.neural.detector import NeuralDetector
from oddlink.detectors.neural.layers import TimeEncoding, TransformerLayer
from oddlink.detectors.neural.network import Count, Inputs, Network, Rate, Sizes
from oddlink.detectors.neural.rings import Reach


class TclSizes(Sizes, frozen=True):
    time: Count = 50
    output: Count = 50
    neighbors: Count = 20
    heads: Count = 2
    layers: Count = 2
    dropout: Rate = 0.1

    def __post_init__(self) -> None:
        if self.output % self.heads:
            raise ValueError("output must be a multiple of heads")


class TclNetwork(Network):
    SIZES = TclSizes
    BLOCK = 32
    BATCH = 128  # so that each of two threads has enough to outweigh its Python
    LEARNING_RATE = 2e-3  # its batches are twice as large

    def __init__(self, sizes: TclSizes, message_width: int, context: bool) -> None:
        super().__init__(sizes, message_width, context)
        self.time = TimeEncoding(sizes.time)
        self.token = nn.Linear(sizes.time + message_width, sizes.output)
        # Small at first, or it drowns the times, by which attention finds the edges that the two ends share.
        self.depth = nn.Parameter(0.1 * torch.randn(1 + sizes.neighbors, sizes.output))
        self.layers = nn.ModuleList(
            TransformerLayer(sizes.output, sizes.heads, sizes.dropout) for _ in range(sizes.layers)
        )
        self.output = nn.Linear(sizes.output, sizes.output)
        self.finish(Reach(sizes.neighbors, sizes.neighbors), sizes.output)

    def embed(self, inputs: Inputs) -> Tensor:
        tokens = self.token(torch.cat([self.time(inputs.ages), inputs.messages], dim=-1)) + self.depth
        tokens = tokens.flatten(0, 1)  # (2 * edges, tokens, width)
        hidden = hiding(inputs.present).flatten(0, 1)
        hidden_of_other = _other_end(hidden)
        for layer in self.layers:
            tokens = layer(tokens, tokens, hidden)
            # Only the end's own token is read after the last layer.
            queries = tokens[:, :1].contiguous() if layer is self.layers[-1] else tokens
            tokens = layer(queries, _other_end(tokens), hidden_of_other)
        embeddings: Tensor = self.output(tokens.view(len(inputs.ids), 2, -1))
        return embeddings


def _other_end(values: Tensor) -> Tensor:
    """Swap the two ends of each edge, which are adjacent rows."""
    return torch.unflatten(values, 0, (-1, 2)).flip(1).flatten(0, 1)


class Tcl(NeuralDetector):
    NETWORK = TclNetwork
