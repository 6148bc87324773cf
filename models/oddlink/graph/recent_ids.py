"""The ids of the latest rows, with their scores, by which a retry is told from a new edge."""

from typing import NamedTuple

import numpy as np

from oddlink.compiled import Array, kernel
from oddlink.events.batch import Batch
from oddlink.graph.edges import BLANK
from oddlink.graph.hashing import NO_HASH, hash_texts
from oddlink.graph.index import expect, find, insert, remove, with_room
from oddlink.intrinsics import AHEAD
from oddlink.state.state import State

_ENTRY = np.dtype([("key", "u8"), ("score", "f8")])
_NEW, _EARLIER_BATCH = -1, -2


class Sifted(NamedTuple):
    slots: Array  # (rows,) where a new row's id went, else BLANK
    repeats: Array  # (rows,) the row of this batch that a row repeats, or _NEW or _EARLIER_BATCH
    scores: Array  # (rows,) the first score of a row that repeats an earlier batch

    @property
    def duplicate(self) -> Array:
        duplicate: Array = self.repeats != _NEW
        return duplicate


class RecentIds:
    """A ring: the oldest id makes room for the newest."""

    def __init__(self, state: State, cap: int) -> None:
        self._state = state
        self._table = state.table("ids")
        self._table.use(1)
        self._table.declare("entry", _ENTRY)
        self._cap = max(cap, self._table.used - 1)
        self._hand = state.small("ids", np.int64, 1)
        self._index = with_room(None, self._table["entry"], self._table.used, self._table.used)

    def sift(self, batch: Batch) -> Sifted | None:
        """Find the duplicates, and remember the other rows' ids. None for a batch without ids."""
        keys = _keys_of(batch)
        if keys is None:
            return None
        room = min(self._table.used + len(keys), self._cap + 1)
        self._table.reserve(room)
        self._index = with_room(self._index, self._table["entry"], self._table.used, room)
        sifted = Sifted(np.zeros(len(keys), np.int64), np.full(len(keys), _NEW), np.zeros(len(keys)))
        self._table.use(_sift(self._index, self._table["entry"], self._hand, self._cap, keys, sifted) + 1)
        return sifted

    def settle(self, sifted: Sifted, scores: Array) -> None:
        """Keep the new rows' scores, and write the first score of each duplicate into `scores`."""
        _settle(self._table["entry"], self._table.changed_at, self._state.position, sifted, scores)


def _keys_of(batch: Batch) -> Array | None:
    retry_keys = None if batch.retry_keys is None else np.frombuffer(batch.retry_keys, "<u8").copy()
    if batch.ids is None:
        return retry_keys
    keys = hash_texts(batch.ids, len(batch)).hashes
    return keys if retry_keys is None else np.where(keys == NO_HASH, retry_keys, keys)


@kernel
def _sift(index: Array, entries: Array, hand: Array, cap: int, keys: Array, sifted: Sifted) -> int:
    """Until it is settled, a new entry's score is minus one minus its row. Returns the highest slot written."""
    highest = 0
    for row in range(len(keys)):
        expect(index, entries, keys[min(row + 2 * AHEAD, len(keys) - 1)], keys[min(row + AHEAD, len(keys) - 1)])
        if keys[row] == NO_HASH:
            continue
        slot = find(index, entries, keys[row])
        if slot != BLANK:
            score = entries[slot].score
            sifted.repeats[row] = int(-1.0 - score) if score < 0.0 else _EARLIER_BATCH
            sifted.scores[row] = score
            continue
        slot = hand[0] = hand[0] % cap + 1
        if entries[slot].key != NO_HASH:
            remove(index, entries, slot)
        entries[slot].key, entries[slot].score = keys[row], -1.0 - row
        insert(index, keys[row], slot)
        sifted.slots[row] = slot
        highest = max(highest, slot)
    return highest


@kernel
def _settle(entries: Array, changed_at: Array, position: int, sifted: Sifted, scores: Array) -> None:
    for row in range(len(scores)):
        if sifted.slots[row] != BLANK:
            entries[sifted.slots[row]].score = scores[row]
            changed_at[sifted.slots[row]] = position
        elif sifted.repeats[row] != _NEW:
            earlier = sifted.repeats[row] == _EARLIER_BATCH
            scores[row] = sifted.scores[row] if earlier else scores[sifted.repeats[row]]
