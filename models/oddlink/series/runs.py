"""For how long each series has erred by more than the rolling statistics will learn."""

import numpy as np

from oddlink.compiled import Array, kernel
from oddlink.series.deviations import CLIP, FLOOR, Rows
from oddlink.series.inputs import USUAL

_SILENT_ROWS = 16
"""A value speaks for so many rows after it that have none."""
_EXACT, _AT_REST = 1e-4, 0.5
"""Units from the usual value, and from the mean. A sparse count is mostly 0 too, but that is near its mean."""

_FACTOR = 0.25
"""Of the usual value."""

RUN = np.dtype([("rows", "i8"), ("silent", "i8"), ("alerts", "f8")])
"""`alerts` counts those that the series has led, and fades over the time that a change takes to last."""


@kernel
def count_runs(
    runs: Array, statistics: Array, rows: Rows, row: int, bands: Array, zeros: Array, lasting_rows: int
) -> None:
    """A row that misfits by CLIP in some view adds one, and one under half of that in all takes one off.

    Between the two it adds one only to a run that is well under way. So a slow drift alerts before it is learned.
    A series at rest, such as a count's 0 at night, says nothing either way. Nor does one that is still multiplied
    the way that it has erred, which hardly shows in quiet hours. A flat one errs outside its band.
    """
    for series in range(len(runs)):
        run, worst = runs[series], CLIP if abs(rows.observed[row, series]) > bands[series] else 0.0
        run.alerts *= 1 - 1 / lasting_rows
        run.silent = run.silent + 1 if np.isnan(rows.observed[row, series]) else 0
        if run.silent <= _SILENT_ROWS:
            move = rows.moves[row, USUAL, series]
            idle = abs(move) < _EXACT and abs(rows.observed[row, series]) >= _AT_REST
            level = abs(rows.observed[row, series] - move - zeros[series])
            idle |= abs(move) > max(FLOOR, _FACTOR * level) and move * statistics[0, series].course > 0
            for view in range(len(statistics)):
                worst = max(worst, statistics[view, series].misfit)
            if worst < CLIP / 2:
                run.rows = max(run.rows - (not idle), 0)
            elif worst >= CLIP or 4 * run.rows >= lasting_rows:
                run.rows += 1


@kernel
def repeats(runs: Array, rows: Rows, row: int, alert_weight: float) -> float:
    """How many alerts the series with a row's highest misfit has led lately, this one among them. At least 1."""
    leader, worst = 0, 0.0
    for view in range(rows.misfits.shape[1]):
        for series in range(len(runs)):
            if rows.misfits[row, view, series] > worst:
                leader, worst = series, rows.misfits[row, view, series]
    runs[leader].alerts += alert_weight
    count: float = max(1.0, runs[leader].alerts)
    return count
