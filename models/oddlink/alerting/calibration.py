"""Calibration: from a raw value to -log10 of the share of normal traffic that is as high.

A curve is a rolling histogram of raw values. Its body is read as it is. Its tail is peaks over threshold: an
exponential fitted to the excesses over a high quantile, with the highest of them censored, since history holds attacks.
Raw values should be on a scale like log-odds: mostly within ±30, with a tail that is about exponential.

    curves = state.small("curves", CURVE, 1)
    if not curves[0]["tail_share"]:
        curves["tail_share"] = SCORE_TAIL
    score = calibrated(curves[0], raw)       # in a kernel, or from Python
    observe(curves[0], raw, 1.0, t)
"""

import math

import numpy as np

from oddlink.compiled import Record, kernel

BINS = 512
_KNEE = 8.0
"""Half of the bins lie within this of zero, where they are 0.03 to 0.12 wide."""

SCORE_TAIL = 0.002
"""The share that is fitted as the tail of a served score: it spans one in a thousand, which must be right."""
PART_TAIL = 0.02
"""The same for a part of a score, where it matters more that an attack cannot reach down to it."""
_FEWEST_PEAKS = 40.0
"""A tail is widened to hold this many values, which sets its scale to within about a sixth."""
_WIDEST_TAIL = 0.25
_CENSORED = 0.25
"""The top share of the peaks that count only as "at least this high"."""
_PRIOR_PEAKS, _PRIOR_SCALE = 2.0, 1.0

HALF_LIFE = 2 * 86_400.0
"""Of the window, in seconds: a week after a shift, under a tenth of it is from before."""
_LEAST_MASS = 10_000.0
"""A quiet graph forgets more slowly, to keep ten values above one in a thousand."""
_TRICKLE = 2_000.0 / 86_400
"""Values a second. Under this, traffic is a few runs a day and a window wobbles with each, so it keeps yet more."""
_YOUTH = 5.0
"""A young curve's half-life is its age over this, though it keeps half of all that it has seen."""
_LONGEST_WAIT = 1024
"""Values between refits. A young curve is refitted whenever it has grown by a sixteenth."""
_FITTED_RISE = 0.5
"""How far above its start a tail is vouched for by the peaks that were not censored."""
_FLOOR_FROM = 2.5
_BEND, _BEND_WIDTH = 8.0, 4.0
"""No window vouches for shares so small. Past there a score grows as a logarithm, without saturating."""

CURVE = np.dtype(
    [
        ("mass", "f8", (BINS,)),
        ("knots", "f4", (BINS + 1,)),  # the score at the lower edge of each bin
        ("tail_share", "f8"),
        ("slopes", "f8", (2,)),  # the least and the most that the tail's slope may be, if they are not zeros
        ("far_slope", "f8"),  # the least that it is past the peaks that it was fitted to
        ("floor", "f8", (2,)),  # slope and intercept of a line that high scores stay above, whatever the window holds
        ("least_mass", "f8"),  # that the window of the thinnest trickle keeps, if more than _LEAST_MASS
        ("forgets_youth", "?"),  # for values that are higher while all is new: keep only the last part of its life
        ("began", "f8"),
        ("seen", "f8"),
        ("tail_start", "f8"),
        ("tail_score", "f8"),  # at its start
        ("tail_slope", "f8"),
        ("total", "f8"),  # the mass at the last refit
        ("refitted_at", "f8"),
        ("waiting", "i8"),
        ("held", "i8"),  # values still to come before the next refit; see `restart`
    ],
    align=True,
)


@kernel
def _position(raw: float) -> float:
    return min((raw / (abs(raw) + _KNEE) + 1.0) * (BINS / 2), BINS - 1.0)


@kernel
def _raw_at(position: float) -> float:
    squashed = max(position, 0.5) / (BINS / 2) - 1.0
    return _KNEE * squashed / (1.0 - min(abs(squashed), 1.0 - 1.0 / BINS))


@kernel
def calibrated(curve: Record, raw: float) -> float:
    """The score of a raw value: 0 from a curve that has seen nothing."""
    least = curve.floor[0] * raw + curve.floor[1]
    score = max(_fitted(curve, raw), least if least >= _FLOOR_FROM else 0.0)
    return score if score < _BEND else _BEND + _BEND_WIDTH * math.log1p((score - _BEND) / _BEND_WIDTH)


