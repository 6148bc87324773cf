"""Layers that more than one network uses."""

import functools
import math
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from oddlink.detectors.neural.attention import attend

_SLOWEST_FREQUENCY = -9
"""As a power of ten, in radians a second: one turn in two centuries. The fastest is 1 (Cong et al. 2023)."""

DROPOUT_RANDOM = ContextVar("DROPOUT_RANDOM", default=np.random.default_rng(0))  # noqa: B039
"""Each thread of training sets its own, so that the weights do not depend on which thread draws first."""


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
        return torch.cos(torch.add(self.phase, turns.frac_(), alpha=math.tau))


def dropout(values: Tensor, rate: float, training: bool) -> Tensor:
    """Dropout by a random stretch of one long mask. Drawing each mask afresh would double the time of a step."""
    return values * _mask_for(values, rate) if training and rate else values


def _mask_for(values: Tensor, rate: float) -> Tensor:
    count = values.numel()
    mask = _long_mask(rate, 1 << (count.bit_length() + 1), values.device)
    start = int(DROPOUT_RANDOM.get().integers(len(mask) - count))
    return mask[start : start + count].view(values.shape)


@functools.lru_cache(maxsize=8)
def _long_mask(rate: float, length: int, device: torch.device) -> Tensor:
    kept = torch.rand(length, generator=torch.Generator().manual_seed(length)) >= rate
    return (kept / (1 - rate)).to(device)


class _ReluWithDropout(torch.autograd.Function):
    """Both in place. Apart, they keep three copies of a network's widest values, and wait on memory for them."""

    @staticmethod
    def forward(context: Any, values: Tensor, rate: float) -> Tensor:
        context.mark_dirty(values)
        context.save_for_backward(values.mul_(_mask_for(values, rate)).relu_())
        context.rate = rate
        return values

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        (passed,) = context.saved_tensors
        torch.ops.aten.threshold_backward(gradient, passed, 0, grad_input=gradient)  # no other layer has this gradient
        return gradient.div_(1 - context.rate), None


class FeedForward(nn.Module):
    """Two linear layers, from a width and back to it."""

    def __init__(self, width: int, hidden: int, activation: Callable[[Tensor], Tensor], rate: float) -> None:
        super().__init__()
        self.up = nn.Linear(width, hidden)
        self.down = nn.Linear(hidden, width)
        self._activation = activation
        self._rate = rate

    def forward(self, values: Tensor, mean: Callable[[Tensor], Tensor] | None = None) -> Tensor:
        """With `mean`, gives the mean of the outputs: it commutes with the second layer, which then has few rows."""
        # For more than two dimensions, the result would be a view, which autograd copies when it is changed in place.
        hidden = self.up(values.flatten(0, -2))
        if self.training and self._rate and self._activation is torch.relu_:
            hidden = _ReluWithDropout.apply(hidden, self._rate)  # type: ignore[no-untyped-call]
        else:
            hidden = dropout(self._activation(hidden), self._rate, self.training)
        hidden = hidden.view(*values.shape[:-1], -1)
        return dropout(self.down(mean(hidden) if mean else hidden), self._rate, self.training)


class Attention(nn.Module):
    """Multi-head attention of (sequences, queries, width) over (sequences, keys, width)."""

    def __init__(self, width: int, heads: int, rate: float) -> None:
        super().__init__()
        self.query = nn.Linear(width, width)
        self.key_value = nn.Linear(width, 2 * width)
        self.output = nn.Linear(width, width)
        self._heads = heads
        self._rate = rate

    def forward(self, queries: Tensor, keys: Tensor, hidden: Tensor | None) -> Tensor:
        """`hidden` is (sequences, keys), from `hiding`."""
        hidden = torch.zeros(keys.shape[:2], device=keys.device) if hidden is None else hidden
        if queries.shape[1] == 1:
            output = self._of_one_query(queries, keys, hidden)
        else:
            output = self.output(attend(self.query(queries), self.key_value(keys), hidden, self._heads))
        return dropout(output, self._rate, self.training)

    def _of_one_query(self, queries: Tensor, keys: Tensor, hidden: Tensor) -> Tensor:
        """The same, with the keys' projections moved into those of the query and the output, which have fewer rows."""
        sequences, _, width = queries.shape
        by_head = self.key_value.weight.view(2, self._heads, -1, width)
        to_key, to_value = (torch.block_diag(*heads) for heads in by_head)  # type: ignore[no-untyped-call]
        to_key = math.sqrt(self._heads) * to_key.T  # `attend` will scale by the whole width
        wanted = functional.linear(queries, to_key @ self.query.weight, to_key @ self.query.bias)
        summed = attend(wanted.view(sequences, self._heads, width), torch.cat([keys, keys], dim=-1), hidden, 1)
        weight, bias = self.output.weight @ to_value, self.output(self.key_value.bias[width:])
        return functional.linear(summed.view(sequences, 1, -1), weight, bias)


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
