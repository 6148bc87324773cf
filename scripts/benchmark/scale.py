"""A million nodes and 20 million edges, beside a tenth of each."""

import time
from pathlib import Path

from scripts.benchmark.bench import Bench
from scripts.benchmark.load import post
from scripts.benchmark.traffic import json_batches, traffic
from tests.servers import RedisServer
from tests.service import Service

NODES, EDGES, LIVE_EDGES = 1_000_000, 20_000_000, 300_000


def run(bench: Bench) -> None:
    small, large = (_time_an_edge(bench, share) for share in (0.1, 1.0))
    bench.show("time an edge, against a tenth of the nodes", f"{large / small:.2f}x", "at most 2x", large <= 2 * small)


def _time_an_edge(bench: Bench, share: float) -> float:
    nodes, edges = bench.scaled(round(NODES * share), 1000), bench.scaled(round(EDGES * share), 20_000)
    frame = traffic(edges + bench.scaled(LIVE_EDGES, 3000), sources=nodes * 4 // 5, destinations=nodes // 5)
    history, bundle = bench.folder / "scale.parquet", bench.folder / "scale"
    frame[:edges].write_parquet(history)
    batches = json_batches(frame[edges:], 1000)
    del frame
    _show_run(bench, f"training on {edges:,} edges", "train", history, "--out", bundle)
    if share == 1:
        _show_run(bench, "scoring them", "score", history, "--model", bundle, "--out", bench.folder / "scores.parquet")
    return _serve(bench, bundle, batches)


def _show_run(bench: Bench, what: str, *command: object) -> None:
    seconds, peak = bench.command(*command)
    bench.show(what, f"{seconds:.0f} s, {peak / 1e9:.2f} GB", "under 8 GB", peak < 8e9)


def _serve(bench: Bench, bundle: Path, batches: list[bytes]) -> float:
    with RedisServer(appendonly="yes") as redis, Service("--model", bundle, "--redis-url", redis.url) as service:
        stored = redis.call("INFO", "memory")["used_memory"]
        load, graph = post(service, batches), service.http.get("/v1/graphs/default").json()
        held, allowed = service.metric("oddlink_state_bytes"), 2048 * graph["nodes"] + 200 * graph["pairs"]
        bench.show(f"  {graph['nodes']:,} nodes, {graph['pairs']:,} pairs, over REST", f"{load.rate:,.0f} edges/s")
        figure = f"{held / 1e9:.2f} GB of tables, {stored / 1e9:.2f} GB in Redis"
        bench.show("  their state", figure, "2 KB a node, 200 bytes a pair", max(held, stored) <= allowed)
        service.kill()
        started = time.perf_counter()
        service.start()
        seconds = time.perf_counter() - started
        bench.show("  ready after kill -9", f"{seconds:.1f} s", "within 30 s", seconds <= 30)
    return 1 / load.rate
