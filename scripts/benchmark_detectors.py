"""Edges a second that each neural detector scores and trains on, beside PyTorch Geometric and TGM in the same run.

    pip install -c constraints.txt -e '.[benchmark]'
    python scripts/benchmark_detectors.py [DETECTOR...]

All get the same stretch of the paper's synthetic graph, with numbered nodes, messages 32 wide and the paper's sizes.
Scoring reads an edge and learns it. Training counts real edges, each with one negative; ours includes its checks on
held-out edges. TGM's DyGFormer and MLP-Mixer take their neighbors from our rings.
"""

import argparse
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl
import tgm.nn
import torch
from tgm.constants import PADDED_NODE_ID
from tgm.nn.encoder import tgn as tgm_tgn
from torch import Tensor, nn
from torch_geometric.nn import TransformerConv
from torch_geometric.nn.models import tgn as pyg_tgn

from oddlink.compiled import Array
from oddlink.detectors.catalog import detector_class
from oddlink.detectors.contract import History, TrainingOptions
from oddlink.detectors.neural.rings import NOBODY, Neighborhoods, Reach, Rings
from oddlink.graph.edges import EDGE, Edges
from oddlink.progress import silent
from oddlink.state.state import State
from oddlink.synthetic.paper_graph import paper_graph

NODES, WIDTH = 10_001, 32
WARM = 100_000
"""Edges learned before the clock starts."""
BATCHES = (1, 200, 1000)
TRAINING_BATCH = 200
SECONDS = 0.4
"""Of one timing. Each figure is the best of three, one with torch on one thread, which is faster for small batches."""
AUTHORS = {
    "tgn": (130, 9_800, None, 3_100),
    "cawn": (280, 900, None, 150),
    "tcl": (470, 5_800, None, 620),
    "graphmixer": (1_030, 1_200, None, 270),
    "dygformer": (600, 2_500, None, 380),
}
"""The paper's own code on two cores of another machine: scoring in each of BATCHES, then training."""

Clock = Callable[[], float]


def stream() -> Edges:
    frame = paper_graph(dimensions=WIDTH)
    records = np.zeros(len(frame), EDGE)
    slots = pl.concat([frame["u"], frame["v"]]).rank("dense").to_numpy().reshape(2, -1)
    records["u"], records["v"] = records["u_id"], records["v_id"] = slots
    records["t"], records["row"] = frame["t"].to_numpy(), np.arange(len(frame))
    records["learn"] = records["ends_group"] = True
    return Edges(records, frame.drop("u", "v", "t").to_numpy(order="c").astype(np.float32))


def blank_state() -> State:
    state = State()
    state.table("nodes").use(NODES)
    return state


def part(edges: Edges, start: int, stop: int) -> Edges:
    return Edges(edges.records[start:stop], edges.messages)


class Timer:
    """Feeds the stream after the warm part to one model, a batch at a time."""

    def __init__(self, edges: Edges, clock: Clock) -> None:
        self._edges, self._clock, self._at = edges, clock, WARM

    def rate(self, step: Callable[[Edges], object], batch: int) -> float:
        best, every = 0.0, torch.get_num_threads()
        for threads in (every, 1, every):
            torch.set_num_threads(threads)
            first, began = self._at, self._clock()
            while (spent := self._clock() - began) < SECONDS:
                step(part(self._edges, self._at, self._at + batch))
                self._at += batch
            best = max(best, (self._at - first) / spent)
        return best


def ours(name: str, edges: Edges, clock: Clock) -> list[float]:
    kind = detector_class(name)
    records = edges.records[WARM : WARM + 12 * int(AUTHORS[name][-1])].copy()  # some seconds' worth
    records["row"] -= WARM
    history = History(Edges(records, edges.messages[WARM : WARM + len(records)]), blank_state, lambda probes: None)
    kind.fit(history, TrainingOptions(max_edges=100, sampler="paper"), silent)  # loads the kernels
    began = clock()
    fitted = kind.fit(history, TrainingOptions(epochs=1, sampler="paper"), silent)
    training = fitted.report["edges_trained"] / (clock() - began)
    detector = kind(blank_state(), WIDTH, fitted.settings, fitted.weights)
    detector.learn(part(edges, 0, WARM))
    timer = Timer(edges, clock)
    return [*(timer.rate(detector.score, batch) for batch in BATCHES), training]


