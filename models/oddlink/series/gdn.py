"""The Graph Deviation Network (Deng and Hooi 2021) as served: row by row, without torch. gdn_network trains it."""

import math
from typing import NamedTuple

import numpy as np

from oddlink.compiled import Array, kernel
from oddlink.series.detector import Detector, Expectation, Lesson, Weights
from oddlink.series.graphs import NO_NEIGHBOR, Graph
from oddlink.series.inputs import Inputs
from oddlink.series.stand_ins import stand_in, stand_ins
from oddlink.series.sums import relations_of

LEAK = 0.2


class Layers(NamedTuple):
    """The trained network. What depends only on a node's embedding is already multiplied out."""

    neighbors: Array  # (series, places)
    encoder: Array  # (window, width)
    encoder_bias: Array  # (width,)
    attention: Array  # (2, width): for the node that listens, and the one that is heard
    attention_bias: Array  # (2, series)
    readout: Array  # (series, width)
    readout_bias: Array  # (series,)


def _fit(lesson: Lesson) -> Weights:
    from oddlink.series.gdn_network import fit_network

    weights = fit_network(lesson)
    lesson = lesson._replace(graph=Graph.among(weights))
    return weights | stand_ins(lesson, relations_of(lesson))


def _expect(weights: Weights, inputs: Inputs, expectation: Expectation) -> None:
    stand_in(weights, inputs)
    forecast(Layers(*(weights[name] for name in Layers._fields)), inputs, expectation)


def forecast(layers: Layers, inputs: Inputs, expectation: Expectation) -> None:
    size, width = layers.readout.shape
    _forward(layers, inputs, expectation, np.empty((size, width)), np.empty((3, size)), np.empty(width))


@kernel
def _forward(layers: Layers, inputs: Inputs, out: Expectation, encoded: Array, marks: Array, heard: Array) -> None:
    size, width = layers.readout.shape
    listens, speaks, doubts = marks[0], marks[1], marks[2]
    for row in range(len(inputs.values)):
        for series in range(size):
            for unit in range(width):
                encoded[series, unit] = layers.encoder_bias[unit]
            for lag in range(len(layers.encoder)):
                for unit in range(width):
                    encoded[series, unit] += inputs.values[row, lag + 1, series] * layers.encoder[lag, unit]
            listens[series] = layers.attention_bias[0, series] + _dot(encoded[series], layers.attention[0])
            speaks[series] = layers.attention_bias[1, series] + _dot(encoded[series], layers.attention[1])
            doubts[series] = inputs.doubt[row, 1, series]
        for series in range(size):
            doubt = _attend(series, layers.neighbors[series], marks, encoded, heard)
            for unit in range(width):
                heard[unit] = max(heard[unit], 0.0)
            out.values[row, 0, series] = layers.readout_bias[series] + _dot(heard, layers.readout[series])
            out.doubt[row, 0, series] = max(doubt, doubts[series])


@kernel
def _attend(series: int, neighbors: Array, marks: Array, encoded: Array, heard: Array) -> float:
    """Softmax attention over a node and its neighbors. Returns the doubt in what it heard."""
    listens, speaks, doubts = marks[0], marks[1], marks[2]
    loudest = speaks[series]
    for neighbor in neighbors:
        if neighbor != NO_NEIGHBOR:
            loudest = max(loudest, speaks[neighbor])
    total, doubt = 0.0, 0.0
    for unit in range(len(heard)):
        heard[unit] = 0.0
    for place in range(-1, len(neighbors)):
        other = series if place < 0 else neighbors[place]
        if other != NO_NEIGHBOR:
            weight = math.exp(_leaky(listens[series] + speaks[other]) - _leaky(listens[series] + loudest))
            total += weight
            doubt += weight * doubts[other]
            for unit in range(len(heard)):
                heard[unit] += weight * encoded[other, unit]
    for unit in range(len(heard)):
        heard[unit] /= total
    return doubt / total


@kernel
def _leaky(value: float) -> float:
    return value if value > 0.0 else LEAK * value


@kernel
def _dot(first: Array, second: Array) -> float:
    total = 0.0
    for index in range(len(first)):
        total += first[index] * second[index]
    return total


GDN = Detector(("forecast",), _fit, _expect, refitted=False, uses_graph=True, learns_graph=True, all_pairs=True)
