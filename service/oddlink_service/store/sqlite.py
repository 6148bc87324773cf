"""The store in one SQLite file. A write is on the disk before its call returns, and processes may share the folder."""

import asyncio
import functools
import os
import sqlite3
import time
from collections.abc import Callable, Coroutine, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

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

_FILE = "oddlink.sqlite"
_LOCK_SECONDS = 10.0
_IN_CHECKPOINT = -1
_SCHEMA = """
PRAGMA journal_mode = WAL;
PRAGMA journal_size_limit = 67108864;
PRAGMA synchronous = FULL;
PRAGMA fullfsync = ON;
PRAGMA secure_delete = ON;
CREATE TABLE IF NOT EXISTS graphs (graph TEXT PRIMARY KEY, id TEXT, position INTEGER, checkpoint BLOB);
-- A graph's first row holds only the mark that its log starts after.
CREATE TABLE IF NOT EXISTS log (graph TEXT, position INTEGER, tag BLOB, payload BLOB, PRIMARY KEY (graph, position));
CREATE TABLE IF NOT EXISTS blobs (graph TEXT, key TEXT, data BLOB, PRIMARY KEY (graph, key));
-- Apart from the blobs, since an update rewrites its whole row. A blob expires, or is kept for a position.
CREATE TABLE IF NOT EXISTS uses (graph TEXT, key TEXT, expires REAL, position INTEGER, PRIMARY KEY (graph, key));
CREATE TRIGGER IF NOT EXISTS drop_blob AFTER DELETE ON uses
    BEGIN DELETE FROM blobs WHERE graph = old.graph AND key = old.key; END;
CREATE TABLE IF NOT EXISTS roles (
    graph TEXT, role TEXT, holder TEXT, until REAL, cursor BLOB, PRIMARY KEY (graph, role)
);
"""

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")
_Method = Callable[Concatenate["SqliteStore", _Arguments], _Result]


def _in_thread(method: _Method[_Arguments, _Result]) -> _Method[_Arguments, Coroutine[Any, Any, _Result]]:
    """Run a method on the store's one thread, and end the transaction that it begins."""

    @functools.wraps(method)
    async def call(store: "SqliteStore", /, *arguments: _Arguments.args, **options: _Arguments.kwargs) -> _Result:
        def transact() -> _Result:
            with store._connection():
                return method(store, *arguments, **options)

        try:
            return await asyncio.get_running_loop().run_in_executor(store._thread, transact)
        except (sqlite3.Error, OSError) as error:
            store.errors += 1
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            kind = {sqlite3.SQLITE_FULL: StoreFullError, sqlite3.SQLITE_BUSY: StoreDownError}.get(code, StoreError)
            raise kind(f"{store.description} cannot be used: {error}") from error

    return call


def _open(path: Path) -> sqlite3.Connection:
    """Two processes that turn a new file to WAL at once do not wait for each other, as they do for any other lock."""
    deadline = time.monotonic() + _LOCK_SECONDS
    while True:
        database = sqlite3.connect(path, timeout=_LOCK_SECONDS, isolation_level=None)
        try:
            database.executescript(_SCHEMA)
            return database
        except sqlite3.Error as error:
            database.close()
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
        time.sleep(0.01)


