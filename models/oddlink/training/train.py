"""From a history to a bundle: fit on most of it, then replay all of it, calibrating on the part that was held out."""

import time
from typing import Any

import numpy as np
import polars as pl

from oddlink.bundle import Bundle
from oddlink.compiled import Array
from oddlink.detectors.catalog import detector_class
from oddlink.detectors.contract import History, TrainingOptions
from oddlink.errors import TrainingError
from oddlink.events.frames import batch_of, is_logons, message_columns, time_column
from oddlink.graph.directory import LOGON_SHAPE, Directory
from oddlink.graph.edges import EDGE, RELATIONS, Edges
from oddlink.graph.encoding import Encoder
from oddlink.offline import pieces
from oddlink.passes import Passes, encoder_of, model_of, place, settings_of
from oddlink.progress import Progress, silent
from oddlink.scorer import GraphScorer
from oddlink.settings import Limits, Threshold
from oddlink.state.state import State
from oddlink.training.doubts import doubts_about
from oddlink.training.fit_encoding import fit_encoder

FEWEST_ROWS = 300
_FEWEST_TIMES = 10
_HELD_OUT, _FEWEST_HELD_OUT, _MOST_HELD_OUT = 0.1, 100, 200_000
_MOST_WARMING = 3_000
"""Rows before the held-out part that a slow detector scores, so that it comes to that part with a calibration."""
_MOST_FITTED = 2_000_000
"""Rows before the held-out part that a detector is fitted on. Earlier ones only build memory."""
_NO_LIMITS = Limits(nodes=1_000_000_000, pairs=1_000_000_000)


def train(
    frame: pl.DataFrame,
    *,
    detector: str = "profile",
    options: TrainingOptions = TrainingOptions(),
    like: Bundle | None = None,
    limits: Limits = Limits(),
    threshold: Threshold = Threshold(),
    naming: dict[str, Any] | None = None,
    progress: Progress = silent,
) -> Bundle:
    """Train on a frame of edges or logons, in the order in which they are to be replayed. Labels are not read."""
    began, fit = time.monotonic(), detector_class(detector).fit
    if "id" in frame.columns:
        frame = frame.filter(pl.col("id").is_null() | pl.col("id").is_first_distinct()).drop("id")
    cut = _held_out_from(frame)
    encoder = _encoder_like(like, frame) if like else fit_encoder(frame)
    history = _history(frame.slice(max(0, cut - _MOST_FITTED), min(cut, _MOST_FITTED)), encoder, options, progress)
    fitted, fitted_edges = fit(history, options, progress), len(history.edges.records)
    del history

    naming = settings_of(like.model).naming if like and not naming else naming
    scorer = GraphScorer.new(model_of(detector, fitted, fitted_edges, encoder, naming), limits, threshold)
    _replay(scorer.passes, frame, cut, options.hide_ties, progress)
    graph, times = scorer.describe(), frame[time_column(frame)].to_numpy()
    training = {
        "rows": len(frame),
        "held_out": len(frame) - cut,
        "logons": is_logons(frame),
        "first": float(times.min()),
        "last": float(times.max()),
        "nodes": graph.nodes,
        "pairs": graph.pairs,
        "threshold": graph.threshold,
        "seed": options.seed,
        "hide_ties": options.hide_ties,
        "seconds": round(time.monotonic() - began, 1),
        "notes": doubts_about(frame, graph.pairs + graph.evicted_pairs, encoder.encoding),
        **fitted.report,
    }
    return Bundle.of(scorer.state, training)


def _held_out_from(frame: pl.DataFrame) -> int:
    """The first row of the part that is kept for calibration. It begins a timestamp."""
    if len(frame) < FEWEST_ROWS:
        raise TrainingError(f"the history has {len(frame)} usable rows, and training needs at least {FEWEST_ROWS}")
    starts = _timestamp_starts(frame)
    if len(starts) + 1 < _FEWEST_TIMES:
        found = f"only {len(starts) + 1} timestamps" if len(starts) else "one timestamp"
        raise TrainingError(
            f"the history has {found}, and training needs at least {_FEWEST_TIMES}: check the time column"
        )
    wanted = len(frame) - min(max(_HELD_OUT * len(frame), _FEWEST_HELD_OUT), _MOST_HELD_OUT)
    return int(starts[np.abs(starts - wanted).argmin()])


