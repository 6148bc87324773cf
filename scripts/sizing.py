"""`python scripts/sizing.py`: the bytes that a graph takes for each node, pair, id, alert and incident."""

import sys
import tracemalloc
from collections.abc import Iterable

import msgspec
import polars as pl

from oddlink.alerting.casebook import Casebook
from oddlink.alerting.incidents import AlertQuery
from oddlink.alerting.result import Alert
from oddlink.detectors.contract import TrainingOptions
from oddlink.scorer import GraphScorer
from oddlink.settings import Limits
from oddlink.state.segment import Segment, pack
from oddlink.state.state import State
from oddlink.synthetic.company.simulation import midnight, simulate
from oddlink.training.train import train

USERS, DAYS, TRAINED_DAYS = 1000, 20, 12
COPIES = 5000
"""Of the alerts that the company raised, to measure a casebook with."""


def stored(segments: Iterable[Segment], prefix: str) -> int:
    return sum(len(pack(segment)) for segment in segments if segment.name.startswith(prefix))


def casebook_bytes(alerts: list[Alert], apart: bool) -> tuple[float, float]:
    """In memory and stored, for each alert: all in one incident, or with `apart` each in its own."""
    state, encoded = State(), [msgspec.msgpack.encode(alert) for alert in alerts]
    casebook = Casebook(state, Limits())
    tracemalloc.start()
    for number in range(COPIES):
        alert = msgspec.msgpack.decode(encoded[number % len(encoded)], type=Alert)
        alert.id, alert.t, alert.hubs = number, number * 8 * 86_400.0 * apart, []
        alert.source = alert.source if apart else alerts[0].source
        casebook.file(alert)
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    # Not compressed, since copies would shrink more than real alerts do.
    return held / COPIES, sum(len(msgspec.msgpack.encode(segment)) for segment in state.segments()) / COPIES


def main() -> None:
    logons = simulate(users=USERS, days=DAYS, attacks_from=TRAINED_DAYS)
    trained = pl.col("time") < midnight(TRAINED_DAYS)
    scorer = GraphScorer(train(logons.filter(trained), options=TrainingOptions(epochs=1)).state())
    scorer.score_frame(logons.filter(~trained), record=True)
    about, segments = scorer.describe(), list(scorer.state.segments())
    print(f"{USERS:,} users over {DAYS} days: {about.nodes:,} nodes and {about.pairs:,} pairs", file=sys.stderr)
    print("| Bytes for each | In memory | In a snapshot |\n|---|---:|---:|")
    for name in ("nodes", "pairs", "ids"):
        table = scorer.state.table(name)
        print(f"| {name[:-1]} | {table.nbytes / table.used:,.0f} | {stored(segments, name) / table.used:,.0f} |")
    alerts = scorer.casebook.alerts(AlertQuery(limit=COPIES)).items
    together, apart = casebook_bytes(alerts, apart=False), casebook_bytes(alerts, apart=True)
    print(f"| alert | {together[0]:,.0f} | {together[1]:,.0f} |")
    print(f"| small incident | {apart[0] - together[0]:,.0f} | {apart[1] - together[1]:,.0f} |")


main()
