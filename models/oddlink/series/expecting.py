"""What a detector expects of rows, once the series that are set aside are kept from spoiling it."""

import numpy as np

from oddlink.compiled import Array
from oddlink.series.detector import Detector, Weights
from oddlink.series.deviations import Rows
from oddlink.series.history import FLAT, NOISY, Scaling
from oddlink.series.inputs import USUAL, inputs_of, moves_of, unseen_in
from oddlink.series.routine import add_routine
from oddlink.series.usual import Profiles


def expected_rows(
    detector: Detector, weights: Weights, profiles: Profiles, windows: Array, phases: Array, scaling: Scaling
) -> Rows:
    rows = _unspoiled(detector, weights, windows, profiles.at(phases, windows[:, 0]), scaling)
    add_routine(rows, weights, phases, len(profiles.profile))
    return rows


def _unspoiled(detector: Detector, weights: Weights, windows: Array, usual: Array, scaling: Scaling) -> Rows:
    """To the others a series that is set aside is missing. If noisy it is expected as before, if flat at its level."""
    observed, inputs = windows[:, 0].copy(), inputs_of(windows, usual, scaling)
    if not scaling.aside.any():
        return Rows.of(observed, moves_of(observed, inputs), unseen_in(inputs), detector.expectation(weights, inputs))
    inputs.values[:, USUAL] = scaling.usual(usual)
    without = inputs_of(np.where(scaling.aside, np.nan, windows), usual, scaling)
    rows = Rows.of(observed, moves_of(observed, inputs), unseen_in(inputs), detector.expectation(weights, without))
    if (noisy := scaling.manner == NOISY).any():
        as_before = detector.expectation(weights, inputs)
        rows.expected[..., noisy], rows.doubt[..., noisy] = as_before.values[..., noisy], as_before.doubt[..., noisy]
    flat = scaling.manner == FLAT
    rows.expected[..., flat] = rows.doubt[..., flat] = 0.0
    return rows