class SqliteStore(Store):
    least_blob_bytes = 2 << 20  # each is a write to the disk that an append may have to wait for

    def __init__(self, folder: Path) -> None:
        self._path = Path(folder) / _FILE
        self.description = f"SQLite in {folder}"
        self._thread = ThreadPoolExecutor(1, "oddlink-sqlite")
        self._database: sqlite3.Connection | None = None
        self._unscrubbed = False

    @_in_thread
    def check(self) -> None:
        if self._value("SELECT 1 FROM uses WHERE expires < ?", time.time()):
            self._run("DELETE FROM uses WHERE expires < ?", time.time())
        if self._unscrubbed:
            self._empty_journal()

    async def close(self) -> None:
        await asyncio.get_running_loop().run_in_executor(self._thread, self._disconnect)

    @_in_thread
    def names(self) -> list[str]:
        return [name for (name,) in self._run("SELECT graph FROM graphs ORDER BY graph")]

    @_in_thread
    def create(self, name: str, checkpoint: Checkpoint, *, limit: int, replace: bool = False) -> bool:
        self._run("BEGIN IMMEDIATE")
        if not self._exists(name):
            if self._value("SELECT count(*) FROM graphs") >= limit:
                raise TooManyGraphsError(name, limit)
        elif not replace:
            self._drop_unused(name, checkpoint.blobs)
            return False
        self._run("DELETE FROM uses WHERE graph = ? AND expires IS NULL", name)
        self._run("DELETE FROM log WHERE graph = ?", name)
        self._run("INSERT INTO log VALUES (?, ?, ?, NULL)", name, *checkpoint.mark)
        self._keep(name, checkpoint.blobs, _IN_CHECKPOINT)
        self._point(name, checkpoint)
        return True

    @_in_thread
    def delete(self, name: str) -> bool:
        self._run("BEGIN IMMEDIATE")
        existed = self._exists(name)
        for table in ("graphs", "log", "uses", "roles"):
            self._run(f"DELETE FROM {table} WHERE graph = ?", name)
        return existed

    @_in_thread
    def append(self, name: str, after: Mark, payload: bytes, blobs: Sequence[str] = ()) -> tuple[list[Entry], Mark]:
        self._run("BEGIN IMMEDIATE")
        page, head = self._page(name, after)
        mark = Mark(head + 1, os.urandom(TAG_BYTES))
        self._run("INSERT INTO log VALUES (?, ?, ?, ?)", name, *mark, payload)
        self._keep(name, blobs, mark.position)
        return page, mark

    @_in_thread
    def read(self, name: str, after: Mark) -> tuple[list[Entry], int]:
        self._run("BEGIN")
        return self._page(name, after)

    @_in_thread
    def trim(self, name: str, through: Mark) -> None:
        self._run("BEGIN IMMEDIATE")
        position = through.position
        if self._in_log(name, through) and position <= self._value("SELECT position FROM graphs WHERE graph = ?", name):
            self._run("DELETE FROM log WHERE graph = ? AND position < ?", name, position)
            self._run("UPDATE log SET payload = NULL WHERE graph = ? AND position = ?", name, position)
            self._run("DELETE FROM uses WHERE graph = ? AND position BETWEEN 0 AND ?", name, position)

    @_in_thread
    def put(self, name: str, key: str, blob: bytes, *, overdraw: bool = False) -> None:
        self._run("BEGIN IMMEDIATE")
        self._run("INSERT OR IGNORE INTO blobs VALUES (?, ?, ?)", name, key, blob)
        self._run("INSERT OR IGNORE INTO uses VALUES (?, ?, ?, NULL)", name, key, time.time() + UNUSED_BLOB_SECONDS)

    @_in_thread
    def get(self, name: str, key: str) -> bytes | None:
        blob: bytes | None = self._value("SELECT data FROM blobs WHERE graph = ? AND key = ?", name, key)
        return blob

    @_in_thread
    def discard(self, name: str, keys: Sequence[str]) -> None:
        self._run("BEGIN IMMEDIATE")
        self._drop_unused(name, keys)

    @_in_thread
    def checkpoint(self, name: str) -> Checkpoint:
        if (stored := self._value("SELECT checkpoint FROM graphs WHERE graph = ?", name)) is None:
            raise GraphGoneError(name, deleted=True)
        return Checkpoint.decode(name, stored)

    @_in_thread
    def commit(self, name: str, previous: Checkpoint, checkpoint: Checkpoint) -> bool:
        self._run("BEGIN IMMEDIATE")
        before, after = set(previous.blobs), set(checkpoint.blobs)
        current = self._value("SELECT id FROM graphs WHERE graph = ?", name)
        if current != previous.id or not self._in_log(name, checkpoint.mark) or not self._all_there(name, after):
            self._drop_unused(name, after)
            return False
        self._keep(name, after - before, _IN_CHECKPOINT)
        self._point(name, checkpoint)
        for key in before - after:
            self._run("DELETE FROM uses WHERE graph = ? AND key = ?", name, key)
        self._run("DELETE FROM uses WHERE graph = ? AND expires IS NOT NULL AND instr(key, ?) = 1", name, previous.id)
        return True

    @_in_thread
    def scrub(self, name: str) -> None:
        self._empty_journal()

    @_in_thread
    def lease(self, name: str, role: str, holder: str, seconds: float) -> bool:
        self._run("BEGIN IMMEDIATE")
        now = time.time()
        claim = """INSERT INTO roles VALUES (?, ?, ?, ?, NULL) ON CONFLICT (graph, role)
            DO UPDATE SET holder = excluded.holder, until = excluded.until
            WHERE holder = excluded.holder OR until <= ?"""
        return self._exists(name) and self._run(claim, name, role, holder, now + seconds, now).rowcount == 1

    @_in_thread
    def release(self, name: str, role: str, holder: str) -> None:
        query = "UPDATE roles SET holder = NULL, until = 0 WHERE graph = ? AND role = ? AND holder = ?"
        self._run(query, name, role, holder)

    @_in_thread
    def cursor(self, name: str, role: str) -> bytes | None:
        value: bytes | None = self._value("SELECT cursor FROM roles WHERE graph = ? AND role = ?", name, role)
        return value

    @_in_thread
    def set_cursor(self, name: str, role: str, holder: str, value: bytes) -> bool:
        query = "UPDATE roles SET cursor = ? WHERE graph = ? AND role = ? AND holder = ?"
        return self._run(query, value, name, role, holder).rowcount == 1

    def _connection(self) -> sqlite3.Connection:
        if self._database is None:
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not self._path.exists():  # closing any handle on an open database would release this process's locks
                self._path.touch(mode=0o600)
            self._database = _open(self._path)
        return self._database

    def _disconnect(self) -> None:
        if self._database is not None:
            self._database.close()
            self._database = None

    def _empty_journal(self) -> None:
        """Freed pages are zeroed, but the journal holds their old content. If another process is in it, ask again."""
        self._unscrubbed = bool(self._value("PRAGMA wal_checkpoint(TRUNCATE)"))

    def _run(self, query: str, *values: object) -> sqlite3.Cursor:
        return self._connection().execute(query, values)

    def _value(self, query: str, *values: object) -> Any:
        row = self._run(query, *values).fetchone()
        return row and row[0]

    def _exists(self, name: str) -> bool:
        return bool(self._value("SELECT 1 FROM graphs WHERE graph = ?", name))

    def _in_log(self, name: str, mark: Mark) -> bool:
        return bool(self._value("SELECT 1 FROM log WHERE graph = ? AND position = ? AND tag = ?", name, *mark))

    def _page(self, name: str, after: Mark) -> tuple[list[Entry], int]:
        if not self._in_log(name, after):
            raise LogMovedError(name) if self._exists(name) else GraphGoneError(name, deleted=True)
        query = "SELECT position, tag, payload FROM log WHERE graph = ? AND position > ? ORDER BY position LIMIT ?"
        page, size = [], 0
        for position, tag, payload in self._run(query, name, after.position, PAGE_ENTRIES):
            page.append(Entry(Mark(position, tag), payload))
            if (size := size + len(payload)) >= PAGE_BYTES:
                break
        return page, self._value("SELECT max(position) FROM log WHERE graph = ?", name) if page else after.position

    def _all_there(self, name: str, keys: Iterable[str]) -> bool:
        return all(self._value("SELECT 1 FROM uses WHERE graph = ? AND key = ?", name, key) for key in keys)

    def _keep(self, name: str, keys: Iterable[str], position: int) -> None:
        query = "UPDATE uses SET expires = NULL, position = ? WHERE graph = ? AND key = ?"
        if not all(self._run(query, position, name, key).rowcount for key in keys):
            raise ExpiredError(name)

    def _drop_unused(self, name: str, keys: Iterable[str]) -> None:
        for key in keys:
            self._run("DELETE FROM uses WHERE graph = ? AND key = ? AND expires IS NOT NULL", name, key)

    def _point(self, name: str, checkpoint: Checkpoint) -> None:
        row = (name, checkpoint.id, checkpoint.mark.position, checkpoint.encode())
        self._run("REPLACE INTO graphs VALUES (?, ?, ?, ?)", *row)
