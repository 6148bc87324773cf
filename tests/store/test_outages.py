"""A replica whose Redis dies, fills up or forgets."""

import asyncio
import random

import pytest

from oddlink_service.replica import replicas as replicas_module
from oddlink_service.store.errors import StoreDownError, StoreError, StoreFullError
from tests.servers import HOST, RedisServer, free_port
from tests.store.processes import digest, edge, offline, post, replayed, until
from tests.store.proxy import CuttingProxy

pytestmark = [pytest.mark.anyio, pytest.mark.parametrize("store_url", ["redis"], indirect=True)]


async def test_while_redis_is_down_all_get_503_and_afterwards_all_is_as_before(start, bundle, batches, monkeypatch):
    monkeypatch.setattr(replicas_module, "_CHECK_SECONDS", 0.02)
    with RedisServer(appendonly="yes", appendfsync="always") as server:
        replicas = await start(url=server.url)
        replica = await replicas.get("g")
        await post(replicas, batches[:2])
        server.kill()
        waiting = [replica.submit(batches[2]), replica.submit(batches[3], "all"), replica.read(len)]
        refusals = await asyncio.gather(*waiting, return_exceptions=True)
        assert [(isinstance(error, StoreDownError), error.status) for error in refusals] == [(True, 503)] * 3
        await until(lambda: not replicas.ready)
        assert await replica.read(lambda scorer: scorer.state.digest(), fresh=False) == replayed(bundle, batches[:2])
        server.start()
        await until(lambda: replicas.ready)
        assert await post(replicas, batches[2:4]) == offline(bundle, batches[:4])[1][2:]
        assert replica.reloads == 0


async def test_edges_without_ids_count_once_though_the_reply_to_their_append_is_cut(
    start, empty_redis, bundle, batches
):
    with CuttingProxy(empty_redis.port) as proxy:
        replicas = await start(url=f"redis://{HOST}:{proxy.port}")
        sent = [edge("no-id", "b", batches[0])]
        proxy.cut(b"append")
        scorer, expected = offline(bundle, sent)
        assert (await post(replicas, sent), proxy.cuts) == (expected, 1)
        assert await digest(replicas) == scorer.state.digest()


async def test_when_redis_falls_back_to_a_snapshot_every_replica_follows_and_says_so(start, bundle, batches, caplog):
    with RedisServer() as server:
        ahead = await start(url=server.url)
        await post(ahead, batches[:1])
        server.call("SAVE")
        await post(ahead, batches[1:3])
        server.kill()
        server.start()
        other = await start({}, url=server.url)
        await post(other, batches[3:6])
        assert await digest(ahead) == await digest(other) == replayed(bundle, [batches[0], *batches[3:6]])
        assert "entry 3 is no longer in the log" in caplog.text


async def test_when_redis_loses_everything_a_replica_puts_its_copy_back(start, empty_redis, bundle, batches, caplog):
    first, second = await start(), await start()
    await post(first, batches[:3])
    await digest(second)
    empty_redis.call("FLUSHDB")
    await asyncio.gather(digest(first), post(second, batches[3:4]))
    assert await digest(first) == await digest(await start({})) == replayed(bundle, batches[:4])
    assert "the store has lost it" in caplog.text


async def test_a_log_with_a_hole_is_reported_and_never_scored_across(start, empty_redis, batches):
    await post(await start(), batches[:3])
    empty_redis.call("LPOP", "oddlink:{g}:log")
    with pytest.raises(StoreError, match="does not carry on from its checkpoint"):
        await start()


async def test_a_full_redis_gets_room_back_without_anyone_stepping_in(start, bundle, batches):
    with RedisServer() as server:
        replicas = await start(url=server.url, checkpoint_seconds=1000)
        server.call("CONFIG", "SET", "maxmemory", server.call("INFO")["used_memory"] + 8_000_000)
        fat, sent = edge("a", "b", batches[0]), []
        fat.categorical = {str(n): random.Random(n).randbytes(500).hex().encode() + b"\0" for n in range(200)}

        async def fill():
            for _ in range(100):
                await post(replicas, [fat])
                sent.append(fat)

        with pytest.raises(StoreFullError):
            await fill()
        await until(lambda: server.call("LLEN", "oddlink:{g}:log") == 0)
        await post(replicas, batches[:1])
        assert await digest(await start({}, url=server.url)) == replayed(bundle, [*sent, batches[0]])


async def test_a_store_that_never_answers_ends_the_start_with_its_cause(start, monkeypatch):
    monkeypatch.setattr(replicas_module, "_PATIENCE_SECONDS", 0.1)
    with pytest.raises(StoreDownError, match="cannot be reached"):
        await start(url=f"redis://{HOST}:{free_port()}")
