"""Clients that post ready-made bodies. They decode every reply, and fail unless every edge was accepted."""

import asyncio
import http.client
import time
from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import numpy as np
import psutil
import uvloop
from websockets.asyncio.client import connect

from oddlink_service.messages import EdgesReply
from tests.servers import HOST
from tests.service import Service

EDGES, STREAM = "/v1/graphs/default/edges", "/v1/graphs/default/stream"

_replies = msgspec.json.Decoder(EdgesReply)


class Load(NamedTuple):
    edges: int
    alerts: int
    seconds: float
    cpu_seconds: float
    """Of the service's process."""
    waits: list[float]
    """Seconds, for each request."""

    @property
    def rate(self) -> float:
        return self.edges / self.seconds

    @property
    def cpu(self) -> str:
        return f"{self.cpu_seconds / self.edges * 1e6:.1f} µs of CPU each"

    def milliseconds(self, percentile: float) -> float:
        return float(np.percentile(self.waits, percentile)) * 1000


class Meter:
    def __init__(self, service: Service) -> None:
        self._service, self._process = service, psutil.Process(service.process.pid)
        self._alerts = service.metric("oddlink_alerts_total")
        self.edges = 0
        self.waits: list[float] = []
        self._cpu, self._started = sum(self._process.cpu_times()[:2]), time.perf_counter()

    def count(self, reply: str | bytes) -> None:
        try:
            answer = _replies.decode(reply)
        except msgspec.DecodeError:
            answer = None
        if answer is None or answer.accepted != len(answer.results):
            raise RuntimeError(f"the service did not accept every edge: {reply[:300]!r}")
        self.edges += answer.accepted

    def load(self) -> Load:
        seconds, cpu = time.perf_counter() - self._started, sum(self._process.cpu_times()[:2]) - self._cpu
        alerts = int(self._service.metric("oddlink_alerts_total") - self._alerts)
        return Load(self.edges, alerts, seconds, cpu, self.waits)


def post(service: Service, bodies: Sequence[bytes], query: str = "", a_second: float | None = None) -> Load:
    """One connection, each request after the last reply. When paced, a wait counts from when the request was due."""
    connection = http.client.HTTPConnection(HOST, service.port)
    meter, begun = Meter(service), time.perf_counter()
    for number, body in enumerate(bodies):
        started = time.perf_counter()
        if a_second and (due := begun + number / a_second) > started:
            time.sleep(due - started)
            started = time.perf_counter()
        elif a_second:
            started = due
        connection.request("POST", EDGES + query, body, {"Content-Type": "application/json"})
        reply = connection.getresponse().read()
        meter.waits.append(time.perf_counter() - started)
        meter.count(reply)
    connection.close()
    return meter.load()


def post_at_once(service: Service, bodies: Sequence[bytes], clients: int) -> Load:
    """Each client has a connection, and takes the next body when its last is answered."""
    remaining, meter = iter(bodies), Meter(service)

    async def client() -> None:
        reader, writer = await asyncio.open_connection(HOST, service.port)
        for body in remaining:
            started = time.perf_counter()
            writer.write(
                f"POST {EDGES} HTTP/1.1\r\nHost: {HOST}\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body
            )
            head = await reader.readuntil(b"\r\n\r\n")
            reply = await reader.readexactly(int(head.partition(b"content-length:")[2].split()[0]))
            meter.waits.append(time.perf_counter() - started)
            meter.count(reply)
        writer.close()

    async def all_clients() -> None:
        await asyncio.gather(*(client() for _ in range(clients)))

    uvloop.run(all_clients())
    return meter.load()


def stream(service: Service, bodies: Sequence[bytes]) -> Load:
    """One WebSocket, whose sender does not wait for replies."""
    meter = Meter(service)

    async def talk() -> None:
        async with connect(f"ws://{HOST}:{service.port}{STREAM}", max_size=None, max_queue=None, proxy=None) as socket:

            async def send() -> None:
                for body in bodies:
                    await socket.send(body, text=True)

            sending = asyncio.create_task(send())
            for _ in bodies:
                meter.count(await socket.recv(decode=False))
            await sending

    uvloop.run(talk())
    return meter.load()
