"""Giving slots to nodes and pairs, and taking them back when the table is at its cap.

A newcomer is on probation until it succeeds again a while after its first edge. Those on probation are evicted first,
in the order of their slots, so a flood of one-off or failing names displaces only itself.
"""

import numpy as np

from oddlink.compiled import Array, Record, kernel
from oddlink.graph.edges import BLANK, UNJUDGED
from oddlink.graph.hashing import NO_HASH
from oddlink.graph.index import find, insert, remove

_PROBATION_SECONDS = 60.0
_MOST_ESTABLISHED = 0.9
"""Of the cap. The rest is always left to newcomers, who could otherwise never stay long enough to be established."""
_CANDIDATES = 16
"""Established entries looked at to find a stale one."""

_ENTRY = [
    ("key", "u8"),
    ("first", "f8"),  # stamps
    ("last", "f8"),
    ("count", "u4"),
    ("turn", "u4"),  # the low bits of the number of the last row that had it
]
NODE_ENTRY = np.dtype([*_ENTRY, ("established", "?"), ("verdict", "u1")], align=True)
PAIR_ENTRY = np.dtype(
    [
        *_ENTRY,
        ("u", "i4"),
        ("v", "i4"),
        ("established", "?"),
        ("verdict", "u1"),
        ("excuses", "u1"),  # of a benign verdict
        ("relation", "u1"),
        ("known", "?"),
    ],
    align=True,
)
CENSUS = np.dtype([(name, "i8") for name in ("cap", "highest", "live", "established", "hand", "evicted")])


@kernel
def admit(
    index: Array, entries: Array, census: Record, key: np.uint64, stamp: float, turn: int, failed: bool
) -> tuple[int, bool]:
    """Count a row for this key. Returns its slot, and whether the slot was just given to it."""
    slot = find(index, entries, key)
    fresh = slot == BLANK
    if fresh:
        slot = _vacate(index, entries, census, turn)
        entries[slot].key = key
        entries[slot].first = entries[slot].last = stamp
        entries[slot].count = 0
        entries[slot].established = False
        entries[slot].verdict = UNJUDGED
        insert(index, key, slot)
        census.live += 1
    entry = entries[slot]
    entry.count += entry.count < 0xFFFFFFFF
    entry.turn = turn
    entry.last = max(entry.last, stamp)
    if not (entry.established or failed) and abs(stamp - entry.first) >= _PROBATION_SECONDS:
        entry.established = True
        census.established += 1
    return slot, fresh


@kernel
def release(index: Array, entries: Array, census: Record, slot: int) -> None:
    remove(index, entries, slot)
    census.live -= 1
    census.established -= entries[slot].established
    entries[slot].key = NO_HASH
    entries[slot].established = False


@kernel
def _vacate(index: Array, entries: Array, census: Record, turn: int) -> int:
    """An empty slot. The nodes and pairs of the row in hand are never evicted."""
    if census.highest < census.cap:
        census.highest += 1
        return int(census.highest)
    crowded = census.established > _MOST_ESTABLISHED * census.cap
    victim, stalest, looked_at = BLANK, -1, 0
    while looked_at < (_CANDIDATES if crowded else 1):
        census.hand = census.hand % census.cap + 1
        entry = entries[census.hand]
        if entry.key == NO_HASH:
            return int(census.hand)
        idle = int(turn - np.int64(entry.turn)) & 0xFFFFFFFF
        if entry.established == crowded and idle > 0:
            looked_at += 1
            if idle > stalest and entry.verdict == UNJUDGED:
                victim, stalest = census.hand, idle
            elif victim == BLANK:
                victim = census.hand
    release(index, entries, census, victim)
    census.evicted += 1
    return victim
