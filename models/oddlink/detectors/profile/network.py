"""The network as it is served: row by row, summing in a fixed order.

torch rounds differently at each batch size, and one flipped alert would split the replicas.
"""

import math
from typing import NamedTuple

import numpy as np

from oddlink.compiled import Array, kernel
from oddlink.detectors.contract import HEADS, KINDS, Logits
from oddlink.graph.memory import FEATURES, Features
from oddlink.intrinsics import dense

CLASSES = 1 + len(KINDS)
"""Benign, then the kinds."""
FIRST, SECOND = 64, 32
"""The widths of the hidden layers. The first is eight AVX registers."""
NAMED = FEATURES.itemsize // 4

_KINDS_OF_HEAD = np.array([[head == "overall" or head[0] in kind for kind in KINDS] for head in HEADS])
_ONE_AS_BITS, _MANTISSA_BITS = 0x3F800000, 23
_BOW = np.float32(0.3466)
"""log2(1 + f) is f + _BOW f (1 - f), to within 0.005, for f from 0 to 1."""
_MARGIN, _OWN_MARGIN, _ODDS_BEYOND = 1.0, 3.0, 4.0
"""A number so many deviations past the history's range, and from what is usual at both ends, gains such log-odds for
each one more. Wrong messages in training are real edges' messages, so the network learns nothing of such values."""
_OF_MESSAGE = tuple(1 + KINDS.index(kind) for kind in ("c", "t-c", "s-c"))


class Network(NamedTuple):
    """Weights are (inputs, outputs). The first layer takes squashed features, clipped to the range of training."""

    lowest: Array
    highest: Array
    first: Array
    first_bias: Array
    second: Array
    second_bias: Array
    last: Array
    last_bias: Array
    priors: Array  # log-odds added to each kind in the heads. The kind that is named is the likeliest without them.


def inputs_of(features: Features) -> Array:
    """(edges, inputs) float32: every feature, squashed."""
    edges, context = features.context.shape
    inputs = np.zeros((edges, NAMED + context), np.float32)
    _squash_rows(_as_floats(features), features.context, inputs)
    return inputs


def run(network: Network, features: Features) -> Logits:
    edges = len(features.named)
    logits = Logits(np.empty((edges, len(HEADS)), np.float32), np.empty(edges, np.uint8))
    scratch = np.zeros((4, max(len(network.first), FIRST)), np.float32)
    _run(network, _as_floats(features), features.context, scratch, logits)
    return logits


def _as_floats(features: Features) -> Array:
    return features.named.view(np.float32).reshape(-1, NAMED)


@kernel
def _squashed(value: np.float32) -> np.float32:
    """About log2(1 + |value|), with its sign. It is read off the float's bits, which vectorises where log does not."""
    bits = np.float32(np.float32(1.0) + abs(value)).view(np.int32) - np.int32(_ONE_AS_BITS)
    linear = np.float32(np.int32(bits)) * np.float32(2.0**-_MANTISSA_BITS)
    fraction = linear - np.floor(linear)
    return np.copysign(linear + _BOW * fraction * (np.float32(1.0) - fraction), value)  # type: ignore[no-any-return]


@kernel
def _squash(named: Array, context: Array, out: Array) -> None:
    for index in range(NAMED):
        out[index] = _squashed(named[index])
    for index in range(len(context)):
        out[NAMED + index] = _squashed(context[index])


@kernel
def _squash_rows(named: Array, context: Array, out: Array) -> None:
    for row in range(len(named)):
        _squash(named[row], context[row], out[row])


_first_layer, _second_layer, _last_layer = dense(FIRST), dense(SECOND), dense(CLASSES)


@kernel
def _run(network: Network, named: Array, context: Array, scratch: Array, logits: Logits) -> None:
    inputs, first, second, classes = scratch[0], scratch[1], scratch[2], scratch[3]
    for row in range(len(named)):
        _squash(named[row], context[row], inputs)
        for index in range(len(network.lowest)):
            inputs[index] = min(max(inputs[index], network.lowest[index]), network.highest[index])
        _first_layer(inputs, network.first, network.first_bias, first)
        for index in range(FIRST):
            first[index] = max(first[index], np.float32(0.0))
        _second_layer(first, network.second, network.second_bias, second)
        for index in range(SECOND):
            second[index] = max(second[index], np.float32(0.0))
        _last_layer(second, network.last, network.last_bias, classes)
        beyond = np.float32(_ODDS_BEYOND * _beyond_history(network, context[row]))
        for kind in _OF_MESSAGE:
            classes[kind] += beyond
        logits.kinds[row] = _heads(classes, network.priors, logits.heads[row])


@kernel
def _beyond_history(network: Network, context: Array) -> float:
    """By how many deviations the message's farthest number is out. One that drifts is near its ends' recent means."""
    width, farthest = len(context) // 3, 0.0
    for axis in range(width):
        value = context[axis]
        from_usual = min(abs(value - context[width + axis]), abs(value - context[2 * width + axis])) - _OWN_MARGIN
        if from_usual > farthest:
            bound = (network.highest if value > 0.0 else network.lowest)[NAMED + axis]
            farthest = max(farthest, min(from_usual, abs(value) - (2.0 ** abs(bound) - 1.0) - _MARGIN))
    return farthest


@kernel
def _heads(classes: Array, priors: Array, heads: Array) -> int:
    """Each head is the log-odds of its kinds against benign. Returns the likeliest kind."""
    likeliest = 0
    for kind in range(len(KINDS)):
        if classes[1 + kind] > classes[1 + likeliest]:
            likeliest = kind
    top = classes[1 + likeliest]
    for kind in range(len(KINDS)):
        classes[1 + kind] = math.exp(max(classes[1 + kind] + priors[kind] - top, np.float32(-60.0)))
    for head in range(len(HEADS)):
        odds = np.float32(0.0)
        for kind in range(len(KINDS)):
            if _KINDS_OF_HEAD[head, kind]:
                odds += classes[1 + kind]
        heads[head] = math.log(odds) + top - classes[0]
    return likeliest
