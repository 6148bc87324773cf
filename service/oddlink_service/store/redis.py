"""The store in Redis. All keys of a graph share one hash tag; `redis.lua` names them and holds the atomic steps."""

import functools
import hashlib
import logging
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
from redis.exceptions import NoScriptError

from oddlink_service.store.contract import (
    PAGE_BYTES,
    PAGE_ENTRIES,
    TAG_BYTES,
    UNUSED_BLOB_SECONDS,
    Checkpoint,
    Entry,
    Mark,
    Store,
)
from oddlink_service.store.errors import (
    ExpiredError,
    GraphGoneError,
    LogMovedError,
    StoreDownError,
    StoreError,
    StoreFullError,
    TooManyGraphsError,
)
from oddlink_service.store.redis_link import ConnectionLostError, RedisCommand, RedisLink
from oddlink_service.store.redis_url import RedisUrl

_SCRIPT = Path(__file__).with_suffix(".lua").read_bytes()
_SCRIPT_HASH = hashlib.sha1(_SCRIPT, usedforsecurity=False).hexdigest()
_NAMES = "oddlink:graphs"
_ENROL = """
if redis.call('SISMEMBER', KEYS[1], ARGV[1]) == 1 then return 1 end
return redis.call('SCARD', KEYS[1]) < tonumber(ARGV[2]) and redis.call('SADD', KEYS[1], ARGV[1])
"""
_DELETED_SECONDS = 30 * 86_400

_log = logging.getLogger("oddlink.store")
_list = msgspec.msgpack.encode


@functools.lru_cache(maxsize=1024)
def _keys(name: str) -> tuple[str, ...]:
    return tuple(f"oddlink:{{{name}}}{suffix}" for suffix in ("", ":log", ":tags", ":unused", ":kept"))


