"""A bundle from the rows that a set has kept, less those of faults."""

import itertools
from dataclasses import replace

import numpy as np

from oddlink.bundle import Bundle
from oddlink.errors import TrainingError
from oddlink.series.faults import Kept
from oddlink.series.history import History, strays, ticks_of, young_series
from oddlink.series.notes import note_series
from oddlink.series.scorer import SeriesScorer
from oddlink.series.settings import SeriesSettings
from oddlink.series.train import train

_LATELY = 60
"""Rows. A series that is not in the new model, and has no value in so many, is gone."""


def refitted(held: Kept, settings: SeriesSettings, rows: int | None = None) -> Bundle:
    """With `rows`, only so many of the latest are learned."""
    kept, faulty, muted = held
    assert kept.t is not None
    older = max(len(kept) - rows, 0) if rows else 0
    history, faulty, notes = kept[older:], faulty[older:], []
    if count := faulty.sum():
        notes.append(f"{count:,} rows of {len(history):,} are left out, for incidents that are unresolved or malicious")
    # Where most of a series is muted, these rows were chosen to teach it.
    muted = muted[older:] & (2 * muted[older:].sum(axis=0) < np.count_nonzero(~np.isnan(history.values), axis=0))
    if withheld := muted.sum():
        notes.append(f"{withheld:,} values are left out, for faults of muted series")
    young = young_series(history.values, ticks_of(kept.t[older:], settings.grid), settings.period)
    young &= ~np.isin(kept.names, settings.names)
    note_series(notes, "are new, and wait until they span two thirds of the season", kept.names, young)
    names = list(itertools.compress(kept.names, ~young))
    history = replace(history, names=names, values=np.where(muted, np.nan, history.values).compress(~young, axis=1))
    try:
        bundle = train(history[~faulty], settings.options, period_before=settings.period)
    except TrainingError as error:
        raise TrainingError(": ".join([str(error), *notes])) from None
    state = bundle.state()
    scorer = SeriesScorer(state)
    if settings.weekly and not scorer.settings.weekly:
        notes.append("these rows show no weekends or weekly jobs, as the last model's did: if those go on, they alert")
    if older or count or withheld or kept.names != scorer.names:
        # What was not learned stays, for the next windows and for later refits. A series that is gone goes.
        lately = kept.values[-_LATELY:]
        values = np.where(np.isnan(lately).all(axis=0) & ~np.isin(kept.names, scorer.names), np.nan, kept.values)
        scorer.memory.take(History(kept.names, values, kept.t)[~strays(kept.t)])
    return Bundle.of(state, bundle.training | {"notes": [*notes, *bundle.training["notes"]]})