def _timestamp_starts(frame: pl.DataFrame) -> Array:
    """But for the first."""
    return np.flatnonzero(np.diff(frame[time_column(frame)].to_numpy())) + 1


def _encoder_like(like: Bundle, frame: pl.DataFrame) -> Encoder:
    encoder = encoder_of(like.model)
    kinds = {column.name: column.kind for column in encoder.encoding.columns or []}
    if encoder.encoding.columns is None:
        raise TrainingError("the bundle to train like was never trained, so it has no encoding of messages")
    for column in message_columns(frame):
        if kinds.get(column.name, column.kind) != column.kind:
            raise TrainingError(f"column {column.name!r} is {column.kind} here and {kinds[column.name]} in that bundle")
    return encoder


def _history(frame: pl.DataFrame, encoder: Encoder, options: TrainingOptions, progress: Progress) -> History:
    if is_logons(frame):
        frame = frame.filter(pl.col("outcome") != "failure")
    if len(frame) < FEWEST_ROWS // 2:
        raise TrainingError(f"only {len(frame)} successes come before the history's last part, which is held out")
    directory = Directory(State(), _NO_LIMITS)
    records = np.zeros(len(frame) * (len(LOGON_SHAPE) if is_logons(frame) else 1), EDGE)
    vectors, rows_done, edges_done = np.empty((len(frame), encoder.encoding.width), np.float32), 0, 0
    for piece in pieces(frame, options.hide_ties):
        (edges, messages), _ = place(
            directory, encoder, batch_of(piece), np.arange(len(piece)), True, options.hide_ties
        )
        edges["row"] += rows_done
        records[edges_done : edges_done + len(edges)] = edges
        vectors[rows_done : rows_done + len(piece)] = messages
        rows_done, edges_done = rows_done + len(piece), edges_done + len(edges)
        progress("indexing", rows_done, len(frame))
    for flag in ("clear_u", "clear_v", "clear_pair"):  # no slot is used twice, and a probe may be first in one
        records[flag] = False

    def blank_state() -> State:
        state = State()
        state.table("nodes").use(directory.nodes.used)
        state.table("pairs").use(directory.pairs.used)
        return state

    return History(Edges(records[:edges_done], vectors), blank_state, directory.look_up)


def _replay(passes: Passes, frame: pl.DataFrame, cut: int, hide_ties: bool, progress: Progress) -> None:
    """Build the state. The detector's calibration starts anew at `cut`, where the rows that it never saw begin."""
    done = scored_from = 0
    if not passes.detector.fused:
        starts = _timestamp_starts(frame)
        scored_from = int(starts[starts <= cut - min(len(frame) - cut, _MOST_WARMING)].max(initial=0))
    for part in (frame[:scored_from], frame[scored_from:cut], frame[cut:]):
        if done == cut:
            passes.judge.recalibrate_detector(_edges_by_relation(part))
        for piece in pieces(part, hide_ties):
            if done < scored_from:
                passes.remember(batch_of(piece), hide_ties)
            else:
                passes.run(batch_of(piece), np.arange(len(piece)), learn=True, hide_ties=hide_ties)
            progress("calibrating", done := done + len(piece), len(frame))


def _edges_by_relation(frame: pl.DataFrame) -> list[int]:
    counts = [0 if is_logons(frame) else len(frame)] + [0] * (len(RELATIONS) - 1)
    if is_logons(frame):
        present = frame.select(pl.col("user", "source", "destination").is_not_null()).to_numpy()
        for u, v, relation in LOGON_SHAPE.tolist():
            counts[relation] = int((present[:, u] & present[:, v]).sum())
    return counts
