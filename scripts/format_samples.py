"""Make the samples of today's storage format, which every later release must still open.

    python -m scripts.format_samples

It rewrites tests/store/formats/N for the current format version N. Once N is released, leave that folder as it is.
"""

import asyncio
import gzip
import shutil
import tempfile
from pathlib import Path

import msgspec
import numpy as np

from oddlink.bundle import Bundle
from oddlink.commands import AddMute, Freeze, SetThreshold
from oddlink.events.frames import batch_of
from oddlink.series.batch import SeriesBatch
from oddlink.settings import Threshold
from oddlink.state.segment import FORMAT_VERSION
from oddlink.synthetic.company.simulation import simulate
from oddlink.training.train import train
from oddlink_service.replica import saving
from oddlink_service.replica.kinds import Rows, scorer_of
from oddlink_service.replica.replica import Replica
from oddlink_service.replica.replicas import Replicas
from oddlink_service.store.catalog import open_store
from tests.conftest import QUICK, office
from tests.servers import RedisServer
from tests.store.processes import kill
from tests.store.samples import SAMPLES, Sample, Seen, dump_redis, seen, series_bundle


async def fill(
    url: str | None, folder: Path, bundles: dict[str, Bundle], rows: dict[str, list[Rows]]
) -> dict[str, Seen]:
    """Leave a snapshot, a delta, and a log with batches, commands and a roll-out."""
    replicas, result = Replicas(open_store(url, folder), checkpoint_seconds=1000), {}
    await replicas.start(bundles)
    for name, replica in replicas.loaded.items():
        saved, *logged, probe = rows[name]
        await replica.command(SetThreshold(Threshold("fixed", 0.5)))
        await replica.submit(saved)
        await replica.save()
        for batch in logged:
            await replica.submit(batch)
        await replica.command(Freeze(True))
        await replica.command(AddMute("a", None, 4e9, "a note", 1.7e9))
        await replica.roll_out(bundles[name])
        result[name] = await replica.read(lambda scorer, probe=probe: seen(scorer, probe))
    await kill(replicas)
    return result


def main() -> None:
    edges, logons = office(1100, people=12), simulate(users=20, days=2, attacks=False)
    bundles = {"edges": train(edges[:1000], options=QUICK), "series": series_bundle()}
    stream = edges[1000:].with_columns(id=edges[1000:]["t"].rank("ordinal").cast(str))
    points = np.random.default_rng(1).normal(scale=2, size=(3, 10, 3))
    rows: dict[str, list[Rows]] = {
        "edges": [batch_of(piece) for piece in (stream[:40], stream[40:80], logons[:10], stream[80:])],
        "series": [SeriesBatch.of(["a", "b", "c"], piece) for piece in points],
    }
    out = SAMPLES / str(FORMAT_VERSION)
    shutil.rmtree(out, ignore_errors=True)
    for name, bundle in bundles.items():
        bundle.save(out / name)
    saving._DELTA_SHARE = float("inf")
    Replica._tend = _never
    with tempfile.TemporaryDirectory() as folder, RedisServer() as server:
        stored = asyncio.run(fill(server.url, Path(folder), bundles, rows))
        asyncio.run(fill(None, Path(folder), bundles, rows))
        (out / "redis.msgpack.gz").write_bytes(gzip.compress(dump_redis(server), mtime=0))
        (out / "oddlink.sqlite.gz").write_bytes(gzip.compress((Path(folder) / "oddlink.sqlite").read_bytes(), mtime=0))
    samples = {
        name: Sample(rows[name][-1], seen(scorer_of(bundle.state()), rows[name][-1]), stored[name])
        for name, bundle in bundles.items()
    }
    (out / "expected.json").write_bytes(msgspec.json.format(msgspec.json.encode(samples)) + b"\n")
    print(f"{out}: {sum(path.stat().st_size for path in out.rglob('*') if path.is_file()):,} bytes")


async def _never(_: Replica) -> None:
    """In place of checkpoints that come unasked, which would leave the roll-out out of the log."""


if __name__ == "__main__":
    main()
