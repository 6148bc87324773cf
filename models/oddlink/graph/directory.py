"""Which nodes and pairs a graph knows, in which slots; and from a batch's rows, the edges that the passes read."""

from typing import NamedTuple

import numpy as np

from oddlink.compiled import Array, Record, kernel
from oddlink.events.batch import HOST_PREFIX, USER_PREFIX, Batch, EdgeBatch, unpack_numbers
from oddlink.graph.clock import CLOCK, advance_clock, read_clock
from oddlink.graph.edges import (
    BENIGN,
    BLANK,
    EDGE,
    MALICIOUS,
    PLAIN,
    SOURCE_TO_DESTINATION,
    USER_TO_DESTINATION,
    USER_TO_SOURCE,
)
from oddlink.graph.encoding import Messages
from oddlink.graph.hashing import NO_HASH, Hashed, hash_text, hash_texts, pair_key
from oddlink.graph.index import expect, find, with_room
from oddlink.graph.slots import CENSUS, NODE_ENTRY, PAIR_ENTRY, admit, release
from oddlink.intrinsics import AHEAD
from oddlink.settings import Limits
from oddlink.state.state import State

NAME_BYTES = 256
_NODES, _PAIRS = 0, 1
_GRAPH = np.dtype([("rows", "i8"), ("frozen", "?")], align=True)
_DISPLACED = np.dtype([("slot", "i8"), ("name", "u1", (NAME_BYTES,))])

# The edges of a row, as (the end that is u, the end that is v, relation). A logon's ends are user, source, destination.
_PLAIN_SHAPE = np.array([(0, 1, PLAIN)])
LOGON_SHAPE = np.array([(0, 2, USER_TO_DESTINATION), (1, 2, SOURCE_TO_DESTINATION), (0, 1, USER_TO_SOURCE)])


class Rows(NamedTuple):
    """A batch as kernels read it."""

    names: Hashed  # one end after the other, each for all rows
    stamps: Array
    failed: Array
    shape: Array


def rows_of(batch: Batch) -> Rows:
    count, stamps = len(batch), unpack_numbers(batch.t)
    if isinstance(batch, EdgeBatch):
        return Rows(hash_texts(batch.u + batch.v, 2 * count), stamps, np.frombuffer(bytes(count), bool), _PLAIN_SHAPE)
    names = _prefixed(USER_PREFIX, batch.user) + _prefixed(HOST_PREFIX, batch.source + batch.destination)
    return Rows(hash_texts(names, 3 * count, len(USER_PREFIX)), stamps, np.frombuffer(batch.failed, bool), LOGON_SHAPE)


def canonical_order(rows: Rows, messages: Messages, order: Array) -> Array:
    """The rows in `order`, with those of each timestamp sorted by their content, not by how they came."""
    moments = np.cumsum(np.diff(rows.stamps, prepend=rows.stamps[:1]) != 0)
    content = messages.vectors.view(np.uint32).sum(axis=1, dtype=np.uint64) + messages.attributes.sum(axis=0)
    keys = content, rows.failed, *rows.names.hashes.reshape(-1, len(moments)), moments
    ordered: Array = order[np.lexsort([key[order] for key in keys])]
    return ordered


def _prefixed(prefix: str, texts: bytes) -> bytes:
    return (prefix.encode() + texts.replace(b"\0", b"\0" + prefix.encode()))[: -len(prefix)]


class _Book(NamedTuple):
    node_index: Array
    nodes: Array
    names: Array
    pair_index: Array
    pairs: Array
    census: Array
    clock: Array
    graph: Array
    displaced: Array


