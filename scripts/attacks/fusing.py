"""What the parts that catch attacks cost on the paper's anomalies: the served score against the network alone."""

from pathlib import Path

import numpy as np

from oddlink.bundle import Bundle
from oddlink.detectors.contract import TrainingOptions
from oddlink.events.files import read_history
from oddlink.scorer import GraphScorer
from oddlink.synthetic.injection import Splits, injected_splits, split_by_time
from oddlink.training.metrics import auc
from oddlink.training.train import train

SEEDS = (1001, 1002, 1003)


def report(data: Path) -> None:
    print("| Graph | Type | Ties hidden: the logit | The score | As served: the logit | The score |")
    print("|---" * 6 + "|")
    for name, file in (("UCI", "ml_uci.csv.gz"), ("Enron", "ml_enron.csv.gz")):
        frame = read_history([data / file]).ordered
        history = split_by_time(frame).train
        bundles = {hidden: train(history, options=TrainingOptions(hide_ties=hidden)) for hidden in (True, False)}
        for kind in ("t", "s-c", "t-s-c"):
            injected = [injected_splits(frame, kind, seed=seed) for seed in SEEDS]
            found = [[_aucs(bundle, splits, hidden) for splits in injected] for hidden, bundle in bundles.items()]
            print(f"| {name} | {kind} | {' | '.join(f'{mean:.2f}' for mean in np.mean(found, axis=1).flat)} |")


def _aucs(bundle: Bundle, splits: Splits, hide_ties: bool) -> list[float]:
    scorer = GraphScorer(bundle.state())
    scorer.score_frame(splits.validation, hide_ties=hide_ties)
    scored = scorer.score_frame(splits.test, hide_ties=hide_ties)
    return [auc(splits.test["label"].to_numpy(), scored[column].to_numpy()) for column in ("logit", "score")]
