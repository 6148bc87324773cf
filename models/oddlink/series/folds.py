"""The parts of a history that are held out in turn."""

import itertools
from collections.abc import Iterator

import numpy as np

from oddlink.compiled import Array

FOLDS = 3


def folds(rows: int) -> Iterator[slice]:
    return itertools.starmap(slice, itertools.pairwise(np.linspace(0, rows, FOLDS + 1).astype(int).tolist()))


def splits(rows: int) -> Iterator[tuple[slice, Array]]:
    """Each fold, and which rows are outside it."""
    for fold in folds(rows):
        taught = np.ones(rows, bool)
        taught[fold] = False
        yield fold, taught
