"""One graph in this process. A single task takes all work on it in turn, so nothing ever sees a pass half done."""

import asyncio
import logging
import threading
import time
from collections.abc import Awaitable, Callable
from concurrent import futures
from typing import Any, TypeVar

from oddlink.alerting.result import Explain
from oddlink.bundle import Bundle
from oddlink.commands import Command, Erase
from oddlink.errors import BundleError, InputError, NotFoundError, OddlinkError
from oddlink.scores import Scores
from oddlink_service.replica.alert_ids import AlertIds
from oddlink_service.replica.checkpoints import Checkpoints
from oddlink_service.replica.entries import RollOut, store_bundle
from oddlink_service.replica.follower import SKIPPED, Follower
from oddlink_service.replica.kinds import KINDS, KindName, Rows, Scorer, check_bundle
from oddlink_service.replica.waiting import Errand, Share, Submission, Waiting, answer
from oddlink_service.replica.working_copy import WorkingCopy
from oddlink_service.store.contract import Store
from oddlink_service.store.errors import GraphGoneError, ShuttingDownError, StoreDownError, StoreError, StoreFullError

_FOLLOW_SECONDS = 0.2
"""How often an idle replica looks at the log."""
_SAVE_ATTEMPTS = 10
_MANY_ALERTS = 50
"""Filing so many takes half a millisecond."""
_SENDING_SECONDS = 0.005
_SENDING_TURNS = 3
"""Of the event loop, from an answer to its reply's being written."""

_log = logging.getLogger("oddlink.replica")
_Result = TypeVar("_Result")


