"""What every store must do."""

import asyncio
import sys

import pytest

from oddlink_service.store.contract import PAGE_BYTES, Checkpoint, Entry, Mark
from oddlink_service.store.errors import ExpiredError, GraphGoneError, LogMovedError, StoreError, TooManyGraphsError
from tests.store.graphs import START, STORES, appended, created, payloads, staged

pytestmark = [pytest.mark.anyio, pytest.mark.parametrize("store_url", [*STORES, "cluster"], indirect=True)]


@pytest.fixture
async def store(connect, store_url):
    store = connect(store_url)
    await store.check()
    return store


async def test_a_graph_exists_only_once_it_is_created(store):
    checkpoint = await staged(store, "g")
    assert await store.names() == []
    for call in (store.checkpoint("g"), store.read("g", START), store.append("g", START, b"x")):
        with pytest.raises(GraphGoneError):
            await call
    assert await store.create("g", checkpoint, limit=1)
    assert await store.names() == ["g"]
    assert await store.checkpoint("g") == checkpoint
    assert await store.read("g", START) == ([], 0)


async def test_of_two_that_seed_one_graph_one_wins_and_the_other_leaves_nothing(connect, store_url):
    stores = [connect(store_url), connect(store_url)]
    tries = [await staged(store, "g") for store in stores]
    won = await asyncio.gather(*(store.create("g", own, limit=1) for store, own in zip(stores, tries, strict=True)))
    assert sorted(won) == [False, True]
    assert await stores[0].checkpoint("g") == tries[won.index(True)]
    assert [await stores[0].get("g", own.blobs[0]) is not None for own in tries] == won


async def test_the_number_of_graphs_is_capped_and_deleting_makes_room(store):
    await created(store, "a")
    with pytest.raises(TooManyGraphsError):
        await store.create("b", await staged(store, "b"), limit=1)
    assert await store.delete("a")
    assert await store.create("b", await staged(store, "b"), limit=1)
    assert await store.names() == ["b"]


async def test_an_append_returns_what_others_appended_before_it(store):
    await created(store)
    first, second = await appended(store, [b"one", b"\0\xff"])
    before, mark = await store.append("g", START, b"three")
    assert before == [Entry(first, b"one"), Entry(second, b"\0\xff")]
    assert [first.position, second.position, mark.position] == [1, 2, 3]
    assert await store.read("g", second) == ([Entry(mark, b"three")], 3)


async def test_appends_from_many_at_once_get_positions_without_gaps(connect, store_url):
    stores = [connect(store_url) for _ in range(3)]
    await created(stores[0])
    sent = [[b"%d-%d" % (writer, count) for count in range(15)] for writer in range(3)]
    marks = await asyncio.gather(*map(appended, stores, sent))
    log = await payloads(stores[0])
    assert len(log) == 45
    assert [[log[mark.position - 1] for mark in own] for own in marks] == sent


