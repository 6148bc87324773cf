"""Detectors side by side on one history, by the protocol of Poštuvan et al. (TMLR 2024).

Each detector is trained on the first part as `oddlink train` would train it, and the rest is scored as it would be
served. Only the last part, the test split, is measured.
"""

import dataclasses
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from oddlink.bundle import Bundle
from oddlink.compiled import Array
from oddlink.detectors.catalog import detector_class
from oddlink.detectors.contract import TrainingOptions
from oddlink.errors import InputError
from oddlink.events.batch import HOST_PREFIX, USER_PREFIX
from oddlink.events.frames import LOGON_FIELDS, batch_of, is_logons, message_columns, time_column
from oddlink.offline import pieces
from oddlink.progress import Progress, silent
from oddlink.scorer import GraphScorer
from oddlink.synthetic.injection import ANOMALY_TYPES, Splits, injected_splits, split_by_time
from oddlink.training.metrics import Metrics, auc, measure
from oddlink.training.train import FEWEST_ROWS, train

ALL = "all"
"""The type under which all of a file's own anomalies are measured together."""
_MOST_NAMES = 30
"""Past this many, a file's `label_name` names single incidents rather than types."""

Watch = Callable[[str, pl.DataFrame, pl.Series, GraphScorer], None]
"""Is shown each run as it ends: its name, the test split, the scores, and the scorer, with the incidents filed."""


@dataclass(frozen=True)
class Run:
    """One trained model on one test split. The arrays have a value for each row measured, for drawing curves."""

    detector: str
    type: str
    training_seed: int
    injection_seed: int | None
    labels: Array  # bool
    scores: Array  # as served
    metrics: Metrics
    logit_auc: float
    """Of the detector's own logit, before calibration and before any other part of the score."""


class Summary(NamedTuple):
    detector: str
    type: str
    runs: int
    anomalies: int
    mean: Metrics
    spread: Metrics
    """The sample's standard deviation over the runs; 0 for one."""


@dataclass(frozen=True)
class Evaluation:
    injected: bool
    """Whether the anomalies were made up, or are the file's own."""
    hide_ties: bool
    rows: dict[str, int]
    """Of each split, before any injection."""
    runs: list[Run]
    training: dict[str, list[dict[str, Any]]]
    """By detector, the report of each training."""

    def summaries(self) -> list[Summary]:
        groups: dict[tuple[str, str], list[Run]] = {}
        for run in self.runs:
            groups.setdefault((run.detector, run.type), []).append(run)
        summaries = []
        for (detector, anomaly_type), runs in groups.items():
            values = np.array([run.metrics for run in runs])
            mean, spread = values.mean(axis=0), values.std(axis=0, ddof=min(len(runs) - 1, 1))
            counts = len(runs), int(runs[0].labels.sum())
            summaries.append(
                Summary(detector, anomaly_type, *counts, Metrics(*mean.tolist()), Metrics(*spread.tolist()))
            )
        return summaries

    def as_json(self) -> dict[str, Any]:
        """All but the arrays."""
        described = ("detector", "type", "training_seed", "injection_seed", "logit_auc")
        return {
            "anomalies": "injected" if self.injected else "labelled",
            "hide_ties": self.hide_ties,
            "rows": self.rows,
            "results": [
                row._asdict() | {"mean": row.mean._asdict(), "spread": row.spread._asdict()} for row in self.summaries()
            ],
            "runs": [{name: getattr(run, name) for name in described} | run.metrics._asdict() for run in self.runs],
            "training": self.training,
        }


def evaluate(
    frame: pl.DataFrame,
    detectors: Sequence[str] = ("profile",),
    *,
    types: Sequence[str] | None = None,
    injection_seeds: Sequence[int] = (0, 1, 2),
    trainings: int = 1,
    options: TrainingOptions = TrainingOptions(),
    most_scored: int | None = None,
    watch: Watch | None = None,
    progress: Progress = silent,
) -> Evaluation:
    """Measure detectors on a frame's own labels if it has anomalies and no `types` are given, else on injected ones.

    Each detector is trained `trainings` times, with seeds from `options.seed` up. With `most_scored`, only that many
    rows of the test split are scored, and about as many before it; earlier rows are learned without being scored.
    """
    for name in detectors:
        detector_class(name)
    injected = bool(types) or "label" not in frame.columns or not (frame["label"] == 1).any()
    if injected:
        frame = _as_edges(frame) if is_logons(frame) else frame
        clean = split_by_time(frame)
        types = _checked_types(clean, types)
    else:
        clean = split_at_first_anomaly(frame)

    bundles: dict[tuple[str, int], Bundle] = {}
    training: dict[str, list[dict[str, Any]]] = {}
    for name in dict.fromkeys(detectors):
        for seed in range(options.seed, options.seed + trainings):
            began, seeded = time.process_time(), dataclasses.replace(options, seed=seed)
            bundle = train(clean.train, detector=name, options=seeded, progress=_prefixed(progress, name, seed))
            bundles[name, seed] = bundle
            training.setdefault(name, []).append(
                bundle.training | {"cpu_seconds": round(time.process_time() - began, 1)}
            )

    cases = [(kind, seed) for kind in types or () for seed in injection_seeds] if injected else [(ALL, None)]
    runs = []
    for number, (kind, injection) in enumerate(cases):
        splits = clean if injection is None else _injected(frame, kind, injection)
        for done, ((name, seed), bundle) in enumerate(bundles.items(), 1):
            scored = _score(bundle, splits, options.hide_ties, most_scored, watch, f"{name}, anomalies: {kind}")
            runs += [_run(name, found, seed, injection, rows) for found, rows in _by_type(scored, kind)]
            progress("scoring", number * len(bundles) + done, len(cases) * len(bundles))
    rows = {name: len(split) for name, split in clean._asdict().items()}
    return Evaluation(injected, options.hide_ties, rows, runs, training)


