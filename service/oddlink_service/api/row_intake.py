"""From bodies to replies, for edges and rows of series: take a place in the log, and answer each row."""

import itertools
import time
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, NamedTuple

import msgspec
import numpy as np
from fastapi import Response

from oddlink.events.rows import retry_keys
from oddlink.events.sifting import Fault
from oddlink_service.api.bodies import check_rows
from oddlink_service.api.intake import Intake
from oddlink_service.api.replies import reply
from oddlink_service.messages import Answer, EdgesReply
from oddlink_service.replica.kinds import Rows
from oddlink_service.replica.replica import Replica
from oddlink_service.replica.waiting import Share

_encoder = msgspec.json.Encoder()


class Sifted(NamedTuple):
    batch: Rows
    """The good rows."""
    faults: dict[int, Fault]
    """The bad ones, by their place among all."""
    sizes: list[int]
    """How many rows each body held."""
    unknown_keys: Sequence[list[str]] = ()
    """Of each body. Empty if none has any."""


class RowIntake(Intake, ABC):
    @abstractmethod
    def parse(self, replica: Replica | None, bodies: list[bytes]) -> Sifted: ...

    def sift(
        self,
        parts: Sequence[list[Any]],
        batch_of: Callable[[list[Any], float], tuple[Rows, dict[int, Fault]]],
        unknown_keys: Sequence[list[str]] = (),
    ) -> Sifted:
        """The rows of all the bodies, checked as one batch."""
        rows = list(itertools.chain.from_iterable(parts)) if parts[1:] else parts[0]
        check_rows(self.connection, len(rows))
        return Sifted(*batch_of(rows, time.time()), list(map(len, parts)), unknown_keys if any(unknown_keys) else ())

    async def answer(self, body: bytes, retry_key: str | None) -> Response:
        [answer] = await (await self._submit([body], retry_key))
        return reply(answer, 422 if answer.results and answer.rejected == len(answer.results) else 200)

    async def take(self, messages: list[bytes]) -> Awaitable[list[bytes]]:
        """For `serve_stream`."""
        return _encoded(await self._submit(messages, None))

    async def _submit(self, bodies: list[bytes], retry_key: str | None) -> Awaitable[list[EdgesReply]]:
        """The rows have their place in the log's order once this returns."""
        replica = await self.replica()
        sifted = await self.parsed(sum(map(len, bodies)), lambda: self.parse(replica, bodies))
        batch, faults, sizes, unknown_keys = sifted
        if retry_key:
            # The keys depend on the body too: a key that is used again for other rows must not make them duplicates.
            keys = np.frombuffer(retry_keys(retry_key.encode() + b"\0" + bodies[0], sizes[0]), "<u8")
            batch.retry_keys = np.delete(keys, list(faults)).tobytes()
        scored = None
        if len(batch):
            replica = replica or await self.new_graph()
            scored = self.service.score(replica, batch, self.explain, self.learn)
        if faults or unknown_keys:
            self.count_unread(replica, Counter(fault.cause for fault in faults.values()), sum(map(bool, unknown_keys)))
        return self._replies(replica, scored, sifted)

    async def _replies(
        self, replica: Replica | None, scored: Awaitable[Share] | None, sifted: Sifted
    ) -> list[EdgesReply]:
        _, faults, sizes, unknown_keys = sifted
        results, duplicates, model = [], 0, replica.scorer.model_name if replica and not scored else None
        if scored:
            share = await scored
            results, duplicates, model = share.results(self.explain), share.duplicates, share.scores.model
        if faults:
            rows, good = range(len(results) + len(faults)), iter(results)
            results = [Answer(error=faults[row].message) if row in faults else next(good) for row in rows]
        parts = [results[start:stop] for start, stop in itertools.pairwise(itertools.accumulate(sizes, initial=0))]
        if faults or duplicates:
            replies = [_counted(part, model) for part in parts]
        else:
            replies = [EdgesReply(part, len(part), 0, 0, model) for part in parts]
        for place, keys in enumerate(unknown_keys):
            replies[place].unknown_keys = keys
        return replies


def _counted(results: list[Any], model: str | None) -> EdgesReply:
    duplicates = sum(getattr(result, "duplicate", False) for result in results)
    rejected = sum(isinstance(result, Answer) for result in results)
    return EdgesReply(results, len(results) - duplicates - rejected, duplicates, rejected, model)


async def _encoded(replies: Awaitable[list[EdgesReply]]) -> list[bytes]:
    return list(map(_encoder.encode, await replies))
