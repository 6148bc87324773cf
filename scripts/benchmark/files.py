"""Reading and checking each file format, beside Polars' own reader, which checks nothing."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import polars as pl

from oddlink.events.files import read_history
from oddlink.events.writing import write_frame
from scripts.benchmark.bench import Bench

EDGES = 1_000_000


def run(bench: Bench) -> None:
    frame = bench.stream(EDGES)
    moments = pl.from_epoch((pl.col("t") * 1000).cast(pl.Int64), "ms").dt
    nested = frame.select("u", "v", "t", m=pl.struct(pl.exclude("u", "v", "t")))
    cases: list[tuple[str, str, pl.DataFrame, Callable[[Path], Any]]] = [
        ("CSV", "csv", frame, pl.read_csv),
        ("CSV, gzipped", "csv.gz", frame, pl.read_csv),
        ("CSV, RFC 3339 times", "csv", frame.with_columns(t=moments.strftime("%FT%T%.3fZ")), _csv_with_dates),
        ("JSON Lines, nested m", "jsonl", nested, pl.read_ndjson),
        ("Parquet", "parquet", frame, pl.read_parquet),
    ]
    for what, suffix, table, peer in cases:
        path = bench.folder / f"edges.{suffix}"
        write_frame(table, path)
        ours, theirs = _seconds(lambda path: read_history([path]), path), _seconds(peer, path)
        bench.show(what, f"{frame.height / ours:,.0f} edges/s, {theirs / ours:.2f}x Polars")
    seconds, peak = bench.command("inspect", bench.folder / "edges.parquet")
    bench.show(f"oddlink inspect, {frame.height:,} edges", f"{seconds:.1f} s, {peak / 1e9:.2f} GB")


def _csv_with_dates(path: Path) -> pl.DataFrame:
    return pl.read_csv(path, try_parse_dates=True)


def _seconds(read: Callable[[Path], object], path: Path) -> float:
    started = time.perf_counter()
    read(path)
    return time.perf_counter() - started
