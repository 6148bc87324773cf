"""Failed logons: how far they exceed what is usual for a source, an account or a destination."""

import numpy as np

from oddlink.alerting.evidence import settledness
from oddlink.alerting.gauges import FAST_SECONDS, SLOW_SECONDS, add, level_at, surprise
from oddlink.alerting.records import ABSENT, FAILING, FAILURES, Records, actor_of
from oddlink.compiled import Record, kernel
from oddlink.graph.edges import USER_TO_SOURCE, V_ROLE

_FAMILIAR = 0.25
"""The weight of a failure where the account is known to log on, which is mostly a mistyped password."""
_STALE = 0.4
"""What is left of that from the account's own machine to a host that it has used: an old password is being retried."""
_SHARED_SOURCE = 5.0
"""A source with so many accounts, such as a terminal server or a proxy, is half as much anyone's own."""
_HURRIED = 3.0
"""From this level in ten minutes, and wholly from twice it, failures are no slips or retries wherever they are."""
_LOUD_SOURCE = 3.0
"""Past so many failures a source shows by itself, and adds little more to those of its destination."""
_BYSTANDER = 1.5
"""By how much less a destination's failures tell against any one of them, and at most by half."""
_USED_TO_FAILURES = 4.0
"""A node that usually has so many in a day is half used to them."""


@kernel
def weather(records: Records, parties: Record) -> float:
    """From 0 to 1: how far a failure is the guessing that any exposed host has.

    That is a stranger's, at a host where those are usual, with a name that no one has or that is guessed every day.
    """
    if parties.target == ABSENT:
        return 0.0
    share = 1.0 - _calm(records.nodes[parties.target])
    if parties.source != ABSENT:
        share *= 1.0 - settledness(records, parties.source)
    if parties.account != ABSENT:
        share *= 1.0 - settledness(records, parties.account) * _calm(records.nodes[parties.account])
    return share


@kernel
def _calm(node: Record) -> float:
    return 1.0 / (1.0 + (float(node.slow.usual[FAILING]) / _USED_TO_FAILURES) ** 3)


@kernel
def _staleness(records: Records, row: Record) -> float:
    if row.new_pair or ABSENT in (row.parties.source, row.parties.account):
        return 0.0
    accounts = records.nodes[row.parties.source].peers[V_ROLE[USER_TO_SOURCE]]
    return float(row.familiarity / (1.0 + (accounts / _SHARED_SOURCE) ** 4))


@kernel
def _weights(records: Records, row: Record, t: float) -> tuple[float, float]:
    """Of a failure, in ten minutes and in a day."""
    slow = 1.0 - (1.0 - _FAMILIAR) * float(row.familiarity)
    fast = slow * (1.0 - (1.0 - _STALE) * _staleness(records, row))
    hurry = level_at(records.nodes[actor_of(row.parties)].fast, FAILURES, t, FAST_SECONDS) / _HURRIED - 1.0
    return fast + (1.0 - fast) * min(max(hurry, 0.0), 1.0), slow


@kernel
def _failing(node: Record, added: tuple[float, float], t: float, slow_share: float) -> float:
    return max(
        surprise(node.fast, FAILURES, added[0], t, FAST_SECONDS, 0.0),
        slow_share * surprise(node.slow, FAILING, added[1], t, SLOW_SECONDS, 0.0),
    )


@kernel
def refusal(parties: Record) -> int:
    """A number above 0 for the host of a failure."""
    return int(np.int64(parties.target)) - ABSENT + 1


@kernel
def failure_evidence(records: Records, row: Record, t: float) -> float:
    """For a failure, and for the success that ends a run of them, at the host that refused or on a new pair.

    Slow retries of an old password go on for hours, so only their end is told. A host that is being sprayed from many
    sources shows it, but its own users' slips are not part of that.
    """
    parties = row.parties
    if not row.failed:
        actor = actor_of(parties)
        refused_by = records.nodes[actor].refused_by
        if not refused_by or parties.account == ABSENT or not (row.new_pair or refused_by == refusal(parties)):
            return 0.0
        of_actor = _failing(records.nodes[actor], (0.0, 0.0), t, 1.0)
        of_account = _failing(records.nodes[parties.account], (0.0, 0.0), t, 1.0)
        return max(min(of_actor, of_account), of_actor * (1.0 - settledness(records, actor)))
    highest, weights, slow_share = 0.0, _weights(records, row, t), 1.0 - _staleness(records, row)
    for slot in (parties.source, parties.account):
        if slot != ABSENT:
            highest = max(highest, _failing(records.nodes[slot], weights, t, slow_share))
    if parties.target != ABSENT:
        sprayed = _failing(records.nodes[parties.target], weights, t, 1.0)
        highest = max(highest, max(0.5 * sprayed, sprayed - _BYSTANDER) * (1.0 - row.familiarity))
    return highest * (1.0 - weather(records, parties))


@kernel
def learn_failure(records: Records, row: Record, t: float, may_settle: bool) -> None:
    """A source that has alerted by failing on a new pair is guessing. None of that becomes usual while it goes on."""
    parties, (fast, slow) = row.parties, _weights(records, row, t)
    actor = records.nodes[actor_of(parties)]
    loudness = level_at(actor.slow, FAILING, t, SLOW_SECONDS) / _LOUD_SOURCE
    at_destination = 0.0 if parties.target == parties.source else 1.0 / (1.0 + loudness**2)
    actor.guessing = loudness > 1.0 and (actor.guessing or (row.alert and row.new_pair))
    settles = may_settle and not actor.guessing
    for slot, share in ((parties.source, 1.0), (parties.account, 1.0), (parties.target, at_destination)):
        if slot != ABSENT:
            add(records.nodes[slot].fast, FAILURES, share * fast, t, FAST_SECONDS, settles)
            add(records.nodes[slot].slow, FAILING, share * slow, t, SLOW_SECONDS, settles)
