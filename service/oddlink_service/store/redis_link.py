"""The way to the Redis primary that holds a key, be it alone, behind Sentinels or in a Cluster.

redis-py's clients for these resend commands unasked, and cannot put `WAIT` on the connection of the write that it
is to confirm. So this uses its bare connections.
"""

import asyncio
import logging
import math
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import hiredis
from redis import exceptions
from redis.asyncio.connection import AbstractConnection
from redis.crc import REDIS_CLUSTER_HASH_SLOTS, key_slot

from oddlink_service.store import redis_sentinel
from oddlink_service.store.errors import StoreDownError, StoreError, StoreFullError, StoreLoadingError
from oddlink_service.store.redis_url import Address, RedisUrl, describe

RedisCommand = Any
"""A tuple of bytes, strings and integers, which hiredis's own annotations have no type for."""

_REPLY_SECONDS = 5.0
_DIRECTIONS_SECONDS = 1.0
"""To ask one Sentinel or node where the primaries are, before turning to the next."""
_WAIT_MILLISECONDS = 2000
_SNAPSHOT_SECONDS = 10.0
"""Between the snapshots that are asked of a server with no append-only file."""
_SNAPSHOT_REST = 20
"""Or this many times as long as the last one took, so that a large server is not always forking."""
_IDLE_CONNECTIONS = 16
_MOVED_ON = (exceptions.ReadOnlyError, exceptions.AskError, exceptions.TryAgainError, exceptions.ClusterDownError)

_log = logging.getLogger("oddlink.store")


class ConnectionLostError(StoreDownError):
    """The connection broke, or led to a server that is no longer the primary. Another may do better at once."""