class Directory:
    def __init__(self, state: State, limits: Limits) -> None:
        self._state = state
        self.nodes, self.pairs = state.table("nodes"), state.table("pairs")
        self.nodes.use(1)
        self.pairs.use(1)
        self.nodes.declare("entry", NODE_ENTRY)
        self.nodes.declare("name", np.uint8, NAME_BYTES)
        self.pairs.declare("entry", PAIR_ENTRY)
        self.census = state.small("census", CENSUS, 2)
        self.census["cap"] = np.maximum((limits.nodes, limits.pairs), self.census["highest"])
        self._graph = state.small("graph", _GRAPH, 1)
        self._clock = state.small("clock", CLOCK, 1)
        self._node_index = with_room(None, self.nodes["entry"], self.nodes.used, self.nodes.used)
        self._pair_index = with_room(None, self.pairs["entry"], self.pairs.used, self.pairs.used)
        self._caps = self.census["cap"].tolist()
        self._displaced = np.zeros(1, _DISPLACED)
        """The nodes that the last rows placed have evicted, from 1 on. The first `slot` counts them."""

    def place(self, rows: Rows, order: Array, learn: bool, hide_ties: bool) -> Array:
        """The EDGE records of the rows in `order`. With `learn`, nodes and pairs are admitted and the clock moves."""
        most = len(order) * len(rows.shape)
        evicting = learn and self.nodes.used + 3 * len(order) > self._caps[0]
        self._displaced = np.zeros(1 + 3 * len(order) * evicting, _DISPLACED)
        if learn:
            self._reserve(3 * len(order), most)
        edges = np.zeros(most, EDGE)
        edges = edges[: _place(self._book(), rows, order, learn, hide_ties, edges)]
        if learn:
            self.nodes.use(int(self.census[_NODES]["highest"]) + 1)
            self.pairs.use(int(self.census[_PAIRS]["highest"]) + 1)
            _touch(edges, self.nodes.changed_at, self.pairs.changed_at, self._state.position)
        return edges

    def look_up(self, edges: Array) -> None:
        """Fill in the ids and pairs of EDGE records that have `u`, `v` and `relation`."""
        _look_up(self._book(), edges)

    def slot_of(self, name: str) -> int:
        return find(self._node_index, self.nodes["entry"], hash_text(name))

    def name_of(self, slot: int) -> str:
        name: str = self.nodes["name"][slot].tobytes().rstrip(b"\0").decode()
        return name

    def displaced(self) -> Array:
        """The `slot` and `name` of each node that the last rows placed have evicted. Earlier rows may implicate it."""
        return self._displaced[1 : 1 + self._displaced["slot"][0]]

    def pairs_of(self, slot: int) -> Array:
        """The slots of the pairs that a node is an end of."""
        pairs = self.pairs["entry"][: self.pairs.used]
        found = np.flatnonzero((pairs["u"] == slot) | (pairs["v"] == slot))
        edges = np.zeros(len(found), EDGE)
        for field in ("u", "v", "relation"):
            edges[field] = pairs[field][found]
        self.look_up(edges)
        own: Array = found[edges["pair"] == found]  # the others' ends were evicted, and their slots given away
        return own

    def pair_of(self, u: str, v: str, relation: int) -> int:
        return find(self._pair_index, self.pairs["entry"], np.uint64(pair_key(hash_text(u), hash_text(v), relation)))

    def set_verdict(self, pair: int, verdict: int, excuses: int = 0) -> None:
        """A pair with a verdict is not on probation. The excuses of the same verdict add up."""
        entry = self.pairs["entry"][pair]
        entry["excuses"] = excuses | (entry["excuses"] if entry["verdict"] == verdict else 0)
        self.census[_PAIRS]["established"] += not entry["established"]
        entry["verdict"], entry["established"] = verdict, True
        self.pairs.touch(pair, self._state.position)

    @property
    def now(self) -> float:
        """The stamp that the graph takes for the present."""
        return float(self._clock[0]["latest"])

    @property
    def frozen(self) -> bool:
        return bool(self._graph[0]["frozen"])

    @frozen.setter
    def frozen(self, frozen: bool) -> None:
        self._graph[0]["frozen"] = frozen

    def erase(self, slot: int) -> None:
        """Free a node and its pairs, and zero all that any pass keeps in their rows."""
        pairs = self.pairs_of(slot)
        for pair in pairs.tolist():
            release(self._pair_index, self.pairs["entry"], self.census[_PAIRS], pair)
        release(self._node_index, self.nodes["entry"], self.census[_NODES], slot)
        self.pairs.clear(pairs, self._state.position)
        self.nodes.clear(slot, self._state.position)

    def _reserve(self, nodes: int, pairs: int) -> None:
        nodes, pairs = min(self.nodes.used + nodes, self._caps[0] + 1), min(self.pairs.used + pairs, self._caps[1] + 1)
        self.nodes.reserve(nodes)
        self.pairs.reserve(pairs)
        self._node_index = with_room(self._node_index, self.nodes["entry"], self.nodes.used, nodes)
        self._pair_index = with_room(self._pair_index, self.pairs["entry"], self.pairs.used, pairs)

    def _book(self) -> _Book:
        nodes, pairs = self.nodes["entry"], self.pairs["entry"]
        names = self.nodes["name"]
        small = self.census, self._clock, self._graph, self._displaced
        return _Book(self._node_index, nodes, names, self._pair_index, pairs, *small)


@kernel
def _place(book: _Book, rows: Rows, order: Array, learn: bool, hide_ties: bool, edges: Array) -> int:
    placed, count = 0, len(rows.stamps)
    for step in range(len(order)):
        row = order[step]
        stamp = rows.stamps[row]
        if learn:
            advance_clock(book.clock[0], stamp)
            book.graph[0].rows += 1
        t, late, ahead = read_clock(book.clock[0], stamp)
        turn = book.graph[0].rows & 0xFFFFFFFF
        first = placed
        _expect(book, rows, order[min(step + 2 * AHEAD, len(order) - 1)], order[min(step + AHEAD, len(order) - 1)])
        for part in range(len(rows.shape)):
            u_text, v_text = rows.shape[part, 0] * count + row, rows.shape[part, 1] * count + row
            if rows.names.hashes[u_text] == NO_HASH or rows.names.hashes[v_text] == NO_HASH:
                continue
            edge = edges[placed]
            placed += 1
            edge.u_id, edge.v_id = rows.names.hashes[u_text], rows.names.hashes[v_text]
            edge.t, edge.stamp, edge.resumed, edge.late, edge.ahead = t, stamp, book.clock[0].resumed, late, ahead
            edge.row, edge.relation, edge.failed, edge.learn = row, rows.shape[part, 2], rows.failed[row], learn
            edge.u, edge.clear_u = _place_node(book, rows.names, u_text, edge, turn)
            edge.v, edge.clear_v = _place_node(book, rows.names, v_text, edge, turn)
            _place_pair(book, edge, turn)
        if placed > first:
            tied = hide_ties and step + 1 < len(order) and rows.stamps[order[step + 1]] == stamp
            edges[placed - 1].ends_group = not tied
    if placed:
        edges[placed - 1].ends_group = True
    return placed


