"""The 64-bit hashes by which nodes, pairs, ids and categorical values are known. Stored state depends on them."""

from typing import NamedTuple

import numpy as np

from oddlink.compiled import Array, kernel
from oddlink.events.batch import Texts

NO_HASH = np.uint64(0)
"""Of no value. No text hashes to it."""
_FNV_START, _FNV_PRIME = np.uint64(0xCBF29CE484222325), np.uint64(0x100000001B3)
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_MIX_1, _MIX_2 = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)


class Hashed(NamedTuple):
    """A column of texts, with where each begins and its hash."""

    text: Array  # (bytes,) uint8
    starts: Array  # (texts + 1,) int64
    hashes: Array  # (texts,) uint64


def hash_texts(texts: Texts, count: int, prefix_bytes: int = 0) -> Hashed:
    """Hash `count` texts. One that holds nothing past its prefix gets NO_HASH."""
    hashed = Hashed(np.frombuffer(texts, np.uint8), np.empty(count + 1, np.int64), np.empty(count, np.uint64))
    if _hash_texts(hashed.text, hashed.starts, hashed.hashes, prefix_bytes) != count:
        raise ValueError(f"a column of the batch does not hold {count} texts")
    return hashed


def hash_text(text: str) -> np.uint64:
    """The hash of one text, such as a node's id from its name."""
    hashed: np.uint64 = hash_texts(text.encode(errors="replace").replace(b"\0", b"\xff") + b"\0", 1).hashes[0]
    return hashed


@kernel
def mix(value: np.uint64) -> np.uint64:
    """The finaliser of SplitMix64 (Steele, Lea and Flood 2014), kept off NO_HASH."""
    value = (value ^ (value >> np.uint64(30))) * _MIX_1
    value = (value ^ (value >> np.uint64(27))) * _MIX_2
    value ^= value >> np.uint64(31)
    return value if value != NO_HASH else _GOLDEN


@kernel
def combine(first: np.uint64, second: np.uint64) -> np.uint64:
    """One hash of two, in their order."""
    return mix(first * _GOLDEN + second)


@kernel
def pair_key(u_id: np.uint64, v_id: np.uint64, relation: int) -> np.uint64:
    return combine(u_id + np.uint64(relation), v_id)


@kernel
def _hash_texts(text: Array, starts: Array, hashes: Array, prefix_bytes: int) -> int:
    """FNV-1a, mixed. Returns how many texts there are."""
    count, value = 0, _FNV_START
    starts[0] = 0
    for index in range(len(text)):
        if text[index] != 0:
            value = (value ^ np.uint64(text[index])) * _FNV_PRIME
        elif count == len(hashes):
            return count + 1
        else:
            hashes[count] = mix(value) if index - starts[count] > prefix_bytes else NO_HASH
            count += 1
            starts[count] = index + 1
            value = _FNV_START
    return count
