"""Edges as the three passes see them: with their nodes and pairs looked up, and their messages encoded."""

from typing import NamedTuple

import numpy as np

from oddlink.compiled import Array, kernel

BLANK = 0
"""The slot of a node or pair that is not remembered. Its records stay all zeros: nothing writes to them."""

PLAIN, USER_TO_DESTINATION, SOURCE_TO_DESTINATION, USER_TO_SOURCE = range(4)
RELATIONS = ("edge", "user-destination", "source-destination", "user-source")

ROLES = 4
"""A node keeps statistics apart for each end of each relation that it can be on. No node can be on more than four."""
U_ROLE = (0, 0, 2, 2)
V_ROLE = (1, 1, 3, 0)

UNJUDGED, BENIGN, MALICIOUS = range(3)
BURSTS_ARE_USUAL, FAILING_IS_USUAL = 1, 2
"""Bits: what a benign verdict excuses besides the pair itself, since its incident showed it."""

EDGE = np.dtype(
    [
        ("u_id", "u8"),  # the stable hash of the name
        ("v_id", "u8"),
        ("t", "f8"),  # on the graph's clock, which leaves out outages: use it for ages and gaps
        ("stamp", "f8"),  # as it was sent: use it for the hour of the day
        ("resumed", "f8"),  # when the last outage ended, on the graph's clock
        ("u", "i4"),  # slots: rows of the tables `nodes` and `pairs`
        ("v", "i4"),
        ("pair", "i4"),
        ("reverse", "i4"),  # the pair (v, u), or BLANK; for an account and its source, that of its logons to that host
        ("row", "i4"),  # in the batch, and in `Edges.messages`
        ("unknown", "u4"),  # a bit for each axis of the message that the sender left out, and that is zero for that
        ("relation", "u1"),
        ("failed", "?"),
        ("clear_u", "?"),  # the slot was just given to this node: zero its records before reading them
        ("clear_v", "?"),
        ("clear_pair", "?"),
        ("learn", "?"),  # false in a dry run and for a probe: read, and change nothing
        ("withheld", "?"),  # a failure, or held back by a verdict or the freeze switch: detectors do not learn it
        ("verdict", "u1"),
        ("excuses", "u1"),
        ("late", "?"),
        ("ahead", "?"),  # far ahead of the graph's clock; `t` is then the clock's own time
        ("ends_group", "?"),
    ],
    align=True,
)


class Edges(NamedTuple):
    """Edges in log order, in groups that do not see one another: read a whole group, then learn it.

    A group is one plain edge, the edges of one logon, or with ties hidden all edges of one timestamp.
    """

    records: Array  # (edges,) of EDGE
    messages: Array  # (rows, width) float32; the width is 0 where there is no message


@kernel
def group_end(records: Array, start: int) -> int:
    """One past the last edge of the group that begins at `start`."""
    end = start
    while not records[end].ends_group:
        end += 1
    return end + 1
