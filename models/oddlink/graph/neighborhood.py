"""Whom a node talks to: a ring of its latest neighbors, and sketches of all of them."""

import math

import numpy as np

from oddlink.compiled import Record, kernel

RING = 16
SKETCH = 32
_FILTER_WORDS = 8
_FILTER_BITS = 64 * _FILTER_WORDS

NEIGHBORHOOD = np.dtype(
    [
        ("filter", "u8", (_FILTER_WORDS,)),  # a Bloom filter of its neighbors, one bit each
        ("ring", "u4", (RING,)),  # tags of distinct neighbors, the latest first; 0 pads
        ("near", "f4", (SKETCH,)),  # the sum of its neighbors' fixed vectors of ±1, which are the bits of their ids
        ("far", "f4", (SKETCH,)),  # the sum of its neighbors' `near`, normalised, as each was when they first met
        ("near_norm", "f4"),
        ("far_norm", "f4"),
        ("filter_bits", "u4"),
    ],
    align=True,
)

CLOSENESS = np.dtype(
    [
        (name, "f4")
        for name in (
            *("v_in_ring", "u_in_ring", "shared_ring", "shared", "shared_beyond_chance"),
            *("two_hops", "three_hops_from_u", "three_hops_from_v", "four_hops"),
        )
    ]
)


@kernel
def ring_tag(node_id: np.uint64) -> np.uint32:
    return np.uint32(node_id >> np.uint64(32)) | np.uint32(1)


@kernel
def _bits_set(word: np.uint64) -> int:
    """LLVM knows this as the population count, and emits one instruction."""
    word = word - ((word >> np.uint64(1)) & np.uint64(0x5555555555555555))
    word = (word & np.uint64(0x3333333333333333)) + ((word >> np.uint64(2)) & np.uint64(0x3333333333333333))
    word = (word + (word >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return int(np.int64((word * np.uint64(0x0101010101010101)) >> np.uint64(56)))


@kernel
def _rank(node: Record, tag: np.uint32) -> int:
    """Where a neighbor is in the ring, or RING."""
    rank = 0
    while rank < RING and node.ring[rank] != tag:
        rank += 1
    return rank


@kernel
def read_closeness(u: Record, v: Record, edge: Record, out: Record) -> None:
    out.v_in_ring = RING - _rank(u, ring_tag(edge.v_id))
    out.u_in_ring = RING - _rank(v, ring_tag(edge.u_id))
    shared = 0
    for first in range(RING):
        tag = u.ring[first]
        for second in range(RING):
            shared += (v.ring[second] == tag) & (tag != 0)
    out.shared_ring = shared

    shared = 0
    for word in range(_FILTER_WORDS):
        shared += _bits_set(u.filter[word] & v.filter[word])
    chance = u.filter_bits * v.filter_bits / _FILTER_BITS
    out.shared = 20.0 * shared / (1.0 + math.sqrt(u.filter_bits * v.filter_bits))
    out.shared_beyond_chance = (shared - chance) / math.sqrt(chance + 0.25)

    two = three_u = three_v = four = np.float32(0.0)
    for axis in range(SKETCH):
        two += u.near[axis] * v.near[axis]
        three_u += u.far[axis] * v.near[axis]
        three_v += u.near[axis] * v.far[axis]
        four += u.far[axis] * v.far[axis]
    out.two_hops = two / (u.near_norm * v.near_norm + 1e-6)
    out.three_hops_from_u = three_u / (u.far_norm * v.near_norm + 1e-6)
    out.three_hops_from_v = three_v / (u.near_norm * v.far_norm + 1e-6)
    out.four_hops = four / (u.far_norm * v.far_norm + 1e-6)


@kernel
def learn_ring(node: Record, neighbor_id: np.uint64) -> None:
    tag = ring_tag(neighbor_id)
    for rank in range(min(_rank(node, tag), RING - 1), 0, -1):
        node.ring[rank] = node.ring[rank - 1]
    node.ring[0] = tag


@kernel
def learn_acquaintance(u: Record, v: Record, edge: Record) -> None:
    """Two nodes meet for the first time."""
    _add_far(u, v)
    _add_far(v, u)
    _add_near(u, edge.v_id)
    _add_near(v, edge.u_id)


@kernel
def _add_far(node: Record, neighbor: Record) -> None:
    squares = np.float32(0.0)
    for axis in range(SKETCH):
        node.far[axis] += neighbor.near[axis] / (neighbor.near_norm + np.float32(1e-6))
        squares += node.far[axis] * node.far[axis]
    node.far_norm = math.sqrt(squares)


@kernel
def _add_near(node: Record, neighbor_id: np.uint64) -> None:
    squares = np.float32(0.0)
    for axis in range(SKETCH):
        node.near[axis] += 1.0 if (neighbor_id >> np.uint64(axis)) & np.uint64(1) else -1.0
        squares += node.near[axis] * node.near[axis]
    node.near_norm = math.sqrt(squares)
    word, bit = divmod(np.int64(neighbor_id >> np.uint64(40)) % _FILTER_BITS, 64)
    mask = np.uint64(1) << np.uint64(bit)
    node.filter_bits += (node.filter[word] & mask) == 0
    node.filter[word] |= mask
