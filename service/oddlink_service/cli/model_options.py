"""The options of the commands that fit a model or set its threshold."""

import math
from typing import TYPE_CHECKING, Any, Literal

from oddlink.errors import InputError
from oddlink_service.cli.option_groups import Option, option_group

if TYPE_CHECKING:
    from oddlink.detectors.contract import TrainingOptions
    from oddlink.settings import Threshold

_TRAINING = [
    Option("seed", int, "N", "The same seed and history give the same model.", 0),
    Option("epochs", int | None, "N", "Passes over the history, at most."),
    Option("learning_rate", list[str] | None, "RATES", "With several, such as 1e-3,1e-4, the best is kept."),
    Option("max_edges", int | None, "N", "A budget of edges to train on, over all epochs."),
    Option("max_minutes", float | None, "N", "A budget of time to train for."),
    Option("sampler", Literal["typed", "paper", "destination"] | None, None, "How negatives are made."),
    Option("no_context", bool, None, "Do not show the model an edge's own message.", False),
    Option("size", list[str] | None, "NAME=N", "A size of the network, such as patch=2."),
    Option("hide_ties", bool, None, "Edges with the same time do not see one another, as in the paper.", False),
    Option("device", str, "NAME", "Where torch trains: cpu, cuda, cuda:1 and so on.", "cpu"),
]
_THRESHOLD = [
    Option("budget", float | None, "N", "Incidents a day on normal traffic. The default rule, with 10."),
    Option("z_score", float | None, "Z", "Alert from this robust z-score."),
    Option("threshold", float | None, "SCORE", "Alert from this score: 4 is one normal row in 10,000."),
]
_LIMITS = [
    Option("max_nodes", int | None, "N", "Nodes that the graph remembers: 1,000,000."),
    Option("max_pairs", int | None, "N", "Pairs: 10,000,000."),
    Option("max_ids", int | None, "N", "Ids, by which duplicates are known: 2,000,000."),
    Option("max_alerts", int | None, "N", "Alerts: 100,000."),
    Option("max_incidents", int | None, "N", "Incidents: 20,000."),
    Option("max_mutes", int | None, "N", "Mutes: 10,000."),
]


def _training(
    no_context: bool, learning_rate: list[str] | None = None, size: list[str] | None = None, **rest: Any
) -> "TrainingOptions":
    from oddlink.detectors.contract import TrainingOptions

    if not 0 <= rest["seed"] < 2**32:
        raise InputError("--seed must be from 0 to 4,294,967,295")
    for name in {"epochs", "max_edges", "max_minutes"}.intersection(rest):
        _positive(name, rest[name])
    rates = tuple(_positive("learning_rate", rate) for rate in learning_rate or ())
    sizes = {name: _number("size", value) for name, _, value in (each.partition("=") for each in size or ())}
    return TrainingOptions(context=not no_context, learning_rates=rates or None, sizes=sizes or None, **rest)


def _number(option: str, text: str | float) -> float:
    try:
        number = float(text)
    except ValueError:
        raise InputError(f"--{option.replace('_', '-')} needs a number, not {text!r}") from None
    return int(number) if number.is_integer() else number


def _positive(option: str, text: str | float) -> float:
    if not 0 < (number := _number(option, text)) < math.inf:
        raise InputError(f"--{option.replace('_', '-')} must be above 0")
    return float(number)


def _threshold(**given: float) -> "Threshold | None":
    from oddlink.settings import Threshold

    if len(given) > 1:
        raise InputError("give only one of --budget, --z-score and --threshold")
    rules: dict[str, Literal["budget", "z", "fixed"]] = {"budget": "budget", "z_score": "z", "threshold": "fixed"}
    return next((Threshold(rules[name], value) for name, value in given.items()), None)


def _limits(**given: int) -> dict[str, int]:
    return {name.removeprefix("max_"): value for name, value in given.items()}


with_training_options = option_group("options", "Training", _TRAINING, _training)
"""For a command with the parameter `options: TrainingOptions`."""
with_threshold_options = option_group("rule", "When to alert", _THRESHOLD, _threshold)
"""For a command with the parameter `rule: Threshold | None`."""
with_limit_options = option_group("limits", "Limits", _LIMITS, _limits)
"""For a command with the parameter `limits: dict[str, int]`: those given, by their names in Limits."""


def describe_threshold(score: float, rule: "Threshold") -> str:
    how = {
        "budget": f"for {rule.value:g} incident{'s' * (rule.value != 1)} a day",
        "z": f"a robust z-score of {rule.value:g}",
        "fixed": "fixed",
    }
    return f"score {score:.2f} ({how[rule.rule]})"
