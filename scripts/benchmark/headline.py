"""Client, service and Redis on one machine: JSON batches of 1,000 without ids, and single edges."""

from scripts.benchmark.bench import Bench
from scripts.benchmark.load import post
from scripts.benchmark.traffic import json_batches, json_edges


def run(bench: Bench) -> None:
    peers, stream = bench.peers, bench.stream()
    singles = bench.scaled(10_000, 200)
    batches, edges = json_batches(stream[:-singles], 1000), json_edges(stream[-singles:])
    with bench.service("redis") as service:
        load = post(service, batches)
        bench.show_rate(f"batches, one client, {load.edges:,} edges in {load.seconds:.0f} s", load.rate, 2, load.cpu)
        age = service.metric("oddlink_checkpoint_age_seconds")
        slowest = f"median {load.milliseconds(50):.1f} ms, slowest {load.milliseconds(100):.0f} ms"
        bench.show(f"  a batch; the checkpoint ended {age:.1f} s behind", slowest)
        load = post(service, edges)
    median, step = load.milliseconds(50), peers.tgn_step * 1000
    bench.show("single edges, median", f"{median:.2f} ms, {median / step:.2f} of a step", "under a step", median < step)
