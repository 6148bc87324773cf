"""Which of the rows that a set has kept are a fault's, so that a refit must not learn them."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from oddlink.alerting.case import Verdict
from oddlink.alerting.casebook import Casebook
from oddlink.alerting.grouping import QUIET_ROWS
from oddlink.alerting.incidents import AlertQuery, IncidentQuery
from oddlink.alerting.result import Alert
from oddlink.compiled import Array
from oddlink.series.history import History
from oddlink.series.settings import SeriesSettings


class Kept(NamedTuple):
    history: History
    faulty: Array
    """For each row, whether it is an incident's."""
    muted: Array
    """For each value, whether it is a muted fault's."""


@dataclass
class _Spell:
    """One series' part in one incident. So a new fault is told from a lasting change whose incident it has joined."""

    verdict: Verdict | None
    began: int
    """The number of a row, as an alert's id is."""
    alerts: list[Alert] = field(default_factory=list)


def faulty(t: Array, casebook: Casebook, settings: SeriesSettings, rows: int, latest: float) -> Array:
    """For each of these sorted times, whether it is a fault's. The set has taken `rows`, the last at `latest`."""
    found, step = np.zeros(len(t), bool), settings.grid.step
    for spell in _spells(casebook):
        ids = np.array([alert.id for alert in spell.alerts])
        unresolved = rows - ids[-1] <= QUIET_ROWS and rows - spell.began < settings.lasting_rows
        if spell.verdict == "malicious" or (spell.verdict is None and unresolved):
            # Where rows have no times, an alert has that of its arrival.
            times = np.array([alert.t for alert in spell.alerts]) if settings.grid.timed else latest - (rows - 1 - ids)
            # A fault begins before it alerts. And a long incident may have lost alerts to the archive's limit.
            before = np.maximum(np.diff(ids, prepend=ids[0]), QUIET_ROWS)
            starts, stops = np.searchsorted(t, [times - (before + 0.5) * step, times + (QUIET_ROWS + 0.5) * step])
            for start, stop in zip(starts.tolist(), stops.tolist(), strict=True):
                found[start:stop] = True
    return found


def _spells(casebook: Casebook) -> Iterator[_Spell]:
    """A verdict closes an incident, though its fault may go on. The next spell then takes its verdict and its age."""
    verdicts = {each.id: each.verdict for each in casebook.incidents(IncidentQuery(limit=sys.maxsize - 1)).items}
    spells: dict[str, _Spell] = {}
    for alert in casebook.alerts(AlertQuery(limit=sys.maxsize - 1)).items:
        for name in (each["name"] for each in alert.edge["series"]):
            last = spells.get(name)
            if last is None or last.alerts[-1].incident != alert.incident:
                spells[name] = spell = _Spell(verdicts.get(alert.incident), alert.id)
                if last is not None:
                    yield last
                    if alert.id - last.alerts[-1].id <= QUIET_ROWS:
                        spell.verdict, spell.began = spell.verdict or last.verdict, last.began
            spells[name].alerts.append(alert)
    yield from spells.values()