class _Server:
    """One server: its idle connections, and what it last said of itself."""

    def __init__(self, url: RedisUrl, address: Address, *, sentinel: bool = False) -> None:
        self._url, self.address, self._sentinel = url, address, sentinel
        self._idle: list[AbstractConnection] = []
        self.name = f"{'Sentinel' if sentinel else 'Redis'} at {describe(address)}"
        self.fit = False
        self.persistent = True
        self.fullness = 0.0
        self.replica_seen_at = -math.inf
        self.following: list[Address] = []
        """The replicas that it hears from."""
        self._snapshot_asked_at = time.monotonic()

    async def exchange(self, commands: Sequence[RedisCommand], seconds: float | None = None) -> list[Any]:
        """Send commands together, and return their replies."""
        seconds = seconds or _REPLY_SECONDS
        connection = self._idle.pop() if self._idle else self._url.connection(self.address, sentinel=self._sentinel)
        try:
            async with asyncio.timeout(seconds):
                await connection.send_packed_command(list(map(hiredis.pack_command, commands)), check_health=False)
                replies = [await connection.read_response() for _ in commands]
        except BaseException as error:
            await connection.disconnect(nowait=True)  # replies may be left unread on it
            if isinstance(error, exceptions.NoScriptError) or not isinstance(error, exceptions.RedisError | OSError):
                raise
            refusal = self._explain(error, seconds)
            if isinstance(refusal, StoreDownError):
                self.fit = False
                await self.close()
            raise refusal from error
        if len(self._idle) < _IDLE_CONNECTIONS:
            self._idle.append(connection)
        else:
            await connection.disconnect(nowait=True)
        return replies

    def _explain(self, error: Exception, seconds: float) -> StoreError:
        if isinstance(error, exceptions.OutOfMemoryError) or "OOM command not allowed" in str(error):
            return StoreFullError(f"{self.name} is full: it has reached its maxmemory")
        if isinstance(error, exceptions.AuthenticationError):
            return StoreError(f"{self.name} refuses the user name or password")
        if isinstance(error, exceptions.BusyLoadingError):
            return StoreLoadingError(f"{self.name} is loading its data")
        if isinstance(error, TimeoutError | exceptions.TimeoutError):
            return StoreDownError(f"{self.name} did not answer within {seconds:g} s")
        if isinstance(error, _MOVED_ON):
            return ConnectionLostError(f"{self.name} is not the primary for this graph just now")
        if isinstance(error, exceptions.ConnectionError | OSError):
            return ConnectionLostError(f"{self.name} cannot be reached: {error}")
        # Redis quotes the arguments of a command that it does not know, be they a password.
        return StoreError(f"{self.name} refuses: {str(error).partition(', with args')[0]}")

    async def info(self, seconds: float | None = None) -> dict[str, str]:
        [text] = await self.exchange([("INFO",)], seconds)
        return dict(line.split(":", 1) for line in text.decode(errors="replace").splitlines() if ":" in line)

    async def survey(self) -> None:
        """Raise unless this is a primary that keeps what it is given."""
        info = await self.info()
        self.fit = False
        if info.get("loading") == "1":
            raise StoreLoadingError(f"{self.name} is loading its data")
        if info.get("redis_mode") == "sentinel":
            raise StoreError(f"{self.name} is a Sentinel: its URL is redis+sentinel://HOST:PORT/SERVICE")
        if info.get("role") != "master":
            raise StoreDownError(f"{self.name} is a replica, not the primary")
        if (policy := info.get("maxmemory_policy", "noeviction")) != "noeviction":
            raise StoreError(f"{self.name} evicts keys ({policy}), which loses edges: set maxmemory-policy noeviction")
        if replicas := _online_replicas(info):
            self.replica_seen_at = time.monotonic()
        self.following = [address for address, lag in replicas.items() if lag <= redis_sentinel.QUIET_SECONDS]
        self.fullness = int(info["used_memory"]) / cap if (cap := int(info.get("maxmemory", 0))) else 0.0
        self.fit = True
        # Snapshots alone, as Redis comes, are up to an hour old. With a replica, what they lack is held there.
        persistent = info.get("aof_enabled") == "1" or (bool(replicas) and await self.takes_snapshots() is not False)
        if self.persistent and not persistent:
            _log.warning(
                "%s has no append-only file, so a crash loses acknowledged edges: set appendonly yes", self.name
            )
        self.persistent = persistent
        if not persistent:
            await self._hasten_snapshot(info)

    async def _hasten_snapshot(self, info: dict[str, str]) -> None:
        """Have a server that takes snapshots anyway take one now, so that a crash loses seconds and not an hour."""
        rest = max(_SNAPSHOT_SECONDS, _SNAPSHOT_REST * int(info.get("rdb_last_bgsave_time_sec", 0)))
        unsaved = info.get("rdb_changes_since_last_save", "0") != "0" and info.get("rdb_bgsave_in_progress") == "0"
        if unsaved and time.monotonic() - self._snapshot_asked_at >= rest:
            self._snapshot_asked_at = time.monotonic()
            with suppress(StoreError):  # the account may not, or another replica has just asked
                if await self.takes_snapshots():
                    await self.exchange([("BGSAVE",)])

    async def takes_snapshots(self) -> bool | None:
        """None from a server that forbids the question, as hosted ones do. Those see to their own disks."""
        try:
            [setting] = await self.exchange([("CONFIG", "GET", "save")])
        except StoreDownError:
            raise
        except StoreError:
            return None
        return bool(setting != [b"save", b""])

    async def close(self) -> None:
        while self._idle:
            await self._idle.pop().disconnect(nowait=True)


def _online_replicas(info: dict[str, str]) -> dict[Address, int]:
    """Each with the seconds since the primary last heard from it."""
    lines = (value for name, value in info.items() if name.startswith("slave") and "state=online" in value)
    replicas = (dict(field.split("=", 1) for field in line.split(",")) for line in lines)
    return {(each["ip"], int(each["port"])): int(each.get("lag", 0)) for each in replicas}