class Replica:
    def __init__(self, store: Store, name: str, follower: Follower, max_rows: int, checkpoint_seconds: float) -> None:
        self.name = name
        self.kind: KindName = follower.copy.scorer.model.kind
        self._store, self._follower = store, follower
        self._waiting = Waiting(name, max_rows)
        self._checkpoints = Checkpoints(store, name, follower.copy, self._hold, checkpoint_seconds)
        self._refusal: Callable[[], OddlinkError] | None = None
        self.news = 0
        """Grows whenever there may be something new for a reader of alerts."""
        self._told = follower.copy.news
        self._news_came = asyncio.Event()
        self._worker = asyncio.create_task(self._work())
        self._chores = [asyncio.create_task(self._repeat(chore)) for chore in (self._follow, self._tend)]

    @property
    def scorer(self) -> Scorer:
        """Replaced by a reload, and in use on another thread: go through `read` for anything that a pass changes."""
        return self._follower.copy.scorer

    @property
    def alert_ids(self) -> AlertIds:
        """Use it within `read`."""
        return self._follower.copy.alert_ids

    @property
    def closed(self) -> bool:
        return self._refusal is not None

    @property
    def position(self) -> int:
        return self._follower.copy.mark.position

    @property
    def state_bytes(self) -> int:
        return self._follower.copy.state_bytes

    @property
    def checkpoint_age(self) -> float:
        """How long the oldest entry that no checkpoint holds has waited."""
        return self._checkpoints.age

    @property
    def queued_rows(self) -> int:
        return self._waiting.rows

    @property
    def reloads(self) -> int:
        return self._follower.reloads

    @property
    def erasures(self) -> object:
        """Changes when an erasure is applied here, and when one may have been passed over by loading a checkpoint."""
        return self._follower.copy.erased, self.reloads

    @property
    def skipped(self) -> int:
        """Entries that made scoring raise."""
        return self._follower.skipped

    def submit(self, batch: Rows, explain: Explain = "alerts") -> asyncio.Future[Share]:
        """Queue a batch to be stored and then scored."""
        kind = KINDS[self.kind]
        if self._refusal:
            raise self._refusal()
        if not isinstance(batch, kind.batches):
            raise InputError(f"{self.name} is a {kind.noun}, and cannot score these rows")
        future = self._worker.get_loop().create_future()
        self._waiting.add(Submission(future, batch, len(batch), kind.columns(batch), explain))
        return future

    async def command(self, command: Command) -> object:
        """Have every replica obey a command at one place in the log. An erasure returns once it has left the store."""
        await self.read(lambda scorer: scorer.check(command))
        outcome = await self._errand(lambda: self._append(command))
        if isinstance(command, Erase):
            await self.save()
        return outcome

    async def roll_out(self, bundle: Bundle, replace_memory: bool = False) -> None:
        """Have every replica switch to a bundle at one place in the log."""
        if bundle.model.kind != self.kind:
            theirs, ours = KINDS[bundle.model.kind].noun, KINDS[self.kind].noun
            raise BundleError(f"the bundle is for a {theirs}, and {self.name} is a {ours}")
        await asyncio.to_thread(check_bundle, bundle)
        await self.read(lambda scorer: scorer.check_roll_out(bundle, replace_memory))
        blobs = await store_bundle(self._store, self.name, bundle)
        await self._errand(lambda: self._append(RollOut(blobs, replace_memory)))
        _log.info("%s now scores with %s", self.name, bundle.model.name)

    async def read(self, look: Callable[[Scorer], _Result], *, fresh: bool = True) -> _Result:
        """Call a function on the scorer, in a thread and between passes. `fresh` first applies all that is stored."""
        result: _Result = await self._hold(lambda copy: look(copy.scorer), fresh=fresh)
        return result

    async def wait_for_news(self, seen: int) -> None:
        while self.news == seen:
            await self._news_came.wait()

    async def save(self) -> None:
        """Return once a checkpoint holds all that has been applied, and what was erased has left the store."""
        mark, erased = await self._hold(lambda copy: (copy.mark, copy.erased), fresh=True)
        for _ in range(_SAVE_ATTEMPTS):
            await self._checkpoints.tend(self._follower.copy, now=True)
            saved, scrubbed = self._checkpoints.saved, self._checkpoints.scrubbed
            if saved.position >= mark.position and (erased is None or scrubbed >= erased.position):
                return
        raise StoreDownError(f"other checkpoints of {self.name} kept coming first; this one will follow shortly")

    async def stop(self) -> None:
        """Answer all that is waiting, write a checkpoint, and close."""
        if not self.closed:
            self._refusal = ShuttingDownError
            try:
                await self.save()
            except OddlinkError as error:
                _log.warning("%s has no last checkpoint, so the next start replays its log: %s", self.name, error)
        self.close()
        await asyncio.wait([self._worker, *self._chores])

    def close(self, *, deleted: bool = False) -> OddlinkError:
        """Give up all work at once. Returns the error that callers get from now on."""
        if deleted:
            self._refusal = lambda: NotFoundError(f"{self.name} has been deleted")
        self._refusal = self._refusal or ShuttingDownError
        for task in (self._worker, *self._chores):
            task.cancel()
        self._waiting.close(self._refusal())
        self._follower.close()
        self._announce()
        return self._refusal()

    async def _errand(self, run: Callable[[], Awaitable[Any]], *, needs_store: bool = True) -> Any:
        future = self._worker.get_loop().create_future()
        self._waiting.add(Errand(future, run, needs_store))
        return await future

    async def _hold(self, look: Callable[[WorkingCopy], Any], *, fresh: bool = False) -> Any:
        async def run() -> Any:
            if fresh or not self._follower.sound:
                await self._follower.catch_up()
            return await self._follower.in_thread(lambda: look(self._follower.copy))

        return await self._errand(run, needs_store=fresh)

    async def _work(self) -> None:
        while True:
            job = await self._waiting.take()
            waiting = [job.future] if isinstance(job, Errand) else [submission.future for submission in job]
            try:
                if isinstance(job, Errand):
                    result = await job.run()
                    if not job.future.done():
                        job.future.set_result(result)
                else:
                    await self._score(job)
            except (Exception, asyncio.CancelledError) as error:
                failure = self._take_in(error)
                for future in waiting:
                    if not future.done():
                        future.set_exception(failure)
                if not isinstance(error, Exception):
                    raise
            self._follower.copy.measure()
            if self._told != self._follower.copy.news:
                self._told = self._follower.copy.news
                self._announce()

    def _take_in(self, error: BaseException) -> Exception:
        """Act on what an error says of the graph or the store, and return the one to answer with."""
        if isinstance(error, GraphGoneError) and error.deleted:
            return self.close(deleted=True)
        if not isinstance(error, Exception):  # cancelled, by `close` or with the event loop
            return self.close()
        if isinstance(error, StoreDownError):
            self._waiting.fail(error)  # rather than have each wait out the same silence in turn
        elif isinstance(error, StoreFullError):
            self._checkpoints.store_full = True
        return error

    async def _score(self, group: list[Submission]) -> None:
        first = group[0]
        batch = KINDS[self.kind].concatenate([job.batch for job in group]) if group[1:] else first.batch
        explain: Explain = "all" if first.explain == "all" else "alerts"

        loop, loop_thread = self._worker.get_loop(), threading.get_ident()

        def before_filing(scores: Scores) -> None:
            """Callers read their replies while a storm's alerts are filed. Whatever they ask next waits for that."""
            if len(scores.alerts) >= _MANY_ALERTS and threading.get_ident() != loop_thread:
                # Filing would keep the GIL from the event loop, so it waits until the replies are on their way.
                futures.wait([asyncio.run_coroutine_threadsafe(_send(group, scores), loop)], _SENDING_SECONDS)

        scores = await self._follower.append(batch, explain, before_filing)
        if scores is not SKIPPED:
            answer(group, scores)
        elif group[1:]:
            self._waiting.put_back_singly(group)
        else:
            raise InputError("these rows made scoring fail, and were left out; the service's log has the cause")

    async def _append(self, change: Command | RollOut) -> object:
        outcome = await self._follower.append(change)
        if outcome is SKIPPED:
            raise InputError("this could not be applied, and changed nothing; the service's log has the cause")
        if isinstance(outcome, OddlinkError):
            raise outcome
        return outcome

    def _announce(self) -> None:
        self.news += 1
        self._news_came.set()
        self._news_came.clear()

    async def _follow(self) -> None:
        if time.monotonic() - self._follower.in_step_at >= _FOLLOW_SECONDS:
            await self._errand(self._follower.catch_up)

    async def _tend(self) -> None:
        await self._checkpoints.tend(self._follower.copy)

    async def _repeat(self, chore: Callable[[], Awaitable[None]]) -> None:
        complaint = ""
        while True:
            await asyncio.sleep(_FOLLOW_SECONDS)
            try:
                await chore()
                complaint = ""
            except (StoreDownError, GraphGoneError):
                pass  # the worker acts on these, and the store's check reports them
            except Exception as error:
                if complaint != (complaint := str(error)):
                    _log.error("%s: %s", self.name, error, exc_info=not isinstance(error, StoreError))


async def _send(group: list[Submission], scores: Scores) -> None:
    answer(group, scores)
    for _ in range(_SENDING_TURNS):
        await asyncio.sleep(0)
