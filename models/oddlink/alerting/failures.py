"""Failed logons: how far they exceed what is usual for a source, an account or a destination."""

from oddlink.alerting.gauges import FAST_SECONDS, SLOW_SECONDS, add, level_at, surprise
from oddlink.alerting.records import ABSENT, FAILING, FAILURES, Records, actor_of
from oddlink.compiled import Record, kernel
from oddlink.graph.edges import USER_TO_SOURCE, V_ROLE

_FAMILIAR = 0.25
"""The weight of a failure where the account is known to log on, which is mostly a mistyped password."""
_STALE_FAST, _STALE_SLOW = 0.4, 0.04
"""What is left of that, in ten minutes and in a day, from the account's own machine to a host that it has used.

That is an old password in a client that retries it. Guessing from there still shows, by its pace.
"""
_SHARED_SOURCE = 5.0
"""A source with so many accounts, such as a terminal server or a proxy, is half as much anyone's own."""
_AT_DESTINATION = 0.5
_LOUD_SOURCE = 3.0
"""Past so many failures a source shows by itself, and adds little more to those of its destination."""


@kernel
def _weights(records: Records, row: Record) -> tuple[float, float]:
    """Of a failure, in ten minutes and in a day."""
    weight = 1.0 - (1.0 - _FAMILIAR) * float(row.familiarity)
    if row.new_pair or ABSENT in (row.parties.source, row.parties.account):
        return weight, weight
    accounts = records.nodes[row.parties.source].peers[V_ROLE[USER_TO_SOURCE]]
    stale = float(row.familiarity / (1.0 + (accounts / _SHARED_SOURCE) ** 4))
    return weight * (1.0 - (1.0 - _STALE_FAST) * stale), weight * (1.0 - (1.0 - _STALE_SLOW) * stale)


@kernel
def _failing(node: Record, added: tuple[float, float], t: float) -> float:
    return max(
        surprise(node.fast, FAILURES, added[0], t, FAST_SECONDS, 0.0),
        surprise(node.slow, FAILING, added[1], t, SLOW_SECONDS, 0.0),
    )


@kernel
def failure_evidence(records: Records, row: Record, t: float) -> float:
    """For a failure, and for the success that ends a run of them.

    A host that is being sprayed from many sources shows it, but its own users' slips are not part of that.
    """
    parties = row.parties
    if not row.failed:
        actor = records.nodes[actor_of(parties)]
        if not actor.refused or parties.account == ABSENT:
            return 0.0
        return min(_failing(actor, (0.0, 0.0), t), _failing(records.nodes[parties.account], (0.0, 0.0), t))
    highest, weights, at_destination = 0.0, _weights(records, row), _AT_DESTINATION * (1.0 - row.familiarity)
    for slot, share in ((parties.source, 1.0), (parties.account, 1.0), (parties.target, at_destination)):
        if slot != ABSENT:
            highest = max(highest, share * _failing(records.nodes[slot], weights, t))
    return highest


@kernel
def learn_failure(records: Records, row: Record, t: float, may_settle: bool) -> None:
    parties, (fast, slow) = row.parties, _weights(records, row)
    loudness = level_at(records.nodes[actor_of(parties)].slow, FAILING, t, SLOW_SECONDS) / _LOUD_SOURCE
    at_destination = 0.0 if parties.target == parties.source else 1.0 / (1.0 + loudness**2)
    for slot, share in ((parties.source, 1.0), (parties.account, 1.0), (parties.target, at_destination)):
        if slot != ABSENT:
            add(records.nodes[slot].fast, FAILURES, share * fast, t, FAST_SECONDS, may_settle)
            add(records.nodes[slot].slow, FAILING, share * slow, t, SLOW_SECONDS, may_settle)
