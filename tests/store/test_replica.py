"""Scoring through a log: one answer on every replica, shared appends, limits, and entries that raise."""

import asyncio
import threading

import pytest

from oddlink.alerting.casebook import Casebook
from oddlink.alerting.incidents import AlertQuery
from oddlink.commands import AddMute, Freeze, RemoveMute, SetThreshold
from oddlink.errors import InputError, NotFoundError
from oddlink.events.frames import batch_of
from oddlink.scorer import GraphScorer
from oddlink.series.batch import SeriesBatch
from oddlink.settings import Threshold
from oddlink_service.store import redis, sqlite
from oddlink_service.store.errors import OverloadError, ServiceError, StoreError
from tests.store.processes import digest, edge, kill, offline, post, replayed, scores_in, until

pytestmark = pytest.mark.anyio
on_one_store = pytest.mark.parametrize("store_url", ["redis"], indirect=True)


async def test_replicas_that_take_turns_answer_as_one_offline_scorer_does(start, bundle, batches):
    both = [await start(), await start()]
    served = [(await post(both[index % 3 % 2], [batch]))[0] for index, batch in enumerate(batches)]
    scorer, expected = offline(bundle, batches)
    assert served == expected
    assert [await digest(replicas) for replicas in both] == [scorer.state.digest()] * 2


async def test_replicas_that_race_agree_on_the_order_that_the_store_chose(start, bundle, batches):
    both = [await start(), await start()]
    order = {}

    async def client(replicas, own):
        replica = await replicas.get("g")
        for batch in own:
            scores = scores_in(await replica.submit(batch))
            order[replica.position] = batch, scores

    await asyncio.gather(client(both[0], batches[::2]), client(both[1], batches[1::2]))
    logged, served = zip(*(order[position] for position in range(1, 41)), strict=True)
    scorer, expected = offline(bundle, logged)
    assert list(served) == expected
    assert [await digest(replicas) for replicas in both] == [scorer.state.digest()] * 2


async def test_requests_that_wait_together_share_one_entry_and_keep_their_order(start, bundle, batches):
    replicas = await start()
    replica = await replicas.get("g")
    answers = await asyncio.gather(*map(replica.submit, batches))
    scorer, expected = offline(bundle, batches)
    assert replica.position == 1
    assert list(map(scores_in, answers)) == expected
    assert await digest(replicas) == scorer.state.digest()


@on_one_store
async def test_requests_with_columns_of_their_own_are_not_joined_into_a_huge_batch(start, batches):
    replica = await (await start()).get("g")
    wide = [edge("a", "b", batches[0]) for _ in range(40)]
    for index, batch in enumerate(wide):
        batch.numeric = {f"{index}-{column}": batch.t for column in range(1000)}
    await asyncio.gather(*map(replica.submit, wide))
    assert replica.position == 2  # 32 rows under 32,000 columns make a million cells


async def test_a_retry_on_another_replica_after_a_kill_changes_nothing(start, bundle, batches):
    first = await start()
    [scores] = await post(first, batches[:1])
    await kill(first)
    second = await start({})
    again, _, _ = await (await second.get("g")).submit(batches[0])
    assert (again.duplicate.all(), again.score.tolist()) == (True, scores)
    assert await digest(second) == replayed(bundle, batches[:1])


async def test_a_replica_many_pages_behind_still_answers_for_its_own_batch(start, bundle, batches, monkeypatch):
    for module in (redis, sqlite):
        monkeypatch.setattr(module, "PAGE_ENTRIES", 3)
    busy, idle = await start(), await start()
    await post(busy, batches[:10])
    assert await post(idle, batches[10:11]) == offline(bundle, batches[:11])[1][10:]


async def test_an_idle_replica_follows_the_log_and_tells_of_new_alerts(start, batches):
    busy, idle = await start(), await (await start()).get("g")
    await (await busy.get("g")).command(SetThreshold(Threshold("fixed", 1e-6)))
    await idle.read(lambda _: None)
    seen = idle.news
    await post(busy, batches[:1])
    await asyncio.wait_for(idle.wait_for_news(seen), 30)
    assert idle.position == 2


async def test_commands_act_on_every_replica_and_one_that_is_refused_is_not_logged(start, bundle, batches):
    first, second = await start(), await start()
    replica, mute = await first.get("g"), AddMute("a", None, 4e9, "", 1e9)
    await post(second, batches[:2])
    made = await replica.command(mute)
    await replica.command(Freeze(True))
    with pytest.raises(NotFoundError):
        await replica.command(RemoveMute(made.id + 1))
    await post(second, batches[2:4])
    assert await digest(first) == replayed(bundle, [*batches[:2], mute, Freeze(True), *batches[2:4]])
    assert replica.position == 6
    outcomes = await asyncio.gather(*(replica.command(RemoveMute(made.id)) for _ in "ab"), return_exceptions=True)
    assert [type(outcome) for outcome in outcomes] == [type(None), NotFoundError]
    assert await digest(first) == await digest(second)


