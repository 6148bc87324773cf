"""From a history of series to a bundle."""

import itertools
import math
from typing import Any

import msgspec
import numpy as np

from oddlink.bundle import Bundle, Model
from oddlink.compiled import Array
from oddlink.errors import TrainingError
from oddlink.progress import Progress, silent
from oddlink.series import graphs
from oddlink.series.batch import MAX_SERIES, usable
from oddlink.series.catalog import detector_named
from oddlink.series.detector import Detector, Expectation, Lesson, Weights
from oddlink.series.deviations import Rows
from oddlink.series.folds import folds, splits
from oddlink.series.gdn import GDN
from oddlink.series.history import History, Scaling, glitches, grid_of, on_grid, strays, ticks_of, young_series
from oddlink.series.inputs import carried_forward, inputs_of, moves_of, rows_at_once, unseen_in
from oddlink.series.linear import ALONE
from oddlink.series.notes import note_counters, note_episodes, note_series
from oddlink.series.profile import fit_profiles
from oddlink.series.routine import fit_routine
from oddlink.series.scorer import SeriesScorer
from oddlink.series.season import FEWEST_CYCLES, find_period
from oddlink.series.settings import FEWEST_ROWS, Grid, SeriesOptions, SeriesSettings
from oddlink.series.usual import NO_WEEKEND, Profiles
from oddlink.settings import Threshold
from oddlink.state.state import State

_MOST_VALUES = 50_000_000
"""Training holds about 80 bytes for each. Of a longer history it takes the latest rows."""
_MOST_FOR_ALL_PAIRS = 1000
"""Series, for the detectors and graphs that work on every pair at every step."""
_GRAPHS_OF_ALL_PAIRS = ("dtw", "learned")
_KEPT_VALUES = 4_000_000
_KEPT_FOR_WEEKS = 12_000_000
"""Values, where a refit needs two weeks of them to find the weekends and weekly jobs again."""
_FORTNIGHT = 20_160
"""In rows of a minute."""
_NARROWEST = 16
"""A kept row has room for new series, so it costs about as much as this many at least."""
_FEWEST_VALUES = 30
_HELPED = 0.1
"""The share of a series' held-out squared error that the graph must take away, in every fold."""
_CHANGE_ROWS = 32


