"""The demo's results: what the service found, beside what only the simulator knows."""

from collections import Counter, defaultdict
from itertools import islice

import polars as pl

from oddlink.alerting.incidents import Incident
from oddlink.alerting.mutes import bare
from oddlink.events.times import rfc3339
from oddlink_service.cli.display import summary, table
from oddlink_service.client import Client

INTRUSION = "lateral-new-account/fast"
"""The attack that is explained in full."""
_STEPS_SHOWN = 12
_NEIGHBORS_SHOWN = 4


def report(client: Client, live: pl.DataFrame) -> None:
    incidents = list(client.incidents(order="score"))
    hostile = live.filter(label=1)
    attack_of = dict(hostile.select("id", "label_name").rows())
    filed: defaultdict[str, Counter[int]] = defaultdict(Counter)
    """For each attack, how many of its logons alerted in each incident."""
    for alert in islice(client.alerts(after=-1), sum(incident.alert_count for incident in incidents)):
        if attack := attack_of.get(alert.edge["id"]):
            filed[attack][alert.incident] += 1
    by_id = {incident.id: incident for incident in incidents}
    caught = {attack: by_id[counts.most_common(1)[0][0]] for attack, counts in filed.items()}

    print()
    rows = (
        (attack.removesuffix("/fast"), f"#{caught[attack].id}", caught[attack].summary)
        if attack in caught
        else (attack.removesuffix("/fast"), "missed", "")
        for attack in hostile["label_name"].unique(maintain_order=True)
    )
    title = f"Caught {len(caught)} of {hostile['label_name'].n_unique()} attacks"
    table(("planted", "incident", "what the service says"), rows, title=title)
    false = len(by_id.keys() - {number for counts in filed.values() for number in counts})
    days = (live["time"] // 86_400).n_unique()
    print(f"  False incidents: {false} in {days} days, among {len(live) - len(hostile):,} benign logons.\n")
    if INTRUSION in caught:
        _explain(caught[INTRUSION], hostile.filter(label_name=INTRUSION))


def _explain(incident: Incident, truth: pl.DataFrame) -> None:
    facts = {
        "summary": incident.summary,
        "score": f"{incident.score:.1f}, where 3 is one normal logon in a thousand and 4 is one in ten thousand",
        "origin": bare(incident.origin),
        "path": " -> ".join(map(bare, incident.path)),
    }
    summary(f"The intrusion: incident #{incident.id}", facts)
    steps = (
        (
            rfc3339(step.t // 1),
            bare(step.account or ""),
            bare(step.source),
            bare(step.target),
            f"{step.score:.1f}",
            "refused" * step.failed,
        )
        for step in incident.steps[:_STEPS_SHOWN]
    )
    table(("time", "account", "from", "to", "score", ""), steps, title="Its alerts, the first of each step")
    neighbors = ((bare(each.node), f"{each.weight:.2f}", each.reason) for each in incident.neighbors[:_NEIGHBORS_SHOWN])
    table(("node", "weight", "why"), neighbors, title="Neighbors implicated")
    path = [*truth["source"].unique(maintain_order=True), truth["destination"][-1]]
    accounts = ", then ".join(truth["user"].unique(maintain_order=True))
    summary("What the simulator's attacker really did", {"path": " -> ".join(path), "accounts": accounts})
