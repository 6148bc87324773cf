"""The life of a graph: seeding, roll-out, backup, restore, erasure and deletion."""

import asyncio
import dataclasses

import lz4.frame
import msgspec
import numpy as np
import pytest

from oddlink.bundle import Bundle
from oddlink.commands import Erase, SetThreshold
from oddlink.errors import BundleError, InputError, NotFoundError
from oddlink.series.batch import SeriesBatch
from oddlink.series.scorer import SeriesScorer
from oddlink.settings import Threshold
from oddlink_service.replica import layers
from oddlink_service.store.errors import ConflictError, StoreError
from tests.servers import RedisServer, wait_until
from tests.store.processes import digest, edge, kill, offline, post, replayed, scores_in
from tests.store.samples import series_bundle

pytestmark = pytest.mark.anyio
on_one_store = pytest.mark.parametrize("store_url", ["redis"], indirect=True)


async def test_two_processes_that_seed_one_new_graph_end_with_the_same_one(start, bundle, retrained, batches):
    both = [await start({}), await start({})]
    won = await asyncio.gather(both[0].seed("g", bundle), both[1].seed("g", retrained))
    assert sorted(won) == [False, True]
    await post(both[won.index(False)], batches[:2])
    expected = replayed([bundle, retrained][won.index(True)], batches[:2])
    assert [await digest(replicas) for replicas in both] == [expected] * 2


@on_one_store
async def test_a_large_graph_is_seeded_in_pieces_and_is_not_seen_until_it_is_whole(connect, store_url, monkeypatch):
    store, sizes = connect(store_url), []
    put = store.put

    async def measured(name, key, blob, **options):
        assert await store.names() == []
        sizes.append(len(blob))
        await put(name, key, blob, **options)

    monkeypatch.setattr(store, "put", measured)
    assert await layers.create(store, "g", [bytes(300_000)] * 100, limit=1)
    assert max(sizes) < 1 << 20 < 30_000_000 < sum(sizes)


async def test_graphs_are_made_on_first_use_up_to_a_cap(start, batches):
    first, second = await start({}, max_graphs=1), await start({}, max_graphs=1)
    made = await asyncio.gather(*(replicas.get_or_create("new") for replicas in (first, first, second)))
    assert made[0] is made[1]
    await post(first, batches[:2], "new")
    assert await made[2].read(lambda scorer: (scorer.describe().edges, scorer.describe().warming)) == (20, True)
    with pytest.raises(ConflictError, match="as many as it may"):
        await second.get_or_create("another")
    with pytest.raises(InputError, match="cannot name a graph"):
        await first.get_or_create("a}b")
    assert await first.names() == ["new"]


@on_one_store
async def test_a_process_can_serve_some_graphs_only(start, bundle):
    await start({"g": bundle, "h": bundle})
    some = await start({}, only=["h"])
    assert (list(some.loaded), await some.names()) == (["h"], ["h"])
    with pytest.raises(NotFoundError, match="does not serve"):
        await some.get_or_create("g")


@on_one_store
async def test_a_graph_with_no_bundle_is_told_to_replace_its_memory(start, bundle, caplog):
    await (await start({})).get_or_create("g")
    await start({"g": bundle})
    assert "with its model cold." in caplog.text
    assert "roll-out BUNDLE --graph g --replace-memory`" in caplog.text


async def test_starting_with_another_bundle_keeps_the_state_and_says_so(start, bundle, retrained, batches, caplog):
    first = await start()
    await post(first, batches[:3])
    await first.stop()
    assert await digest(await start({"g": retrained})) == replayed(bundle, batches[:3])
    assert f"{retrained.model.name}, is NOT in use" in caplog.text
    assert "roll-out BUNDLE --graph g`" in caplog.text
    with pytest.raises(BundleError, match="the bundle is for a set of series"):
        await start({"g": series_bundle()})


@pytest.mark.parametrize("replace_memory", [False, True])
async def test_a_roll_out_and_a_roll_back_act_at_one_place_on_all(start, bundle, retrained, batches, replace_memory):
    first, second = await start(), await start()
    served = await post(second, batches[:2])
    await (await first.get("g")).roll_out(retrained, replace_memory)
    served += await post(second, batches[2:4])
    await (await second.get("g")).roll_out(bundle)
    served += await post(first, batches[4:6])
    changes = [*batches[:2], (retrained, replace_memory), *batches[2:4], (bundle, False), *batches[4:6]]
    scorer, expected = offline(bundle, changes)
    assert served == expected != offline(bundle, batches[:6])[1]
    from_the_log = await start({})
    await first.stop()
    assert [await digest(each) for each in (second, from_the_log, await start({}))] == [scorer.state.digest()] * 3


@on_one_store
async def test_a_damaged_or_unfit_bundle_is_refused_and_the_old_one_serves_on(start, bundle, retrained, batches):
    replicas = await start()
    replica = await replicas.get("g")
    for unfit in (
        dataclasses.replace(bundle, segments=[bundle.segments[0][:-9], *bundle.segments[1:]]),
        dataclasses.replace(bundle, segments=[]),
        dataclasses.replace(bundle, model=retrained.model),
        series_bundle(),
    ):
        with pytest.raises(BundleError):
            await replica.roll_out(unfit, True)
        if unfit.model.kind == "graph":
            with pytest.raises(BundleError):
                await replicas.restore("g", unfit, replace=True)
    with pytest.raises(BundleError, match="cannot take over"):
        await (await replicas.get_or_create("cold")).roll_out(bundle)
    assert await post(replicas, batches[:1]) == offline(bundle, batches[:1])[1]
    assert replica.position == 1


