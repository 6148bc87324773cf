"""Whichever server Sentinel promotes must hold all that was acknowledged, and no dead one may stop writes for good."""

import asyncio
import time
from contextlib import suppress
from itertools import count

import pytest

from oddlink_service.store import redis_link
from oddlink_service.store.errors import StoreError
from oddlink_service.store.redis_sentinel import Succession
from tests.servers import HOST, RedisServer, redis_sentinel, wait_until
from tests.store.graphs import START, created, payloads

pytestmark = pytest.mark.anyio
NEVER = 600_000
"""As `down_after`: only the test starts a failover."""


class Writer:
    """Appends numbers, and knows which were acknowledged."""

    def __init__(self, store):
        self.store, self.acknowledged, self._numbers = store, [], count()

    async def attempt(self):
        payload = b"%d" % next(self._numbers)
        with suppress(StoreError):
            await self.store.check()
            await self.store.append("g", START, payload)
            self.acknowledged.append(payload)
            return True
        return False

    async def keep_trying(self, seconds):
        """Whether any attempt in this time was acknowledged."""
        before, deadline = len(self.acknowledged), time.monotonic() + seconds
        while time.monotonic() < deadline:
            await self.attempt()
            await asyncio.sleep(0.01)
        return len(self.acknowledged) > before

    async def succeed(self, seconds=30):
        async with asyncio.timeout(seconds):
            while not await self.attempt():
                await asyncio.sleep(0.05)

    async def lost(self):
        await self.store.check()
        return set(self.acknowledged) - set(await payloads(self.store))


@pytest.fixture
def writing(connect, monkeypatch):
    async def writing(watched, **options):
        watched.sentinels[0].call("SENTINEL", "DEBUG", "ping-period", 100, "info-period", 100)
        writer = Writer(connect(watched.url, **options))
        await created(writer.store)
        monkeypatch.setattr(redis_link, "_WAIT_MILLISECONDS", 100)
        await writer.succeed()
        return writer

    return writing


@pytest.fixture
def hurry(monkeypatch):
    def hurry(gone):
        monkeypatch.setattr("oddlink_service.store.redis_sentinel.QUIET_SECONDS", 1)
        monkeypatch.setattr("oddlink_service.store.redis_sentinel.GONE_SECONDS", gone)

    return hurry


async def test_a_failover_back_to_a_primary_that_hung_loses_nothing_and_writes_go_on(writing):
    with redis_sentinel(down_after=NEVER) as watched:
        writer = await writing(watched)
        with watched.primary().paused():
            watched.fail_over()
            await writer.keep_trying(1)
        watched.fail_over()
        assert not await writer.lost()
        watched.sentinels[0].call("SENTINEL", "DEBUG", "publish-period", 100)  # the deposed one rejoins after four
        await writer.succeed()
        assert not await writer.lost()


@pytest.mark.parametrize("wait", [None, 1])
async def test_a_deposed_primary_acknowledges_nothing_with_the_replica_that_it_still_has(writing, wait):
    with redis_sentinel(replicas=2, down_after=NEVER) as watched:
        writer = await writing(watched, wait_for_replicas=wait)
        failover = asyncio.create_task(asyncio.to_thread(watched.fail_over))
        while not failover.done():
            await writer.attempt()
        await failover
        assert not await writer.lost()


async def test_a_promoted_primary_goes_on_alone_once_the_old_one_has_long_been_silent(writing, hurry):
    with redis_sentinel() as watched:
        writer = await writing(watched)
        hurry(gone=3)
        watched.primary().kill()
        assert not await writer.keep_trying(1.5)
        await writer.succeed()
        assert not await writer.lost()


async def test_a_server_that_comes_back_is_waited_for_again(writing, hurry):
    with redis_sentinel(down_after=NEVER) as watched:
        writer = await writing(watched)
        hurry(gone=1)
        with (deposed := watched.primary()).paused():
            watched.fail_over()
            await writer.succeed()
        heard = {deposed.call("INFO")["run_id"].encode(), b"master"}
        wait_until(lambda: heard <= set(watched.ask("REPLICAS")[0]), "Sentinel to hear from it")
        assert not await writer.attempt()


async def test_a_dead_replica_holds_up_writes_only_briefly_where_there_is_another(writing, hurry):
    with redis_sentinel(replicas=2, down_after=NEVER) as watched:
        writer = await writing(watched)
        hurry(gone=4)
        assert await writer.keep_trying(4)
        watched.servers[1].kill()
        await writer.succeed(3)


async def test_a_replica_that_cannot_be_promoted_does_not_stand_in_for_one_that_can(writing):
    with redis_sentinel(down_after=NEVER) as watched:
        primary, heir = watched.servers
        with RedisServer(replicaof=f"{HOST} {primary.port}", replica_priority=0) as bystander:
            writer = await writing(watched)
            wait_until(lambda: sum(b"ok" in each for each in watched.ask("REPLICAS")) == 2, "Sentinel to find it")
            await writer.succeed()
            with heir.paused():
                assert not await writer.attempt()
            bystander.kill()
            await writer.succeed(10)


async def test_a_primary_cut_off_with_a_minority_of_sentinels_never_goes_on_alone(writing, hurry):
    with redis_sentinel(sentinels=3, down_after=NEVER) as watched:
        writer = await writing(watched)
        hurry(gone=1.5)
        with watched.sentinels[1].paused(), watched.sentinels[2].paused():
            watched.servers[1].kill()
            assert not await writer.keep_trying(3)
        assert not await writer.keep_trying(0.3)
        await writer.succeed()


async def test_a_sentinel_that_hears_no_server_takes_none_for_dead(writing, hurry):
    with redis_sentinel(down_after=NEVER) as watched:
        writer = await writing(watched)
        hurry(gone=1)
        with watched.servers[0].paused(), watched.servers[1].paused():
            await asyncio.sleep(1.5)
            servers = [watched.ask("MASTER"), *watched.ask("REPLICAS")]
        assert Succession().heirs((HOST, watched.servers[0].port), servers, []).count == 1
        await writer.succeed()
