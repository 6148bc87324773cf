"""Checkpoints, compaction and trimming, alone and with other replicas at work."""

import asyncio

import pytest

from oddlink.commands import Erase
from oddlink.events.batch import unpack_texts
from oddlink.events.frames import batch_of
from oddlink_service.replica import checkpoints, saving
from oddlink_service.replica import replica as replica_module
from oddlink_service.replica.entries import payload_of
from oddlink_service.store.errors import LogMovedError
from tests.store.processes import before_call, digest, edge, kill, offline, post, replayed, until

pytestmark = pytest.mark.anyio
on_one_store = pytest.mark.parametrize("store_url", ["redis"], indirect=True)


async def saved(replicas):
    await (await replicas.get("g")).save()
    return await replicas.store.checkpoint("g")


@pytest.fixture
def no_chores(monkeypatch):
    """Replicas then neither follow nor checkpoint unasked."""
    monkeypatch.setattr(replica_module, "_FOLLOW_SECONDS", 1000)


async def test_a_new_process_has_the_same_state_from_snapshot_deltas_and_tail(start, bundle, batches, monkeypatch):
    monkeypatch.setattr(saving, "_DELTA_SHARE", 100)
    both = [await start(), await start()]
    for index in range(4):
        await post(both[0], batches[index : index + 1])
        checkpoint = await saved(both[index % 2])
    await post(both[1], batches[4:8])
    assert (len(checkpoint.layers), checkpoint.mark.position) == (5, 4)
    assert await digest(await start({})) == replayed(bundle, batches[:8])


async def test_checkpoints_come_unasked_and_only_when_there_is_something_new(start, batches):
    replicas = await start(checkpoint_seconds=0.2)
    replica = await replicas.get("g")
    await post(replicas, batches[:3])
    await until(lambda: replica.checkpoint_age > 0)
    await until(lambda: replica.checkpoint_age == 0)
    checkpoint = await replicas.store.checkpoint("g")
    assert checkpoint.mark.position == 3
    assert await saved(replicas) == checkpoint


@on_one_store
async def test_compaction_keeps_the_store_near_one_copy_of_the_state(start, empty_redis, bundle, batches):
    replicas = await start()
    layers = []
    for batch in batches[:20]:
        await post(replicas, [batch])
        checkpoint = await saved(replicas)
        layers.append(len(checkpoint.layers))
        held = sum(empty_redis.call("STRLEN", key) for key in empty_redis.call("KEYS", "*:blob:*"))
        assert held == sum(layer.size for layer in checkpoint.layers) < 2 * checkpoint.layers[0].size
    assert 1 in layers[1:]
    assert max(layers) > 1
    assert await digest(await start({})) == replayed(bundle, batches[:20])


async def test_a_replica_behind_the_trim_reloads_and_loses_nothing(start, bundle, batches, no_chores, monkeypatch):
    monkeypatch.setattr(checkpoints, "_KEPT_LOG_BYTES", -1)
    busy, behind = await start(), await start()
    seeded = await busy.store.checkpoint("g")
    await post(busy, batches[:5])
    await saved(busy)
    with pytest.raises(LogMovedError):
        await busy.store.read("g", seeded.mark)
    scorer, expected = offline(bundle, batches[:6])
    assert await post(behind, batches[5:6]) == expected[5:]
    assert (await behind.get("g")).reloads == 1
    await saved(behind)
    assert await digest(await start({})) == scorer.state.digest()


@on_one_store
async def test_recent_entries_outlive_a_checkpoint_so_that_a_slow_replica_need_not_reload(start, batches, no_chores):
    busy, behind = await start(), await start()
    await post(busy, batches[:5])
    await saved(busy)
    assert await digest(behind) == await digest(busy)
    assert (await behind.get("g")).reloads == 0