async def test_a_backup_is_a_bundle_that_brings_every_replica_back(start, bundle, batches, tmp_path):
    first, second = await start(), await start()
    await post(second, batches[:3])
    (await first.backup("g")).save(tmp_path / "backup")
    await post(second, batches[3:6])
    backup = Bundle.load(tmp_path / "backup")
    with pytest.raises(ConflictError):
        await first.restore("g", backup)
    await first.restore("copy", backup)
    await first.restore("g", backup, replace=True)
    await post(second, batches[6:7])
    assert await digest(second, "copy") == replayed(bundle, batches[:3])
    assert await digest(first) == await digest(second) == replayed(bundle, [*batches[:3], batches[6]])


@on_one_store
@pytest.mark.parametrize("damage", [("DEL",), ("SETRANGE", 100, "damage")])
async def test_damaged_state_is_reported_and_left_alone_until_restored(start, empty_redis, bundle, damage, caplog):
    await kill(await start({"g": bundle, "h": bundle}))
    empty_redis.call(damage[0], empty_redis.call("KEYS", "oddlink:{g}:blob:*")[0], *damage[1:])
    with pytest.raises(StoreError, match="graph g cannot be loaded"):
        await start()
    replicas = await start({})
    assert (list(replicas.loaded), "left as it is" in caplog.text) == (["h"], True)
    with pytest.raises(StoreError):
        await replicas.get_or_create("g")
    await replicas.restore("g", bundle, replace=True)
    assert await digest(replicas) == replayed(bundle, [])


async def test_a_deleted_graph_goes_from_every_replica_and_its_name_can_be_used_again(start, batches):
    first, second = await start(), await start()
    stale = await second.get("g")
    await first.delete("g")
    with pytest.raises(NotFoundError):
        await stale.submit(batches[0])
    for call in (first.get("g"), second.get("g"), second.delete("g")):
        with pytest.raises(NotFoundError):
            await call
    assert (stale.closed, await second.names()) == (True, [])
    assert await (await second.get_or_create("g")).read(lambda scorer: scorer.describe().nodes) == 0


def legible(content):
    """Bytes, and all that the compressed frames among them hold."""
    frames = []
    for piece in content.split(b"\x04\x22\x4d\x18")[1:]:
        try:
            frames.append(lz4.frame.LZ4FrameDecompressor().decompress(b"\x04\x22\x4d\x18" + piece))
        except RuntimeError:
            continue
    return b"".join([content, *frames])


@pytest.mark.parametrize("store_url", ["sqlite"], indirect=True)
@pytest.mark.parametrize("in_redis", [False, True])
async def test_an_erased_node_leaves_the_segments_the_log_and_the_files(start, batches, tmp_path, in_redis):
    name = "Erasmus Quixote-Zwy"
    with RedisServer(appendonly="yes", appendfsync="always", rdbcompression="no", save="3600 1") as server:
        url, folder = (server.url, server.folder) if in_redis else (None, tmp_path / "data")
        first, second = await start(url=url), await start(url=url)
        replica = await first.get("g")

        async def in_segments():
            blobs = [await first.store.get("g", key) for key in (await first.store.checkpoint("g")).blobs]
            return any(name.encode() in legible(each) for blob in blobs for each in msgspec.msgpack.decode(blob))

        def in_files():
            return any(name.encode() in legible(path.read_bytes()) for path in folder.rglob("*") if path.is_file())

        await replica.command(SetThreshold(Threshold("fixed", 1e-6)))
        await post(first, [batches[0], edge(name, "b", batches[0]), edge("b", name, batches[0]), batches[1]])
        await replica.save()
        await post(second, [edge(name, "c", batches[1])])
        if in_redis:
            server.call("SAVE")
        assert (await in_segments(), in_files()) == (True, True)
        await replica.command(Erase(name))
        assert not await in_segments()
        wait_until(lambda: not in_files(), "the name to leave the files", 20)
        assert await digest(first) == await digest(second) == await digest(await start({}, url=url))


async def test_a_set_of_series_is_served_by_the_same_replica(start):
    bundle = series_bundle()
    first, second = await start({"s": bundle}), await start({})
    rows = [SeriesBatch.of(["a", "b", "c"], row[None]) for row in np.random.default_rng(0).normal(size=(12, 3))]
    replica = await first.get("s", "series")
    served = list(map(scores_in, await asyncio.gather(*map(replica.submit, rows[:6]))))
    await replica.roll_out(bundle)
    await replica.save()
    served += await post(second, rows[6:], "s")
    scorer = SeriesScorer(bundle.state())
    expected = [scorer.score(row).score.tolist() for row in rows[:6]]
    scorer.roll_out(bundle)
    assert served == expected + [scorer.score(row).score.tolist() for row in rows[6:]]
    assert await digest(await start({}), "s") == scorer.state.digest()
    with pytest.raises(NotFoundError, match="is a set of series"):
        await first.get("s", "graph")
    with pytest.raises(ConflictError):
        await first.get_or_create("s")
