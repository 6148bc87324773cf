"""Takes one graph's incidents to one outlet, at least once.

Nothing is queued: the casebook is the queue, and a cursor in the store says how far the receiver has got. While a
receiver is down nothing grows, and afterwards it gets each changed incident once, as it then stands.
"""

import asyncio
import logging
import time
from contextlib import suppress
from functools import partial
from typing import Any
from urllib.parse import quote

import msgspec

from oddlink.alerting.casebook import Casebook
from oddlink.alerting.incidents import Incident, IncidentQuery
from oddlink.errors import OddlinkError
from oddlink_service.delivery.outlet import DeliveryError, Notice, Outlet
from oddlink_service.replica.replica import Replica
from oddlink_service.store.contract import Store

_log = logging.getLogger(__name__)

LEASE_SECONDS = 6.0
"""How long delivery stops when the replica that delivers is killed. It is renewed three times as often."""
FIRST_REACH_SECONDS = 86_400.0
"""A receiver that is new gets the incidents of the last day, not the whole history."""
REPEAT_SECONDS = 60.0
_PAUSE_SECONDS = 0.5
"""Between rounds, so that the revisions of a burst go as one."""
_LONGEST_BACKOFF_SECONDS = 30.0
_ROUND = 50
"""Incidents read at a time, which is as long as scoring waits."""
_MOST_REPEATED = 500
_ALERTS_AT_EACH_END = 5


class _Cursor(msgspec.Struct):
    revision: int
    at: float
    known: int = 0
    """The receiver has heard of every incident up to this id."""


class Courier:
    def __init__(self, replica: Replica, way: str, outlet: Outlet, store: Store, holder: str, url: str | None) -> None:
        """`way` names the outlet in logs and metrics. `holder` names this process; `url` is its address."""
        self.replica = replica
        self.way = way
        self.delivered = 0
        self.failures = 0
        self.failing_since: float | None = None
        self._outlet = outlet
        self._store = store
        self._lease = (replica.name, outlet.key, holder)
        self._url = url

    async def run(self) -> None:
        """Deliver while this process holds the lease, and else wait for it, until the graph goes."""
        delivering: asyncio.Task[None] | None = None
        try:
            while not self.replica.closed:
                held = False
                with suppress(OddlinkError):
                    held = await self._store.lease(*self._lease, LEASE_SECONDS)
                if held and (delivering is None or delivering.done()):
                    delivering = asyncio.create_task(self._deliver())
                elif delivering is not None and not held:
                    delivering.cancel()
                    delivering = self.failing_since = None
                await asyncio.sleep(LEASE_SECONDS / 3)
        finally:
            if delivering is not None:
                delivering.cancel()
                await asyncio.wait([delivering])
                with suppress(OddlinkError):
                    await self._store.release(*self._lease)

    async def _deliver(self) -> None:
        backoff, repeat_at = _PAUSE_SECONDS, time.monotonic()
        while not self.replica.closed:
            seen = self.replica.news
            try:
                await self._catch_up()
                if self._outlet.repeat_within is not None and time.monotonic() >= repeat_at:
                    await self._repeat(self._outlet.repeat_within)
                    repeat_at = time.monotonic() + REPEAT_SECONDS
            except Exception as error:
                self._note_failure(error)
                await asyncio.sleep(backoff)
                backoff = min(2 * backoff, _LONGEST_BACKOFF_SECONDS)
                continue
            self._note_success()
            backoff = _PAUSE_SECONDS
            await asyncio.sleep(_PAUSE_SECONDS)
            with suppress(TimeoutError):
                await asyncio.wait_for(self.replica.wait_for_news(seen), REPEAT_SECONDS / 2)

    async def _catch_up(self) -> None:
        stored = await self._store.cursor(self.replica.name, self._outlet.key)
        if stored is None:
            cursor = _Cursor(self.replica.scorer.casebook.changes, time.time() - FIRST_REACH_SECONDS)
            await self._save(cursor)
        else:
            cursor = msgspec.json.decode(stored, type=_Cursor)
        while True:
            notices, opened = await self.replica.read(partial(self._pending, cursor))
            for start in range(0, len(notices), self._outlet.batch):
                sent = notices[start : start + self._outlet.batch]
                await self._outlet.send(sent)
                self.delivered += len(sent)
                self._note_success()
                cursor.revision = sent[-1].incident.revision
                cursor.at = max(cursor.at, *(notice.incident.revised_at for notice in sent))
                if sent[-1] is notices[-1] and len(notices) < _ROUND:
                    cursor.known = opened
                await self._save(cursor)
            if len(notices) < _ROUND:
                return

    async def _save(self, cursor: _Cursor) -> None:
        if not await self._store.set_cursor(*self._lease, msgspec.json.encode(cursor)):
            raise DeliveryError("the lease has run out")

    async def _repeat(self, within: float) -> None:
        def recent(scorer: Any) -> list[Notice]:
            query = IncidentQuery(arrived_since=time.time() - within, verdict="none", limit=_MOST_REPEATED)
            return [self._notice(incident, False) for incident in scorer.casebook.incidents(query).items]

        if notices := await self.replica.read(recent):
            await self._outlet.repeat(notices)

    def _pending(self, cursor: _Cursor, scorer: Any) -> tuple[list[Notice], int]:
        casebook: Casebook = scorer.casebook
        notices = []
        for incident in casebook.revised(cursor.revision, cursor.at, _ROUND):
            notice = self._notice(incident, incident.id > cursor.known or incident.revision <= cursor.revision)
            ends = {*incident.alerts[:_ALERTS_AT_EACH_END], *incident.alerts[-_ALERTS_AT_EACH_END:]}
            notice.alerts = [casebook.alert(number) for number in sorted(ends)]
            notices.append(notice)
        return notices, casebook.opened

    def _notice(self, incident: Incident, new: bool) -> Notice:
        section = "graphs" if self.replica.kind == "graph" else "series"
        url = self._url and f"{self._url.rstrip('/')}/#/{section}/{quote(self.replica.name)}/incidents/{incident.id}"
        notice = Notice(self.replica.name, "opened" if new else "updated", url, incident, [])
        if incident.merged_into is not None:
            notice.change = "merged"
        elif incident.verdict is not None:
            notice.change = "judged"
        return notice

    def _note_failure(self, error: Exception) -> None:
        self.failures += 1
        if self.failing_since is None and not self.replica.closed:
            self.failing_since = time.time()
            expected = isinstance(error, DeliveryError | OddlinkError)
            about = {"graph": self.replica.name, "way": self.way, "cause": str(error)}
            _log.warning("delivery fails, and will be tried again", extra=about, exc_info=not expected)

    def _note_success(self) -> None:
        if self.failing_since is not None:
            self.failing_since = None
            _log.info("delivery works again", extra={"graph": self.replica.name, "way": self.way})
