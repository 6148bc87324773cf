"""What is particular to Redis: its URLs, settings, topologies and failures."""

import asyncio
import logging
import signal
import traceback

import pytest

from oddlink.errors import InputError
from oddlink_service.store import redis_link
from oddlink_service.store.errors import GraphGoneError, LogMovedError, StoreDownError, StoreError, StoreFullError
from oddlink_service.store.redis_url import RedisUrl
from tests.servers import HOST, RedisServer, free_port, redis_sentinel, wait_until
from tests.store.graphs import START, appended, created, payloads, staged
from tests.store.proxy import CuttingProxy

pytestmark = pytest.mark.anyio
SECRET = "hunter" + "2"


@pytest.mark.parametrize(
    ("url", "addresses", "service", "database", "password"),
    [
        ("redis://cache", [("cache", 6379)], None, 0, None),
        ("redis://me:p%40ss@[::1]:7000/3\n", [("::1", 7000)], None, 3, "p@ss"),
        ("unix:///run/redis.sock?db=2", [("/run/redis.sock", 0)], None, 2, None),
        ("rediss+sentinel://:p@a,b:5/main/1?sentinel_password=q", [("a", 26379), ("b", 5)], "main", 1, "p"),
    ],
)
def test_urls_are_read(url, addresses, service, database, password):
    parsed = RedisUrl.parse(url)
    connection = parsed.connection(parsed.addresses[0])
    assert (parsed.addresses, parsed.service) == (addresses, service)
    assert (connection.db, connection.password) == (database, password)
    if service:
        assert parsed.connection(parsed.addresses[0], sentinel=True).password == "q"


@pytest.mark.parametrize(
    "url",
    [
        "http://:{}@h",
        "redis://:{}/x@h",
        "redis://:12/{}@h",
        "redis://:{}#@h",
        "redis://h?{}=1",
        "redis+sentinel://:{}@h",
    ],
)
def test_a_bad_url_is_refused_without_being_quoted(url):
    with pytest.raises(InputError, match="must be redis://") as refusal:
        RedisUrl.parse(url.format(SECRET))
    assert SECRET not in "".join(traceback.format_exception(refusal.value))


async def test_tls_and_passwords_work_and_no_message_shows_a_password(connect, caplog):
    caplog.set_level(logging.DEBUG)
    with RedisServer(tls=True, password=SECRET) as server:
        store = connect(server.url)
        await created(store)
        await appended(store, [b"1"])
        assert await payloads(store) == [b"1"]
        said = store.description
        for url, cause in [
            (server.url.replace(SECRET, SECRET + "x"), "refuses the user name or password"),
            (server.url.partition("?")[0], "certificate verify failed"),
            (server.url.replace(str(server.port), str(free_port())), "cannot be reached"),
        ]:
            with pytest.raises(StoreError, match=cause) as refusal:
                await connect(url).check()
            said += "".join(traceback.format_exception(refusal.value))
    assert SECRET not in said + caplog.text


async def test_an_account_limited_to_our_keys_and_without_admin_commands_is_enough(connect, empty_redis):
    empty_redis.call("ACL", "SETUSER", "odd", "on", ">p", "~oddlink:*", "+@all", "-@dangerous", "+info")
    store = connect(f"redis://odd:p@{HOST}:{empty_redis.port}")
    await created(store)
    await appended(store, [b"1"])
    await store.scrub("g")
    assert await payloads(store) == [b"1"]


async def test_a_server_that_evicts_is_refused_until_it_stops(connect):
    with RedisServer() as server:
        store = connect(server.url)
        await created(store)
        server.call("CONFIG", "SET", "maxmemory-policy", "allkeys-lru")
        for call in (store.check(), store.append("g", START, b"1")):
            with pytest.raises(StoreError, match="set maxmemory-policy noeviction"):
                await call
        server.call("CONFIG", "SET", "maxmemory-policy", "noeviction")
        assert (await store.append("g", START, b"1"))[1].position == 1


