"""The network's training examples: features of real edges and of probes, read in replays of the history."""

import itertools
from typing import NamedTuple

import numpy as np

from oddlink.compiled import Array
from oddlink.detectors.contract import History, TrainingOptions
from oddlink.detectors.profile.network import inputs_of
from oddlink.graph.edges import BLANK, Edges
from oddlink.graph.memory import SKIP, Features, Memory
from oddlink.progress import Progress
from oddlink.training.negatives import BENIGN, Sampler
from oddlink.training.probes import Probes, typed_probes

_WARM_UP = 0.1
"""The first part of the history only fills the memory."""
_MOST_REAL, _MOST_PROBES = 200_000, 300_000
_MOST_REPLAYS = 6
"""A short history is replayed several times, each with other probes."""
_REMEMBERED = 0.025
"""Probes that enter memory, as real anomalies would, for each real edge."""
_RARE_FIRST = 0.7
"""A pair's nth edge is sampled in proportion to n to minus this, and weighed to make up for it."""
_PIECE = 50_000


class Examples(NamedTuple):
    inputs: Array  # (examples, inputs) float32
    classes: Array  # 0 for a real edge, else one more than the place in KINDS
    weights: Array
    positions: Array  # in the history, from 0 to 1


def make_examples(history: History, options: TrainingOptions, progress: Progress) -> Examples:
    log, random = history.edges.records, np.random.default_rng(options.seed)
    start = int(_WARM_UP * len(log))
    replays = int(np.clip(_MOST_PROBES // (len(log) - start), 1, _MOST_REPLAYS))
    chances = _chances(log["pair"], start, _MOST_REAL // replays)
    parts: list[Examples] = []
    for replay in range(replays):
        count = min(_MOST_PROBES // replays, 2 * (len(log) - start))
        probes = _probes(history, options.sampler or "typed", start, count, random)
        probes = _settled(probes, log, options.hide_ties, random)
        parts += _replay(history, probes, np.where(random.random(len(log)) < chances, chances, 0.0))
        progress("probing", replay + 1, replays)
    inputs = np.empty((sum(len(part.inputs) for part in parts), parts[0].inputs.shape[1]), np.float32)
    rest = [np.concatenate(column) for column in list(zip(*parts, strict=True))[1:]]
    filled = len(inputs)
    while parts:  # one at a time, so that two whole copies never exist
        part = parts.pop().inputs
        inputs[filled - len(part) : filled] = part
        filled -= len(part)
    return Examples(inputs, *rest)


def _chances(pairs: Array, start: int, wanted: int) -> Array:
    """For each edge, the chance that it is taken as an example."""
    order = np.argsort(pairs, kind="stable")
    nth = np.empty(len(pairs))
    nth[order] = np.arange(1, len(pairs) + 1) - np.searchsorted(pairs[order], pairs[order])
    shares = nth**-_RARE_FIRST
    shares[:start] = 0.0
    scale = wanted / shares.sum()
    for _ in range(4):  # chances stop at 1, which leaves more for the others
        scale *= wanted / np.minimum(scale * shares, 1.0).sum()
    chances: Array = np.minimum(scale * shares, 1.0)
    return chances


def _probes(history: History, sampler: str, start: int, count: int, random: np.random.Generator) -> Probes:
    log = history.edges.records
    if sampler == "typed":
        return typed_probes(history, start, count, random)
    sample = Sampler(history, sampler, start, len(log)).draw(random.integers(start, len(log), count), random)
    probes = Probes(*(column[sample.labels != BENIGN] for column in sample))
    history.place(probes.records)
    return probes


def _replay(history: History, probes: Probes, chances: Array) -> list[Examples]:
    """One pass over the history with the probes in their places. Real edges with a chance above 0 are read too."""
    log, messages = history.edges
    state = history.blank_state()
    state.table("pairs").use(int(probes.records["pair"].max(initial=0)) + 1)
    memory, parts = Memory(state, messages.shape[1]), []
    group_ends = np.flatnonzero(log["ends_group"]) + 1
    cuts = np.unique([0, *group_ends[np.searchsorted(group_ends, np.arange(_PIECE, len(log), _PIECE))], len(log)])
    for first, last in itertools.pairwise(cuts):
        records, seen, labels = (column[slice(*np.searchsorted(probes.seen, (first, last)))] for column in probes)
        places = seen - first
        classes = np.insert(np.zeros(last - first, np.int64), places, labels + 1)
        taken = np.insert(chances[first:last], places, 1.0)
        positions = np.insert(np.arange(first, last), places, seen) / len(log)
        read = taken > 0
        features = Features.zeros(int(read.sum()), messages.shape[1])
        edges = Edges(np.insert(log[first:last], places, records), messages)
        memory.replay(edges, np.where(read, np.cumsum(read) - 1, SKIP), features)
        parts.append(Examples(inputs_of(features), classes[read], 1.0 / taken[read], positions[read]))
    return parts


def _settled(probes: Probes, log: Array, hide_ties: bool, random: np.random.Generator) -> Probes:
    """In order, each before a whole group of the history, with the stamp of its time; and a few to be remembered."""
    group_starts = np.flatnonzero(np.append(True, log["ends_group"][:-1]))
    seen = probes.seen
    if hide_ties:
        seen = np.minimum(seen, np.searchsorted(np.maximum.accumulate(log["t"]), probes.records["t"]))
    seen = group_starts[np.searchsorted(group_starts, seen, "right") - 1]
    order = np.lexsort((probes.records["t"], seen))
    records, seen = probes.records.take(order), seen[order]
    following = log.take(seen)
    records["stamp"] = records["t"] + (following["stamp"] - following["t"])
    records["resumed"] = np.minimum(following["resumed"], records["t"])
    records["learn"] = random.random(len(records)) * len(records) < _REMEMBERED * len(log)
    unknown = np.flatnonzero(records["pair"] == BLANK)
    keys = (records["u"][unknown].astype(np.int64) << 32 | records["v"][unknown]) << 2 | records["relation"][unknown]
    remembered = np.append(np.unique(keys[records["learn"][unknown]]), np.iinfo(np.int64).max)
    places = np.searchsorted(remembered, keys)
    records["pair"][unknown] = np.where(remembered[places] == keys, log["pair"].max() + 1 + places, BLANK)
    # With ties hidden, a probe joins the group of its own time.
    records["ends_group"] = ~((following["t"] == records["t"]) & hide_ties)
    return Probes(records, seen, probes.labels[order])
