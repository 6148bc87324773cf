"""For each torch function, the fastest way to repeat a call of it into the same result."""

import functools
import hashlib
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from oddlink.compiled import Array
from oddlink.detectors.neural.attention import attend, kernel_arguments
from oddlink.detectors.neural.kernels import attention, rows
from oddlink.detectors.neural.kernels.product import product
from oddlink.detectors.neural.kernels.vectors import padded

Step = Callable[[], object]

_PACKED: weakref.WeakValueDictionary[object, Array] = weakref.WeakValueDictionary()
"""By content, so that the plans of all shapes, threads and graphs share one copy of a model's weights."""
_NORMALISED_ROWS = 32
"""At a time, so that they stay in the first cache."""
_COPIES = {"contiguous", "reshape", "flatten", "float"}
_TAKING_OUT = {"add", "sub", "mul", "div", "addcmul", "clamp", "eq", "ne", "cat", "mean", "sum", "index_select"}
"""Methods for which torch has a function of the same name and arguments, and with `out`."""


def step_for(function: Callable[..., Any], arguments: tuple[Any, ...], options: dict[str, Any], out: Tensor) -> Step:
    name = function.__name__.strip("_")
    if function in KERNELS and out.is_contiguous():
        return KERNELS[function](out, *arguments, **options)
    if name in _COPIES and out.is_contiguous():
        return functools.partial(out.view(arguments[0].shape).copy_, arguments[0])
    if name in _TAKING_OUT:
        return functools.partial(getattr(torch, name), *arguments, **options, out=out)
    return lambda: out.copy_(function(*arguments, **options))


def _linear(out: Tensor, values: Tensor, weight: Tensor, bias: Tensor | None = None) -> Step:
    bias = torch.zeros(len(weight)) if bias is None else bias
    return functools.partial(product, _rows(values), _packed(weight.T), _packed(bias), _rows(out))


def _layer_norm(out: Tensor, values: Tensor, shape: tuple[int], weight: Tensor, bias: Tensor, eps: float) -> Step:
    moments = np.empty((2, _NORMALISED_ROWS), np.float32)
    return functools.partial(rows.layer_norm, _rows(values), _packed(weight), _packed(bias), eps, moments, _rows(out))


def _attend(out: Tensor, queries: Tensor, pairs: Tensor, hidden: Tensor, heads: int) -> Step:
    return functools.partial(attention.attend, *kernel_arguments(queries, pairs, hidden, heads), out.numpy())


def _activation(activation: Callable[[Array, Array], None], out: Tensor, values: Tensor) -> Step:
    return functools.partial(activation, values.view(1, -1).numpy(), out.view(1, -1).numpy())


KERNELS: dict[Callable[..., Any], Callable[..., Step]] = {
    functional.linear: _linear,
    functional.layer_norm: _layer_norm,
    functional.gelu: functools.partial(_activation, rows.gelu),
    torch.cos: functools.partial(_activation, rows.cos),
    torch.sigmoid: functools.partial(_activation, rows.sigmoid),
    attend: _attend,
}
"""They take contiguous tensors, and weights that do not depend on the inputs."""


def _rows(values: Tensor) -> Array:
    return values.view(-1, values.shape[-1]).numpy()


def _packed(weights: Tensor) -> Array:
    """A matrix with `padded` rows. Torch's memory starts on a cache line, and NumPy's may not."""
    weights = torch.atleast_2d(weights.detach())  # type: ignore[no-untyped-call]
    packed: Array = functional.pad(weights, (0, padded(weights.shape[1]) - weights.shape[1])).contiguous().numpy()
    return _PACKED.setdefault((packed.shape, hashlib.sha256(packed.data).digest()), packed)
