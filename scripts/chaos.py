"""Post edges through two replicas while things break, then compare all that was said with an offline replay.

    python -m scripts.chaos [standalone] [cluster] [sentinel] [flapping] [--faults 60] [--seed 0]

The order for the replay is read from Redis itself, not through oddlink. Exits with 1 on any finding.
"""

import argparse
import random
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import count, cycle, islice
from pathlib import Path
from typing import Any

import hiredis
import httpx
import polars as pl

from oddlink.bundle import Bundle
from oddlink.events.batch import EdgeBatch, unpack_texts
from oddlink.scorer import GraphScorer
from oddlink.training.train import train
from oddlink_service.archive import unpack_bundle
from oddlink_service.replica.entries import content_of
from tests.servers import HOST, RedisServer, Watched, redis_cluster, redis_sentinel, wait_until
from tests.service import Service
from tests.store.proxy import CuttingProxy

DURABLE = {"appendonly": "yes", "appendfsync": "always", "auto_aof_rewrite_percentage": 0}
"""As the compose file has it, but never rewritten, so that the file lists every append."""
CLIENTS_A_GRAPH = 2
PATIENCE_SECONDS = 300
FLAP_SECONDS = 7
"""Long enough for oddlink to give up on a primary that hangs, and turn to the new one."""
HISTORY_EDGES, START = 5000, 1_740_000_000

Fault = Callable[[Service], object]
"""Given a replica, chosen at random."""


def random_edge(chance: random.Random, number: int) -> dict[str, Any]:
    person = chance.randrange(300)
    server = person // 10 + chance.randrange(3) if chance.random() < 0.98 else chance.randrange(2000)
    return {"u": f"person-{person}", "v": f"server-{server}", "t": START + number}


@dataclass
class Traffic:
    """Clients that post batches with ids to either replica, each until it is acknowledged."""

    graph: str
    acknowledged: dict[str, float] = field(default_factory=dict)
    retries: int = 0
    duplicates: int = 0
    numbers: Iterator[int] = field(default_factory=lambda: count(HISTORY_EDGES))

    def post(self, urls: list[str], seed: float, stop: threading.Event) -> None:
        chance = random.Random(seed)
        with httpx.Client(timeout=30, trust_env=False) as http:
            while not stop.wait(0.02):
                numbers = islice(self.numbers, chance.choice([1, 1, 7, 37, 200]))
                edges = [random_edge(chance, number) | {"id": f"edge-{number}"} for number in numbers]
                results = wait_until(
                    lambda e=edges: self._try(http, chance.choice(urls), e), "a reply", PATIENCE_SECONDS
                )
                self.duplicates += sum("duplicate" in result for result in results)
                self.acknowledged.update({e["id"]: result["score"] for e, result in zip(edges, results, strict=True)})

    def _try(self, http: httpx.Client, url: str, edges: list[dict[str, Any]]) -> Any:
        try:
            reply = http.post(f"{url}/v1/graphs/{self.graph}/edges", json=edges)
            if reply.status_code not in (429, 503):
                return reply.raise_for_status().json()["results"]
        except httpx.TransportError:
            pass
        self.retries += 1
        return None


@dataclass
class Rig:
    """A Redis of some topology, and the faults that it is open to."""

    url: str
    log: Callable[[str], Iterable[bytes]]
    """Every entry that was ever appended to a graph's log."""
    graphs: list[str]
    faults: dict[str, Fault] = field(default_factory=dict)
    once: dict[str, Fault] = field(default_factory=dict)
    between: Callable[[str], object] = lambda _: None
    """Given each graph before each fault."""


def restart(server: RedisServer | Service) -> None:
    server.kill()
    server.start()


def cut(proxy: CuttingProxy, marker: bytes, prompt: Callable[[], object] = lambda: None) -> None:
    cuts = proxy.cuts
    proxy.cut(marker)
    wait_until(lambda: (prompt(), proxy.cuts > cuts)[1], "a reply to cut", PATIENCE_SECONDS)


@contextmanager
def standalone(chance: random.Random) -> Iterator[Rig]:
    with RedisServer(**DURABLE) as server, CuttingProxy(server.port) as proxy:
        faults = {
            "kill -9 of Redis": lambda _: restart(server),
            "Redis's reply to an append cut": lambda _: cut(proxy, b"\r\nappend\r\n"),
            "Redis's reply to a checkpoint cut": lambda replica: cut(
                proxy, b"\r\ncommit\r\n", lambda: replica.http.get("/v1/graphs/default/backup")
            ),
        }
        yield Rig(f"redis://{HOST}:{proxy.port}", partial(in_files, [server]), ["default"], faults)


