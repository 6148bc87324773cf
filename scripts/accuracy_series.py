"""The accuracy of the detectors for series: `python scripts/accuracy_series.py DATA`.

DATA has a folder for each data set, such as smd/ and asd/, and in it one for each machine, with train.csv.gz,
test.csv.gz, test_labels.csv.gz and root_causes.txt. Every machine gets the same defaults.
"""

import argparse
import itertools
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from oddlink.series.catalog import DETECTORS
from oddlink.series.evaluation import Figures, RootCause, evaluate, root_cause_share
from oddlink.series.files import read_labels, read_root_causes, read_series
from oddlink.series.history import History
from oddlink.series.scorer import SeriesScorer
from oddlink.series.settings import GRAPHS, SeriesOptions
from oddlink.series.synthetic import START, drifting_apart, metrics
from oddlink.series.train import train

DESIGNED_ON = {"machine-1-6", "machine-2-1", "machine-2-7", "omi-1", "omi-5", "omi-9"}
"""The machines whose labels chose the design."""
TARGETS = {"smd": {"ap": 0.60, "root_cause": 0.80}, "asd": {"ap": 0.50, "root_cause": 0.85}}
"""For the default detector's means."""
STEPS = {"smd": 60.0, "asd": 300.0}
"""Seconds between rows, as the publishers state them."""


def measure(machine: Path, options: SeriesOptions, timed: bool) -> Figures:
    history, later = (read_series(machine / f"{part}.csv.gz").history for part in ("train", "test"))
    if timed:
        t = START + STEPS[machine.parent.name] * np.arange(len(history) + len(later))
        history, later = replace(history, t=t[: len(history)]), replace(later, t=t[len(history) :])
    causes = read_root_causes(machine / "root_causes.txt", later.names)
    return evaluate(history, later, read_labels(machine / "test_labels.csv.gz"), causes, options=options)


def plain_z_score(machine: Path) -> float:
    """Root cause without a model."""
    history, later = (read_series(machine / f"{part}.csv.gz").history for part in ("train", "test"))
    z = np.abs(later.values - history.values.mean(axis=0)) / (history.values.std(axis=0) + 0.01)
    return root_cause_share(z, later.names, read_root_causes(machine / "root_causes.txt", later.names))


def known_causes(machine: Path, detector: str) -> float:
    """Root cause without the publisher's labels: in the last third of the training part, series are made to jump.

    Every 100 rows, 1 to 6 of them do, by 1.5 to 4 standard deviations for 1 to 25 rows. Every other time they are a
    series and those that correlate with it most.
    """
    rows, random = read_series(machine / "train.csv.gz").history, np.random.default_rng(0)
    history, values = rows[: 2 * len(rows) // 3], rows.values[2 * len(rows) // 3 :].copy()
    moving = np.flatnonzero(np.ptp(history.values, axis=0))
    spreads, correlation = history.values[:, moving].std(axis=0), np.corrcoef(history.values[:, moving].T)
    causes = list[RootCause]()
    for first in range(100, len(values) - 25, 100):
        related, length = random.choice(correlation), random.integers(1, 26)
        order = np.argsort(-np.abs(related)) if len(causes) % 2 else random.permutation(len(moving))
        chosen = order[: random.integers(1, 7)]
        jumps = random.choice([-1, 1]) * np.sign(related[chosen]) * random.uniform(1.5, 4, len(chosen))
        values[first : first + length, moving[chosen]] += jumps * spreads[chosen]
        causes.append((first, first + length - 1, [rows.names[column] for column in moving[chosen]]))
    scorer = SeriesScorer(train(history, SeriesOptions(detector=detector)).state())
    scores = scorer.score(History(rows.names, values).batch(), record=False)
    return root_cause_share(scores.deviations, scorer.names, causes)


def by_data_set(machines: list[Path], figure: Callable[[Path], float]) -> str:
    groups = itertools.groupby(machines, lambda machine: machine.parent.name)
    return ", ".join(f"{name} {np.mean([figure(machine) for machine in group]):.4f}" for name, group in groups)


def show(what: str, figures: list[Figures]) -> Figures:
    mean = Figures(*np.mean(np.array(figures, float), axis=0))
    print(f"{what:34}" + "".join(f"{figure:18.4f}" for figure in mean), flush=True)
    return mean


def drift_apart(detector: str, size: int, seeds: int = 10) -> str:
    """Two series of one group part for 200 rows, each inside its usual band."""
    caught, named, false_alarms = 0, 0, []
    for seed in range(seeds):
        rows = drifting_apart(metrics(7000, size, seed=seed), 0, 1, slice(6800, 7000))
        scorer = SeriesScorer(train(rows[:5000], SeriesOptions(detector=detector)).state())
        false_alarms.append(scorer.score(rows[5000:6800].batch()).alert.mean())
        scores = scorer.score(rows[6800:].batch())
        caught += scores.alert.any()
        named += scores.alert.any() and set(np.argsort(-scores.deviations[scores.alert].max(axis=0))[:2]) == {0, 1}
    return (
        f"alerts in {caught} of {seeds}, and ranks the two first in {named}; false alarms {np.mean(false_alarms):.4f}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--detector", action="append", choices=DETECTORS, help="Left out: all.")
    parser.add_argument("--graph", choices=[graph for graph in GRAPHS if graph != "topology"])
    parser.add_argument("--timed", action="store_true", help="Give the rows of smd/ and asd/ times, which they lack.")
    arguments = parser.parse_args()
    if not (machines := sorted(path.parent for path in arguments.data.glob("*/*/train.csv.gz"))):
        parser.error(f"{arguments.data} holds no */*/train.csv.gz")
    missed = []
    print(" " * 34 + "".join(f"{name:>18}" for name in Figures._fields))
    for detector in arguments.detector or DETECTORS:
        options = SeriesOptions(detector=detector, graph=arguments.graph)
        for data_set in sorted({machine.parent for machine in machines}):
            found = {each.name: measure(each, options, arguments.timed) for each in machines if each.parent == data_set}
            for name, figures in found.items():
                show(f"  {name}", [figures])
            for part, designed in (("designed on", True), ("held out", False)):
                if chosen := [figures for name, figures in found.items() if (name in DESIGNED_ON) == designed]:
                    show(f"{detector}, {data_set.name}, {part}", chosen)
            mean = show(f"{detector}, {data_set.name}, all", list(found.values()))
            targets = TARGETS.get(data_set.name, {}) if options == SeriesOptions() else {}
            missed += [f"{name} on {data_set.name}" for name, least in targets.items() if getattr(mean, name) < least]
    print(f"Root cause by a plain z-score: {by_data_set(machines, plain_z_score)}")
    for detector in sorted(
        {"graph", "zscore"}.intersection(() if arguments.graph else arguments.detector or DETECTORS)
    ):
        known = by_data_set(machines, partial(known_causes, detector=detector))
        print(f"Root cause of jumps that are put in. {detector}: {known}", flush=True)
        for size in (20, 200):
            print(f"Two of {size} series drift apart. {detector}: {drift_apart(detector, size)}", flush=True)
    if arguments.graph is None and "graph" in (arguments.detector or DETECTORS):
        print(f"Targets missed: {'; '.join(missed) or 'none'}")
    sys.exit(bool(missed))


if __name__ == "__main__":
    main()
