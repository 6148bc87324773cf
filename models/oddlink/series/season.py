"""The period of the season that the series share, found by autocorrelation."""

import numpy as np
from scipy import fft, signal

from oddlink.compiled import Array
from oddlink.series.phase import phases_of
from oddlink.series.settings import Grid

FEWEST_CYCLES = 3
_SAMPLED_SERIES = 64
_PROMINENCE = 0.1
"""Of a peak of the series' mean autocorrelation."""
_TRIED = 10
"""So many of the first peaks, and of the highest."""
_CHANCE = 0.35
"""About the highest peak that series which only wander give at one lag."""
_AS_GOOD = 0.8
"""Of the best merit. The shortest such period wins, so a week must beat a day clearly."""
_CLOCK_CHANGE = 0.015
"""The share by which a change of the clocks in a short history makes a day seem longer or shorter."""
_CALENDAR = (3600.0, 86_400.0, 604_800.0)


def find_period(standard: Array, ticks: Array, grid: Grid) -> float:
    """In rows, or 0 if nothing repeats at least three times."""
    # Of rows that are far apart, the latest stretch that holds the most.
    firsts = np.searchsorted(ticks, ticks - 4 * len(ticks), "right")
    last = len(ticks) - 1 - int((np.arange(len(ticks)) - firsts)[::-1].argmax())
    recent = slice(firsts[last], last + 1)
    ticks = ticks[recent]
    moving = np.flatnonzero(np.nanmax(np.abs(standard), axis=0) > 0)
    if len(moving) == 0:
        return 0.0
    sample = np.clip(standard[:, moving[:: -(-len(moving) // _SAMPLED_SERIES)]][recent], -4, 4)
    correlation = _autocorrelation(sample, ticks - ticks[0])
    peaks, _ = signal.find_peaks(correlation, prominence=_PROMINENCE, height=_PROMINENCE)
    longest = 1.02 * (ticks[-1] - ticks[0] + 1) / FEWEST_CYCLES
    peaks = peaks[peaks <= longest]
    if len(peaks) == 0:
        return 0.0
    tried = {*peaks[:_TRIED].tolist(), *peaks[np.argsort(-correlation[peaks])[:_TRIED]].tolist()}
    calendar = [seconds / grid.step for seconds in _CALENDAR if grid.timed]
    periods = [_sharpened(correlation, lag) for lag in tried] + [each for each in calendar if 2 <= each <= longest]
    merits = {period: _merit(correlation, period) for period in periods}
    if max(merits.values()) <= 0:
        return 0.0
    rough = min(period for period, merit in merits.items() if merit >= _AS_GOOD * max(merits.values()))
    for period in calendar:
        near = abs(period - rough) <= 0.1 * rough
        if period >= _CALENDAR[1] / grid.step and abs(period - rough) <= _CLOCK_CHANGE * rough:
            return period
        if near and _left_by_folding(sample, ticks, period) <= 1.1 * _left_by_folding(sample, ticks, rough):
            return period
    reach = min(int(0.01 * rough) + 1, 15)
    whole = [float(period) for period in range(max(2, round(rough) - reach), round(rough) + reach + 1)]
    left = {period: _left_by_folding(sample, ticks, period) for period in (*whole, rough)}
    best = min(whole, key=lambda period: left[period])
    return rough if left[rough] < 0.98 * left[best] else best


def _autocorrelation(sample: Array, places: Array) -> Array:
    """The mean over the series, for lags up to two thirds of the span. Trends and missing values add nothing."""
    span = int(places[-1]) + 1
    size = fft.next_fast_len(2 * span, real=True)
    products, pairs = np.zeros(size // 2 + 1), np.zeros(size // 2 + 1)
    for column in sample.T:
        seen = ~np.isnan(column)
        if seen.sum() > 2:
            at, values, present = places[seen], np.zeros(span), np.zeros(span)
            values[at] = column[seen] - np.polynomial.Polynomial.fit(at, column[seen], 1)(at)
            present[at] = 1
            products += np.abs(fft.rfft(values / max(values[at].std(), 1e-6), size)) ** 2
            pairs += np.abs(fft.rfft(present, size)) ** 2
    counts = fft.irfft(pairs, size)
    correlation: Array = (fft.irfft(products, size) / np.maximum(counts, max(1.0, counts[0] / 8)))[: 2 * span // 3]
    return correlation


def _merit(correlation: Array, period: float) -> float:
    """How far the correlation at a period's multiples stands above that between them, less what chance could give."""
    multiples = np.rint(period * np.arange(1, max(2, (len(correlation) - 1) // period + 1))).astype(int)
    height = correlation[multiples].mean() - correlation[1 : multiples[-1] + 1].mean()
    return float(height - _CHANCE * max(1 - height, 0) / np.sqrt(len(multiples)))


def _sharpened(correlation: Array, lag: int) -> float:
    """The peaks at multiples of a period fix it to a fraction of a row."""
    period, multiple, reach = float(lag), 2, max(1, lag // 8)
    while (middle := round(period * multiple)) + reach < len(correlation):
        period = (middle - reach + int(correlation[middle - reach : middle + reach + 1].argmax())) / multiple
        multiple *= 2
    return max(period, 2.0)


def _left_by_folding(sample: Array, ticks: Array, period: float) -> float:
    """The variance about each phase's mean."""
    phases, left = phases_of(ticks, period), 0.0
    for column in sample.T:
        seen = ~np.isnan(column)
        values, counts = column[seen].astype(np.float64), np.bincount(phases[seen])
        explained = (np.bincount(phases[seen], values) ** 2 / np.maximum(counts, 1)).sum()
        left += (values @ values - explained) / max(1, len(values) - np.count_nonzero(counts))
    return left
