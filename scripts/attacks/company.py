"""The simulated company: campaigns caught, false incidents, and whether alerts name where the attacker came from."""

import numpy as np
import polars as pl

from oddlink.alerting.incidents import AlertQuery
from oddlink.events.batch import HOST_PREFIX
from oddlink.synthetic.company.simulation import midnight, simulate
from scripts.attacks.trial import Trial

DAYS, LIVE_FROM = 30, 15
BUDGET = 10


def report(users: int, seed: int) -> None:
    trial = Trial.run(simulate(users=users, days=DAYS, seed=seed), midnight(LIVE_FROM), record=True)
    print(f"{users:,} users, seed {seed}")
    trial.print_ranking()
    print_campaigns(trial)
    print_neighbors(trial)


def print_campaigns(trial: Trial) -> None:
    live, days = trial.live, DAYS - LIVE_FROM
    alerts = trial.scorer.casebook.alerts(AlertQuery(limit=len(live))).items
    labels = live["label"].to_numpy()
    true = {alert.incident for alert in alerts if labels[alert.id]}
    false = len({alert.incident for alert in alerts} - true)
    print("\n| | Campaigns caught | False incidents a day |\n|---|---|---|")
    print(f"| oddlink | {_caught(live, live['alert'])} | {false / days:.1f} |")
    # A baseline has no incidents: each source and hour in which it fires counts as one.
    for name, column in (("Never seen this pair", "never_seen"), ("MIDAS-R", "midas_r")):
        peaks = live.filter(label=0).group_by("source", pl.col("time") // 3600).agg(pl.max(column))[column].sort()
        level = 0.0 if column == "never_seen" else peaks[-BUDGET * days - 1]
        print(f"| {name} | {_caught(live, live[column] > level)} | {(peaks > level).sum() / days:.1f} |")
    missed = (
        live.filter(label=1)
        .group_by("label_campaign", "label_name")
        .agg(pl.col("alert").any())
        .filter(~pl.col("alert"))
    )
    print(f"\nMissed: {', '.join(sorted(missed['label_name'])) or 'none'}")


def _caught(live: pl.DataFrame, alerts: pl.Series) -> str:
    campaigns = live.with_columns(alert=alerts).filter(label=1).group_by("label_campaign").agg(pl.col("alert").any())
    return f"{campaigns['alert'].sum()} of {len(campaigns)}"


def print_neighbors(trial: Trial) -> None:
    named, later_hop = [], []
    for alert in trial.scorer.casebook.alerts(AlertQuery(limit=len(trial.live))).items:
        row = trial.live.row(alert.id, named=True)
        if row["label"] and row["label_name"].startswith("lateral"):
            truth = {HOST_PREFIX + host for host in (row["label_origin"], row["label_previous"]) if host}
            named.append(any(neighbor.node in truth for neighbor in alert.neighbors[:3]))
            later_hop.append(row["label_previous"] is not None)
    later = np.array(named)[later_hop]
    print(
        f"The origin or the previous hop is among the top three neighbors of {sum(named)} of {len(named)} alerts on "
        f"lateral movement; past the first hop, of {later.sum()} of {len(later)}"
    )
