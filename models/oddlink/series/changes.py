"""A series whose errors have changed for good starts its statistics afresh, until it returns to the history's.

Rolling statistics clip each error, so that a fault teaches them little. By themselves they would need many windows to
absorb a large step or a much noisier series, which would meanwhile alert, and be blamed for every other fault.
"""

import numpy as np

from oddlink.compiled import Array, Record, kernel
from oddlink.series.deviations import CLIP, Rows, as_trained, restart
from oddlink.series.inputs import USUAL

_CALM = CLIP / 2
_RETURN_ROWS = 60
"""A return that the new statistics clip is believed after so many rows. Any other must last as a change does."""
_SAMPLES = 32
"""Of errors, spread evenly over a run."""
_WILD = 1 / 16
"""The share of the samples at either end that may be another fault's, and count only as much as the next."""


def change_of(views: int) -> np.dtype[np.void]:
    """The record of one series."""
    return np.dtype(
        [
            ("run", "i8"),  # a row that is clipped in some view adds one, and one that is calm in all takes one off
            ("adopted", "i8"),  # whether the statistics have been started afresh
            ("back", "f8"),  # since then, the run of rows that the history's statistics find calm
            ("errors", "f4", (views, _SAMPLES)),
            ("courses", "f4", _SAMPLES),
        ]
    )


@kernel
def follow(changes: Array, statistics: Array, rows: Rows, row: int, lasting_rows: int) -> bool:
    """Count a row before it is learned. Returns whether a change or a return has now lasted."""
    lasted = False
    for series in range(len(changes)):
        change, worst = changes[series], 0.0
        if np.isnan(rows.observed[row, series]):
            continue
        for view in range(len(statistics)):
            worst = max(worst, rows.misfits[row, view, series])
        if worst >= CLIP:
            place = change.run * min(_SAMPLES, lasting_rows) // lasting_rows
            for view in range(len(statistics)):
                change.errors[view, place] = _error(statistics[view, series], rows, row, view, series)
            change.courses[place] = rows.moves[row, USUAL, series]
            change.run += 1
        elif change.run and worst < _CALM:
            change.run -= 1
        if change.adopted:
            calm = True
            for view in range(len(statistics)):
                errors, doubt = statistics[view, series], rows.doubt[row, view, series]
                calm &= as_trained(errors, _error(errors, rows, row, view, series), doubt) < _CALM**2
            weight = max(1.0, lasting_rows / _RETURN_ROWS) if worst >= CLIP else 1.0
            change.back = max(change.back + (weight if calm else -weight), 0.0)
        lasted |= max(change.run, change.back) >= lasting_rows
    return lasted


@kernel
def _error(errors: Record, rows: Rows, row: int, view: int, series: int) -> float:
    """Without the rolling centre."""
    error: float = rows.observed[row, series] - rows.expected[row, view, series] + errors.centre
    return error


def settle(changes: Array, statistics: Array, lasting_rows: int) -> None:
    """Act on the changes and returns that have lasted."""
    for series in np.flatnonzero(changes["back"] >= lasting_rows).tolist():
        forget(changes, statistics, series)
    for series in np.flatnonzero(changes["run"] >= lasting_rows).tolist():
        change = changes[series]
        course = _tamed(change["courses"][:lasting_rows]).mean()
        for errors, samples in zip(statistics[:, series], map(_tamed, change["errors"][:, :lasting_rows]), strict=True):
            restart(errors, samples.mean(), samples.var(), course)
        change["run"], change["adopted"], change["back"] = 0, 1, 0.0


def forget(changes: Array, statistics: Array, series: int) -> None:
    """Return a series to the history's statistics."""
    for errors in statistics[:, series]:
        restart(errors, errors["trained_centre"], errors["trained_variance"], 0.0)
    changes[series] = 0


def _tamed(samples: Array) -> Array:
    tamed: Array = np.clip(samples, *np.quantile(samples, [_WILD, 1 - _WILD])).astype(np.float64)
    return tamed
