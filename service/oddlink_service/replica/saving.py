"""Writing one checkpoint while scoring goes on."""

import math
import time
from collections import deque
from collections.abc import Awaitable, Callable, Iterator
from itertools import takewhile
from typing import Any, TypeVar

from oddlink.state.segment import Segment, TableSegment
from oddlink.state.state import SEGMENT_BYTES, State
from oddlink_service.replica.layers import LayerWriter, new_id
from oddlink_service.replica.working_copy import WorkingCopy
from oddlink_service.store.contract import Checkpoint, Mark, Store

_MAX_LAYERS = 200
_DELTA_SHARE = 0.5
"""When the deltas would pass this share of the snapshot, a new snapshot replaces them all."""
_ONE_PAUSE_BYTES = 128 << 20
"""Scoring stops while state is copied. More than this is copied in slices, however busy the graph is."""
_BUSY_SLICE_BYTES = 8 << 20
_PIECES = 64
_ENTRIES_MEANWHILE = 4 * _PIECES
"""About so many are scored while a checkpoint is written in slices of a piece, and their rows must be copied again."""
_REPEATED_SHARE = 0.25
"""A graph is quiet if that would be less than this share of the checkpoint."""
_QUIET_BLOB_BYTES = 64 << 10
"""A small checkpoint goes in small pieces, which a single edge does not notice."""

_Result = TypeVar("_Result")
Hold = Callable[[Callable[[WorkingCopy], Any]], Awaitable[Any]]
"""Calls a function on the working copy, between two passes."""


class _OvertakenError(Exception):
    """The state was replaced, or had a node erased, while it was being copied."""


class Saving:
    """One attempt to move a graph's checkpoint on from `previous`."""

    def __init__(self, store: Store, name: str, copy: WorkingCopy, hold: Hold, previous: Checkpoint) -> None:
        self._store, self._name, self._copy, self._hold, self._previous = store, name, copy, hold, previous
        self._state: State = copy.scorer.state
        self._began: int | None = None

    async def run(self) -> Checkpoint | None:
        """Return the new checkpoint, or None if something else came first."""
        writer = LayerWriter(self._store, self._name, after=self._previous)
        try:
            checkpoint = await self._write(writer)
        except _OvertakenError:
            await self._store.discard(self._name, writer.layer.blobs)
            return None
        return checkpoint if await self._store.commit(self._name, self._previous, checkpoint) else None

    async def _write(self, writer: LayerWriter) -> Checkpoint:
        started = time.monotonic()
        since, size, quiet = await self._pause(self._plan)
        piece = min(max(size // _PIECES, _QUIET_BLOB_BYTES), SEGMENT_BYTES)
        # Where each blob holds up an edge anyway, small slices would only hold up more of them.
        quiet_slice = max(piece // 2, 2 * self._store.least_blob_bytes)
        most = _BUSY_SLICE_BYTES if size > _ONE_PAUSE_BYTES else quiet_slice if quiet else math.inf
        blob = max(piece, self._store.least_blob_bytes)
        segments, taken, mark = self._state.segments(since, piece), deque[Segment](), None
        while mark is None:
            mark = await self._pause(lambda: self._take(segments, most, taken))
            if mark or len(taken) * piece >= self._store.least_blob_bytes:
                await writer.write(taken, blob)
        layers = [writer.layer] if since is None else [*self._previous.layers, writer.layer]
        return Checkpoint(id=new_id(), mark=mark, layers=layers, seconds=time.monotonic() - started)

    def _take(self, segments: Iterator[Segment], most: float, taken: deque[Segment]) -> Mark | None:
        """Copy the next slice of the tables; or all that is left, and return the mark that the whole then stands for.

        Scoring goes on between slices, so the last one repeats the rows that have changed since the first. Ledgers
        come after the tables, and are all copied in that last pause.
        """
        size = 0
        for segment in segments:
            taken.append(segment)
            if isinstance(segment, TableSegment):
                size += sum(len(cells.data) for cells in segment.columns.values())
                if size >= most:
                    return None
        if most < math.inf and self._copy.mark.position != self._began:
            taken.extend(takewhile(lambda again: isinstance(again, TableSegment), self._state.segments(self._began)))
        return self._copy.mark

    def _plan(self) -> tuple[int | None, int, bool]:
        """The position to write a delta from, or None for a snapshot; how much that is; whether the graph is quiet."""
        copy, saved = self._copy, self._previous.mark.position
        self._began = copy.mark.position
        since, size = None, self._state.nbytes
        snapshot, *deltas = self._previous.layers
        if max(copy.loaded.position, copy.rebuilt_at) <= saved and len(deltas) < _MAX_LAYERS:
            changed = self._state.changed_bytes(saved)
            if sum(delta.size for delta in deltas) / snapshot.size + changed / max(1, size) <= _DELTA_SHARE:
                since, size = saved, changed
        lately = self._state.changed_bytes(max(self._began - _ENTRIES_MEANWHILE, copy.loaded.position))
        return since, size, lately < _REPEATED_SHARE * size

    async def _pause(self, work: Callable[[], _Result]) -> _Result:
        def checked(copy: WorkingCopy) -> _Result:
            if copy is not self._copy or (self._began is not None and copy.rebuilt_at > self._began):
                raise _OvertakenError
            return work()

        result: _Result = await self._hold(checked)
        return result
