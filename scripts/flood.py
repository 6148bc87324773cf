"""`python -m scripts.flood`: a decompression bomb and millions of one-off names, against a cap on memory.

The service is killed, as a container's would be, if it ever holds more than the cap.
"""

import argparse
import gzip
import sys
import threading
import time
from typing import NamedTuple

import polars as pl
import psutil

from oddlink_service.client import Client, RefusedError, UnreachableError
from tests.service import Service

USERS, SERVERS, DAYS = 400, 20, 7
_PIECE = 100_000
_PAIRS_A_NODE = 10
"""As in the default limits."""


class Outcome(NamedTuple):
    forgotten: int
    """Of the established nodes."""
    nodes: int
    evicted: int
    peak_bytes: int
    exit_status: int
    """After SIGTERM."""


class _Cap(threading.Thread):
    def __init__(self, service: Service, most_bytes: float) -> None:
        super().__init__(daemon=True)
        self._service, self._most_bytes = service, most_bytes
        self.peak = 0

    def run(self) -> None:
        try:
            process = psutil.Process(self._service.process.pid)
            while self.peak <= self._most_bytes:
                self.peak = max(self.peak, process.memory_info().rss)
                time.sleep(0.01)
            print(f"The service passed the cap, at {self.peak / 1e9:.2f} GB, and was killed", file=sys.stderr)
            self._service.kill()
        except psutil.NoSuchProcess:
            return


def flood(names: int, max_nodes: int, most_bytes: float = 2e9) -> Outcome:
    start, row = time.time() - (DAYS + 2) * 86_400, pl.col("row")
    usual = pl.select(row=pl.int_range(USERS * DAYS * 4)).select(
        u=pl.format("user-{}", row % USERS),
        v=pl.format("server-{}", row % SERVERS),
        t=start + row * (DAYS * 86_400 / pl.len()),
    )
    options = "--max-nodes", max_nodes, "--max-pairs", _PAIRS_A_NODE * max_nodes
    with Service(*options) as service, Client(service.url, batch_size=10_000, retry_seconds=5) as client:
        cap = _Cap(service, most_bytes)
        cap.start()
        client.score(usual)
        bomb = gzip.compress(bytes(10_000_000)) * 1000
        refusal = service.http.post("/v1/graphs/default/edges", content=bomb, headers={"Content-Encoding": "gzip"})
        if refusal.status_code != 413:
            raise RuntimeError(f"the bomb got {refusal.status_code}")
        for first in range(0, names, _PIECE):
            piece = pl.select(row=pl.int_range(first, min(first + _PIECE, names))).select(
                u=pl.format("one-off-{}", row),
                v=pl.format("server-{}", row % SERVERS),
                t=start + DAYS * 86_400 + row * (86_400 / names),
            )
            if client.score(piece, explain="none").accepted != piece.height:
                raise RuntimeError("an edge of the flood was not accepted")
        forgotten = sum(not _remembers(client, name) for name in {*usual["u"], *usual["v"]})
        about = client.describe()
        status = service.stop()
    return Outcome(forgotten, about.nodes, about.evicted_nodes, cap.peak, status)


def _remembers(client: Client, name: str) -> bool:
    try:
        return client.node(name).count >= DAYS * 4
    except RefusedError:
        return False


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m scripts.flood", description=__doc__)
    parser.add_argument("--names", type=int, default=5_000_000)
    parser.add_argument("--max-nodes", type=int, default=200_000)
    parser.add_argument("--cap", type=float, default=2.0, help="On the service's memory, in GB.")
    arguments = parser.parse_args()
    try:
        outcome = flood(arguments.names, arguments.max_nodes, arguments.cap * 1e9)
    except UnreachableError as error:
        sys.exit(str(error))
    print(f"{arguments.names:,} names: {outcome.nodes:,} nodes kept, {outcome.evicted:,} evicted")
    print(f"Established nodes forgotten: {outcome.forgotten} of {USERS + SERVERS}")
    print(f"Peak memory: {outcome.peak_bytes / 1e9:.2f} GB of {arguments.cap:g}")
    sys.exit(bool(outcome.forgotten or outcome.exit_status))


if __name__ == "__main__":
    main()
