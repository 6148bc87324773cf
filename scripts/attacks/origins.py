"""`python -m scripts.attacks.origins SEED...`: how often an incident names where a lateral movement began."""

import sys
from collections import Counter

from oddlink.alerting.incidents import AlertQuery
from oddlink.events.batch import HOST_PREFIX
from oddlink.scorer import GraphScorer
from oddlink.synthetic.company.simulation import midnight, simulate
from oddlink.training.train import train

USERS, DAYS, LIVE_FROM, CAMPAIGNS = 900, 24, 11, 14
ATTACKS = ["lateral-new-account", "lateral-same-account"]


def outcomes(seed: int) -> Counter[str]:
    """A campaign's incident is the one that holds most of its alerts."""
    logons = simulate(users=USERS, days=DAYS, seed=seed, attacks=ATTACKS, campaigns=CAMPAIGNS, attacks_from=LIVE_FROM)
    cut = int((logons["time"] < midnight(LIVE_FROM)).sum())
    scorer, live = GraphScorer(train(logons[:cut]).state()), logons[cut:]
    scorer.score_frame(live, record=True)
    incident_of = {alert.id: alert.incident for alert in scorer.casebook.alerts(AlertQuery(limit=len(live))).items}
    counts = Counter[str]()
    for campaign in live.with_row_index("row").filter(label=1).partition_by("label_campaign"):
        incidents = Counter(incident_of[row] for row in campaign["row"] if row in incident_of)
        counts["campaigns"] += 1
        if incidents:
            origin = scorer.casebook.incident(incidents.most_common(1)[0][0]).origin
            counts["caught"] += 1
            counts["in one incident"] += len(incidents) == 1
            counts["with the right origin"] += origin == HOST_PREFIX + campaign["label_origin"][0]
    return counts


if __name__ == "__main__":
    total = sum((outcomes(int(seed)) for seed in sys.argv[1:]), Counter[str]())
    print(", ".join(f"{count} {what}" for what, count in total.items()))
