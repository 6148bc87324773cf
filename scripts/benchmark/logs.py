"""Raw logs through HTTP into Redis, 1,000 records a request, beside `json.loads` of the same Windows events."""

import gzip
import http.client
import json
import statistics
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import psutil
from google.protobuf.json_format import ParseDict
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest

from scripts.benchmark.bench import Bench
from tests.logs import written
from tests.servers import HOST, RedisServer
from tests.service import Service

USERS, HISTORY = 2000, 30_000
WINDOWS_EVENTS, OTHER_EVENTS, OTLP_MAPS = 100_000, 10_000, 2000
SINGLY, BATCH, LARGE_BATCH_BYTES = 300, 1000, 10_000_000
LEAST_WINDOWS_RATE, MOST_LARGE_BATCH_SECONDS = 20_000, 2.0

EVENTS, HEC, OTLP = "/v1/graphs/default/events", "/services/collector/event", "/v1/logs"
PROTOBUF = {"Content-Type": "application/x-protobuf", "Content-Encoding": "gzip"}

Records = list[Any]


def run(bench: Bench) -> None:
    history, bundle = bench.folder / "logons.json", bench.folder / "logon-bundle"
    taken = bench.scaled(HISTORY, 5000)
    history.write_text(written.lines(map(written.nxlog, written.made(taken, users=USERS))))
    seconds = bench.command("convert", history, "--out", bench.folder / "logons.jsonl").seconds
    bench.show(f"oddlink convert, {history.stat().st_size / 1e6:.0f} MB of NXLog", f"{seconds:.1f} s with start-up")
    _convert_by_mapping(bench)
    bench.command("train", history, "--out", bundle, "--epochs", 1)

    def batches(write: Callable[[written.Made], Any], count: int, size: int = BATCH) -> Iterator[Records]:
        """Logons that go on from the last ones, so that none is late or a duplicate."""
        nonlocal taken
        for _ in range(max(1, count // size)):
            yield list(map(write, written.made(size, seed=taken, first=taken, users=USERS)))
            taken += size

    with (
        RedisServer(appendonly="yes", appendfsync="everysec") as redis,
        Service("--model", bundle, "--redis-url", redis.url) as service,
    ):

        def measure(what: str, path: str, bodies: Iterable[bytes], least: int = 0, headers: Any = None) -> float:
            ready = list(bodies)
            events = len(ready) * BATCH
            seconds, cpu = _post(service, path, ready, headers or {}, events)
            rate, size = events / sum(seconds), sum(map(len, ready)) / events
            figure = f"{rate:,.0f}/s, {cpu / events * 1e6:.0f} µs of CPU, {size:,.0f} bytes each"
            bench.show(what, figure, f"{least:,} events a second" if least else "", rate >= least)
            return rate

        many, few = bench.scaled(WINDOWS_EVENTS), bench.scaled(OTHER_EVENTS)
        bodies = [_lines(batch) for batch in batches(written.nxlog, many)]
        rate = measure("Windows from NXLog, NDJSON", EVENTS, bodies, LEAST_WINDOWS_RATE)
        peer = _json_loads_rate(bodies[:10])
        bench.show("peer: json.loads alone, on the same lines", f"{peer:,.0f}/s; oddlink is {rate / peer:.2f}x")
        del bodies
        arrays = map(_array, batches(written.winlogbeat, many // 3))
        measure("Windows from Winlogbeat, an array", EVENTS, arrays, LEAST_WINDOWS_RATE)

        size = -(-LARGE_BATCH_BYTES // len(written.as_line(written.nxlog(written.made(1)[0]))))
        large = [_array(batch) for batch in batches(written.nxlog, 3 * size, size)]
        slowest = max(_post(service, EVENTS, large, {}, 3 * size)[0])
        what, target = f"an array of {len(large[0]) / 1e6:.1f} MB, slowest of 3", f"{MOST_LARGE_BATCH_SECONDS:g} s"
        bench.show(what, f"{slowest:.2f} s", target, slowest <= MOST_LARGE_BATCH_SECONDS)

        singly = _post(service, EVENTS, list(map(_lines, batches(written.nxlog, SINGLY, 1))), {}, SINGLY)[0]
        bench.show("Windows from NXLog, one a request, median", f"{statistics.median(singly) * 1000:.2f} ms")
        measure("Windows through HEC", HEC, map(_hec, batches(written.nxlog, few)))
        as_text = [list(map(written.as_line, batch)) for batch in batches(written.nxlog, few)]
        measure("Windows as text through OTLP, gzipped protobuf", OTLP, map(_protobuf, as_text), headers=PROTOBUF)
        maps = bench.scaled(OTLP_MAPS)
        as_maps = map(_protobuf, batches(written.nxlog, maps))
        measure("Windows as maps through OTLP, gzipped protobuf", OTLP, as_maps, headers=PROTOBUF)
        as_json = (_array(written.otlp_json(batch)) for batch in batches(written.nxlog, maps))
        measure("Windows as maps through OTLP, JSON", OTLP, as_json, headers={"Content-Type": "application/json"})
        for write in written.WRITERS[2:]:
            measure(f"{write.__name__}, a short record a line", EVENTS, map(_lines, batches(write, few)))


def _convert_by_mapping(bench: Bench) -> None:
    """A format that the user describes in a file."""
    count, (log, mapping) = (
        bench.scaled(WINDOWS_EVENTS, 1000),
        (bench.folder / name for name in ("own.json", "own.toml")),
    )
    names = {"time": "when", "user": "who", "source": "client", "destination": "server", "outcome": "result"}
    mapping.write_text("".join(f'{field} = "{key}"\n' for field, key in names.items()))
    events = map(written.normalised, written.made(count, users=USERS))
    log.write_text(written.lines({key: event[field] for field, key in names.items()} for event in events))
    seconds = bench.command("convert", log, "--mapping", mapping, "--out", bench.folder / "own.jsonl").seconds
    bench.show(f"oddlink convert, {count:,} records by a mapping", f"{count / seconds:,.0f}/s with start-up")


def _post(service: Service, path: str, bodies: list[bytes], headers: Any, events: int) -> tuple[list[float], float]:
    """The seconds that each request took on one connection, and the service's CPU time for all."""
    connection, process = http.client.HTTPConnection(HOST, service.port), psutil.Process(service.process.pid)
    before, cpu, seconds = service.metric("oddlink_edges_total"), sum(process.cpu_times()[:2]), []
    for body in bodies:
        started = time.perf_counter()
        connection.request("POST", path, body, headers)
        reply = connection.getresponse().read()
        seconds.append(time.perf_counter() - started)
    cpu = sum(process.cpu_times()[:2]) - cpu
    connection.close()
    if service.metric("oddlink_edges_total") - before != events:
        raise RuntimeError(f"the service did not accept every event: {reply[:300]!r}")
    return seconds, cpu


def _json_loads_rate(bodies: list[bytes]) -> float:
    lines = b"".join(bodies).splitlines()
    started = time.perf_counter()
    for line in lines:
        json.loads(line)
    return len(lines) / (time.perf_counter() - started)


def _lines(records: Records) -> bytes:
    return written.lines(records).encode()


def _array(records: object) -> bytes:
    return written.as_line(records).encode()


def _hec(records: Records) -> bytes:
    return "".join(written.as_line({"event": record, "sourcetype": "_json"}) for record in records).encode()


def _protobuf(records: Records) -> bytes:
    return gzip.compress(ParseDict(written.otlp_json(records), ExportLogsServiceRequest()).SerializeToString(), 1)
