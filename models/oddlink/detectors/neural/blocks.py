"""A network run on blocks of fixed shape, so that an edge's logit does not depend on the size of its request."""

import warnings
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from oddlink.compiled import Array
from oddlink.detectors.neural.network import Inputs, Network
from oddlink.detectors.neural.rings import Neighborhoods

_CHECKED_EDGES = 8
"""A shape that rounds differently shows it in the last bits of nearly every edge."""

_Forward = Callable[..., Tensor]


class Blocks:
    """Buffers for one block of edges, which the caller fills from the top, and the network that reads them.

    Matrix libraries choose their routine, and with it their rounding, by shape. A block that is not full is padded to
    the smallest shape that gives, on this machine, the same bits as the full one.
    """

    def __init__(self, network: Network, message_width: int) -> None:
        self._network = _TakingTensors(network).eval().requires_grad_(False)
        self.size = network.BLOCK
        self.neighborhoods = Neighborhoods.empty(self.size, network.reach, np.float32, message_width)
        self.message = np.zeros((self.size, message_width), np.float32)
        self.memories = np.zeros((*self.neighborhoods.ids.shape, network.memory_width), np.float32)
        ids, _, ages, messages = self.neighborhoods
        buffers = ids.view(np.int64), ages, messages, self.message, self.memories[:, :, 0], self.memories[:, :, 1:]
        self._inputs = [torch.from_numpy(buffer) for buffer in buffers]
        with torch.no_grad():
            self._shapes = self._agreeing_shapes()

    def run(self, edges: int) -> Array:
        """The network's output for the first rows of the buffers."""
        forward, inputs = next(shape for size, shape in self._shapes.items() if size >= edges)
        with torch.inference_mode():
            return forward(*inputs).numpy()[:edges]

    def _agreeing_shapes(self) -> dict[int, tuple[_Forward, list[Tensor]]]:
        random = np.random.default_rng(0)
        self.neighborhoods.ids[:] = random.integers(1, 50, self.neighborhoods.ids.shape)
        self.neighborhoods.ages[:] = random.lognormal(8, 3, self.neighborhoods.ages.shape)
        for buffer in (self.neighborhoods.payloads, self.message, self.memories):
            buffer[:] = random.standard_normal(buffer.shape, np.float32)
        full = self._network(*self._inputs)
        shapes: dict[int, tuple[_Forward, list[Tensor]]] = {}
        for size in (1 << power for power in range(self.size.bit_length() - 1)):
            if self._agrees(self._network, size, full):
                shapes[size] = self._network, self._rows(0, size)
        if shapes and self._agrees(traced := self._traced(min(shapes)), min(shapes), full):
            shapes[min(shapes)] = traced, self._rows(0, min(shapes))
        return shapes | {self.size: (self._network, self._inputs)}

    def _agrees(self, forward: _Forward, size: int, full: Tensor) -> bool:
        return all(
            torch.equal(forward(*self._rows(start, start + size)), full[start : start + size])
            for start in range(0, _CHECKED_EDGES, size)
        )

    def _traced(self, size: int) -> _Forward:
        """The network for one shape, without Python between its steps: that is half the time of a single edge."""
        with warnings.catch_warnings():
            # Tracing is deprecated in favor of torch.compile, which needs a C++ compiler where the service runs.
            warnings.simplefilter("ignore")
            traced = torch.jit.trace(self._network, self._rows(0, size), check_trace=False)  # type: ignore[no-untyped-call]
            frozen: _Forward = torch.jit.freeze(traced)
        return frozen

    def _rows(self, start: int, stop: int) -> list[Tensor]:
        return [tensor[start:stop] for tensor in self._inputs]


class _TakingTensors(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, *tensors: Tensor) -> Tensor:
        logits: Tensor = self.network(Inputs(*tensors))
        return logits