@on_one_store
async def test_overload_is_refused_at_once_and_a_request_given_up_is_not_stored(start, bundle, batches):
    replicas = await start(max_queued_rows=25)
    replica = await replicas.get("g")
    abandoned, kept = replica.submit(batches[0]), replica.submit(batches[1])
    with pytest.raises(OverloadError):
        replica.submit(batches[2])
    abandoned.cancel()
    await kept
    await post(replicas, batches[3:4])
    assert await digest(replicas) == replayed(bundle, [batches[1], batches[3]])


@on_one_store
async def test_a_slow_pass_leaves_the_event_loop_free_and_no_read_sees_it_half_done(start, batches, monkeypatch):
    replica = await (await start()).get("g")
    entered, release, score = threading.Event(), threading.Event(), GraphScorer.score

    def slowly(*arguments, **options):
        entered.set()
        assert release.wait(30)
        return score(*arguments, **options)

    before = await replica.read(lambda scorer: scorer.describe().edges)
    monkeypatch.setattr(GraphScorer, "score", slowly)
    answer = replica.submit(batches[0])
    await until(entered.is_set)
    reading = asyncio.create_task(replica.read(lambda scorer: scorer.describe().edges, fresh=False))
    await asyncio.sleep(0.02)
    release.set()
    await answer
    assert await reading == before + 10


async def test_stopping_answers_what_waits_then_writes_a_checkpoint(start, connect, store_url, bundle, batches):
    replicas = await start()
    replica = await replicas.get("g")
    waiting = [replica.submit(batch) for batch in batches]
    await replicas.stop()
    assert [scores_in(answer.result()) for answer in waiting] == offline(bundle, batches)[1]
    assert (await connect(store_url).checkpoint("g")).mark.position == 1
    with pytest.raises(ServiceError, match="shutting down"):
        replica.submit(batches[0])


@on_one_store
async def test_rows_of_the_other_kind_never_reach_the_log(start):
    replica = await (await start()).get("g")
    with pytest.raises(InputError, match="is a graph"):
        replica.submit(SeriesBatch(t=bytes(8), names=b"a\0", values=bytes(8)))


def raising_halfway(monkeypatch, error, times=10**9):
    """Have scoring learn a batch that names the node `poison`, and then raise."""
    score, left = GraphScorer.score, [times]

    def spoil(scorer, batch, **options):
        scores = score(scorer, batch, **options)
        if b"poison" in batch.u and left[0]:
            left[0] -= 1
            raise error
        return scores

    monkeypatch.setattr(GraphScorer, "score", spoil)


async def test_an_entry_that_makes_scoring_raise_is_left_out_by_all_and_stops_none(start, bundle, batches, monkeypatch):
    raising_halfway(monkeypatch, IndexError("a bug"))
    first, second = await start(), await start()
    replica = await first.get("g")
    await post(first, batches[:1])
    sent = [batches[1], edge("poison", "b", batches[1]), batches[2]]
    before, poison, after = await asyncio.gather(*map(replica.submit, sent), return_exceptions=True)
    scorer, expected = offline(bundle, batches[:3])
    assert isinstance(poison, InputError)
    assert [scores_in(before), scores_in(after)] == expected[1:]
    assert replica.skipped == 2  # the shared entry, then the request alone
    assert [await digest(each) for each in (first, second, await start({}))] == [scorer.state.digest()] * 3


@on_one_store
async def test_an_entry_that_raises_only_once_is_applied_to_a_fresh_copy(start, bundle, batches, monkeypatch):
    sent = [batches[0], edge("poison", "b", batches[0])]
    scorer, expected = offline(bundle, sent)
    raising_halfway(monkeypatch, RuntimeError("bad luck"), times=1)
    replicas = await start()
    assert await post(replicas, sent) == expected
    assert await digest(replicas) == scorer.state.digest()


@on_one_store
async def test_a_replica_short_of_memory_never_leaves_an_entry_out(start, bundle, batches, monkeypatch):
    sent = [edge("poison", "b", batches[0])]
    expected = replayed(bundle, sent)
    replicas = await start()
    raising_halfway(monkeypatch, MemoryError())
    for call in (post(replicas, sent), digest(replicas), digest(replicas)):
        with pytest.raises(StoreError, match="MemoryError"):
            await call
    monkeypatch.undo()
    assert await digest(replicas) == expected


@on_one_store
async def test_an_entry_from_a_newer_version_stops_this_replica_instead_of_splitting_it_off(start, batches):
    replicas = await start()
    await replicas.store.append("g", (await replicas.store.checkpoint("g")).mark, b"\x63from the future")
    with pytest.raises(StoreError, match="newer oddlink"):
        await digest(replicas)


@on_one_store
async def test_a_storm_is_answered_before_its_alerts_are_filed_and_a_reader_still_sees_them(
    start, edge_stream, monkeypatch
):
    replica = await (await start()).get("g")
    await replica.command(SetThreshold(Threshold("fixed", 0.1)))
    answered, file_all = threading.Event(), Casebook.file_all
    monkeypatch.setattr(Casebook, "file_all", lambda book, alerts: answered.wait(10) and file_all(book, alerts))
    scores, _, _ = await replica.submit(batch_of(edge_stream.head(200)))
    stored = asyncio.create_task(replica.read(lambda scorer: scorer.casebook.alerts(AlertQuery(limit=200)).items))
    answered.set()
    assert len(await stored) == scores.alert.sum() > 100
