"""Scoring a frame, a piece at a time."""

from collections.abc import Callable, Iterator

import numpy as np
import polars as pl

from oddlink.alerting.judge import Judged
from oddlink.alerting.parts import LEARNED, PARTS, ROW_KINDS
from oddlink.compiled import Array
from oddlink.events.batch import Batch
from oddlink.events.frames import batch_of, time_column
from oddlink.graph.edges import RELATIONS
from oddlink.progress import Progress
from oddlink.scores import Scores

_PIECE = 8_192
"""Rows whose features fit in the processor's cache."""
_WORDS = {"kind": pl.Series("kind", ROW_KINDS), "relation": pl.Series("relation", [None, *RELATIONS[1:]])}


def pieces(frame: pl.DataFrame, hide_ties: bool) -> Iterator[pl.DataFrame]:
    """With ties hidden, no timestamp is cut in two."""
    times, start = frame[time_column(frame)].to_numpy(), 0
    cuts = np.append(np.flatnonzero(np.diff(times)) + 1, len(frame)) if hide_ties else None
    while start < len(frame):
        stop = min(start + _PIECE, len(frame))
        if cuts is not None:
            stop = int(cuts[np.searchsorted(cuts, stop)])
        yield frame.slice(start, stop - start)
        start = stop


def score_frame(
    judge: Callable[[Batch], tuple[Scores, Judged]], frame: pl.DataFrame, hide_ties: bool, progress: Progress
) -> pl.DataFrame:
    """A row for each row: `score`, `alert`, `kind`, `relation`, `part:NAME`, `new_pair` and `logit`.

    `logit` is the detector's own, and `part:learned` that logit calibrated. A duplicate has no score.
    """
    # Each column is made once, in one piece: Polars would copy all that is in several at its next step.
    columns: dict[str, Array] = {}
    done = 0
    for piece in pieces(frame, hide_ties) if len(frame) else [frame]:
        scores, judged = judge(batch_of(piece))
        for name, values in _columns(scores, judged.judgements).items():
            if name not in columns:
                columns[name] = np.empty(len(frame), values.dtype)
            columns[name][done : done + len(piece)] = values
        progress("scoring", done := done + len(piece), len(frame))
    duplicate = pl.Series(columns.pop("duplicate"))

    def finished(name: str) -> pl.Series:
        column = pl.Series(name, columns.pop(name), nan_to_null=True)
        if name != "alert" and duplicate.any():
            column = column.set(duplicate, None)
        return _WORDS[name].gather(column) if name in _WORDS else column

    return pl.DataFrame([finished(name) for name in list(columns)])


def _columns(scores: Scores, rows: Array) -> dict[str, Array]:
    return {
        "score": scores.score,
        "alert": scores.alert,
        "duplicate": scores.duplicate,
        **{field: rows[field] for field in _WORDS},
        **{f"part:{part}": rows["parts"][:, index] for index, part in enumerate(PARTS)},
        "new_pair": rows["new_pair"],
        "logit": rows["raw"][:, LEARNED],
    }
