"""Alerts over a WebSocket, one a message.

Each reader draws from the stored alerts at its own pace. Nothing is queued for it, so a slow one costs nothing.
"""

import asyncio
import time
from functools import partial
from typing import Any

import msgspec
from fastapi import WebSocket

from oddlink.alerting.incidents import AlertQuery
from oddlink.errors import InputError, NotFoundError
from oddlink_service.api.access import receive_message, session
from oddlink_service.api.service import replica_of
from oddlink_service.names import DEFAULT_GRAPH
from oddlink_service.replica.replica import Replica

_PAGE = 500
_PAUSE_SECONDS = 0.05
"""Between the reads of one reader that has caught up: each takes a turn that scoring could have had."""


async def follow_alerts(socket: WebSocket) -> None:
    """`?cursor=` is the id of the last alert that the reader has, -1 for none. Without it, alerts start from now."""
    # Taken before the handshake ends, so that no alert is missed that the caller brings about straight after it.
    now = time.time()
    async with session(socket, "read"), asyncio.TaskGroup() as tasks:
        given = socket.query_params.get("cursor")
        try:
            cursor = int(given) if given else None
        except ValueError:
            raise InputError("cursor: it must be the id of an alert, or -1") from None
        tasks.create_task(_send_alerts(socket, cursor, now))
        while True:
            await receive_message(socket)


async def _send_alerts(socket: WebSocket, cursor: int | None, now: float) -> None:
    while True:
        try:
            replica = await replica_of(socket)
            break
        except NotFoundError:
            # A reader may start before the first edge makes the default graph. Another name may be a slip.
            if socket.path_params.get("graph") != DEFAULT_GRAPH:
                raise
            await asyncio.sleep(10 * _PAUSE_SECONDS)
    if cursor is None:
        cursor = await replica.read(lambda scorer: scorer.casebook.last_before(now))
    fresh = True
    while True:
        seen = replica.news
        messages, cursor = await replica.read(partial(_next_page, replica, cursor), fresh=fresh)
        fresh = False
        for message in messages:
            await socket.send_text(message)
        if len(messages) < _PAGE:
            await asyncio.sleep(_PAUSE_SECONDS)
            await replica.wait_for_news(seen)


def _next_page(replica: Replica, cursor: int, scorer: Any) -> tuple[list[str], int]:
    """A cursor from before a restore may be past every id. It is drawn back, or it would hide the alerts to come."""
    cursor = min(cursor, scorer.casebook.newest_alert)
    messages = []
    for alert in scorer.casebook.alerts(AlertQuery(cursor=cursor, limit=_PAGE)).items:
        missed = replica.alert_ids.between(cursor, alert.id) if cursor >= 0 else 0
        marked = msgspec.structs.asdict(alert) | {"missed": missed} if missed else alert
        messages.append(msgspec.json.encode(marked).decode())
        cursor = alert.id
    return messages, cursor