class RedisStore(Store):
    def __init__(self, url: str, wait_for_replicas: int | None = None) -> None:
        parsed = RedisUrl.parse(url)
        self.description = str(parsed)
        self._link = RedisLink(parsed, wait_for_replicas, self._count_error)
        self._unscrubbed: set[str] = set()

    async def check(self) -> None:
        try:
            await self._link.check()
        except ConnectionLostError:
            await self._link.check()
        self.persistent = all(server.persistent for server in self._link.primaries)
        self.fullness = max((server.fullness for server in self._link.primaries), default=0.0)
        for name in list(self._unscrubbed):
            await self.scrub(name)

    async def close(self) -> None:
        await self._link.close()

    async def names(self) -> list[str]:
        return sorted(name.decode() for name in await self._call(_NAMES, ("SMEMBERS", _NAMES)))

    async def create(self, name: str, checkpoint: Checkpoint, *, limit: int, replace: bool = False) -> bool:
        # In a Cluster the list of names is on another node. A name without a graph is harmless, so it goes first.
        if not await self._call(_NAMES, ("EVAL", _ENROL, 1, _NAMES, name, limit)):
            raise TooManyGraphsError(name, limit)
        arguments = (checkpoint.id, *checkpoint.mark, checkpoint.encode(), _list(checkpoint.blobs), int(replace))
        return bool((await self._step(name, "create", *arguments, confirm=True))[0])

    async def delete(self, name: str) -> bool:
        [deleted] = await self._step(name, "delete", _DELETED_SECONDS, confirm=True)
        return bool(await self._call(_NAMES, ("SREM", _NAMES, name)) or deleted)

    async def append(
        self, name: str, after: Mark, payload: bytes, blobs: Sequence[str] = ()
    ) -> tuple[list[Entry], Mark]:
        nonce, rest = os.urandom(TAG_BYTES), (payload, _list(blobs), PAGE_ENTRIES, PAGE_BYTES)
        try:
            page, position, tag = await self._step_once(name, "append", *after, nonce + b"1", *rest, confirm=True)
        except ConnectionLostError as lost:
            # The entry may be in the log. The script then finds it by its nonce, and does not add it again.
            try:
                page, position, tag = await self._step_once(name, "append", *after, nonce + b"2", *rest, confirm=True)
            except LogMovedError:
                raise StoreDownError(str(lost)) from lost
        return _entries(after, page), Mark(position, tag)

    async def read(self, name: str, after: Mark) -> tuple[list[Entry], int]:
        page, head = await self._step(name, "read", *after, PAGE_ENTRIES, PAGE_BYTES)
        return _entries(after, page), head

    async def trim(self, name: str, through: Mark) -> None:
        await self._step(name, "trim", *through)

    async def put(self, name: str, key: str, blob: bytes, *, overdraw: bool = False) -> None:
        graph, _, _, unused, _ = _keys(name)
        try:
            # Plain commands, because Lua copies and hashes every byte of an argument.
            await self._call(
                graph,
                ("SADD", unused, key),
                ("EXPIRE", unused, UNUSED_BLOB_SECONDS),
                ("SET", f"{graph}:blob:{key}", blob, "NX", "EX", UNUSED_BLOB_SECONDS),
            )
        except StoreFullError:
            if not overdraw:
                raise
            await self._step(name, "put", key, blob, UNUSED_BLOB_SECONDS)

    async def get(self, name: str, key: str) -> bytes | None:
        graph = _keys(name)[0]
        blob: bytes | None = await self._call(graph, ("GET", f"{graph}:blob:{key}"))
        return blob

    async def discard(self, name: str, keys: Sequence[str]) -> None:
        await self._step(name, "discard", _list(keys))

    async def checkpoint(self, name: str) -> Checkpoint:
        return Checkpoint.decode(name, (await self._step(name, "checkpoint"))[0])

    async def commit(self, name: str, previous: Checkpoint, checkpoint: Checkpoint) -> bool:
        before, after = set(previous.blobs), set(checkpoint.blobs)
        arguments = (checkpoint.id, *checkpoint.mark, checkpoint.encode(), _list(after - before), _list(before - after))
        return bool((await self._step(name, "commit", *arguments, previous.id))[0])

    async def scrub(self, name: str) -> None:
        """Have Redis write its files anew. While it is busy with them, `check` asks again."""
        self._unscrubbed.add(name)
        server = await self._link.primary(_keys(name)[0])
        info = await server.info()
        if "1" in (info.get("aof_rewrite_in_progress"), info.get("rdb_bgsave_in_progress")):
            return
        commands: list[RedisCommand] = [("BGSAVE",)] if await server.takes_snapshots() else []
        commands += [("BGREWRITEAOF",)] if info.get("aof_enabled") == "1" else []
        try:
            if commands:
                await server.exchange(commands)
        except StoreDownError:
            raise
        except StoreError as error:
            _log.warning("erased data stays in Redis's files until it next rewrites them: %s", error)
        self._unscrubbed.discard(name)

    async def lease(self, name: str, role: str, holder: str, seconds: float) -> bool:
        return bool((await self._step(name, "lease", role, holder, repr(float(seconds))))[0])

    async def release(self, name: str, role: str, holder: str) -> None:
        await self._step(name, "release", role, holder)

    async def cursor(self, name: str, role: str) -> bytes | None:
        graph = _keys(name)[0]
        value: bytes | None = await self._call(graph, ("HGET", graph, f"cursor:{role}"))
        return value

    async def set_cursor(self, name: str, role: str, holder: str, value: bytes) -> bool:
        return bool((await self._step(name, "set_cursor", role, holder, value))[0])

    def _count_error(self) -> None:
        self.errors += 1

    async def _call(self, key: str, *commands: RedisCommand) -> Any:
        """For commands that may run twice: a connection that lay idle may have died unnoticed."""
        try:
            return await self._link.call(key, *commands)
        except ConnectionLostError:
            return await self._link.call(key, *commands)

    async def _step(self, name: str, *arguments: bytes | str | int, confirm: bool = False) -> list[Any]:
        """A step of the script that may run twice."""
        try:
            return await self._step_once(name, *arguments, confirm=confirm)
        except ConnectionLostError:
            return await self._step_once(name, *arguments, confirm=confirm)

    async def _step_once(self, name: str, *arguments: bytes | str | int, confirm: bool) -> list[Any]:
        keys = _keys(name)
        rest = (len(keys), *keys, *arguments)
        try:
            status, *reply = await self._link.call(keys[0], ("EVALSHA", _SCRIPT_HASH, *rest), confirm=confirm)
        except NoScriptError:
            status, *reply = await self._link.call(keys[0], ("EVAL", _SCRIPT, *rest), confirm=confirm)
        if status == b"ok":
            return list(reply)
        if status == b"moved":
            raise LogMovedError(name)
        if status == b"expired":
            raise ExpiredError(name)
        raise GraphGoneError(name, deleted=status == b"deleted")


def _entries(after: Mark, page: list[list[bytes]]) -> list[Entry]:
    return [Entry(Mark(position, tag), payload) for position, (tag, payload) in enumerate(page, after.position + 1)]
