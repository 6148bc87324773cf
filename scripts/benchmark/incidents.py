"""Filing the alerts of a flood, and the analyst's queue over HTTP with 10,000 incidents."""

import time

from oddlink.alerting.filed import Filed
from oddlink.bundle import Bundle
from oddlink.scorer import GraphScorer
from scripts.benchmark.bench import Bench
from tests.incidents.alerts import Desk, alert
from tests.service import Service

FLOOD, INCIDENTS, ALERTS_EACH, REPEATS = 120_000, 10_000, 8, 30
FLOODS = {
    "one source": lambda n: alert(n, "bot", f"target-{n}", n / 100),
    "many sources on a hub": lambda n: alert(n, f"bot-{n}", "hub", n / 100, hubs=["hub"]),
    "an incident an alert": lambda n: alert(n, f"bot-{n}", f"target-{n}", n / 100),
}
QUERIES = ["incidents", "incidents?order=score", "incidents?node=source-7", "incidents?text=ce-77", "alerts?node=x"]


def run(bench: Bench) -> None:
    for name, make in FLOODS.items():
        casebook, alerts = Desk().book, [Filed.of(make(number)) for number in range(bench.scaled(FLOOD))]
        started = time.process_time()
        casebook.file_all(alerts)
        bench.show(f"filing, {name}", f"{(time.process_time() - started) / len(alerts) * 1e6:.0f} µs an alert")

    scorer = GraphScorer.cold()
    for number in range(bench.scaled(INCIDENTS) * ALERTS_EACH):
        incident = number // ALERTS_EACH
        scorer.casebook.file(alert(number, f"source-{incident}", f"target-{number}", incident * 600.0))
    Bundle.of(scorer.state, {}).save(bench.folder / "incidents")
    with Service("--model", bench.folder / "incidents") as service:
        for query in QUERIES:
            first, later = _cost(service, query, 1), _cost(service, query, REPEATS)
            bench.show(f"GET {query}", f"{later:.0f} ms of the service's CPU, the first {first:.0f}")


def _cost(service: Service, query: str, times: int) -> float:
    """Milliseconds of CPU for each request."""
    before = service.metric("process_cpu_seconds_total")
    for _ in range(times):
        service.http.get(f"/v1/graphs/default/{query}").raise_for_status()
    return (service.metric("process_cpu_seconds_total") - before) / times * 1000
