"""What a verdict on an incident does to its pairs."""

from collections.abc import Iterator

from oddlink.alerting.incidents import Incident
from oddlink.alerting.judge import Judge
from oddlink.alerting.result import Alert
from oddlink.graph.directory import LOGON_SHAPE, Directory
from oddlink.graph.edges import BENIGN, BURSTS_ARE_USUAL, FAILING_IS_USUAL, MALICIOUS, PLAIN, UNJUDGED

_LEAD_UP = 86_400.0
"""A pair first seen up to this long before an incident's first alert came with the attack."""
_BURST_SHOWN = 2.0
"""Of the part `burst`."""


def apply_verdict(incident: Incident, alerts: list[Alert], directory: Directory, judge: Judge) -> None:
    """Benign pairs are normal from now on. Malicious ones are never learned, and those that came with the attack alert.

    A logon of an attack also has pairs that are someone's daily work, such as the victim and their own workstation.
    Those stay as they are, since a pair that is never learned again would soon look strange.
    A benign verdict excuses bursts or failures only if the incident's `alerts` showed some.
    """
    bursts = any((alert.parts.get("burst") or 0.0) >= _BURST_SHOWN for alert in alerts)
    failures = any(alert.failed or (alert.parts.get("failures") or 0.0) > 0.0 for alert in alerts)
    excuses = BURSTS_ARE_USUAL * bursts | FAILING_IS_USUAL * failures
    for u, v, relation in _pairs(incident):
        if not (pair := directory.pair_of(u, v, relation)):
            continue
        entry = directory.pairs["entry"][pair]
        if incident.verdict == "benign":
            directory.set_verdict(pair, BENIGN, excuses)
        elif entry["first"] >= incident.first - _LEAD_UP:
            directory.set_verdict(pair, MALICIOUS)
            judge.condemn(pair)
        elif relation == PLAIN:
            directory.set_verdict(pair, MALICIOUS)
        elif entry["verdict"] == BENIGN:
            directory.set_verdict(pair, UNJUDGED)


def _pairs(incident: Incident) -> Iterator[tuple[str, str, int]]:
    for account, source, target in incident.pairs:
        if account is None:
            yield source, target, PLAIN
        else:  # an end that the log left out is the account again, and no such pair is found
            yield from (
                ((account, source, target)[u], (account, source, target)[v], r) for u, v, r in LOGON_SHAPE.tolist()
            )
