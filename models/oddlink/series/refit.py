"""A bundle from the rows that a set has kept, less those of faults."""

from oddlink.bundle import Bundle
from oddlink.compiled import Array
from oddlink.errors import TrainingError
from oddlink.series.history import History
from oddlink.series.scorer import SeriesScorer
from oddlink.series.settings import SeriesSettings
from oddlink.series.train import train


def refitted(history: History, faulty: Array, settings: SeriesSettings) -> Bundle:
    """`history` and `faulty` are from `SeriesScorer.kept`."""
    if not faulty.any():
        return train(history, settings.options, period_before=settings.period)
    note = f"{faulty.sum():,} rows of {len(history):,} are left out, for incidents that are unresolved or malicious"
    try:
        bundle = train(history[~faulty], settings.options, period_before=settings.period)
    except TrainingError as error:
        raise TrainingError(f"{error}: {note}") from None
    # The rows stay in memory: for the next windows, and for a later refit if the verdict is benign.
    state = bundle.state()
    SeriesScorer(state).memory.take(history[int(faulty.argmax()) :])
    return Bundle.of(state, bundle.training | {"notes": [note, *bundle.training["notes"]]})
