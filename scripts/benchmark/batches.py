"""Batches, of 1,000 edges unless it says otherwise, in every way that they can be sent, each to a fresh service."""

from collections.abc import Callable
from typing import Literal

import polars as pl

from oddlink_service.client import Client
from scripts.benchmark.bench import Bench
from scripts.benchmark.load import Load, Meter, post, post_at_once, stream
from scripts.benchmark.traffic import json_batches, with_dates, with_ids, with_storm
from tests.service import Service

EDGES = 1_000_000
"""Enough to cross a checkpoint."""
STORM_EDGES = 150_000
"""The graph takes a longer storm for its new normal, and then far fewer edges alert."""
OTHER_SIZES = {10: 20_000, 100: 150_000, 10_000: 500_000}
"""Edges in a batch, and in all."""


def run(bench: Bench) -> None:
    frame, _ = bench.stream(EDGES), bench.peers

    def measure(
        what: str, send: Callable[[Service], Load], times: float | None, store: Literal["redis", "sqlite"] = "redis"
    ) -> Load:
        with bench.service(store) as service:
            load = send(service)
        bench.show_rate(what, load.rate, times, load.cpu)
        return load

    def through_the_client(service: Service) -> Load:
        meter = Meter(service)
        with Client(service.url) as client:
            meter.edges = sum(reply.accepted for reply in client.batches(frame))
        return meter.load()

    plain = json_batches(frame, 1000)
    measure("JSON, SQLite", lambda service: post(service, plain), 2, "sqlite")
    measure("JSON, 64 clients", lambda service: post_at_once(service, plain, 64), 2)
    measure("JSON, WebSocket", lambda service: stream(service, plain), 2)
    measure("JSON, explain=all", lambda service: post(service, plain[: len(plain) // 2 + 1], "?explain=all"), 2)
    measure("JSON with ids", lambda service: post(service, json_batches(with_ids(frame), 1000)), 2)
    measure("JSON with RFC 3339 times", lambda service: post(service, json_batches(with_dates(frame), 1000)), 2)
    tagged = json_batches(frame.with_columns(site=pl.lit("north")), 1000)
    measure("JSON with a key that is not read", lambda service: post(service, tagged), 2)
    measure("Arrow, a frame through the Python client", through_the_client, 3)
    storm = json_batches(with_storm(bench.stream(STORM_EDGES)), 1000)

    def in_a_storm(service: Service) -> Load:
        """A low threshold keeps the storm up, whatever the detector makes of the scanners."""
        service.http.put("/v1/graphs/default/threshold", json={"rule": "fixed", "value": 1}).raise_for_status()
        return post(service, storm)

    load = measure("JSON, in a storm of alerts", in_a_storm, 2)
    bench.show("  alerts in that storm", f"{load.alerts:,}, {load.alerts / load.edges:.1%} of the edges")

    with bench.service() as service:
        sent = 0
        for size, edges in OTHER_SIZES.items():
            load = post(service, json_batches(frame.slice(sent, bench.scaled(edges, 500)), size))
            bench.show_rate(f"JSON in batches of {size:,}", load.rate, note=f"{load.milliseconds(50):.1f} ms each")
            sent += load.edges
