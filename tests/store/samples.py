"""A small bundle for a set of series."""

import functools

import numpy as np

from oddlink.series.history import History
from oddlink.series.train import train


@functools.cache
def series_bundle():
    return train(History(["a", "b", "c"], np.random.default_rng(0).normal(size=(300, 3))))