@contextmanager
def cluster(chance: random.Random) -> Iterator[Rig]:
    with redis_cluster(**DURABLE) as servers:
        faults = {"kill -9 of a node": lambda _: restart(chance.choice(servers))}
        yield Rig(servers[0].url, partial(in_files, servers), ["a", "b"], faults)  # slots 15495 and 3300: two nodes


@contextmanager
def sentinel(chance: random.Random) -> Iterator[Rig]:
    with redis_sentinel(replicas=2, **DURABLE) as watched:
        once = {"kill -9 of the primary, for good": lambda _: watched.primary().kill()}
        log = FollowedLog(watched)
        yield Rig(watched.url, log.read, ["default"], once=once, between=log.read)


@contextmanager
def flapping(chance: random.Random) -> Iterator[Rig]:
    def there_and_back(_: Service) -> None:
        with (primary := watched.primary()).paused():
            wait_until(lambda: watched.primary() is not primary, "a failover", PATIENCE_SECONDS)
            time.sleep(FLAP_SECONDS)
        watched.fail_over()

    with redis_sentinel(**DURABLE) as watched:
        log, faults = FollowedLog(watched), {"a pause of the primary, a failover and one back": there_and_back}
        yield Rig(watched.url, log.read, ["default"], faults, between=log.read)


TOPOLOGIES = {"standalone": standalone, "cluster": cluster, "sentinel": sentinel, "flapping": flapping}


def commands_of(server: RedisServer) -> Iterator[list[bytes]]:
    reader = hiredis.Reader()
    for path in sorted(server.folder.rglob("*.incr.aof")):
        reader.feed(path.read_bytes())
    while command := reader.gets():
        yield command


def appended(commands: Iterable[list[bytes]], graph: str) -> list[bytes]:
    return [command[2] for command in commands if command[:2] == [b"RPUSH", f"oddlink:{{{graph}}}:log".encode()]]


def in_files(servers: list[RedisServer], graph: str) -> list[bytes]:
    return [entry for server in servers for entry in appended(commands_of(server), graph)]


@dataclass
class FollowedLog:
    """One graph's log across failovers. No server has it whole: it is trimmed, and one that rejoins drops its file."""

    watched: Watched
    entries: list[bytes] = field(default_factory=list)

    def read(self, graph: str) -> list[bytes]:
        start, tail = wait_until(lambda: self._tail(graph), "the primary's log", PATIENCE_SECONDS)
        if start > len(self.entries):
            raise RuntimeError(f"no audit: entries {len(self.entries)} to {start} went before they were read")
        self.entries[start:] = tail
        return self.entries

    def _tail(self, graph: str) -> tuple[int, list[bytes]] | None:
        """As much as the primary has, in its list or its file, and where that starts."""
        primary, key, mark = self.watched.primary(), f"oddlink:{{{graph}}}", [b"SET", b"chaos", b"%d" % time.time_ns()]
        with primary.client() as client:
            base, kept, _ = client.pipeline().hget(key, "base").lrange(f"{key}:log", 0, -1).set(*mark[1:]).execute()
        if mark not in (commands := list(commands_of(primary))):
            return None
        tail = max(kept, appended(commands[: commands.index(mark)], graph), key=len)
        return int(base) + len(kept) - len(tail), tail


def stored_alerts(service: Service, graph: str) -> list[str]:
    found, query = [], {"limit": 10_000, "order": "oldest"}
    while True:
        page = service.http.get(f"/v1/graphs/{graph}/alerts", params=query).raise_for_status().json()
        found += [alert["edge"]["id"] for alert in page["alerts"]]
        if page["next"] is None:
            return found
        query["cursor"] = page["next"]


def audit(bundle: Bundle, traffic: Traffic, rig: Rig, services: list[Service]) -> dict[str, int]:
    """Count what went wrong in one graph, and print what happened to it."""
    scorer, path = GraphScorer(bundle.state()), f"/v1/graphs/{traffic.graph}"
    seeded, scores, alerts = scorer.describe().edges, dict[str, float](), list[str]()
    for entry in map(content_of, rig.log(traffic.graph)):
        if isinstance(entry, EdgeBatch):
            replayed = scorer.score(entry)
            scores.update(zip(unpack_texts(entry.ids or b""), replayed.score.tolist(), strict=True))
            alerts += [alert.alert().edge["id"] for alert in replayed.alerts]
        else:
            scorer.apply(entry)
    counted = [service.http.get(path).raise_for_status().json()["edges"] - seeded for service in services]
    stored = [stored_alerts(service, traffic.graph) for service in services]
    backups = [unpack_bundle(service.http.get(f"{path}/backup").raise_for_status().content) for service in services]
    sent = traffic.acknowledged
    print(
        f"  graph {traffic.graph}: {len(sent):,} edges acknowledged, {len(alerts):,} alerts, "
        f"{traffic.retries:,} retries, {traffic.duplicates:,} edges answered as duplicates"
    )
    return {
        "acknowledged edges lost": max(len(sent.keys() - scores.keys()), len(sent) - min(counted)),
        "edges counted twice": max(0, max(counted) - len(sent)),
        "scores unlike the replay's": sum(scores.get(own_id) != score for own_id, score in sent.items()),
        "alerts stored twice": sum(len(each) - len(set(each)) for each in stored),
        "lists of alerts unlike the replay's, or empty": sum(each != alerts or not each for each in stored),
        "final states unlike the replay's": sum(each.state().digest() != scorer.state.digest() for each in backups),
    }


