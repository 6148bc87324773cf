"""How much structure weighs against time in the one logit.

Where new pairs are everyday business, a wrong destination is only mildly unlikely, and benign edges at slightly odd
times would outrank it. Intruders show in structure, so that must not happen; but any more weight is taken from time.
"""

import numpy as np
from scipy.special import logsumexp

from oddlink.compiled import Array
from oddlink.detectors.contract import KINDS

STRUCTURE = 1 + KINDS.index("s-c")
_TRIED = np.arange(-0.75, 4.01, 0.25)
"""Structure never weighs much less than another kind, however well the history alone says that it could."""
_AFFORDABLE = 0.008
"""Of AUC on wrong destinations, against what their own class's logit reaches."""


def structure_prior(logits: Array, classes: Array, weights: Array) -> float:
    """The least log-odds to add to the class `s-c` at which sharing one logit costs it little. No label is used."""
    real, rewired = classes == 0, classes == STRUCTURE
    if not real.any() or not rewired.any():
        return 0.0

    def auc(scores: Array) -> float:
        order = np.argsort(scores[real])
        below = np.append(0.0, np.cumsum(weights[real][order])) / weights[real].sum()
        return float(below[np.searchsorted(scores[real][order], scores[rewired])].mean())

    own = logits[:, STRUCTURE] - logits[:, 0]
    others = logsumexp(np.delete(logits, [0, STRUCTURE], axis=1), axis=1) - logits[:, 0]
    enough = auc(own) - _AFFORDABLE
    return next(
        (float(prior) for prior in _TRIED if auc(np.logaddexp(own + prior, others)) >= enough), float(_TRIED[-1])
    )
