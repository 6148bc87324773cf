"""What training tells a person about their history."""

import itertools

import numpy as np

from oddlink.compiled import Array
from oddlink.events.times import COUNTS_BELOW, rfc3339
from oddlink.series.deviations import Rows
from oddlink.series.history import History

_NAMES_SHOWN, _EPISODES_SHOWN = 5, 3


def note_series(notes: list[str], what: str, names: list[str], chosen: Array) -> None:
    if found := list(itertools.compress(names, chosen)):
        more = f" and {len(found) - _NAMES_SHOWN} more" if len(found) > _NAMES_SHOWN else ""
        notes.append(f"these series {what}: {', '.join(found[:_NAMES_SHOWN])}{more}")


def note_episodes(notes: list[str], history: History, rows: Rows, incidents: list[slice], timed: bool) -> None:
    assert history.t is not None
    cases = []
    for episode in incidents[:_EPISODES_SHOWN]:
        name, t = history.names[np.nansum(rows.deviations[episode], axis=(0, 1)).argmax()], history.t[episode.start]
        start = rfc3339(int(t)) if timed and t >= COUNTS_BELOW else f"{t:.10g}"
        cases.append(f"{name} for {episode.stop - episode.start:,} rows from {start}")
    if cases:
        notes.append(
            "the history seems to hold incidents, which hardly raise the threshold but blunt their own series; "
            f"the longest: {'; '.join(cases)}"
        )


def note_counters(notes: list[str], names: list[str], filled: Array) -> None:
    steps = np.diff(filled, axis=0)
    rises, falls = (steps > 0).mean(axis=0), (steps < 0).mean(axis=0)
    counters = (rises > 0.02) & (falls < 0.004 * rises) & (falls < 0.001)
    note_series(notes, "only grow, and will leave their range: give a counter's rate instead", names, counters)
