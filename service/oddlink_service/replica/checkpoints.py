"""When a working copy is written back to its store, and how much of the log is kept behind it."""

import asyncio
import math
import time
from collections import deque
from typing import NamedTuple

from oddlink_service.replica.layers import new_id
from oddlink_service.replica.saving import Hold, Saving
from oddlink_service.replica.working_copy import Tally, WorkingCopy
from oddlink_service.store.contract import Checkpoint, Store

_REST_FACTOR = 20
"""A checkpoint waits this many times what the last one took, so that they take a twentieth of the time."""
_LONGEST_REST_SECONDS = 120.0
_REPLAY_SECONDS = 10.0
"""The most scoring that a restart should have to repeat."""
_UNSAVED_LOG_BYTES = 256 << 20
"""Or half the state, if that is more."""
_KEPT_LOG_SECONDS = 300.0
_KEPT_LOG_BYTES = 64 << 20
"""A replica that falls further behind than either, and behind the checkpoint, loads the graph anew."""
_ROLE = "checkpoint"


class _Sample(NamedTuple):
    at: float
    tally: Tally


class Checkpoints:
    """Any replica may write a checkpoint. A lease only spares the others the work."""

    def __init__(self, store: Store, name: str, copy: WorkingCopy, hold: Hold, seconds: float) -> None:
        self._store, self._name, self._hold, self._seconds = store, name, hold, seconds
        self._holder = new_id()
        self._busy = asyncio.Lock()
        self._cost = 0.0
        self.store_full = False
        """Set this to have room given back at once."""
        self._start_from(copy)

    def _start_from(self, copy: WorkingCopy) -> None:
        self._copy = copy
        self.saved = copy.loaded
        self.scrubbed = copy.loaded.position
        """Nothing that was erased up to this position is left in the store."""
        self._last_covered = Tally(copy.loaded)
        self._covered = deque([_Sample(-math.inf, self._last_covered)])
        self._unsaved: deque[_Sample] = deque()

    @property
    def age(self) -> float:
        return time.monotonic() - self._unsaved[0].at if self._unsaved else 0.0

    async def tend(self, copy: WorkingCopy, *, now: bool = False) -> None:
        """Write a checkpoint if one is due, or with `now` if there is anything to write. Then trim the log."""
        async with self._busy:
            self._sample(copy)
            full, self.store_full = self.store_full, False
            if self._unsaved and (now or full or self._due()):
                self._adopt(previous := await self._store.checkpoint(self._name))
                if self._unsaved and now:
                    await self._write(previous)
                elif self._unsaved and (full or self._due()) and await self._lease():
                    await self._write(previous)
                    await self._store.release(self._name, _ROLE, self._holder)
            if full:
                await self._store.trim(self._name, self.saved)
            await self._trim()

    def _sample(self, copy: WorkingCopy) -> None:
        if copy is not self._copy:
            self._start_from(copy)
        tally = copy.tally
        if tally.mark != (self._unsaved[-1].tally if self._unsaved else self._last_covered).mark:
            self._unsaved.append(_Sample(time.monotonic(), tally))
        self._settle()

    def _adopt(self, checkpoint: Checkpoint) -> None:
        self.saved, self._cost = checkpoint.mark, checkpoint.seconds
        self._settle()

    def _settle(self) -> None:
        while self._unsaved and self._unsaved[0].tally.mark.position <= self.saved.position:
            self._covered.append(self._unsaved.popleft())
            self._last_covered = self._covered[-1].tally

    def _due(self) -> bool:
        latest, covered = self._unsaved[-1].tally, self._last_covered
        return (
            self._copy.rebuilt_at > self.saved.position
            or self.age >= max(self._seconds, min(_REST_FACTOR * self._cost, _LONGEST_REST_SECONDS))
            or latest.seconds - covered.seconds >= _REPLAY_SECONDS
            or latest.log_bytes - covered.log_bytes >= max(_UNSAVED_LOG_BYTES, self._copy.state_bytes // 2)
        )

    async def _lease(self) -> bool:
        return await self._store.lease(self._name, _ROLE, self._holder, 2 * self._seconds + 3 * self._cost)

    async def _write(self, previous: Checkpoint) -> None:
        if checkpoint := await Saving(self._store, self._name, self._copy, self._hold, previous).run():
            self._adopt(checkpoint)

    async def _trim(self) -> None:
        erased = self._copy.erased
        if erased and self.scrubbed < erased.position <= self.saved.position:
            await self._store.trim(self._name, erased)
            await self._store.scrub(self._name)
            self.scrubbed = erased.position
        # A sample at a time, so that appends get their turn between.
        while self._covered and (
            time.monotonic() - self._covered[0].at > _KEPT_LOG_SECONDS
            or self._copy.tally.log_bytes - self._covered[0].tally.log_bytes > _KEPT_LOG_BYTES
        ):
            await self._store.trim(self._name, self._covered[0].tally.mark)
            self._covered.popleft()
