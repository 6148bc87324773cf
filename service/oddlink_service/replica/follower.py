"""Keeps a working copy in step with its log, whatever happens to either. One caller at a time."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar

from oddlink.alerting.result import Explain
from oddlink.commands import Command
from oddlink.errors import BundleError
from oddlink.state.segment import pack
from oddlink_service.replica.entries import Change, RollOut, change_of, payload_of
from oddlink_service.replica.kinds import Rows, scorer_of
from oddlink_service.replica.layers import create, load_state
from oddlink_service.replica.working_copy import BeforeFiling, WorkingCopy
from oddlink_service.store.contract import Entry, Mark, Store
from oddlink_service.store.errors import GraphGoneError, LogMovedError, StoreDownError, StoreError

_INLINE_SECONDS = 0.001
"""A pass that should take less runs on the event loop: the way to a thread and back costs a tenth of this."""
_FAILURES_TO_SKIP = 2
"""An entry that raises on a freshly loaded copy too will raise on every replica."""
_RELOADS_IN_A_ROW = 20
_NOT_THE_ENTRYS_FAULT = (MemoryError, ImportError, OSError)

_log = logging.getLogger("oddlink.replica")
_Result = TypeVar("_Result")

SKIPPED = object()
"""The outcome of an entry that made scoring raise, and so changed nothing."""
_PENDING = object()


@dataclass(slots=True)
class _Own:
    """An entry that this process appended and must answer for."""

    mark: Mark
    content: Rows | Command | RollOut
    explain: Explain
    before_filing: BeforeFiling | None
    outcome: object = _PENDING


class _SpoiltError(Exception):
    """An entry raised halfway."""


class Follower:
    def __init__(self, store: Store, name: str, copy: WorkingCopy, max_graphs: int) -> None:
        self._store, self._name, self._max_graphs = store, name, max_graphs
        self._thread = ThreadPoolExecutor(1, f"oddlink-{name}")
        self._failures: Counter[Mark] = Counter()
        self.copy = copy
        self.sound = True
        """False from when the copy is found to be wrong until it has been loaded anew."""
        self.in_step_at = 0.0
        self.reloads = 0

    @property
    def skipped(self) -> int:
        return sum(count >= _FAILURES_TO_SKIP for count in self._failures.values())

    async def in_thread(self, work: Callable[[], _Result]) -> _Result:
        return await asyncio.get_running_loop().run_in_executor(self._thread, work)

    async def append(
        self, content: Rows | Command | RollOut, explain: Explain = "none", before_filing: BeforeFiling | None = None
    ) -> object:
        """Store an entry, apply those before it and then itself, and return its outcome."""
        payload, blobs = payload_of(content), content.blobs if isinstance(content, RollOut) else ()
        if not self.sound:
            await self.catch_up()
        try:
            before, mark = await self._store.append(self._name, self.copy.mark, payload, blobs)
        except (LogMovedError, GraphGoneError):
            await self.catch_up()
            before, mark = await self._store.append(self._name, self.copy.mark, payload, blobs)
        own = _Own(mark, content, explain, before_filing)
        if self.copy.mark.position + len(before) + 1 == mark.position:
            before.append(Entry(mark, payload))
        await self._advance(before, mark.position, own)
        if own.outcome is _PENDING:
            raise StoreDownError(
                f"the log of graph {self._name} changed under this request, which may have been stored"
            )
        return own.outcome

    async def catch_up(self) -> None:
        """Apply all that the log holds now. Raises `GraphGoneError` if the graph has been deleted."""
        await self._advance([], None, None)

    async def _advance(self, entries: list[Entry], goal: int | None, own: _Own | None) -> None:
        reloads = self.reloads
        while self.reloads - reloads < _RELOADS_IN_A_ROW:
            try:
                if not self.sound:
                    await self._reload()
                if not entries:
                    entries, head = await self._store.read(self._name, self.copy.mark)
                    goal = head if goal is None else min(goal, head)
                await self._apply(entries, own)
                if goal is None or self.copy.mark.position >= goal:
                    self.in_step_at = time.monotonic()
                    return
            except _SpoiltError:
                pass
            except LogMovedError:
                _log.warning(
                    "graph %s: entry %d is no longer in the log, so the graph is loaded anew. Either this replica fell "
                    "behind, the graph was restored, or the store lost acknowledged entries",
                    self._name,
                    self.copy.mark.position,
                )
                self.sound = False
            except GraphGoneError as gone:
                if gone.deleted or not self.sound:
                    raise
                await self._put_back()
            entries = []
        raise StoreError(f"the log of graph {self._name} does not carry on from its checkpoint: restore a backup")

    async def _apply(self, entries: list[Entry], own: _Own | None) -> None:
        changes: list[Change | None] = []
        for entry in entries:
            if self._failures[entry.mark] >= _FAILURES_TO_SKIP:
                changes.append(None)
            elif own and own.mark == entry.mark and isinstance(own.content, Rows):
                changes.append(own.content)
            else:
                changes.append(await change_of(self._store, self._name, entry))
        rows = sum(len(change) if isinstance(change, Rows) else float("inf") for change in changes)
        if rows * self.copy.seconds_a_row < _INLINE_SECONDS:
            self._pass(entries, changes, own)
        elif entries:
            await self.in_thread(lambda: self._pass(entries, changes, own))

    def _pass(self, entries: list[Entry], changes: list[Change | None], own: _Own | None) -> None:
        for (mark, payload), change in zip(entries, changes, strict=True):
            mine = own if own and own.mark == mark else None
            explain, before_filing = (mine.explain, mine.before_filing) if mine else ("none", None)
            try:
                outcome = self.copy.apply(mark, change, len(payload), explain, before_filing)
            except _NOT_THE_ENTRYS_FAULT as error:
                self.sound = False
                raise StoreError(f"this replica cannot apply an entry of graph {self._name}: {error!r}") from error
            except Exception as error:
                self.sound = False
                self._failures[mark] += 1
                step = "skipped" if self._failures[mark] >= _FAILURES_TO_SKIP else "tried on a fresh copy"
                _log.exception("graph %s: entry %d made scoring fail, and will be %s", self._name, mark.position, step)
                raise _SpoiltError from error
            if mine:
                mine.outcome = SKIPPED if change is None else outcome

    async def _reload(self) -> None:
        copy = await load_copy(self._store, self._name)
        if copy.scorer.model.kind != self.copy.scorer.model.kind:
            raise GraphGoneError(self._name, deleted=True)  # something else has taken its name
        copy.news = self.copy.news + 1
        self.copy = copy
        self.sound = True
        self.reloads += 1

    async def _put_back(self) -> None:
        """The store has lost the whole graph, so this copy is the best that there is."""
        _log.error("graph %s: the store has lost it, and gets this replica's copy", self._name)
        state = self.copy.scorer.state
        segments = await self.in_thread(lambda: [pack(segment) for segment in state.segments()])
        await create(self._store, self._name, segments, limit=self._max_graphs, mark=self.copy.mark)
        self.reloads += 1

    def close(self) -> None:
        self._thread.shutdown(wait=False)


async def load_copy(store: Store, name: str) -> WorkingCopy:
    """A working copy at the graph's checkpoint."""
    try:
        state, mark = await load_state(store, name)
        return WorkingCopy(await asyncio.to_thread(scorer_of, state), mark)
    except BundleError as error:
        raise StoreError(f"graph {name} cannot be loaded from {store.description}: {error}") from error
