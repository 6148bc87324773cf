"""Training of the Graph Deviation Network (Deng and Hooi 2021, "Graph neural network-based anomaly detection in
multivariate time series").

Each series has an embedding. Its neighbors are the series with the most similar embeddings, it attends to their encoded
windows and its own, and the result, times its embedding, gives its next value. Unlike the paper, embeddings start from
the series' principal components: the choice of neighbors has no gradient, so from a random start it stays near random.
"""

import numpy as np
import torch
from torch import Tensor, nn

from oddlink.series.detector import Lesson, Weights
from oddlink.series.gdn import LEAK, Layers
from oddlink.series.graphs import NO_NEIGHBOR, covariance, strongest

_WIDTH = 32
_STEPS = 1000
_BATCH = 32
_RATE = 0.01
_REWIRE_EVERY = 20


class Network(nn.Module):
    def __init__(self, embeddings: Tensor, window: int) -> None:
        super().__init__()
        size, width = embeddings.shape
        self.embeddings = nn.Parameter(embeddings)
        self.encoder = nn.Linear(window, width)
        self.attention = nn.Parameter(0.1 * torch.randn(2, 2 * width))
        self.readout = nn.Parameter(torch.randn(width) / width**0.5)
        self.readout_bias = nn.Parameter(torch.zeros(size))

    def forward(self, windows: Tensor, neighbors: Tensor) -> Tensor:
        """(rows, series, window), the latest value first, to (rows, series)."""
        rows, size, _ = windows.shape
        heard = torch.cat([torch.arange(size)[:, None], neighbors], dim=1)  # (series, places)
        encoded = self.encoder(windows)
        marks = torch.cat([encoded, self.embeddings.expand(rows, -1, -1)], dim=2) @ self.attention.T
        logits = nn.functional.leaky_relu(marks[:, :, :1] + marks[:, :, 1][:, heard], LEAK)
        weights = logits.masked_fill(heard == NO_NEIGHBOR, -torch.inf).softmax(dim=2)
        spread = weights.new_zeros(rows, size, size).scatter_add(2, heard.clamp(min=0).expand(rows, -1, -1), weights)
        forecast: Tensor = ((spread @ encoded).relu() * self.embeddings) @ self.readout + self.readout_bias
        return forecast

    def layers(self, neighbors: Tensor) -> Layers:
        of_window, of_embedding = self.attention.chunk(2, dim=1)
        tensors = (
            neighbors.int(),
            self.encoder.weight.T,
            self.encoder.bias,
            of_window,
            of_embedding @ self.embeddings.T,
            self.embeddings * self.readout,
            self.readout_bias,
        )
        return Layers(*(tensor.detach().contiguous().numpy() for tensor in tensors))


def fit_network(lesson: Lesson) -> Weights:
    window, options = lesson.options.window, lesson.options
    filled, present = torch.from_numpy(lesson.filled), torch.from_numpy(~np.isnan(lesson.standard))
    rows = window + torch.from_numpy(np.flatnonzero(lesson.taught[window:] & present[window:].any(dim=1).numpy()))
    moving = lesson.filled.any(axis=0)
    with torch.random.fork_rng(), torch.enable_grad():
        torch.manual_seed(options.seed)
        network = Network(_first_embeddings(lesson), window)
        optimizer = torch.optim.Adam(network.parameters(), _RATE)
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, _STEPS)
        graph = lesson.graph
        for step in range(_STEPS):
            # The last fifth of the steps fits the graph that will be served.
            if lesson.graph is None and step % _REWIRE_EVERY == 0 and step < 0.8 * _STEPS:
                directions = nn.functional.normalize(network.embeddings.detach()).numpy()
                graph = strongest(np.abs(directions @ directions.T) * np.outer(moving, moving), options.neighbors)
            assert graph is not None
            neighbors = torch.from_numpy(graph.neighbors).long()
            chosen = rows[torch.randint(len(rows), (_BATCH,))]
            windows = filled[chosen[:, None] - torch.arange(1, window + 1)].transpose(1, 2)
            errors = nn.functional.huber_loss(network(windows, neighbors), filled[chosen], reduction="none")
            optimizer.zero_grad()
            errors[present[chosen]].mean().backward()  # type: ignore[no-untyped-call]
            optimizer.step()
            schedule.step()
            lesson.progress("Training the network", step + 1, _STEPS)
    assert graph is not None
    return graph._asdict() | network.layers(neighbors)._asdict()


def _first_embeddings(lesson: Lesson) -> Tensor:
    variances, components = np.linalg.eigh(covariance(lesson.standard[lesson.taught]))
    loadings = torch.from_numpy(components * np.sqrt(np.maximum(variances, 0))).float()[:, -_WIDTH:]
    # A random rotation keeps the cosines, and leaves no unit of an embedding near zero.
    rotation = torch.linalg.qr(torch.randn(_WIDTH, _WIDTH)).Q[: loadings.shape[1]]
    embeddings: Tensor = _WIDTH**0.5 * loadings @ rotation + 0.05 * torch.randn(len(loadings), _WIDTH)
    return embeddings
