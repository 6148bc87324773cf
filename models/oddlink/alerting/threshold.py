"""The score at which an edge alerts: a budget of incidents a day, a robust z-score, or a fixed score.

The budget counts no alerts, which would depend on the threshold itself. It counts each source's highest score on each
day: one such peak above the threshold is about one incident. It is a level and not a cap, so no attack uses it up.

    alarm = state.small("alarm", ALARM, 1)[0]        # and one PEAK record for each source
    set_rule(alarm, Threshold(), curve)
    alert = score >= alarm["level"]
    note_score(alarm, peak, curve, score, 1.0, t)
"""

import math
from typing import Literal

import numpy as np

from oddlink.alerting.calibration import calibrated, quantile
from oddlink.compiled import Record, kernel
from oddlink.settings import Threshold

LOWEST_BUDGETED = 3.0
_STEP, _STEPS = 0.05, 160
_DAY = 86_400
_DAYS = 14
"""Two of each weekday."""
_AIM = 0.7
"""Of the budget. It is a ceiling, and the count of a fortnight varies by about a tenth, with busier days to come."""
_MOST_IN_A_DAY = 2.0
"""Budgets that one day can count for, so that a day of attack from many sources is just a bad day."""
_HEADROOM = 1.0
"""A peak this far above the level that the volume of traffic calls for is an attack's, and does not count."""
_CHRONIC_DAYS = 5.0
"""From this age on, even those count if they break the budget on most days: they are then the weather."""
_LONGEST_WAIT = 1024
_IQR_PER_SIGMA = 1.349

_RULES: tuple[Literal["budget", "z", "fixed"], ...] = ("budget", "z", "fixed")
_BUDGET, _Z = 0, 1

ALARM = np.dtype(
    [
        ("level", "f8"),
        ("rule", "i8"),
        ("value", "f8"),
        ("began", "f8"),
        ("now", "f8"),
        ("seen", "i8"),
        ("volume", "f8", (_DAYS,)),  # normal traffic on each day, by day number modulo _DAYS
        ("peaks", "i4", (_DAYS * _STEPS,)),  # for each day, the sources' peaks by step of score
    ],
    align=True,
)
PEAK = np.dtype([("day", "i4"), ("step", "i4")], align=True)
"""A source's highest score on the day of its last high one. Step 0 is below the lowest that is counted."""


def set_rule(alarm: Record, threshold: Threshold, curve: Record) -> None:
    alarm["rule"] = _RULES.index(threshold.rule)
    alarm["value"] = threshold.value
    _update_level(alarm, curve)


def rule_of(alarm: Record) -> Threshold:
    return Threshold(_RULES[alarm["rule"]], float(alarm["value"]))


@kernel
def note_score(alarm: Record, peak: Record, curve: Record, score: float, weight: float, t: float) -> None:
    """Count a source's score, with the weight that it had in `curve`, the calibration that gave it."""
    if alarm.seen == 0:
        alarm.began = alarm.now = t
    day_before = int(alarm.now // _DAY)
    alarm.now = max(alarm.now, t)
    day = int(alarm.now // _DAY)
    for begun in range(max(day_before, day - _DAYS) + 1, day + 1):
        alarm.volume[begun % _DAYS] = 0.0
        for step in range(_STEPS):
            alarm.peaks[begun % _DAYS * _STEPS + step] = 0
    alarm.volume[day % _DAYS] += weight
    if score >= LOWEST_BUDGETED:
        step = min(1 + int((score - LOWEST_BUDGETED) / _STEP), _STEPS - 1)
        if peak.day != day:
            peak.day = day
            peak.step = 0
        if step > peak.step:
            alarm.peaks[day % _DAYS * _STEPS + peak.step] -= peak.step > 0
            alarm.peaks[day % _DAYS * _STEPS + step] += 1
            peak.step = step
    alarm.seen += 1
    if alarm.seen % (_LONGEST_WAIT if alarm.seen > 16 * _LONGEST_WAIT else 64) == 0:
        _update_level(alarm, curve)


@kernel
def _update_level(alarm: Record, curve: Record) -> None:
    if alarm.rule == _BUDGET:
        alarm.level = _budgeted_level(alarm)
    elif alarm.rule == _Z:
        sigma = (quantile(curve, 0.75) - quantile(curve, 0.25)) / _IQR_PER_SIGMA
        level = calibrated(curve, quantile(curve, 0.5) + alarm.value * sigma)
        alarm.level = level if level > 0.0 else LOWEST_BUDGETED
    else:
        alarm.level = alarm.value


@kernel
def _budgeted_level(alarm: Record) -> float:
    days = min(max(alarm.now - alarm.began, 600.0), (_DAYS - 1) * _DAY + alarm.now % _DAY) / _DAY
    volume = 1.0
    for day in range(_DAYS):
        volume += alarm.volume[day]
    # Were every high score an incident of its own, this level would meet the budget.
    by_volume = max(LOWEST_BUDGETED, math.log10(volume / days / (_AIM * alarm.value)))
    if days < 1.0:
        return by_volume
    beyond = min(1 + int((by_volume + _HEADROOM - LOWEST_BUDGETED) / _STEP), _STEPS)
    low, high = 1, beyond
    while low < high:
        middle = (low + high) // 2
        if _peaks_between(alarm, middle, beyond) <= _AIM * alarm.value * days:
            high = middle
        else:
            low = middle + 1
    while days >= _CHRONIC_DAYS and low < _STEPS and _days_over_budget(alarm, low) > 0.5 * days:
        low += 1
    return LOWEST_BUDGETED + (low - 1) * _STEP


@kernel
def _peaks_on(alarm: Record, day: int, lowest_step: int, beyond: int) -> int:
    count = 0
    for step in range(lowest_step, beyond):
        count += alarm.peaks[day * _STEPS + step]
    return count


@kernel
def _days_over_budget(alarm: Record, lowest_step: int) -> int:
    days = 0
    for day in range(_DAYS):
        days += _peaks_on(alarm, day, lowest_step, _STEPS) > alarm.value
    return days


@kernel
def _peaks_between(alarm: Record, lowest_step: int, beyond: int) -> float:
    peaks = 0.0
    for day in range(_DAYS):
        peaks += min(_peaks_on(alarm, day, lowest_step, beyond), max(1.0, _MOST_IN_A_DAY * alarm.value))
    return peaks
