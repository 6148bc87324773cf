"""A missing value becomes what its neighbors imply, where that is surer than its last one.

Otherwise a series that has vanished would leave all that is expected from it in doubt, and hide their faults.
"""

import numpy as np

from oddlink.compiled import Array, kernel
from oddlink.series.detector import Lesson, Weights
from oddlink.series.inputs import MEAN, Inputs
from oddlink.series.sums import Sum, packed

_SWEEPS = 3
"""Missing series that are neighbors stand in for one another, a little more surely each time."""


def stand_ins(lesson: Lesson, relations: list[Sum]) -> Weights:
    """For a detector to keep among its weights."""
    weights = packed(lesson, relations) | {"spreads": np.array([each.spread for each in relations], np.float32)}
    return {f"stand_in_{name}": array for name, array in weights.items()}


def stand_in(weights: Weights, inputs: Inputs) -> None:
    """Changes the inputs in place."""
    starts, places, factors, biases, spreads = (
        weights[f"stand_in_{name}"] for name in ("starts", "inputs", "factors", "biases", "spreads")
    )
    _stand_in(starts, places, factors, biases, spreads, inputs)


@kernel
def _stand_in(starts: Array, places: Array, factors: Array, biases: Array, spreads: Array, inputs: Inputs) -> None:
    size, lags = len(spreads), inputs.values.shape[1] + MEAN
    for row in range(len(inputs.values)):
        values, doubts = inputs.values[row], inputs.doubt[row]
        for lag in range(lags - 1, -1, -1):
            for _ in range(_SWEEPS):
                surer = False
                for series in range(size):
                    if doubts[lag, series] <= spreads[series]:
                        continue
                    total, doubt = np.float64(biases[series]), np.float64(spreads[series])
                    for term in range(starts[series], starts[series + 1]):
                        earlier, other = lag + places[term] // size, places[term] % size
                        if earlier >= lags:
                            doubt = np.float64(np.inf)
                            break
                        total += factors[term] * values[earlier, other]
                        doubt += abs(factors[term]) * doubts[earlier, other]
                    if np.float32(doubt) < doubts[lag, series]:
                        values[lag, series], doubts[lag, series], surer = total, doubt, True
                if not surer:
                    break
