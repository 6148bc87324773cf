"""A million nodes and 20 million edges, beside a tenth of each."""

import time
from collections import Counter
from pathlib import Path
from typing import Any

import psutil

from oddlink.bundle import Bundle
from oddlink.state.segment import TableSegment, unpack
from scripts.benchmark.bench import Bench
from scripts.benchmark.load import post
from scripts.benchmark.traffic import json_batches, traffic
from tests.servers import RedisServer
from tests.service import Service

NODES, EDGES, LIVE_EDGES = 1_000_000, 20_000_000, 300_000
NODE_BYTES, PAIR_BYTES = 2048, 200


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
    _show_run(bench, "scoring them", "score", history, "--model", bundle, "--out", bench.folder / "scores.parquet")
    return _serve(bench, bundle, batches, share == 1)


def _show_run(bench: Bench, what: str, *command: object) -> None:
    seconds, peak = bench.command(*command)
    bench.show(what, f"{seconds:.0f} s, peak memory {peak / 1e9:.2f} GB", "under 8 GB", peak < 8e9)


def _serve(bench: Bench, bundle: Path, batches: list[bytes], weighed: bool) -> float:
    """Only the large graph is `weighed`: in a small one, buffers and rounding to huge pages would count for much."""
    with RedisServer(appendonly="yes") as redis:
        empty = redis.call("INFO", "memory")["used_memory"]
        with Service("--model", bundle, "--redis-url", redis.url) as service:
            stored = redis.call("INFO", "memory")["used_memory"] - empty
            seeded = service.http.get("/v1/graphs/default").json()
            load, graph = post(service, batches), service.http.get("/v1/graphs/default").json()
            bench.show(f"  {graph['nodes']:,} nodes, {graph['pairs']:,} pairs, over REST", f"{load.rate:,.0f} edges/s")
            service.kill()
            started = time.perf_counter()
            service.start()
            seconds = time.perf_counter() - started
            bench.show("  ready after kill -9", f"{seconds:.1f} s", "within 30 s", seconds <= 30)
            resident = _resident(service)
    if weighed:
        with bench.service() as small:
            resident -= _resident(small) - round(small.metric("oddlink_state_bytes"))
        unpacked, packed = _table_bytes(bundle)
        _show_bytes(bench, "resident in the process, less its code", resident, unpacked, graph)
        _show_bytes(bench, "in Redis", stored, packed, seeded)
    return 1 / load.rate


def _resident(service: Service) -> int:
    return psutil.Process(service.process.pid).memory_info().rss


def _table_bytes(bundle: Path) -> tuple[Counter[str], Counter[str]]:
    """Of each table in a bundle: as it is in memory, and packed."""
    unpacked, packed = Counter[str](), Counter[str]()
    for stored in Bundle.load(bundle).segments:
        if isinstance(segment := unpack(stored), TableSegment):
            unpacked[segment.name] += sum(len(cells.data) for cells in segment.columns.values())
            packed[segment.name] += len(stored)
    return unpacked, packed


def _show_bytes(bench: Bench, where: str, total: float, tables: Counter[str], graph: dict[str, Any]) -> None:
    """All that the graph takes, indexes and waste included, is charged to nodes and pairs by their tables' sizes."""
    node, pair = (
        total * tables[name] / (tables["nodes"] + tables["pairs"]) / graph[name] for name in ("nodes", "pairs")
    )
    figure = f"{total / 1e9:.2f} GB: {node:,.0f} bytes a node, {pair:,.0f} a pair"
    bench.show(f"  {where}", figure, "2 KB a node, 200 bytes a pair", node <= NODE_BYTES and pair <= PAIR_BYTES)
