"""The way of an edge, for the trainer and the scorer alike: placed in the graph, read by the detector, judged."""

from typing import Any

import msgspec
import numpy as np

from oddlink.alerting.judge import Judge, Judged
from oddlink.bundle import Model
from oddlink.compiled import Array
from oddlink.detectors.catalog import detector_class
from oddlink.detectors.contract import Fitted, Logits
from oddlink.errors import BundleError
from oddlink.events.batch import Batch
from oddlink.graph.directory import Directory, canonical_order, rows_of
from oddlink.graph.edges import Edges
from oddlink.graph.encoding import Encoder, Encoding
from oddlink.settings import Limits
from oddlink.state.state import State

_PROJECTION = "message.projection"


class GraphSettings(msgspec.Struct):
    """The settings of a graph's model."""

    detector: dict[str, Any]
    fitted_edges: int
    message: Encoding
    message_fingerprint: str
    naming: dict[str, Any]
    """The rules by which log formats turn names into nodes."""


def model_of(
    detector: str, fitted: Fitted, fitted_edges: int, encoder: Encoder, naming: dict[str, Any] | None
) -> Model:
    settings = GraphSettings(fitted.settings, fitted_edges, encoder.encoding, encoder.fingerprint, naming or {})
    projection = {_PROJECTION: encoder.projection} if encoder.projection.size else {}
    return Model.of("graph", detector, msgspec.to_builtins(settings), fitted.weights | projection)


def settings_of(model: Model) -> GraphSettings:
    if model.kind != "graph":
        raise BundleError("this bundle is for time series, not for a graph's edges")
    return msgspec.convert(model.settings, GraphSettings)


def encoder_of(model: Model) -> Encoder:
    return Encoder(settings_of(model).message, model.arrays().get(_PROJECTION))


class Passes:
    def __init__(self, state: State, model: Model, limits: Limits) -> None:
        self.settings = settings_of(model)
        self.encoder = encoder_of(model)
        self.cold = self.settings.message.columns is None
        self.directory = Directory(state, limits)
        weights = {name: array for name, array in model.arrays().items() if name != _PROJECTION}
        self.detector = detector_class(model.detector)(
            state, self.settings.message.width, self.settings.detector, weights
        )
        self.judge = Judge(state, self.detector.fused, self.settings.fitted_edges)

    def run(self, batch: Batch, order: Array, *, learn: bool, hide_ties: bool, localize_all: bool = False) -> Judged:
        """Take the rows in `order` through the three passes."""
        edges, attributes = place(self.directory, self.encoder, batch, order, learn, hide_ties)
        return self.judge.judge(
            edges.records, self.detector.score(edges), attributes, localize_all, self.directory.frozen
        )

    def remember(self, batch: Batch, hide_ties: bool) -> None:
        """Learn a batch without asking the detector, so that nothing is calibrated on it and nothing alerts."""
        edges, attributes = place(self.directory, self.encoder, batch, np.arange(len(batch)), True, hide_ties)
        self.detector.learn(edges)
        self.judge.judge(edges.records, Logits.absent(len(edges.records)), attributes, False, self.directory.frozen)


def place(
    directory: Directory, encoder: Encoder, batch: Batch, order: Array, learn: bool, hide_ties: bool
) -> tuple[Edges, Array]:
    """The edges of the rows in `order`, and the hashes of the batch's attributes."""
    rows, messages = rows_of(batch), encoder.encode(batch)
    if hide_ties and len(order):
        order = canonical_order(rows, messages, order)
    edges = directory.place(rows, order, learn, hide_ties)
    if np.count_nonzero(messages.unknown):
        edges["unknown"] = messages.unknown[edges["row"]]
    return Edges(edges, messages.vectors), messages.attributes
