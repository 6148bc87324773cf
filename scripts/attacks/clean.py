"""Whether scores mean what they say on traffic with no attacks, before and after a lasting shift in behaviour."""

import polars as pl

from oddlink.alerting.incidents import IncidentQuery
from oddlink.scorer import GraphScorer
from oddlink.synthetic.company.simulation import midnight, simulate
from oddlink.training.train import train

_LIVE_FROM, _SHIFT = 14, 21
_WEEKS = {"The week after training": 14, "The week of the shift": 21, "The week after that": 28}


def report(users: int, seed: int) -> None:
    frame = simulate(users=users, days=35, seed=seed, attacks=False, shift_day=_SHIFT)
    history, live = (
        frame.filter(part) for part in (pl.col("time") < midnight(_LIVE_FROM), pl.col("time") >= midnight(_LIVE_FROM))
    )
    print(f"{users:,} users, seed {seed}\n\n| | Above 2 | Above 3 | Incidents a day |\n|---|---|---|---|")
    _print_weeks(GraphScorer(train(history).state()), live, _WEEKS)
    _print_weeks(GraphScorer.cold(), history, {"With no bundle: the first week": 0, "With no bundle: the second": 7})


def _print_weeks(scorer: GraphScorer, frame: pl.DataFrame, weeks: dict[str, int]) -> None:
    for name, day in weeks.items():
        week = frame.filter(pl.col("time").is_between(midnight(day), midnight(day + 7), "left"))
        scores = scorer.score_frame(week, record=True)["score"]
        incidents = scorer.casebook.incidents(IncidentQuery(limit=100_000)).items
        opened = sum(incident.first >= midnight(day) for incident in incidents)
        print(f"| {name} | {(scores > 2).mean():.2%} | {(scores > 3).mean():.3%} | {opened / 7:.1f} |")
