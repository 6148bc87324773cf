"""500 time series: training, a file, and one row at a time."""

import time

import msgspec
import numpy as np
import polars as pl
from sklearn.decomposition import PCA

from oddlink.bundle import Bundle
from oddlink.series.scorer import SeriesScorer
from oddlink.series.synthetic import metrics
from scripts.benchmark.bench import Bench
from tests.servers import RedisServer
from tests.service import Service

SERIES, HISTORY_ROWS, LATER_ROWS, SINGLE_ROWS = 500, 20_000, 5000, 1000


def run(bench: Bench) -> None:
    rows, later, singles = (
        bench.scaled(HISTORY_ROWS, 1000),
        bench.scaled(LATER_ROWS, 200),
        bench.scaled(SINGLE_ROWS, 100),
    )
    made = metrics(rows + later, SERIES)
    frame = pl.DataFrame(made.values, made.names).insert_column(0, pl.Series("t", made.t))
    past, coming, bundle, out = (
        bench.folder / f"series-{name}" for name in ("past.csv", "coming.csv", "bundle", "out.csv")
    )
    frame[:rows].write_csv(past)
    frame[rows:].write_csv(coming)

    seconds, peak = bench.command("series", "train", past, "--out", bundle)
    what = f"training on {rows:,} rows of {SERIES} series"
    bench.show(what, f"{seconds:.1f} s, {peak / 1e9:.2f} GB", "under 5 minutes", seconds < 300)
    seconds, _ = bench.command("series", "score", coming, "--model", bundle, "--out", out)
    bench.show(f"`series score` on {later:,} rows", f"{seconds:.1f} s, {later / seconds:,.0f} rows/s")
    offline = pl.read_csv(out, columns=["score"])["score"].to_numpy()[:singles]

    peer, peer_waits = PCA(20).fit(made.values[:rows]), []
    for row in made.values[rows : rows + singles, None]:
        started = time.perf_counter()
        np.square(row - peer.inverse_transform(peer.transform(row))).sum()
        peer_waits.append(time.perf_counter() - started)
    bench.show("peer: scikit-learn's PCA on one row, median", f"{np.median(peer_waits) * 1000:.2f} ms")

    def show(what: str, waits: list[float]) -> None:
        median, worst = np.quantile(waits, [0.5, 0.99]) * 1000
        figure = f"p50 {median:.2f} ms, p99 {worst:.2f} ms, {np.median(waits) / np.median(peer_waits):.1f}x the peer's"
        bench.show(what, figure, "p50 under 5 ms", median < 5)

    scorer, waits = SeriesScorer(Bundle.load(bundle).state()), []
    scorer.warm_up()
    for row in range(rows, rows + singles):
        started = time.perf_counter()
        scorer.score(made[row : row + 1].batch())
        waits.append(time.perf_counter() - started)
    show("one row, in the library", waits)

    bodies = [msgspec.json.encode(row) for row in frame[rows : rows + singles].iter_rows(named=True)]
    served, waits = [], []
    with (
        RedisServer(appendonly="yes", appendfsync="everysec") as redis,
        Service("--model", f"hosts={bundle}", "--redis-url", redis.url) as service,
    ):
        for number, body in enumerate(bodies):
            if number == singles // 2:
                service.kill()
                service.start()
            started = time.perf_counter()
            answer = service.http.post("/v1/series/hosts/points", content=body)
            waits.append(time.perf_counter() - started)
            served.append(answer.raise_for_status().json()["results"][0]["score"])
        batch = frame[rows + singles : rows + 2 * singles].write_ndjson().encode()
        started = time.perf_counter()
        accepted = service.http.post("/v1/series/hosts/points", content=batch).raise_for_status().json()["accepted"]
        batch_rate = accepted / (time.perf_counter() - started)
    show("one row, over REST with Redis", waits)
    bench.show(f"{accepted:,} rows in one request", f"{batch_rate:,.0f} rows/s")
    apart = np.abs(np.array(served) - offline).max()
    bench.show("served against offline, across a kill -9", f"differ by at most {apart:g}", "equal", apart == 0)
