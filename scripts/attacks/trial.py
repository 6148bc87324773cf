"""One run: train on the start of a frame without its labels, and score the rest as the service would."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from oddlink.events.frames import time_column
from oddlink.scorer import GraphScorer
from oddlink.settings import Threshold
from oddlink.training.metrics import measure
from oddlink.training.train import train
from scripts.attacks.baselines import midas_r, never_seen


@dataclass
class Trial:
    live: pl.DataFrame
    """The rows after the history, with the columns of `score_frame` and those of the baselines."""
    scorer: GraphScorer

    @classmethod
    def run(
        cls, frame: pl.DataFrame, live_from: float, record: bool = False, threshold: Threshold = Threshold()
    ) -> "Trial":
        cut = int((frame[time_column(frame)] < live_from).sum())
        scorer = GraphScorer(train(frame.head(cut), threshold=threshold).state())
        scored = scorer.score_frame(frame.slice(cut), record=record)
        baselines = {"never_seen": never_seen(frame)[cut:], "midas_r": midas_r(frame)[cut:]}
        return cls(frame.slice(cut).hstack(scored).with_columns(**baselines), scorer)

    def print_ranking(self) -> None:
        labels = self.live["label"].to_numpy()
        print(f"{len(labels):,} rows scored, {np.count_nonzero(labels):,} of them attacks\n")
        print("| | AUC | AP |\n|---|---|---|")
        for name, column in (("oddlink", "score"), ("Never seen this pair", "never_seen"), ("MIDAS-R", "midas_r")):
            found = measure(labels, self.live[column].to_numpy())
            print(f"| {name} | {found.auc:.2f} | {found.ap:.2f} |")