def terminate(service: Service) -> None:
    if status := service.stop():
        raise RuntimeError(f"SIGTERM ended a replica with status {status}:\n{service.log[-2000:]}")
    service.start()


def run(topology: str, bundle: Path, faults: int, seed: int = 0) -> Counter[str]:
    """Returns how often each thing went wrong."""
    chance, stop = random.Random(seed), threading.Event()
    with ExitStack() as stack:
        rig = stack.enter_context(TOPOLOGIES[topology](chance))
        options = ["--redis-url", rig.url, "--checkpoint-seconds", 0.3, *(f"--model={g}={bundle}" for g in rig.graphs)]
        pool = stack.enter_context(ThreadPoolExecutor(2 * CLIENTS_A_GRAPH))
        services = list(pool.map(stack.enter_context, [Service(*options), Service(*options)]))  # both seed at once
        doors = [stack.enter_context(CuttingProxy(service.port)) for service in services]
        for graph in rig.graphs:
            services[0].http.put(f"/v1/graphs/{graph}/threshold", json={"rule": "fixed", "value": 2}).raise_for_status()
        traffic, urls = [Traffic(graph) for graph in rig.graphs], [f"http://{HOST}:{door.port}" for door in doors]
        stack.callback(stop.set)
        clients = [pool.submit(each.post, urls, chance.random(), stop) for each in traffic * CLIENTS_A_GRAPH]

        def go_on() -> None:
            """Let more edges through in every graph, so that each fault meets a service that had recovered."""
            goals = [len(each.acknowledged) + chance.randrange(1, 600) for each in traffic]
            wait_until(
                lambda: (
                    any(client.done() and client.result() for client in clients)
                    or all(len(each.acknowledged) >= goal for each, goal in zip(traffic, goals, strict=True))
                ),
                "edges to be acknowledged",
                PATIENCE_SECONDS,
            )

        repeated = rig.faults | {
            "kill -9 of a replica": restart,
            "a replica's reply cut": lambda replica: cut(doors[services.index(replica)], b"POST "),
            "SIGTERM of a replica": terminate,
        }
        plan = [*rig.once.items(), *islice(cycle(repeated.items()), faults - len(rig.once))]
        chance.shuffle(plan)
        for _, fault in plan:
            go_on()
            for graph in rig.graphs:
                rig.between(graph)
            fault(chance.choice(services))
        go_on()
        stop.set()
        for client in clients:
            client.result()
        print(f"{topology}: " + ", ".join(f"{n} x {name}" for name, n in Counter(name for name, _ in plan).items()))
        wait_until(lambda: all(service.ready() for service in services), "the replicas to be ready")
        findings = Counter[str]()
        for each in traffic:
            findings.update(audit(Bundle.load(bundle), each, rig, services))
        return findings


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m scripts.chaos", description=__doc__.splitlines()[0])
    parser.add_argument("topologies", nargs="*", metavar="TOPOLOGY", help=f"Any of {', '.join(TOPOLOGIES)}; else all.")
    parser.add_argument("--faults", type=int, default=60, help="On a standalone Redis. The others get a fifth.")
    parser.add_argument("--seed", type=int, default=0)
    arguments, failed = parser.parse_args(), False
    if unknown := set(arguments.topologies) - set(TOPOLOGIES):
        parser.error(f"there is no topology {unknown.pop()}")
    with tempfile.TemporaryDirectory(prefix="oddlink-chaos-") as folder:
        chance = random.Random(arguments.seed)
        history = pl.DataFrame([random_edge(chance, number) for number in range(HISTORY_EDGES)])
        train(history.cast({"t": pl.Float64})).save(folder)
        for topology in arguments.topologies or TOPOLOGIES:
            started = time.monotonic()
            faults = arguments.faults if topology == "standalone" else max(1, arguments.faults // 5)
            findings = run(topology, Path(folder), faults, arguments.seed)
            print("".join(f"  {name}: {number}\n" for name, number in findings.items()), end="")
            print(f"  {time.monotonic() - started:.0f} s", flush=True)
            failed |= any(findings.values())
    sys.exit(failed)


if __name__ == "__main__":
    main()
