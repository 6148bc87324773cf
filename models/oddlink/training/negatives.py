"""The paper's negative samplers: made-up edges that a network learns to tell from real ones."""

from typing import NamedTuple

import numpy as np

from oddlink.compiled import Array
from oddlink.detectors.contract import KINDS, History
from oddlink.detectors.neural.rings import group_starts
from oddlink.graph.edges import BLANK
from oddlink.training.probes import Probes, typed_probes

BENIGN = len(KINDS)
"""The label of a real edge. A negative's label is its place in KINDS."""
_KINDS = {"destination": ("s-c",), "paper": ("t", "c", "s-c"), "typed": KINDS}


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
        self.kinds = [kind for kind in _KINDS[name] if varied or kind not in ("c", "t-c")]

    def draw(self, positions: Array, random: np.random.Generator) -> Sample:
        """The edges at these positions of the history, with their negatives."""
        made = self._negatives(positions, random)
        seen = np.concatenate([self._seen[positions], made.seen])
        order = np.argsort(seen, kind="stable")
        labels = np.concatenate([np.full(len(positions), BENIGN), made.labels])
        return Sample(np.concatenate([self._log.take(positions), made.records]).take(order), seen[order], labels[order])

    def _negatives(self, positions: Array, random: np.random.Generator) -> Probes:
        made, seen = self._log.take(positions), self._seen[positions]
        labels = random.choice([KINDS.index(kind) for kind in self.kinds], len(made))
        self._rewire(made, np.flatnonzero(labels == KINDS.index("s-c")), random)
        moved = np.flatnonzero(labels == KINDS.index("t"))
        made["t"][moved], seen[moved] = self._times(len(moved), random)
        swapped = np.flatnonzero(labels == KINDS.index("c"))
        made["row"][swapped] = self._log["row"][random.integers(self._start, self._stop, len(swapped))]
        return Probes(made, seen, labels)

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


class TypedSampler(Sampler):
    """Negatives shaped like the five anomaly types, as the default detector is trained on."""

    def __init__(self, history: History, name: str, start: int, stop: int) -> None:
        super().__init__(history, name, start, stop)
        last_pair = self._log["pair"][:stop].max()

        def place(records: Array) -> None:
            """Pairs are numbered as they appear, and those that appear after `stop` are not known."""
            history.place(records)
            records["pair"][records["pair"] > last_pair] = BLANK

        self._history = History(history.edges._replace(records=self._log[:stop]), history.blank_state, place)

    def _negatives(self, positions: Array, random: np.random.Generator) -> Probes:
        made = typed_probes(self._history, self._start, len(positions), random)
        # A network sees no pair's count, so a wrong destination that the source has had would look like a real edge.
        rewired = np.isin(made.labels, [KINDS.index("s-c"), KINDS.index("t-s-c")])
        made = Probes(*(column[~rewired | (made.records["pair"] == BLANK)] for column in made))
        # A probe sees what a real edge of its time could: never all of its ties, and never part of a group.
        last_tie = np.searchsorted(self._clock, made.records["t"], "right") - 1
        seen = np.where(self._clock[last_tie] == made.records["t"], np.minimum(made.seen, last_tie), made.seen)
        return made._replace(seen=self._seen[seen])


def sampler(history: History, name: str, start: int, stop: int) -> Sampler:
    return (TypedSampler if name == "typed" else Sampler)(history, name, start, stop)
