"""Gauges: a decayed count, and the height that it usually reaches in a day. Bursts and evidence are both read off them.

What is usual rises once a day, and for a fast gauge also by the hour while nothing alerts. So a flood does not become
usual by going on, however many edges it has, while a job that runs every night does within a week.
"""

import math

import numpy as np

from oddlink.compiled import Record, kernel

FAST_SECONDS = 600.0
SLOW_SECONDS = 86_400.0
_RISE, _FALL = 0.7, 0.03
"""How far what is usual moves up or down towards a day's peak, on a logarithmic scale."""
_STEEPEST = 4.0
"""The most that it is multiplied by in one step."""
_HELD_DAYS = 6
"""As long as can be, for an analyst to give a verdict in, if a lasting change is to settle within a week."""
_ALWAYS_USUAL = 1.0
_POISSON_UP_TO = 20.0
"""Above about this count, real traffic varies in proportion to its volume, not to the square root."""


def gauges(count: int) -> np.dtype[np.void]:
    """A record of so many gauges, which decay together."""
    heights = [(name, "f4", (count,)) for name in ("level", "peak", "usual")]
    return np.dtype([("time", "f8"), *heights, ("alerted", "?"), ("held_today", "?"), ("held_days", "u1")], align=True)


@kernel
def kept(elapsed: float, seconds: float) -> float:
    """The share of a count that is left after a time."""
    scales = np.float32(max(elapsed, 0.0) / seconds)
    return math.exp(-scales) if scales < 30.0 else 0.0


@kernel
def level_at(panel: Record, gauge: int, t: float, seconds: float) -> float:
    level: float = panel.level[gauge]
    return level * kept(t - panel.time, seconds) if level > 0.0 else 0.0


@kernel
def surprise(panel: Record, gauge: int, added: float, t: float, seconds: float, least_usual: float) -> float:
    """log1p of the Poisson deviance of the level, with this edge's share added, above the usual peak."""
    level, usual = level_at(panel, gauge, t, seconds) + added, max(panel.usual[gauge], least_usual) + _ALWAYS_USUAL
    if level <= usual:
        return 0.0
    return math.log1p((level * math.log(level / usual) - (level - usual)) / (1.0 + usual / _POISSON_UP_TO))


@kernel
def add(panel: Record, gauge: int, amount: float, t: float, seconds: float, may_settle: bool) -> None:
    """Count something. A late edge adds what would be left of it by now."""
    if t > panel.time:
        _advance(panel, t, seconds)
    panel.level[gauge] += amount if t == panel.time else amount * kept(panel.time - t, seconds)
    if may_settle:
        panel.peak[gauge] = max(panel.peak[gauge], panel.level[gauge])


@kernel
def hold(panel: Record) -> None:
    """After a plain burst: nothing rises until there have been a few days like it, and then it catches up at once."""
    panel.held_days += not panel.held_today and panel.held_days < 0xFF
    panel.held_today = True


@kernel
def _advance(panel: Record, t: float, seconds: float) -> None:
    hour_before, hour = int(panel.time / 3600.0), int(t / 3600.0)
    left = kept(t - panel.time, seconds)
    for gauge in range(len(panel.level)):
        panel.level[gauge] *= left
    panel.time = t
    days = hour // 24 - hour_before // 24
    if days or (hour != hour_before and seconds == FAST_SECONDS and not panel.alerted and not panel.held_days):
        _settle(panel, days)


@kernel
def _settle(panel: Record, days: int) -> None:
    """Move what is usual towards the peak, at the end of an hour, or of so many days."""
    steepest = _STEEPEST if not panel.held_today else 1.0 if panel.held_days < _HELD_DAYS else math.inf
    for gauge in range(len(panel.level)):
        ratio = (1.0 + panel.peak[gauge]) / (1.0 + panel.usual[gauge])
        step = min(ratio**_RISE, steepest) if ratio > 1.0 else ratio ** (1.0 - (1.0 - _FALL) ** days)
        panel.usual[gauge] = (1.0 + panel.usual[gauge]) * step - 1.0
        if days:
            panel.peak[gauge] = 0.0
    if days:
        panel.held_days *= panel.held_today
        panel.alerted = panel.held_today = False
