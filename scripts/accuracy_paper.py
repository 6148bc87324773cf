"""The benchmark of Poštuvan et al. (TMLR 2024), with ties hidden, as the Markdown tables of docs/accuracy.md.

    python scripts/accuracy_paper.py DATA [PART...] [--again] [--into docs/accuracy.md]

DATA holds DyGLib's ml_uci.csv and ml_enron.csv, gzipped or not. Each result is kept in a cache, so an interrupted run
goes on where it stopped. Use --again after changing a detector.
"""

import argparse
import functools
import json
import re
import statistics
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import polars as pl

from oddlink.detectors.contract import TrainingOptions
from oddlink.events.files import read_history
from oddlink.synthetic.paper_graph import paper_graph
from oddlink.training.evaluation import evaluate

SEEDS = (1001, 1002, 1003)
"""Of the injection. No setting was chosen on these."""
TYPES = {"Synthetic": ("t", "c", "t-c", "s-c", "t-s-c"), "UCI": ("t", "s-c", "t-s-c"), "Enron": ("t", "s-c", "t-s-c")}
NEURAL_EDGES = {"tgn": 600_000, "cawn": 90_000, "tcl": 240_000, "graphmixer": 100_000, "dygformer": 200_000}
"""The budget of each network, the same on every graph."""
NEURAL_SCORED = {"Synthetic": 20_000}
"""Of the synthetic graph's 158,000 test edges, since the slowest network scores 3,000 a second on one core."""

# The paper's AUC, in the order of TYPES: its Tables 2, 3 and 4.
PAPER = {
    ("Synthetic", "edgebank"): (60.86, 49.52, 61.02, 98.43, 99.03),
    ("Synthetic", "edgebank-tw"): (60.87, 49.52, 61.02, 98.43, 99.03),
    ("Synthetic", "tgn"): (90.04, 97.24, 97.61, 97.83, 98.24),
    ("Synthetic", "cawn"): (87.91, 90.92, 94.86, 99.03, 99.03),
    ("Synthetic", "tcl"): (94.32, 92.49, 96.80, 97.75, 98.38),
    ("Synthetic", "graphmixer"): (96.21, 98.32, 98.89, 98.51, 99.02),
    ("Synthetic", "dygformer"): (85.18, 98.52, 97.83, 99.15, 99.03),
    ("UCI", "tgn"): (85.72, 63.83, 89.62),
    ("UCI", "cawn"): (83.08, 86.45, 94.51),
    ("UCI", "tcl"): (83.08, 60.16, 92.21),
    ("UCI", "graphmixer"): (87.73, 55.10, 93.73),
    ("UCI", "dygformer"): (80.95, 84.66, 96.11),
}
PAPER_WITHOUT_CONTEXT = 52.05
PAPER_WITHOUT_SAMPLER = (89.29, 66.49, 89.51, 97.67, 97.36)
# The best of its seven models in each cell: AUC from Tables 3 and 4, AP from Tables 8 and 10.
BEST_AUC = {
    "Synthetic": (96.21, 98.52, 98.89, 99.15, 99.03),
    "UCI": (87.73, 86.45, 96.11),
    "Enron": (91.92, 88.18, 97.41),
}
BEST_AP = {
    "Synthetic": (64.76, 61.11, 68.51, 77.66, 72.48),
    "UCI": (21.91, 16.93, 52.72),
    "Enron": (42.84, 44.03, 63.69),
}
GOAL = {"Synthetic": (98.1, 99.3, 99.4, 99.6, 99.5), "UCI": (93.9, 93.2, 98.1), "Enron": (96.0, 94.1, 98.7)}
"""Half the error of the paper's best."""

Rows = list[list[str]]


