"""A WebSocket on which each message gets one reply, in order, and the sender need not wait.

Messages that are waiting are taken as one group, so that a thousand single edges cost one append and one pass. Every
stage holds a bounded amount: a caller that does not read its replies stalls only its own socket.
"""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from fastapi import WebSocket, WebSocketDisconnect

from oddlink_service.api.access import receive_message, token_in
from oddlink_service.api.errors import encode_failure, failure_of
from oddlink_service.store.errors import OverloadError

Take = Callable[[list[bytes]], Awaitable[Awaitable[list[bytes]]]]
"""Submits a group of messages, and gives what will be their replies. If it raises, it has submitted none."""

GROUP_BYTES = 100_000
"""About a thousand edges: past that, a larger pass is no cheaper for each."""
UNREAD_BYTES = 16_000_000
"""Of replies that the caller has not read, before no more of its messages are."""
_GROUPS_IN_FLIGHT = 2
_OVERLOAD_PAUSE_SECONDS = 0.02


class _Backlog:
    """Messages between two stages. One that puts more than `most_bytes` waits until they are taken."""

    def __init__(self, most_bytes: int) -> None:
        self._most_bytes = most_bytes
        self._messages: list[bytes] = []
        self._bytes = 0
        self._ended = False
        self._filled, self._emptied = asyncio.Event(), asyncio.Event()

    async def put(self, messages: list[bytes]) -> None:
        self._messages += messages
        self._bytes += sum(map(len, messages)) + len(messages)
        self._filled.set()
        if self._bytes >= self._most_bytes:
            self._emptied.clear()
            await self._emptied.wait()

    def end(self) -> None:
        self._ended = True
        self._filled.set()

    async def take(self) -> list[bytes]:
        """All that wait; none once the last is taken."""
        while not (self._messages or self._ended):
            self._filled.clear()
            await self._filled.wait()
        messages, self._messages, self._bytes = self._messages, [], 0
        self._emptied.set()
        return messages


async def serve_stream(socket: WebSocket, take: Take) -> None:
    """Run inside `session`. What was sent before the caller went away is still scored."""
    received, unsent = _Backlog(GROUP_BYTES), _Backlog(UNREAD_BYTES // 2)
    in_flight: asyncio.Queue[tuple[int, Awaitable[list[bytes]]] | None] = asyncio.Queue(_GROUPS_IN_FLIGHT)

    async def receive() -> None:
        with suppress(WebSocketDisconnect):
            message = await receive_message(socket)
            if token_in(message) is not None:  # Where none was needed.
                message = await receive_message(socket)
            while True:
                await received.put([message.encode() if isinstance(message, str) else message])
                message = await receive_message(socket)
        received.end()

    async def submit(group: list[bytes]) -> None:
        while True:
            try:
                return await in_flight.put((len(group), await take(group)))
            except OverloadError:
                # Refusing this group and taking the next would put the caller's edges out of order.
                await asyncio.sleep(_OVERLOAD_PAUSE_SECONDS)
            except Exception as error:
                if len(group) == 1 or failure_of(error).status == 503:
                    return await in_flight.put((len(group), _raising(error)))
                await submit(group[: len(group) // 2])
                return await submit(group[len(group) // 2 :])

    async def submit_all() -> None:
        while group := await received.take():
            await submit(group)
        await in_flight.put(None)

    async def answer() -> None:
        while pending := await in_flight.get():
            try:
                replies = await pending[1]
            except Exception as error:
                replies = [encode_failure(failure_of(error))] * pending[0]
            await unsent.put(replies)
        unsent.end()

    async def send() -> None:
        while replies := await unsent.take():
            with suppress(WebSocketDisconnect, RuntimeError):
                for reply in replies:
                    await socket.send({"type": "websocket.send", "text": reply.decode()})

    async with asyncio.TaskGroup() as stages:
        for stage in (receive, submit_all, answer, send):
            stages.create_task(stage())


async def _raising(error: Exception) -> list[bytes]:
    raise error
