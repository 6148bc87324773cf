"""The training loop of the neural detectors: budgets, early stopping and the search for a learning rate."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from oddlink.compiled import Array
from oddlink.detectors.contract import KINDS, History, TrainingOptions
from oddlink.detectors.neural.examples import Examples, Reading
from oddlink.detectors.neural.layers import DROPOUT_RANDOM, TimeEncoding
from oddlink.detectors.neural.network import Network, Sizes
from oddlink.detectors.neural.threads import in_threads, one_core, thread_count
from oddlink.detectors.profile.prior import structure_prior
from oddlink.errors import TrainingError
from oddlink.progress import Progress
from oddlink.training.devices import device_named
from oddlink.training.metrics import auc
from oddlink.training.negatives import BENIGN, Sample, Sampler, sampler

MOST_EPOCHS = 50
"""The paper's."""
DEFAULT_EPOCHS, DEFAULT_EDGES = 10, 300_000
"""With no budget given, training ends at the first of these: within minutes on a laptop, for the slowest network."""
PATIENCE = 20
"""Checks on the held-out edges without a better result. There are four an epoch, but for short histories."""
FEWEST_EDGES_BETWEEN_CHECKS = 5_000

_HELD_OUT_SHARE, _MOST_HELD_OUT = 0.05, 2_000
_FEWEST_EDGES = 40
_MOST_ROUND_EDGES = 50_000
"""The edges whose neighborhoods are in memory at once: up to 170 MB with their negatives."""
_REFRESHES_PER_EPOCH = 4
_OLDEST = 0.95
"""The quantile of the ages at the end of the history past which a network tells no ages apart."""
_KEPT_BYTES = 31 << 20
"""Once a block this large has been freed, glibc keeps a step's memory for the next. Page faults would add a fifth."""
_WARM_UP = 0.02
"""The share of the budget over which the learning rate rises. It then falls in a straight line to nothing."""


class Trained(NamedTuple):
    weights: dict[str, Array]
    kinds: list[str]
    """Those that there were negatives of."""
    structure_prior: float
    """Log-odds to add to `s-c`."""
    report: dict[str, Any]


@dataclass
class _Budget:
    edges: int
    seconds: float
    started: float
    spent: int = 0

    @property
    def share_spent(self) -> float:
        return max(self.spent / self.edges, (time.monotonic() - self.started) / self.seconds)


def fit_network(
    architecture: type[Network],
    sizes: Sizes,
    reader: type[Examples],
    history: History,
    options: TrainingOptions,
    progress: Progress,
) -> Trained:
    """Train once for each learning rate, and keep the weights that do best on the end of the history."""
    device = device_named(options.device)
    count = len(history.edges.records)
    if count < _FEWEST_EDGES:
        raise TrainingError(f"a neural detector needs at least {_FEWEST_EDGES} edges to fit on, and there are {count}")
    cut = count - min(math.ceil(_HELD_OUT_SHARE * count), _MOST_HELD_OUT)
    name = options.sampler or "typed"
    negatives = sampler(history, name, 0, cut)
    held_out = sampler(history, name, cut, count).draw(np.arange(cut, count), np.random.default_rng(options.seed))
    rates = options.learning_rates or (architecture.LEARNING_RATE,)
    runs = []
    np.empty(_KEPT_BYTES, np.uint8)
    for rate in rates:
        with torch.random.fork_rng(devices=[]), one_core():
            torch.manual_seed(options.seed)
            network = architecture(sizes, history.edges.messages.shape[1], options.context).to(device)
            run = _Run(network, reader(history, network, device), negatives, held_out, rate)
            budget = _Budget(
                _edges(options, cut), 60 * (options.max_minutes or math.inf) / len(rates), time.monotonic()
            )
            run.train(cut, budget, np.random.default_rng([options.seed, 1]), progress)
        runs.append(run.result(budget))
    best = max(runs, key=lambda trained: trained.report["held_out_auc"])
    if not best.weights:
        raise TrainingError(f"training diverged at a learning rate of {min(rates):g}: choose a lower one")
    if len(runs) > 1:
        best.report["held_out_auc_by_rate"] = {
            f"{rate:g}": run.report["held_out_auc"] for rate, run in zip(rates, runs, strict=True)
        }
    best.report["sampler"] = name
    return best


def _edges(options: TrainingOptions, epoch: int) -> int:
    if options.epochs is None and options.max_edges is None and options.max_minutes is None:
        return min(DEFAULT_EPOCHS * epoch, DEFAULT_EDGES)
    edges = (options.epochs or MOST_EPOCHS) * epoch
    return min(edges, options.max_edges or edges)


