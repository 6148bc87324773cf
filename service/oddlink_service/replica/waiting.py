"""The queue of a replica: what waits for its working copy, and which requests can share one entry."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Hashable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from oddlink.alerting.result import Explain
from oddlink_service.replica.kinds import Rows
from oddlink_service.store.errors import OverloadError

_GROUP_ROWS = 8192
"""Some 25 ms of scoring. Larger groups save nothing more, and keep their first request waiting."""
_GROUP_CELLS = 1 << 20
"""A group has a cell for each of its rows under each column that any of them has."""
_COLUMNS_A_ROW = 32
"""In the queue's limit, a wider row counts as several."""


class Share(NamedTuple):
    """One batch's rows in the scores of a pass, which other batches may have been part of."""

    scores: Any
    """A graph's `Scores`, or those of a set of series."""
    start: int
    stop: int

    @property
    def duplicates(self) -> int:
        return int(np.count_nonzero(self.scores.duplicate[self.start : self.stop]))

    @property
    def alerts(self) -> int:
        return int(np.count_nonzero(self.scores.alert[self.start : self.stop]))

    def results(self, explain: Explain) -> list[Any]:
        results: list[Any] = self.scores.for_json(self.start, self.stop, explain)
        return results


@dataclass(slots=True)
class Submission:
    future: asyncio.Future[Share]
    batch: Rows
    rows: int
    columns: tuple[Hashable, int]
    explain: Explain
    alone: bool = False

    @property
    def weight(self) -> int:
        return self.rows * (1 + self.columns[1] // _COLUMNS_A_ROW)


@dataclass(slots=True)
class Errand:
    """Anything else that needs the working copy to itself."""

    future: asyncio.Future[Any]
    run: Callable[[], Awaitable[Any]]
    needs_store: bool = True


def answer(group: list[Submission], scores: object) -> None:
    """Give each submission that still waits its share of the group's scores."""
    start = 0
    for job in group:
        if not job.future.done():
            job.future.set_result(Share(scores, start, start + job.rows))
        start += job.rows


class Waiting:
    def __init__(self, name: str, max_rows: int) -> None:
        self._name, self._max_rows = name, max_rows
        self._jobs: deque[Submission | Errand] = deque()
        self._arrival = asyncio.Event()
        self._closed: Exception | None = None
        self.rows = 0

    def add(self, job: Submission | Errand) -> None:
        if self._closed:
            raise self._closed.with_traceback(None)
        if isinstance(job, Submission):
            weight = job.weight
            if self.rows and self.rows + weight > self._max_rows:
                raise OverloadError(f"{self._name} is overloaded: {self.rows:,} rows are waiting to be scored")
            self.rows += weight
        self._jobs.append(job)
        self._arrival.set()

    def put_back_singly(self, group: list[Submission]) -> None:
        for job in reversed(group):
            job.alone = True
            self.rows += job.weight
            self._jobs.appendleft(job)

    async def take(self) -> list[Submission] | Errand:
        """The next errand, or the longest run of submissions that fit in one entry. Drops what no one waits for."""
        while True:
            while not self._jobs:
                self._arrival.clear()
                await self._arrival.wait()
            job = self._pop()
            if not job.future.done():
                return self._group(job) if isinstance(job, Submission) else job

    def fail(self, error: Exception) -> None:
        """Answer with an error all that would need the store."""
        for _ in range(len(self._jobs)):
            job = self._pop()
            if isinstance(job, Errand) and not (job.needs_store or self._closed):
                self._jobs.append(job)
            elif not job.future.done():
                job.future.set_exception(error)

    def close(self, error: Exception) -> None:
        """Answer with an error all that waits, and all that comes."""
        self._closed = error
        self.fail(error)

    def _pop(self) -> Submission | Errand:
        job = self._jobs.popleft()
        if isinstance(job, Submission):
            self.rows -= job.weight
        return job

    def _group(self, first: Submission) -> list[Submission]:
        group, rows, width, seen = [first], first.rows, first.columns[1], {first.columns}
        kind, explain_all = type(first.batch), first.explain == "all"
        while self._jobs and not first.alone:
            job = self._jobs[0]
            if not isinstance(job, Submission) or type(job.batch) is not kind or (job.explain == "all") != explain_all:
                break
            rows += job.rows
            if job.columns not in seen:
                seen.add(job.columns)
                width += job.columns[1]
            if rows > _GROUP_ROWS or rows * width > _GROUP_CELLS:
                break
            self._pop()
            if not job.future.done():
                group.append(job)
        return group
