"""A hash index over records that have a `key`: linear probing, at most half full. It is rebuilt on loading."""

import numpy as np

from oddlink.compiled import Array, kernel
from oddlink.graph.edges import BLANK
from oddlink.graph.hashing import NO_HASH
from oddlink.intrinsics import prefetch


def with_room(index: Array | None, entries: Array, used: int, wanted: int) -> Array:
    """An index of the first `used` entries that can hold `wanted`: the one given, if it can."""
    if index is not None and 2 * wanted <= len(index):
        return index
    index = np.zeros(1 << (2 * wanted).bit_length(), np.int32)
    _fill(index, entries, used)
    return index


@kernel
def _home(index: Array, key: np.uint64) -> int:
    return int(np.int64(key & np.uint64(len(index) - 1)))


@kernel
def find(index: Array, entries: Array, key: np.uint64) -> int:
    """The slot that has this key, or BLANK."""
    cell = _home(index, key)
    while index[cell] != BLANK and entries[index[cell]].key != key:
        cell = (cell + 1) & (len(index) - 1)
    return int(np.int64(index[cell]))


@kernel
def expect(index: Array, entries: Array, later: np.uint64, sooner: np.uint64) -> None:
    """Prefetch for two keys that will be looked up: the later one's cell, and the entry in the sooner one's."""
    prefetch(index, _home(index, later))
    prefetch(entries, index[_home(index, sooner)])


@kernel
def insert(index: Array, key: np.uint64, slot: int) -> None:
    cell = _home(index, key)
    while index[cell] != BLANK:
        cell = (cell + 1) & (len(index) - 1)
    index[cell] = slot


@kernel
def remove(index: Array, entries: Array, slot: int) -> None:
    """Take a slot out, and move back those that probed past it."""
    mask = len(index) - 1
    hole = _home(index, entries[slot].key)
    while index[hole] != slot:
        hole = (hole + 1) & mask
    cell = (hole + 1) & mask
    while index[cell] != BLANK:
        if (cell - _home(index, entries[index[cell]].key)) & mask >= (cell - hole) & mask:
            index[hole] = index[cell]
            hole = cell
        cell = (cell + 1) & mask
    index[hole] = BLANK


@kernel
def _fill(index: Array, entries: Array, used: int) -> None:
    for slot in range(1, used):
        if entries[slot].key != NO_HASH:
            insert(index, entries[slot].key, slot)
