"""Reading and checking each file format, beside Polars' own reader, which checks nothing."""

import functools
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import polars as pl

from oddlink.events.files import read_history
from oddlink.events.writing import write_frame
from scripts.benchmark.bench import Bench

EDGES, FEW_EDGES = 1_000_000, 1000


def run(bench: Bench) -> None:
    frame = bench.stream(EDGES)
    moments = pl.from_epoch((pl.col("t") * 1000).cast(pl.Int64), "ms").dt
    nested = frame.select("u", "v", "t", m=pl.struct(pl.exclude("u", "v", "t")))
    cases: list[tuple[str, str, pl.DataFrame, Callable[[Path], Any]]] = [
        ("CSV", "csv", frame, pl.read_csv),
        ("CSV, gzipped", "csv.gz", frame, pl.read_csv),
        ("CSV, RFC 3339 times", "csv", frame.with_columns(t=moments.strftime("%FT%T%.3fZ")), _csv_with_dates),
        ("TSV", "tsv", frame, functools.partial(pl.read_csv, separator="\t")),
        ("JSON Lines", "jsonl", frame, pl.read_ndjson),
        ("JSON Lines, nested m", "jsonl", nested, pl.read_ndjson),
        ("JSON Lines, nested m, gzipped", "jsonl.gz", nested, pl.read_ndjson),
        ("Parquet", "parquet", frame, pl.read_parquet),
    ]
    for what, suffix, table, peer in cases:
        path = bench.folder / f"edges.{suffix}"
        write_frame(table, path)
        ours, theirs = _seconds(_checked, path), _seconds(peer, path)
        write_frame(table[:FEW_EDGES], few := bench.folder / f"few.{suffix}")
        small = f"{FEW_EDGES:,} in {_seconds(_checked, few) * 1000:.0f} ms"
        bench.show(what, f"{frame.height / ours:,.0f} edges/s, {theirs / ours:.2f}x Polars; {small}")
    seconds, peak = bench.command("inspect", bench.folder / "edges.parquet")
    bench.show(f"oddlink inspect, {frame.height:,} edges", f"{seconds:.1f} s, {peak / 1e9:.2f} GB")


def _checked(path: Path) -> object:
    return read_history([path])


def _csv_with_dates(path: Path) -> pl.DataFrame:
    return pl.read_csv(path, try_parse_dates=True)


def _seconds(read: Callable[[Path], object], path: Path) -> float:
    started = time.perf_counter()
    read(path)
    return time.perf_counter() - started
