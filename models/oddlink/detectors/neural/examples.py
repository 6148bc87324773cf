"""A history as a network's inputs, read through the same rings as in serving."""

from typing import NamedTuple

import numpy as np
import torch

from oddlink.compiled import Array
from oddlink.detectors.contract import History
from oddlink.detectors.neural.network import Inputs, Network
from oddlink.detectors.neural.rings import Neighborhoods, Rings


class Reading(NamedTuple):
    """The neighborhoods of some edges. It holds rows of the history's messages, which would be 32 times as large."""

    neighborhoods: Neighborhoods
    rows: Array  # of each edge's own message


class Examples:
    """Reads real and made-up edges at their place in one history."""

    def __init__(self, history: History, network: Network, device: torch.device) -> None:
        self._history = history
        self._network = network
        self._device = device
        messages = history.edges.messages
        self._messages = torch.from_numpy(np.concatenate([np.zeros_like(messages[:1]), messages])).to(device)
        self._rows = np.arange(1, len(messages) + 1, dtype=np.int32)[:, None]  # 0 is padding's

    def read(self, asked: Array, seen: Array) -> Reading:
        """Replay the history, and read each edge once `seen` of its edges are learned. `seen` is in order."""
        reach = self._network.reach
        found = Neighborhoods.empty(len(asked), reach, np.int32, 1)
        rings = Rings(self._history.blank_state(), reach, np.int32, 1)
        rings.replay(self._history.edges.records, self._rows, 0, asked, seen, found)
        return Reading(found, asked["row"] + 1)

    def inputs(self, reading: Reading, chosen: Array) -> Inputs:
        ids, _, ages, rows = reading.neighborhoods
        return Inputs(
            self._tensor(ids[chosen].view(np.int64)),
            self._tensor(ages[chosen]),
            self._take(self._messages, rows[chosen, :, :, 0]),
            self._take(self._messages, reading.rows[chosen]),
            *self._memories(reading, chosen),
        )

    def refresh(self) -> None:
        """Work out again whatever was derived from the network's weights."""

    def _memories(self, reading: Reading, chosen: Array) -> tuple[torch.Tensor, torch.Tensor]:
        return torch.empty(0), torch.empty(0)

    def _tensor(self, values: Array) -> torch.Tensor:
        return torch.from_numpy(values).to(self._device)

    def _take(self, table: torch.Tensor, rows: Array) -> torch.Tensor:
        return torch.embedding(table, self._tensor(rows))
