"""Probes: real edges, perturbed into the paper's five types of anomaly, to be scored at their own time in a replay."""

from typing import NamedTuple

import numpy as np

from oddlink.compiled import Array
from oddlink.detectors.contract import KINDS, History
from oddlink.graph.edges import PLAIN

_SPANS = 5
"""The history is cut into about this many spans. A probe takes its time, destination and message from its own."""
_WINDOW = 10
"""Edges before or after the reference from which a wrong destination comes."""
_MESSAGE_DRAWS = 10
_REDRAWS = 8
_MESSAGE_KEPT = 0.3
"""The share of wrong destinations that keep their message, as an intruder's mostly do."""


class Probes(NamedTuple):
    records: Array  # of EDGE; `row` is a row of the history's messages
    seen: Array  # how many edges of the history come before each
    labels: Array  # places in KINDS


def typed_probes(history: History, start: int, count: int, random: np.random.Generator) -> Probes:
    """About `count` probes among the history's edges from `start` on, as many of each kind as the data allows."""
    log, messages = history.edges
    kinds = KINDS if (messages != messages[0]).any() else [kind for kind in KINDS if kind not in ("c", "t-c")]
    spans = _Spans(history, random)
    cuts = (np.arange(_SPANS + 1) + random.uniform(-0.4, 0.4, _SPANS + 1)) / _SPANS
    cuts = start + (np.concatenate([[0], cuts[1:-1], [1]]) * (len(log) - start)).astype(int)
    made = []
    for before, first, last in zip([cuts[0], *cuts], cuts, cuts[1:], strict=False):
        spans.rule_out(np.concatenate([log["pair"][:before], log["pair"][first:last]]))
        for relation in np.unique(log["relation"][first:last]):
            span = first + np.flatnonzero(log["relation"][first:last] == relation)
            each = -(-count * len(span) // ((len(log) - start) * len(kinds)))
            # Each occurrence weighs count^-1.5, as in the paper, so that frequent pairs do not fill the sample.
            weights = np.bincount(log["pair"][span])[log["pair"][span]] ** -1.5
            references = random.choice(len(span), (len(kinds), each), p=weights / weights.sum())
            made += [spans.perturb(span, chosen, kind) for kind, chosen in zip(kinds, references, strict=True)]
    return Probes(*map(np.concatenate, zip(*made, strict=True)))


class _Spans:
    def __init__(self, history: History, random: np.random.Generator) -> None:
        self._history, self._random = history, random
        self._log, self._messages = history.edges
        self._clock = np.maximum.accumulate(self._log["t"])
        self._whole_times = bool((self._log["t"] == np.floor(self._log["t"])).all())
        self._taken = np.zeros(0, bool)
        self._ends: dict[int, tuple[Array, Array]] = {}
        for relation in np.unique(self._log["relation"]).tolist():
            u, v = (np.unique(self._log[end][self._log["relation"] == relation]) for end in "uv")
            self._ends[relation] = (np.union1d(u, v),) * 2 if relation == PLAIN else (u, v)

    def rule_out(self, pairs: Array) -> None:
        """Set the pairs that a rewired edge must not fall on: those of its own span, and those long known."""
        self._taken = np.zeros(self._log["pair"].max() + 1, bool)
        self._taken[pairs] = True

    def perturb(self, span: Array, references: Array, kind: str) -> Probes:
        """`span` holds positions in the history, and `references` places in `span`."""
        made, random = self._log.take(span[references]), self._random
        usable = np.ones(len(made), bool)
        if kind.startswith("t"):
            times = random.uniform(self._clock[span[0]], self._clock[span[-1]], len(made))
            made["t"] = np.floor(times) if self._whole_times else times
        if kind == "t-s-c":
            made["row"] = self._log["row"][random.choice(span, len(made))]
        elif "c" in kind and self._messages.shape[1]:
            wrong = self._wrong_messages(made["row"], span)
            if kind == "s-c":
                wrong = np.where(random.random(len(made)) < _MESSAGE_KEPT, made["row"], wrong)
            else:
                usable = (self._messages[wrong] != self._messages[made["row"]]).any(axis=1)
            made["row"] = wrong
        if "s" in kind:
            usable = self._rewire(made, span, references, anywhere=kind == "t-s-c")
        # Among edges with its own time, a probe may come anywhere.
        seen = random.integers(
            np.searchsorted(self._clock, made["t"]), np.searchsorted(self._clock, made["t"], "right") + 1
        )
        return Probes(made[usable], seen[usable], np.full(usable.sum(), KINDS.index(kind)))

    def _wrong_messages(self, rows: Array, span: Array) -> Array:
        """For each, the farthest by cosine of a few drawn from the span."""
        own, wrong, least = self._messages[rows], rows.copy(), np.full(len(rows), np.inf)
        for drawn in self._log["row"][self._random.choice(span, (_MESSAGE_DRAWS, len(rows)))]:
            other = self._messages[drawn]
            alike = np.einsum("ij,ij->i", own, other) / np.sqrt(np.einsum("ij,ij->i", other, other) + 1e-9)
            wrong, least = np.where(alike < least, drawn, wrong), np.minimum(alike, least)
        return wrong

    def _rewire(self, made: Array, span: Array, references: Array, anywhere: bool) -> Array:
        """Give each a pair that is not ruled out. Returns for which of them one was found."""
        left, random = np.arange(len(made)), self._random
        sources, destinations = self._ends[int(made["relation"][0])]
        for _ in range(_REDRAWS):
            tried = made.take(left)
            if anywhere:
                tried["u"], tried["v"] = random.choice(sources, len(left)), random.choice(destinations, len(left))
            else:
                near = np.clip(references[left] + random.integers(-_WINDOW, _WINDOW + 1, len(left)), 0, len(span) - 1)
                tried["v"] = self._log["v"][span[near]]
            self._history.place(tried)
            made[left] = tried
            left = left[self._taken[tried["pair"]]]
        found: Array = ~self._taken[made["pair"]]
        return found
