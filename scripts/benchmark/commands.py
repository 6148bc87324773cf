"""The commands, each timed from its process's start, and the service's starts."""

import statistics
import time
from collections.abc import Callable

from scripts.benchmark.bench import Bench
from scripts.benchmark.load import post
from scripts.benchmark.singles import STORES
from scripts.benchmark.traffic import json_batches
from tests.service import Service

SENT_EDGES, FEW_EDGES = 500_000, 1000


def run(bench: Bench) -> None:
    _, bundle = bench.peers, bench.bundle
    seconds = statistics.median(bench.command("--help").seconds for _ in range(7))
    bench.show("oddlink --help, median", f"{seconds:.2f} s", "under 0.3 s", seconds < 0.3)

    frame, file = bench.stream(), bench.folder / "stream.csv"
    frame.write_csv(file)
    seconds, peak = bench.command("score", file, "--model", bundle, "--out", bench.folder / "scores.csv")
    bench.show_rate(f"oddlink score, {frame.height:,} edges of CSV", frame.height / seconds, 3, f"{peak / 1e9:.2f} GB")

    frame[:FEW_EDGES].write_csv(few := bench.folder / "few.csv")
    seconds, peak = bench.command("score", few, "--model", bundle, "--out", bench.folder / "scores.csv")
    bench.show(f"oddlink score, {FEW_EDGES:,} edges of CSV", f"{seconds:.1f} s, {peak / 1e9:.2f} GB")

    frame = bench.stream(SENT_EDGES)
    frame.write_csv(file)
    with bench.service() as service:
        seconds, _ = bench.command("send", file, "--url", service.url)
    bench.show_rate(f"oddlink send, {frame.height:,} edges of CSV", frame.height / seconds)

    _show_start(bench, "ready, with no bundle", Service())
    _show_start(bench, "ready, seeding from the bundle", Service("--model", bundle))
    for store in STORES:
        with bench.service(store) as service:
            post(service, json_batches(frame, 1000))
            service.kill()
            seconds = _timed(service.start)
            bench.show(f"ready, after kill -9 under load, {store}", f"{seconds:.1f} s")
            service.stop()
            seconds = _timed(service.start)
            bench.show(f"ready, after SIGTERM, {store}", f"{seconds:.1f} s", "within 5 s", seconds <= 5)


def _show_start(bench: Bench, what: str, service: Service) -> None:
    started = time.perf_counter()
    with service:
        seconds = time.perf_counter() - started
    bench.show(what, f"{seconds:.1f} s", "within 5 s", seconds <= 5)


def _timed(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started