@kernel
def _fitted(curve: Record, raw: float) -> float:
    if raw > curve.tail_start:
        rise: float = (raw - curve.tail_start) * curve.tail_slope
        if rise > _FITTED_RISE and curve.far_slope > curve.tail_slope:
            rise = _FITTED_RISE + (rise - _FITTED_RISE) * curve.far_slope / curve.tail_slope
        return float(curve.tail_score + rise)
    position = _position(raw)
    below = int(position)
    return float(curve.knots[below] + (position - below) * (curve.knots[below + 1] - curve.knots[below]))


@kernel
def observe(curve: Record, raw: float, weight: float, t: float) -> None:
    """Count a raw value as normal traffic, with a weight of 1 or less. The curve is refitted at fixed counts."""
    curve.mass[int(_position(raw))] += weight
    if curve.seen == 0.0:
        curve.began = t
    curve.seen += weight
    curve.waiting += 1
    if curve.held > 0:
        curve.held -= 1
        if curve.held == 0:
            refit(curve, t)
    elif curve.waiting >= min(_LONGEST_WAIT, curve.total / 16):
        refit(curve, t)


def restart(curve: Record, values: int) -> None:
    """Empty the window, and go on scoring by the present fit until this many new values are in."""
    curve["mass"] = 0
    curve["held"] = values


@kernel
def refit(curve: Record, t: float) -> None:
    """Age the window to time `t`, and fit the body and the tail to what it holds."""
    total = 0.0
    for index in range(BINS):
        total += curve.mass[index]
    curve.waiting = 0
    curve.held = 0
    if total <= 0.0:
        return
    thinness = _TRICKLE * (t - curve.began) / curve.seen
    half_life, least = HALF_LIFE, max(min(curve.least_mass, _LEAST_MASS * thinness), _LEAST_MASS)
    if curve.forgets_youth:
        half_life, least = min(half_life, max(t - curve.began, 1.0) / _YOUTH), min(least, 100.0 + curve.seen / 2.0)
    kept = min(1.0, max(0.5 ** (max(t - curve.refitted_at, 0.0) / half_life), least / total))
    curve.refitted_at = max(t, curve.refitted_at)
    total *= kept
    curve.total = total
    for index in range(BINS):
        curve.mass[index] *= kept

    # A bin's upper knot gets the share from its lower edge up, so a value that many edges share gets its true share.
    wanted = min(max(curve.tail_share * total, _FEWEST_PEAKS), _WIDEST_TAIL * total)
    above, index, score = total, 0, 0.0
    while index < BINS - 1 and above >= wanted:
        if index > 0 and curve.mass[index - 1] > 0.0:
            score = math.log10(total / above)
        curve.knots[index + 1] = score
        above -= curve.mass[index]
        index += 1
    curve.knots[index + 1] = score
    _fit_tail(curve, index, max(above, 0.0))
    # Where nearly all values are equal, the least step above them is rare, but is no evidence of much.
    share = max((max(above, 0.0) + 1.0) / (total + 1.0), curve.tail_share / 10.0)
    curve.tail_score = max(score, -math.log10(share))


@kernel
def _fit_tail(curve: Record, first_bin: int, peaks: float) -> None:
    """Maximum likelihood for an exponential under censoring: the sum of all excesses over the count of the seen."""
    start = _raw_at(float(first_bin))
    seen, excesses, excess = 0.0, 0.0, 0.0
    for index in range(first_bin, BINS):
        taken = min(curve.mass[index], (1.0 - _CENSORED) * peaks - seen)
        if taken > 1e-9:
            excess = _raw_at(index + 0.5) - start
            seen += taken
            excesses += taken * excess
    excesses += (peaks - seen) * excess
    curve.tail_start = start
    curve.tail_slope = (seen + _PRIOR_PEAKS) / (excesses + _PRIOR_PEAKS * _PRIOR_SCALE) / math.log(10.0)
    if curve.slopes[1] > 0.0:
        curve.tail_slope = min(max(curve.tail_slope, curve.slopes[0]), curve.slopes[1])


@kernel
def quantile(curve: Record, share: float) -> float:
    """The raw value with this share of the window below it."""
    left = share * curve.total
    for index in range(BINS):
        if curve.mass[index] > left:
            return _raw_at(index + left / curve.mass[index])
        left -= curve.mass[index]
    return 0.0