class Result:
    """One detector on one graph."""

    def __init__(self, found: dict[str, Any]) -> None:
        self._runs = found["runs"]
        (self.training,) = next(iter(found["training"].values()))

    def mean(self, kind: str, metric: str = "auc") -> float:
        return statistics.mean(self._values(kind, metric))

    def cell(self, kind: str, metric: str = "auc") -> str:
        values = self._values(kind, metric)
        return f"{self.mean(kind, metric):.2f}" + (f" ± {statistics.stdev(values):.2f}" if len(values) > 1 else "")

    def _values(self, kind: str, metric: str) -> list[float]:
        return [run[metric] for run in self._runs if run["type"] == kind]


class Bench:
    def __init__(self, data: Path, cache: Path, again: bool, networks: list[str]) -> None:
        self.networks = networks
        self._data, self._cache = data, cache
        self._fresh: set[Path] | None = set() if again else None
        self._graph = functools.lru_cache(maxsize=1)(self._read)

    def run(self, graph: str, detector: str, types: tuple[str, ...] | None = None, **chosen: Any) -> Result:
        neural = detector in NEURAL_EDGES
        if neural:
            chosen["max_edges"] = NEURAL_EDGES[detector]
        name = "-".join([graph, detector, *(f"{key}={value}" for key, value in sorted(chosen.items()))])
        path = self._cache / f"{name}.json"
        if not path.exists() or (self._fresh is not None and path not in self._fresh):
            print(f"running {name}", file=sys.stderr, flush=True)
            found = evaluate(
                self._graph(graph),
                [detector],
                types=types or TYPES[graph],
                injection_seeds=SEEDS[:1] if neural else SEEDS,
                options=TrainingOptions(hide_ties=True, **chosen),
                most_scored=NEURAL_SCORED.get(graph) if neural else None,
            )
            self._cache.mkdir(parents=True, exist_ok=True)
            path.write_text(json.dumps(found.as_json(), indent=1))
            if self._fresh is not None:
                self._fresh.add(path)
        return Result(json.loads(path.read_text()))

    def _read(self, graph: str) -> pl.DataFrame:
        if graph == "Synthetic":
            return paper_graph()
        name = f"ml_{graph.lower()}.csv"
        found = sorted(self._data.rglob(f"{name}*")) or sys.exit(f"there is no {name} under {self._data}")
        return read_history(found[:1]).ordered


def edgebank(bench: Bench) -> Rows:
    kinds, rows = TYPES["Synthetic"], []
    for detector in ("edgebank", "edgebank-tw"):
        result, paper = bench.run("Synthetic", detector), PAPER["Synthetic", detector]
        for label, metric in (("logit", "logit_auc"), ("served score", "auc")):
            gap = max(abs(result.mean(kind, metric) - theirs) for kind, theirs in zip(kinds, paper, strict=True))
            rows.append([f"`{detector}`, {label}", *(result.cell(kind, metric) for kind in kinds), f"{gap:.2f}"])
        rows.append(["the paper", *(f"{figure:.2f}" for figure in paper), ""])
    return [["AUC", *kinds, "Largest gap"], *rows]


def profile(bench: Bench) -> Rows:
    rows = [["Graph", "Type", "AUC", "Paper's best", "Goal", "Reached", "AP", "Paper's best AP", "Recall@k"]]
    for graph, kinds in TYPES.items():
        result = bench.run(graph, "profile")
        for kind, best, goal, best_ap in zip(kinds, BEST_AUC[graph], GOAL[graph], BEST_AP[graph], strict=True):
            reached = (
                "the goal" if result.mean(kind) >= goal else "above best" if result.mean(kind) > best else "**no**"
            )
            others = result.cell(kind, "ap"), f"{best_ap:.2f}", result.cell(kind, "recall_at_k")
            rows.append([graph, kind, result.cell(kind), f"{best:.2f}", f"{goal:.1f}", reached, *others])
    return rows


def profile_paper_sampler(bench: Bench) -> Rows:
    rows = [["Graph", "Type", "AUC", "Paper's best", "AP", "Paper's best AP"]]
    for graph, kinds in TYPES.items():
        result = bench.run(graph, "profile", sampler="paper")
        for kind, best, best_ap in zip(kinds, BEST_AUC[graph], BEST_AP[graph], strict=True):
            rows.append([graph, kind, result.cell(kind), f"{best:.2f}", result.cell(kind, "ap"), f"{best_ap:.2f}"])
    return rows