async def test_a_long_log_comes_in_pages(store):
    await created(store)
    sent = [bytes([count]) * (PAGE_BYTES // 2) for count in range(3)]
    await appended(store, sent)
    before, mark = await store.append("g", START, b"last")
    assert (len(before), mark.position) == (2, 4)
    assert await store.read("g", START) == (before, 4)
    assert await payloads(store) == [*sent, b"last"]


@pytest.mark.parametrize("stranger", [Mark(1, b"other"), Mark(5, b"ahead")])
async def test_a_caller_with_another_history_can_neither_append_nor_read_nor_checkpoint(store, stranger):
    first = await created(store)
    await appended(store, [b"one"])
    with pytest.raises(LogMovedError):
        await store.append("g", stranger, b"two")
    with pytest.raises(LogMovedError):
        await store.read("g", stranger)
    assert not await store.commit("g", first, await staged(store, "g", stranger, on=first))
    assert await payloads(store) == [b"one"]


async def test_a_caller_behind_the_trim_is_told_so_and_one_at_it_goes_on(store):
    first = await created(store)
    marks = await appended(store, [b"1", b"2", b"3"])
    assert await store.commit("g", first, await staged(store, "g", marks[1], on=first))
    await store.trim("g", marks[1])
    with pytest.raises(LogMovedError):
        await store.append("g", marks[0], b"x")
    assert (await store.append("g", marks[1], b"4"))[1].position == 4
    assert await payloads(store, after=marks[1]) == [b"3", b"4"]


async def test_the_log_is_never_trimmed_past_the_checkpoint(store):
    await created(store)
    marks = await appended(store, [b"1", b"2"])
    await store.trim("g", marks[0])
    assert await payloads(store) == [b"1", b"2"]


async def test_a_delta_keeps_the_layers_below_and_a_snapshot_drops_them(store):
    first = await created(store)
    marks = await appended(store, [b"1", b"2"])
    delta = await staged(store, "g", marks[0], on=first, keep=True, blobs=[b"delta"])
    assert await store.commit("g", first, delta)
    assert [await store.get("g", key) for key in delta.blobs] == [b"state", b"delta"]
    snapshot = await staged(store, "g", marks[1], on=delta, blobs=[b"new"])
    assert await store.commit("g", delta, snapshot)
    assert [await store.get("g", key) for key in delta.blobs + snapshot.blobs] == [None, None, b"new"]


async def test_of_checkpoints_on_one_base_the_first_wins_and_the_others_leave_nothing(store):
    first = await created(store)
    [mark] = await appended(store, [b"1"])
    winner, killed = [await staged(store, "g", mark, on=first, keep=True) for _ in range(2)]
    assert await store.commit("g", first, winner)
    late = await staged(store, "g", mark, on=first, keep=True)
    assert not await store.commit("g", first, late)
    assert await store.checkpoint("g") == winner
    assert [await store.get("g", own.blobs[-1]) for own in (first, winner, killed, late)] == [b"state"] * 2 + [None] * 2


async def test_nothing_can_name_a_blob_that_is_not_there(store):
    first = await created(store)
    broken = await staged(store, "g", on=first)
    broken.layers[0].blobs.append("gone")
    assert not await store.commit("g", first, broken)
    with pytest.raises(ExpiredError):
        await store.create("g", broken, limit=1, replace=True)
    with pytest.raises(ExpiredError):
        await store.append("g", START, b"x", ["gone"])
    assert (await store.checkpoint("g"), await store.get("g", first.blobs[0])) == (first, b"state")
    assert await payloads(store) == []


async def test_blobs_that_nothing_names_expire_and_the_others_do_not(store, monkeypatch):
    monkeypatch.setattr(sys.modules[type(store).__module__], "UNUSED_BLOB_SECONDS", 1)
    first = await created(store)
    for key in ("orphan", "weights"):
        await store.put("g", key, b"w")
    await store.append("g", START, b"roll-out", ["weights"])
    await store.put("g", "weights", b"w")
    await asyncio.sleep(1.05)
    await store.check()
    assert [await store.get("g", key) for key in ("orphan", "weights", *first.blobs)] == [None, b"w", b"state"]


async def test_discarding_drops_only_blobs_that_nothing_names(store):
    first = await created(store)
    await store.put("g", "unused", b"x")
    await store.discard("g", ["unused", *first.blobs])
    assert [await store.get("g", key) for key in ("unused", *first.blobs)] == [None, b"state"]


async def test_a_blob_stays_until_the_last_entry_that_names_it_is_trimmed(store):
    first = await created(store)
    await store.put("g", "weights", b"w")
    marks = [(await store.append("g", START, b"roll-out", ["weights"]))[1] for _ in range(2)]
    assert await store.commit("g", first, await staged(store, "g", marks[1], on=first))
    await store.trim("g", marks[0])
    assert await store.get("g", "weights") == b"w"
    await store.trim("g", marks[1])
    assert await store.get("g", "weights") is None


async def test_replacing_a_graph_drops_its_log_and_blobs_and_turns_old_callers_away(store):
    first = await created(store)
    [mark] = await appended(store, [b"1"])
    restored = await staged(store, "g", Mark(0, b"again"))
    assert await store.create("g", restored, limit=1, replace=True)
    assert await store.get("g", first.blobs[0]) is None
    assert await store.read("g", restored.mark) == ([], 0)
    for old in (START, mark):
        with pytest.raises(LogMovedError):
            await store.append("g", old, b"x")


async def test_deleting_a_graph_removes_all_of_it_and_nothing_of_another(store):
    first = await created(store)
    await created(store, "other")
    await appended(store, [b"kept"], "other")
    await store.put("g", "unused", b"x")
    assert await store.lease("g", "webhook", "a", 60)
    assert await store.set_cursor("g", "webhook", "a", b"7")
    assert [await store.delete("g"), await store.delete("g")] == [True, False]
    with pytest.raises(GraphGoneError) as gone:
        await store.read("g", START)
    assert gone.value.deleted
    assert [await store.get("g", first.blobs[0]), await store.get("g", "unused")] == [None, None]
    assert await store.cursor("g", "webhook") is None
    assert not await store.lease("g", "webhook", "a", 60)
    assert await payloads(store, "other") == [b"kept"]


async def test_a_lease_has_one_holder_until_it_lapses_and_only_the_holder_moves_the_cursor(store):
    await created(store)
    assert await store.lease("g", "webhook", "a", 60)
    assert not await store.lease("g", "webhook", "b", 60)
    assert await store.lease("g", "findings", "b", 60)
    assert await store.set_cursor("g", "webhook", "a", b"1")
    await store.release("g", "webhook", "b")
    assert not await store.set_cursor("g", "webhook", "b", b"2")
    assert await store.lease("g", "webhook", "a", 0.01)
    await asyncio.sleep(0.02)
    assert await store.lease("g", "webhook", "b", 60)
    assert not await store.set_cursor("g", "webhook", "a", b"3")
    await store.release("g", "webhook", "b")
    assert await store.lease("g", "webhook", "a", 60)
    assert await store.cursor("g", "webhook") == b"1"


async def test_a_checkpoint_of_another_format_version_is_refused_by_name(store):
    await store.create("g", Checkpoint(format_version=99, id="x", mark=START, layers=[]), limit=1)
    with pytest.raises(StoreError, match="format version 99"):
        await store.checkpoint("g")