def split_at_first_anomaly(frame: pl.DataFrame) -> Splits:
    """The paper's split for real attacks: train on all before the first, and give half of them to each other part."""
    times = frame[time_column(frame)].to_numpy()
    starts = np.append(0, np.flatnonzero(np.diff(times)) + 1)
    anomalies = np.flatnonzero((frame["label"] == 1).fill_null(False).to_numpy())
    first, second = starts[np.searchsorted(starts, anomalies[[0, len(anomalies) // 2]], side="right") - 1].tolist()
    if first < FEWEST_ROWS:
        raise InputError(
            f"only {first} rows come before the first labelled anomaly, and training needs {FEWEST_ROWS}: "
            "name the types of anomaly to inject instead (--type)"
        )
    return Splits(frame[:first], frame[first:second], frame[second:])


def _as_edges(logons: pl.DataFrame) -> pl.DataFrame:
    """The anomaly types are defined on edges, so a logon stands as that from its account to its destination."""
    edges = logons.filter(pl.col("outcome") != "failure").drop_nulls(["user", "destination"])
    if edges.is_empty():
        raise InputError("no successful logon has both a user and a destination, so there are no edges to perturb")
    ends = {"u": USER_PREFIX + pl.col("user"), "v": HOST_PREFIX + pl.col("destination"), "t": pl.col("time")}
    return edges.with_columns(**ends).drop(LOGON_FIELDS)


def _checked_types(splits: Splits, chosen: Sequence[str] | None) -> list[str]:
    """By default, all that the edges allow. A wrong choice is refused here, before any training."""
    columns = [column.name for column in message_columns(splits.test)]
    varied = all(any(split[name].n_unique() > 1 for name in columns) for split in splits[1:])
    allowed = [kind for kind in ANOMALY_TYPES if varied or kind not in ("c", "t-c")]
    for kind in chosen or ():
        if kind not in allowed:
            cause = "needs messages that vary" if kind in ANOMALY_TYPES else "is unknown"
            raise InputError(f"the anomaly type {kind!r} {cause}: choose among {', '.join(allowed)}")
    return list(dict.fromkeys(chosen or allowed))


def _injected(frame: pl.DataFrame, kind: str, seed: int) -> Splits:
    """The file's own anomalies stay in the stream, and are left out of the measurement."""
    _, validation, test = splits = injected_splits(frame.drop("label_name", strict=False), kind, seed=seed)
    own = (pl.col("label") == 1) & pl.col("label_name").is_null()
    return Splits(splits.train, validation, test.with_columns(label=pl.when(~own).then("label")))


def _score(
    bundle: Bundle, splits: Splits, hide_ties: bool, most: int | None, watch: Watch | None, name: str
) -> pl.DataFrame:
    """The labelled rows of the test split, with `score` and `logit`."""
    scorer, test = GraphScorer(bundle.state()), splits.test
    left = len(splits.validation)
    for piece in pieces(splits.validation, hide_ties):
        left -= len(piece)
        if most is not None and left >= most and not scorer.passes.detector.fused:
            scorer.passes.remember(batch_of(piece), hide_ties)
        else:
            scorer.score_frame(piece, hide_ties=hide_ties)
    test = test if most is None else test.head(most)
    scores = scorer.score_frame(test, hide_ties=hide_ties, record=watch is not None).select("score", "logit")
    if watch:
        watch(name, test, scores["score"], scorer)
    return scores.with_columns(test.select("^label(_name)?$")).drop_nulls(["score", "label"])


def _by_type(scored: pl.DataFrame, kind: str) -> Iterator[tuple[str, pl.DataFrame]]:
    if scored["label"].n_unique() < 2:
        missing = "normal row" if scored["label"].sum() else "anomaly"
        raise InputError(f"the scored part of the test split has no labelled {missing}, so nothing can be ranked")
    yield kind, scored
    if kind == ALL and "label_name" in scored.columns:
        names = scored.filter(label=1)["label_name"].drop_nulls().unique().sort()
        for name in names if len(names) <= _MOST_NAMES else ():
            if name != ALL:
                yield name, scored.filter((pl.col("label") == 0) | (pl.col("label_name") == name))


def _run(detector: str, kind: str, seed: int, injection: int | None, scored: pl.DataFrame) -> Run:
    labels, scores = scored["label"].to_numpy() == 1, scored["score"].to_numpy()
    logits = scored["logit"].fill_null(strategy="min").to_numpy()
    return Run(detector, kind, seed, injection, labels, scores, measure(labels, scores), auc(labels, logits))


def _prefixed(progress: Progress, detector: str, seed: int) -> Progress:
    return lambda stage, done, total: progress(f"{detector}, seed {seed}: {stage}", done, total)
