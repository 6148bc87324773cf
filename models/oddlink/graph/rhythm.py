"""When something happens, and how often: the statistics that a pair, a node's role and the whole graph all keep."""

import math

import numpy as np

from oddlink.compiled import Record, kernel

TIME_SCALES = (120.0, 3_600.0, 86_400.0, 14 * 86_400.0)
"""Of the decayed counts, in seconds. They are fixed, so that memory outlives a retraining."""
_RATES = tuple(np.float32(1.0 / scale) for scale in TIME_SCALES)
_GAP_MEMORY = 16
"""The running mean and spread of gaps weigh about this many of the latest."""
_NEVER = 1e9
_NEGLIGIBLE = np.float32(30.0)
"""Time scales after which a decayed count is zero."""

RHYTHM = np.dtype(
    [
        ("last", "f8"),
        ("span", "f4"),  # from the first time to the last
        ("count", "u4"),
        ("moments", "u4"),  # distinct times
        ("turn", "u4"),  # the graph's count of edges at the last time
        ("last_gap", "f4"),
        ("gap_mean", "f4"),  # of log1p(gap)
        ("gap_spread", "f4"),  # mean absolute deviation of the same
        ("message_spread", "f4"),  # mean distance of a message from the running mean
        ("decayed", "f4", (len(TIME_SCALES),)),  # as of `last`
    ],
    align=True,
)

RECENCY = np.dtype([("count", "f4"), ("since", "f4"), ("edges_since", "f4"), ("decayed", "f4", (len(TIME_SCALES),))])
REGULARITY = np.dtype(
    [
        (name, "f4")
        for name in ("moments", "age", "last_gap", "gap_mean", "gap_spread", "off_usual", "off_last", "off_two", "z")
    ]
)


@kernel
def _decay(elapsed: float, scale: int) -> np.float32:
    scales = np.float32(elapsed) * _RATES[scale]
    return np.exp(-scales) if scales < _NEGLIGIBLE else np.float32(0.0)


@kernel
def _gap(rhythm: Record, edge: Record) -> float:
    """The time since the last edge. Where that says nothing, it is masked: taken to be the usual one.

    That is so for a late edge, and for the first edge in due time after an outage.
    """
    gap: float = edge.t - rhythm.last
    if gap < 0.0 or rhythm.last <= edge.resumed:
        usual = math.expm1(rhythm.gap_mean)
        if gap < 0.0 or (edge.resumed > 0.0 and edge.t - edge.resumed < 2.0 * usual):
            return usual
    return gap


@kernel
def read_recency(rhythm: Record, edge: Record, turn: int, out: Record) -> None:
    """`out` starts as zeros, here and in every other reader."""
    if rhythm.count == 0:
        out.since = out.edges_since = _NEVER
        return
    out.count = rhythm.count
    out.since = gap = _gap(rhythm, edge)
    out.edges_since = (turn - np.int64(rhythm.turn)) & 0xFFFFFFFF
    for scale in range(len(TIME_SCALES)):
        out.decayed[scale] = 4.0 * rhythm.decayed[scale] * _decay(gap, scale)


@kernel
def read_regularity(rhythm: Record, gap: float, out: Record) -> None:
    """How a gap compares with those before. Factors bring small differences to where log1p still tells them apart."""
    if rhythm.count == 0:
        return
    out.moments = rhythm.moments
    out.age = rhythm.span + gap
    if rhythm.moments < 2:
        return
    off_usual = math.log(np.float32(1.0 + gap)) - rhythm.gap_mean
    out.last_gap = rhythm.last_gap
    out.gap_mean = rhythm.gap_mean
    out.gap_spread = 20.0 * rhythm.gap_spread
    out.off_usual = 10.0 * off_usual
    out.off_last = 20.0 * abs(gap - rhythm.last_gap) / (1.0 + min(gap, rhythm.last_gap))
    # If the last edge was an intruder, this gap and the last add up to a usual one.
    out.off_two = 20.0 * abs(math.log(np.float32(1.0 + gap + rhythm.last_gap)) - rhythm.gap_mean)
    out.z = abs(off_usual) / (rhythm.gap_spread + 0.02)


@kernel
def learn_rhythm(rhythm: Record, t: float, turn: int) -> None:
    if rhythm.count == 0:
        rhythm.last = t
        rhythm.moments = 1
    gap = t - rhythm.last
    rhythm.count += rhythm.count < 0xFFFFFFFF
    if gap < 0.0:
        rhythm.span = max(rhythm.span, -gap)
        for scale in range(len(TIME_SCALES)):
            rhythm.decayed[scale] += _decay(-gap, scale)
        return
    rhythm.turn = turn
    for scale in range(len(TIME_SCALES)):
        rhythm.decayed[scale] = rhythm.decayed[scale] * _decay(gap, scale) + np.float32(1.0)
    if gap > 0.0:
        off = math.log(np.float32(1.0 + gap)) - rhythm.gap_mean
        gaps = min(int(np.int64(rhythm.moments)), _GAP_MEMORY)
        rhythm.gap_mean += off / gaps
        if gaps > 1:
            rhythm.gap_spread += (abs(off) - rhythm.gap_spread) / (gaps - 1)
        rhythm.moments += rhythm.moments < 0xFFFFFFFF
        rhythm.span += gap
        rhythm.last_gap = gap
        rhythm.last = t
