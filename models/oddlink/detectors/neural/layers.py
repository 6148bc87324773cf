"""Layers that more than one network uses."""

import functools
import math
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

_SLOWEST_FREQUENCY = -9
"""As a power of ten, in radians a second: one turn in two centuries. The fastest is 1 (Cong et al. 2023)."""
_FEWEST_ROWS = 4
"""For fewer, MKL multiplies matrices by another routine, which rounds differently."""
_HIDDEN = -1e9
"""Added to the attention logit of padding. It is finite, so that a row of nothing but padding gives no NaN."""


class Linear(nn.Linear):
    """A linear layer that gives a row the same bits in the smallest blocks as in large ones."""

    def forward(self, values: Tensor) -> Tensor:
        rows = values.numel() // self.in_features
        if rows >= _FEWEST_ROWS:
            return functional.linear(values, self.weight, self.bias)
        repeated = torch.cat([values] * (_FEWEST_ROWS // int(rows)))
        return functional.linear(repeated, self.weight, self.bias)[: len(values)]


class TimeEncoding(nn.Module):
    """cos(frequency * age + phase), for frequencies spread evenly over nine powers of ten."""

    turns: Tensor
    oldest: Tensor

    def __init__(self, width: int, learned: bool = True) -> None:
        super().__init__()
        self.register_buffer("turns", torch.logspace(0, _SLOWEST_FREQUENCY, width) / math.tau)
        # Training sets this. Past the ages that it saw, the slow cosines turn back, and the long silent look recent.
        self.register_buffer("oldest", torch.tensor(math.inf))
        # A frequency is learned as a factor. Learned directly, one step of Adam would turn 1e-9 into 1e-3.
        self.log_factor = nn.Parameter(torch.zeros(width), requires_grad=learned)
        self.phase = nn.Parameter(torch.zeros(width), requires_grad=learned)

    def forward(self, ages: Tensor) -> Tensor:
        turns = ages.clamp(max=self.oldest).unsqueeze(-1) * (self.turns * self.log_factor.exp())
        # Whole turns are dropped first: the cosine of a large angle takes five times as long.
        return torch.add(self.phase, turns.frac_(), alpha=math.tau).cos()


def dropout(values: Tensor, rate: float, training: bool) -> Tensor:
    """Dropout by a random stretch of one long mask. Drawing each mask afresh would double the time of a step."""
    if not training or not rate:
        return values
    count = values.numel()
    mask = _long_mask(rate, 1 << (count.bit_length() + 1), values.device)
    start = int(torch.randint(len(mask) - count, ()))
    return values * mask[start : start + count].view(values.shape)


@functools.lru_cache(maxsize=8)
def _long_mask(rate: float, length: int, device: torch.device) -> Tensor:
    kept = torch.rand(length, generator=torch.Generator().manual_seed(length)) >= rate
    return (kept / (1 - rate)).to(device)


def hiding(present: Tensor) -> Tensor:
    """What to add to attention logits so that only the tokens that are present count."""
    return torch.where(present, 0.0, _HIDDEN)


class FeedForward(nn.Module):
    """Two linear layers, from a width and back to it."""

    def __init__(self, width: int, hidden: int, activation: Callable[[Tensor], Tensor], rate: float) -> None:
        super().__init__()
        self.up = Linear(width, hidden)
        self.down = Linear(hidden, width)
        self._activation = activation
        self._rate = rate

    def forward(self, values: Tensor, mean: Callable[[Tensor], Tensor] | None = None) -> Tensor:
        """With `mean`, gives the mean of the outputs: it commutes with the second layer, which then has few rows."""
        hidden = dropout(self._activation(self.up(values)), self._rate, self.training)
        return dropout(self.down(mean(hidden) if mean else hidden), self._rate, self.training)


class Attention(nn.Module):
    """Multi-head attention of (sequences, queries, width) over (sequences, keys, width)."""

    def __init__(self, width: int, heads: int, rate: float) -> None:
        super().__init__()
        self.query = Linear(width, width)
        self.key_value = Linear(width, 2 * width)
        self.output = Linear(width, width)
        self._heads = heads
        self._rate = rate

    def forward(self, queries: Tensor, keys: Tensor, hidden: Tensor | None) -> Tensor:
        """`hidden` is (sequences, 1, 1, keys), from `hiding`."""
        sequences, count, width = queries.shape
        query = self.query(queries).view(sequences, count, self._heads, -1).transpose(1, 2)
        key, value = self.key_value(keys).view(sequences, keys.shape[1], 2, self._heads, -1).permute(2, 0, 3, 1, 4)
        mixed = functional.scaled_dot_product_attention(query, key, value, hidden)
        return dropout(self.output(mixed.transpose(1, 2).reshape(sequences, count, width)), self._rate, self.training)


class TransformerLayer(nn.Module):
    """The layer of Vaswani et al. 2017, which normalises after each residual sum."""

    def __init__(self, width: int, heads: int, rate: float) -> None:
        super().__init__()
        self.attention = Attention(width, heads, rate)
        self.attention_norm = nn.LayerNorm(width)
        self.feed_forward = FeedForward(width, 4 * width, torch.relu_, rate)
        self.feed_forward_norm = nn.LayerNorm(width)

    def forward(self, queries: Tensor, keys: Tensor, hidden: Tensor | None = None) -> Tensor:
        attended = self.attention_norm(queries + self.attention(queries, keys, hidden))
        output: Tensor = self.feed_forward_norm(attended + self.feed_forward(attended))
        return output
