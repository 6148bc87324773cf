"""How a message becomes a short vector. Memory holds means of these vectors, so a retrained model must encode alike."""

import hashlib
import math
from typing import NamedTuple

import msgspec
import numpy as np

from oddlink.compiled import Array, kernel
from oddlink.events.batch import Batch, Column, pack_numbers
from oddlink.graph.hashing import NO_HASH, combine, hash_text, hash_texts

MAX_WIDTH = 32
SKETCH_WIDTH = 12
"""Each categorical value adds its own fixed vector of ±½ here. Two values get the same one once in 4,096 times."""
_FARTHEST = 6.0
"""Standard deviations past which a number grows as its logarithm."""
_NO_NUMBER = pack_numbers([None])


class Scale(msgspec.Struct, frozen=True):
    """A numeric column is read as (x - mean) / spread, where x is asinh(value / unit) if there is a unit."""

    name: str
    unit: float
    mean: float
    spread: float


class Encoding(msgspec.Struct, frozen=True):
    columns: list[Column] | None = None
    """All that a message may hold, in order. None for a graph with no bundle, which reads any categorical column."""
    numeric: list[Scale] = []
    categorical: list[str] = []
    """Those whose values repeat. The others, such as session ids, say nothing about what is usual."""
    optional: list[str] = []
    """Columns that the history often lacks. For them no value is a value; for the others it is not known."""
    components: int = 0
    """How many principal components the numeric columns are reduced to, or 0 if they are kept as they are."""

    @property
    def width(self) -> int:
        return (self.components or len(self.numeric)) + (SKETCH_WIDTH if self.categorical else 0)


class Messages(NamedTuple):
    vectors: Array  # (rows, width) float32
    attributes: Array  # (columns, rows) uint64: the hash of each categorical column's name and value, or NO_HASH
    unknown: Array  # (rows,) uint32: see EDGE


class Encoder:
    def __init__(self, encoding: Encoding, projection: Array | None = None) -> None:
        """`projection` is (numeric columns, components)."""
        self.encoding = encoding
        self.projection = np.zeros((0, 0), np.float32) if projection is None else np.array(projection, np.float32)
        self._scales = np.array([(s.unit, s.mean, s.spread) for s in encoding.numeric]).reshape(-1, 3)
        self._names = sorted(encoding.categorical)
        self._name_hashes = _hash_names(self._names)
        self._width = encoding.width
        numeric = encoding.components or len(encoding.numeric)
        axes = [2**numeric - 1 if encoding.components else 1 << axis for axis in range(len(encoding.numeric))]
        axes += [2**encoding.width - 2**numeric] * len(self._names)
        names = [*(scale.name for scale in encoding.numeric), *self._names]
        self._axes = np.array(
            [bits * (name not in encoding.optional) & 0xFFFFFFFF for name, bits in zip(names, axes, strict=True)],
            np.uint32,
        )

    @property
    def fingerprint(self) -> str:
        return hashlib.sha256(msgspec.json.encode(self.encoding) + self.projection.tobytes()).hexdigest()[:16]

    def encode(self, batch: Batch) -> Messages:
        rows, names, name_hashes = len(batch), self._names, self._name_hashes
        if self.encoding.columns is None:
            names = sorted(batch.categorical)
            name_hashes = _hash_names(names)
        texts = b"".join([batch.categorical.get(name) or bytes(rows) for name in names])
        attributes = hash_texts(texts, len(names) * rows).hashes.reshape(len(names), rows)
        numbers = b"".join([batch.numeric.get(scale.name) or _NO_NUMBER * rows for scale in self.encoding.numeric])
        messages = Messages(np.zeros((rows, self._width), np.float32), attributes, np.zeros(rows, np.uint32))
        values = np.frombuffer(numbers).reshape(len(self._scales), rows)
        _encode(values, self._scales, self.projection, name_hashes, self._axes, messages)
        return messages


def _hash_names(names: list[str]) -> Array:
    return np.array([hash_text(name) for name in names], np.uint64)


@kernel
def _standardised(value: float, unit: float, mean: float, spread: float) -> np.float32:
    if math.isnan(value):
        return np.float32(0.0)
    z = ((math.asinh(value / unit) if unit > 0.0 else value) - mean) / spread
    if abs(z) > _FARTHEST:
        z = math.copysign(_FARTHEST + math.log1p(min(abs(z) - _FARTHEST, 1e12)), z)
    return np.float32(z)


@kernel
def _encode(values: Array, scales: Array, projection: Array, names: Array, axes: Array, out: Messages) -> None:
    """`axes` has, for each numeric and then each sketched column, the bits of those that are unknown without it."""
    rows, width = out.vectors.shape
    sketch = len(axes) > len(values)
    for row in range(rows):
        vector = out.vectors[row]
        for column in range(len(values)):
            z = _standardised(values[column, row], scales[column, 0], scales[column, 1], scales[column, 2])
            if math.isnan(values[column, row]):
                out.unknown[row] |= axes[column]
            elif projection.size:
                for component in range(projection.shape[1]):
                    vector[component] += z * projection[column, component]
            else:
                vector[column] = z
        for column in range(len(names)):
            if out.attributes[column, row] == NO_HASH:
                out.unknown[row] |= axes[len(values) + column] if sketch else 0
                continue
            hashed = out.attributes[column, row] = combine(names[column], out.attributes[column, row])
            for bit in range(SKETCH_WIDTH if sketch else 0):
                sign = np.float32((hashed >> np.uint64(bit)) & np.uint64(1)) - np.float32(0.5)
                vector[width - SKETCH_WIDTH + bit] += sign