@pytest.mark.parametrize(("settings", "warnings"), [({}, 1), ({"appendonly": "yes"}, 0), ({"save": "60 1"}, 1)])
async def test_a_server_that_a_crash_would_set_back_is_reported_once(connect, caplog, settings, warnings):
    with RedisServer(**settings) as server:
        store = connect(server.url)
        await store.check()
        await store.check()
    assert (store.persistent, caplog.text.count("no append-only file")) == (not warnings, warnings)


@pytest.mark.parametrize(("save", "kept"), [("3600 1", ["g"]), ('""', [])])
async def test_a_server_with_only_snapshots_is_asked_for_one_soon(connect, monkeypatch, save, kept):
    monkeypatch.setattr(redis_link, "_SNAPSHOT_SECONDS", 0)
    with RedisServer(save=save) as server:
        store = connect(server.url)
        await created(store)
        await store.check()
        if kept:
            wait_until((server.folder / "dump.rdb").exists, "the snapshot")
        server.kill()
        server.start()
        assert await connect(server.url).names() == kept


async def test_an_append_whose_reply_is_cut_is_stored_once(connect, empty_redis):
    with CuttingProxy(empty_redis.port) as proxy:
        store = connect(f"redis://{HOST}:{proxy.port}")
        await created(store)
        await appended(store, [b"other"])
        proxy.cut(b"mine")
        before, mark = await store.append("g", START, b"mine")
        assert (proxy.cuts, [entry.payload for entry in before], mark.position) == (1, [b"other"], 2)
        proxy.cut(b"twice")
        proxy.cut(b"twice")
        with pytest.raises(StoreDownError):
            await store.append("g", mark, b"twice")
        assert await payloads(store) == [b"other", b"mine", b"twice"]


async def test_a_checkpoint_whose_reply_is_cut_keeps_its_blobs(connect, empty_redis):
    with CuttingProxy(empty_redis.port) as proxy:
        store = connect(f"redis://{HOST}:{proxy.port}")
        first = await created(store)
        second = await staged(store, "g", on=first, blobs=[b"new"])
        proxy.cut(b"commit")
        assert await store.commit("g", first, second)
        assert (proxy.cuts, await store.get("g", second.blobs[0])) == (1, b"new")


async def test_with_appendfsync_always_a_killed_server_loses_nothing_and_is_used_again(connect):
    with RedisServer(appendonly="yes", appendfsync="always") as server:
        store = connect(server.url)
        await created(store)
        [mark] = await appended(store, [b"1"])
        server.kill()
        with pytest.raises(StoreDownError):
            await store.append("g", mark, b"refused")
        assert store.errors
        server.start()
        await appended(store, [b"2"], after=mark)
        assert await payloads(store) == [b"1", b"2"]


async def test_a_server_that_hangs_is_given_up_on(connect, monkeypatch):
    monkeypatch.setattr(redis_link, "_REPLY_SECONDS", 0.2)
    with RedisServer() as server:
        store = connect(server.url)
        await created(store)
        server.process.send_signal(signal.SIGSTOP)
        with pytest.raises(StoreDownError, match="did not answer"):
            await store.read("g", START)


async def test_a_log_that_shrank_and_grew_again_is_noticed(connect):
    with RedisServer() as server:
        store = connect(server.url)
        await created(store)
        server.call("SAVE")
        [lost] = await appended(store, [b"lost"])
        server.kill()
        server.start()
        assert (await appended(store, [b"new"]))[0].position == lost.position
        with pytest.raises(LogMovedError):
            await store.read("g", lost)


async def test_a_graph_that_was_lost_is_told_from_one_that_was_deleted(connect, empty_redis):
    store = connect(empty_redis.url)
    await created(store)
    empty_redis.call("FLUSHDB")
    with pytest.raises(GraphGoneError) as gone:
        await store.read("g", START)
    assert not gone.value.deleted


