"""Multi-head attention, by a kernel on the CPU and by torch on any other device."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import wrap_torch_function

from oddlink.compiled import Array
from oddlink.detectors.neural.kernels import attention as kernels

_HIDDEN = -1e9
"""Added to the attention logit of padding. It is finite, so that a row of nothing but padding gives no NaN."""


def hiding(present: Tensor) -> Tensor:
    """What to add to attention logits so that only the tokens that are present count."""
    return torch.where(present, 0.0, _HIDDEN)


@wrap_torch_function(lambda queries, pairs, hidden, heads: (queries, pairs, hidden))
def attend(queries: Tensor, pairs: Tensor, hidden: Tensor, heads: int) -> Tensor:
    """(sequences, queries, width) over (sequences, keys, 2 * width), which holds each key and then its value.

    `hidden` is (sequences, keys), from `hiding`. A `Plan` sees this function as one step.
    """
    if not queries.is_cpu:
        return attend_by_torch(queries, pairs, hidden, heads)
    mixed: Tensor = _Attend.apply(queries.contiguous(), pairs.contiguous(), hidden.contiguous(), heads)  # type: ignore[no-untyped-call]
    return mixed


def attend_by_torch(queries: Tensor, pairs: Tensor, hidden: Tensor, heads: int) -> Tensor:
    query = torch.unflatten(queries, 2, (heads, -1)).transpose(1, 2)
    key, value = torch.unflatten(pairs, 2, (2, heads, -1)).permute(2, 0, 3, 1, 4)
    return functional.scaled_dot_product_attention(query, key, value, hidden[:, None, None]).transpose(1, 2).flatten(2)


def kernel_arguments(
    queries: Tensor, pairs: Tensor, hidden: Tensor, heads: int
) -> tuple[Array, Array, Array, int, Array]:
    """Those that both kernels begin with."""
    query, pair, hide = (tensor.detach().numpy() for tensor in (queries, pairs, hidden))
    return query, pair, hide, heads, kernels.scratch_for(query, pair, heads)


class _Attend(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, queries: Tensor, pairs: Tensor, hidden: Tensor, heads: int) -> Tensor:
        context.save_for_backward(queries, pairs, hidden)
        context.heads = heads
        mixed = torch.empty_like(queries)
        kernels.attend(*kernel_arguments(queries, pairs, hidden, heads), mixed.numpy())
        return mixed

    @staticmethod
    def backward(context: Any, of_mixed: Tensor) -> tuple[Tensor | None, ...]:
        queries, pairs, hidden = context.saved_tensors
        of_queries, of_pairs = torch.empty_like(queries), torch.empty_like(pairs)
        gradients = of_mixed.contiguous().numpy(), of_queries.numpy(), of_pairs.numpy()
        kernels.attend_backward(*kernel_arguments(queries, pairs, hidden, context.heads), *gradients)
        return of_queries, of_pairs, None, None