def train(
    history: History,
    options: SeriesOptions | None = None,
    *,
    threshold: Threshold | None = None,
    progress: Progress = silent,
    period_before: float = 0.0,
) -> Bundle:
    """What a person should know is in the bundle's `training["notes"]`. `period_before` is for a refit."""
    options, notes = options or SeriesOptions(), list[str]()
    detector = detector_named(options.detector)
    _check_size(len(history.names), detector, options)
    history, grid, ticks = _prepared(history, options, notes)
    values, ticks = on_grid(history.values, ticks, options.window)
    wild = glitches(values)
    values[wild] = np.nan
    note_series(notes, "hold a few values far beyond all others, which are left out", history.names, wild.sum(axis=0))
    scaling = Scaling.fit(values)
    standard = scaling.standard(values)
    span, period = ticks[-1] - ticks[0] + 1, options.period
    if period is None:
        too_short_to_find = 2 * period_before <= span < (FEWEST_CYCLES + 1) * period_before
        period = period_before if too_short_to_find else find_period(standard, ticks, grid)
        if span < 2 * period_before:
            notes.append(f"the season of {period_before:,.0f} rows is dropped: the rows must span it twice")
    if period > span / 2:
        raise TrainingError(f"the history must span the period of {period:,.0f} rows at least twice")
    young = young_series(values, ticks, period)
    note_series(notes, "span only a part of the season, and the rest can alert until a refit", history.names, young)
    filled = carried_forward(standard)
    whole = Lesson(standard, filled, np.ones(len(values), bool), None, options, progress)
    lesson = whole._replace(graph=_graph_of(whole, detector, history.names))

    settings = SeriesSettings(
        names=history.names,
        options=options,
        grid=grid,
        period=float(period),
        error_window=options.error_window or min(max(len(history), 2000), _FORTNIGHT),
        keep_rows=options.keep_rows or max(min(_FORTNIGHT, _KEPT_VALUES // len(history.names)), 2 * options.window),
    )
    profiles, usual = fit_profiles(standard, ticks, settings)
    weights, expectation, moves, unseen = _cross_fitted(detector, lesson, scaling, usual)
    weights = (lesson.graph._asdict() if lesson.graph else {}) | weights | scaling._asdict() | profiles
    facts: dict[str, Any] = {"rows": len(history), "series": len(history.names), "notes": notes}
    facts["weekends"] = int((Profiles.among(profiles).weekend_starts != NO_WEEKEND).sum())
    if detector.uses_graph:
        alone = _cross_fitted(ALONE, lesson, scaling, usual)[1]
        facts["helped"] = _helped(detector, standard, expectation, alone)
        del alone
        if not facts["helped"]:
            notes.append(
                "the graph adds nothing on this history: on held-out rows, no series is predicted better with its "
                "neighbors than from its own past and the season"
            )
    note_series(notes, "are constant, so any change in them is a large deviation", history.names, scaling.constant)
    note_counters(notes, history.names, filled)

    state, rows = State(), Rows.of(standard, moves, unseen, expectation)
    weights |= fit_routine(rows, ticks, settings)
    settings.weekly = settings.days == 7 or "weekend" in weights or "weekly_routine" in weights
    if settings.weekly:
        _keep_two_weeks(settings, notes)
    contiguous = {name: np.ascontiguousarray(array) for name, array in weights.items()}
    Model.of("series", options.detector, msgspec.to_builtins(settings), contiguous).put_in(state)
    on_ticks = History(history.names, values, grid.origin + ticks * grid.step)
    incidents = SeriesScorer(state).begin(on_ticks, rows, usual, threshold or Threshold())
    note_episodes(notes, on_ticks, rows, incidents, grid.timed)
    return Bundle.of(state, facts)


def _keep_two_weeks(settings: SeriesSettings, notes: list[str]) -> None:
    needed = math.ceil(14 * 86_400 / settings.grid.step)
    if not settings.options.keep_rows:
        width = max(len(settings.names), _NARROWEST)
        settings.keep_rows = max(settings.keep_rows, min(needed, _KEPT_FOR_WEEKS // width))
    if settings.keep_rows < needed:
        notes.append(
            f"the set keeps {settings.keep_rows:,} rows, so a refit can forget what comes back each week: "
            f"--keep-rows {needed} holds two weeks"
        )


def _check_size(size: int, detector: Detector, options: SeriesOptions) -> None:
    if size > MAX_SERIES:
        raise TrainingError(f"there are {size:,} series, and one set holds at most {MAX_SERIES:,}")
    if size > _MOST_FOR_ALL_PAIRS and (detector.all_pairs or options.graph_kind in _GRAPHS_OF_ALL_PAIRS):
        costly = options.detector if detector.all_pairs else options.graph_kind
        raise TrainingError(f"{costly} takes at most {_MOST_FOR_ALL_PAIRS:,} series, not {size:,}")


def _prepared(history: History, options: SeriesOptions, notes: list[str]) -> tuple[History, Grid, Array]:
    """In order of time, without what cannot be used, and with each row's tick."""
    if history.t is not None:
        stray, order = strays(history.t), np.argsort(history.t, kind="stable")
        if stray.any():
            example = history.t[stray].astype("datetime64[s]")[0]  # of any year
            notes.append(f"rows whose times are far from all others are left out: {stray.sum():,}, such as {example}Z")
        history = history[order[~stray[order]]]
    if len(history) > (most := _MOST_VALUES // max(1, len(history.names))):
        notes.append(f"only the latest {most:,} rows of {len(history):,} are used")
        history = history[-most:]
    values = usable(history.values)
    fewest = max(FEWEST_ROWS, 6 * options.window)
    moments = len(history) if history.t is None else len(np.unique(history.t))
    if moments < fewest:
        times = "" if moments == len(history) else " with different times"
        raise TrainingError(f"training needs at least {fewest} rows{times}, and there are {moments}")
    grid = history.grid or (Grid() if history.t is None else grid_of(history.t, np.isnan(values)))
    ticks = np.arange(len(history)) if history.t is None else ticks_of(history.t, grid)
    if shared := int((np.diff(ticks) == 0).sum()):
        notes.append(f"{shared:,} rows fall in the same step of {grid.step:g} s as another, and are laid over it")
    kept = np.array([len(np.unique(ticks[seen])) >= _FEWEST_VALUES for seen in ~np.isnan(values.T)], bool)
    if not kept.any():
        raise TrainingError(f"no series has {_FEWEST_VALUES} values")
    note_series(notes, f"have fewer than {_FEWEST_VALUES} values, and are left out", history.names, ~kept)
    names = list(itertools.compress(history.names, kept))
    if options.topology is not None:
        header = set(names).isdisjoint(options.topology[0] if options.topology else ())
        given = sorted({name for pair in options.topology[header:] for name in pair})
        strange = ~np.isin(given, names)
        if not any(first != second and {first, second}.issubset(names) for first, second in options.topology):
            raise TrainingError(f"no edge of the topology joins two of the series, such as {names[0]!r}")
        note_series(notes, "are in the topology and not in the history", given, strange)
    return History(names, values[:, kept]), grid, ticks


def _graph_of(lesson: Lesson, detector: Detector, names: list[str]) -> graphs.Graph | None:
    options = lesson.options
    lesson.progress("Building the graph", 0, 1)
    match options.graph_kind:
        case "learned" if detector.learns_graph:
            graph = None
        case "learned":
            graph = graphs.Graph.among(GDN.fit(lesson))
        case "topology":
            graph = graphs.by_topology(lesson.standard, names, options.topology or [])
        case "dtw":
            graph = graphs.by_warping(lesson.filled, options.neighbors, options.window)
        case _:
            graph = graphs.by_correlation(lesson.standard, options.neighbors)
    lesson.progress("Building the graph", 1, 1)
    return graph


def _cross_fitted(
    detector: Detector, lesson: Lesson, scaling: Scaling, usual: Array
) -> tuple[Weights, Expectation, Array, Array]:
    """The weights to serve, and for each third of the history what a fit to the rest expects; and the rest of `Rows`.

    Errors on the rows that a model was fitted to are too small, and would make every later row look odd.
    """
    rows, size = lesson.standard.shape
    window, stage = lesson.options.window, "Comparing with each series alone" if detector is ALONE else "Fitting"
    weights = detector.fit(lesson)
    padded = np.concatenate([np.full((window, size), np.nan, np.float32), lesson.standard])
    windows = np.lib.stride_tricks.sliding_window_view(padded, window + 1, axis=0).transpose(0, 2, 1)[:, ::-1]
    expectation = Expectation(*np.empty((2, rows, len(detector.views), size), np.float32))
    moves, unseen = np.empty((rows, 2, size), np.float32), np.empty((rows, size), bool)
    for fold, taught in splits(rows):
        fitted = detector.fit(lesson._replace(taught=taught)) if detector.refitted else weights
        for start in range(fold.start, fold.stop, rows_at_once(window, size)):
            block = slice(start, min(start + rows_at_once(window, size), fold.stop))
            inputs = inputs_of(np.ascontiguousarray(windows[block]), usual[block], scaling)
            expectation.values[block], expectation.doubt[block] = detector.expectation(fitted, inputs)
            moves[block], unseen[block] = moves_of(lesson.standard[block], inputs), unseen_in(inputs)
            lesson.progress(stage, block.stop, rows)
    return weights, expectation, moves, unseen


def _helped(detector: Detector, standard: Array, expectation: Expectation, alone: Expectation) -> int:
    """How many series their neighbors help to predict: in a forecast, or in a relation where the season would do."""

    def losses(expected: Array) -> Array:
        # Changes of the error, since the levels of two unrelated series that wander often agree by chance.
        errors = standard - expected
        changes = errors[_CHANGE_ROWS:] - errors[:-_CHANGE_ROWS]
        return np.array([np.nansum(changes[fold] ** 2, axis=0) for fold in folds(len(changes))])

    step, season = (losses(alone.values[:, view]) for view in range(len(ALONE.views)))
    rivals = {"forecast": np.minimum(step, season), "step": np.minimum(step, season), "relation": season}
    helped = np.zeros(standard.shape[1], bool)
    for view, name in enumerate(detector.views):
        if name in rivals:
            better = losses(expectation.values[:, view]) <= (1 - _HELPED) * rivals[name]
            helped |= better.all(axis=0) & rivals[name].any(axis=0)
    return int(helped.sum())