class Peer(nn.Module):
    """A peer's encoder under the paper's head."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.context = nn.Linear(WIDTH, width)
        self.head = nn.Sequential(nn.Linear(3 * width, width), nn.ReLU(), nn.Linear(width, 1))

    def embed(self, records: Array) -> tuple[Tensor, Tensor]:
        raise NotImplementedError

    def learn(self, edges: Edges) -> None:
        raise NotImplementedError

    def forward(self, records: Array, messages: Array) -> Tensor:
        message = self.context(torch.from_numpy(messages[records["row"]]))
        logits: Tensor = self.head(torch.cat([*self.embed(records), message], dim=1))
        return logits

    def rates(self, edges: Edges, clock: Clock) -> list[float]:
        optimizer, random = torch.optim.Adam(self.parameters(), 1e-4), np.random.default_rng(0)
        labels = torch.arange(2).repeat_interleave(TRAINING_BATCH)[:, None].float()

        def score(batch: Edges) -> None:
            self(*batch)
            self.learn(batch)

        def train(batch: Edges) -> None:
            negatives = batch.records.copy()
            negatives["v"] = negatives["v_id"] = random.integers(1, NODES, len(negatives))
            logits = self(np.concatenate([batch.records, negatives]), batch.messages)
            self.learn(batch)
            optimizer.zero_grad()
            torch.autograd.backward(nn.functional.binary_cross_entropy_with_logits(logits, labels))
            optimizer.step()

        timer = Timer(edges, clock)
        with torch.no_grad():
            self.eval()
            for start in range(0, WARM, 2000):
                self.learn(part(edges, start, start + 2000))
            scoring = [timer.rate(score, batch) for batch in BATCHES]
        self.train()
        return [*scoring, timer.rate(train, TRAINING_BATCH)]


def column(records: Array, field: str) -> Tensor:
    return torch.from_numpy(records[field].astype(np.int64))


class PeerTgn(Peer):
    """Put together as in PyTorch Geometric's example. TGM has its own copy of the same memory."""

    def __init__(self, library: Any, edges: Edges) -> None:
        super().__init__(50)
        message = library.IdentityMessage(WIDTH, 50, 50)
        self.memory = library.TGNMemory(NODES, WIDTH, 50, 50, message, library.LastAggregator())
        self.attention = TransformerConv(50, 25, heads=2, dropout=0.1, edge_dim=WIDTH + 50)
        self.neighbors = pyg_tgn.LastNeighborLoader(NODES, size=10)
        self.places = torch.empty(NODES, dtype=torch.long)
        self.times, self.messages = column(edges.records, "t"), torch.from_numpy(edges.messages)

    def embed(self, records: Array) -> tuple[Tensor, Tensor]:
        u, v = column(records, "u"), column(records, "v")
        nodes, links, rows = self.neighbors(torch.unique(torch.cat([u, v])))
        self.places[nodes] = torch.arange(len(nodes))
        memory, updated = self.memory(nodes)
        ages = self.memory.time_enc((updated[links[0]] - self.times[rows]).float())
        embeddings = self.attention(memory, links, torch.cat([ages, self.messages[rows]], dim=-1))
        return embeddings[self.places[u]], embeddings[self.places[v]]

    def learn(self, edges: Edges) -> None:
        u, v, rows = (column(edges.records, field) for field in ("u", "v", "row"))
        self.memory.update_state(u, v, self.times[rows], self.messages[rows])
        self.memory.detach()
        self.neighbors.insert(u, v)