class RedisLink:
    def __init__(self, url: RedisUrl, wait_for_replicas: int | None, count_error: Callable[[], None]) -> None:
        self._url = url
        self._wait_for_replicas = wait_for_replicas
        self._servers = {address: _Server(url, address, sentinel=bool(url.service)) for address in url.addresses}
        self._guides = list(self._servers.values())
        """Those who know where the primaries are."""
        self._slots: list[tuple[range, _Server]] = []
        self._succession = redis_sentinel.Succession()
        self._heirs = redis_sentinel.Heirs()
        self._count_error = count_error

    @property
    def primaries(self) -> set[_Server]:
        return {server for _, server in self._slots}

    async def call(self, key: str, *commands: RedisCommand, confirm: bool = False) -> Any:
        """Send commands, once, to the primary that holds a key, and return the last one's reply.

        With `confirm`, return only when Redis's own replicas have what was written.
        """
        try:
            server = self._holder(key)
            if server is None or not server.fit:
                server = await self.primary(key)
            if not confirm or not (wanted := self._replicas_wanted(server)):
                return (await server.exchange(commands))[-1]
            if self._url.service and (present := len(server.following)) < wanted:
                server.fit = False  # rather than store what cannot be confirmed, and keep readers waiting meanwhile
                raise StoreDownError(f"{present} of {wanted} replicas of {server.name} are there to confirm a write")
            *_, reply, confirmed = await server.exchange([*commands, ("WAIT", wanted, _WAIT_MILLISECONDS)])
            if confirmed < wanted:
                server.fit = False
                raise StoreDownError(f"{confirmed} of {wanted} replicas of {server.name} confirmed the write in time")
            return reply
        except StoreError:
            self._count_error()
            raise

    async def primary(self, key: str) -> _Server:
        await self._locate()
        if (server := self._holder(key)) is None:
            raise StoreDownError("no node of the Redis Cluster serves this graph's slot")
        await server.survey()
        return server

    async def check(self) -> None:
        try:
            await self._locate()
            for server in self.primaries:
                await server.survey()
        except StoreError:
            self._count_error()
            raise

    async def close(self) -> None:
        for server in self._servers.values():
            await server.close()

    def _holder(self, key: str) -> _Server | None:
        slot = key_slot(key.encode())
        return next((server for slots, server in self._slots if slot in slots), None)

    def _replicas_wanted(self, server: _Server) -> int:
        if self._url.service and self._wait_for_replicas != 0:
            return max(self._wait_for_replicas or 0, self._heirs.confirmations(server.following))
        if self._wait_for_replicas is not None:
            return self._wait_for_replicas
        # A primary whose replicas have left may have been replaced.
        return int(time.monotonic() - server.replica_seen_at < redis_sentinel.GONE_SECONDS)

    async def _locate(self) -> None:
        """Ask the first guide that answers where the primaries are."""
        *others, last = self._guides
        for guide in others:
            with suppress(StoreError):
                return await self._follow(guide, _DIRECTIONS_SECONDS)
        return await self._follow(last, _REPLY_SECONDS)

    async def _follow(self, guide: _Server, seconds: float) -> None:
        every_slot = range(REDIS_CLUSTER_HASH_SLOTS)
        guides = [guide, *self._guides]
        if service := self._url.service:
            [found] = await guide.exchange([("SENTINEL", "GET-MASTER-ADDR-BY-NAME", service)], seconds)
            if found is None:
                raise StoreError(f"{guide.name} knows no service {service}")
            # During a failover `found` is the new primary already, while MASTER still describes the old one.
            questions = [("SENTINEL", about, service) for about in ("MASTER", "REPLICAS", "SENTINELS")]
            first, replicas, sentinels = await guide.exchange(questions, seconds)
            primary = self._server(found)
            self._heirs = self._succession.heirs(primary.address, [first, *replicas], sentinels)
            self._slots = [(every_slot, primary)]
        elif (await guide.info(seconds)).get("cluster_enabled") == "1":
            [table] = await guide.exchange([("CLUSTER", "SLOTS")], seconds)
            self._slots = [(range(row[0], row[1] + 1), self._server(row[2])) for row in table]
            guides += [self._server(node) for row in table for node in row[2:]]
        else:
            self._slots = [(every_slot, guide)]
        self._guides = list(dict.fromkeys(guides))

    def _server(self, place: list[Any]) -> _Server:
        """A node of a Cluster that has met no other gives no host."""
        address = (place[0].decode() if place[0] else self._url.addresses[0][0], int(place[1]))
        if address not in self._servers:
            self._servers[address] = _Server(self._url, address)
        return self._servers[address]
