"""From a network's logit for each kind of anomaly to the heads that the scorer reads."""

import math

import numpy as np

from oddlink.compiled import Array, kernel
from oddlink.detectors.contract import HEADS, KINDS, Logits

_KINDS_OF_HEAD = {"overall": KINDS, "structure": ("s-c", "t-s-c"), "time": ("t", "t-c"), "context": ("c", "t-c")}
"""Narrower than `profile`'s: with a wrong destination, a network need not have noticed the time or the message."""
_STEPS_PER_UNIT = 4096
"""Logits are rounded to this grid, some hundred times coarser than the rounding of two processors differs."""


class Heads:
    """A head's odds are the sum of those of its kinds. Kinds that training never saw are left out.

    `structure_prior` is added to the log-odds of `s-c`. The kind that is named is the likeliest without it.
    """

    def __init__(self, trained: list[str], structure_prior: float) -> None:
        self._priors = np.array([structure_prior if kind == "s-c" else 0.0 for kind in KINDS])
        self._members = np.array(
            [[kind in trained and kind in _KINDS_OF_HEAD[head] for kind in KINDS] for head in HEADS]
        )

    def __call__(self, by_kind: Array) -> Logits:
        logits = Logits(np.empty((len(by_kind), len(HEADS)), np.float32), np.empty(len(by_kind), np.uint8))
        _combine(by_kind, self._members, self._priors, *logits)
        return logits


@kernel
def _combine(by_kind: Array, members: Array, priors: Array, heads: Array, kinds: Array) -> None:
    for edge in range(len(by_kind)):
        for head in range(len(members)):
            top, likeliest = -math.inf, 0
            for kind in range(members.shape[1]):
                if members[head, kind] and by_kind[edge, kind] > top:
                    top, likeliest = by_kind[edge, kind], kind
            odds = 0.0
            for kind in range(members.shape[1]):
                if members[head, kind]:
                    odds += math.exp(by_kind[edge, kind] + priors[kind] - top)
            heads[edge, head] = np.rint((top + math.log(odds)) * _STEPS_PER_UNIT) / _STEPS_PER_UNIT if odds else np.nan
            if head == 0:
                kinds[edge] = likeliest
