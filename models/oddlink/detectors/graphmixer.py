"""GraphMixer: an MLP-Mixer over each end's recent edges, with a fixed time encoding.

Cong et al., *Do We Really Need Complicated Model Architectures for Temporal Networks?*, ICLR 2023. Its node encoder
averages node features. Nodes have none here, so it is a constant, which the output layer's bias holds.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from oddlink.detectors.neural.detector import NeuralDetector
from oddlink.detectors.neural.layers import FeedForward, TimeEncoding
from oddlink.detectors.neural.network import Count, Inputs, Network, Rate, Sizes
from oddlink.detectors.neural.rings import Reach


class GraphMixerSizes(Sizes, frozen=True):
    time: Count = 60
    output: Count = 60
    neighbors: Count = 20
    layers: Count = 2
    dropout: Rate = 0.4


class _MixerLayer(nn.Module):
    def __init__(self, tokens: int, channels: int, rate: float) -> None:
        super().__init__()
        self.token_norm = nn.LayerNorm(tokens)
        self.token_mixing = FeedForward(tokens, max(tokens // 2, 1), functional.gelu, rate)
        self.channel_norm = nn.LayerNorm(channels)
        self.channel_mixing = FeedForward(channels, 4 * channels, functional.gelu, rate)

    def forward(self, tokens: Tensor, last: bool) -> Tensor:
        """(edges, 2, tokens, channels); the last layer gives the mean over tokens."""
        tokens = tokens + self.token_mixing(self.token_norm(tokens.mT)).mT
        change: Tensor = self.channel_mixing(self.channel_norm(tokens), _mean if last else None)
        return change + (_mean(tokens) if last else tokens)


def _mean(tokens: Tensor) -> Tensor:
    return tokens.mean(dim=2)


class GraphMixerNetwork(Network):
    SIZES = GraphMixerSizes

    def __init__(self, sizes: GraphMixerSizes, message_width: int, context: bool) -> None:
        super().__init__(sizes, message_width, context)
        self.time = TimeEncoding(sizes.time, learned=False)
        self.token = nn.Linear(sizes.time + message_width, sizes.output)
        self.layers = nn.ModuleList(
            _MixerLayer(sizes.neighbors, sizes.output, sizes.dropout) for _ in range(sizes.layers)
        )
        self.output = nn.Linear(sizes.output, sizes.output)
        self.finish(Reach(sizes.neighbors, sizes.neighbors), sizes.output)

    def embed(self, inputs: Inputs) -> Tensor:
        times = self.time(inputs.ages[:, :, 1:]) * inputs.present[:, :, 1:, None]
        tokens = self.token(torch.cat([times, inputs.messages[:, :, 1:]], dim=-1))
        for number, layer in enumerate(self.layers, 1):
            tokens = layer(tokens, last=number == len(self.layers))
        embeddings: Tensor = self.output(tokens)
        return embeddings


class GraphMixer(NeuralDetector):
    NETWORK = GraphMixerNetwork
