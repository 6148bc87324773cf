"""What a history cannot teach. It may be all that there is, but more often a column was mistaken."""

import numpy as np
import polars as pl

from oddlink.events.frames import is_logons, time_column
from oddlink.graph.encoding import Encoding

_FEWEST_PAIRS = 10
_FEWEST_SECONDS = 3600


def doubts_about(frame: pl.DataFrame, pairs: int, encoding: Encoding) -> list[str]:
    doubts, seconds = [], np.ptp(frame[time_column(frame)].to_numpy())
    if pairs < _FEWEST_PAIRS:
        found = "one pair" if pairs == 1 else f"{pairs} pairs"
        doubts.append(
            f"The history has only {found} of nodes, so the model learns times and messages, and not who meets whom. "
            "Check the columns of the two ends."
        )
    elif not is_logons(frame) and pairs >= len(frame):
        doubts.append("No pair of nodes occurs twice in the history, so none has a habit. Check that no end is an id.")
    if seconds < _FEWEST_SECONDS:
        doubts.append(
            f"The history spans only {seconds:,.0f} s, so the model knows no usual hours. Check the unit of its times."
        )
    for column in encoding.columns or ():
        if column.kind == "categorical" and column.name not in encoding.categorical:
            doubts.append(f"The column {column.name!r} is not used: it has another value in most rows.")
    return doubts
