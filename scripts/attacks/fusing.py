"""What the parts that catch attacks cost on the paper's anomalies: the served score against the network alone."""

from pathlib import Path

import numpy as np

from oddlink.detectors.contract import TrainingOptions
from oddlink.events.files import read_history
from oddlink.scorer import GraphScorer
from oddlink.synthetic.injection import injected_splits, split_by_time
from oddlink.training.metrics import auc
from oddlink.training.train import train

SEEDS = (1001, 1002, 1003)


def report(data: Path) -> None:
    print("| Graph | Type | The network's logit | The score |\n|---|---|---|---|")
    for name, file in (("UCI", "ml_uci.csv.gz"), ("Enron", "ml_enron.csv.gz")):
        frame = read_history([data / file]).ordered
        bundle = train(split_by_time(frame).train, options=TrainingOptions(hide_ties=True))
        for kind in ("t", "s-c", "t-s-c"):
            found = []
            for seed in SEEDS:
                splits, scorer = injected_splits(frame, kind, seed=seed), GraphScorer(bundle.state())
                scorer.score_frame(splits.validation, hide_ties=True)
                scored, labels = scorer.score_frame(splits.test, hide_ties=True), splits.test["label"].to_numpy()
                found.append([auc(labels, scored[column].to_numpy()) for column in ("logit", "score")])
            logit, score = np.mean(found, axis=0)
            print(f"| {name} | {kind} | {logit:.2f} | {score:.2f} |")