@pytest.mark.parametrize("moment", ["get", "read"])
async def test_loading_while_another_replica_compacts_and_trims(start, bundle, batches, monkeypatch, moment):
    monkeypatch.setattr(saving, "_DELTA_SHARE", -1)
    monkeypatch.setattr(checkpoints, "_KEPT_LOG_BYTES", -1)
    loading = await start({})
    busy = await start()

    async def compact():
        await post(busy, batches[:3])
        await saved(busy)

    before_call(monkeypatch, loading.store, moment, compact)
    assert await digest(loading) == replayed(bundle, batches[:3])


async def test_two_replicas_that_checkpoint_at_once_leave_a_true_state(start, bundle, batches, no_chores):
    both = [await start(), await start()]
    for index in range(3):
        await post(both[index % 2], batches[index : index + 1])
        await asyncio.gather(*map(saved, both))
    assert await digest(await start({})) == replayed(bundle, batches[:3])


async def test_a_replica_killed_in_mid_checkpoint_leaves_the_last_one_whole(start, bundle, batches, monkeypatch):
    doomed = await start()
    await post(doomed, batches[:3])

    async def die():
        await kill(doomed)
        raise SystemError

    before_call(monkeypatch, doomed.store, "commit", die)
    with pytest.raises(SystemError):
        await saved(doomed)
    assert await digest(await start({})) == replayed(bundle, batches[:3])


@pytest.fixture
def in_slices(monkeypatch, no_chores):
    for name, value in {"_ONE_PAUSE_BYTES": 0, "_BUSY_SLICE_BYTES": 1, "_DELTA_SHARE": -1}.items():
        monkeypatch.setattr(saving, name, value)


@on_one_store
async def test_scoring_goes_on_while_a_large_state_is_copied(start, bundle, batches, in_slices, monkeypatch):
    replicas = await start()
    sent = list(batches[:1])
    await post(replicas, sent)
    put = replicas.store.put

    async def score_between(*arguments, **options):
        more = [*batches[len(sent) : len(sent) + 1], edge(f"new-{len(sent)}", "b", batches[-1])]
        sent.extend(more)
        await post(replicas, more)
        await put(*arguments, **options)

    monkeypatch.setattr(replicas.store, "put", score_between)
    checkpoint = await saved(replicas)
    assert checkpoint.mark.position > 5
    assert await digest(await start({})) == replayed(bundle, sent)


@on_one_store
@pytest.mark.parametrize(("last", "sliced"), [("one edge", True), ("a batch", False)])
async def test_a_small_state_is_copied_in_slices_only_if_little_would_be_copied_twice(
    start, bundle, edge_stream, no_chores, monkeypatch, last, sliced
):
    for name, value in {"_ENTRIES_MEANWHILE": 1, "_REPEATED_SHARE": 0.05, "_DELTA_SHARE": -1}.items():
        monkeypatch.setattr(saving, name, value)
    replicas, sent = await start(), [batch_of(edge_stream)]
    sent += [edge("a", "b", sent[0])] * (last == "one edge")
    await post(replicas, sent)

    async def score_between():
        await post(replicas, [edge("c", "d", sent[0])])

    before_call(monkeypatch, replicas.store, "put", score_between)
    assert (await saved(replicas)).mark.position == len(sent) + sliced
    assert await digest(await start({})) == replayed(bundle, [*sent, edge("c", "d", sent[0])])


@on_one_store
async def test_a_copy_that_an_erasure_overtakes_is_never_committed(start, bundle, batches, in_slices, monkeypatch):
    first, second = await start(), await start()
    await post(first, batches[:1])
    erase, committed = Erase(unpack_texts(batches[0].u)[0]), []

    async def overtake():
        await second.store.append("g", (await second.store.checkpoint("g")).mark, payload_of(erase))
        await digest(first)

    async def note():
        committed.append(began.copy())

    began, plan = [], saving.Saving._plan
    monkeypatch.setattr(saving.Saving, "_plan", lambda self: began.append(self._copy.mark.position) or plan(self))
    before_call(monkeypatch, first.store, "put", overtake)
    before_call(monkeypatch, first.store, "commit", note)
    await saved(first)
    assert committed == [[1, 2]]
    assert await digest(await start({})) == replayed(bundle, [batches[0], erase])
