"""How a set stands now, for gauges. The last row does not tell: it may be a straggler, or lack a slow sender."""

from typing import NamedTuple

import numpy as np

from oddlink.compiled import Array, kernel
from oddlink.series.gathering import PATIENCE, Wait
from oddlink.series.recent import Judged, Recent
from oddlink.state.state import State

DRIFTED = 2.0
"""A series' relations have moved when its recent errors are this many times those of the history."""

_SERIES = np.dtype([("deviation", "f8"), ("until", "i8"), ("at_front", "i8")])
"""The last two count steps at the front: up to which it is shown, and the last that had a value of it."""
_SET = np.dtype([("steps", "i8"), ("heard", "f8"), ("score", "f8"), ("straggler", "f8"), ("straggler_until", "i8")])
"""`straggler` is the score of the last to alert, until others come at a later step of the front."""


class Glance(NamedTuple):
    names: list[str]
    score: float
    deviations: Array
    drift: Array
    rows_since_fit: int
    frozen: bool
    wait: Wait | None
    heard: float
    """The time of the last step that was sent with a value of the model's series, or NaN."""
    full_with: list[str] | None
    """The new series that are kept, once there is no room for more."""


class Present:
    def __init__(self, state: State, size: int) -> None:
        self._series, self._set = state.small("series present", _SERIES, size), state.small("series now", _SET, 1)

    def begin(self, recent: Recent, heard: bool) -> None:
        """A state that has no present yet takes its last row, which was sent or else is the history's."""
        if not self._set["steps"][0]:
            last = Judged(*(each[-1:] for each in recent.held()))
            self.note(last.t if heard else np.full(len(last.t), np.nan), last.score, last.deviation)

    def note(self, t: Array, scores: Array, deviations: Array) -> None:
        """Steps at the front. A time is NaN in the history."""
        _note(self._series, self._set, t, scores, deviations)

    def note_straggler(self, score: float, deviations: Array) -> None:
        """With its score if it alerted, else 0, and the deviations of its own series."""
        series, now = self._series, self._set[0]
        shown = ~np.isnan(deviations) & (series["at_front"] < now["steps"])
        series["deviation"][shown], series["until"][shown] = deviations[shown], now["steps"] + PATIENCE
        if score or (shown.any() and now["straggler_until"] < now["steps"] + PATIENCE):
            now["straggler"], now["straggler_until"] = score, now["steps"] + PATIENCE

    def take_over(self, other: "Present", columns: Array) -> None:
        """From that of another model. `columns` has each series' place there, or -1."""
        self._set[:], self._series[:] = other._set, other._series[columns]
        self._series[columns < 0] = 0

    @property
    def score(self) -> float:
        steps, _, score, straggler, until = self._set[0].item()
        return float(max(score, straggler) if until > steps else score)

    @property
    def heard(self) -> float:
        return float(self._set["heard"][0]) or np.nan

    @property
    def deviations(self) -> Array:
        return np.where(self._series["until"] > self._set["steps"][0], self._series["deviation"], np.nan)


@kernel
def _note(series: Array, sets: Array, t: Array, scores: Array, deviations: Array) -> None:
    now = sets[0]
    for row in range(len(t)):
        now.steps += 1
        now.score = scores[row]
        for column in range(len(series)):
            if not np.isnan(deviations[row, column]):
                each, now.heard = series[column], 0.0 if np.isnan(t[row]) else t[row]
                each.deviation, each.until, each.at_front = deviations[row, column], now.steps + PATIENCE, now.steps
