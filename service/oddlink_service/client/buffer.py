"""Edges added one at a time, and sent in batches from a thread."""

import queue
import threading
from collections.abc import Callable, Mapping
from typing import Any, Self

from oddlink.errors import InputError
from oddlink.events.wire import Edge
from oddlink_service.client.client import Client
from oddlink_service.messages import Answer

AnyEdge = Edge | Mapping[str, Any]

_MOST_WAITING_BATCHES = 10


class Buffer:
    """`with Buffer(client, on_answer) as buffer: buffer.add(edge)`.

    An edge is sent at once if nothing is under way; those added meanwhile go together in the next request. `on_answer`
    gets each edge with its answer, in order. `add` blocks while ten batches wait. A failure is raised by the next `add`
    or on leaving, and `unsent` then holds the edges that had no answer.
    """

    def __init__(self, client: Client, on_answer: Callable[[AnyEdge, Answer], object]) -> None:
        self._client, self._on_answer = client, on_answer
        self._waiting: queue.Queue[AnyEdge | None] = queue.Queue(_MOST_WAITING_BATCHES * client.batch_size)
        self._failure: Exception | None = None
        self._sender = threading.Thread(target=self._send_all, daemon=True)
        self.unsent: list[AnyEdge] = []

    def add(self, edge: AnyEdge) -> None:
        if self._failure:
            raise self._failure
        if not self._sender.is_alive():
            raise InputError("add edges inside `with Buffer(...) as buffer:`")
        self._waiting.put(edge)

    def __enter__(self) -> Self:
        self._sender.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._waiting.put(None)
        self._sender.join()
        if self._failure:
            raise self._failure

    def _send_all(self) -> None:
        while True:
            taken = [self._waiting.get()]
            while len(taken) < self._client.batch_size and not self._waiting.empty():
                taken.append(self._waiting.get())
            self._send([edge for edge in taken if edge is not None])
            if taken[-1] is None:
                return

    def _send(self, edges: list[AnyEdge]) -> None:
        answered = 0
        try:
            for reply in () if self._failure else self._client.batches(edges):
                first, answered = answered, answered + len(reply.results)
                for edge, answer in zip(edges[first:answered], reply.results, strict=True):
                    self._on_answer(edge, answer)
        except Exception as error:
            self._failure = error
        self.unsent += edges[answered:]