def neural(graph: str, bench: Bench) -> Rows:
    """Each cell is the AUC of the logit, of the served score, and the paper's."""
    kinds = TYPES[graph]
    rows = [["AUC: logit / served (paper)", *kinds, "Logit less paper, at worst", "Edges trained", "CPU minutes"]]
    for detector in bench.networks:
        result, paper = bench.run(graph, detector), dict(zip(kinds, PAPER[graph, detector], strict=True))
        cells = [
            f"{result.mean(kind, 'logit_auc'):.1f} / {result.mean(kind):.1f} ({paper[kind]:.1f})" for kind in kinds
        ]
        worst = min(result.mean(kind, "logit_auc") - paper[kind] for kind in kinds)
        spent = f"{round(result.training['edges_trained'], -3):,}", f"{result.training['cpu_seconds'] / 60:.1f}"
        rows.append([f"`{detector}`", *cells, f"{worst:+.1f}", *spent])
    return rows


def ablations(bench: Bench) -> Rows:
    kinds = TYPES["Synthetic"]

    def cells(result: Result, paper: tuple[float, ...], kinds: tuple[str, ...] = kinds) -> list[str]:
        return [
            f"{result.mean(kind, 'logit_auc'):.1f} ({theirs:.1f})" for kind, theirs in zip(kinds, paper, strict=True)
        ]

    both = bench.run("Synthetic", "tgn", sampler="paper")
    no_context = bench.run("Synthetic", "tgn", ("c",), sampler="paper", context=False)
    no_sampler = bench.run("Synthetic", "tgn", sampler="destination")
    return [
        ["AUC of the logit (paper)", *kinds],
        ["`--sampler paper`", *cells(both, PAPER["Synthetic", "tgn"])],
        ["`--sampler paper --no-context`", "", *cells(no_context, (PAPER_WITHOUT_CONTEXT,), ("c",)), "", "", ""],
        ["`--sampler destination`", *cells(no_sampler, PAPER_WITHOUT_SAMPLER)],
    ]


PARTS: dict[str, Callable[[Bench], Rows]] = {
    "profile": profile,
    "profile-paper-sampler": profile_paper_sampler,
    "edgebank": edgebank,
    "neural-uci": functools.partial(neural, "UCI"),
    "ablations": ablations,
    "neural-synthetic": functools.partial(neural, "Synthetic"),
}


def markdown(rows: Rows) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in [rows[0], ["---"] * len(rows[0]), *rows[1:]])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", metavar="part", help=f"any of {', '.join(PARTS)}; all by default")
    parser.add_argument("--cache", type=Path, default=Path.home() / ".cache" / "oddlink" / "accuracy")
    parser.add_argument("--networks", nargs="+", choices=NEURAL_EDGES, default=list(NEURAL_EDGES), help="only these")
    parser.add_argument("--again", action="store_true", help="run the parts even if their results are cached")
    parser.add_argument("--into", type=Path, help="a page whose tables, each after <!-- PART -->, are to be replaced")
    arguments = parser.parse_args()
    if unknown := [part for part in arguments.parts if part not in PARTS]:
        parser.error(f"no part is called {unknown[0]!r}; there are {', '.join(PARTS)}")
    bench = Bench(arguments.data, arguments.cache, arguments.again, arguments.networks)
    for part in arguments.parts or PARTS:
        table = f"<!-- {part} -->\n{markdown(PARTS[part](bench))}"
        print(table, flush=True)
        if arguments.into:
            page, found = re.subn(rf"<!-- {part} -->\n(\|.*\n)*", table, arguments.into.read_text(encoding="utf-8"))
            if not found:
                sys.exit(f"{arguments.into} has no <!-- {part} -->")
            arguments.into.write_text(page, encoding="utf-8")


if __name__ == "__main__":
    main()
