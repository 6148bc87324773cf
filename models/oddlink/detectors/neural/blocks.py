"""A network run on blocks of fixed shape, so that an edge's logit does not depend on the size of its request."""

import numpy as np
import torch

from oddlink.compiled import Array
from oddlink.detectors.neural.network import Inputs, Network
from oddlink.detectors.neural.plan import Plan
from oddlink.detectors.neural.rings import Neighborhoods

_CHECKED_EDGES = 8
"""A shape that rounds differently shows it in the last bits of nearly every edge."""


class Blocks:
    """Buffers for one block of edges, which the caller fills from the top, and the network that reads them.

    Torch chooses some routines, and with them their rounding, by shape. A block that is not full is padded to the
    smallest shape that gives, on this machine, the same bits as the full one.
    """

    def __init__(self, network: Network, message_width: int) -> None:
        self._network = network.eval().requires_grad_(False)
        self.size = network.BLOCK
        self.neighborhoods = Neighborhoods.empty(self.size, network.reach, np.float32, message_width)
        self.message = np.zeros((self.size, message_width), np.float32)
        self.memories = np.zeros((*self.neighborhoods.ids.shape, network.memory_width), np.float32)
        ids, _, ages, messages = self.neighborhoods
        self._buffers = (
            ids.view(np.int64),
            ages,
            messages,
            self.message,
            self.memories[:, :, 0],
            self.memories[:, :, 1:],
        )
        self._plans = self._agreeing_plans()

    def run(self, edges: int) -> Array:
        """The network's output for the first rows of the buffers. The next call overwrites it."""
        plan = next(plan for size, plan in self._plans.items() if size >= edges)
        return plan().numpy()[:edges]

    def _agreeing_plans(self) -> dict[int, Plan]:
        """By size, from the smallest."""
        memory: list[torch.UntypedStorage] = []
        full, random = self._plan(self.size, memory), np.random.default_rng(0)
        smaller = {1 << power: self._plan(1 << power, memory) for power in range(self.size.bit_length() - 1)}
        self.neighborhoods.ids[:] = random.integers(1, 50, self.neighborhoods.ids.shape)
        self.neighborhoods.ages[:] = random.lognormal(8, 3, self.neighborhoods.ages.shape)
        for buffer in (self.neighborhoods.payloads, self.message, self.memories):
            buffer[:] = random.standard_normal(buffer.shape, np.float32)
        expected = full().clone()
        for row in range(min(_CHECKED_EDGES, self.size)):  # a small shape is tried with each of these in its first row
            for buffer in (*self._buffers, expected.numpy()):
                buffer[0] = buffer[row]
            for size, plan in list(smaller.items()):
                if (row == 0 or size < _CHECKED_EDGES) and not torch.equal(plan(), expected[:size]):
                    del smaller[size]
        return smaller | {self.size: full}

    def _plan(self, size: int, memory: list[torch.UntypedStorage]) -> Plan:
        inputs = [torch.from_numpy(buffer[:size]) for buffer in self._buffers]
        return Plan(lambda: self._network(Inputs(*inputs)), inputs, memory)
