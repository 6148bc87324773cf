"""`oddlink train` on the paper's synthetic graph, from the process's start to its end."""

from scripts.benchmark.bench import Bench


def run(bench: Bench) -> None:
    graph, edges = bench.folder / "synthetic.parquet", bench.scaled(1_000_000, 20_000)
    bench.command("synth", "--out", graph, "--edges", edges, "--nodes", edges // 100)
    seconds, peak = bench.command("train", graph, "--out", bench.folder / "synthetic")
    graph.unlink()
    bench.show(f"training on {edges:,} edges", f"{seconds:.1f} s", "under 60 s", seconds < 60)
    bench.show("  its peak memory", f"{peak / 1e9:.2f} GB", "under 3 GB", peak < 3e9)
