"""What the sections share: the stream, its bundle, the peers' speeds, real servers, and the way figures are shown."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple

import polars as pl

from scripts.benchmark.traffic import traffic
from tests.servers import RedisServer
from tests.service import ODDLINK, Service

HISTORY_EDGES, STREAM_EDGES = 400_000, 3_000_000
_PEER_EDGES = 100_000

# A child's peak memory starts from that of its parent, so commands are started from a small process.
_STOPWATCH = """
import resource, subprocess, sys, time
started = time.perf_counter()
status = subprocess.call(sys.argv[1:], stdout=sys.stderr)
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(status)
"""


class Peers(NamedTuple):
    river: float
    tgn: float
    """Edges a second."""
    tgn_step: float
    """Seconds."""

    @property
    def fastest(self) -> float:
        return max(self.river, self.tgn)


class Run(NamedTuple):
    seconds: float
    peak_bytes: int


class Bench:
    def __init__(self, folder: Path, scale: float) -> None:
        self.folder, self.scale = folder, scale
        self.missed: list[str] = []

    def scaled(self, size: int, least: int = 1) -> int:
        return max(least, round(size * self.scale))

    @cached_property
    def _traffic(self) -> tuple[pl.DataFrame, pl.DataFrame]:
        history = self.scaled(HISTORY_EDGES, 5000)
        frame = traffic(history + self.scaled(STREAM_EDGES, 5000))
        return frame[:history], frame[history:]

    @property
    def history(self) -> pl.DataFrame:
        return self._traffic[0]

    def stream(self, edges: int = STREAM_EDGES, least: int = 3000) -> pl.DataFrame:
        """The edges that follow the history: this many at scale 1."""
        return self._traffic[1].head(self.scaled(edges, least))

    @cached_property
    def bundle(self) -> Path:
        self.history.write_parquet(self.folder / "history.parquet")
        self.command("train", self.folder / "history.parquet", "--out", self.folder / "bundle")
        return self.folder / "bundle"

    @cached_property
    def peers(self) -> Peers:
        from scripts.benchmark.peers import river_rate, tgn_speeds

        history, stream = self.history.tail(self.scaled(_PEER_EDGES, 3000)), self.stream(_PEER_EDGES)
        peers = Peers(max(river_rate(history.tail(1000), stream) for _ in range(3)), *tgn_speeds(history, stream))
        self.show("peer: River's half-space trees, best of 3", f"{peers.river:,.0f} edges/s")
        self.show("peer: PyTorch Geometric's TGN, batch 1,000", f"{peers.tgn:,.0f} edges/s")
        self.show("peer: one step of that TGN, median", f"{peers.tgn_step * 1000:.2f} ms")
        return peers

    @contextmanager
    def service(self, store: Literal["redis", "sqlite"] = "redis", *arguments: object) -> Iterator[Service]:
        """A fresh service on the bundle. Redis keeps an append-only file, synced every second."""
        with ExitStack() as stack:
            if store == "redis":
                redis = stack.enter_context(RedisServer(appendonly="yes", appendfsync="everysec"))
                arguments = ("--redis-url", redis.url, *arguments)
            yield stack.enter_context(Service("--model", self.bundle, *arguments))

    def command(self, *arguments: object) -> Run:
        """Run `oddlink` in a process of its own."""
        command = [sys.executable, "-S", "-c", _STOPWATCH, ODDLINK, *map(str, arguments)]
        ended = subprocess.run(command, capture_output=True, text=True, check=False)
        if ended.returncode:
            raise RuntimeError(f"oddlink {arguments[0]} failed:\n{ended.stderr[-2000:]}")
        seconds, kibibytes = ended.stdout.split()
        return Run(float(seconds), int(kibibytes) * 1024)

    def show(self, what: str, figure: str, target: str = "", met: bool = True) -> None:
        verdict = f"{'met' if met else 'MISSED'}: {target}" if target else ""
        print(f"  {what:50}  {figure:50}  {verdict}".rstrip(), flush=True)
        if not met:
            self.missed.append(what)

    def show_rate(self, what: str, rate: float, times: float | None = None, note: str = "") -> None:
        """Edges a second, and as a multiple of the fastest peer's."""
        ratio = rate / self.peers.fastest
        figure = f"{rate:,.0f} edges/s, {ratio:.2f}x{note and ', '}{note}"
        self.show(what, figure, f"{times:g}x the fastest peer" if times else "", ratio >= (times or 0))
