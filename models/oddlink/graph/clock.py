"""The graph's clock, which follows the majority of recent edges and leaves out outages.

An edge far from the clock does not move it. When most recent edges are, the feed has resumed after a gap, or is sending
a backlog: the clock then takes their time as its own present. Either way nothing in memory ages, and nothing looks like
a burst for being squeezed into one moment.
"""

import numpy as np

from oddlink.compiled import Record, kernel

_DISORDER = 600.0
"""Seconds by which edges can trail the clock and still agree with it."""
_SHORTEST_OUTAGE = 900.0
_GAP_MEMORY = 30 * 86_400.0
"""How long a silence, such as a weekend's, is remembered as usual."""
_MAJORITY = 8
"""By how many the edges that disagree must outnumber those that agree."""
_SETTLED = 1000
"""Edges after which a new present is trusted enough to call earlier ones late."""

CLOCK = np.dtype(
    [
        ("latest", "f8"),  # the stamp that is the present
        ("skipped", "f8"),  # stamp minus the graph's time
        ("resumed", "f8"),
        ("newest", "f8"),  # the highest settled present so far
        ("longest_gap", "f8"),
        ("dissent", "i8"),
        ("agreed", "i8"),  # edges since the present was last set anew
    ],
    align=True,
)


@kernel
def _longest_silence(clock: Record) -> float:
    silence: float = max(_SHORTEST_OUTAGE, 2.0 * clock.longest_gap)
    return silence


@kernel
def read_clock(clock: Record, stamp: float) -> tuple[float, bool, bool]:
    """A stamp's time on the graph's clock, whether it is late, and whether it is far ahead."""
    if clock.agreed == 0:
        return stamp, False, False
    if stamp - clock.latest > _longest_silence(clock):
        return clock.latest - clock.skipped, stamp < clock.newest, True
    return stamp - clock.skipped, stamp < max(clock.latest, clock.newest), False


@kernel
def advance_clock(clock: Record, stamp: float) -> None:
    step = stamp - clock.latest if clock.agreed else 0.0
    if -_DISORDER <= step <= _longest_silence(clock):
        clock.dissent = max(clock.dissent - 1, 0)
        clock.agreed += 1
        if step >= 0.0:
            clock.latest = stamp
            clock.longest_gap = max(step, clock.longest_gap / (1.0 + step / _GAP_MEMORY))
        if clock.agreed >= _SETTLED:
            clock.newest = max(clock.newest, clock.latest)
        return
    clock.dissent += 1
    if clock.dissent < _MAJORITY:
        return
    if step > 0.0:  # a silence that recurs comes to be usual
        clock.longest_gap = min(step, 2.0 * _longest_silence(clock))
    else:  # the step forward may have been one host's wrong clock: allow none as long again
        clock.longest_gap = min(clock.longest_gap, -step / 8.0)
    clock.resumed = clock.latest - clock.skipped
    clock.skipped += step
    clock.latest = stamp
    clock.dissent = 0
    clock.agreed = 1