async def test_a_full_server_refuses_appends_and_takes_the_checkpoint_that_makes_room(connect):
    with RedisServer() as server:
        store = connect(server.url)
        first = await created(store)
        marks = await appended(store, [bytes(100_000)] * 50)
        server.call("CONFIG", "SET", "maxmemory", "4mb")
        for call in (store.append("g", marks[-1], b"x"), store.put("g", "seed", b"x")):
            with pytest.raises(StoreFullError):
                await call
        await store.check()
        assert store.fullness > 1
        assert await store.lease("g", "checkpoint", "a", 1)
        assert await store.commit("g", first, await staged(store, "g", marks[-1], on=first))
        await store.trim("g", marks[-1])
        assert (await store.append("g", marks[-1], b"x"))[1].position == 51


async def test_a_cluster_spreads_graphs_and_one_is_found_again_after_its_slot_moves(connect, shared_cluster):
    for server in shared_cluster:
        server.call("FLUSHDB")
    store = connect(shared_cluster[1].url)
    for name in "bca":  # slots 3300, 7365 and 15495
        await created(store, name)
    assert [server.call("EXISTS", f"oddlink:{{{n}}}") for server, n in zip(shared_cluster, "bca", strict=True)] == [
        1
    ] * 3
    source, target = shared_cluster[:2]
    source_id, target_id = (server.call("CLUSTER", "MYID") for server in (source, target))
    target.call("CLUSTER", "SETSLOT", 3300, "IMPORTING", source_id)
    source.call("CLUSTER", "SETSLOT", 3300, "MIGRATING", target_id)
    keys = source.call("CLUSTER", "GETKEYSINSLOT", 3300, 100)
    source.call("MIGRATE", HOST, target.port, "", 0, 5000, "AUTH", target.password, "KEYS", *keys)
    with pytest.raises(StoreDownError):
        await store.append("b", START, b"during")
    for server in (target, source, shared_cluster[2]):
        server.call("CLUSTER", "SETSLOT", 3300, "NODE", target_id)
    await appended(store, [b"after"], "b")
    assert await payloads(store, "b") == [b"after"]


async def test_nothing_is_acknowledged_that_redis_own_replica_lacks_and_failover_loses_nothing(connect, monkeypatch):
    with redis_sentinel(password=SECRET) as watched:
        primary, replica = watched.servers
        store = connect(watched.url.replace("@", f"@{HOST}:{free_port()},"))  # the first Sentinel is down
        await created(store)  # with the full wait: a new replica is sent nothing until its first report, each second
        monkeypatch.setattr(redis_link, "_WAIT_MILLISECONDS", 300)
        replica.call("CLIENT", "PAUSE", 1000, "ALL")
        with pytest.raises(StoreDownError, match="0 of 1 replicas"):
            await store.append("g", START, b"unconfirmed")
        monkeypatch.undo()
        marks = await appended(store, [b"1", b"2"])
        monkeypatch.setattr("oddlink_service.store.redis_sentinel.GONE_SECONDS", 3)
        primary.kill()
        async with asyncio.timeout(30):
            while True:
                try:
                    await store.append("g", marks[-1], b"3")
                    break
                except StoreDownError:
                    await asyncio.sleep(0.05)
        assert await payloads(store) == [b"unconfirmed", b"1", b"2", b"3"]


async def test_a_primary_that_its_replica_has_yet_to_join_is_not_trusted_alone(connect, monkeypatch):
    monkeypatch.setattr(redis_link, "_WAIT_MILLISECONDS", 10)
    with redis_sentinel() as watched:
        primary, replica = watched.servers
        replica.call("REPLICAOF", "NO", "ONE")  # as between a promotion and Sentinel's word to the others
        wait_until(lambda: primary.call("INFO")["connected_slaves"] == 0, "the replica to leave")
        with pytest.raises(StoreDownError, match="0 of 1 replicas"):
            await created(connect(watched.url))


async def test_a_set_number_of_redis_replicas_is_insisted_on(connect, empty_redis, monkeypatch):
    monkeypatch.setattr(redis_link, "_WAIT_MILLISECONDS", 10)
    await created(connect(empty_redis.url))
    with pytest.raises(StoreDownError, match="0 of 2 replicas"):
        await connect(empty_redis.url, wait_for_replicas=2).append("g", START, b"1")