class _Run:
    """Training at one learning rate."""

    def __init__(self, network: Network, examples: Examples, sampler: Sampler, held_out: Sample, rate: float) -> None:
        self._network = network
        self._examples = examples
        self._sampler = sampler
        self._held_out = held_out
        self._held_out_reading = examples.read(held_out.records, held_out.seen)
        ages = self._held_out_reading.neighborhoods.ages
        for layer in network.modules():
            if isinstance(layer, TimeEncoding) and ages.any():
                layer.oldest.fill_(float(np.quantile(ages[ages > 0], _OLDEST)))
        self._rate = rate
        self._learned = [parameter for parameter in network.parameters() if parameter.requires_grad]
        self._optimizer = torch.optim.Adam(self._learned, rate, fused=True)
        self._device = self._learned[0].device
        self._threads = thread_count() if self._device.type == "cpu" else 1
        self._unused = torch.tensor([kind not in sampler.kinds for kind in KINDS], device=self._device)
        self._aucs: list[float] = []
        self._best: dict[str, Array] = {}
        self._prior = 0.0

    def train(self, epoch: int, budget: _Budget, random: np.random.Generator, progress: Progress) -> None:
        self._examples.refresh()
        checked_at = 0
        for positions in _rounds(epoch, random):
            sample = self._sampler.draw(positions[: budget.edges - budget.spent], random)
            reading = self._examples.read(sample.records, sample.seen)
            order = random.permutation(len(sample.labels))
            for start in range(0, len(order), self._network.BATCH):
                chosen, share = order[start : start + self._network.BATCH], budget.share_spent
                self._optimizer.param_groups[0]["lr"] = self._rate * max(min(0.1 + share / _WARM_UP, 1 - share), 0.01)
                self._step(reading, sample.labels, chosen, int(random.integers(1 << 62)))
                budget.spent += len(chosen) // 2
                progress(f"training at rate {self._rate:g}", min(budget.share_spent, 1), 1)
                if budget.share_spent >= 1:
                    self._check()
                    return
            if budget.spent - checked_at >= max(epoch // _REFRESHES_PER_EPOCH, FEWEST_EDGES_BETWEEN_CHECKS):
                checked_at = budget.spent
                self._check()
                if len(self._aucs) - int(np.argmax(self._aucs)) > PATIENCE:
                    return

    def result(self, budget: _Budget) -> Trained:
        report = {
            "learning_rate": self._rate,
            "edges_trained": budget.spent,
            "stopped_early": budget.share_spent < 1,
            "held_out_auc": max(self._aucs),
            "held_out_auc_by_check": self._aucs,
            "parameters": sum(parameter.numel() for parameter in self._network.parameters()),
        }
        return Trained(self._best, self._sampler.kinds, self._prior, report)

    def _step(self, reading: Reading, labels: Array, chosen: Array, seed: int) -> None:
        """Each thread finds the gradient of its share of the examples."""
        shares = np.array_split(chosen, min(self._threads, len(chosen)))

        def gradient(thread: int) -> tuple[Tensor, ...]:
            DROPOUT_RANDOM.set(np.random.default_rng([seed, thread]))
            by_kind = self._network(self._examples.inputs(reading, shares[thread]))
            logits = functional.pad(by_kind.masked_fill(self._unused, -math.inf), (0, 1))  # a benign edge's logit is 0
            wanted = torch.from_numpy(labels[shares[thread]]).to(self._device)
            loss = functional.cross_entropy(logits, wanted, reduction="sum") / len(chosen)
            return torch.autograd.grad(loss, self._learned)

        for parameter, first, *others in zip(self._learned, *in_threads(gradient, len(shares)), strict=True):
            parameter.grad = sum(others, first).contiguous()
        self._optimizer.step()

    def _check(self) -> None:
        """Score the held-out edges against their negatives, and keep the weights if they are the best so far."""
        self._network.eval()
        self._examples.refresh()
        rows = np.arange(len(self._held_out.labels))
        shares = np.array_split(rows, min(self._threads, len(rows)))

        @torch.no_grad()
        def scored(thread: int) -> Tensor:
            blocks = np.array_split(shares[thread], math.ceil(len(shares[thread]) / self._network.BATCH))
            return torch.cat([self._network(self._examples.inputs(self._held_out_reading, block)) for block in blocks])

        by_kind = torch.cat(in_threads(scored, len(shares)))
        logits = by_kind[:, ~self._unused].logsumexp(dim=1).cpu().numpy()
        self._network.train()
        result = round(auc(self._held_out.labels != BENIGN, logits), 2) if np.isfinite(logits).all() else 0.0
        if result and result >= max(self._aucs, default=0):
            self._best = {name: values.cpu().numpy().copy() for name, values in self._network.state_dict().items()}
            if self._network.FAVORS_STRUCTURE:
                self._prior = self._structure_prior(by_kind)
        self._aucs.append(result)

    def _structure_prior(self, by_kind: Tensor) -> float:
        logits = functional.pad(by_kind.masked_fill(self._unused, -math.inf), (1, 0)).cpu().numpy()  # benign first
        classes = (self._held_out.labels + 1) % (BENIGN + 1)
        return max(structure_prior(logits, classes, np.ones(len(classes))), 0.0)


def _rounds(epoch: int, random: np.random.Generator) -> Iterator[Array]:
    """Positions in the history, each once an epoch, in parts that are each read in one replay."""
    while True:
        yield from np.array_split(
            random.permutation(epoch), max(_REFRESHES_PER_EPOCH, math.ceil(epoch / _MOST_ROUND_EDGES))
        )
