"""What makes a row a repeat: the same time with the same values, or without a time the same retry key."""

import functools

import numpy as np

from oddlink.compiled import Array, kernel
from oddlink.events.batch import EdgeBatch, Texts, unpack_numbers
from oddlink.graph.hashing import NO_HASH, combine, hash_texts, mix
from oddlink.series.batch import SeriesBatch


def keyed(batch: SeriesBatch) -> EdgeBatch:
    """The rows' keys, in the form that `RecentIds` sifts."""
    keys = np.frombuffer(batch.retry_keys or bytes(len(batch.t)), "<u8").copy()
    t, values = unpack_numbers(batch.t), batch.matrix()
    _key_timed_rows(t, t.view(np.uint64), values, values.view(np.uint64), _hashes(batch.names), keys)
    return EdgeBatch(t=batch.t, u=b"", v=b"", retry_keys=keys.tobytes())


@functools.lru_cache(maxsize=64)
def _hashes(names: Texts) -> Array:
    return hash_texts(names, names.count(0)).hashes


@kernel
def _key_timed_rows(t: Array, t_bits: Array, values: Array, bits: Array, names: Array, keys: Array) -> None:
    """A sum over the values that are there, so that neither the order of the columns nor an empty one matters."""
    for row in range(len(t)):
        if not np.isnan(t[row]):
            total = NO_HASH
            for column in range(len(names)):
                if not np.isnan(values[row, column]):
                    total += combine(names[column], mix(bits[row, column]))
            keys[row] = combine(mix(t_bits[row]), total)
