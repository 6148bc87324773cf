"""Scoring a frame, a piece at a time."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from oddlink.alerting.parts import LEARNED, PARTS, ROW_KINDS
from oddlink.events.frames import batch_of, time_column
from oddlink.graph.edges import RELATIONS
from oddlink.progress import Progress
from oddlink.scorer import GraphScorer

_PIECE = 8_192
"""Rows whose features fit in the processor's cache."""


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
    scorer: GraphScorer, frame: pl.DataFrame, hide_ties: bool, record: bool, progress: Progress
) -> pl.DataFrame:
    """A row for each row: `score`, `alert`, `kind`, `relation`, `part:NAME`, `new_pair`, `logit` and `learned`.

    `logit` is the detector's own, and `learned` that logit calibrated. A duplicate has no score.
    """
    scored, done = [], 0
    for piece in pieces(frame, hide_ties) if len(frame) else [frame]:
        scores, judged = scorer.judge(batch_of(piece), learn=True, explain="none", hide_ties=hide_ties, record=record)
        rows = judged.judgements
        columns = {
            "score": scores.score,
            "alert": scores.alert,
            "duplicate": scores.duplicate,
            **{field: rows[field] for field in ("kind", "relation")},
            **{f"part:{part}": rows["parts"][:, index] for index, part in enumerate(PARTS) if index != LEARNED},
            "new_pair": rows["new_pair"],
            "logit": rows["raw"][:, LEARNED],
            "learned": rows["parts"][:, LEARNED],
        }
        scored.append(pl.DataFrame({name: column.copy() for name, column in columns.items()}, nan_to_null=True))
        progress("scoring", done := done + len(piece), len(frame))
    whole = pl.concat(scored).with_columns(
        kind=pl.lit(pl.Series(ROW_KINDS)).gather(pl.col("kind")),
        relation=pl.lit(pl.Series([None, *RELATIONS[1:]])).gather(pl.col("relation")),
    )
    kept = (
        pl.when(~pl.col("duplicate")).then(pl.col(name)) for name in whole.columns if name not in ("alert", "duplicate")
    )
    return whole.with_columns(kept).drop("duplicate")
