"""The two rules that every figure stands beside. Each gives a score for every row of a frame of edges or logons."""

import numba
import numpy as np
import polars as pl

from oddlink.events.frames import is_logons, time_column

_LOGON_PAIRS = (("user", "destination"), ("source", "destination"), ("user", "source"))
_TICK = 60.0
_DECAY = 0.5
"""For each tick, as in the authors' code."""


def never_seen(frame: pl.DataFrame) -> np.ndarray:
    """How many of the row's pairs occur for the first time."""
    pairs = _LOGON_PAIRS if is_logons(frame) else [("u", "v")]
    firsts = (pl.struct(u, v).is_first_distinct() & pl.col(u).is_not_null() & pl.col(v).is_not_null() for u, v in pairs)
    return frame.select(pl.sum_horizontal(firsts)).to_series().to_numpy().astype(float)


def midas_r(frame: pl.DataFrame) -> np.ndarray:
    """MIDAS-R (Bhatia et al. 2020) with exact counts in place of its sketches. A tick is a minute that has edges."""
    ticks = frame.select((pl.col(time_column(frame)) // _TICK).rank("dense")).to_series().to_numpy().astype(np.int64)
    highest = np.zeros(len(frame))
    for u, v in _LOGON_PAIRS if is_logons(frame) else [("u", "v")]:
        for key in (pl.struct(u, v), pl.struct(u), pl.struct(v)):
            keys = frame.select(pl.int_range(pl.len()).min().over(key)).to_series().to_numpy()
            highest = np.maximum(highest, _chi_squared(keys, ticks))
    return highest


@numba.njit
def _chi_squared(keys: np.ndarray, ticks: np.ndarray) -> np.ndarray:
    current, total, last, scores = np.zeros((4, len(keys)))
    for row in range(len(keys)):
        key, tick = keys[row], ticks[row]
        current[key] = current[key] * _DECAY ** (tick - last[key]) + 1.0
        total[key] += 1.0
        last[key] = tick
        if tick > 1:
            scores[row] = (current[key] - total[key] / tick) ** 2 * tick**2 / (total[key] * (tick - 1))
    return scores
