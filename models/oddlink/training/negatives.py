"""The paper's negative samplers: made-up edges that a network learns to tell from real ones."""

from typing import NamedTuple

import numpy as np

from oddlink.compiled import Array
from oddlink.detectors.contract import KINDS, History
from oddlink.detectors.neural.rings import group_starts

BENIGN = len(KINDS)
"""The label of a real edge. A negative's label is its place in KINDS."""


class Sample(NamedTuple):
    """Real edges and a negative for each, in the order in which a replay meets them."""

    records: Array  # of EDGE; `row` is a row of the history's messages
    seen: Array  # how many edges of the history come before each
    labels: Array


class Sampler:
    """Changes one thing in each edge: its destination, its time or its message (Eq. 5), or always the first (Eq. 1)."""

    def __init__(self, history: History, name: str, start: int, stop: int) -> None:
        """Times and messages are drawn from the history's edges between `start` and `stop`."""
        self._log = log = history.edges.records
        self._start, self._stop = start, stop
        self._seen = group_starts(log)
        self._clock = np.maximum.accumulate(log["t"])
        self._whole_times = bool((log["t"] == np.floor(log["t"])).all())
        self._destinations = {}
        for relation in np.unique(log["relation"]):
            edges = np.flatnonzero(log["relation"] == relation)
            self._destinations[relation] = edges[np.unique(log["v"][edges], return_index=True)[1]]
        messages = history.edges.messages
        # Where all messages are equal, an edge with another's message would be the real edge under the other label.
        varied = bool((messages != messages[0]).any())
        self.kinds = ["s-c"] if name == "destination" else ["t", "c", "s-c"] if varied else ["t", "s-c"]

    def draw(self, positions: Array, random: np.random.Generator) -> Sample:
        """The edges at these positions of the history, with their negatives."""
        real = self._log[positions]
        made, seen = real.copy(), self._seen[positions]
        labels = random.choice([KINDS.index(kind) for kind in self.kinds], len(made))
        self._rewire(made, np.flatnonzero(labels == KINDS.index("s-c")), random)
        moved = np.flatnonzero(labels == KINDS.index("t"))
        made["t"][moved], seen[moved] = self._times(len(moved), random)
        swapped = np.flatnonzero(labels == KINDS.index("c"))
        made["row"][swapped] = self._log["row"][random.integers(self._start, self._stop, len(swapped))]
        seen = np.concatenate([self._seen[positions], seen])
        order = np.argsort(seen, kind="stable")
        labels = np.concatenate([np.full(len(real), BENIGN), labels])
        return Sample(np.concatenate([real, made]).take(order), seen[order], labels[order])

    def _rewire(self, made: Array, chosen: Array, random: np.random.Generator) -> None:
        for relation, destinations in self._destinations.items():
            rows = chosen[made["relation"][chosen] == relation]
            others = random.choice(destinations, len(rows))
            for field in ("v", "v_id"):
                made[field][rows] = self._log[field][others]

    def _times(self, count: int, random: np.random.Generator) -> tuple[Array, Array]:
        times = random.uniform(self._clock[self._start], self._clock[self._stop - 1], count)
        if self._whole_times:
            times = np.floor(times)
        return times, self._seen[np.searchsorted(self._clock, times)]
