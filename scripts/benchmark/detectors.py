"""`train`, `score` and `evaluate` with each detector on a small history, each from its process's start."""

from oddlink.detectors.catalog import DETECTORS
from scripts.benchmark.bench import Bench
from scripts.benchmark.traffic import traffic

EDGES, SOURCES, DESTINATIONS = 1000, 80, 20
"""The slowest network trains on 500 edges a second. `scripts/benchmark_detectors.py` times them on larger inputs."""


def run(bench: Bench) -> None:
    edges = bench.scaled(EDGES, 1000)
    frame = traffic(2 * edges, sources=SOURCES, destinations=DESTINATIONS)
    past, coming, bundle, out = (
        bench.folder / f"detectors-{name}" for name in ("past.csv", "coming.csv", "bundle", "out.csv")
    )
    frame[:edges].write_csv(past)
    frame[edges:].write_csv(coming)
    for name in DETECTORS:
        chosen = ("--detector", name, "--epochs", 1)
        runs = {
            "train": bench.command("train", past, "--out", bundle, *chosen),
            "score": bench.command("score", coming, "--model", bundle, "--out", out),
            "evaluate": bench.command("evaluate", past, *chosen, "--type", "s-c", "--seeds", 1),
        }
        figure = ", ".join(f"{command} {run.seconds:.1f} s" for command, run in runs.items())
        bench.show(f"{name}, {edges:,} edges, one epoch", figure)
