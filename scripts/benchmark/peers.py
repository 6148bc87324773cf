"""The peers, in this process, with no network and no store. Each scores an edge and then learns it."""

import statistics
import time

import polars as pl
import torch
from river.anomaly import HalfSpaceTrees
from torch_geometric.nn import TGNMemory, TransformerConv
from torch_geometric.nn.models.tgn import IdentityMessage, LastAggregator, LastNeighborLoader

from scripts.benchmark.traffic import ATTRIBUTES, START

WIDTH, NEIGHBORS = 100, 10
"""Of memory, time encoding and embedding, and the neighbors attended to: the sizes of the TGN paper."""


def river_rate(history: pl.DataFrame, stream: pl.DataFrame) -> float:
    """Half-space trees at River's defaults, given the attributes as ready dicts. They see no graph."""
    trees = HalfSpaceTrees(seed=0)
    for features in history.select(ATTRIBUTES).to_dicts():
        trees.learn_one(features)
    rows = stream.select(ATTRIBUTES).to_dicts()
    started = time.perf_counter()
    for features in rows:
        trees.score_one(features)
        trees.learn_one(features)
    return len(rows) / (time.perf_counter() - started)


class Tgn:
    """PyTorch Geometric's TGN, for inference. Its weights are untrained, which does not change its speed."""

    def __init__(self, frame: pl.DataFrame) -> None:
        ends = pl.concat([frame["u"], frame["v"]]).rank("dense").cast(pl.Int64).to_numpy() - 1
        self._u, self._v = torch.from_numpy(ends).reshape(2, -1)
        self._t = torch.from_numpy(frame["t"].to_numpy() - START).long()
        self._m = torch.from_numpy(frame.select(ATTRIBUTES).to_numpy(order="c")).float()
        nodes, size = int(ends.max()) + 1, len(ATTRIBUTES)
        self._memory = TGNMemory(nodes, size, WIDTH, WIDTH, IdentityMessage(size, WIDTH, WIDTH), LastAggregator())
        self._attention = TransformerConv(WIDTH, WIDTH // 2, heads=2, edge_dim=size + WIDTH).eval()
        self._head = torch.nn.Sequential(torch.nn.Linear(2 * WIDTH, WIDTH), torch.nn.ReLU(), torch.nn.Linear(WIDTH, 1))
        self._neighbors = LastNeighborLoader(nodes, size=NEIGHBORS)
        self._place = torch.empty(nodes, dtype=torch.long)
        self._done = 0
        with torch.no_grad():
            self._memory.eval()

    def step_seconds(self, size: int, steps: int) -> list[float]:
        """Go on through the frame, and time each step."""
        times = []
        for _ in range(steps):
            started = time.perf_counter()
            self._step(slice(self._done, self._done + size))
            times.append(time.perf_counter() - started)
            self._done += size
        return times

    @torch.no_grad()
    def _step(self, rows: slice) -> torch.Tensor:
        u, v = self._u[rows], self._v[rows]
        nodes, links, earlier = self._neighbors(torch.cat([u, v]).unique())
        self._place[nodes] = torch.arange(len(nodes))
        states, updated = self._memory(nodes)
        ages = self._memory.time_enc((updated[links[0]] - self._t[earlier]).float())
        embedded = self._attention(states, links, torch.cat([ages, self._m[earlier]], dim=1))
        logits = self._head(torch.cat([embedded[self._place[u]], embedded[self._place[v]]], dim=1))
        self._memory.update_state(u, v, self._t[rows], self._m[rows])
        self._neighbors.insert(u, v)
        return logits


def tgn_speeds(history: pl.DataFrame, stream: pl.DataFrame) -> tuple[float, float]:
    """Edges a second at batch 1,000, and the median seconds of a step of one edge, with neighbor lists warm.

    Each is the better of one thread and torch's default.
    """
    tgn = Tgn(pl.concat([history.tail(history.height // 1000 * 1000), stream]))
    tgn.step_seconds(1000, history.height // 1000)
    counts = sorted({1, torch.get_num_threads()})
    rates, steps, batches = [], [], max(1, (stream.height - 1000) // 2000)
    for threads in counts:
        torch.set_num_threads(threads)
        rates.append(1000 * batches / sum(tgn.step_seconds(1000, batches)))
        steps.append(statistics.median(tgn.step_seconds(1, 500)))
    return max(rates), min(steps)
