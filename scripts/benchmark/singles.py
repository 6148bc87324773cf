"""One edge a request or a message, checkpoints included."""

from typing import Literal

from scripts.benchmark.bench import Bench
from scripts.benchmark.load import Load, post, post_at_once, stream
from scripts.benchmark.traffic import json_edges

BACK_TO_BACK, PACED, AT_ONCE, STREAMED = 16_000, 4000, 12_000, 200_000
STORES: tuple[Literal["redis", "sqlite"], ...] = ("redis", "sqlite")


def run(bench: Bench) -> None:
    for store in STORES:
        edges = iter(json_edges(bench.stream(BACK_TO_BACK + PACED + AT_ONCE + STREAMED + 1000)))

        def take(count: int) -> list[bytes]:
            return [next(edges) for _ in range(bench.scaled(count, 100))]  # noqa: B023

        with bench.service(store) as service:
            load = post(service, take(BACK_TO_BACK))
            bench.show(f"REST, back to back, {store}", _waits(load), "p99 under 2 ms", load.milliseconds(99) < 2)
            bench.show(f"REST, 500 a second, {store}", _waits(post(service, take(PACED), a_second=500)))
            load = post_at_once(service, take(AT_ONCE), 64)
            bench.show(f"REST, 64 clients, {store}", f"{load.rate:,.0f} a second, p99 {load.milliseconds(99):.0f} ms")
            load = stream(service, take(STREAMED))
            figure = f"{load.rate:,.0f} a second, {load.cpu}"
            bench.show(f"WebSocket, {store}", figure, "20,000 a second", load.rate >= 20_000)


def _waits(load: Load) -> str:
    median, tail, most = map(load.milliseconds, (50, 99, 100))
    return f"p50 {median:.2f}, p99 {tail:.2f}, slowest {most:.0f} ms; {load.cpu}"
