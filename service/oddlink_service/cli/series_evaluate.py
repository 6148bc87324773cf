"""`oddlink series evaluate`."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from oddlink.errors import InputError
from oddlink.series.catalog import DETECTORS
from oddlink_service.cli.display import note, progress_bars, table
from oddlink_service.cli.model_options import with_threshold_options
from oddlink_service.cli.report_option import ReportPath, named, start_report
from oddlink_service.cli.series_options import history_of, options_of, read_file, with_model, with_reading

if TYPE_CHECKING:
    from oddlink.settings import Threshold

_ALL = ", ".join(DETECTORS)


@with_threshold_options
@with_reading
@with_model
def evaluate(
    *,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The history. Alone, its second half is judged.")],
    later: Annotated[Path | None, typer.Argument(metavar="[LATER]", help="The rows to judge.")] = None,
    labels: Annotated[
        Path | None, typer.Option(metavar="FILE", help="0 or 1 for each row of the last file, if it has no `label`.")
    ] = None,
    root_causes: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Lines of first-last:series,series, for the last file.")
    ] = None,
    detector: Annotated[str, typer.Option(metavar="NAMES", help="With commas.")] = _ALL,
    model: dict[str, Any],
    reading: dict[str, Any],
    rule: "Threshold | None",
    report: ReportPath = None,
) -> None:
    """Set the detectors side by side. Without labels, faults are put into the rows to judge."""
    import numpy as np

    from oddlink.series import evaluation
    from oddlink.series.files import read_labels, read_root_causes

    page = start_report(report)
    choices = {name.strip(): options_of(model, detector=name.strip()) for name in detector.split(",")}
    first = read_file(file, reading)
    last = read_file(later, reading, first.history.names) if later else first
    order = last.in_order()
    history, judged = (
        (history_of(first), order) if later else (last.history[order[: len(order) // 2]], order[len(order) // 2 :])
    )
    marks = read_labels(labels) if labels else last.labels
    rows, places = evaluation.by_step(last.history[judged], history)
    if marks is None:
        if root_causes:
            raise InputError("--root-causes needs labels too")
        rows, marks, causes = evaluation.with_faults(rows, model["seed"])
        note(f"there are no labels, so faults are put in ({len(causes)}): a series replays another time of its own")
    elif len(marks) != len(last.history):
        raise InputError(f"{labels} has {len(marks):,} labels, for {len(last.history):,} rows")
    else:
        marks = np.bincount(places, marks[judged]) > 0
        given = read_root_causes(root_causes, last.history.names) if root_causes else []
        if any(start >= len(last.history) for start, _, _ in given):
            raise InputError(f"{root_causes}: an incident begins after the last of the {len(last.history):,} rows")
        spans = ((places[(judged >= start) & (judged <= end)], names) for start, end, names in given)
        causes = [(int(span[0]), int(span[-1]), names) for span, names in spans if len(span)]
    with progress_bars() as progress:
        judge = partial(evaluation.evaluate, history, rows, marks, causes, threshold=rule, progress=progress)
        figures = {
            name: judge(options=options, watch=partial(page.add_series, name, rows.t, marks) if page else None)
            for name, options in choices.items()
        }
    header = ["detector", "AP", "AUC", "F1", "false alarms", "incidents caught", "root cause"]
    cells = [[name, *("" if each is None else f"{each:.3f}" for each in found)] for name, found in figures.items()]
    title = f"Trained on {len(history):,} rows; judged on {len(rows):,}, of which {marks.mean():.1%} are labelled"
    if page and report:
        from oddlink_service.console.report import Measures

        page.write(report, f"Evaluation on {named([later or file])}", {}, Measures(header, cells, title, 1))
    table(header, cells, title)
