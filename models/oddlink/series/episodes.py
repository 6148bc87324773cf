"""The runs of large errors in a history. Counted row by row, one incident would set the threshold above most faults."""

import numpy as np
from scipy import ndimage

from oddlink.compiled import Array
from oddlink.series.deviations import CLIP

BRIEF = 10.0
"""Past so many rows, a run of high scores teaches less and less."""
_LONG = 20
"""Rows: more than a spike spoils by lying in their windows."""
_ORDINARY, _ORDINARY_MISFIT = 0.8, 3.0
"""Where that share of rows does not stay under this, as among very many series, the bound rises with it."""


class Episodes:
    """The runs of rows in which some misfit passes a bound. A high one reaches twice that."""

    def __init__(self, misfits: Array) -> None:
        """They are (rows, views, series)."""
        worst = np.fmax.reduce(misfits, axis=(1, 2))
        bound = CLIP * max(1.0, float(np.nanquantile(worst, _ORDINARY)) / _ORDINARY_MISFIT)
        self.weights = np.ones(len(worst))
        """Of each row, for the calibration. A spike counts as one row, so frequent ones still raise the threshold."""
        self.long = np.zeros(len(worst), bool)
        """Whether each row is in a long run."""
        self.incidents = list[slice]()
        """The runs that are both long and high, the longest first."""
        for (run,) in ndimage.find_objects(ndimage.label(worst > bound)[0]):
            length, high = run.stop - run.start, worst[run].max() > 2 * bound
            self.long[run] = length > _LONG
            if high or length > BRIEF:
                self.weights[run] = min(1.0, BRIEF / length) ** 2 / length
            if high and length > _LONG:
                self.incidents.append(run)
        self.incidents.sort(key=lambda run: run.start - run.stop)
