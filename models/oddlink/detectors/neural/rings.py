"""Each node's most recent neighbors, and the neighborhoods that networks read from them."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import DTypeLike

from oddlink.compiled import Array, Record, kernel
from oddlink.graph.edges import BLANK
from oddlink.state.state import State

NOBODY = 0
"""The id of padding in a neighborhood, and of an empty or erased entry in a ring."""

_HEAD = np.dtype([("owner", "u8"), ("written", "i8")], align=True)
_ENTRY = np.dtype([("node", "u8"), ("t", "f8"), ("slot", "i8")], align=True)


class Reach(NamedTuple):
    """How much of the graph a network reads around each end of an edge."""

    ring: int  # entries kept for each node
    first_hop: int
    second_hop: int = 0  # for each neighbor of the first hop

    @property
    def tokens(self) -> int:
        return 1 + self.first_hop * (1 + self.second_hop)


class Neighborhoods(NamedTuple):
    """(edges, 2 ends, tokens): the end itself, its neighbors from the newest back, then those of each in turn."""

    ids: Array  # uint64; NOBODY for padding, whose other fields are zero
    slots: Array  # int32; BLANK for a node that has been evicted since
    ages: Array  # float32 seconds before the edge
    payloads: Array  # (edges, 2, tokens, width)

    @classmethod
    def empty(cls, edges: int, reach: Reach, payload: DTypeLike, width: int) -> Self:
        shape = (edges, 2, reach.tokens)
        return cls(
            np.zeros(shape, np.uint64),
            np.zeros(shape, np.int32),
            np.zeros(shape, np.float32),
            np.zeros((*shape, width), payload),
        )


class Rings:
    """A ring for every node. An entry's payload is its edge's message when serving, and its row when training."""

    def __init__(self, state: State, reach: Reach, payload: DTypeLike, width: int) -> None:
        self._state = state
        self._reach = reach
        nodes = state.table("nodes")
        nodes.declare("neural.ring_head", _HEAD)
        nodes.declare("neural.ring", _ENTRY, reach.ring)
        nodes.declare("neural.ring_payload", payload, reach.ring, width)

    def replay(self, log: Array, payloads: Array, learned: int, asked: Array, seen: Array, out: Neighborhoods) -> None:
        """Read each edge of `asked` once the first `seen` edges of the log are learned, of which `learned` now are."""
        _replay(*self._columns(), log, payloads, learned, asked, seen, self._reach.first_hop, *out)

    def learn(self, log: Array, payloads: Array) -> None:
        _learn(*self._columns(), log, payloads, 0, len(log))

    def erase(self, node_id: int) -> None:
        nodes = self._state.table("nodes")
        _, entries, payloads = self._columns()
        slots, places = np.nonzero(entries["node"][: nodes.used] == np.uint64(node_id))
        entries[slots, places] = 0
        payloads[slots, places] = 0
        nodes.touch(slots, self._state.position)

    def _columns(self) -> tuple[Array, Array, Array]:
        nodes = self._state.table("nodes")
        return nodes["neural.ring_head"], nodes["neural.ring"], nodes["neural.ring_payload"]


def group_starts(records: Array) -> Array:
    """For each edge, how many edges it sees: those before its group."""
    starts = np.empty(len(records), np.int64)
    _find_starts(records, starts)
    return starts


@kernel
def _find_starts(records: Array, starts: Array) -> None:
    start = 0
    for index in range(len(records)):
        starts[index] = start
        if records[index].ends_group:
            start = index + 1


@kernel
def _replay(
    heads: Array,
    entries: Array,
    kept: Array,
    log: Array,
    payloads: Array,
    learned: int,
    asked: Array,
    seen: Array,
    first_hop: int,
    ids: Array,
    slots: Array,
    ages: Array,
    out: Array,
) -> None:
    second_hop = (ids.shape[2] - 1 - first_hop) // first_hop
    for index in range(len(asked)):
        _learn(heads, entries, kept, log, payloads, learned, seen[index])
        learned = seen[index]
        edge = asked[index]
        for end in range(2):
            node, slot = (edge.u_id, edge.u) if end == 0 else (edge.v_id, edge.v)
            tokens = (ids[index, end], slots[index, end], ages[index, end], out[index, end])
            ids[index, end, 0], slots[index, end, 0], ages[index, end, 0] = node, slot, 0
            out[index, end, 0] = 0
            _read(heads, entries, kept, node, slot, edge.t, np.float32(-1), 1, first_hop, tokens)
            for hop in range(first_hop if second_hop else 0):
                via, via_slot, via_age = tokens[0][1 + hop], tokens[1][1 + hop], tokens[2][1 + hop]
                start = 1 + first_hop + hop * second_hop
                _read(heads, entries, kept, via, via_slot, edge.t, via_age, start, second_hop, tokens)


@kernel
def _read(
    heads: Array,
    entries: Array,
    kept: Array,
    node: int,
    slot: int,
    now: float,
    older_than: np.float32,
    start: int,
    count: int,
    tokens: tuple[Array, Array, Array, Array],
) -> None:
    """Fill `count` tokens from `start` with a node's newest entries past an age, and pad the rest."""
    ids, slots, ages, out = tokens
    length = entries.shape[1]
    written = heads[slot].written if heads[slot].owner == node else 0
    token, place = start, written % length
    for _ in range(min(written, length)):
        place = place - 1 if place else length - 1
        entry = entries[slot, place]
        age = np.float32(max(now - entry.t, 0.0))  # a late edge takes what came after it as just past
        if entry.node == NOBODY or age <= older_than:
            continue
        ids[token], ages[token] = entry.node, age
        slots[token] = entry.slot if heads[entry.slot].owner == entry.node else BLANK
        _copy(kept[slot, place], out[token])
        token += 1
        if token == start + count:
            return
    for padding in range(token, start + count):
        ids[padding], slots[padding], ages[padding] = NOBODY, BLANK, 0
        out[padding] = 0


@kernel
def _learn(heads: Array, entries: Array, kept: Array, log: Array, payloads: Array, start: int, stop: int) -> None:
    for index in range(start, stop):
        edge = log[index]
        if not edge.learn:
            continue
        _claim(heads[edge.u], entries[edge.u], kept[edge.u], edge.u_id, edge.u)
        _claim(heads[edge.v], entries[edge.v], kept[edge.v], edge.v_id, edge.v)
        if edge.withheld:
            continue
        _append(heads, entries, kept, edge.u, edge.v_id, edge.v, edge.t, payloads[edge.row])
        if edge.u_id != edge.v_id:
            _append(heads, entries, kept, edge.v, edge.u_id, edge.u, edge.t, payloads[edge.row])


@kernel
def _claim(head: Record, ring: Array, kept: Array, node: int, slot: int) -> None:
    """Empty a ring whose slot has passed to another node."""
    if slot == BLANK or head.owner == node:
        return
    for place in range(min(head.written, len(ring))):
        ring[place].node, ring[place].t, ring[place].slot = NOBODY, 0.0, BLANK
        kept[place] = 0
    head.owner, head.written = node, 0


@kernel
def _append(
    heads: Array, entries: Array, kept: Array, slot: int, peer: int, peer_slot: int, t: float, payload: Array
) -> None:
    if slot == BLANK:
        return
    place = heads[slot].written % entries.shape[1]
    entry = entries[slot, place]
    entry.node, entry.t, entry.slot = peer, t, peer_slot
    _copy(payload, kept[slot, place])
    heads[slot].written += 1


@kernel
def _copy(source: Array, target: Array) -> None:
    for column in range(len(source)):
        target[column] = source[column]
