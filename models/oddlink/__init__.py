"""Anomaly scores for the edges of a graph, with the neighbors implicated.

    bundle = oddlink.train(history)
    scores = oddlink.score(new, bundle)
    why = oddlink.explain(new, bundle)

Each name is imported on first use, so that importing the package costs nothing.
"""

import importlib
from typing import TYPE_CHECKING

from oddlink.errors import BundleError, InputError, OddlinkError, TrainingError

if TYPE_CHECKING:
    from oddlink.bundle import Bundle
    from oddlink.notebook import InputWarning, explain, incidents, inspect, read, score, train
    from oddlink.settings import Threshold

__all__ = [
    "Bundle",
    "BundleError",
    "InputError",
    "InputWarning",
    "OddlinkError",
    "Threshold",
    "TrainingError",
    "explain",
    "incidents",
    "inspect",
    "read",
    "score",
    "train",
]

_HOMES = {"Bundle": "oddlink.bundle", "Threshold": "oddlink.settings"}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'oddlink' has no attribute {name!r}")
        return getattr(importlib.import_module(_HOMES.get(name, "oddlink.notebook")), name)


def __dir__() -> list[str]:
    return __all__
