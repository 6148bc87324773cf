"""The few shapes of randomness that the simulation is made of, each drawn for many rows at once."""

import numpy as np
from numpy.random import Generator

from oddlink.compiled import Array


def some(count: int, chance: float | Array, random: Generator) -> Array:
    """The numbers of those rows, out of `count`, to which a thing happens."""
    return np.flatnonzero(random.random(count) < chance)


def each(counts: Array) -> Array:
    """Row n's number, `counts[n]` times."""
    return np.repeat(np.arange(len(counts)), counts)


def runs(counts: Array, gap: float | Array, random: Generator) -> tuple[Array, Array]:
    """Row n as a run of `counts[n]` events about `gap` apart: each event's row, and its delay after the run's first."""
    row = each(counts)
    elapsed = np.cumsum(random.exponential(np.broadcast_to(gap, len(counts))[row]))
    return row, elapsed - elapsed[(np.cumsum(counts) - counts)[row]]


def popular(choices: Array, size: int | tuple[int, int], random: Generator) -> Array:
    """Draws under Zipf's law: the first choice is the most common."""
    weights = 1 / np.arange(1, len(choices) + 1)
    return random.choice(choices, size, p=weights / weights.sum())


def every_pair(first: Array, second: Array) -> tuple[Array, Array]:
    return np.repeat(first, len(second)), np.tile(second, len(first))
