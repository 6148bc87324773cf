"""Made-up metrics that move in groups, and the fault that only their relations show."""

import numpy as np
from scipy.signal import lfilter

from oddlink.series.history import History

START = 1_767_571_200.0
"""A Monday's midnight."""


def metrics(rows: int, size: int, *, group: int = 4, day: int = 1440, seed: int = 0) -> History:
    """Each run of `group` series follows one load that wanders about a daily cycle, in its own noise and units."""
    random, loads = np.random.default_rng(seed), -(-size // group)
    wander = lfilter([np.sqrt(1 - 0.97**2)], [1, -0.97], random.normal(size=(rows, loads)), axis=0)
    cycle = np.sin(2 * np.pi * (np.arange(rows)[:, None] / day + random.random(loads)))
    values = np.repeat(wander + 0.7 * cycle, group, axis=1)[:, :size] + 0.1 * random.normal(size=(rows, size))
    units = 10 ** random.uniform(-1, 3, size)
    return History(
        [f"m{column}" for column in range(size)], (values + 10) * units, START + 86_400 / day * np.arange(rows)
    )


def drifting_apart(history: History, first: int, second: int, rows: slice) -> History:
    """One series creeps up and another down, by at most 0.7 standard deviations, and never past 1.5 from its mean."""
    values = history.values.copy()
    way = np.minimum(np.linspace(0, 2, len(values[rows])), 1)
    for column, side in ((first, 1), (second, -1)):
        mean, spread = values[:, column].mean(), values[:, column].std()
        room = np.maximum(1.5 - side * (values[rows, column] - mean) / spread, 0)
        values[rows, column] += side * spread * np.minimum(0.7 * way, room)
    return History(history.names, values, history.t)
