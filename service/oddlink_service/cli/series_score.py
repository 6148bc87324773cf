"""`oddlink series score`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from oddlink_service.cli.display import note, progress_bars, summary
from oddlink_service.cli.file_options import check_outputs
from oddlink_service.cli.model_options import describe_threshold, with_threshold_options
from oddlink_service.cli.report_option import ReportPath, named, start_report
from oddlink_service.cli.series_options import WIDE, read_file, with_reading

if TYPE_CHECKING:
    from oddlink.settings import Threshold


@with_threshold_options
@with_reading
def score(
    file: Annotated[Path, typer.Argument(metavar="FILE", help=WIDE)],
    model: Annotated[Path, typer.Option(metavar="BUNDLE", help="From `oddlink series train`.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The scores: CSV, TSV, JSON Lines or Parquet.")],
    reading: dict[str, Any],
    rule: "Threshold | None",
    keep_order: Annotated[bool, typer.Option("--keep-order", help="Score in the file's order, not by time.")] = False,
    report: ReportPath = None,
) -> None:
    """Score each row, carrying on from the end of the bundle's history."""
    from oddlink.bundle import Bundle
    from oddlink.commands import SetThreshold
    from oddlink.events.writing import write_frame
    from oddlink.series.offline import check_fit, score_file
    from oddlink.series.scorer import SeriesScorer

    check_outputs([out], [file])
    page = start_report(report)
    scorer = SeriesScorer(Bundle.load(model).state())
    if rule:
        scorer.apply(SetThreshold(rule))
    rows = read_file(file, reading, scorer.names)
    for remark in check_fit(scorer, rows.history):
        note(remark)
    if (rows.in_order() != rows.in_order(True)).any() and not keep_order:
        note("the rows are not in order of time, and are scored as if they were; --keep-order replays them as they are")
    with progress_bars() as progress:
        scores = score_file(scorer, rows, keep_order=keep_order, record=page is not None, progress=progress)
    write_frame(scores, out)
    about = scorer.describe()
    facts = {
        "rows": scores.height,
        **({"repeated rows": repeats} if (repeats := (scores["flags"] == "duplicate").sum()) else {}),
        "alerts": scores["alert"].sum(),
        "threshold": describe_threshold(about.threshold, about.rule),
        **({"drifted by the end": ", ".join(about.drifted[:10])} if about.drifted else {}),
    }
    if page and report:
        order = rows.in_order(keep_order)
        order = order[scores["flags"].ne_missing("duplicate").to_numpy()[order]]
        labels = None if rows.labels is None else rows.labels[order]
        page.add_series(about.model, rows.history[order].t, labels, scores["score"].to_numpy()[order], scorer)
        page.write(report, f"Scores of {named([file])}", {"model": about.model} | facts)
    summary(f"Scored with {about.model} and wrote {out}{f' and {report}' if report else ''}", facts)
