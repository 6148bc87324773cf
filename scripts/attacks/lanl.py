"""One account of LANL's authentication log, which the red team used."""

from pathlib import Path

import polars as pl

from oddlink.alerting.incidents import IncidentQuery
from oddlink.settings import Threshold
from scripts.attacks.trial import Trial

LIVE_FROM = 150_000
_COLUMNS = ["line", "user", "v", "orientation", "auth", "logon_type", "t", "u"]


def read(data: Path) -> pl.DataFrame:
    """Host to host, without logoffs, self-logons or attributes."""
    rows = pl.read_csv(data / "U748_auth.csv.gz", has_header=False, new_columns=_COLUMNS)
    red = pl.read_csv(data / "redteam.txt", has_header=False, new_columns=["t", "user", "u", "v"]).unique()
    rows = rows.filter(pl.col("orientation") != "LogOff", pl.col("u") != pl.col("v"))
    rows = rows.join(red.with_columns(label=1), on=red.columns, how="left", maintain_order="left")
    edges = rows.select("u", "v", pl.col("t").cast(pl.Float64), pl.col("label").fill_null(0).cast(pl.Int8))
    return edges.sort("t", maintain_order=True)


def report(data: Path) -> None:
    frame = read(data)
    trial = Trial.run(frame, LIVE_FROM, record=True)
    print(f"Trained on {len(frame) - len(trial.live):,} edges")
    trial.print_ranking()
    print_incidents(trial, "At the default threshold")
    # The graph has about 500 edges a day, so the lowest default of 3 leaves most of the budget unspent.
    print_incidents(Trial.run(frame, LIVE_FROM, record=True, threshold=Threshold("fixed", 2.0)), "At a fixed 2")


def print_incidents(trial: Trial, title: str) -> None:
    red = trial.live.filter(label=1)
    attackers = set(red["u"])
    incidents = trial.scorer.casebook.incidents(IncidentQuery(order="score", limit=10_000)).items
    ranks = [rank for rank, incident in enumerate(incidents, 1) if any(s.source in attackers for s in incident.steps)]
    days = (trial.live["t"][-1] - LIVE_FROM) / 86_400
    print(
        f"\n{title}: {len(incidents)} incidents in {days:.0f} days, and {red['alert'].sum()} of the {len(red)} "
        f"labelled logons alert. Ranks by score of the incidents from the attacker's host: {ranks}"
    )