@kernel
def _expect(book: _Book, rows: Rows, later: int, sooner: int) -> None:
    ids, count = rows.names.hashes, len(rows.stamps)
    for part in range(len(rows.shape)):
        u, v, relation = rows.shape[part, 0] * count, rows.shape[part, 1] * count, rows.shape[part, 2]
        far, near = (ids[u + later], ids[v + later], relation), (ids[u + sooner], ids[v + sooner], relation)
        expect(book.node_index, book.nodes, far[0], near[0])
        expect(book.node_index, book.nodes, far[1], near[1])
        expect(book.pair_index, book.pairs, pair_key(*far), pair_key(*near))
        expect(book.pair_index, book.pairs, _reverse_key(*far), _reverse_key(*near))


@kernel
def _reverse_key(u_id: np.uint64, v_id: np.uint64, relation: int) -> np.uint64:
    """The opposite of acting from a host is logging on to it."""
    return pair_key(u_id, v_id, USER_TO_DESTINATION) if relation == USER_TO_SOURCE else pair_key(v_id, u_id, relation)


@kernel
def _place_node(book: _Book, names: Hashed, text: int, edge: Record, turn: int) -> tuple[int, bool]:
    key = names.hashes[text]
    slot = find(book.node_index, book.nodes, key)
    if not edge.learn or (slot != BLANK and book.nodes[slot].turn == turn):  # a row counts once for each of its nodes
        return slot, False
    slot, fresh = admit(book.node_index, book.nodes, book.census[_NODES], key, edge.stamp, turn, edge.failed)
    if fresh:
        if book.names[slot, 0] != 0:
            _note_displaced(book, slot)
        start = names.starts[text]
        length = names.starts[text + 1] - 1 - start
        for offset in range(NAME_BYTES):
            book.names[slot, offset] = names.text[start + offset] if offset < length else 0
    return slot, fresh


@kernel
def _note_displaced(book: _Book, slot: int) -> None:
    book.displaced[0].slot += 1
    displaced = book.displaced[book.displaced[0].slot]
    displaced.slot = slot
    for offset in range(NAME_BYTES):
        displaced.name[offset] = book.names[slot, offset]


@kernel
def _place_pair(book: _Book, edge: Record, turn: int) -> None:
    key = pair_key(edge.u_id, edge.v_id, edge.relation)
    if edge.learn:
        census = book.census[_PAIRS]
        edge.pair, edge.clear_pair = admit(book.pair_index, book.pairs, census, key, edge.stamp, turn, edge.failed)
        entry = book.pairs[edge.pair]
        entry.u, entry.v, entry.relation = edge.u, edge.v, edge.relation
        known = entry.known and not edge.clear_pair
        edge.verdict, edge.excuses = entry.verdict, entry.excuses
        frozen_out = book.graph[0].frozen and not known and edge.verdict != BENIGN
        edge.withheld = edge.failed or edge.verdict == MALICIOUS or frozen_out
        entry.known = known or not edge.withheld
    else:
        edge.pair = find(book.pair_index, book.pairs, key)
        edge.verdict, edge.excuses = book.pairs[edge.pair].verdict, book.pairs[edge.pair].excuses
    edge.reverse = find(book.pair_index, book.pairs, _reverse_key(edge.u_id, edge.v_id, edge.relation))


@kernel
def _look_up(book: _Book, edges: Array) -> None:
    for index in range(len(edges)):
        edge = edges[index]
        edge.u_id, edge.v_id = book.nodes[edge.u].key, book.nodes[edge.v].key
        edge.pair = find(book.pair_index, book.pairs, pair_key(edge.u_id, edge.v_id, edge.relation))
        edge.reverse = find(book.pair_index, book.pairs, _reverse_key(edge.u_id, edge.v_id, edge.relation))


@kernel
def _touch(edges: Array, nodes_changed_at: Array, pairs_changed_at: Array, position: int) -> None:
    for index in range(len(edges)):
        edge = edges[index]
        nodes_changed_at[edge.u] = nodes_changed_at[edge.v] = pairs_changed_at[edge.pair] = position
