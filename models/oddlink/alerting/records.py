"""What the alerting pass keeps of each node, each pair and the graph. None of it feeds a detector."""

from typing import NamedTuple

import numpy as np

from oddlink.alerting.gauges import gauges
from oddlink.alerting.threshold import PEAK
from oddlink.compiled import Array, Record, kernel
from oddlink.graph.edges import BLANK, PLAIN, RELATIONS, ROLES, SOURCE_TO_DESTINATION, USER_TO_SOURCE

FAILURES = ROLES
"""The fast gauges are one for each role's successes, and then this."""
ODDITY, FAILING = range(2)
"""The slow gauges."""
CONTACTS = 6

PEER = np.dtype([("slot", "i4"), ("tag", "u4")], align=True)
"""Another node. The tag is from its id, and shows whether the slot is still its own."""

CONTACT = np.dtype(
    [("peer", PEER), ("time", "f8"), ("score", "f4"), ("relation", "u1"), ("inbound", "?"), ("failed", "?")], align=True
)
"""A recent suspicious edge of a node."""

FAVORITE = np.dtype([("peer", PEER), ("weight", "f4")], align=True)
"""The other end of a node's heaviest pair, in one role."""

_ENTRY = np.dtype(
    [("peer", PEER), ("account", PEER), ("origin", PEER), ("time", "f8"), ("oddity", "f4"), ("score", "f4")], align=True
)
"""The oddest recent edge into a node: from where, as whom, and where that chain of odd edges began."""


def attribute_counts(counters: int) -> np.dtype[np.void]:
    return np.dtype([("counts", "u2", (counters,)), ("total", "u2")])


NODE = np.dtype(
    [
        ("fast", gauges(ROLES + 1)),
        ("slow", gauges(2)),
        ("fan", gauges(1)),  # see `youth`
        ("peers", "f4", (ROLES,)),  # the sum of the trust in its pairs
        ("novel_from", "f8"),  # when a new pair of its own next counts towards the graph's novelty
        ("high_at", "f8"),
        ("high", "f4"),  # a decayed count of its high scores
        ("extreme", "f4"),  # the same of its highest, over a day
        ("tag", "u4"),
        ("refused_by", "i4"),  # see `refusal`; 0 unless its last logon as a source failed
        ("guessing", "?"),  # see `learn_failure`
        ("peak", PEAK),
        ("entry", _ENTRY),
        ("attributes", attribute_counts(64)),
    ],
    align=True,
)

PAIR = np.dtype(
    [
        ("fast", gauges(1)),
        ("weight", "f4"),  # edges learned; up to 1 it is how far the pair is trusted
        ("suspicion", "f4"),  # the score of the alert that it has yet to live down
        ("odd_days", "f4"),  # a decayed count of the days on which the detector found it odd, though it was trusted
        ("odd_on", "i4"),  # the last of them
        ("came_from", PEER),  # of an account and a destination: the source of the last logon from another host
    ],
    align=True,
)

GRAPH = np.dtype(
    [
        ("peers", "f8", (len(RELATIONS),)),
        ("pace_at", "f8"),
        ("pace", "f8"),  # a decayed count of normal traffic
        ("least_usual", "f8"),  # of any fast gauge
        ("room", "f8", (2,)),  # for high and for extreme scores to count as normal; see `normality`
        ("novelty", "f8"),  # of recent rows, the share that were a source's first new pair in an hour
        ("actor_hours", "f8", (2,)),  # decayed counts of the hours in which a source acted, and had a new pair
        ("actor_hours_at", "f8"),
        ("youth", "f8"),  # 0 once the graph has seen its routines; see `youth`
        ("fan", gauges(1)),
        ("trim", "f8"),  # what is taken off high scores; see `normality`
        ("began", "f8"),
        ("high_share", "f8"),  # of recent scores, those above 2
        ("judged", "i8"),
        ("attributes", attribute_counts(1024)),
    ],
    align=True,
)


class Records(NamedTuple):
    nodes: Array
    contacts: Array  # (nodes, CONTACTS)
    favorites: Array  # (nodes, ROLES)
    pairs: Array
    graph: Array  # one record


ABSENT = -1
PARTIES = np.dtype([("account", "i4"), ("source", "i4"), ("target", "i4")], align=True)
"""The slots of a row's ends, or ABSENT. A plain edge has a source and a target."""


@kernel
def read_parties(edges: Array, out: Record) -> None:
    """From the edges of one row."""
    out.account = out.source = out.target = ABSENT
    for index in range(len(edges)):
        edge = edges[index]
        if edge.relation in (PLAIN, SOURCE_TO_DESTINATION):
            out.source, out.target = edge.u, edge.v
        elif edge.relation == USER_TO_SOURCE:
            out.account, out.source = edge.u, edge.v
        else:
            out.account, out.target = edge.u, edge.v


@kernel
def actor_of(parties: Record) -> int:
    """Who acted: the source, or the account where there is none."""
    return int(np.int64(parties.source if parties.source != ABSENT else parties.account))


@kernel
def point_at(peer: Record, records: Records, slot: int) -> None:
    peer.slot = max(slot, BLANK)
    peer.tag = records.nodes[peer.slot].tag


@kernel
def is_there(peer: Record, records: Records) -> bool:
    return bool(peer.slot != BLANK and records.nodes[peer.slot].tag == peer.tag)
