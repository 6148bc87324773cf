"""Fitting the network in torch: a softmax over benign and the five kinds of anomaly."""

import time

import numpy as np
import torch
from torch import nn

from oddlink.compiled import Array
from oddlink.detectors.contract import Fitted, History, TrainingOptions
from oddlink.detectors.profile.examples import Examples, make_examples
from oddlink.detectors.profile.network import CLASSES, FIRST, NAMED, SECOND, Network
from oddlink.detectors.profile.prior import STRUCTURE, structure_prior
from oddlink.errors import InputError, TrainingError
from oddlink.graph.memory import FEATURES, MESSAGE_FEATURES
from oddlink.progress import Progress
from oddlink.training.devices import device_named

_BATCH = 512
_EPOCHS, _FEWEST_STEPS = 1, 300
_LEARNING_RATE, _WEIGHT_DECAY = 6e-3, 0.05
_MOST_WEIGHT = 50.0
_NOISE = 0.1
"""Added to inputs, in standard deviations, so that the network cannot learn a small graph's nodes by heart."""
_NOISE_ROWS = 9 * _BATCH
_RECENT, _MOST_CHECKED = 0.3, 50_000
"""The last part of the examples, on which the prior is set and the loss reported."""
_VALIDATED = 0.1
"""The last part of the examples, on which learning rates are compared if there are several."""


def fit_network(history: History, options: TrainingOptions, progress: Progress) -> Fitted:
    if options.sizes:
        raise InputError("profile's network has no sizes to set")
    device_named(options.device)
    examples = make_examples(history, options, progress)
    if not (examples.classes > 0).any() or not (examples.classes == 0).any():
        raise TrainingError("no edge of the history can be told from a perturbed one")
    inputs = examples.inputs
    if not options.context:
        _blind_to_messages(inputs)
    lowest, highest, mean = inputs.min(axis=0), inputs.max(axis=0), inputs.mean(axis=0, dtype=float).astype(np.float32)
    inputs -= mean
    spread = np.maximum(np.sqrt(np.einsum("ij,ij->j", inputs, inputs) / len(inputs)), np.float32(0.1))
    inputs /= spread

    rates = options.learning_rates or (_LEARNING_RATE,)
    rate = rates[0]
    if len(rates) > 1:
        early, late = (
            np.flatnonzero(examples.positions < 1 - _VALIDATED),
            np.flatnonzero(examples.positions >= 1 - _VALIDATED),
        )
        rate = min(rates, key=lambda rate: _loss(_fit(examples, early, rate, options, progress), examples, late))
    layers = _fit(examples, np.arange(len(inputs)), rate, options, progress)
    recent = np.flatnonzero(examples.positions >= min(1 - _RECENT, examples.positions.max()))
    recent = recent[:: -(-len(recent) // _MOST_CHECKED)]
    with torch.no_grad():
        logits = layers.cpu()(torch.from_numpy(inputs[recent])).numpy()
    prior = structure_prior(logits, examples.classes[recent], examples.weights[recent])
    network = served(layers, lowest, highest, mean, spread)
    network.priors[STRUCTURE - 1] = prior
    loss = round(_loss(layers, examples, recent), 4)
    return Fitted(
        {}, network._asdict(), {"examples": len(inputs), "learning_rate": rate, "loss": loss, "structure_prior": prior}
    )


def build(inputs: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Linear(inputs, FIRST), nn.ReLU(), nn.Linear(FIRST, SECOND), nn.ReLU(), nn.Linear(SECOND, CLASSES)
    )


def served(layers: nn.Sequential, lowest: Array, highest: Array, mean: Array, spread: Array) -> Network:
    """The same network for the kernel, with the standardising of its inputs folded into the first layer."""
    first, first_bias, *others = (parameter.detach().cpu().numpy().T for parameter in layers.parameters())
    first = first / spread[:, None]
    arrays = lowest, highest, first, first_bias - mean @ first, *others, np.zeros(CLASSES - 1)
    return Network(*(np.ascontiguousarray(array, np.float32) for array in arrays))


def _blind_to_messages(inputs: Array) -> None:
    inputs[:, NAMED:] = 0.0
    for name in MESSAGE_FEATURES:
        kind, offset = FEATURES.fields[name][:2]  # type: ignore[index]
        inputs[:, offset // 4 : (offset + kind.itemsize) // 4] = 0.0


def _balanced(examples: Examples) -> Array:
    """Weights under which real edges are half of the examples, and the kinds share the other half evenly."""
    weights = np.minimum(examples.weights, _MOST_WEIGHT * examples.weights[examples.classes == 0].min())
    totals = np.bincount(examples.classes, weights, CLASSES)
    shares = np.append(0.5, np.full(CLASSES - 1, 0.5 / np.count_nonzero(totals[1:])))
    factors = shares * len(weights) / np.maximum(totals, 0.02 * totals[1:].max())
    balanced: Array = (weights * factors[examples.classes]).astype(np.float32)
    return balanced


def _weighted_loss(
    layers: nn.Sequential, examples: Examples, weights: Array, chosen: Array, noise: torch.Tensor | float = 0.0
) -> torch.Tensor:
    device = next(layers.parameters()).device
    inputs, classes, weight = (
        torch.from_numpy(column.take(chosen, axis=0)).to(device)
        for column in (examples.inputs, examples.classes, weights)
    )
    return (nn.functional.cross_entropy(layers(inputs + noise), classes, reduction="none") * weight).mean()


def _loss(layers: nn.Sequential, examples: Examples, chosen: Array) -> float:
    with torch.no_grad():
        return float(_weighted_loss(layers, examples, _balanced(examples), chosen))


def _fit(examples: Examples, chosen: Array, rate: float, options: TrainingOptions, progress: Progress) -> nn.Sequential:
    steps = (
        max(options.epochs * len(chosen) // _BATCH, 10)
        if options.epochs
        else max(_EPOCHS * len(chosen) // _BATCH, _FEWEST_STEPS)
    )
    if options.max_edges:
        steps = min(steps, max(options.max_edges // _BATCH, 10))
    deadline = time.monotonic() + 60 * (options.max_minutes or np.inf)
    random, weights = np.random.default_rng(options.seed), _balanced(examples)
    order = np.concatenate([random.permutation(chosen) for _ in range(steps * _BATCH // len(chosen) + 1)])
    varied = torch.from_numpy(examples.inputs[order[: 20 * _BATCH]].std(axis=0).clip(max=1.0))
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(options.seed)
        layers = build(examples.inputs.shape[1]).to(options.device)
        noise = (_NOISE * torch.randn(_NOISE_ROWS + _BATCH, examples.inputs.shape[1]) * varied).to(options.device)
    optimiser = torch.optim.AdamW(layers.parameters(), rate, weight_decay=_WEIGHT_DECAY, fused=True)
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # products this small gain nothing from more, and then round alike on any number of cores
    try:
        for step in range(steps):
            optimiser.param_groups[0]["lr"] = rate * min((step + 1) / (0.05 * steps), (steps - step) / (0.95 * steps))
            optimiser.zero_grad()
            batch, jitter = order[step * _BATCH :][:_BATCH], noise[step * 37 % _NOISE_ROWS :][:_BATCH]
            _weighted_loss(layers, examples, weights, batch, jitter).backward()  # type: ignore[no-untyped-call]
            optimiser.step()
            if step % 100 == 0 or step == steps - 1:
                progress("fitting", step + 1, steps)
                if time.monotonic() > deadline:
                    break
    finally:
        torch.set_num_threads(threads)
    return layers
