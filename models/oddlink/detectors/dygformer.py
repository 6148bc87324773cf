"""DyGFormer: one transformer over both ends' recent edges, in patches, told how often each neighbor occurs in each.

Yu et al., *Towards Better Dynamic Graph Learning: New Architecture and Unified Library*, NeurIPS 2023. Padding is
masked here. Nodes have no features, so their channel is a learned constant.
"""

import functools
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from oddlink.detectors.neural.attention import hiding
from oddlink.detectors.neural.detector import NeuralDetector
from oddlink.detectors.neural.layers import Attention, FeedForward, TimeEncoding
from oddlink.detectors.neural.network import Count, Inputs, Network, Rate, Sizes
from oddlink.detectors.neural.rings import Reach

_CHANNELS = 4
"""Node, message, time and co-occurrence."""


class DyGFormerSizes(Sizes, frozen=True):
    time: Count = 50
    cooccurrence: Count = 20
    channel: Count = 20
    output: Count = 50
    sequence: Count = 32
    """Of each end, the end itself included."""
    patch: Count = 1
    heads: Count = 2
    layers: Count = 1
    dropout: Rate = 0.1

    def __post_init__(self) -> None:
        if self.sequence < 2 or self.sequence % self.patch:
            raise ValueError("sequence must be at least 2, and a multiple of patch")
        if _CHANNELS * self.channel % self.heads:
            raise ValueError(f"{_CHANNELS} times channel must be a multiple of heads")


class _Layer(nn.Module):
    """A transformer layer that normalises before each part."""

    def __init__(self, width: int, heads: int, rate: float) -> None:
        super().__init__()
        self.attention_norm = nn.LayerNorm(width)
        self.attention = Attention(width, heads, rate)
        self.feed_forward_norm = nn.LayerNorm(width)
        self.feed_forward = FeedForward(width, 4 * width, functional.gelu, rate)

    def forward(self, patches: Tensor, hidden: Tensor, mean: Callable[[Tensor], Tensor] | None) -> Tensor:
        normal = self.attention_norm(patches)
        patches = patches + self.attention(normal, normal, hidden)
        change: Tensor = self.feed_forward(self.feed_forward_norm(patches), mean)
        return change + (mean(patches) if mean else patches)


def cooccurrences(ids: Tensor) -> Tensor:
    """(edges, 2, tokens, 2): how often each token's node is in the sequence of `u`, and in that of `v`."""
    return (ids[:, :, :, None, None] == ids[:, None, None]).sum(dim=-1, dtype=torch.int32)


class DyGFormerNetwork(Network):
    SIZES = DyGFormerSizes

    counts: Tensor

    def __init__(self, sizes: DyGFormerSizes, message_width: int, context: bool) -> None:
        super().__init__(sizes, message_width, context)
        self._patch = sizes.patch
        self.time = TimeEncoding(sizes.time)
        self.register_buffer("counts", torch.arange(sizes.sequence + 1.0)[:, None], persistent=False)
        self.count_encoding = nn.Sequential(
            nn.Linear(1, sizes.cooccurrence), nn.ReLU(), nn.Linear(sizes.cooccurrence, sizes.cooccurrence)
        )
        self.node_channel = nn.Parameter(torch.zeros(sizes.channel))
        self.channels = nn.ModuleList(
            nn.Linear(sizes.patch * width, sizes.channel) for width in (message_width, sizes.time, sizes.cooccurrence)
        )
        self.layers = nn.ModuleList(
            _Layer(_CHANNELS * sizes.channel, sizes.heads, sizes.dropout) for _ in range(sizes.layers)
        )
        self.output = nn.Linear(_CHANNELS * sizes.channel, sizes.output)
        self.finish(Reach(sizes.sequence - 1, sizes.sequence - 1), sizes.output)

    def embed(self, inputs: Inputs) -> Tensor:
        edges, present = len(inputs.ids), inputs.present
        counts = cooccurrences(inputs.ids).view(-1, 2)
        shared = functional.embedding_bag(counts, self.count_encoding(self.counts), mode="sum").view(*present.shape, -1)
        parts = [inputs.messages, self.time(inputs.ages), shared]
        if self._patch > 1:  # a patch that is part padding is not hidden
            parts = [part * present[..., None] for part in parts]
        present = present[:, :, :: self._patch]
        aligned = [
            channel(part.view(edges, 2 * present.shape[2], -1))
            for channel, part in zip(self.channels, parts, strict=True)
        ]
        patches = torch.cat([self.node_channel.expand_as(aligned[0]), *aligned], dim=-1)  # (edges, patches, width)
        hidden = hiding(present).view(edges, -1)
        mean = functools.partial(_mean_of_each_end, present / present.sum(dim=2, keepdim=True))
        for number, layer in enumerate(self.layers, 1):
            patches = layer(patches, hidden, mean if number == len(self.layers) else None)
        embeddings: Tensor = self.output(patches)
        return embeddings


def _mean_of_each_end(shares: Tensor, patches: Tensor) -> Tensor:
    return (shares[:, :, None] @ patches.view(*shares.shape, -1)).squeeze(2)


class DyGFormer(NeuralDetector):
    NETWORK = DyGFormerNetwork