class PeerOnRings(Peer):
    def __init__(self, width: int, neighbors: int) -> None:
        super().__init__(width)
        self.reach = Reach(neighbors, neighbors)
        self.rings = Rings(blank_state(), self.reach, np.float32, WIDTH)

    def around(self, records: Array) -> list[Tensor]:
        """Ids, ages and messages of the neighbors: of every `u`, then of every `v`."""
        found = Neighborhoods.empty(len(records), self.reach, np.float32, WIDTH)
        self.rings.replay(records, found.payloads[0, 0], 0, records, np.zeros(len(records), np.int64), found)
        ids = np.where(found.ids == NOBODY, PADDED_NODE_ID, found.slots)
        return [torch.from_numpy(each[:, :, 1:]).transpose(0, 1).flatten(0, 1) for each in (ids, *found[2:])]

    def learn(self, edges: Edges) -> None:
        self.rings.learn(*edges)


class TgmDyGFormer(PeerOnRings):
    def __init__(self) -> None:
        super().__init__(50, 31)
        self.encoder = tgm.nn.DyGFormer(1, WIDTH, 50, 20, output_dim=50, num_layers=1, max_input_sequence_length=32)
        self.features = torch.zeros(NODES, 1)

    def embed(self, records: Array) -> tuple[Tensor, Tensor]:
        ids, ages, messages = self.around(records)
        ends = torch.stack([column(records, "u"), column(records, "v")])
        u, v = self.encoder(self.features, ends, torch.zeros(len(records)), ids, -ages, messages)
        return u, v


class TgmGraphMixer(PeerOnRings):
    def __init__(self) -> None:
        super().__init__(60, 20)
        self.time = tgm.nn.Time2Vec(60).requires_grad_(False)
        mixers = (tgm.nn.MLPMixer(20, 60, dropout=0.4) for _ in range(2))
        self.encoder = nn.Sequential(nn.Linear(60 + WIDTH, 60), *mixers)
        self.output = nn.Linear(60, 60)

    def embed(self, records: Array) -> tuple[Tensor, Tensor]:
        _, ages, messages = self.around(records)
        u, v = self.output(self.encoder(torch.cat([self.time(ages), messages], dim=-1)).mean(dim=1)).chunk(2)
        return u, v


PEERS: dict[str, dict[str, Callable[[Edges], Peer]]] = {
    "tgn": {"PyTorch Geometric": lambda edges: PeerTgn(pyg_tgn, edges), "TGM": lambda edges: PeerTgn(tgm_tgn, edges)},
    "graphmixer": {"TGM": lambda edges: TgmGraphMixer()},
    "dygformer": {"TGM": lambda edges: TgmDyGFormer()},
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("detectors", nargs="*", metavar="detector", help=f"any of {', '.join(AUTHORS)}")
    parser.add_argument("--cpu-time", action="store_true", help="one thread, timed by CPU: for a machine that is busy")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.detectors if name not in AUTHORS]:
        parser.error(f"no neural detector is called {unknown[0]!r}")
    if arguments.cpu_time:
        torch.set_num_threads(1)
    clock = time.process_time if arguments.cpu_time else time.perf_counter
    edges = stream()
    print(f"Edges a second with torch {torch.__version__} on {torch.get_num_threads()} threads (ours over theirs)\n")
    print(f"| | {' | '.join(f'Score, batch {batch:,}' for batch in BATCHES)} | Train |\n|{' --- |' * 5}")
    for name in arguments.detectors or AUTHORS:
        own = ours(name, edges, clock)
        print(f"| **`{name}`** | {' | '.join(f'**{rate:,.0f}**' for rate in own)} |", flush=True)
        peers = {library: make(edges).rates(edges, clock) for library, make in PEERS.get(name, {}).items()}
        for library, rates in (peers | {"the authors' code, elsewhere": AUTHORS[name]}).items():
            cells = (
                f"{theirs:,.0f} ({rate / theirs:.1f}x)" if theirs else ""
                for rate, theirs in zip(own, rates, strict=True)
            )
            print(f"| {library} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
