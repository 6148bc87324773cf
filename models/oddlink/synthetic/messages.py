"""Choosing a message that does not fit an edge: the farthest, by cosine, of a few drawn from other edges."""

import numpy as np
import polars as pl

from oddlink.compiled import Array

CANDIDATES = 10
TRIES = 100


class Messages:
    """The messages of a split as vectors. A categorical column stands for its one-hot encoding."""

    def __init__(self, columns: pl.DataFrame, rows: int) -> None:
        numeric = [column for column in columns if column.dtype.is_numeric()]
        categorical = [column for column in columns if not column.dtype.is_numeric()]
        self._numbers = np.zeros((rows, len(numeric)))
        for place, column in enumerate(numeric):
            # Beside categories, a number in its own unit (bytes, say) would decide every cosine alone.
            scaled = (column - column.mean()) / (column.std() or 1.0) if categorical else column
            self._numbers[:, place] = np.nan_to_num(scaled.to_numpy())
        self._codes = np.zeros((rows, len(categorical)), np.int64)
        for place, column in enumerate(categorical):
            self._codes[:, place] = column.rank("dense").fill_null(0).to_numpy()
        self._squares = np.einsum("ij,ij->i", self._numbers, self._numbers) + len(categorical)

    @property
    def vary(self) -> bool:
        return bool((self._numbers != self._numbers[0]).any() or (self._codes != self._codes[0]).any())

    def unlike(self, rows: Array, random: np.random.Generator) -> Array:
        """For each of `rows`, a row whose message is wrong for it."""
        chosen: Array = rows.copy()
        # Where one message is most of the split, all the candidates can equal the edge's own: draw those again.
        for _ in range(TRIES if self.vary else 0):
            alike = (self._numbers[rows] == self._numbers[chosen]).all(1)
            alike &= (self._codes[rows] == self._codes[chosen]).all(1)
            if not alike.any():
                break
            chosen[alike] = self._farthest(rows[alike], random)
        return chosen

    def _farthest(self, rows: Array, random: np.random.Generator) -> Array:
        drawn = random.integers(len(self._squares), size=(len(rows), CANDIDATES))
        dot = np.einsum("id,ikd->ik", self._numbers[rows], self._numbers[drawn])
        dot += (self._codes[rows, None] == self._codes[drawn]).sum(2)
        own, others = self._squares[rows, None], self._squares[drawn]
        cosine = dot / np.maximum(np.sqrt(own * others), np.finfo(float).tiny)
        # Distance settles equal cosines, which is all there are for a message of one positive number.
        best = np.lexsort((2 * dot - own - others, cosine.round(9)))[:, 0]
        return drawn[np.arange(len(rows)), best]
