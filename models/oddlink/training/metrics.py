"""How well scores rank anomalies above normal edges."""

from typing import NamedTuple

import numpy as np
from sklearn.metrics import average_precision_score, roc_auc_score

from oddlink.compiled import Array


class Metrics(NamedTuple):
    """Each in percent, as the paper gives them."""

    auc: float
    ap: float
    recall_at_k: float
    """Among the k highest scores, where k is the number of anomalies."""


def auc(labels: Array, scores: Array) -> float:
    return 100 * float(roc_auc_score(labels, scores))


def measure(labels: Array, scores: Array) -> Metrics:
    """`labels` is true for an anomaly, and holds both values."""
    return Metrics(auc(labels, scores), 100 * float(average_precision_score(labels, scores)), _recall(labels, scores))


def _recall(labels: Array, scores: Array) -> float:
    """Scores that tie for the last places share them, so the order of the rows does not matter."""
    k = int(labels.sum())
    cut = np.partition(scores, -k)[-k]
    above, tied = labels[scores > cut], labels[scores == cut]
    return 100 * float(above.sum() + (k - len(above)) * tied.mean()) / k
